"""The group Lasso along a list of penalties, for disjoint groups and several targets.

    minimise |Y - X W|^2 / 2 + level * sum_g weight_g |W_g|

As in `lasso.py`, a round solves some penalties on a working set and checks them against
all of X in one product. Here a solution has a row for each target.
"""

from __future__ import annotations

import numpy as np

from .._core.aliases import Floats, Indices, Mask
from .._core.threads import checkpoint
from ..penalties.groups import Groups
from .compiled import _lasso
from .design import Design
from .group_newton import newton_step
from .lasso import Effort, LassoPath
from .working_set import Solutions, Weighting, WorkingSet, carry_over, highest, trend

_ROUNDING = 32 * float(np.finfo(float).eps)
_SMALLEST_BUDGET, _FEW_COLUMNS, _LARGEST_NEWTON = 8, 64, 3000


class GroupProblem:
    """Features that no group holds are unpenalised. Y is centred and weighted already."""

    def __init__(
        self, design: Design, Y: Floats, groups: Groups, weights: Floats
    ) -> None:
        self.design, self.Y, p = design, Y, design.n_columns
        lonely = np.flatnonzero(np.bincount(groups.members, minlength=p) == 0)
        self.label = np.empty(p, np.intp)
        self.label[groups.members] = groups.owners
        self.label[lonely] = len(groups) + np.arange(len(lonely))
        self.weights = np.r_[weights, np.zeros(len(lonely))]
        usable = np.flatnonzero(design.norms)  # Constant columns stay at zero.
        self.members = usable[np.argsort(self.label[usable], kind="stable")]
        self.sizes = np.bincount(self.label[usable], minlength=len(self.weights))
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.filled = np.flatnonzero(self.sizes)
        self._in_order = np.array_equal(self.members, np.arange(p))
        self.reach = self.norms_of(design.norms[None, None])[0]
        self._free_fits: dict[bool, tuple[Indices, Floats, Floats]] = {}

    def columns_of(self, groups: Indices) -> Indices:
        sizes = self.sizes[groups]
        offsets = np.repeat(self.starts[groups] - (np.cumsum(sizes) - sizes), sizes)
        return self.members[offsets + np.arange(len(offsets))]

    def norms_of(self, C: Floats) -> Floats:
        """By group, for each matrix C[i] with a row for each target."""
        squares = np.einsum("ikj,ikj->ij", C, C)
        norms = np.zeros((len(C), len(self.weights)))
        if self.filled.size:
            squares = squares if self._in_order else squares[:, self.members]
            norms[:, self.filled] = np.sqrt(
                np.add.reduceat(squares, self.starts[self.filled], axis=1)
            )
        return norms

    def free_groups(self, level: float) -> Indices:
        return np.flatnonzero((self.sizes > 0) & (level * self.weights == 0))

    def refit_free(self, R: Floats, level: float) -> tuple[Indices, Floats]:
        """Fit the unpenalised columns to R, in place. Returns them, and the amounts."""
        if (level == 0) not in self._free_fits:
            columns = self.columns_of(self.free_groups(level))
            norms = np.sqrt(self.design.curvatures[columns, None])
            rows = self.design.take(columns)
            self._free_fits[level == 0] = (
                columns,
                rows,
                np.linalg.pinv(rows / norms, 1e-13) / norms.T,
            )
        columns, rows, inverse = self._free_fits[level == 0]
        amounts = R @ inverse
        if columns.size:
            R -= amounts @ rows
        return columns, amounts

    def largest_level(self) -> float:
        R = self.Y.copy()
        self.refit_free(R, 1.0)
        pulls = self.norms_of(self.design.correlate(R)[None])[0]
        return float((pulls / np.where(self.weights > 0, self.weights, np.inf)).max())


