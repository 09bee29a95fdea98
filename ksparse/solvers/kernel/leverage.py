"""Ridge regression's leave-one-out residuals, for rows that decide their own fit.

Such a residual is the fit's over 1 - leverage, and both cancel as the leverage nears 1.
The left singular vectors of the features give each as a sum of small terms instead.
"""

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import call_aside
from ..linalg.panels import product

_HIGH = 0.5  # A leverage. They sum to the rank, so few rows are above it.


def _singular_pairs(A: Floats, u: Floats | None) -> tuple[Floats, Floats]:
    """Left vectors and values of A, within the complement of the unit vector u."""
    # Long columns go first, which spares the digits of the small values.
    A = A[:, np.argsort(-np.einsum("ij,ij->j", A, A))]
    if u is None:
        return call_aside(np.linalg.svd, A, False)[:2]
    mirror = np.r_[u[0] + 1, u[1:]] / np.sqrt(u[0] + 1)  # It takes u to the first axis.
    U, values, _ = call_aside(
        np.linalg.svd, (A - np.outer(mirror, mirror @ A))[1:], False
    )
    U = np.r_[np.zeros((1, len(values))), U]
    return U - np.outer(mirror, mirror @ U), values


def left_out_by_svd(
    Z: Floats, weights: Floats, intercept: bool, alphas: Floats, Y: Floats
) -> Floats:
    """The residuals by sample, target and alpha. Every row has weight."""
    roots = np.sqrt(weights)[:, None]
    u = roots[:, 0] / np.sqrt(weights.sum()) if intercept else None
    U, values = _singular_pairs(roots * Z, u)
    fitted = U if u is None else np.c_[U, u]

    def outside(B: Floats) -> Floats:
        for _ in range(2):  # The first pass leaves a rounding error inside.
            B = B - product(fitted, product(fitted.T, B))
        return B

    B = roots * (Y - np.average(Y, 0, weights) if intercept else Y)
    residuals, rest = outside(B), 1 - np.einsum("ij,ij->i", fitted, fitted)
    high = np.flatnonzero(rest < 1 - _HIGH)
    axes = outside((np.arange(len(B))[:, None] == high).astype(float))
    residuals[high], rest[high] = axes.T @ residuals, (axes**2).sum(axis=0)
    kept = alphas / (values[:, None] ** 2 + alphas)
    inside = np.tensordot(U, (U.T @ B)[:, :, None] * kept[:, None], 1)
    divisors = roots * (rest[:, None] + U**2 @ kept)
    return (residuals[:, :, None] + inside) / divisors[:, None]
