"""The elastic net along a list of penalties, by working sets.

    minimise |y - X w|^2 / 2 + sum_j weight_j (l1 |w_j| + l2 w_j^2 / 2)

Passes over X dominate, so each round solves several penalties on a small set of
columns, and then checks them all against X in one matrix product.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..._core.threads import checkpoint
from ..linalg.design import Design, GramDesign
from ..linalg.sketch import Sketch
from .compiled import _lasso
from .working_set import Solutions, Weighting, WorkingSet, carry_over, trend

_LARGEST_GRAM = 4096
_LONGEST_BATCH = 16


@dataclass(frozen=True)
class Effort:
    gap: float  # The duality gap to reach.
    max_epochs: int  # For each penalty.
    deadline: Deadline
    progress: Progress | None = None


@dataclass(frozen=True)
class LassoPath:
    columns: Indices
    W: Floats  # A row on `columns` for each penalty.
    objectives: Floats
    gaps: Floats
    epochs: Indices


def certify(
    design: GramDesign, weighting: Weighting, w: Floats, l1: float, l2: float
) -> tuple[float, float]:
    """The objective and the duality gap of one solution."""
    c, rss = design.evaluate(w)
    rows = w[None], c[None], *np.array([[rss], [l1], [l2]], float)
    objective, gap, _ = _certificates(design, weighting, np.arange(len(w)), *rows)[:, 0]
    return float(objective), float(gap)


def _certificates(
    design: GramDesign,
    weighting: Weighting,
    columns: Indices,
    W: Floats,
    C: Floats,
    rss: Floats,
    l1: Floats,
    l2: Floats,
) -> Floats:
    weights, y_norm = weighting.weights, design.yy**0.5
    return _lasso.certificates(
        W, columns, C, rss, l1, l2, weights, design.norms, y_norm, weighting.positive
    )


def solve_lasso(
    design: GramDesign,
    weighting: Weighting,
    l1: Floats,
    l2: Floats,
    effort: Effort,
    start: Floats | None = None,
) -> LassoPath:
    """Solve for each (l1, l2) in turn. They should fall, and `start` be near the first."""
    w = np.zeros(design.n_columns) if start is None else start * (design.norms > 0)
    w = np.maximum(w, 0) if weighting.positive else w
    if not design.norms.any():  # Every column is constant or left out.
        k, nothing = len(l1), np.arange(0)
        return LassoPath(
            nothing,
            np.zeros((k, 0)),
            np.full(k, design.yy / 2),
            np.zeros(k),
            np.zeros(k, np.intp),
        )
    # A large support is as much work as a long path.
    crowded = np.mean(weighting.pull(design.xy) > 4 * l1[-1] * weighting.weights) > 0.25
    if isinstance(design, Design) and not design.suits_whole_gram(
        len(l1) + 50 * bool(crowded)
    ):
        return _WorkingSetPath(design, weighting, l1, l2, effort).solve(w)
    W, epochs = np.empty((len(l1), len(w))), np.zeros(len(l1), np.intp)
    W[0], targets = w, np.full(len(l1), effort.gap)
    solver = _lasso.GramDescent(
        design.whole_gram(),
        design.xy,
        design.yy,
        design.norms,
        weighting.weights,
        weighting.positive,
    )
    objectives, gaps = solver.solve(
        W,
        l1,
        l2,
        targets,
        epochs,
        effort.max_epochs,
        effort.deadline.seconds_left,
        checkpoint,
    )
    if effort.progress:
        effort.progress.advance(len(l1))
    return LassoPath(np.arange(len(w)), W, objectives, gaps, epochs)


def improve_lasso(
    design: Design, l1: float, l2: float, effort: Effort, start: Floats
) -> Floats:
    """Work on all the columns at once, without a final check: for inner problems."""
    weighting = Weighting(np.ones(design.n_columns))
    path = _WorkingSetPath(design, weighting, np.array([l1]), np.array([l2]), effort)
    path.set.replace(np.zeros(0, bool), np.arange(design.n_columns))
    path.W = np.tile(start * (design.norms > 0), (2, 1))
    path.solve_batch(slice(0, 1), rough=False)
    return path.W[2]


class _WorkingSetPath:
    def __init__(
        self,
        design: Design,
        weighting: Weighting,
        l1: Floats,
        l2: Floats,
        effort: Effort,
    ) -> None:
        self.design, self.weighting, self.effort = design, weighting, effort
        self.l1, self.l2 = l1, l2
        self.set = WorkingSet(design, weighting)
        self.solutions = Solutions()
        self.objectives, self.gaps = np.empty((2, len(l1)))
        self.epochs = np.zeros(len(l1), np.intp)
        self.targets = np.full(len(l1), effort.gap)  # For the solver on the set.
        self.done = 0
        self.sketch = Sketch(design) if Sketch.suits(design, len(l1)) else None
        # One array serves every batch, since fresh pages are slow.
        self._C = np.empty((min(len(l1), _LONGEST_BATCH), design.n_columns))
        self.sweeps_a_penalty = 5.0  # As last measured on the residual.
        self.exact_solver: tuple[_lasso.GramDescent, Indices] | None = None
        # On the set: the last two accepted solutions, then those tried since.
        self.W: Floats = np.zeros((2, 0))

    def solve(self, w: Floats) -> LassoPath:
        support = np.flatnonzero(w)
        self.set.replace(np.zeros(0, bool), support)
        self.W = np.tile(w[support], (2, 1))
        # Correlations at two checked penalties, from which later ones are foreseen.
        c = self.design.evaluate(w)[0]
        earlier = latest = (c, self.l1[0])
        now, span, advanced = self.set.pressure(c, self.l1[0]), 8, True
        while self.done < len(self.l1):
            checkpoint()
            batch = slice(self.done, min(self.done + span, len(self.l1)))
            soon = self._foresee(earlier, latest, self.l1[batch.stop - 1])
            # Dropping columns is safe only after progress; else two sets could alternate.
            stays, complete = self.set.renew(
                np.logical_or(self.W.any(axis=0), not advanced), now, soon
            )
            self.W = carry_over(self.W, stays, len(self.set.columns))
            if not complete:  # Far from the right set: nothing later is worth solving.
                batch = slice(self.done, self.done + 1)
            R, exact = self.solve_batch(batch, rough=not complete)
            C = self._correlate(R, batch)
            n_good, scales = self._accept(batch, R, C, exact)
            middle = len(C) // 2 - 1
            earlier = (
                latest if len(C) == 1 else (C[middle].copy(), self.l1[batch][middle])
            )
            latest, advanced = (C[-1].copy(), self.l1[batch.stop - 1]), n_good > 0
            if self.done < len(self.l1):
                now = self.set.pressure(
                    C[min(n_good, len(C) - 1)], self.l1[min(self.done, batch.stop - 1)]
                )
            if n_good < len(C) and batch.stop == len(self.l1) and not self.sketch:
                self._finish_if_screened(C[n_good:], scales[n_good:])
            span = self._next_span(span, n_good == len(C))
        return LassoPath(
            *self.solutions.compact(), self.objectives, self.gaps, self.epochs
        )

    def _correlate(self, R: Floats, batch: slice) -> Floats:
        """R X, exact wherever it bears on a gap. The next call overwrites it."""
        out, weights = self._C[: len(R)], self.weighting.weights
        if self.sketch and not self.sketch.pays:
            self.sketch = None
        if self.sketch is None:
            return self.design.correlate(R, out)
        return self.sketch.correlate(R, self.l1[batch], weights, self.set.columns, out)

    def _next_span(self, span: int, all_good: bool) -> int:
        """Long batches save passes over X, and waste solves when a column was missed."""
        share = self.set.n_entries / self.design.X.size
        on_residual = self.set.n_missing and share > 0.15
        longest = 4 if on_residual else 8 if self.design.sparse else _LONGEST_BATCH
        return min(longest, span + 4 if all_good else span)

    def _foresee(
        self, earlier: tuple[Floats, float], latest: tuple[Floats, float], level: float
    ) -> Floats:
        """The pressure at `level`, if the correlations keep their trend."""
        (c0, level0), (c1, level1) = earlier, latest
        if not level < level1 < level0:
            return self.set.pressure(c1, level)
        return self.set.pressure(
            c1 + (c1 - c0) * min(4, (level1 - level) / (level0 - level1)), level
        )

    def _gram_cost(self, n_penalties: int) -> float:
        """In sweeps over the set's entries."""
        m, entries = len(self.set.columns), self.set.n_entries + 1
        if m > _LARGEST_GRAM:
            return np.inf
        forming = self.set.n_missing / (6 if self.design.sparse else 12)
        factoring = m * m * self.set.n_missing / 24
        return forming + (factoring + m * m * n_penalties / 2) / entries

    def solve_batch(self, batch: slice, rough: bool) -> tuple[Floats, bool]:
        """Solve on the set. Returns the residuals, and whether the Gram solver ran."""
        k, n_tried = batch.stop - batch.start, len(self.W) - 2
        self.W = np.concatenate(
            [self.W[: 2 + k], np.empty((max(0, k - n_tried), self.W.shape[1]))]
        )
        targets = np.maximum(self.targets[batch], 1e-3 * self.design.yy * rough)
        cost = self._gram_cost(k)
        # A Gram matrix also serves the next few batches, for the most part.
        if cost > min(3 * k, len(self.l1) - self.done) * self.sweeps_a_penalty:
            R = self._solve_on_residual(batch, n_tried, targets, patience=cost)
            if R is not None:
                return R, False
        elif not n_tried:
            self.W[2] = self.W[1]
        columns, design, effort = self.set.columns, self.design, self.effort
        weights = self.weighting.weights[columns]
        solver = _lasso.GramDescent(
            self.set.gram(),
            design.xy[columns],
            design.yy,
            design.norms[columns],
            weights,
            self.weighting.positive,
        )
        if self.exact_solver:
            previous, its_columns = self.exact_solver
            positions = np.full(design.n_columns, -1)
            positions[columns] = np.arange(len(columns))
            solver.inherit(previous, positions[its_columns])
        self.exact_solver = solver, columns
        solver.solve(
            self.W[2:],
            self.l1[batch],
            self.l2[batch],
            targets / 2,
            self.epochs[batch],
            effort.max_epochs,
            effort.deadline.seconds_left,
            checkpoint,
        )
        return self.set.residuals(self.W[2:]), not rough

    def _solve_on_residual(
        self, batch: slice, n_tried: int, targets: Floats, patience: float
    ) -> Floats | None:
        """The residuals; or None once `patience` sweeps have shown that descent crawls."""
        columns, design, effort = self.set.columns, self.design, self.effort
        if design.sparse:
            source, index, means = design.X.T, columns, design.means[columns]
        else:
            source = self.set.rows
            index = np.arange(len(columns))
            means = np.zeros(len(columns))
        solver = _lasso.ResidualDescent(
            source,
            index,
            means,
            design.unit,
            design.y,
            design.curvatures[columns],
            design.norms[columns],
            self.weighting.weights[columns],
            self.weighting.positive,
        )
        R = np.empty((len(targets), len(design.y)))
        if patience < np.inf:
            # Leave the exact solver some epochs, unless the caller wants only a few.
            patience = min(patience, max(200, effort.max_epochs / 2))
        for row, i in enumerate(range(batch.start, batch.stop)):
            if row >= n_tried:
                self.W[2 + row] = self._predict(i, self.W[row], self.W[row + 1])
            allowed = int(min(effort.max_epochs, patience + 1)) - self.epochs[i]
            used, reached = solver.solve(
                self.W[2 + row],
                R[row],
                self.l1[i],
                self.l2[i],
                targets[row],
                allowed,
                effort.deadline.seconds_left,
                checkpoint,
            )
            self.epochs[i] += used
            self.sweeps_a_penalty += (self.epochs[i] - self.sweeps_a_penalty) / 2
            if not reached and patience < self.epochs[i] < effort.max_epochs:
                self.sweeps_a_penalty = 2 * patience
                return None
        return R

    def _predict(self, i: int, before: Floats, last: Floats) -> Floats:
        """Continue the line through the last two solutions, stopping at zero."""
        guess = last + trend(self.l1, i) * (last - before)
        return guess * (guess * last > 0)

    def _accept(
        self, batch: slice, R: Floats, C: Floats, exact: bool
    ) -> tuple[int, Floats]:
        """Keep the leading solutions that are good, or as good as they will get."""
        W, effort = self.W[2:], self.effort
        self.objectives[batch], self.gaps[batch], scales = _certificates(
            self.design,
            self.weighting,
            self.set.columns,
            W,
            C,
            np.einsum("ij,ij->i", R, R),
            self.l1[batch],
            self.l2[batch],
        )
        good = (self.gaps[batch] <= effort.gap) | (
            self.epochs[batch] >= effort.max_epochs
        )
        good |= effort.deadline.passed
        for row in np.flatnonzero(~good):
            i = batch.start + row
            if not self.set.count_clear(C[row : row + 1], self.l1[i:], np.zeros(1)):
                break
            # The set was right, so its solver stopped too soon, or met rounding.
            good[row] = exact and self.targets[i] == 0
            self.targets[i] *= 0 if exact else 0.3
            self.epochs[i] += 1
        n_good = len(good) if good.all() else int(good.argmin())
        self.solutions.append(self.set.columns, W[:n_good])
        self.W, self.done = self.W[n_good:], self.done + n_good
        if effort.progress:
            effort.progress.advance(n_good, f"{len(self.set.columns)} columns")
        return n_good, scales

    def _finish_if_screened(self, C: Floats, scales: Floats) -> None:
        """If few columns can still enter at any penalty that is left, forget the rest.

        The gap-safe rule of Ndiaye, Fercoq, Gramfort and Salmon (2017): the optimal
        dual point lies within sqrt(2 gap) of the present one. The smaller problem
        has the same optimum, so its gaps hold for this one.
        """
        rest, weights = slice(self.done, None), self.weighting.weights
        alive = np.zeros(self.design.n_columns, bool)
        for c, scale, gap, l1, l2 in zip(
            C, scales, self.gaps[rest], self.l1[rest], self.l2[rest], strict=True
        ):
            reach = np.sqrt(2 * gap * (self.design.norms**2 + l2 * weights))
            alive |= scale * self.weighting.pull(c) + reach >= l1 * weights
        alive[self.set.columns[self.W[2] != 0]] = True
        columns = np.flatnonzero(alive)
        if not 0 < len(columns) < len(alive) / 8:
            return
        start = np.zeros(len(alive))
        start[self.set.columns] = self.W[2]
        effort = replace(
            self.effort,
            max_epochs=self.effort.max_epochs - int(self.epochs[rest].max()),
        )
        path = solve_lasso(
            self.design.subset(columns),
            self.weighting.subset(columns),
            self.l1[rest],
            self.l2[rest],
            effort,
            start[columns],
        )
        self.solutions.append(columns[path.columns], path.W)
        self.objectives[rest], self.gaps[rest] = path.objectives, path.gaps
        self.epochs[rest] += path.epochs
        self.done = len(self.l1)
