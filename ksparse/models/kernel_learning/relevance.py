"""What a learned kernel says of the table's columns."""

import numpy as np
from scipy.spatial.distance import cdist

from ..._core.aliases import Floats
from ..._core.threads import checkpoint, slices
from ...kernels import Learned
from ...kernels.coordinates import place, stretch
from ..kernel.ridge import KernelRidge

_N_PROBES, _N_SAMPLED = 256, 2048  # Rows, for the mean slope and for the spreads.
_PAIRS_AT_ONCE = 1 << 19
_MOST_DIRECTIONS = 10


def _unmixed(kernel: Learned, cells: Floats) -> Floats:
    state = kernel.state
    T = place(cells, state["layout"])[:, state["kept"]]
    return stretch(T, state["heights"], np.eye(0))


def _falls(r: Floats, nu: float) -> Floats:
    """Minus a Matern kernel's slope over r, but for a constant. A kink counts as flat."""
    fallen = np.exp(-r)
    if nu > 1:
        return fallen * (1 + r) if nu > 2 else fallen
    return np.divide(fallen, r, out=np.zeros(r.shape), where=r > 1e-6)


def importances(kernel: Learned, ridge: KernelRidge, cells: Floats) -> Floats:
    """The fit's mean squared slope along each coordinate, times that coordinate's variance.

    They are summed by column, and scaled to sum to 1. The cells are in a random order.
    """
    state, centres, A = kernel.state, ridge.X_fit_, ridge.dual_coef_
    kept, mixing = state["kept"], state["mixing"]
    if not len(kept):
        return np.zeros(cells.shape[1])
    Z, squares = kernel._points(cells[:_N_PROBES]), np.zeros(len(kept))
    A = A / (np.abs(A).max() or 1)
    for part in slices(len(Z), 1 + _PAIRS_AT_ONCE // len(centres)):
        falls = _falls(np.sqrt(2 * kernel.nu) * cdist(Z[part], centres), kernel.nu)
        for coefficients in A.T:
            checkpoint()
            pulls = falls * coefficients
            slopes = pulls @ centres - pulls.sum(axis=1)[:, None] * Z[part]
            slopes[:, : len(mixing)] = slopes[:, : len(mixing)] @ mixing.T
            squares += np.square(slopes).sum(axis=0)
    squares *= _unmixed(kernel, cells[:_N_SAMPLED]).var(axis=0)
    totals = np.bincount(state["layout"]["column"][kept], squares, cells.shape[1])
    return totals / (totals.sum() or 1)


def leading_directions(kernel: Learned, cells: Floats) -> tuple[Floats, Floats]:
    """The metric's first eigenvectors, on standardised coordinates, and their shares."""
    kept, mixing = kernel.state["kept"], kernel.state["mixing"]
    spreads, r = _unmixed(kernel, cells[:_N_SAMPLED]).std(axis=0), len(mixing)
    U, sizes, _ = np.linalg.svd(spreads[:r, None] * mixing)
    values = np.r_[sizes, spreads[r:]] ** 2
    order = np.argsort(-values, kind="stable")[:_MOST_DIRECTIONS]
    directions = np.zeros((len(order), len(kernel.state["layout"]["column"])))
    for direction, k in zip(directions, order, strict=True):
        if k < r:
            direction[kept[:r]] = U[:, k] * np.sign(U[np.abs(U[:, k]).argmax(), k])
        else:
            direction[kept[k]] = 1
    return directions, values[order] / (values.sum() or 1)
