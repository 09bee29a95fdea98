"""Kernel ridge regression, and its choice of alpha by leave-one-out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.arguments import check_flags
from ..._core.estimator import Regressor, all_or_nothing
from ..._core.exceptions import warn
from ..._core.machine import require_memory
from ..._core.stored import public
from ..._core.targets import check_real_target
from ..._core.threads import Team, map_tasks, team_of
from ..._core.validation import as_floats, check_sample_weight, check_weights, count
from ...solvers.kernel.ridge import DualRidge, PrimalRidge
from ..common.folds import Fold, make_folds, weights_on
from ..common.grids import build_grid
from ..common.kernel_model import looks_definite
from .base import ExpansionModel
from .pairwise import PairwiseArguments
from .space import Space


@dataclass(frozen=True)
class _RidgeProblem:
    space: Space
    origin: Floats | None  # Subtracted from the features. None is the dual form.
    Y: Floats
    weights: Floats
    intercept: bool

    def form(
        self, weights: Floats, team: Team
    ) -> tuple[PrimalRidge | DualRidge, Indices]:
        """The system for these weights, and the rows of Y that it takes."""
        if self.origin is not None:
            form = PrimalRidge(self.space.Z, self.origin, weights, self.intercept, team)
            return form, np.arange(len(weights))
        rows = np.flatnonzero(weights)
        return DualRidge(
            self.space.gram, rows, weights[rows], self.intercept, team
        ), rows

    def fold_errors(self, task: tuple[Fold, Floats, int]) -> Floats:
        """The weighted sums of the squared test errors, by alpha and target."""
        (train, test), alphas, n_threads = task
        errors = []
        with team_of(n_threads) as team:
            form, rows = self.form(weights_on(train, self.weights), team)
            for fit in form.path(alphas, self.Y[rows]):
                if self.origin is None:
                    fitted = self.space.gram.combine(rows, fit.coefficients, test, team)
                    residuals: Floats = self.Y[test] - fitted - fit.intercepts
                else:
                    residuals = fit.residuals[test]
                errors.append(self.weights[test] @ residuals**2)
        return np.array(errors)


class _Ridge(PairwiseArguments, ExpansionModel, Regressor):
    fit_intercept: bool
    dual_coef_: Floats

    @contextmanager
    def _posed(
        self, X: Any, y: Any, sample_weight: Any
    ) -> Iterator[tuple[_RidgeProblem, Team]]:
        """The problem, and then the fitted state that needs the data as it was given."""
        check_flags(fit_intercept=self.fit_intercept)
        X, intercept = self._check_training_data(X), bool(self.fit_intercept)
        y = check_real_target(y, count(X), multi_output=True)
        if not np.abs(y).max() < 1e140:
            raise ValueError("y is too large to square: scale y")
        weights = check_sample_weight(sample_weight, len(y))
        with self._working() as (team, progress):
            space = self._space(X, weights, team, progress, centre=intercept)
            origin = None
            width = np.inf if space.Z is None else space.Z.shape[1]
            if space.factor or width <= np.count_nonzero(weights):
                origin = space.centre_factor(weights)
            Y = y.reshape(len(y), -1)
            yield _RidgeProblem(space, origin, Y, weights, intercept), team
        if self._form == "weights":
            self.X_fit_ = X
        if y.ndim == 1:
            self.dual_coef_, self.intercept_ = self.dual_coef_[:, 0], self.intercept_[0]

    def _solve(
        self,
        problem: _RidgeProblem,
        form: PrimalRidge | DualRidge,
        rows: Indices,
        alphas: Floats,
    ) -> None:
        """With an alpha for each target."""
        space, Y = problem.space, problem.Y
        W, b = np.empty((form.size, len(alphas))), np.empty(len(alphas))
        dual: Floats = np.zeros(Y.shape)
        self.objective_, self.dual_gap_ = 0.0, 0.0
        for alpha in np.unique(alphas).tolist():
            some = np.flatnonzero(alphas == alpha)
            fit = form.solve(alpha, Y[np.ix_(rows, some)])
            W[:, some], b[some] = fit.coefficients, fit.intercepts
            dual[np.ix_(rows, some)] = form.dual_coefficients(alpha, fit)
            self.objective_ += float(fit.objectives.sum())
            self.dual_gap_ += float(fit.gaps.sum())
        if isinstance(form, PrimalRidge):
            self._keep_weights(space, W, b)
        else:
            self._keep_expansion(space, np.arange(len(Y)), dual, b)
        if self._form == "expansion":
            dual = self._factors
        elif space.factor:  # Of the linear kernel, on rows that may have been centred.
            A = space.factor.coefficients(W)
            shares = problem.weights / problem.weights.sum() * problem.intercept
            dual = -np.outer(shares, A.sum(axis=0))
            dual[space.factor.pivots] += A
        self.dual_coef_ = dual
        self.intercept_ = self._offsets
        if not looks_definite(space.gram, rows):
            self.dual_gap_ = np.inf
        if form.singular:
            warn(
                "The kernel matrix plus alpha is singular to rounding, so the fit is the "
                "least-squares solution of least norm: raise alpha, or scale X"
            )

    def predict(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@public()
class KernelRidge(_Ridge):
    """Minimise sum_i weight_i (y_i - f(x_i) - b)^2 + alpha |f|^2 for each column of y.

    The linear kernel is solved in the primal when X has more rows than columns.

    Parameters
    ----------
    alpha : a number, or one for each target.
    gamma : None is 1 / n_features.
    fit_intercept : whether there is a b, which is not penalised.
    rank : replace the kernel by an `IncompleteCholesky` factor of this rank, whose
        pivots `random_state` draws. Time and memory are then linear in the samples.

    Attributes
    ----------
    dual_coef_, X_fit_ : f is the sum of `dual_coef_[i] k(X_fit_[i], x)`.
    objective_, dual_gap_ : the objective summed over the targets, and a bound on how
        far that is above its minimum.
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: Any = None,
        fit_intercept: bool = False,
        rank: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = as_floats(self.alpha, "alpha")
        alpha = given.item() if given.size == 1 else given
        with self._posed(X, y, sample_weight) as (problem, team):
            alphas = check_weights(alpha, "alpha", problem.Y.shape[1], "target")
            self._solve(problem, *problem.form(problem.weights, team), alphas)
        return self