class _GroupSet(WorkingSet):
    """A working set of whole groups, each with the eigenbasis of its Gram matrix."""

    def __init__(self, problem: GroupProblem) -> None:
        super().__init__(problem.design, Weighting(np.ones(0)))
        self.problem, self.groups = problem, np.arange(0)
        self.spectrum, self.bases = np.zeros(0), np.zeros(0)

    def take_groups(self, wanted: Mask) -> Mask:
        """Hold the marked groups. Returns which old columns stay."""
        problem, kept = self.problem, wanted[self.groups]
        sizes = problem.sizes[self.groups]
        added = np.setdiff1d(
            np.flatnonzero(wanted & (problem.sizes > 0)),
            self.groups,
            assume_unique=True,
        )
        added = added[np.argsort(problem.sizes[added], kind="stable")]
        stays = np.repeat(kept, sizes)
        self.replace(stays, problem.columns_of(added))
        spectra = [self.spectrum[stays]]
        bases = [self.bases[np.repeat(kept, sizes**2)]]
        first = int(stays.sum())
        for size, count in zip(
            *np.unique(problem.sizes[added], return_counts=True), strict=True
        ):
            values, vectors = np.linalg.eigh(self._grams(first, count, size))
            spectra.append((values * (values > _ROUNDING * values[:, -1:])).ravel())
            bases.append(vectors.transpose(0, 2, 1).ravel())
            first += count * size
        self.groups = np.r_[self.groups[kept], added]
        self.spectrum, self.bases = np.concatenate(spectra), np.concatenate(bases)
        return stays

    def _grams(self, first: int, count: int, size: int) -> Floats:
        columns = self.columns[first : first + count * size].reshape(count, size)
        if size == 1:
            return self.design.curvatures[columns, None]
        if self.design.sparse:
            return np.array(
                [self.design.sparse_gram(group, group) for group in columns]
            )
        blocks = self.rows[first : first + count * size].reshape(count, size, -1)
        return blocks @ blocks.transpose(0, 2, 1)

    @property
    def starts(self) -> Indices:
        return np.r_[0, np.cumsum(self.problem.sizes[self.groups])]

    def solver(self) -> _lasso.BlockDescent:
        design, Y, m = self.design, self.problem.Y, len(self.columns)
        blocks = (
            self.starts,
            self.spectrum,
            self.bases,
            self.problem.weights[self.groups],
        )
        if design.sparse:
            return _lasso.BlockDescent(
                design.X.T,
                self.columns,
                design.means[self.columns],
                design.unit,
                Y,
                *blocks,
            )
        rows = self.rows
        # The same problem in far fewer samples.
        if Y.shape[1] > 4 * (m + len(Y)) + 200:
            both = np.asfortranarray(np.linalg.qr(np.vstack([rows, Y]).T, mode="r")).T
            rows, Y = both[:m], both[m:]
        return _lasso.BlockDescent(
            rows, np.arange(m), np.zeros(m), np.zeros(Y.shape[1]), Y, *blocks
        )


