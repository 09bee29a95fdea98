from collections.abc import Callable

from ..._core.aliases import Floats, Indices
from ...kernels._blocks import Source

def add_block(
    owner: Source,
    rows: Indices,
    Y: Floats,
    weights: Floats,
    lengths: Floats,
    table: Floats,
    A: Floats,
    intercepts: Floats,
    by_blas: bool,
    sums: Floats,
    pulled: Floats | None,
    flows: Floats,
    curvatures: Floats | None,
    checkpoint: Callable[[], None],
) -> None: ...
