"""Newton steps for the logistic and softmax losses on some columns of a design."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.deadline import Deadline
from .._core.threads import checkpoint
from .compiled import _lasso
from .design import Design

_MOST_EXACT_VARIABLES = 400


class Curvature:
    """Sample i has the Hessian weight_i (diag(p_i) - p_i p_i') in its scores."""

    def __init__(self, slopes: Floats, targets: Floats, weights: Floats) -> None:
        self.P, self.weights = slopes + targets, weights
        self.gradient = slopes * weights[:, None]
        # Exact as p nears 1.
        self.diagonal = np.abs(self.gradient) * (1 - np.abs(slopes))

    def entry(self, k: int, other: int) -> Floats:
        return (
            self.diagonal[:, k]
            if k == other
            else -self.weights * self.P[:, k] * self.P[:, other]
        )

    def summed(self) -> Floats:
        H = -(self.P.T * self.weights) @ self.P
        np.fill_diagonal(H, self.diagonal.sum(axis=0))
        return H

    def times(self, V: Floats) -> Floats:
        if V.shape[1] == 1:
            return self.diagonal * V
        return (
            self.weights[:, None]
            * self.P
            * (V - np.einsum("ij,ij->i", self.P, V)[:, None])
        )


def suits_exact_step(design: Design, columns: Indices, n_rows: int) -> bool:
    """Whether the Hessian is small, and the columns fit in memory as an array."""
    affordable = len(design.y) * len(columns) <= max(8 * design.X.size, 1 << 20)
    return affordable and n_rows * (len(columns) + 1) <= _MOST_EXACT_VARIABLES


def exact_step(
    design: Design,
    columns: Indices,
    local: Curvature,
    W: Floats,
    l1: float,
    l2: float,
    objective: float,
) -> tuple[Floats, Floats]:
    """The change in W and b that minimises the quadratic model plus the penalty."""
    rows = np.vstack(
        [design.take(columns), np.full(len(design.y), 1.0 * design.centred)]
    )
    K, q = len(W), len(rows)
    H = np.empty((K, q, K, q))
    for k, other in combinations_with_replacement(range(K), 2):
        checkpoint()
        H[k, :, other] = H[other, :, k] = (rows * local.entry(k, other)) @ rows.T
    G, start = H.reshape(K * q, -1), np.c_[W[:, columns], np.zeros(K)].ravel()
    b = G @ start - (rows @ local.gradient).T.ravel()
    penalised = np.tile(np.r_[np.ones(q - 1), 0], K)
    solver = _lasso.GramDescent(
        G, b, 2 * objective, np.sqrt(G.diagonal()), penalised, False
    )
    end, zero = start[None].copy(), np.zeros(1)
    solver.solve(
        end,
        zero + l1,
        zero + l2,
        zero - 1,
        np.zeros(1, np.intp),
        200,
        np.inf,
        checkpoint,
    )
    change, dW = (end - start).reshape(K, q), np.zeros_like(W)
    dW[:, columns] = change[:, :-1]
    return dW, change[:, -1]


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    residual: Floats,
    inverse: Floats,
    accuracy: float,
    max_steps: int,
    deadline: Deadline,
) -> Floats:
    """Roughly solve times(x) = residual, which is used up. `inverse` preconditions."""
    step, direction = np.zeros(residual.shape), inverse * residual
    size = first_size = np.vdot(residual, direction)
    for _ in range(max_steps):
        checkpoint()
        response = times(direction)
        curvature = np.vdot(direction, response)
        if not curvature > 1e-14 * size:
            break
        step += size / curvature * direction
        residual -= size / curvature * response
        scaled = inverse * residual
        size, previous = np.vdot(residual, scaled), size
        if size <= accuracy**2 * first_size or deadline.passed:
            break
        direction = scaled + size / previous * direction
    return step if step.any() else direction


def conjugate_gradient_step(
    design: Design,
    columns: Indices,
    local: Curvature,
    W: Floats,
    l1: float,
    l2: float,
    accuracy: float,
    deadline: Deadline,
) -> tuple[Floats, Floats]:
    """A truncated Newton step; under an l1 penalty, on the non-zeros with their signs."""
    dW = np.zeros_like(W)
    if len(columns) < design.n_columns / 2:
        design, W = design.subset(columns), W[:, columns]
    else:
        columns = np.arange(design.n_columns)
    free = np.c_[
        W != 0 if l1 else np.tile(design.norms > 0, (len(W), 1)),
        np.full(len(W), design.centred),
    ]
    ridge = np.r_[np.full(W.shape[1], l2), 0]

    def adjoint(U: Floats) -> Floats:
        return np.c_[design.transpose_times(U).T, U.sum(axis=0)]

    def hessian_times(V: Floats) -> Floats:
        scores = design.times(V[:, :-1].T) + V[:, -1]
        return free * (adjoint(local.times(scores)) + ridge * V)

    residual = -adjoint(local.gradient)
    residual[:, :-1] -= l1 * np.sign(W) + l2 * W
    residual *= free
    # A column's norm and a class's mean curvature stand in for the exact diagonal.
    diagonal = (
        np.outer(local.diagonal.mean(axis=0), np.r_[design.curvatures, len(design.y)])
        + ridge
    )
    inverse = np.divide(
        free, diagonal, out=np.zeros(free.shape), where=diagonal > 1e-300
    )
    step = conjugate_gradients(
        hessian_times, residual, inverse, accuracy, 50 if l1 else 1000, deadline
    )
    dW[:, columns] = step[:, :-1]
    return dW, step[:, -1]