class _GroupPath:
    def __init__(
        self, problem: GroupProblem, levels: Floats, effort: Effort, start: Floats
    ) -> None:
        self.problem, self.levels, self.effort = problem, levels, effort
        self.set, self.solutions = _GroupSet(problem), Solutions()
        self.objectives, self.gaps = np.empty((2, len(levels)))
        self.epochs = np.zeros(len(levels), np.intp)
        self.targets = np.full(len(levels), effort.gap)
        self.done, self.slow = 0, False  # Slow if the last level needed a Newton step.
        self.batch_size = min(len(levels), max(1, 10 // len(start)))
        self._products = np.empty(
            (self.batch_size * len(start), start.shape[1])
        )  # Fresh pages are slow.
        self.holds_all = start.shape[1] <= _FEW_COLUMNS
        self.set.take_groups(self.holds_all | (problem.norms_of(start[None])[0] > 0))
        # The last two accepted solutions, then those tried since.
        self.W: Floats = np.tile(start[:, self.set.columns], (2, 1, 1))

    def _check(self, W: Floats, levels: Floats) -> tuple[Floats, Floats, Floats]:
        """The objectives, gaps and groups' pulls, after refitting the unpenalised part."""
        problem, design, (k, K, m) = self.problem, self.problem.design, W.shape
        R = problem.Y - self.set.fitted(W.reshape(k * K, m)).reshape(k, K, -1)
        position = np.zeros(design.n_columns, np.intp)
        position[self.set.columns] = np.arange(m)
        for w, r, level in zip(W, R, levels, strict=True):
            columns, amounts = problem.refit_free(r, level)
            w[:, position[columns]] += amounts
        C = design.correlate(R.reshape(k * K, -1), self._products[: k * K]).reshape(
            k, K, -1
        )
        pulls, bounds = problem.norms_of(C), np.outer(levels, problem.weights)
        excess = np.where(
            bounds > 0, pulls - _ROUNDING * np.linalg.norm(problem.Y) * problem.reach, 0
        )
        scales = 1 / np.maximum(
            1, (excess / np.where(bounds > 0, bounds, 1)).max(axis=1)
        )
        sizes = (
            np.sqrt(
                np.add.reduceat(
                    np.einsum("ikj,ikj->ij", W, W), self.set.starts[:-1], axis=1
                )
            )
            if m
            else np.zeros((k, 0))
        )
        costs = (sizes * bounds[:, self.set.groups]).sum(axis=1)
        rss = np.einsum("ikj,ikj->i", R, R)
        aligned = np.einsum("ikj,ikj->i", W, C[:, :, self.set.columns])
        return (
            rss / 2 + costs,
            np.maximum(0, (1 - scales) ** 2 * rss / 2 + costs - scales * aligned),
            pulls,
        )

    def _renew(
        self, now: Floats, soon: Floats, last_level: float, advanced: bool
    ) -> bool:
        """Take in the groups under most pressure. Says whether all violators fitted."""
        problem, used = self.problem, self.W.any(axis=(0, 1))
        wanted = np.zeros(len(problem.weights), bool)
        wanted[problem.label[self.set.columns[used | (not advanced)]]] = True
        wanted[problem.free_groups(last_level)] = True
        budget = max(_SMALLEST_BUDGET, int(wanted.sum()))
        taken = wanted | (problem.sizes == 0)
        now, soon = (
            np.where(taken, -np.inf, x / np.where(taken, 1, problem.reach))
            for x in (now, soon)
        )
        n_violators = int(np.count_nonzero(now > 0))
        wanted[highest(now, min(budget, n_violators))] = True
        wanted[
            highest(
                soon, min(budget, int(np.count_nonzero(soon > 0)) + 4 + budget // 8)
            )
        ] = True
        stays = self.set.take_groups(wanted)
        flat = self.W.reshape(len(self.W) * self.W.shape[1], len(stays))
        self.W = carry_over(flat, stays, len(self.set.columns)).reshape(
            *self.W.shape[:2], len(self.set.columns)
        )
        return n_violators <= budget

    def _solve_batch(self, batch: slice, rough: bool) -> None:
        k = batch.stop - batch.start
        n_tried = len(self.W) - 2
        levels = self.levels
        self.W = np.concatenate(
            [self.W[: 2 + k], np.zeros((max(0, k - n_tried), *self.W.shape[1:]))]
        )
        if not self.set.columns.size:
            return
        effort = self.effort
        solver = self.set.solver()
        floor = rough * 1e-3 * float(np.vdot(self.problem.Y, self.problem.Y))
        for row, i in enumerate(range(batch.start, batch.stop)):
            if row >= n_tried:
                before, last = self.W[row], self.W[row + 1]
                self.W[2 + row] = last + trend(levels, i) * (last - before) * (
                    last != 0
                )
            self._solve_level(
                solver,
                self.W[2 + row],
                i,
                max(floor, self.targets[i]),
                effort.max_epochs,
            )
        # Nearly free, so finish it.
        if len(levels) == 1 and len(self.set.columns) <= _FEW_COLUMNS:
            most = min(effort.max_epochs, self.epochs[0] + 500)
            self._solve_level(solver, self.W[2], 0, 1e-10 * self.targets[0], most)

    def _solve_level(
        self,
        solver: _lasso.BlockDescent,
        W: Floats,
        i: int,
        target: float,
        max_epochs: int,
    ) -> None:
        """Descend, with a Newton step whenever descent has cost as much as one."""
        effort, level, m = self.effort, self.levels[i], W.shape[1]
        by_newton = len(W) == 1 and m <= _LARGEST_NEWTON
        price = 4 + int(
            (m**3 / 25 + 15 * m**2 + 10**6) / (self.set.n_entries + 100 * m + 10**4)
        )
        allowed, self.slow = (3 if self.slow and i % 8 else price), False
        while (left := max_epochs - self.epochs[i]) > 0:
            allowed = min(allowed, left) if by_newton else left
            spent = solver.solve(
                W, level, target, allowed, effort.deadline.seconds_left, checkpoint
            )
            self.epochs[i] += spent
            if solver.gap <= target or spent < allowed or spent == left:
                return
            xy = self.problem.design.xy[self.set.columns]
            weights = self.problem.weights[self.set.groups]
            self.slow = newton_step(
                self.set.gram(), xy, self.set.starts, level * weights, W[0]
            )
            allowed = 4 + price // 4 if self.slow else 2 * allowed + price

    def solve(self) -> LassoPath:
        problem = self.problem
        levels = self.levels
        effort = self.effort
        weights = self.problem.weights
        K = len(problem.Y)
        R = problem.Y - self.set.fitted(self.W[1])
        pulls = problem.norms_of(problem.design.correlate(R)[None])
        seen, now, n_good = levels[:1], pulls[0] - levels[0] * weights, 1
        while self.done < len(levels):
            checkpoint()
            batch = slice(self.done, min(self.done + self.batch_size, len(levels)))
            last_level, ahead = levels[batch.stop - 1], pulls[-1]
            if seen[0] > seen[-1]:  # Foresee the pulls from their trend.
                ahead = ahead + (pulls[-1] - pulls[0]) * min(
                    3, (seen[-1] - last_level) / (seen[0] - seen[-1])
                )
            complete = self.holds_all or self._renew(
                now, ahead - last_level * weights, last_level, n_good > 0
            )
            batch = batch if complete else slice(self.done, self.done + 1)
            self._solve_batch(batch, rough=not complete)
            seen = levels[batch]
            self.objectives[batch], self.gaps[batch], pulls = self._check(
                self.W[2:], seen
            )
            good = (
                (self.gaps[batch] <= effort.gap)
                | (self.epochs[batch] >= effort.max_epochs)
                | effort.deadline.passed
            )
            n_good = len(good) if good.all() else int(good.argmin())
            row = min(n_good, len(good) - 1)
            now = pulls[row] - seen[row] * weights
            if not (np.delete(now, self.set.groups) > 0).any():
                self.targets[batch][~good] *= (
                    0.3  # The set was right, so its solver stopped too soon.
                )
            self.epochs[batch][~good] += 1
            self.solutions.append(
                self.set.columns,
                self.W[2 : 2 + n_good].reshape(n_good * K, len(self.set.columns)),
            )
            self.W, self.done = self.W[n_good:], self.done + n_good
            if effort.progress:
                effort.progress.advance(n_good, f"{len(self.set.groups)} groups")
        return LassoPath(
            *self.solutions.compact(), self.objectives, self.gaps, self.epochs
        )


def solve_group_lasso(
    problem: GroupProblem, levels: Floats, effort: Effort, start: Floats | None = None
) -> LassoPath:
    """The path's W has a row for each level and target, the targets running fastest."""
    shape = len(problem.Y), problem.design.n_columns
    return _GroupPath(
        problem,
        levels,
        effort,
        np.zeros(shape) if start is None else start.reshape(shape),
    ).solve()
