from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats, Indices, Matrix
from .sgd import SgdRule, SgdState

SGD_LOSSES: tuple[str, ...]
WORK_BY_BLAS: float
WORK_A_VISIT: float

@final
class SampleNewton:
    w: Floats
    shares: Floats
    centres: Floats
    gradient_size: float
    drift: float
    work: float
    is_settled: bool
    def __init__(
        self,
        X: Matrix,
        targets: Floats,
        costs: Floats,
        regresses: bool,
        squared: bool,
        exact: bool,
    ) -> None: ...
    def pose(
        self,
        stiffness: float,
        epsilon: float,
        moved: bool,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def descend(
        self,
        goal: float,
        drift_share: float,
        max_steps: int,
        work: float,
        checkpoint: Callable[[], None],
    ) -> int: ...

def sparse_normal_matrix(
    X: Matrix, weights: Floats, checkpoint: Callable[[], None]
) -> Floats: ...
def dual_descent(
    X: Matrix,
    norms: Floats,
    signs: Floats,
    costs: Floats,
    squared: bool,
    alpha: Floats,
    w: Floats,
    tol: float,
    max_passes: float,
    seconds: float,
    seed: int,
    checkpoint: Callable[[], None],
    y: Floats | None = None,
    epsilon: float = 0,
) -> tuple[float, float]: ...
def logistic_pass(
    X: Matrix,
    norms: Floats,
    signs: Floats,
    costs: Floats,
    logits: Floats,
    w: Floats,
    seed: int,
    checkpoint: Callable[[], None],
) -> float: ...
def pair_descent(
    X: Matrix,
    norms: Floats,
    alpha: Floats,
    w: Floats,
    tol: float,
    max_passes: float,
    checkpoint: Callable[[], None],
) -> tuple[float, float]: ...
def joint_violations(
    scores: Floats, y: Indices, beta: Floats, costs: Floats, max_form: bool
) -> Floats: ...
def joint_descent(
    X: Matrix,
    is_gram: bool,
    norms: Floats,
    y: Indices,
    costs: Floats,
    max_form: bool,
    beta: Floats,
    W: Floats,
    tol: float,
    max_passes: float,
    seconds: float,
    seed: int,
    checkpoint: Callable[[], None],
) -> tuple[float, float]: ...
def sums_over_pairs(
    order: Indices,
    starts: Indices,
    grades: Indices,
    z: Floats,
    margin: float,
    v: Floats,
) -> Floats: ...
def blend_tangents(
    rule: SgdRule, margins: Floats, shares: Floats, lines: Floats, amount: float
) -> float: ...
def sgd_pass(
    X: Matrix,
    order: Indices,
    signs: Floats,
    weights: Floats,
    longest: Floats,
    rule: SgdRule,
    state: SgdState,
    margins: Floats,
    checkpoint: Callable[[], None],
) -> None: ...
