from collections.abc import Callable

from ..._core.aliases import Floats
from ...penalties.recipes import Recipe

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
