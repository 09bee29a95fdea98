"""Newton's method for squared and rounded hinges, on samples or on pairs of them.

    minimise |w|^2 / 2 + risk(Z w)

The risk is piecewise quadratic, so the last steps are exact (Keerthi and DeCoste, 2005).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dposv

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import checkpoint
from ..linalg.conjugate_gradients import conjugate_gradients
from ..stopping import Limits, Stop
from .handover import before_handover, hand_over, is_final, joined, pass_cost, patience
from .hinges import Hinges
from .margins import MarginFit, normal_matrix, squares

_PRODUCTS_A_HESSIAN = 60
"""Products with the Hessian that forming it may cost. Conjugate gradients would take some
dozens, and give a rougher step."""

_MOST_EXACT_COLUMNS = 300
"""Of dense rows. Their Hessian costs the operations of d / 2 products, which BLAS does
several times faster than the products."""

_MOST_PAIRED_COLUMNS = 64  # Over pairs, the Hessian takes one product for each column.
_TRIFLING_PAIRED, _TRIFLING_SPARSE = 4e6, 1e6
"""Multiplications in a Hessian that costs less than Python spends on a run of products."""

_MOST_SPARSE_WORK = 1e9  # Multiplications in a sparse Hessian, which Ctrl-C must await.
_CUBED_COLUMNS_A_MULTIPLICATION = 60
"""Its factor takes d^3 / 6 multiplications, each counted as a tenth of a sparse one."""

_COPY_BELOW = 0.6  # The share of rows with curvature below which copying them pays.
_CG_ACCURACY, _MOST_CG_STEPS = 0.1, 500
"""A truncated step cuts its residual to this share, in at most so many products. More
would be spent on a quadratic model that the next step replaces."""

_SLOPE_LEFT, _SLOPE_PAST = 0.1, 0.01
"""Shares of the first slope at which a line search ends, short of the minimum and past
it. The second is stricter, since only a step that falls short is sure to descend."""

_MOST_TRIALS = 40  # In a line search. Each later one cuts a fifth off its bracket.
_MOST_IDLE_STEPS = 10  # That improve nothing, before rounding is taken to be the cause.
_CALL_COST, _PAIRED_COST = 1e4, 60
"""Nanoseconds that Python adds to a product with the Hessian, and that a sample adds to
it over pairs."""

_PRODUCTS_A_STEP = 6  # What a step's gradient and line search cost.
_COLUMNS_A_PRODUCT = 16  # Of a Hessian that BLAS forms, for the cost of one product.


@dataclass(frozen=True)
class Local:
    """A risk near the scores z. Minus `gradient` is a dual point."""

    value: float
    gradient: Floats
    diagonal: Floats  # Of the Hessian.
    times: Callable[[Floats], Floats] | None = None  # The Hessian, if not diagonal.
    slack: float = 0.0  # The part of the duality gap that rounding a kink adds.
    rounding: float = 0.0  # The error that cancellation may have left in `value`.


class MarginRisk:
    def at(self, z: Floats) -> Local:
        raise NotImplementedError

    @property
    def n_margins(self) -> float:
        """The hinges in `listed`, or infinity if they are too many to list."""
        raise NotImplementedError

    def listed(self) -> Hinges:
        raise NotImplementedError

    def sharpen(self) -> bool:
        """Round the kinks less, if that is possible."""
        return False


def _hessian(Z: Matrix, local: Local, last: tuple[Local, Floats] | None) -> Floats:
    """Return the risk's Hessian in w, by updating the `last` one if few samples changed."""
    if local.times:
        H = np.empty((Z.shape[1], Z.shape[1]))
        for j in range(len(H)):
            checkpoint()
            column = Z[:, j].toarray()[:, 0] if sp.issparse(Z) else Z[:, j]
            H[j] = local.times(column) @ Z
        return H
    if last:
        change = local.diagonal - last[0].diagonal
        if np.count_nonzero(change) < np.count_nonzero(local.diagonal):
            H = last[1] + normal_matrix(Z, change)
            if (H.diagonal() + 1 > 1e-6 * last[1].diagonal()).all():  # No cancellation.
                return H
    return normal_matrix(Z, local.diagonal)


