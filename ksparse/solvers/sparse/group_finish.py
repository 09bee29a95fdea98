"""The group Lasso by Newton's method on the groups' norms, for any conditioning.

With eta_g = norm_g / threshold_g, the minimum of the group Lasso is that of

    f(norms) = min_W (|Y - W X'|^2 + sum_g |W_g|^2 / eta_g + thresholds . norms) / 2

over norms >= 0, as in multiple kernel learning (Bach, 2008). That is smooth and convex,
and has one variable a group however many the targets are. The inner problem is a ridge
regression, which orthogonal factors solve stably, and a step is a small non-negative
least-squares problem, which lets many groups enter and leave at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtpmqrt

from ..._core.aliases import Floats, Indices
from ..._core.threads import checkpoint
from ..linalg.least_squares import ROUNDING, ColumnSpan, absorb_rows, row_pieces
from ..linalg.panels import product
from .compiled import _lasso
from .finishing import Finish
from .group_problem import GroupProblem, starts_of
from .path_driver import Ledger

# Of a threshold: how near a pull must come to it. One more step squares the error.
_SETTLED = 1e-6
# Of a step, in turn. The first kind is worth few trials, and the second always descends.
_BOLD_LENGTHS = 1.0, 0.5
_SAFE_LENGTHS = 0.3 ** np.arange(16)
# For a step's own problem. Any progress on it gives a descent.
_MOST_INNER_EPOCHS = 1000


@dataclass(frozen=True)
class _Fit:
    """The ridge regression at some norms."""

    norms: Floats
    value: float  # Of f.
    W: Floats
    C: Floats  # The residual's correlations.
    pulls: Floats
    rest: Floats  # A root of X'(I + X eta X')^-1 X: what the ridge fit leaves of X.
    objective: float
    gap: float
    slip: float


class _NormProblem:
    """One level, on penalised groups with the columns D."""

    def __init__(
        self, D: Floats, Y: Floats, sizes: Indices, thresholds: Floats
    ) -> None:
        self.D, self.Y, self.sizes, self.thresholds = D, Y, sizes, thresholds
        self.starts, self.both = starts_of(sizes), np.asfortranarray(np.c_[D, Y.T])
        self.lengths, self.y_norm = np.linalg.norm(D, axis=0), np.linalg.norm(Y)

    def _regress(self, used: Indices, roots: Floats) -> tuple[Floats, Floats]:
        """The coefficients over the roots of eta, and what is left of D and Y."""
        k, (n, width) = len(used), self.both.shape
        if not k:
            return self.Y.T[:0], self.both
        triangle: Floats = np.eye(k, order="F")
        top, left = np.zeros((k, width), order="F"), np.empty((n, width), order="F")
        for part in row_pieces(n, 2 * k * width):
            rows = self.both[part]
            triangle, *Q = absorb_rows(triangle, rows[:, used] * roots)
            top, left[part], _ = dtpmqrt(0, *Q, top, rows, trans="T", overwrite_a=True)
        return solve_triangular(
            triangle, top[:, -len(self.Y) :], check_finite=False
        ), left

    def fit(self, norms: Floats) -> _Fit:
        thresholds, m = self.thresholds, self.D.shape[1]
        eta = (norms / thresholds).repeat(self.sizes)
        used = np.flatnonzero(eta)
        roots = np.sqrt(eta[used])
        V, left = self._regress(used, roots)
        rest, unexplained = left[:, :m], left[:, m:]
        C = unexplained.T @ rest
        # Under a weak ridge that product cancels, and the coefficient knows better.
        weak = roots * self.lengths[used] > 1
        C[:, used[weak]] = V[weak].T / roots[weak]
        W, pulls = C * eta + 0.0, _lasso.group_norms(C, self.starts)  # Not -0.
        R, ratios = self.Y - W @ self.D.T, pulls / thresholds
        loss, costs = np.vdot(R, R) / 2, thresholds * norms * ratios
        # The dual point is the residual, shrunk until it is feasible.
        scale = 1 / max(1, ratios.max())
        gap = (1 - scale) ** 2 * loss + costs @ np.maximum(1 - scale * ratios, 0)
        slip = np.where(norms > 0, np.abs(ratios - 1), ratios - 1).max()
        value = (np.square(unexplained).sum() + thresholds @ norms) / 2
        return _Fit(norms, value, W, C, pulls, rest, loss + costs.sum(), gap, slip)

    def _trials(self, fit: _Fit) -> Iterator[Floats]:
        """Norms to try, the boldest first."""
        moves = (fit.pulls > self.thresholds) | ((fit.norms > 0) & (fit.pulls > 0))
        goal = np.zeros(len(moves))
        if not moves.any():
            yield goal
            return
        pulls, start = fit.pulls[moves], fit.norms[moves]
        thresholds = self.thresholds[moves]
        sizes, columns = self.sizes[moves], moves.repeat(self.sizes)
        U, rest = fit.C[:, columns] / pulls.repeat(sizes), fit.rest[:, columns]
        H, firsts = product(rest.T, rest) * (U.T @ U), starts_of(sizes)[:-1]
        H = np.add.reduceat(np.add.reduceat(H, firsts, axis=0), firsts, axis=1)
        # Newton's method on 1 / pull = 1 / threshold is exact for a lone group, where that
        # on f gains only a half a step. They agree near the solution.
        goal[moves] = _minimise_quadratic(H, thresholds - pulls, start)
        for length in _BOLD_LENGTHS:
            yield (1 - length) * fit.norms + length * goal
        ratios = pulls / thresholds
        gradient = thresholds * (1 - ratios**2) / 2
        goal[moves] = _minimise_quadratic(H * np.outer(ratios, ratios), gradient, start)
        for length in _SAFE_LENGTHS:
            yield (1 - length) * fit.norms + length * goal

    def improve(self, fit: _Fit) -> _Fit | None:
        """A better fit, or None if rounding hides it."""
        noise = ROUNDING * self.y_norm * fit.value**0.5
        for norms in self._trials(fit):
            new = self.fit(norms)
            # The last steps change f by less than its rounding, but they close the gap.
            is_level = new.value <= fit.value + noise
            if new.value < fit.value - noise or (is_level and new.slip < fit.slip / 2):
                return new
        return None


def _minimise_quadratic(H: Floats, gradient: Floats, start: Floats) -> Floats:
    """The x >= 0 with the least gradient . d + d'H d / 2, where d = x - start."""
    H, lengths = np.ascontiguousarray(H), np.sqrt(np.maximum(H.diagonal(), 0))
    x, b = start.copy(), H @ start - gradient
    # It stands for y'y, and sets the scale of rounding.
    energy = float(np.square(b[lengths > 0] / lengths[lengths > 0]).sum())
    solver = _lasso.GramDescent(H, b, energy, lengths, np.ones(len(x)), True)
    zero, epochs = np.zeros(1), np.zeros(1, np.intp)
    solver.solve(
        x[None], zero, zero, zero - 1, epochs, _MOST_INNER_EPOCHS, np.inf, checkpoint
    )
    return x


