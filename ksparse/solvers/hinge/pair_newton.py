"""Newton's method for squared and rounded hinges on pairs of samples.

    minimise |w|^2 / 2 + risk(Z w)

The risk is piecewise quadratic, so the last steps are exact (Chapelle and Keerthi, 2010).
"""

import math
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dposv

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import checkpoint
from ..linalg.conjugate_gradients import conjugate_gradients
from ..stopping import Limits
from .handover import GradientTest, newton_or_hand_over, pass_cost
from .margins import MarginFit, squares
from .ranking import Local, PairRisk

_MOST_EXACT_COLUMNS = 64  # The Hessian takes one product for each column.
_TRIFLING_WORK = 4e6
"""Multiplications in a Hessian that costs less than Python spends on a run of products."""

_CG_ACCURACY, _MOST_CG_STEPS = 0.1, 500
"""A truncated step cuts its residual to this share, in at most so many products. More
would be spent on a quadratic model that the next step replaces."""

_SLOPE_LEFT, _SLOPE_PAST = 0.1, 0.01
"""Shares of the first slope at which a line search ends, short of the minimum and past
it. The second is stricter, since only a step that falls short is sure to descend."""

_MOST_TRIALS = 40  # In a line search. Each later one cuts a fifth off its bracket.
_CALL_COST, _PAIRED_COST = 1e4, 60
"""Nanoseconds that Python adds to a product with the Hessian, and that a sample adds."""

_PRODUCTS_A_STEP = 6  # What a step's gradient and line search cost.


def _hessian(Z: Matrix, local: Local) -> Floats:
    H = np.empty((Z.shape[1], Z.shape[1]))
    for j in range(len(H)):
        checkpoint()
        column = Z[:, [j]].toarray()[:, 0] if sp.issparse(Z) else Z[:, j]
        H[j] = local.times(column) @ Z
    return H


def _exact_step(H: Floats, gradient: Floats) -> Floats:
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
    columns = Z.T
    # A small share of the diagonal evens out scales, and spares text (Hsia et al., 2018).
    inverse = 1 / (1 + 0.01 * local.diagonal.sum() * means)
    ends = _CG_ACCURACY, _MOST_CG_STEPS, deadline
    n_products = 0

    def times(v: Floats) -> Floats:
        nonlocal n_products
        n_products += 1
        return v + columns @ local.times(Z @ v)

    return conjugate_gradients(times, -gradient, inverse, *ends), n_products


def _line_search(
    risk: PairRisk, w: Floats, z: Floats, dw: Floats, dz: Floats, first_slope: float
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
    risk: PairRisk,
    limits: Limits,
    test: GradientTest,
    start: Floats | None,
    effort: float,
) -> MarginFit:
    """Take steps for about `effort` nanoseconds."""
    n, d = Z.shape
    w, z = np.zeros(d), np.zeros(n)
    local = risk.at(z)
    gradient = local.gradient @ Z
    test.begin(local.value, math.sqrt(gradient @ gradient))
    if start is not None:
        warm = risk.at(scores := Z @ start)
        if start @ start / 2 + warm.value < local.value:
            w, z, local = start, scores, warm
            gradient = w + local.gradient @ Z
    product_cost = _CALL_COST + pass_cost(Z) + _PAIRED_COST * n
    exact = d <= _MOST_EXACT_COLUMNS or n * d * d < _TRIFLING_WORK
    means = np.empty(0) if exact else np.full(n, 1 / n) @ squares(Z)
    n_iter = 0
    while True:
        size = math.sqrt(gradient @ gradient)
        objective = float(w @ w / 2 + local.value)
        state = objective, size, effort < 0, local.slack, local.rounding
        if ending := test.ending(limits, n_iter, *state):
            return MarginFit(w, objective, *ending)
        if size * size < local.slack and risk.sharpen():
            local = risk.at(z)
            gradient = w + local.gradient @ Z
            test.forget()
            continue
        if exact:
            H = None
            with abandoned_at(limits.deadline):
                H = _hessian(Z, local)
            if H is None:
                continue
            dw, n_products = _exact_step(H, gradient), d
        else:
            dw, n_products = _truncated_step(Z, local, gradient, means, limits.deadline)
        dz, n_iter = Z @ dw, n_iter + 1
        effort -= (_PRODUCTS_A_STEP + n_products) * product_cost
        if (slope := float(gradient @ dw)) < 0:
            length, local = _line_search(risk, w, z, dw, dz, slope)
            w, z = w + length * dw, z + length * dz
            gradient = w + local.gradient @ Z


def solve_pairs(
    Z: Matrix, risk: PairRisk, limits: Limits, start: Floats | None
) -> MarginFit:
    """Take steps until the gap is useful, and `tol` times the objective at 0."""
    newton = partial(_newton, Z, risk)
    return newton_or_hand_over(newton, Z, risk.n_margins, risk.listed, limits, start)
