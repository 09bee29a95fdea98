"""A quadratic plus a DAG norm, by an augmented Lagrangian with semismooth Newton steps.

    minimise  q(w) + mu sum over nodes v of d_v |w_D(v)|

D(v) holds the columns of v and of its descendants. Each group has a multiplier xi_v in
the ball of radius tau_v = mu d_v. With z_v = xi_v + sigma_v w_D(v), and P_v the
projection on that ball, the inner problem is grad q(w) + sum of P_v z_v = 0, and the
outer step is xi_v = P_v z_v. Unlike first-order methods, it does not slow down on
correlated columns.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..linalg.definite import WHOLE, Cholesky
from .compiled import _dag_newton

_SIGMAS = np.minimum(3 * 5.0 ** np.arange(30), 1e6)
"""Each outer step's sigma, in units of the Hessian's diagonal. A larger one gains more
in that step, and makes its Newton systems worse conditioned."""

_MOST_NEWTON_STEPS = 40
"""Newton steps in one outer step. A few suffice, so it only guards against a stall."""

_RIDGE = 1e-15
"""Of the Hessian's diagonal: what keeps a Newton system definite in spite of rounding.
More would drown a small penalty's curvature, and the steps would crawl."""

# Columns, and what a Newton system may leave.
_LEAST_FOR_FLOAT32, _ROUGH_RESIDUAL = 200, 0.01

_CONSTANT = 1e-6  # The curvature of a graded column that does not vary, or hardly.

_WIDE_BLOCK = 64
"""Columns from which a node's n x n kernel is kept. That costs memory, and saves as many
multiplications per entry in each Newton step."""


class Descendants:
    """The norm. A "split" lists the entries of every group, one group after another."""

    def __init__(self, ancestry: Mask, node_of: Indices, d: Floats) -> None:
        """`ancestry[v, u]` says that v is u or above it; `node_of` is by column."""
        self.d, self.node_of = d, node_of
        entries = np.flatnonzero(ancestry.take(node_of, axis=1))
        self.owner, self.column = np.divmod(entries, len(node_of))
        self.starts = np.searchsorted(self.owner, np.arange(len(d) + 1))
        self._share = d[self.owner] / self.by_column(d[self.owner])[self.column]

    def by_group(self, split: Floats) -> Floats:
        return np.bincount(self.owner, split, len(self.d)).astype(float)

    def by_column(self, split: Floats) -> Floats:
        return np.bincount(self.column, split, len(self.node_of)).astype(float)

    def norms(self, split: Floats) -> Floats:
        return np.sqrt(self.by_group(split * split))

    def value(self, w: Floats) -> float:
        return float(self.d @ self.norms(w[self.column]))

    def dual_bound(self, g: Floats, xi: Floats) -> float:
        """Bound the dual norm of g from above, closely if the split xi sums to g."""
        rest = (g - self.by_column(xi))[self.column]
        return float((self.norms(xi + self._share * rest) / self.d).max())

    def bend(self, shift: Floats, u: Floats, x: Floats) -> Floats:
        """(diag(shift) - sum of u_v u_v') x, for a split u."""
        return shift * x - self.by_column(
            u * self.by_group(u * x[self.column])[self.owner]
        )

    def without(self, w: Floats, dropped: Mask) -> Floats:
        """Return w with these groups at zero."""
        return np.where(self.by_column(1.0 * dropped[self.owner]) > 0, 0, w)


class Hessian(Protocol):
    diagonal: Floats

    def times(self, w: Floats) -> Floats: ...
    def solve(
        self, shift: Floats, groups: Descendants, u: Floats, b: Floats
    ) -> Floats: ...


class TallHessian:
    """A Gram matrix of columns."""

    def __init__(self, G: Floats) -> None:
        self.G, self.diagonal = G, G.diagonal()
        self._J = np.empty(
            G.shape, np.float32 if len(G) > _LEAST_FOR_FLOAT32 else float
        )

    def times(self, w: Floats) -> Floats:
        return self.G @ w

    def solve(self, shift: Floats, groups: Descendants, u: Floats, b: Floats) -> Floats:
        """Find x with (this + diag(shift) - sum of u_v u_v') x = b, for a split u.

        It is in float32 until that leaves too large a residual.
        """
        terms, J, size = (
            (self.G, shift, groups.starts, groups.column),
            self._J,
            np.abs(b).max() or 1,
        )
        _dag_newton.jacobian(*terms, u.astype(J.dtype), J)
        x = (b / size).astype(J.dtype)
        is_solved = len(J) <= WHOLE and _dag_newton.solve_in_place(J, x)
        x = size * x.astype(float)
        if J.dtype == np.float32:
            left = b - self.times(x) - groups.bend(shift, u, x) if is_solved else b
            if not left @ left < _ROUGH_RESIDUAL**2 * (b @ b):
                self._J = np.empty(J.shape)
                return self.solve(shift, groups, u, b)
        if is_solved:
            return x
        _dag_newton.jacobian(*terms, u, J)
        return Cholesky(np.triu(J), forgiving=True).solve(b)