def _suits_exact_steps(Z: Matrix, local: Local) -> bool:
    """Whether the Hessian costs no more than some dozens of products with it."""
    d = Z.shape[1]
    if local.times:
        return bool(d <= _MOST_PAIRED_COLUMNS or Z.shape[0] * d * d < _TRIFLING_PAIRED)
    if not sp.issparse(Z):
        return bool(d <= _MOST_EXACT_COLUMNS)
    work = (np.diff(Z.indptr).astype(float) ** 2).sum() / 2
    work += d**3 / _CUBED_COLUMNS_A_MULTIPLICATION
    allowed = _PRODUCTS_A_HESSIAN * Z.nnz + _TRIFLING_SPARSE
    return bool(work <= min(allowed, _MOST_SPARSE_WORK))


def _exact_step(H: Floats, gradient: Floats) -> Floats:
    H = H.copy()
    diagonal, damping = np.abs(H.diagonal()) + 1, 0.0
    while True:  # On huge columns, rounding can hide the penalty's curvature.
        np.fill_diagonal(H, diagonal * (1 + damping))
        _, step, failed = dposv(H, -gradient)
        if not failed or damping > 1:
            return step
        damping = max(1e-15, 10 * damping)


def _truncated_step(
    Z: Matrix, local: Local, gradient: Floats, means: Floats, deadline: Deadline
) -> tuple[Floats, int]:
    """A rough Newton step, and the products with the Hessian that it took."""
    rows, curvature = Z, local.diagonal
    if not local.times and np.count_nonzero(curvature) < _COPY_BELOW * len(curvature):
        rows, curvature = Z[curvature > 0], curvature[curvature > 0]
    middle, columns = local.times or (lambda z: curvature * z), rows.T
    # A small share of the diagonal evens out scales, and spares text (Hsia et al., 2018).
    inverse = 1 / (1 + 0.01 * local.diagonal.sum() * means)
    ends = _CG_ACCURACY, _MOST_CG_STEPS, deadline
    n_products = 0

    def times(v: Floats) -> Floats:
        nonlocal n_products
        n_products += 1
        return v + columns @ middle(rows @ v)

    return conjugate_gradients(times, -gradient, inverse, *ends), n_products


def _line_search(
    risk: MarginRisk, w: Floats, z: Floats, dw: Floats, dz: Floats, first_slope: float
) -> tuple[float, Local]:
    """Find about where the slope vanishes. Values would cancel, so it uses only slopes."""
    low, high, low_slope, length = 0.0, 1.0, first_slope, 1.0
    for turn in range(_MOST_TRIALS):
        checkpoint()
        local = risk.at(z + length * dz)
        slope = float((w + length * dw) @ dw + local.gradient @ dz)
        near = _SLOPE_LEFT * first_slope <= slope <= -_SLOPE_PAST * first_slope
        if near or turn + 1 == _MOST_TRIALS:
            break
        if slope > 0:
            high, high_slope = length, slope
        elif turn:
            low, low_slope = length, slope
        else:
            break
        share = low_slope / (low_slope - high_slope)
        # Only the first secant is trusted near an end of the bracket.
        length = low + (high - low) * (min(max(share, 0.2), 0.8) if turn else share)
    return length, local


