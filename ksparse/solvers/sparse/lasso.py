"""The elastic net along a list of penalties, by working sets.

    minimise |y - X w|^2 / 2 + sum_j weight_j (l1 |w_j| + l2 w_j^2 / 2)

It is solved on X'X if that is cheap to form, and else by `path_driver.py`. What rounding
keeps from the goal goes to `finishing.py`.
"""

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..linalg.design import Design
from ..linalg.least_squares import ROUNDING
from ..linalg.selection import highest
from ..linalg.sketch import Sketch
from ..stopping import Limits
from .compiled import _lasso
from .finishing import LassoFinish
from .path_driver import LEAST_PATIENCE, Ledger, SparsePath, WorkingSetPath
from .working_set import Weighting, WorkingSet

_LARGEST_GRAM = 4096  # Columns. That is 128 MB, and as much again for the factor.
# A problem is crowded if this share of the columns pull that many times their bound. Its
# support will be large, which is as much work as a path of so many solutions.
_CROWDED_SHARE, _CROWDED_PULL, _CROWDED_SOLUTIONS = 0.25, 4, 50
_PROBED_COLUMNS, _PROBE_TOL = 32, 1e-2
# Penalties in a batch. Long ones save passes over X, and waste solves when a column was
# missed. They stay short where the solves cost most: on the residual, with a set that holds
# a large share of X's entries. A sparse pass has lanes for 8 residuals.
_FIRST_BATCH, _BATCH_GROWTH, _LONGEST_BATCH = 8, 4, 16
_SPARSE_BATCH, _COSTLY_BATCH, _COSTLY_SHARE = 8, 4, 0.15
# Multiplications of a matrix product that take as long as one entry of a sweep.
_DENSE_RATE, _SPARSE_RATE, _FACTOR_RATE = 12, 6, 24
_BATCHES_A_GRAM = 3  # A set changes slowly, so its Gram matrix serves about so many.
# For a penalty on the residual, until some have been counted: to reach a gap, and to settle
# the support as well.
_USUAL_SWEEPS = 5.0, 15.0
# Entries of a sweep that the exact solver may cost beyond descent, for its exact support.
# The calls of one round take about as long.
_EXACT_ON_CREDIT = 200_000
_SCREENED_SHARE = 1 / 8  # Of the columns. Copying more saves too little to pay.


def certify(
    design: Design,
    weighting: Weighting,
    w: Floats,
    l1: float,
    l2: float,
    limits: Limits,
) -> SparsePath:
    """Prove a solution from elsewhere, and finish it if it falls short."""
    ledger = Ledger(np.array([l1]), limits, design.yy)
    ridge, everything = np.array([l2]), np.arange(len(w))
    c, rss = design.evaluate(w)
    rows = w[None], c[None], np.array([rss]), ledger.levels, ridge
    ledger.objectives, ledger.gaps, _ = _certificates(
        design, weighting, everything, *rows
    )
    return LassoFinish(design, weighting, ledger, ridge).conclude(everything, w[None])


