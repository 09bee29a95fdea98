from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team
from .dual import Dual
from .pairs import ClassCases
from .smo import SmoSettings

_Proof = tuple[tuple[float, ...], float, float, float]

@final
class DualSolver:
    ending: int
    noise: float
    gave_up: bool
    is_accepted: bool
    n_steps: int
    def __init__(
        self, settings: SmoSettings, most: int, checkpoint: Callable[[], None]
    ) -> None: ...
    def solution(self) -> Floats: ...
    def solve(
        self,
        problem: Dual,
        start: Floats | None,
        growth: float,
        strict: bool,
        team: Team,
    ) -> _Proof: ...

@final
class PairSolver:
    def __init__(
        self,
        solver: DualSolver,
        classes: ClassCases,
        nu: float,
        strict: bool,
        margin_rule: tuple[float, float],
    ) -> None: ...
    def run(
        self,
        pairs: Indices,
        Cs: Floats,
        guesses: Floats | None,
        cases: Indices,
        coefficients: Floats,
        table: Floats,
    ) -> None: ...

def certificate(
    problem: Dual, beta: Floats, f: Floats, doubt: Floats | None, given: Floats | None
) -> _Proof: ...
def project(problem: Dual, beta: Floats, sums: Floats) -> None: ...
def slope_noise(problem: Dual, beta: Floats, sizes: Floats) -> float: ...
def score_doubt(
    problem: Dual, beta: Floats, travel: Floats | None, sizes: Floats, units: Floats
) -> Floats: ...
def sigmoid_of(
    scores: Floats, signs: Floats, weights: Floats
) -> tuple[float, float]: ...
def sigmoid_instead(
    held_out_A: float, scores: Floats, signs: Floats, weights: Floats
) -> tuple[float, float]: ...
