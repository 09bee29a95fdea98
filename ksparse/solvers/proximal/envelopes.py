"""A penalty with its kinks rounded off around a dual point, the anchor.

This is its Moreau envelope, which has a gradient and, nearly everywhere, a Hessian. The
variables are flat, and run through the rows of W, or of its parts.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.sparse_arrays import csr
from ..._core.threads import call_aside
from ...penalties.base import check_prox
from ...penalties.terms import Terms
from .hessian import PenaltyHessian
from .problem import PenalizedProblem

# Shares of the width. A step of the prox gives exact zeros, but a long one also removes the
# tiny coefficients of huge columns.
_SHARPENINGS = 1.0, 1e-3, 1e-6
_FLAT = 1e-14  # An eigenvalue of a prox's derivative that is only rounding.


class Envelope:
    """Of alpha times a penalty that is known only by its prox."""

    def __init__(self, problem: PenalizedProblem, alpha: float, width: float) -> None:
        self.problem, self.alpha, self.width = problem, alpha, width
        # The feature of each row of variables.
        self.sources: Indices = np.arange(problem.shape[0])
        self.anchor: Floats = np.zeros(problem.zero.W.size)

    def _prox(self, u: Floats, width: float) -> Floats:
        shape, step = self.problem.shape, width * self.alpha
        w = self.problem.penalty._rough_prox(u.reshape(shape).copy(), step, 0.0)
        return check_prox(w, shape).ravel()

    def gradient(self, v: Floats) -> Floats:
        u = v + self.width * self.anchor
        return (u - self._prox(u, self.width)) / self.width

    def hessian(self, v: Floats) -> PenaltyHessian:
        u = (v + self.width * self.anchor).reshape(self.problem.shape)
        J = self.problem.penalty._residual_jacobian(u, self.width * self.alpha)

        def root() -> Floats:
            values, vectors = call_aside(np.linalg.eigh, J)
            return (vectors * np.sqrt(values * (values > _FLAT) / self.width)).T

        caution = np.linalg.norm(self.gradient(v)) / (np.linalg.norm(u) or np.inf)
        return PenaltyHessian(J / self.width, np.full(len(v), caution), root, len(v))

    def subgradient(self, v: Floats) -> Floats | None:
        """One of a norm's at zero, if rounding cannot have made it too long."""
        return None

    def move_anchor(self, v: Floats) -> float:
        """To the gradient at v. Returns about how much the rounding hid of the penalty."""
        before, self.anchor = self.anchor, self.gradient(v)
        moves = np.abs(self.anchor - before)
        return self.width * float(moves @ (moves + np.abs(self.anchor)))

    def sharpened(self, v: Floats, gradient: Floats) -> Iterator[tuple[Floats, float]]:
        """Points near v with the penalty's exact structure, and their penalties.

        The later ones are nearer, and may have fewer zeros.
        """
        for share in _SHARPENINGS:
            w = self._prox(v + share * self.width * gradient, share * self.width)
            yield w, self.problem.cost(w)


class TermsEnvelope(Envelope):
    """Rounds each term by itself, with an anchor in its own dual ball.

    Anchors are in units of their balls' radii. A term's width makes the most that its
    rounding can hide the same for all.
    """

    def __init__(
        self, problem: PenalizedProblem, alpha: float, width: float, terms: Terms
    ) -> None:
        super().__init__(problem, alpha, width)
        self.terms, self.ridge = terms, alpha * terms.ridge
        if terms.sources is not None:
            self.sources = terms.sources
        self.owners = np.repeat(np.arange(len(terms.weights)), np.diff(terms.starts))
        self.table = csr(sp.diags_array(terms.weights[self.owners]) @ terms.table)
        self.transposed = self.table.T.tocsr()
        self.squares = self.transposed.power(2)
        self.anchor = np.zeros(len(self.owners))
        # Whether each row of the table reads one variable.
        self.selects = self.table.nnz == len(self.owners)

    def _project(self, v: Floats) -> tuple[Floats, Floats, Mask]:
        """The terms' dual points, the norms that they came from, and which are inside."""
        terms, owners = self.terms, self.owners
        u = self.anchor + self.table @ v / (self.width * self.alpha)
        norms = terms.norms(u)
        if terms.norm == "l2":
            return u / np.maximum(norms, 1)[owners], norms, norms <= 1
        # Michelot's projection on the l1 ball, measured from the peak to keep its digits.
        inside, heights = terms.sums(np.abs(u)) <= 1, np.abs(u) - norms[owners]
        above = heights > -1
        while True:
            levels = (terms.sums(heights * above) - 1) / terms.sums(1.0 * above)
            excess = heights - levels[owners]
            if (excess[above] > 0).all():
                break
            above &= excess > 0
        return np.where(inside[owners], u, np.sign(u) * excess * above), norms, inside

    def gradient(self, v: Floats) -> Floats:
        return self.alpha * (self.transposed @ self._project(v)[0]) + self.ridge * v

    def hessian(self, v: Floats) -> PenaltyHessian:
        terms, owners, sizes = self.terms, self.owners, np.diff(self.terms.starts)
        duals, norms, inside = self._project(v)
        # On its ball's surface a dual point moves at these rates, except along the normal.
        outside, bending = ~inside[owners], 1 / np.maximum(norms, 1)[owners]
        if terms.norm == "l2":
            rates, normals = bending, duals
        else:
            rates = 1.0 * (~outside | (duals != 0))
            normals = np.sign(duals) / np.sqrt(terms.sums(rates))[owners]
        pinned = outside & (terms.sums(1.0 * (rates > 0)) == 1)[owners]
        rates, normals = rates * ~pinned / self.width, normals * (outside & ~pinned)
        roots = np.sqrt(rates)

        def by_term(values: Floats) -> Matrix:
            arrays = values, np.arange(len(owners)), terms.starts
            return csr(arrays, (len(sizes), len(owners)))

        def root() -> Floats:
            rows = self.table.toarray() * roots[:, None]
            rows -= normals[:, None] * (by_term(normals) @ rows)[owners]
            ridge = np.sqrt(np.broadcast_to(self.ridge, len(v)))
            return np.vstack(
                [
                    rows[rates > 0],
                    sp.diags_array(ridge, format="csr")[ridge > 0].toarray(),
                ]
            )

        if self.selects:
            H = sp.diags_array(self.squares @ rates + self.ridge, format="csr")
        else:
            H = self.transposed @ sp.diags_array(rates) @ self.table
        if normals.any():
            N = by_term(normals * roots) @ self.table
            H = H - N.T @ N
        caution = self.squares @ (outside * bending / sizes[owners]) / self.width
        return PenaltyHessian(H, caution, root, len(owners) + len(v))

    def subgradient(self, v: Floats) -> Floats | None:
        return None if self.terms.sources is not None else self.gradient(v)

    def move_anchor(self, v: Floats) -> float:
        self.anchor, rows = self._project(v)[0], self.table @ v
        hidden = self.terms.norms(rows) - self.terms.sums(rows * self.anchor)
        return self.alpha * float(np.abs(hidden).sum())

    def sharpened(self, v: Floats, gradient: Floats) -> Iterator[tuple[Floats, float]]:
        if not self.selects:
            yield from super().sharpened(v, gradient)
            return
        w = v.copy()
        w[self.table.indices[self._project(v)[2][self.owners]]] = 0
        yield w, self.terms.value(w)
