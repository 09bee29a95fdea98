"""What the models fitted by descent share: the penalty's path, one fit, and the search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory, thread_count
from ..._core.threads import Team, slices, team_of
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.sparse.homotopy import first_knot
from ...solvers.sparse.lasso import solve_lasso
from ...solvers.sparse.path_driver import SparsePath
from ...solvers.sparse.targets import TargetFits, solve_on_shared_gram
from ...solvers.stopping import Limits, worst
from ..common.convergence import check_limits
from ..common.folds import CrossValidation, Fold, Scored, make_folds
from ..common.grids import build_grid, falling_alphas
from ..common.linear_path import LinearPath
from ..common.scores import choose_on_grids
from .base import LinearRegressor, RegressionData, spread
from .selecting import KeepsPath
from .storing import ROUNDING_ADVICE, round_path, warn_if_inexact

_ROWS_AT_ONCE = 8192  # Of a test fold, whose predictions have a column for each alpha.


def descent_limits(tol: Any, max_iter: Any, max_time: Any, selection: Any) -> Limits:
    check_choice("selection", selection, ("cyclic", "random"))
    return check_limits(tol, max_iter, max_time)


def check_l1_ratio(value: Any) -> float:
    return check_real("l1_ratio", value, at_least=0, at_most=1)


def proximal_path(
    solver: ProximalSolver, alphas: Floats, limits: Limits, total: float
) -> SparsePath:
    """As descent would give it, for a solver whose objective is divided by the total weight."""
    fits = solver.path(alphas, limits)
    return SparsePath(
        np.arange(len(fits[0].W)),
        np.vstack([fit.W.T for fit in fits]),
        total * np.array([fit.objective for fit in fits]),
        total * np.array([fit.gap for fit in fits]),
        np.array([fit.outcome.n_steps for fit in fits]),
        worst(fit.outcome for fit in fits).scaled(total),
    )


@dataclass(frozen=True)
class Descent:
    """The elastic net on some data, which turns alphas into the solver's penalties."""

    data: RegressionData
    l1_ratio: float

    def solve(
        self,
        design: Design,
        alphas: Floats,
        limits: Limits,
        start: Floats | None = None,
    ) -> SparsePath:
        l1, l2 = self.penalties(design, alphas)
        return solve_lasso(design, self.data.weighting, l1, l2, limits, start)

    def penalties(self, design: Design, alphas: Floats) -> Floats:
        """A row of the solver's l1, and one of its l2."""
        return np.outer([self.l1_ratio, 1 - self.l1_ratio], alphas * design.total)

    def largest_alpha(self, design: Design) -> float:
        if self.l1_ratio == 0:
            raise ValueError("l1_ratio=0 has no largest alpha: pass a list as alphas")
        return self._first_level(design) / (design.total * self.l1_ratio)

    def _first_level(self, design: Design) -> float:
        return first_knot(design, self.data.weighting)[3]

    def grid(self, design: Design, alphas: Any, eps: Any) -> Floats:
        return falling_alphas(
            alphas, eps, lambda: self.largest_alpha(design), at_least=0
        )

    def largest_on(self, team: Team) -> float:
        return self.largest_alpha(self.data.design(team))

    def path_on(
        self, factors: Array, alphas: Floats, limits: Limits, team: Team
    ) -> LinearPath:
        """With a factor on each sample's weight, as for a fold."""
        design = self.data.design(team, self.data.weights * factors)
        return self.linear_path(design, self.solve(design, alphas, limits))

    def linear_path(self, design: Design, path: SparsePath) -> LinearPath:
        y, total = self.data.y, design.total
        shape = len(path.gaps), y[0].size
        intercepts = design.intercepts(path.columns, path.W).reshape(shape)
        if y.ndim == 2:
            intercepts = intercepts - design.y_mean + design.targets(y)[1]
        return LinearPath(
            path.columns,
            design.in_given_units(path.columns, path.W).reshape(
                *shape, len(path.columns)
            ),
            intercepts,
            path.objectives / total,
            path.gaps / total,
            path.epochs,
            path.outcome.scaled(1 / total),
        )

    def path(
        self,
        alphas: Any,
        eps: Any,
        limits: Limits,
        n_jobs: Any,
        verbose: bool | int,
        start: Floats | None = None,
    ) -> tuple[Floats, Floats, Floats, Floats, list[int]]:
        """The alphas, the coefficients as columns, the intercepts, the gaps, the epochs."""
        p = self.data.X.shape[1]
        with team_of(thread_count(n_jobs)) as team:
            design = self.data.design(team)
            grid = self.grid(design, alphas, eps)
            what = f"a path of {p} x {len(grid)} coefficients"
            require_memory(8 * p * len(grid), what, "use fewer alphas")
            with limits.reporting("path", len(grid), verbose) as limits:
                start = None if start is None else design.in_own_units(start)
                path = self.solve(design, grid, limits, start)
            path, intercepts = round_path(
                design, path, limits, self.data.dtype, intercept_type=float
            )
        warn_if_inexact("The path", path.outcome.scaled(1 / design.total))
        coefs = spread(path.columns, path.W, p, self.data.dtype)
        return grid, coefs, intercepts, path.gaps / design.total, path.epochs.tolist()


