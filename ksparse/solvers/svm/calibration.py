"""From decision values to probabilities."""

import numpy as np
import scipy

from ..._core.aliases import Floats, Mask

_CLIP = 1e-7  # LIBSVM keeps a pair's probability this far from 0 and 1.


def fit_sigmoid(scores: Floats, positive: Mask, weights: Floats) -> tuple[float, float]:
    """A and B such that P(positive) = 1 / (1 + exp(A score + B)), by Newton's method.

    The targets are pulled away from 0 and 1 as in Platt (2000), so that the optimum
    is finite on separable scores.
    """
    # Shrinking by counts of weight would swamp weights that were scaled to sum to 1.
    weights = weights / min(1.0, weights.mean())
    n_positive, n_negative = weights @ positive, weights @ ~positive
    target = np.where(
        positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2)
    )
    weights = weights / weights.sum()
    centre, spread = weights @ scores, float(np.ptp(scores))
    if spread <= 1e-12 * abs(centre):
        spread = np.inf  # Only rounding tells these scores apart.
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(theta: Floats) -> float:
        z = design @ theta
        return float(weights @ (np.logaddexp(0, z) - (1 - target) * z))

    theta = np.array([0, np.log((n_negative + 1) / (n_positive + 1))])
    value = loss(theta)
    for _ in range(100):
        p = scipy.special.expit(-(design @ theta))
        gradient = design.T @ (weights * (target - p))
        hessian = (design.T * (weights * p * (1 - p))) @ design
        step = np.linalg.solve(hessian + 1e-14 * np.eye(2), gradient)
        decrement = gradient @ step
        if decrement < 1e-15:
            break
        size = 1.0
        while (trial := loss(theta - size * step)) > value - 1e-4 * size * decrement:
            size /= 2
            if size < 1e-10:
                break
        theta, value = theta - size * step, trial
    slope = theta[0] / spread
    return float(slope), float(theta[1] - slope * centre)


def couple(pairwise: Floats, n_classes: int) -> Floats:
    """Class probabilities from P(i | i or j), for i < j in row-major order.

    The second method of Wu, Lin and Weng (2004), JMLR 5: minimise p' Q p on the
    simplex by coordinate steps. It stops by LIBSVM's rule, so that one model file
    gives the same probabilities in both programs.
    """
    k = n_classes
    i, j = np.triu_indices(k, 1)
    r = np.zeros((k, k, len(pairwise)))
    r[i, j] = np.clip(pairwise.T, _CLIP, 1 - _CLIP)
    r[j, i] = 1 - r[i, j]
    Q = -r * r.transpose(1, 0, 2)
    Q[range(k), range(k)] = (r**2).sum(axis=0)
    p = np.full((k, len(pairwise)), 1 / k)
    for _ in range(max(100, k)):
        Qp = np.einsum("ijn,jn->in", Q, p)
        pQp = (p * Qp).sum(axis=0)
        unsettled = np.abs(Qp - pQp).max(axis=0) >= 0.005 / k
        if not unsettled.any():
            break
        for t in range(k):
            step = unsettled * (pQp - Qp[t]) / Q[t, t]
            p[t] += step
            pQp = (pQp + step * (step * Q[t, t] + 2 * Qp[t])) / (1 + step) ** 2
            Qp = (Qp + step * Q[t]) / (1 + step)
            p /= 1 + step
    return p.T
