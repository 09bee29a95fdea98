from collections.abc import Callable
from typing import TypeAlias, final

from ..._core.aliases import Array, Floats, Indices

_Records: TypeAlias = tuple[Floats, Indices, Indices, Floats, Floats]

def aligned_zeros(n_rows: int, n_columns: int) -> Floats: ...

class GramMatrix:
    def __init__(self, G: Floats) -> None: ...

class GramOfAtoms(GramMatrix):
    def __init__(self, D: Floats) -> None: ...

@final
class ExactAtoms(GramOfAtoms):
    def __init__(self, D: Floats, sizes: Floats, ridged: bool) -> None: ...

class GramOfFunction(GramMatrix):
    def __init__(self, function: Callable[[int], Floats]) -> None: ...

class Pursuit:
    min_level: float
    max_norm: float
    max_rss: float
    max_size: int
    max_steps: int
    n_doubts: int
    def __init__(self, gram: GramMatrix, m: int, rank: int) -> None: ...
    def path(
        self,
        w: Floats,
        c: Floats,
        rss: float,
        level: float,
        y_norm: float,
        diagonal: Floats,
        norms: Floats,
        seconds: float,
        checkpoint: Callable[[], None],
    ) -> tuple[_Records, str]: ...
    def encode(
        self,
        C: Floats,
        energies: Floats,
        diagonals: Floats,
        norms: Floats,
        limits: Floats,
        masks: Array | None,
        weights: Floats | None,
        checkpoint: Callable[[], None],
    ) -> tuple[_Records, Array]: ...

@final
class Homotopy(Pursuit):
    def __init__(
        self,
        gram: GramMatrix,
        rank: int,
        weights: Floats,
        ridge: float,
        positive: bool,
        may_leave: bool,
    ) -> None: ...

@final
class OrthogonalLasso:
    def __init__(
        self, atoms: ExactAtoms, y: Floats, weights: Floats, positive: bool
    ) -> None: ...
    def solve(
        self,
        w: Floats,
        l1: float,
        l2: float,
        checkpoint: Callable[[], None],
    ) -> float: ...

class Greedy(Pursuit):
    def __init__(self, gram: GramMatrix, m: int, rank: int, method: str) -> None: ...

@final
class Simultaneous(Greedy):
    def __init__(self, gram: GramMatrix, m: int, rank: int) -> None: ...
    def encode_groups(
        self,
        X: Floats,
        starts: Indices,
        C: Floats,
        firsts: Indices,
        energies: Floats,
        D: Floats,
        rss_a_signal: float,
        checkpoint: Callable[[], None],
    ) -> _Records: ...

@final
class Simplex(Pursuit):
    def __init__(self, gram: GramMatrix, m: int, rank: int) -> None: ...
