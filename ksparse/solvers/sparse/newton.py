"""Newton steps for the logistic and softmax losses on some columns of a design."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline
from ..._core.threads import checkpoint
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.design import Design
from .compiled import _lasso

# A Hessian takes as many products with X as it has variables, at BLAS's rate. Beyond this
# many, the dozens that conjugate gradients take at memory's rate cost less.
_MOST_EXACT_VARIABLES = 400
# Sparse columns are made dense for it if that takes at most so many times X's entries, or
# so many entries in all.
_MOST_FILL, _FEW_ENTRIES = 8, 1 << 20
_SPARSE_SHARE = 0.2  # Of the entries. With fewer, a sparse product beats BLAS's.
_MOST_EXACT_EPOCHS = 200  # The model's exact steps end in far fewer.
# Steps of conjugate gradients. Under an l1 penalty the signs soon change, so few are of use.
_MOST_STEPS, _MOST_SIGNED_STEPS = 1000, 50


class Curvature:
    """Sample i has the Hessian weight_i (diag(p_i) - p_i p_i') in its scores."""

    def __init__(self, slopes: Floats, targets: Floats, weights: Floats) -> None:
        self.P, self.weights = slopes + targets, weights
        self.gradient = slopes * weights[:, None]
        # Exact as p nears 1.
        self.diagonal = np.abs(self.gradient) * (1 - np.abs(slopes))

    def entry(self, k: int, other: int) -> Floats:
        if k == other:
            return self.diagonal[:, k]
        return -self.weights * self.P[:, k] * self.P[:, other]

    def solve_summed(self, gradient: Floats) -> Floats:
        """With the sum of the samples' Hessians, which is that of the intercepts."""
        diagonal = self.diagonal.sum(axis=0)
        if len(diagonal) == 1 and diagonal[0] > 1e-200:
            return gradient / diagonal
        H = -(self.P.T * self.weights) @ self.P
        np.fill_diagonal(H, diagonal)
        return np.linalg.lstsq(H, gradient, rcond=1e-13)[0]

    def times(self, V: Floats) -> Floats:
        if V.shape[1] == 1:
            return self.diagonal * V
        means = np.einsum("ij,ij->i", self.P, V)
        return self.weights[:, None] * self.P * (V - means[:, None])


def suits_exact_step(design: Design, columns: Indices, n_rows: int) -> bool:
    """Whether the Hessian is small, and the columns fit in memory as an array."""
    affordable = len(design.y) * len(columns) <= max(
        _MOST_FILL * design.X.size, _FEW_ENTRIES
    )
    return affordable and n_rows * (len(columns) + 1) <= _MOST_EXACT_VARIABLES


def _weighted_gram(design: Design) -> Callable[[Floats], Floats]:
    """A function from row weights of one sign to the Gram matrix, with the intercept last."""
    columns, ones = np.arange(design.n_columns), float(design.centred)
    if not design.sparse or design.X.nnz > _SPARSE_SHARE * math.prod(design.X.shape):
        rows = np.vstack([design.take(columns), np.full(len(design.y), ones)])
        return lambda weights: (rows * weights) @ rows.T

    def gram(weights: Floats) -> Floats:
        total, G = weights.sum(), np.zeros((len(columns) + 1,) * 2)
        if not total:
            return G
        local = Design(design.X, design.y, weights / total, design.centred, design.team)
        G[:-1, :-1] = local.sparse_gram(columns, columns)
        offsets = np.r_[local.means + local.shifts - design.means, ones]
        return total * (G + np.outer(offsets, offsets))

    return gram


def exact_step(
    design: Design,
    columns: Indices,
    local: Curvature,
    W: Floats,
    l1: float,
    l2: float,
    objective: float,
    deadline: Deadline,
) -> tuple[Floats, Floats]:
    """The change in W and b that minimises the quadratic model plus the penalty."""
    K, q, part = len(W), len(columns) + 1, design.subset(columns)
    gram = _weighted_gram(part)
    H = np.empty((K, q, K, q))
    for k, other in combinations_with_replacement(range(K), 2):
        checkpoint()
        H[k, :, other] = H[other, :, k] = gram(local.entry(k, other))
    # As in `rows`, each class's intercept comes last.
    start, penalised = np.zeros((K, q)), np.ones((K, q))
    start[:, :-1], penalised[:, -1] = W[:, columns], 0
    G = H.reshape(K * q, -1)
    by_intercept = design.centred * local.gradient.sum(axis=0)
    gradient = np.c_[part.transpose_times(local.gradient).T, by_intercept]
    b = G @ start.ravel() - gradient.ravel()
    solver = _lasso.GramDescent(
        G, b, 2 * objective, np.sqrt(G.diagonal()), penalised.ravel(), False
    )
    end, epochs = start.copy(), np.zeros(1, np.intp)
    l1s, l2s, unreachable = np.array([[l1], [l2], [-1.0]])
    solver.solve(
        end.reshape(1, -1),
        l1s,
        l2s,
        unreachable,
        epochs,
        _MOST_EXACT_EPOCHS,
        deadline.seconds_left,
        checkpoint,
    )
    change, dW = end - start, np.zeros_like(W)
    dW[:, columns] = change[:, :-1]
    return dW, change[:, -1]


def conjugate_gradient_step(
    design: Design,
    columns: Indices,
    local: Curvature,
    W: Floats,
    l1: float,
    l2: float,
    accuracy: float,
    deadline: Deadline,
) -> tuple[Floats, Floats, int]:
    """A truncated Newton step; under an l1 penalty, on the non-zeros with their signs.

    Returns the change in W and b, and how many products with the Hessian it took.
    """
    dW, n_products = np.zeros_like(W), 0
    if len(columns) < design.n_columns / 2:
        design, W = design.subset(columns), W[:, columns]
    else:
        columns = np.arange(design.n_columns)
    movable = W != 0 if l1 else np.tile(design.norms > 0, (len(W), 1))
    free = np.c_[movable, np.full(len(W), design.centred)]
    ridge = np.r_[np.full(W.shape[1], l2), 0]

    def adjoint(U: Floats) -> Floats:
        return np.c_[design.transpose_times(U).T, U.sum(axis=0)]

    def hessian_times(V: Floats) -> Floats:
        nonlocal n_products
        n_products += 1
        scores = design.times(V[:, :-1].T) + V[:, -1]
        return free * (adjoint(local.times(scores)) + ridge * V)

    residual = -adjoint(local.gradient)
    residual[:, :-1] -= l1 * np.sign(W) + l2 * W
    residual *= free
    # A column's norm and a class's mean curvature stand in for the exact diagonal.
    squares = np.r_[design.curvatures, len(design.y)]
    diagonal = np.outer(local.diagonal.mean(axis=0), squares) + ridge
    inverse = np.divide(
        free, diagonal, out=np.zeros(free.shape), where=diagonal > 1e-300
    )
    most = _MOST_SIGNED_STEPS if l1 else _MOST_STEPS
    step = conjugate_gradients(
        hessian_times, residual, inverse, accuracy, most, deadline
    )
    dW[:, columns] = step[:, :-1]
    return dW, step[:, -1], n_products
