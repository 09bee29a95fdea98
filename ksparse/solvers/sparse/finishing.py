"""The last word on a path: gaps that allow for rounding, and a solver for what falls short.

Descent reads X through inner products, which cannot tell a column within 1e-8 of the
others' span from one inside it. So each gap is widened by what that could hide
(`rounding.pxi`), which on most data is nothing. A level that then misses its goal, or on
which descent crawled, is solved again on orthogonal factors of the columns.
"""

from abc import ABC, abstractmethod

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint
from ..linalg.design import Design
from ..linalg.least_squares import ROUNDING, cancellation, root_fits, root_of_columns
from .compiled import _lasso, _pursuit
from .path_driver import Ledger, SparsePath
from .working_set import Solutions, Weighting, enlist

# Blocks that may come in at once, however few are held. Each change means new factors.
_SMALLEST_BUDGET = 64
_EPSILON = float(np.finfo(float).eps)


class Finish(ABC):
    """A subclass says what its blocks are, and solves a level on those that are held."""

    design: Design
    ledger: Ledger
    Y: Floats  # A row for each target.
    norms: Floats  # Of the blocks. 0 leaves one out.
    weights: Floats
    l2: Floats
    _held: Mask
    _columns: Indices  # Of the blocks that are held.

    @abstractmethod
    def _columns_of(self, blocks: Indices) -> Indices: ...

    @abstractmethod
    def _pulls(self, C: Floats) -> Floats:
        """By block, for a matrix with all of X's columns."""

    @abstractmethod
    def _is_square(self) -> bool:
        """Whether the solver needs a matrix with a row for each of its columns."""

    @abstractmethod
    def _load(self, blocks: Indices, D: Floats, Y: Floats) -> None:
        """Prepare to solve on these blocks, given their `root_of_columns`."""

    @abstractmethod
    def _solve(self, W: Floats, i: int) -> tuple[float, float]:
        """Improve W in place, and count the epochs. Returns the objective and the gap."""

    def _whole_gain(self) -> float:
        """For `rounding_doubts`. It is worth its cost only if a level would fall short."""
        return np.inf

    def conclude(self, columns: Indices, W: Floats) -> SparsePath:
        """The path, from descent's solutions and the ledger's gaps."""
        ledger, limits = self.ledger, self.ledger.limits
        self._widen_gaps(columns, W)
        crawled = range(ledger.crawled_at, len(ledger.levels))
        due = {*ledger.short_levels(ledger.gaps), *crawled}
        due = {i for i in due if ledger.epochs[i] < limits.max_steps}
        if due and self.norms.any() and not limits.deadline.passed:
            by_level = W.reshape(len(ledger.levels), len(self.Y), len(columns))
            solved = [(columns, each) for each in by_level]
            with abandoned_at(limits.deadline):
                self._finish(sorted(due), solved)
            solutions = Solutions()
            for solution in solved:
                solutions.append(*solution)
            columns, W = solutions.compact()
        return ledger.path(columns, W)

    def _doubts(
        self,
        columns: Indices,
        W: Floats,
        at: slice,
        proof: tuple[Floats, Floats],
        gains: tuple[float, float],
        by_gram: bool,
    ) -> Floats | None:
        blocks = self.design.norms, self.norms, self.weights
        penalties, y_norm = (
            (self.ledger.levels[at], self.l2[at]),
            np.sqrt([self.ledger.yy]),
        )
        return _lasso.rounding_doubts(
            W, columns, *blocks, *penalties, *proof, y_norm, *gains, by_gram
        )

    def _widen_gaps(self, columns: Indices, W: Floats) -> None:
        ledger, free_gain = self.ledger, 0.0
        if np.count_nonzero(self.weights) < len(self.weights):
            free = np.flatnonzero((self.weights == 0) & (self.norms > 0))
            if free.size and ledger.limits.deadline.passed:
                free_gain = np.inf
            elif free.size:
                free_gain = cancellation(self.design, self._columns_of(free))
        path = columns, W, slice(None), (ledger.objectives, ledger.gaps)
        gaps = self._doubts(*path, (free_gain, np.inf), ledger.by_gram)
        if (
            gaps is not None
            and ledger.short_levels(gaps)
            and not ledger.limits.deadline.passed
        ):
            gaps = self._doubts(*path, (free_gain, self._whole_gain()), ledger.by_gram)
        if gaps is not None:
            ledger.gaps = gaps

    def _finish(self, due: list[int], solved: list[tuple[Indices, Floats]]) -> None:
        """Replace those levels' solutions, unless the new ones are no better."""
        ledger, self._held = self.ledger, np.zeros(len(self.norms), bool)
        W, last = np.zeros((len(self.Y), self.design.n_columns)), None
        for i in due:
            if last != i - 1:
                W[:] = 0
                W[:, solved[i][0]] = solved[i][1]
            objective, gap = self._solve_on_all(W, i)
            goal = ledger.limits.goal(ledger.yy / 2, objective)
            last = i if objective < np.inf else None
            if objective < np.inf and gap <= max(goal, ledger.gaps[i]):
                used = np.flatnonzero(W.any(axis=0))
                solved[i] = used, W[:, used]
                ledger.objectives[i], ledger.gaps[i] = objective, gap

    def _hold(self, wanted: Mask) -> bool:
        """False if there is no room for those blocks."""
        if wanted.any() and np.array_equal(wanted, self._held):
            return True
        blocks = np.flatnonzero(wanted)
        columns = self._columns_of(blocks)
        if not root_fits(self.design, len(columns), self._is_square()):
            return False
        self._held, self._columns = wanted, columns
        self._load(blocks, *root_of_columns(self.design, columns, self.Y))
        return True

    def _solve_on_all(self, W: Floats, i: int) -> tuple[float, float]:
        """Take in blocks until every other one is clearly within its bound."""
        ledger, usable = self.ledger, self.norms > 0
        wanted = self._held | (usable & (self._pulls(np.abs(W)) > 0))
        if np.count_nonzero(usable) <= 2 * _SMALLEST_BUDGET:
            wanted = usable
        elif not self._held.any():
            pressure = self._pressure(W, i, wanted)
            enlist(wanted, pressure, pressure.copy(), _SMALLEST_BUDGET)
        objective = np.inf
        while self._hold(wanted):
            objective, gap = self._solve_on_held(W, i)
            if np.array_equal(wanted, usable):
                return objective, gap
            pressure = self._pressure(W, i, wanted)
            if not (pressure > 0).any():
                return objective, gap
            is_spent = ledger.epochs[i] >= ledger.limits.max_steps
            if is_spent or objective <= ledger.limits.goal(ledger.yy / 2, 0):
                break
            wanted = wanted.copy()
            enlist(wanted, pressure, pressure.copy(), _SMALLEST_BUDGET)
        return objective, objective  # No objective is negative.

    def _solve_on_held(self, W: Floats, i: int) -> tuple[float, float]:
        columns = self._columns
        held = W.take(columns, axis=1)
        objective, gap = self._solve(held, i)
        W[:, columns], gap = held, min(gap, objective)
        # Nothing is forgiven here, but the objective has its error, and so has an intercept.
        proof = np.array([objective]), np.array([gap])
        gaps = self._doubts(columns, held, slice(i, i + 1), proof, (0, 0), False)
        drift = _EPSILON * np.linalg.norm(held * self.design.sizes[columns])
        return objective, float((gap if gaps is None else gaps[0]) + drift**2 / 2)

    def _pressure(self, W: Floats, i: int, held: Mask) -> Floats:
        """How far each other block may be beyond its bound, in units of the residual."""
        design, used = self.design, np.flatnonzero(W.any(axis=0))
        R = self.Y - design.fitted(used, W.take(used, axis=1))
        noise = ROUNDING * (self.ledger.yy**0.5 + (np.abs(W) @ design.norms).sum())
        excess = self._pulls(design.correlate(R)) - self.ledger.levels[i] * self.weights
        outside, pressure = (self.norms > 0) & ~held, np.full(len(held), -np.inf)
        return np.divide(excess, self.norms, out=pressure, where=outside) + noise


