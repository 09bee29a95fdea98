from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats, Indices, Matrix

@final
class GramDescent:
    c: memoryview
    share: float
    def __init__(
        self,
        G: Floats,
        b: Floats,
        yy: float,
        norms: Floats,
        weights: Floats,
        positive: bool,
    ) -> None: ...
    def solve(
        self,
        W: Floats,
        l1: Floats,
        l2: Floats,
        targets: Floats,
        epochs: Indices,
        max_epochs: int,
        seconds: float,
        checkpoint: Callable[[], None],
    ) -> Floats: ...
    def solve_targets(
        self,
        W: Floats,
        B: Floats,
        yy: Floats,
        l1: float,
        l2: float,
        targets: Floats,
        epochs: Indices,
        max_epochs: int,
        seconds: float,
        checkpoint: Callable[[], None],
    ) -> Floats: ...
    def inherit(self, other: GramDescent, positions: Indices) -> None: ...

@final
class ResidualDescent:
    share: float
    def __init__(
        self,
        columns: Matrix,
        index: Indices,
        means: Floats,
        unit: Floats,
        y: Floats,
        curvatures: Floats,
        norms: Floats,
        weights: Floats,
        positive: bool,
    ) -> None: ...
    def solve(
        self,
        w: Floats,
        r: Floats,
        l1: float,
        l2: float,
        target: float,
        max_epochs: int,
        seconds: float,
        checkpoint: Callable[[], None],
    ) -> tuple[int, bool]: ...

def certificates(
    W: Floats,
    columns: Indices,
    C: Floats,
    rss: Floats,
    l1: Floats,
    l2: Floats,
    weights: Floats,
    norms: Floats,
    y_norm: float,
    positive: bool,
) -> Floats: ...
def rounding_doubts(
    W: Floats,
    columns: Indices,
    norms: Floats,
    block_norms: Floats,
    weights: Floats,
    l1: Floats,
    l2: Floats,
    objectives: Floats,
    gaps: Floats,
    y_norms: Floats,
    free_gain: float,
    whole_gain: float,
    by_gram: bool,
) -> Floats | None: ...
def count_clear(
    C: Floats, l1: Floats, noise: Floats, weights: Floats, norms: Floats, positive: bool
) -> int: ...

@final
class BlockDescent:
    reached: bool
    def __init__(
        self,
        columns: Matrix,
        Y: Floats,
        starts: Indices,
        spectrum: Floats,
        bases: Floats,
        weights: Floats,
        *,
        view: tuple[Indices, Floats, Floats] | None = None,
        yy: float | None = None,
    ) -> None: ...
    def solve(
        self,
        W: Floats,
        level: float,
        target: float,
        share: float,
        max_epochs: int,
        seconds: float,
        checkpoint: Callable[[], None],
    ) -> int: ...

def group_norms(
    W: Floats, starts: Indices, members: Indices | None = None
) -> Floats: ...
def dual_norm(pulls: Floats, weights: Floats, reach: Floats, noise: float) -> float: ...
