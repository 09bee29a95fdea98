"""Any smooth loss along a path of penalties, by proximal Newton steps on working sets.

The steps are compiled (`newton_solver.pxi`), and `path_driver.py` chooses the sets. A level
at which they crawl, or at which rounding stops them, goes to the method of multipliers.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.caching import cached_property
from ..._core.deadline import abandoned_at
from ..proximal.multipliers import LARGEST_SYSTEM, MultiplierSolver, plan_newton
from ..proximal.problem import PenalizedProblem
from ..stopping import UNLIMITED, Limits
from .compiled import _newton
from .path_driver import Ledger, SparsePath, WorkingSetPath
from .row_losses import RowLosses
from .smooth_problem import SmoothProblem
from .working_set import Solutions, Weighting, WorkingSet, enlist

# Steps. A caller that allows fewer than the first does not want a costlier solver to take
# over. A level that needs the second, which is thrice what a hard one takes, is crawling.
_LEAST_PATIENCE, _PATIENCE = 50, 150
_MOST_FREE_STEPS = 100  # For the fit without the penalised columns.
_BATCH = 8  # Levels. A pass over sparse X has as many lanes.
_ENTRIES_A_BATCH = 1 << 23  # Of its gradients and correlations: 64 MB.
_SMALLEST_BUDGET, _SPARSE_BUDGET = 48, 256  # Columns that a set may take in at once.
_FEW_COLUMNS = 64  # So few are all held from the start.
_WORTH_DROPPING = (
    0.3  # Of a set. Its solver has a Hessian that another would form again.
)
_USUAL_PASSES = (
    20  # Over the set, at a level that is solved by sweeps, until some are counted.
)
_NEGLIGIBLE = (
    1e-9  # Of the objective. What rounding may hide is a worst case, seldom neared.
)
_SEPARATED = (
    0.5  # Of the least weight. A smaller objective puts every sample on its side.
)
_BISECTIONS = 50

Start = tuple[Floats, Floats]
"""W on all the columns, and the intercepts of the centred columns."""


@dataclass(frozen=True)
class SmoothPath:
    path: SparsePath
    intercepts: Floats  # Of the centred columns. A row for each level.


class _SmoothLedger(Ledger):
    def __init__(
        self, problem: SmoothProblem, levels: Floats, limits: Limits, at_zero: float
    ) -> None:
        super().__init__(levels, limits, 2 * at_zero)
        self.is_margin, weights = problem.is_margin, problem.design.weights
        self.separated = min(self.loosest, _SEPARATED * weights[weights > 0].min())
        self.excused = np.zeros(len(levels), bool)  # By the solver that took over.
        self.may_hand_over = (
            isinstance(problem.term, RowLosses) and limits.max_steps >= _LEAST_PATIENCE
        )
        self.max_epochs = limits.max_steps - self.may_hand_over

    def floor(self, i: int) -> float:
        """A gap that is small enough, however small the objective is."""
        if not self.is_margin:
            return self.limits.goal(self.yy / 2, 0)
        # Once the classes are separated the infimum is 0, which no gap is small beside.
        return 0 if self.levels[i] else self.separated

    def goal(self, i: int) -> float:
        objective = float(self.objectives[i])
        if self.excused[i] or objective <= self.floor(i):
            return max(float(self.gaps[i]), self.floor(i))
        rule = self.limits.margin_goal if self.is_margin else self.limits.goal
        return rule(self.yy / 2, objective)

    def short_levels(self, gaps: Floats) -> list[int]:
        return [i for i, gap in enumerate(gaps.tolist()) if not gap <= self.goal(i)]


class NewtonPaths:
    """The paths of one problem."""

    def __init__(self, problem: SmoothProblem) -> None:
        self.problem, K = problem, problem.term.n_outputs
        self.first = (
            problem.term.first_intercepts() if problem.has_intercept else np.zeros(K)
        )
        self._start: Start | None = None  # At the largest level, once that is known.
        (_, self.first), self.at_zero, self._first_pulls = self._fit_free(np.arange(0))
        if not math.isfinite(self.at_zero):
            raise ValueError(
                "the loss overflows without any feature: scale y or the offset"
            )

    def _fit_free(self, blocks: Indices) -> tuple[Start, float, Floats]:
        """On those blocks, which have no penalty: the solution, the loss and minus its gradient."""
        problem = self.problem
        columns, subset = problem.blocks.subset(blocks)
        solver, K = problem.solver(columns, subset), problem.term.n_outputs
        W = np.zeros((K, len(columns)))
        b = self.first.copy()
        U = np.empty((K, problem.loss.n))
        solver.start(W, b, 0)
        solver.improve(0, 0, 0, False, np.zeros(1, np.intp), _MOST_FREE_STEPS, math.inf)
        solver.read(W, b)
        whole = np.zeros((K, problem.design.n_columns))
        whole[:, columns] = W
        return (whole, b), solver.dual_point(U, False)[0], U

    def largest_level(self, ridge_as_l1: float) -> float:
        """The least that zeroes every penalised coefficient, if a ridge counts as so much l1."""
        problem, blocks = self.problem, self.problem.blocks
        if is_ridge := not (blocks.l1 or blocks.group_weights.any()):
            blocks = replace(blocks, l1=ridge_as_l1 * blocks.ridge)
        smooth, U = blocks.smooth, self._first_pulls
        if smooth.any():
            self._start, _, U = self._fit_free(np.flatnonzero(smooth))
        C = problem.design.correlate(U)
        if is_ridge or not blocks.group_weights.any():
            columns = blocks.members[blocks.weights[blocks.members] * blocks.l1 > 0]
            ratios = np.abs(C[:, columns]).max(axis=0) / blocks.weights[columns]
            return float(ratios.max(initial=0)) / (blocks.l1 or 1)
        bounds = np.r_[blocks.group_weights, blocks.l1 * blocks.weights]
        low, high = 0.0, float(np.linalg.norm(C) / bounds[bounds > 0].min())
        while high > (1 + 2.0**-_BISECTIONS) * low and high > 1e-300:
            middle = math.sqrt(low) * math.sqrt(high) if low else high / 16
            if not low < middle < high:
                break
            if (problem.whole.pressure(C.ravel(), middle)[~smooth] > 0).any():
                low = middle
            else:
                high = middle
        return high if low else 0.0

    def solve(
        self, levels: Floats, limits: Limits, start: Start | None = None
    ) -> SmoothPath:
        """For falling levels. Each gap comes down to `Limits.goal`, or on margins `margin_goal`."""
        ledger = _SmoothLedger(self.problem, levels, limits, self.at_zero)
        if ledger.may_hand_over and self._could_hand_over:
            ledger.max_epochs = min(ledger.max_epochs, _PATIENCE)
        path = _NewtonPath(self, ledger, start or self._start)
        pulls: Floats = np.zeros(self.problem.design.n_columns * len(self.first))
        if not path.holds_all:
            pulls = self.problem.design.correlate(self._first_pulls).ravel()
        columns, W = path.follow(pulls)
        path.intercepts[path.n_solved :] = path.intercepts[path.n_solved - 1]
        due = [i for i in ledger.short_levels(ledger.gaps) if i < path.n_solved]
        if due and ledger.may_hand_over and not limits.deadline.passed:
            solved = [
                (columns, each) for each in W.reshape(len(levels), len(self.first), -1)
            ]
            with (
                abandoned_at(limits.deadline),
                np.errstate(over="ignore", invalid="ignore"),
            ):
                for i in due:
                    solved[i] = self._hand_over(
                        ledger, i, *solved[i], path.intercepts[i]
                    )
            solutions = Solutions()
            for solution in solved:
                solutions.append(*solution)
            columns, W = solutions.compact()
        return SmoothPath(ledger.path(columns, W), path.intercepts)

    @property
    def _could_hand_over(self) -> bool:
        return min(self.problem.design.X.shape) * len(self.first) <= LARGEST_SYSTEM

    @cached_property
    def _general(self) -> PenalizedProblem:
        problem = self.problem
        assert isinstance(problem.term, RowLosses)
        return PenalizedProblem(
            problem.weighted_design, problem.term.risk(), problem.penalty
        )

    def _hand_over(
        self, ledger: _SmoothLedger, i: int, columns: Indices, W: Floats, b: Floats
    ) -> tuple[Indices, Floats]:
        """Improve level i's solution and, in place, its intercepts. That counts as one step."""
        general, level = self._general, float(ledger.levels[i])
        if (plan := plan_newton(general, level)) is None:
            return columns, W
        whole = np.zeros(general.zero.W.shape)
        whole[columns] = W.T
        found = general.bracket(
            general.point(whole, b.copy()), general.cost(whole), level
        )
        found.lower = ledger.objectives[i] - ledger.gaps[i]
        limits = replace(ledger.limits, max_steps=UNLIMITED)
        reached = MultiplierSolver(general, level, plan, found).solve(
            limits, self.at_zero
        )
        ledger.objectives[i], ledger.gaps[i] = found.objective, found.gap
        ledger.excused[i], b[:] = reached, found.best.b
        ledger.epochs[i] += 1
        return np.arange(len(whole)), found.best.W.T


