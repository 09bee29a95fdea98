from collections.abc import Callable

from ..._core.aliases import Floats, Indices
from ...kernels._blocks import Source

def values_of_rows(
    K: Floats, coefficients: Floats, n_support: Indices | None
) -> Floats: ...
def values_of_pairs(
    owner: Source,
    rows: Indices,
    cols: Indices,
    by_vector: Floats,
    n_support: Indices,
    checkpoint: Callable[[], None],
) -> Floats: ...
def winners(values: Floats, rank: Indices) -> Indices: ...
def class_scores(values: Floats, rank: Indices) -> Floats: ...
def coupled(values: Floats, A: Floats, B: Floats, rank: Indices) -> Floats: ...