def _newton(
    Z: Matrix,
    risk: MarginRisk,
    limits: Limits,
    start: Floats | None,
    gradient_tol: float,
    effort: float = math.inf,
    lower: float = 0.0,
) -> MarginFit:
    """Take steps for about `effort` nanoseconds. `lower` is known to bound the minimum."""
    w, z = np.zeros(Z.shape[1]), np.zeros(Z.shape[0])
    local = risk.at(z)
    at_zero, gradient = local.value, local.gradient @ Z
    steepest = math.sqrt(gradient @ gradient) * gradient_tol if gradient_tol else np.inf
    if start is not None:
        warm = risk.at(scores := Z @ start)
        if start @ start / 2 + warm.value < at_zero:
            w, z, local = start, scores, warm
            gradient = w + local.gradient @ Z
    product_cost = _CALL_COST + pass_cost(Z)
    product_cost += _PAIRED_COST * len(z) if local.times else 0
    exact = _suits_exact_steps(Z, local)
    means = np.empty(0) if exact else np.full(len(z), 1 / len(z)) @ squares(Z)
    last: tuple[Local, Floats] | None = None
    n_iter, n_idle, lowest, flattest = 0, 0, np.inf, np.inf
    while True:
        size = math.sqrt(gradient @ gradient)
        objective = float(w @ w / 2 + local.value)
        gap = min(size * size / 2 + local.slack, max(0.0, objective - lower))
        gap += local.rounding
        if not math.isfinite(size * size):
            raise ValueError("the solver overflowed: scale X, or lower C")
        limits.progress.advance(0, f"{n_iter} steps, gap {gap:.2g}")
        n_idle = 0 if objective < lowest or size < flattest else n_idle + 1
        lowest, flattest = min(lowest, objective), min(flattest, size)
        goal = limits.margin_goal(at_zero, objective)
        test = gap, goal, "duality gap"
        # On huge columns, rounding can keep the gradient of a solved problem large.
        stuck = n_idle >= _MOST_IDLE_STEPS or effort < 0
        is_last_try = n_idle >= _MOST_IDLE_STEPS or (stuck and lower > 0)
        if gap <= goal and size > steepest and not is_last_try:
            test = size, steepest, "gradient"
        if outcome := limits.verdict(n_iter, *test, stuck=stuck):
            return MarginFit(w, objective, gap, outcome)
        if size * size < local.slack and risk.sharpen():
            local, lowest, flattest = risk.at(z), np.inf, np.inf
            gradient = w + local.gradient @ Z
            continue
        if exact:
            previous, last = last, None
            with abandoned_at(limits.deadline):
                last = local, _hessian(Z, local, previous)
            if last is None:
                continue
            dw = _exact_step(last[1], gradient)
            n_products = len(w) // (1 if local.times else _COLUMNS_A_PRODUCT)
        else:
            dw, n_products = _truncated_step(Z, local, gradient, means, limits.deadline)
        dz, n_iter = Z @ dw, n_iter + 1
        effort -= (_PRODUCTS_A_STEP + n_products) * product_cost
        if (slope := float(gradient @ dw)) < 0:
            length, local = _line_search(risk, w, z, dw, dz, slope)
            w, z = w + length * dw, z + length * dz
            gradient = w + local.gradient @ Z


def newton_or_hand_over(
    Z: Matrix,
    risk: MarginRisk,
    limits: Limits,
    start: Floats | None = None,
    gradient_tol: float = 0.0,
) -> MarginFit:
    """Take steps until the gap is useful, and `tol` times the objective at 0.

    The gradient's norm must also be `gradient_tol` times its norm at 0, unless that is 0.
    """
    if risk.n_margins == math.inf:
        return _newton(Z, risk, limits, start, gradient_tol)
    effort = patience(Z, 1, risk.n_margins)
    fit = _newton(Z, risk, before_handover(limits), start, gradient_tol, effort)
    if is_final(fit, limits):
        return fit
    fit = hand_over(fit, Z, risk.listed(), limits)
    if fit.outcome.stop is Stop.TIME or (fit.outcome.converged and not gradient_tol):
        return fit
    # This only checks the gradient, unless `tol` was too fine for the other method.
    rest = limits.after(fit.outcome.n_steps)
    return joined(fit, _newton(Z, risk, rest, fit.w, gradient_tol, effort, fit.lower))