def _certificates(
    design: Design,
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


def _descend_on_gram(
    solver: _lasso.GramDescent,
    W: Floats,
    ledger: Ledger,
    l2: Floats,
    at: slice,
    targets: Floats,
) -> Floats:
    limits = ledger.limits
    arrays = W, ledger.levels[at], l2[at], targets, ledger.epochs[at]
    return solver.solve(
        *arrays, ledger.max_epochs, limits.deadline.seconds_left, checkpoint
    )


def solve_lasso(
    design: Design,
    weighting: Weighting,
    l1: Floats,
    l2: Floats,
    limits: Limits,
    start: Floats | None = None,
) -> SparsePath:
    """Solve for each (l1, l2) in turn. They should fall, and `start` be near the first.

    Each gap comes down to `Limits.goal`. A step is a sweep.
    """
    ledger, usable = Ledger(l1, limits, design.yy), design.norms > 0
    if not usable.any() or (start is None and limits.deadline.passed):
        # No objective is negative, so that of zero is also a bound on its gap.
        ledger.objectives[:] = design.yy / 2
        ledger.gaps[:] = design.yy / 2 if usable.any() else 0
        return ledger.path(np.arange(0), np.zeros((len(l1), 0)))
    w = np.zeros(design.n_columns) if start is None else start * usable
    w = np.maximum(w, 0) if weighting.positive else w
    if start is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            penalty = weighting.weights @ (l1[0] * np.abs(w) + l2[0] * w * w / 2)
        if not design.beats_zero(design.y[None], w[None], penalty):
            w[:] = 0
    found = _descend(design, weighting, ledger, l2, w)
    return LassoFinish(design, weighting, ledger, l2).conclude(*found)


def _is_crowded(
    design: Design, weighting: Weighting, ledger: Ledger, l2: Floats
) -> bool:
    """Whether many columns pull hard, even after the strongest few have had their turn.

    Columns with a common factor all pull hard at first, however sparse the solution is.
    """
    bounds = _CROWDED_PULL * ledger.levels[-1] * weighting.weights
    excess, many = weighting.pull(design.xy) - bounds, _CROWDED_SHARE * len(bounds)
    if np.count_nonzero(excess > 0) <= many:
        return False
    columns = highest(excess, _PROBED_COLUMNS)
    few, rough = design.subset(columns), Limits(_PROBE_TOL, LEAST_PATIENCE)
    probe, w = Ledger(ledger.levels[-1:], rough, ledger.yy), np.zeros(len(bounds))
    _, (w[columns],) = _descend(
        few, weighting.subset(columns), probe, l2[-1:], w[columns]
    )
    return bool(np.count_nonzero(weighting.pull(design.evaluate(w)[0]) > bounds) > many)


def _descend(
    design: Design, weighting: Weighting, ledger: Ledger, l2: Floats, w: Floats
) -> tuple[Indices, Floats]:
    """From w on. Returns a `SparsePath`'s columns and W, and enters the rest."""
    l1, limits = ledger.levels, ledger.limits
    work, crowded_work = len(l1), len(l1) + _CROWDED_SOLUTIONS
    in_doubt = design.suits_whole_gram(crowded_work) and not design.suits_whole_gram(
        work
    )
    if in_doubt and _is_crowded(design, weighting, ledger, l2):
        work = crowded_work
    if not design.forms_gram(work, limits.deadline):
        path = _ColumnPath(design, weighting, ledger, l2, np.flatnonzero(w), w)
        return path.follow(design.evaluate(w)[0])
    W = np.empty((len(l1), len(w)))
    W[0], targets = w, np.full(len(l1), ledger.loosest)
    problem = design.whole_gram(), design.xy, design.yy, design.norms
    solver = _lasso.GramDescent(*problem, weighting.weights, weighting.positive)
    solver.share, ledger.by_gram = ledger.share, True
    ledger.objectives, ledger.gaps = _descend_on_gram(
        solver, W, ledger, l2, slice(None), targets
    )
    limits.progress.advance(len(l1))
    return np.arange(len(w)), W


class _ColumnPath(WorkingSetPath):
    """Each block is a column, and its pull is its correlation with the residual."""

    _residuals: Floats  # Of the candidates.
    _scales: Floats  # Each candidate's dual point is this multiple of its residual.
    _clear_until: int  # The first level of the batch at which a column was missed.
    _is_exact: bool  # Whether the candidates come from a full solve on the Gram matrix.

    def __init__(
        self,
        design: Design,
        weighting: Weighting,
        ledger: Ledger,
        l2: Floats,
        columns: Indices,
        start: Floats,
    ) -> None:
        working = WorkingSet(design, weighting)
        working.replace(np.zeros(0, bool), columns)
        super().__init__(ledger, working, start)
        self.design, self.weighting = design, weighting
        self.l1, self.l2, self.span = ledger.levels, l2, _FIRST_BATCH
        self.sketch = Sketch(design) if Sketch.suits(design, len(l2)) else None
        # One array serves every batch, since fresh pages are slow.
        self._C = np.empty((min(len(l2), _LONGEST_BATCH), design.n_columns))
        self.sweeps_a_penalty = list(_USUAL_SWEEPS)
        self.exact_solver: tuple[_lasso.GramDescent, Indices] | None = None

    def _pressure(self, pulls: Floats, level: float) -> Floats:
        return self.set.pressure(pulls, level)

    def _renew(
        self, keep: Mask, now: Floats, soon: Floats, level: float
    ) -> tuple[Mask, bool]:
        return self.set.renew(keep, now, soon)

    def _gram_cost(self, n_penalties: int) -> float:
        """In sweeps over the set's entries."""
        m, entries = len(self.set.columns), self.set.n_entries + 1
        if m > _LARGEST_GRAM:
            return np.inf
        rate = _SPARSE_RATE if self.design.sparse else _DENSE_RATE
        factoring = m * m * self.set.n_missing / _FACTOR_RATE
        return (
            self.set.n_missing / rate + (factoring + m * m * n_penalties / 2) / entries
        )

    def _solve(self, batch: slice, n_tried: int, targets: Floats, rough: bool) -> None:
        cost, self._is_exact = self._gram_cost(len(targets)), False
        n_served = min(_BATCHES_A_GRAM * len(targets), len(self.l1) - self.done)
        share = self._share(rough)
        settles = share < np.inf
        credit = _EXACT_ON_CREDIT / (self.set.n_entries + 1) if settles else 0
        if cost > n_served * self.sweeps_a_penalty[settles] + credit:
            if self._solve_on_residual(batch, n_tried, targets, share, patience=cost):
                return
        elif not n_tried:
            self.candidates[0] = self.accepted[-1]
        if self.set.form_gram(self.ledger.limits.deadline):
            solver, W = self._gram_solver(), self.candidates
            solver.share = share
            _descend_on_gram(solver, W, self.ledger, self.l2, batch, targets / 2)
            self._is_exact = not rough
        else:
            self.candidates[1:] = self.candidates[0]
        self._residuals = self.set.residuals(self.candidates)

    def _gram_solver(self) -> _lasso.GramDescent:
        """For the present set, with what it can use of the last one's factor."""
        columns, design = self.set.columns, self.design
        problem = self.set.gram(), design.xy[columns], design.yy, design.norms[columns]
        weights, positive = self.weighting.weights[columns], self.weighting.positive
        solver = _lasso.GramDescent(*problem, weights, positive)
        if self.exact_solver:
            previous, its_columns = self.exact_solver
            positions = np.full(design.n_columns, -1)
            positions[columns] = np.arange(len(columns))
            solver.inherit(previous, positions[its_columns])
        self.exact_solver = solver, columns
        return solver

    def _solve_on_residual(
        self, batch: slice, n_tried: int, targets: Floats, share: float, patience: float
    ) -> bool:
        """False once `patience` sweeps have shown that descent crawls."""
        columns, design, limits = self.set.columns, self.design, self.ledger.limits
        if design.sparse:
            view = design.X.T, columns, design.means[columns]
        else:
            view = self.set.rows, np.arange(len(columns)), np.zeros(len(columns))
        solver = _lasso.ResidualDescent(
            *view,
            design.unit,
            design.y,
            design.curvatures[columns],
            design.norms[columns],
            self.weighting.weights[columns],
            self.weighting.positive,
        )
        solver.share, max_epochs = share, self.ledger.max_epochs
        sweeps, settles = self.sweeps_a_penalty, share < np.inf
        self._residuals = np.empty((len(targets), len(design.y)))
        epochs = self.ledger.epochs
        if patience < np.inf:  # Leave the exact solver some epochs.
            patience = min(patience, max(LEAST_PATIENCE, max_epochs / 2))
        for row, i in enumerate(range(batch.start, batch.stop)):
            w, r = self.candidates[row], self._residuals[row]
            if row >= n_tried:
                # Continue the line through the last two solutions, stopping at zero.
                earlier, last = self._before(row)
                guess = last + self.ledger.trend(i) * (last - earlier)
                w[:] = guess * (guess * last > 0)
            allowed = int(min(max_epochs, patience + 1)) - epochs[i]
            ends = targets[row], allowed, limits.deadline.seconds_left
            used, reached = solver.solve(
                w, r, self.l1[i], self.l2[i], *ends, checkpoint
            )
            epochs[i] += used
            sweeps[settles] += (epochs[i] - sweeps[settles]) / 2
            if not reached and patience < epochs[i] < max_epochs:
                sweeps[:] = 2 * patience, 2 * patience
                return False
        return True

    def _check(self, batch: slice) -> Floats:
        """The correlations are exact wherever they bear on a gap."""
        R, columns, l1 = self._residuals, self.set.columns, self.l1[batch]
        C = self._C[: len(R)]
        if self.sketch and self.sketch.pays:
            self.sketch.correlate(R, l1, self.weighting.weights, columns, C)
        else:
            self.sketch = None
            self.design.correlate(R, C)
        rows = self.candidates, C, np.einsum("ij,ij->i", R, R), l1, self.l2[batch]
        proof = _certificates(self.design, self.weighting, columns, *rows)
        self.ledger.objectives[batch], self.ledger.gaps[batch], self._scales = proof
        noise = np.full(len(C), ROUNDING * self.design.yy**0.5)
        self._clear_until = batch.start + self.set.count_clear(C, l1, noise)
        return C

    def _is_clear(self, pulls: Floats, i: int) -> bool:
        return i < self._clear_until

    def _tighten(self, i: int) -> bool:
        if not self._is_exact:
            return super()._tighten(i)
        had_room, self.targets[i] = bool(self.targets[i]), 0
        return had_room

    def _after_round(self, batch: slice, pulls: Floats, n_accepted: int) -> None:
        if n_accepted == len(pulls):
            self.span += _BATCH_GROWTH
        elif batch.stop == len(self.l1) and not self.sketch:
            self._finish_if_screened(pulls[n_accepted:], self._scales[n_accepted:])
        longest = _SPARSE_BATCH if self.design.sparse else _LONGEST_BATCH
        if (
            self.set.n_missing
            and self.set.n_entries > _COSTLY_SHARE * self.design.X.size
        ):
            longest = _COSTLY_BATCH
        self.span = min(self.span, longest)

    def _finish_if_screened(self, C: Floats, scales: Floats) -> None:
        """If few columns can still enter at any penalty that is left, forget the rest.

        The gap-safe rule of Ndiaye, Fercoq, Gramfort and Salmon (2017): the optimal
        dual point lies within sqrt(2 gap) of the present one. The smaller problem
        has the same optimum, so its gaps hold for this one.
        """
        rest = slice(self.done, None)
        weights = self.weighting.weights
        ledger = self.ledger
        alive = np.zeros(self.design.n_columns, bool)
        for c, scale, gap, l1, l2 in zip(
            C, scales, ledger.gaps[rest], self.l1[rest], self.l2[rest], strict=True
        ):
            reach = np.sqrt(2 * gap * (self.design.norms**2 + l2 * weights))
            alive |= scale * self.weighting.pull(c) + reach >= l1 * weights
        start = np.zeros(len(alive))
        start[self.set.columns] = self.candidates[0]
        columns = np.flatnonzero(alive | (start != 0))
        if not 0 < len(columns) < _SCREENED_SHARE * len(alive):
            return
        limits = ledger.limits.after(int(ledger.epochs[rest].max()))
        inner = Ledger(self.l1[rest], limits, ledger.yy)
        smaller = self.design.subset(columns), self.weighting.subset(columns)
        used, W = _descend(*smaller, inner, self.l2[rest], start[columns])
        self.solutions.append(columns[used], W)
        ledger.objectives[rest], ledger.gaps[rest] = inner.objectives, inner.gaps
        ledger.epochs[rest] += inner.epochs
        ledger.by_gram = inner.by_gram
        self.done = len(self.l1)
