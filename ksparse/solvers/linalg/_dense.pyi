from collections.abc import Callable

from ..._core.aliases import Floats, Indices
from ...kernels._blocks import Source

def eliminate(panel: Floats, above: Floats) -> None: ...
def factor_corner(panel: Floats) -> bool: ...
def choose_pivots(
    S: Floats, bars: Floats, most: int, greedy: bool
) -> tuple[Indices, Floats]: ...
def extend_factor(
    owner: Source,
    pivots: Indices,
    L: Floats,
    F: Floats,
    residual: Floats,
    weights: Floats,
    first: int,
    stop: int,
    checkpoint: Callable[[], None],
) -> Floats: ...
def reflect(A: Floats, start: int, count: int, below: Floats, tau: Floats) -> None: ...
def tridiagonal_eigenvectors(diagonal: Floats, below: Floats) -> Floats: ...
def reflect_back(A: Floats, start: int, count: int, tau: Floats, V: Floats) -> None: ...
def keep_nearest(
    K: Floats, norms: Floats, first: int, keys: Floats, indices: Indices
) -> None: ...
