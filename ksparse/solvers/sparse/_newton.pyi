from collections.abc import Callable
from typing import Any, final

from ..._core.aliases import Array, Floats, Indices
from ..._core.threads import Team

class SmoothLoss:
    n: int
    links_outputs: bool

@final
class EntryLoss(SmoothLoss):
    def __init__(
        self, shape: str, y: Floats, weights: Floats, delta: float
    ) -> None: ...

@final
class TweedieLoss(SmoothLoss):
    def __init__(self, y: Floats, weights: Floats, power: float) -> None: ...

@final
class SoftmaxLoss(SmoothLoss):
    def __init__(self, codes: Array, weights: Floats, n_classes: int) -> None: ...

@final
class CoxLoss(SmoothLoss):
    def __init__(self, sets: Any) -> None: ...
    def value_at(self, z: Floats) -> float: ...
    def log_increments(self, z: Floats) -> Floats: ...

@final
class BlockPenalty:
    def __init__(
        self, blocks: Any, norms: Floats, n_outputs: int, stride: int
    ) -> None: ...
    def certificates(
        self,
        W: Floats,
        columns: Indices,
        C: Floats,
        levels: Floats,
        points: Floats,
        held: Array,
    ) -> Floats: ...
    def pressure(self, C: Floats, level: float) -> Floats: ...

@final
class Columns:
    def __init__(
        self, view: Any, n_outputs: int, team: Team, checkpoint: Callable[[], None]
    ) -> None: ...

@final
class NewtonSolver:
    credit: float
    is_alone: bool
    damping: float
    is_stuck: bool
    objective: float
    passes: tuple[float, float]
    uses_gram: bool
    def __init__(
        self,
        X: Columns,
        loss: SmoothLoss,
        penalty: BlockPenalty,
        problem: Any,
        curvatures: Floats,
    ) -> None: ...
    def start(self, W: Floats, intercepts: Floats, level: float) -> float: ...
    def improve(
        self,
        target: float,
        share: float,
        floor: float,
        must_move: bool,
        n_steps: Indices,
        max_steps: int,
        seconds: float,
    ) -> None: ...
    def read(self, W: Floats, intercepts: Floats) -> None: ...
    def dual_point(
        self, U: Floats, in_time: bool
    ) -> tuple[float, float, float, float]: ...