class GroupFinish(Finish):
    """The unpenalised groups are projected out first. A step counts as an epoch."""

    def __init__(self, problem: GroupProblem, ledger: Ledger) -> None:
        self.problem, self.design, self.Y = problem, problem.design, problem.Y
        self.ledger, self.l2 = ledger, np.zeros(len(ledger.levels))
        self.norms, self.weights = problem.reach, problem.weights

    def _columns_of(self, blocks: Indices) -> Indices:
        return self.problem.columns_of(blocks)

    def _pulls(self, C: Floats) -> Floats:
        return self.problem.norms_of(C)

    def _is_square(self) -> bool:
        return bool(self.ledger.levels[0] > 0)

    def _load(self, blocks: Indices, D: Floats, Y: Floats) -> None:
        self._groups, self._root = blocks, (D, Y)

    def _solve(self, W: Floats, i: int) -> tuple[float, float]:
        (D, Y), sizes = self._root, self.problem.sizes[self._groups]
        thresholds = self.ledger.levels[i] * self.weights[self._groups]
        penalised = thresholds > 0
        bound = penalised.repeat(sizes)
        if bound.all():
            return self._descend(_NormProblem(D, Y, sizes, thresholds), W, i)
        span = ColumnSpan(D[:, ~bound], self.design.sizes[self._columns[~bound]])
        gap = penalty = 0.0
        if bound.any():
            rows, rest, part = D.T[bound], Y.copy(), W.compress(bound, axis=1)
            span.take_from(rows)
            span.take_from(rest)
            problem = _NormProblem(
                rows.T, rest, sizes[penalised], thresholds[penalised]
            )
            gap, W[:, bound] = self._descend(problem, part, i)[1], part
            penalty = float(
                problem.thresholds @ _lasso.group_norms(part, problem.starts)
            )
        least = Y - W @ D.T
        W[:, ~bound] += span.take_from(least)
        R = Y - W @ D.T
        gap += float(np.square(R - least).sum()) / 2
        return float(np.vdot(R, R)) / 2 + penalty, np.inf if span.is_unclear else gap

    def _descend(self, problem: _NormProblem, W: Floats, i: int) -> tuple[float, float]:
        ledger, limits = self.ledger, self.ledger.limits
        fit = problem.fit(_lasso.group_norms(W, problem.starts))
        while ledger.epochs[i] < limits.max_steps:
            if (
                fit.gap <= limits.goal(ledger.yy / 2, fit.objective)
                and fit.slip <= _SETTLED
            ):
                break
            if (better := problem.improve(fit)) is None:
                break
            fit = better
            ledger.epochs[i] += 1
        W[:] = fit.W
        return fit.objective, fit.gap
