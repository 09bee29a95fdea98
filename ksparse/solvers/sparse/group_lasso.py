"""The problem of `group_problem.py` along falling levels, by block descent.

As in `lasso.py`, it is solved on X'X if that is cheap to form, and else by `path_driver.py`.
Where descent crawls, or rounding keeps it from the goal, `group_finish.py` takes over.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..linalg.least_squares import ROUNDING
from ..stopping import Limits
from .compiled import _lasso
from .group_finish import GroupFinish
from .group_newton import newton_step
from .group_problem import GroupProblem, starts_of
from .path_driver import LEAST_PATIENCE, TIGHTENING, Ledger, SparsePath, WorkingSetPath
from .working_set import Weighting, WorkingSet, enlist

# Groups that a working set may take in at once, however small it is.
_SMALLEST_BUDGET = 8
# Levels times targets. With more, a check is bound by arithmetic.
_RESIDUALS_A_BATCH = 10
# Solves outweigh the checks here, so X'X saves less than in the Lasso.
_LEVELS_A_PASS = 4
# A lone level on so few columns is nearly free to finish: to this share of its goal, within
# so many more epochs.
_FEW_COLUMNS, _FINISHED, _FINISHING_EPOCHS = 64, 1e-10, 500
_LARGEST_NEWTON = 3000  # Columns. One factorisation must not keep Ctrl-C waiting.
# Costs, in entries that an epoch reads. A Newton step on m columns factors m^3 / 3 products
# at BLAS's rate, copies and scales a few m x m matrices, and makes some dozens of NumPy calls.
_NEWTON_CUBIC, _NEWTON_SQUARE, _NEWTON_FIXED = 1 / 25, 15, 10**6
_EPOCH_A_COLUMN, _EPOCH_FIXED = 100, 10**4  # A group's scalar equation, and the call.
# A finishing step multiplies the entries by m columns in LAPACK, and makes more calls. Descent
# may cost as much as so many of them, which is about twice what a level takes.
_FINISH_PRODUCT, _FINISH_FIXED, _FINISH_STEPS = 1 / 4, 3 * 10**6, 8
_FEWEST_EPOCHS = 4  # Between Newton steps, for the support to settle.
# After a slow level Newton steps come early, but for one level in so many.
_LEVELS_A_TRIAL = 8
# Descent reads a dense set's Gram matrix in place of its columns if those are longer than
# this many times their number, and some more for the cost of forming it.
_TALL_RATIO, _TALL_MARGIN = 4, 200


def solve_group_lasso(
    problem: GroupProblem, levels: Floats, limits: Limits, start: Floats | None = None
) -> SparsePath:
    """Each gap comes down to `Limits.goal`. A step is an epoch, or a finishing step."""
    design, ledger = problem.design, Ledger(levels, limits, problem.yy)
    shape = len(problem.Y), design.n_columns
    if start is not None:
        start = np.ascontiguousarray(start.reshape(shape))
        with np.errstate(over="ignore", invalid="ignore"):
            penalty = levels[0] * (problem.weights @ problem.norms_of(start))
        start = start if design.beats_zero(problem.Y, start, penalty) else None
    start = np.zeros(shape) if start is None else start
    # The gap needs an exact fit of any unpenalised columns, which X'X is too coarse for.
    penalised = len(problem.weights) and problem.weights.min() * levels[-1] > 0
    if penalised and design.forms_gram(len(levels) // _LEVELS_A_PASS, limits.deadline):
        found = _solve_on_gram(problem, ledger, start)
    else:
        path = _GroupPath(problem, ledger, start)
        R = problem.Y - path.set.fitted(path.accepted[-1])
        found = path.follow(problem.norms_of(design.correlate(R)))
    return GroupFinish(problem, ledger).conclude(*found)


def _eigenbases(
    sizes: Indices, curvatures: Floats, grams_of: Callable[[Indices], Floats]
) -> tuple[Floats, Floats]:
    """`BlockDescent`'s spectrum and bases, for consecutive groups of falling sizes.

    `grams_of(table)` stacks the Gram matrices of the groups that the table's rows list.
    """
    if len(sizes) == len(curvatures):  # Single columns.
        return curvatures.copy(), np.ones(len(sizes))
    spectra, bases, first = [], [], 0
    for size, count in Counter(sizes[sizes > 1].tolist()).items():
        table = np.arange(first, first + count * size).reshape(count, size)
        values, vectors = np.linalg.eigh(grams_of(table))
        spectra.append((values * (values > ROUNDING * values[:, -1:])).ravel())
        bases.append(vectors.transpose(0, 2, 1).ravel())
        first += table.size
    singles = curvatures[first:]
    return np.concatenate([*spectra, singles]), np.concatenate(
        [*bases, np.ones(len(singles))]
    )


@dataclass(frozen=True)
class _Blocks:
    """A solver for some groups, and what a Newton step on them needs."""

    solver: _lasso.BlockDescent
    starts: Indices
    weights: Floats
    xy: Floats
    gram: Callable[[], Floats]
    n_entries: int  # That an epoch reads.

    @property
    def epoch_cost(self) -> int:
        return self.n_entries + _EPOCH_A_COLUMN * len(self.xy) + _EPOCH_FIXED


class _LevelSolver:
    """Block descent, with a Newton step whenever descent has cost as much as one."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.slow = False  # Whether the last level needed a Newton step.

    def foresee(self, i: int, before: Floats, last: Floats) -> Floats:
        """A start for level i, from the two solutions before it."""
        share = self.ledger.trend(i)
        return last + share * (last - before) * (last != 0) if share else last

    def solve(
        self, blocks: _Blocks, W: Floats, i: int, target: float, share: float
    ) -> None:
        """Improve W in place, until it seems good enough on these groups or descent crawls."""
        ledger, m = self.ledger, W.shape[1]
        most = self._patience(blocks, W)
        reached = self._descend(blocks, W, i, target, share, most)
        if reached and len(ledger.levels) == 1 and m <= _FEW_COLUMNS:
            most = min(most, ledger.epochs[i] + _FINISHING_EPOCHS)
            finest = max(
                _FINISHED * min(target, ledger.loosest), ROUNDING * ledger.yy / 2
            )
            reached = self._descend(blocks, W, i, finest, share, most)
        if not reached and most < ledger.max_epochs:
            ledger.crawled_at = i

    def _patience(self, blocks: _Blocks, W: Floats) -> int:
        """The epochs after which `group_finish.py` should take over."""
        (K, m), most = W.shape, self.ledger.max_epochs
        if m > _LARGEST_NEWTON or self.ledger.limits.max_steps < LEAST_PATIENCE:
            return most
        step = (
            _FINISH_PRODUCT * blocks.n_entries * m
            + _NEWTON_CUBIC * m**3
            + _FINISH_FIXED
        )
        worth = int(_FINISH_STEPS * step / (K * blocks.epoch_cost))
        return min(most // 2, max(LEAST_PATIENCE, worth))

    def _descend(
        self,
        blocks: _Blocks,
        W: Floats,
        i: int,
        target: float,
        share: float,
        max_epochs: int,
    ) -> bool:
        level, epochs, m = self.ledger.levels[i], self.ledger.epochs, W.shape[1]
        by_newton = len(W) == 1 and m <= _LARGEST_NEWTON
        newton_cost = _NEWTON_CUBIC * m**3 + _NEWTON_SQUARE * m**2 + _NEWTON_FIXED
        price = _FEWEST_EPOCHS + int(newton_cost / blocks.epoch_cost)  # In epochs.
        allowed = _FEWEST_EPOCHS - 1 if self.slow and i % _LEVELS_A_TRIAL else price
        self.slow = False
        while (left := max_epochs - epochs[i]) > 0:
            allowed = min(allowed, left) if by_newton else left
            ends = target, share, allowed, self.ledger.limits.deadline.seconds_left
            spent = blocks.solver.solve(W, level, *ends, checkpoint)
            epochs[i] += spent
            if blocks.solver.reached or spent < allowed or spent == left:
                return blocks.solver.reached
            self.slow = newton_step(
                blocks.gram(), blocks.xy, blocks.starts, level * blocks.weights, W[0]
            )
            # A step that helped is soon tried again, and one that did not waits longer.
            allowed = _FEWEST_EPOCHS + price // 4 if self.slow else 2 * allowed + price
        return False


def _solve_on_gram(
    problem: GroupProblem, ledger: Ledger, start: Floats
) -> tuple[Indices, Floats]:
    design, descent, ledger.by_gram = problem.design, _LevelSolver(ledger), True
    columns, starts, weights = problem.members, problem.starts, problem.weights
    G, B = design.gram_of(columns), design.correlate(problem.Y).take(columns, axis=1)
    eigenbases = _eigenbases(
        problem.sizes, G.diagonal(), lambda t: G[t[:, :, None], t[:, None]]
    )
    solver = _lasso.BlockDescent(G, B, starts, *eigenbases, weights, yy=problem.yy)
    blocks = _Blocks(solver, starts, weights, B[0], lambda: G, G.size)
    path = np.empty((len(ledger.levels), *B.shape))
    before = last = start.take(columns, axis=1)
    for i, (level, W) in enumerate(zip(ledger.levels.tolist(), path, strict=True)):
        if i > ledger.crawled_at:
            path[i:] = last
            break
        W[:], target = descent.foresee(i, before, last), ledger.loosest
        while True:
            descent.solve(blocks, W, i, target, ledger.share)
            C = B - W @ G
            aligned = np.vdot(W, C)
            rss = max(0.0, problem.yy - np.vdot(W, B) - aligned)
            norm = float(weights @ _lasso.group_norms(W, starts))
            pulls = _lasso.group_norms(C, starts)
            proof = problem.certify(level, norm, rss, aligned, pulls)
            ledger.objectives[i], ledger.gaps[i] = proof
            goal = ledger.goal(i)
            if proof[1] <= goal or ledger.is_spent(i):
                break
            target = TIGHTENING * min(target, goal)
        before, last = last, W
        ledger.limits.progress.advance()
    return columns, path.reshape(-1, len(columns))


class _GroupSet(WorkingSet):
    """A working set of whole groups, each with the eigenbasis of its Gram matrix."""

    def __init__(self, problem: GroupProblem) -> None:
        super().__init__(problem.design, Weighting(np.ones(0)))
        self.problem = problem
        self.groups = self.sizes = np.arange(0)
        self.starts = starts_of(self.sizes)
        self.spectrum = self.bases = np.zeros(0)

    def take_groups(self, wanted: Mask) -> Mask:
        """Hold the marked groups. Returns which old columns stay."""
        problem, design, kept = self.problem, self.design, wanted[self.groups]
        is_new = wanted.copy()
        is_new[self.groups] = False
        added, stays = np.flatnonzero(is_new), kept.repeat(self.sizes)
        columns = problem.columns_of(added)
        self.replace(stays, columns)

        def grams_of(table: Indices) -> Floats:
            if design.sparse:
                return np.array([design.sparse_gram(g, g) for g in columns[table]])
            first = len(self.columns) - len(columns) + table[0, 0]
            rows = self.rows[first : first + table.size].reshape(*table.shape, -1)
            return rows @ rows.transpose(0, 2, 1)

        spectrum, bases = _eigenbases(
            problem.sizes[added], design.curvatures[columns], grams_of
        )
        self.spectrum = np.concatenate([self.spectrum[stays], spectrum])
        self.bases = np.concatenate([self.bases[kept.repeat(self.sizes**2)], bases])
        self.groups = np.concatenate([self.groups[kept], added])
        self.sizes = problem.sizes[self.groups]
        self.starts = starts_of(self.sizes)
        return stays

    def blocks(self) -> _Blocks:
        design, Y, columns = self.design, self.problem.Y, self.columns
        weights, n_entries = self.problem.weights[self.groups], self.n_entries
        groups = self.starts, self.spectrum, self.bases, weights
        if design.sparse:
            view = columns, design.means[columns], design.unit
            solver = _lasso.BlockDescent(design.X.T, Y, *groups, view=view)
        elif Y.shape[1] > _TALL_RATIO * (len(columns) + len(Y)) + _TALL_MARGIN:
            G, B = self.gram(), Y @ self.rows.T
            solver = _lasso.BlockDescent(G, B, *groups, yy=self.problem.yy)
        else:
            solver = _lasso.BlockDescent(self.rows, Y, *groups)
        xy = design.xy[columns]
        return _Blocks(solver, self.starts, weights, xy, self.gram, n_entries)


class _GroupPath(WorkingSetPath):
    """Each block is a group, and its pull is the norm of its correlations.

    A solution has a row for each target.
    """

    set: _GroupSet

    def __init__(self, problem: GroupProblem, ledger: Ledger, start: Floats) -> None:
        working, (K, p) = _GroupSet(problem), start.shape
        working.take_groups(problem.norms_of(np.ascontiguousarray(start)) > 0)
        super().__init__(ledger, working, start)
        self.problem, self.descent = problem, _LevelSolver(ledger)
        self.span = min(len(ledger.levels), max(1, _RESIDUALS_A_BATCH // K))
        # Every check writes here, since fresh pages are slow.
        self._correlations = np.empty((self.span * K, p))

    def _pressure(self, pulls: Floats, level: float) -> Floats:
        return (pulls - level * self.problem.weights) / self.problem.reach

    def _renew(
        self, keep: Mask, now: Floats, soon: Floats, level: float
    ) -> tuple[Mask, bool]:
        wanted = np.zeros(len(self.problem.weights), bool)
        wanted[self.set.groups.repeat(self.set.sizes)[keep]] = True
        wanted[self.problem.free_groups(level)] = True
        complete = enlist(wanted, now, soon, _SMALLEST_BUDGET)
        return self.set.take_groups(wanted), complete

    def _solve(self, batch: slice, n_tried: int, targets: Floats, rough: bool) -> None:
        if not self.set.columns.size:
            return
        blocks = self.set.blocks()
        for row, W in enumerate(self.candidates):
            if row >= n_tried:
                W[:] = self.descent.foresee(batch.start + row, *self._before(row))
            if (i := batch.start + row) < self.ledger.crawled_at:
                self.descent.solve(blocks, W, i, targets[row], self._share(rough))

    def _check(self, batch: slice) -> Floats:
        """It first refits the unpenalised part, as the gap needs."""
        problem, ledger, columns = self.problem, self.ledger, self.set.columns
        (k, K, m), levels = self.candidates.shape, ledger.levels[batch]
        fitted = self.set.fitted(self.candidates.reshape(k * K, m))
        R = problem.Y - fitted.reshape(k, K, -1)
        position = np.zeros(problem.design.n_columns, np.intp)
        position[columns] = np.arange(m)
        for level, W, r in zip(levels, self.candidates, R, strict=True):
            free, amounts = problem.refit_free(r, level)
            if free.size:
                W[:, position[free]] += amounts
        C = problem.design.correlate(R.reshape(k * K, -1), self._correlations[: k * K])
        weights, pulls = (
            problem.weights[self.set.groups],
            np.empty((k, len(problem.sizes))),
        )
        for row, c in enumerate(C.reshape(k, K, -1)):
            W, r, i = self.candidates[row], R[row], batch.start + row
            pulls[row] = problem.norms_of(c)
            norm = float(weights @ _lasso.group_norms(W, self.set.starts))
            sums = norm, np.vdot(r, r), np.vdot(W, c[:, columns])
            proof = problem.certify(levels[row], *sums, pulls[row])
            ledger.objectives[i], ledger.gaps[i] = proof
        return pulls

    def _is_clear(self, pulls: Floats, i: int) -> bool:
        beyond = pulls > self.ledger.levels[i] * self.problem.weights
        beyond[self.set.groups] = False
        return not beyond.any()
