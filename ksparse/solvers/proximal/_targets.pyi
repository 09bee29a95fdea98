from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats
from ...penalties.recipes import Recipe

@final
class TargetSolver:
    def __init__(
        self, columns: Floats, logistic: bool, recipe: Recipe, alpha: float
    ) -> None: ...
    def solve(
        self,
        Y: Floats,
        weights: Floats,
        constants: Floats,
        W: Floats,
        tol: float,
        max_steps: int,
        report: Floats,
        checkpoint: Callable[[], None],
    ) -> None: ...