class _NewtonPath(WorkingSetPath):
    """A solution has a row for each output, and its pulls are its correlations, flattened."""

    ledger: _SmoothLedger
    _solver: _newton.NewtonSolver
    _start_b: Floats

    def __init__(
        self, paths: NewtonPaths, ledger: _SmoothLedger, start: Start | None
    ) -> None:
        self.problem = problem = paths.problem
        design, blocks, K = problem.design, problem.blocks, len(paths.first)
        W, self._start_b = start or (np.zeros((K, design.n_columns)), paths.first)
        W, self._zero_b = W * (design.norms > 0), paths.first
        self.set = WorkingSet(design, Weighting(np.ones(0)))
        self._blocks = np.arange(0)
        self._held = np.zeros(len(blocks.group_weights), bool)
        self._smooth = blocks.smooth
        self.holds_all = bool(
            self._smooth.all()
            or not ledger.levels[-1]
            or len(blocks.members) <= _FEW_COLUMNS
        )
        self._has_kinks = bool(ledger.levels[0]) and not self._smooth.all()
        self._damping, self._usual_passes = 0.0, float(_USUAL_PASSES)
        if self._has_kinks:
            wanted = self._smooth | self.holds_all
            owners = np.arange(len(wanted)).repeat(np.diff(blocks.starts))
            wanted[owners[W[:, blocks.members].any(axis=0)]] = True
            self._hold(wanted)
        else:
            self.set.columns, self._solver = problem.smooth_solver()
            self._held[:] = True
            W = W - W.mean(axis=0) if problem.loss.links_outputs else W
        super().__init__(ledger, self.set, W)
        n_levels, width = len(ledger.levels), K * max(design.X.shape)
        self.span = min(_BATCH, n_levels, 1 + _ENTRIES_A_BATCH // width)
        self.intercepts, self.n_solved = np.tile(self._start_b, (n_levels, 1)), 0
        self._U = np.empty((self.span, K, problem.loss.n))
        self._points = np.empty((self.span, 4))
        self._C = np.empty((self.span * K, design.n_columns))
        # By level: the objective on the set, whether rounding stopped it, and blocks missed.
        self._reached = np.full(n_levels, paths.at_zero)
        self._stuck, self._n_missed = np.zeros(n_levels, bool), np.zeros(n_levels)
        self._at_zero, self._retried = paths.at_zero, np.zeros(n_levels, bool)

    def _hold(self, wanted: Mask) -> Mask:
        """Returns which old columns stay."""
        blocks, kept = self.problem.blocks, wanted[self._blocks]
        stays = kept.repeat(
            blocks.starts[self._blocks + 1] - blocks.starts[self._blocks]
        )
        self._blocks = np.concatenate(
            [self._blocks[kept], np.flatnonzero(wanted & ~self._held)]
        )
        columns, subset = blocks.subset(self._blocks)
        self.set.replace(stays, columns[np.count_nonzero(stays) :])
        self._solver = self.problem.solver(columns, subset, self.set.rows)
        self._held = wanted
        return stays

    def _pressure(self, pulls: Floats, level: float) -> Floats:
        return (
            np.zeros(0) if self.holds_all else self.problem.whole.pressure(pulls, level)
        )

    def _renew(
        self, keep: Mask, now: Floats, soon: Floats, level: float
    ) -> tuple[Mask, bool]:
        unchanged = np.ones(len(keep), bool)
        if self.holds_all:
            return unchanged, True
        starts, wanted = self.problem.blocks.starts, self._smooth.copy()
        wanted[
            self._blocks.repeat(starts[self._blocks + 1] - starts[self._blocks])[keep]
        ] = True
        budget = _SPARSE_BUDGET if self.problem.design.sparse else _SMALLEST_BUDGET
        budget = max(4, budget * len(wanted) // starts[-1])
        needed = (now > 0) | (soon > 0)
        complete = enlist(wanted, now, soon, budget)
        is_roomy = np.count_nonzero(wanted) > (1 - _WORTH_DROPPING) * len(self._blocks)
        if is_roomy and not (needed & ~self._held).any():
            return unchanged, True
        return self._hold(wanted), complete

    def _trend(self, i: int) -> float:
        """Coefficients grow about as the log of the level falls."""
        earlier, last, level = (
            self.ledger.levels[i - 2 : i + 1].tolist() if i > 1 else (0, 0, 0)
        )
        if not 0 < level < last < earlier:
            return 0.0
        return min(1.0, math.log(last / level) / math.log(earlier / last))

    def _start(self, row: int, i: int, is_tried: bool) -> None:
        """At the first of some guesses that is no worse than the last solution was."""
        solver, level = self._solver, self.ledger.levels[i]
        if is_tried:
            solver.start(self.candidates[row], self.intercepts[i], level)
            return
        (earlier, last), B = self._before(row), self.intercepts
        b = B[i - 1] if i else self._start_b
        if trend := self._trend(i):
            W = last + trend * (last - earlier)
            W = W * (W * last > 0) if self._has_kinks else W
            if (
                solver.start(W, b + trend * (b - B[i - 2]), level)
                <= self._reached[i - 1]
            ):
                return
        # A start from other data can be so wrong that no sample has any curvature.
        if not solver.start(last, b, level) <= self._at_zero:
            solver.start(np.zeros(last.shape), self._zero_b, level)

    def _solve(self, batch: slice, n_tried: int, targets: Floats, rough: bool) -> None:
        ledger, solver = self.ledger, self._solver
        deadline, (n_before, pass_cost) = ledger.limits.deadline, solver.passes
        n_served = min(self.span, len(ledger.levels) - batch.start)
        solver.credit = n_served * self._usual_passes * pass_cost / 2
        solver.is_alone = len(ledger.levels) == 1
        solver.damping = self._damping or solver.damping
        for row, i in enumerate(range(batch.start, batch.stop)):
            self._start(row, i, row < n_tried)
            goal = targets[row], self._share(rough), ledger.floor(i), self._retried[i]
            n_steps = ledger.epochs[i : i + 1].copy()
            with abandoned_at(deadline):
                solver.improve(*goal, n_steps, ledger.max_epochs, deadline.seconds_left)
            # The rounds in which a set grows count as one step each.
            ledger.epochs[i] = (
                min(n_steps[0], ledger.epochs[i] + 1) if rough else n_steps[0]
            )
            solver.read(self.candidates[row], self.intercepts[i])
            self._points[row] = solver.dual_point(self._U[row], not deadline.passed)
            self._reached[i], self._stuck[i] = solver.objective, solver.is_stuck
            self._retried[i] = False
        self._damping, self.n_solved = solver.damping, max(self.n_solved, batch.stop)
        if not (solver.uses_gram or rough):
            self._usual_passes += (
                (solver.passes[0] - n_before) / len(targets) - self._usual_passes
            ) / 2

    def _check(self, batch: slice) -> Floats:
        ledger, design, W = self.ledger, self.problem.design, self.candidates
        (n, K, _), columns, points = W.shape, self.set.columns, self._points[: len(W)]
        C = design.correlate(self._U[:n].reshape(n * K, -1), self._C[: n * K]).reshape(
            n, -1
        )
        penalties, gaps, self._n_missed[batch] = self.problem.whole.certificates(
            W, columns, C, ledger.levels[batch], points, self._held.view(np.uint8)
        )
        objectives = np.maximum(points[:, 0], 0) + penalties
        # The gap forgave each correlation its rounding error.
        hidden = points[:, 3] * (np.abs(W).sum(axis=1) @ design.norms[columns])
        gaps += hidden * (hidden > _NEGLIGIBLE * objectives)
        ledger.objectives[batch] = objectives
        ledger.gaps[batch] = np.minimum(gaps, objectives)
        return C

    def _is_clear(self, pulls: Floats, i: int) -> bool:
        return not self._n_missed[i]

    def _tighten(self, i: int) -> bool:
        self._retried[i] = True
        self.ledger.epochs[i] -= 1  # The step that must follow is counted.
        return super()._tighten(i) and not self._stuck[i]

    def _abandon(self) -> None:
        self.n_solved = self.done
        super()._abandon()