@public()
class KernelRidgeCV(_Ridge):
    """`KernelRidge` at the alpha with the least leave-one-out squared error.

    One eigendecomposition gives the exact errors for all of `alphas`. A row is left out
    with all of its weight. `cv` asks for folds instead: their number, a splitter, or
    (train, test) pairs. With `alpha_per_target`, each column of y has its own choice.

    Attributes
    ----------
    alpha_ : the choice.
    mse_path_ : the weighted mean of the squared errors, by alpha and then by target.
    best_score_ : minus that error at `alpha_`.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: Any = None,
        fit_intercept: bool = False,
        cv: Any = None,
        alpha_per_target: bool = False,
        rank: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.alpha_per_target = alpha_per_target
        self.rank = rank
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        check_flags(alpha_per_target=self.alpha_per_target)
        grid = build_grid("alphas", self.alphas, above=0)
        with self._posed(X, y, sample_weight) as (problem, team):
            Y, weights = problem.Y, problem.weights
            if np.count_nonzero(weights) < 2:
                raise ValueError(
                    "validation needs 2 samples with weight, and X has 1 sample"
                )
            form, rows = problem.form(weights, team)
            if self.cv is None and groups is None:
                require_memory(
                    24 * Y.size * len(grid), "the errors for all alphas", "use fewer"
                )
                squares = form.left_out(grid, Y[rows]) ** 2
                errors = np.tensordot(weights[rows] / weights.sum(), squares, 1).T
            else:
                folds = make_folds(
                    self.cv, problem.space.X, Y[:, 0], groups, weights, False
                )
                tasks = [(fold, grid, team.size) for fold in folds]
                # One at a time, since each may hold three n x n matrices.
                sums = np.sum(
                    map_tasks(_RidgeProblem.fold_errors, problem, tasks, 1), axis=0
                )
                errors = sums / sum(weights[test].sum() for _, test in folds)
            self._choose(grid, errors)
            self._solve(problem, form, rows, np.broadcast_to(self.alpha_, Y.shape[1]))
        return self

    def _choose(self, grid: Floats, errors: Floats) -> None:
        single = errors.shape[1] == 1
        self.mse_path_ = errors[:, 0] if single else errors
        errors = np.where(np.isnan(errors), np.inf, errors)
        errors = errors if self.alpha_per_target and not single else errors.mean(axis=1)
        self.alpha_, self.best_score_ = grid[errors.argmin(axis=0)], -errors.min(axis=0)
