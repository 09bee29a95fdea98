from collections.abc import Callable

from ..._core.aliases import Floats, Indices, Matrix
from .sgd import SgdRule, SgdState

SGD_LOSSES: tuple[str, ...]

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