class WideHessian:
    """A A', for more columns than samples: systems go through the nodes' kernels."""

    def __init__(self, A: Floats, node_of: Indices) -> None:
        self.A, self.diagonal = A, np.einsum("ij,ij->i", A, A)
        widths = np.bincount(node_of)
        self._narrow = widths[node_of] < _WIDE_BLOCK
        self._kernels = {}
        for node in np.flatnonzero(widths >= _WIDE_BLOCK):
            checkpoint()
            first = int(np.searchsorted(node_of, node))
            block = A[first : first + widths[node]]
            self._kernels[first] = block.T @ block

    def times(self, w: Floats) -> Floats:
        return self.A @ (w @ self.A)

    def solve(self, shift: Floats, groups: Descendants, u: Floats, b: Floats) -> Floats:
        """Solve as `TallHessian` does, by Woodbury's identity for A and then for U.

        `shift` is constant within a node.
        """
        U = sp.csr_array((u, groups.column, groups.starts))
        narrow = self.A[self._narrow] / np.sqrt(shift[self._narrow, None])
        K = narrow.T @ narrow
        for first, kernel in self._kernels.items():
            K += kernel / shift[first]
        K.flat[:: len(K) + 1] += 1
        Z = np.vstack([b, U.toarray()]).T / shift[:, None]
        Z -= self.A @ Cholesky(K, forgiving=True).solve(self.A.T @ Z) / shift[:, None]
        UZ = U @ Z
        inner = Cholesky(np.eye(len(UZ)) - UZ[:, 1:], forgiving=True)
        return Z[:, 0] + Z[:, 1:] @ inner.solve(UZ[:, 0])


@dataclass(frozen=True)
class Quadratic:
    """q(start + step) = value - g . step + step' H step / 2, a sum of squares."""

    hessian: Hessian
    start: Floats
    value: float
    g: Floats
    outlying: float  # A part of the loss that is linear, and not in `value`.

    def at(self, w: Floats) -> tuple[float, Floats]:
        """Return q(w), and minus its gradient."""
        step = w - self.start
        g = self.g - self.hessian.times(step)
        return max(0.0, self.value - float(step @ (self.g + g)) / 2), g


class LagrangianSolver:
    def __init__(
        self, q: Quadratic, groups: Descendants, mu: float, is_graded: bool = False
    ) -> None:
        """`is_graded` says that the columns grow by orders of magnitude with depth."""
        self.q, self.groups, self.mu, self.tau = q, groups, mu, mu * groups.d
        diagonal, node_of = q.hessian.diagonal, groups.node_of
        scale = np.bincount(node_of, diagonal) / np.bincount(node_of)
        # A node's own columns may be constant, as the root's often is.
        below = groups.by_group(diagonal[groups.column]) / np.diff(groups.starts)
        self.scale = np.maximum(np.maximum(scale, below), 1e-10 * below[0] or 1.0)
        # One sigma must serve a group's shallowest column and its deepest.
        if is_graded:
            self.scale = np.sqrt(self.scale * np.where(scale > _CONSTANT, scale, 1))

    def relative_gap(self, w: Floats, xi: Floats) -> float:
        value, g = self.q.at(w)
        penalty = self.mu * self.groups.value(w)
        s = self.mu / max(self.mu, self.groups.dual_bound(g, xi))
        gap = (1 - s) * ((1 - s) * value + self.q.outlying) + penalty - s * float(g @ w)
        return gap / (value + penalty or 1.0)

    def descend(
        self, w: Floats, xi: Floats, sigma: float
    ) -> tuple[Floats, Floats, Mask]:
        """Take one outer step. Returns w, xi and the groups inside their balls."""
        groups, hessian, sigmas = self.groups, self.q.hessian, sigma * self.scale
        z = _dag_newton.Projection(groups.starts, groups.column, self.tau, sigmas, xi)
        scale, (projected, u) = self.scale[groups.node_of], np.empty((2, len(xi)))
        g, stalled = self.q.at(w)[1], False
        for steps_left in range(_MOST_NEWTON_STEPS, -1, -1):
            checkpoint()
            F = -g
            moved = z.move_to(w, projected, F)
            solved = F @ (F / scale) <= 0.01 * moved / sigma
            if solved or stalled or not steps_left:
                break
            shift = _RIDGE * scale
            z.linearize(shift, u)
            step = hessian.solve(shift, groups, u, -F)
            curved = hessian.times(step)
            t = z.step_length(step, float(-g @ step), float(step @ curved))
            w, g = w + t * step, g - t * curved
            stalled = bool(t * t * (step @ step) <= 1e-28 * (w @ w))
        return w, projected, z.inside()

    def sparsest(self, w: Floats, xi: Floats, tol: float) -> Floats:
        """Zero as many of the least groups of w as the tolerance allows."""
        costs = self.tau * self.groups.norms(w[self.groups.column])
        for level in tol * (self.q.at(w)[0] + costs.sum()) * 0.1 ** np.arange(6):
            sparser = self.groups.without(w, costs <= level)
            if self.relative_gap(sparser, xi) <= tol:
                return sparser
        return w

    def minimize(self, xi: Floats, tol: float) -> tuple[Floats, Floats]:
        """Find w and the split xi, from `q.start`, at a gap of `tol` times the objective.

        If that is out of reach, they are the best that was found.
        """
        w = self.q.start
        best = np.inf, w, xi
        for sigma in _SIGMAS:
            w, xi, inside = self.descend(w, xi, sigma)
            sparse = self.groups.without(w, inside)
            gap = self.relative_gap(sparse, xi)
            if gap <= tol:
                return self.sparsest(sparse, xi, tol), xi
            if gap < best[0]:
                best = gap, sparse, xi
        return best[1:]
