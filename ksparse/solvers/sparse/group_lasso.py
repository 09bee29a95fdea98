"""The problem of `group_problem.py` along falling levels, by block descent.

As in `lasso.py`, it is solved on X'X if that is cheap to form. Otherwise a round solves
some levels on a working set, and checks them against all of X in one product.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..linalg.selection import highest
from .compiled import _lasso
from .group_newton import newton_step
from .group_problem import ROUNDING, GroupProblem, starts_of
from .lasso import Effort, LassoPath
from .working_set import Solutions, Weighting, WorkingSet, carry_over, trend

_SMALLEST_BUDGET = 8  # Groups that a working set may take in at once.
_FEW_COLUMNS = 64
_LARGEST_NEWTON = 3000


def solve_group_lasso(
    problem: GroupProblem, levels: Floats, effort: Effort, start: Floats | None = None
) -> LassoPath:
    """The path's W has a row for each level and target, the targets running fastest."""
    design = problem.design
    shape = len(problem.Y), design.n_columns
    start = np.zeros(shape) if start is None else start.reshape(shape)
    # The gap needs an exact fit of any unpenalised columns, which X'X is too coarse for.
    penalised = len(problem.weights) and problem.weights.min() * levels[-1] > 0
    if penalised and design.suits_whole_gram(len(levels) // 4):
        return _GramPath(problem, levels, effort).solve(start)
    return _WorkingSetPath(problem, levels, effort, start).solve()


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


class _Path:
    def __init__(self, problem: GroupProblem, levels: Floats, effort: Effort) -> None:
        self.problem, self.levels, self.effort = problem, levels, effort
        self.objectives, self.gaps = np.empty((2, len(levels)))
        self.epochs = np.zeros(len(levels), np.intp)
        self.slow = False  # Whether the last level needed a Newton step.

    def _foresee(self, i: int, before: Floats, last: Floats) -> Floats:
        """A start for level i, from the two solutions before it."""
        share = trend(self.levels, i)
        return last + share * (last - before) * (last != 0) if share else last

    def _solve_level(self, blocks: _Blocks, W: Floats, i: int, target: float) -> None:
        """Improve W in place, until its gap on these groups seems to reach `target`."""
        most = self.effort.max_epochs
        self._descend(blocks, W, i, target, most)
        if (
            len(self.levels) == 1 and W.shape[1] <= _FEW_COLUMNS
        ):  # Nearly free to finish.
            most = min(most, self.epochs[i] + 500)
            self._descend(blocks, W, i, 1e-10 * min(target, self.effort.gap), most)

    def _descend(
        self, blocks: _Blocks, W: Floats, i: int, target: float, max_epochs: int
    ) -> None:
        """With a Newton step whenever descent has cost as much as one."""
        level, m = self.levels[i], W.shape[1]
        by_newton = len(W) == 1 and m <= _LARGEST_NEWTON
        newton_cost = m**3 / 25 + 15 * m**2 + 10**6
        price = 4 + int(
            newton_cost / (blocks.n_entries + 100 * m + 10**4)
        )  # In epochs.
        allowed = 3 if self.slow and i % 8 else price
        self.slow = False
        while (left := max_epochs - self.epochs[i]) > 0:
            allowed = min(allowed, left) if by_newton else left
            seconds = self.effort.deadline.seconds_left
            spent = blocks.solver.solve(W, level, target, allowed, seconds, checkpoint)
            self.epochs[i] += spent
            if blocks.solver.gap <= target or spent < allowed or spent == left:
                return
            self.slow = newton_step(
                blocks.gram(), blocks.xy, blocks.starts, level * blocks.weights, W[0]
            )
            allowed = 4 + price // 4 if self.slow else 2 * allowed + price

    def _is_done(self, i: int) -> bool:
        return bool(
            self.gaps[i] <= self.effort.gap
            or self.epochs[i] >= self.effort.max_epochs
            or self.effort.deadline.passed
        )


class _GramPath(_Path):
    def solve(self, start: Floats) -> LassoPath:
        problem, design = self.problem, self.problem.design
        columns, starts, weights = problem.members, problem.starts, problem.weights
        G = design.whole_gram().take(columns, axis=0).take(columns, axis=1)
        B = design.correlate(problem.Y).take(columns, axis=1)
        eigenbases = _eigenbases(
            problem.sizes, G.diagonal(), lambda t: G[t[:, :, None], t[:, None]]
        )
        solver = _lasso.BlockDescent(G, B, starts, *eigenbases, weights, yy=problem.yy)
        blocks = _Blocks(solver, starts, weights, B[0], lambda: G, G.size)
        path = np.empty((len(self.levels), *B.shape))
        before = last = start.take(columns, axis=1)
        for i, (level, W) in enumerate(zip(self.levels.tolist(), path, strict=True)):
            W[:], target = self._foresee(i, before, last), self.effort.gap
            while True:
                self._solve_level(blocks, W, i, target)
                C = B - W @ G
                aligned = np.vdot(W, C)
                rss = max(0.0, problem.yy - np.vdot(W, B) - aligned)
                norm = float(weights @ _lasso.group_norms(W, starts))
                pulls = _lasso.group_norms(C, starts)
                self.objectives[i], self.gaps[i] = problem.certify(
                    level, norm, rss, aligned, pulls
                )
                if self._is_done(i):
                    break
                target *= 0.3  # The solver's estimate of the gap was too low.
            before, last = last, W
            if self.effort.progress:
                self.effort.progress.advance()
        solutions = path.reshape(-1, len(columns))
        return LassoPath(columns, solutions, self.objectives, self.gaps, self.epochs)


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
        elif Y.shape[1] > 4 * (len(columns) + len(Y)) + 200:
            G, B = self.gram(), Y @ self.rows.T
            solver = _lasso.BlockDescent(G, B, *groups, yy=self.problem.yy)
        else:
            solver = _lasso.BlockDescent(self.rows, Y, *groups)
        xy = design.xy[columns]
        return _Blocks(solver, self.starts, weights, xy, self.gram, n_entries)


class _WorkingSetPath(_Path):
    def __init__(
        self, problem: GroupProblem, levels: Floats, effort: Effort, start: Floats
    ) -> None:
        super().__init__(problem, levels, effort)
        K, p = start.shape
        self.targets = np.full(len(levels), effort.gap)
        self.batch_size = min(len(levels), max(1, 10 // K))
        # Every check writes here, since fresh pages are slow.
        self._correlations = np.empty((self.batch_size * K, p))
        self.set = _GroupSet(problem)
        self.set.take_groups(problem.norms_of(start) > 0)
        # The last two accepted solutions, then those tried since.
        self.W: Floats = np.tile(start[:, self.set.columns], (2, 1, 1))

    def _renew(self, now: Floats, soon: Floats, level: float, prune: bool) -> bool:
        """Take in the groups under most pressure, and those that are free at `level`.

        Says whether all the present violators fitted.
        """
        problem, used = self.problem, self.W.any(axis=(0, 1)) | (not prune)
        wanted = np.zeros(len(problem.weights), bool)
        wanted[self.set.groups.repeat(self.set.sizes)[used]] = True
        wanted[problem.free_groups(level)] = True
        budget = max(_SMALLEST_BUDGET, int(wanted.sum()))
        now, soon = (np.where(wanted, -np.inf, x / problem.reach) for x in (now, soon))
        n_violators, n_expected = (int(np.count_nonzero(x > 0)) for x in (now, soon))
        wanted[highest(now, min(budget, n_violators))] = True
        wanted[highest(soon, min(budget, n_expected + 4 + budget // 8))] = True
        stays, m = self.set.take_groups(wanted), len(self.set.columns)
        self.W = np.array([carry_over(W, stays, m) for W in self.W])
        return n_violators <= budget

    def _solve_batch(self, batch: range, rough: bool) -> None:
        n_tried = len(self.W) - 2
        untried = np.zeros((max(0, len(batch) - n_tried), *self.W.shape[1:]))
        self.W = W = np.concatenate([self.W[: 2 + len(batch)], untried])
        if not self.set.columns.size:
            return
        blocks, floor = self.set.blocks(), rough * 1e-3 * self.problem.yy
        for row, i in enumerate(batch):
            if row >= n_tried:
                W[2 + row] = self._foresee(i, W[row], W[row + 1])
            self._solve_level(blocks, W[2 + row], i, max(floor, self.targets[i]))

    def _check(self, batch: range) -> list[Floats]:
        """Refit the unpenalised part, and set the gaps. Returns each level's pulls."""
        problem, columns, tried = self.problem, self.set.columns, self.W[2:]
        k, K, m = tried.shape
        R = problem.Y - self.set.fitted(tried.reshape(k * K, m)).reshape(k, K, -1)
        position = np.zeros(problem.design.n_columns, np.intp)
        position[columns] = np.arange(m)
        for i, W, r in zip(batch, tried, R, strict=True):
            free, amounts = problem.refit_free(r, self.levels[i])
            if free.size:
                W[:, position[free]] += amounts
        C = problem.design.correlate(R.reshape(k * K, -1), self._correlations[: k * K])
        weights, pulls = problem.weights[self.set.groups], []
        for i, W, r, c in zip(batch, tried, R, C.reshape(k, K, -1), strict=True):
            pulls.append(problem.norms_of(c))
            norm = float(weights @ _lasso.group_norms(W, self.set.starts))
            self.objectives[i], self.gaps[i] = problem.certify(
                self.levels[i],
                norm,
                np.vdot(r, r),
                np.vdot(W, c[:, columns]),
                pulls[-1],
            )
        return pulls

    def solve(self) -> LassoPath:
        problem, levels, weights = self.problem, self.levels, self.problem.weights
        R = problem.Y - self.set.fitted(self.W[1])
        pulls, seen = [problem.norms_of(problem.design.correlate(R))], levels[:1]
        now = pulls[0] - levels[0] * weights
        solutions, done, n_good = Solutions(), 0, 1
        while done < len(levels):
            checkpoint()
            batch = range(done, min(done + self.batch_size, len(levels)))
            lowest, ahead = levels[batch[-1]], pulls[-1]
            if seen[0] > seen[-1]:  # Foresee the pulls from their trend.
                share = min(3, (seen[-1] - lowest) / (seen[0] - seen[-1]))
                ahead = ahead + share * (pulls[-1] - pulls[0])
            complete = self._renew(now, ahead - lowest * weights, lowest, n_good > 0)
            batch = batch if complete else batch[:1]
            self._solve_batch(batch, rough=not complete)
            pulls, seen = self._check(batch), levels[batch]
            short = [i for i in batch if not self._is_done(i)]
            n_good = short[0] - done if short else len(batch)
            row = min(n_good, len(batch) - 1)
            now = pulls[row] - seen[row] * weights
            # If the set was right, then its solver stopped too soon.
            if not (np.delete(now, self.set.groups) > 0).any():
                self.targets[short] *= 0.3
            self.epochs[short] += 1
            for W in self.W[2 : 2 + n_good]:
                solutions.append(self.set.columns, W)
            self.W, done = self.W[n_good:], done + n_good
            if self.effort.progress:
                self.effort.progress.advance(n_good, f"{len(self.set.groups)} groups")
        return LassoPath(*solutions.compact(), self.objectives, self.gaps, self.epochs)