class LassoFinish(Finish):
    """By the active set of `orthogonal_lasso.pxi`. A level counts as one epoch."""

    def __init__(
        self, design: Design, weighting: Weighting, ledger: Ledger, l2: Floats
    ) -> None:
        self.design, self.ledger, self.Y, self.l2 = design, ledger, design.y[None], l2
        self.norms, self.weights = design.norms, weighting.weights
        self.weighting = weighting

    def _columns_of(self, blocks: Indices) -> Indices:
        return blocks

    def _pulls(self, C: Floats) -> Floats:
        return self.weighting.pull(C[0])

    def _is_square(self) -> bool:
        return bool(self.l2.any())

    def _whole_gain(self) -> float:
        return cancellation(self.design, np.flatnonzero(self.norms))

    def _load(self, blocks: Indices, D: Floats, Y: Floats) -> None:
        atoms = _pursuit.ExactAtoms(D, self.design.sizes[blocks], self._is_square())
        self._root, weights = (D, Y[0]), self.weights[blocks]
        self._solver = _pursuit.OrthogonalLasso(
            atoms, Y[0], weights, self.weighting.positive
        )

    def _solve(self, W: Floats, i: int) -> tuple[float, float]:
        (D, y), (w,), l1, l2 = self._root, W, self.ledger.levels[i], self.l2[i]
        gap, r = self._solver.solve(w, l1, l2, checkpoint), y - D @ w
        penalty = self.weights[self._columns] @ (l1 * np.abs(w) + l2 * w * w / 2)
        return float(r @ r / 2 + penalty), gap

    def _solve_on_all(self, W: Floats, i: int) -> tuple[float, float]:
        proof = super()._solve_on_all(W, i)
        self.ledger.epochs[i] += 1
        return proof
