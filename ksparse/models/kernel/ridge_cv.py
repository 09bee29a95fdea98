"""Kernel ridge regression with alpha, and perhaps gamma, chosen by validation."""

from __future__ import annotations

from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Folds, Indices, SamplesLike, TargetsLike
from ..._core.arguments import check_flags
from ..._core.deadline import Deadline
from ..._core.estimator import all_or_nothing
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.progress import Progress
from ..._core.targets import check_real_target
from ..._core.threads import Team
from ...solvers.stopping import Limits
from ..common.folds import CrossValidation, make_folds
from ..common.grids import build_grid
from ..common.low_rank_search import PenaltySearch, gamma_settings, search_data
from ..common.scores import choose
from ..common.tuned import settings_of
from .ridge import BaseRidge, KernelRidge, RidgeProblem


def _squared_errors(model: Any, X: Any, y: Floats, sample_weight: Any = None) -> Any:
    return np.average(np.square(model.predict(X) - y), 0, sample_weight)


@public_fields()
class KernelRidgeCV(BaseRidge):
    """`KernelRidge` at the alpha with the least leave-one-out squared error.

    One eigendecomposition gives the exact errors for all of `alphas`. A row is left out
    with all of its weight.

    The rest is as in `KernelRidge`.

    Parameters
    ----------
    alphas : list of float
        The strengths to try.
    cv
        Folds to use instead, or how many. Where `rank` has the rows streamed, None is 5
        random folds.
    alpha_per_target : bool
        Give each column of y its own choice.
    gammas : int, list of float or None
        Values of the kernel's gamma to try too, or how many from 1/16 to 16 times its own.
        For a name without `gamma`, that is "scale".
    max_time
        Seconds. If they are too few, each fit is to the largest random sample that there
        was time for, and late folds are left out. The closing pass is the fit to 32
        samples, and with `cv` another that predicts one fold.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The choice.
    mse_path_ : ndarray of shape (n_alphas,)
        The weighted mean of the squared errors, by gamma if there are `gammas`, by alpha,
        and then by target.
    best_score_
        Minus that error at `alpha_`.
    gamma_ : float
        With `gammas`, the choice.
    gammas_ : ndarray of shape (n_gammas,)
        And those that were tried.
    dual_coef_, X_fit_, intercept_, kernel_, objective_, dual_gap_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.KernelRidgeCV(kernel="rbf", gammas=3).fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    alphas: int | ArrayLike = (0.1, 1.0, 10.0)
    _: KW_ONLY
    fit_intercept: bool = False
    cv: Folds = None
    alpha_per_target: bool = False
    gammas: int | ArrayLike | None = None
    tol: float = 1e-4

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        limits = Limits(deadline=Deadline(self.max_time))
        check_flags(alpha_per_target=self.alpha_per_target)
        grid = build_grid("alphas", self.alphas, above=0)
        for name in "gamma_", "gammas_":  # Of an earlier fit.
            vars(self).pop(name, None)
        base = self._twin(KernelRidge)
        if self.gammas is None and not base._streams(X):
            self._search_alphas(grid, X, y, sample_weight, groups)
            return self
        with self._team() as team:
            check = partial(check_real_target, multi_output=True)
            data = search_data(base, X, y, sample_weight, check, team)
            values = (
                {}
                if self.gammas is None
                else gamma_settings(base, self.gammas, data.X, data.weights)
            )
            settings = settings_of(values)
            if data.rows is None:
                best, errors = self._search_each(
                    settings, limits.deadline, X, y, sample_weight, groups
                )
            else:
                search = PenaltySearch(
                    base, "alpha", grid.tolist(), _squared_errors, data, data.y[0].size
                )
                folds, name = data.folds(self.cv, groups, False), type(self).__name__
                tables = search.run(
                    settings, folds, limits, team.size, name, self.verbose
                )
                best, errors = self._refit(
                    grid, settings, tables[..., :-2], limits.deadline
                )
                best.fit(X, y, sample_weight)
        self._forget_functions()
        vars(self).pop("feature_names_in_", None)
        vars(self).update(
            {k: v for k, v in vars(best).items() if k not in best._defaults()}
        )
        self.mse_path_ = errors if values else errors[0]
        if values:
            self.gamma_, self.gammas_ = (
                float(self.kernel_.gamma),
                np.array(*values.values()),
            )
        return self

    def _twin(self, kind: type[BaseRidge]) -> Any:
        """An unfitted model of that kind, with the arguments that this one has too."""
        names = self._defaults().keys() & kind()._defaults().keys()
        own = {name: getattr(self, name) for name in names}
        return kind(**own | {"kernel": deepcopy(self.kernel)})

    def _search_each(
        self, settings: list[dict[str, Any]], deadline: Deadline, *data: Any
    ) -> tuple[Any, Floats]:
        """The best of a whole search at each setting, and all their errors."""
        best, errors = None, []
        with Progress(type(self).__name__, len(settings), self.verbose) as progress:
            for k, setting in enumerate(settings):
                seconds = max(0, deadline.seconds_left) / (len(settings) - k)
                model = self._twin(KernelRidgeCV)
                model.set_params(
                    gammas=None, max_time=seconds, verbose=False, **setting
                )
                errors.append(model.fit(*data).mse_path_)
                if best is None or np.mean(model.best_score_) > np.mean(
                    best.best_score_
                ):
                    best = model
                progress.advance()
        return best, np.array(errors)

    def _refit(
        self,
        grid: Floats,
        settings: list[dict[str, Any]],
        tables: Floats,
        deadline: Deadline,
    ) -> tuple[Any, Floats]:
        """The model to fit, and the mean errors, from those by setting, fold, alpha and target."""
        n_scored = np.count_nonzero(~np.isnan(tables), axis=1)
        errors = np.where(
            n_scored == n_scored.max(),
            np.nansum(tables, axis=1) / n_scored.max(),
            np.nan,
        )
        by_alpha = np.nan_to_num(errors, nan=np.inf)
        least = (
            by_alpha.min(axis=1).mean(axis=1)
            if self.alpha_per_target
            else by_alpha.mean(axis=2).min(axis=1)
        )
        best = int(least.argmin())
        model = self._twin(KernelRidge).set_params(
            alpha=self._choose(grid, errors[best]),
            max_time=max(0, deadline.seconds_left),
            **settings[best],
        )
        return model, errors[..., 0] if errors.shape[-1] == 1 else errors

    def _search_alphas(
        self, grid: Floats, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> None:
        with self._posed(X, y, sample_weight) as (problem, team, limits):
            Y, weights = problem.Y, problem.weights
            if np.count_nonzero(weights) < 2:
                raise ValueError(
                    "validation needs 2 samples with weight, and X has 1 sample"
                )
            if self.cv is None and groups is None:
                require_memory(
                    24 * Y.size * len(grid), "the errors for all alphas", "use fewer"
                )
                solve = partial(self._leave_one_out, problem, grid, team)
            else:
                X, name = problem.space.X, type(self).__name__
                folds = make_folds(self.cv, X, Y[:, 0], groups, weights, False)
                # One at a time, since each may hold three n x n matrices.
                search = CrossValidation(
                    RidgeProblem.score, problem, limits, team.size, 1
                )
                (sums,) = search.run([grid], folds, name, False)
                scored = np.flatnonzero(~np.isnan(sums).all(axis=(1, 2)))
                total = sum(weights[folds[k][1]].sum() for k in scored)
                alphas = self._choose(grid, sums[scored].sum(axis=0) / total)
                solve = partial(self._fit_rows, problem, alphas, team)
            self._fit_in_time(solve, np.flatnonzero(weights), limits)

    @all_or_nothing
    def _leave_one_out(
        self, problem: RidgeProblem, grid: Floats, team: Team, sample: Indices
    ) -> None:
        """Choose alpha and solve, from one decomposition of the sample's system."""
        form, rows = problem.form(problem.weights, sample, grid.min(), team, once=False)
        squares, s = form.left_out(grid, problem.Y[rows]) ** 2, problem.weights[rows]
        errors = np.tensordot(s / s.sum(), squares, 1).T
        self._solve(problem, form, rows, self._choose(grid, errors))

    def _choose(self, grid: Floats, errors: Floats) -> Floats:
        """Record the choice from errors by alpha and target. Returns each target's alpha."""
        n_targets = errors.shape[1]
        self.mse_path_ = errors[:, 0] if n_targets == 1 else errors
        errors = np.where(np.isnan(errors), np.inf, errors)
        if self.alpha_per_target and n_targets > 1:
            best: Any = [choose(column[:, None], grid, False) for column in errors.T]
        else:
            best, errors = choose(errors, grid, False), errors.mean(axis=1)
        self.alpha_, self.best_score_ = grid[best], -errors.min(axis=0)
        return np.broadcast_to(self.alpha_, n_targets)