class DescentModel(LinearRegressor):
    """Fits one alpha, for `ElasticNet` and for the end of cross-validation."""

    objective_: Any
    dual_gap_: Any
    n_iter_: Any

    def _fit_alpha(
        self,
        descent: Descent,
        alpha: float,
        limits: Limits,
        starts: Floats | None = None,
        verbose: bool | int = False,
    ) -> None:
        name, data, outcomes = type(self).__name__, descent.data, []
        n_targets, fits = data.y[0].size, None
        with self._team() as team, limits.reporting(name, n_targets, verbose) as limits:
            first = data.design(team)
            if n_targets > 1 and starts is None and data.dtype is np.float64:
                l1, l2 = descent.penalties(first, np.array([alpha]))[:, 0]
                fits = solve_on_shared_gram(
                    first, data.y, data.weighting, l1, l2, limits
                )
            fits = fits or TargetFits.unsolved(n_targets, first.n_columns)
            limits.progress.advance(int(fits.is_solved.sum()))
            for k in np.flatnonzero(~fits.is_solved).tolist():
                design = first.with_target(data.y[:, k]) if k else first
                start = None if starts is None else design.in_own_units(starts[k])
                path = descent.solve(design, np.array([alpha]), limits, start)
                path, intercepts = round_path(design, path, limits, data.dtype)
                outcomes.append(path.outcome.scaled(1 / design.total))
                fits.enter(k, path, intercepts[0])
        warn_if_inexact(name, worst(outcomes))
        by_target = {
            "coef_": fits.W,
            "intercept_": fits.intercepts,
            "objective_": (fits.objectives / first.total).tolist(),
            "dual_gap_": (fits.gaps / first.total).tolist(),
            "n_iter_": fits.epochs.tolist(),
        }
        self._set_by_target(data, by_target)


def _test_errors(
    descents: Sequence[Descent],
    setting: tuple[int, Floats],
    fold: Fold,
    limits: Limits,
    team: Team,
) -> Scored:
    """One fold's mean squared error at each alpha, for one of the penalties."""
    (index, alphas), (train, test) = setting, fold
    data = descents[index].data
    factors, total = np.bincount(train, minlength=len(data.y)), np.zeros(len(alphas))
    path = descents[index].path_on(factors, alphas, limits, team)
    k, Y = path.W.shape[1], data.y.reshape(len(data.y), 1, -1)
    W = path.W.reshape(len(alphas) * k, len(path.columns))
    for rows in (test[part] for part in slices(len(test), 1 + _ROWS_AT_ONCE // k)):
        scores = (data.X[np.ix_(rows, path.columns)] @ W.T).reshape(len(rows), -1, k)
        total += data.weights[rows] @ ((scores + path.intercepts - Y[rows]) ** 2).mean(
            axis=2
        )
    return total / data.weights[test].sum(), path.outcome


class DescentSearch(KeepsPath, DescentModel):
    l1_ratio: Any
    alphas: Any
    eps: float
    cv: Any
    one_standard_error: bool

    def _search_ratios(
        self, kind: type[Descent], data: RegressionData, limits: Limits, groups: Any
    ) -> None:
        """`_search`, with a penalty for each `l1_ratio`."""
        ratios = build_grid("l1_ratio", self.l1_ratio, at_least=0, at_most=1).tolist()
        best = self._search([kind(data, ratio) for ratio in ratios], limits, groups)
        if "l1_ratio" in self._defaults():
            self.l1_ratio_ = best.l1_ratio

    def _search(
        self, descents: Sequence[Descent], limits: Limits, groups: Any
    ) -> Descent:
        """Choose among the alphas and the penalties, fit there, and return the penalty."""
        check_flags(one_standard_error=self.one_standard_error)
        data, n_threads = descents[0].data, thread_count(self.n_jobs)
        folds = make_folds(
            self.cv, data.X, data.y, groups, data.weights, stratify=False
        )
        with team_of(n_threads) as team:
            design = data.design(team)
            grids = [each.grid(design, self.alphas, self.eps) for each in descents]
        del design  # It may hold a copy of X.
        runner = CrossValidation(_test_errors, descents, limits, n_threads)
        settings, name = list(enumerate(grids)), type(self).__name__
        errors = runner.run(settings, folds, name, self.verbose, ROUNDING_ADVICE)
        table = errors.transpose(0, 2, 1)
        best, row = choose_on_grids(table, grids, self.one_standard_error)
        self.alpha_ = float(grids[best][row])
        several = len(descents) > 1 and np.ndim(self.alphas) == 0
        self.alphas_ = np.array(grids) if several else grids[0]
        self.mse_path_ = np.squeeze(table)
        self._fit_alpha(descents[best], self.alpha_, limits)
        self._keep_path(descents[best], grids[best], limits)
        return descents[best]

    def _keep_path(self, descent: Descent, alphas: Floats, limits: Limits) -> None:
        """It comes last, so that a limit takes nothing from the fit itself."""
        self._path = alphas[:0], np.arange(0), np.zeros((0, descent.data.y[0].size, 0))
        if not limits.deadline.passed:
            with self._team() as team:
                path = descent.path_on(
                    np.ones(len(descent.data.y)), alphas, limits, team
                )
            n_solved = np.count_nonzero(np.logical_and.accumulate(path.gaps < np.inf))
            used = path.W.any(axis=(0, 1))
            self._path = (
                alphas[:n_solved],
                path.columns[used],
                path.W[:n_solved, :, used],
            )
