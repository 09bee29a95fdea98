"""Kernel ridge regression, and its choice of alpha by leave-one-out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.arguments import check_flags
from ..._core.deadline import Deadline
from ..._core.estimator import Regressor, all_or_nothing
from ..._core.exceptions import warn
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_real_target
from ..._core.threads import Team
from ..._core.validation import as_floats, check_sample_weight, check_weights, count
from ...solvers.kernel.ridge import DualRidge, PrimalRidge, affords_copies
from ...solvers.kernel.turned_ridge import TurnedRidge
from ...solvers.linalg.cutoff import fit_in_time
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..common.folds import CrossValidation, Fold, Scored, make_folds, weights_on
from ..common.grids import build_grid
from ..common.kernel_model import looks_definite
from ..common.scores import choose
from .base import ExpansionModel
from .pairwise import PairwiseModel
from .space import Space

_USEFUL_GAP = 1e-2  # Of the objective. If rounding leaves more in doubt, it warns.
_NO_LOSS = 1e-14  # Of the objective at 0. A gap under this is that of an exact fit.
_SINGULAR = "kernel matrix plus alpha is singular to rounding"


@dataclass(frozen=True)
class _RidgeProblem:
    space: Space
    origin: Floats | None  # Subtracted from the features. None is the dual form.
    Y: Floats
    weights: Floats
    intercept: bool

    def form(
        self, weights: Floats, sample: Indices, alpha: float, team: Team, test: Any = ()
    ) -> tuple[PrimalRidge | DualRidge, Indices]:
        """The system for a sample of the rows with weight, and the rows of Y that it takes.

        It is to be solved at `alpha` and above. A primal system takes the rows `test`
        too, without weight, to give their residuals.
        """
        space, rows = self.space, np.arange(len(weights))
        whole = len(sample) == np.count_nonzero(weights)
        if not whole:
            rows = np.union1d(sample, test).astype(np.intp)
        s = weights_on(sample, weights)[rows]
        form: PrimalRidge | DualRidge
        if self.origin is None or (len(sample) < space.width and not whole):
            form = DualRidge(space.gram, sample, weights[sample], self.intercept, team)
        else:
            form = PrimalRidge(
                space.features(rows), self.origin, s, self.intercept, team
            )
        if space.Z is not None and not form.is_firm(alpha) and affords_copies(space.Z):
            origin = np.zeros(space.Z.shape[1]) if self.origin is None else self.origin
            turned = TurnedRidge(space.features(rows), origin, s, self.intercept, team)
            # Without a penalty, it would fit the rounding errors of dependent columns.
            form = turned if alpha or turned.has_full_rank else form
        return form, sample if isinstance(form, DualRidge) else rows

    def score(self, alphas: Floats, fold: Fold, limits: Limits, team: Team) -> Scored:
        """The weighted sums of the squared test errors, by alpha and target."""
        weights, test = weights_on(fold[0], self.weights), fold[1]

        def errors_from(sample: Indices) -> Floats:
            form, rows = self.form(weights, sample, alphas.min(), team, test)
            errors = []
            for fit in form.path(alphas, self.Y[rows]):
                if isinstance(form, DualRidge):
                    fitted = self.space.gram.combine(rows, fit.coefficients, test, team)
                    residuals: Floats = self.Y[test] - fitted - fit.intercepts
                else:
                    residuals = fit.residuals[rows.searchsorted(test)]
                errors.append(self.weights[test] @ residuals**2)
            return np.array(errors)

        return fit_in_time(errors_from, np.flatnonzero(weights), limits.deadline)


class _Ridge(PairwiseModel, ExpansionModel, Regressor):
    dual_coef_: Floats
    objective_: float
    dual_gap_: float
    _traits = ("multi_output",)

    @contextmanager
    def _posed(
        self, X: Any, y: Any, sample_weight: Any
    ) -> Iterator[tuple[_RidgeProblem, Team, Limits]]:
        """Yield the problem, and then set what depends on the data as it was given."""
        limits = Limits(deadline=Deadline(self.max_time))
        check_flags(fit_intercept=self.fit_intercept)
        X, intercept = self._check_training_data(X), bool(self.fit_intercept)
        y = check_real_target(y, count(X), multi_output=True)
        if not np.abs(y).max() < 1e140:
            raise ValueError("y is too large to square: scale y")
        weights = check_sample_weight(sample_weight, len(y))
        with self._working(X, weights, limits, centre=intercept) as (space, team, _):
            origin = None
            if space.factor or space.width <= np.count_nonzero(weights):
                origin = space.centre_factor(weights)
            Y = y.reshape(len(y), -1)
            yield _RidgeProblem(space, origin, Y, weights, intercept), team, limits
        if self._form == "weights":
            self.X_fit_ = X
        if y.ndim == 1:
            vars(self)["dual_coef_"] = self.dual_coef_[:, 0]
            self.intercept_ = self.intercept_[0]

    @all_or_nothing
    def _fit_rows(
        self, problem: _RidgeProblem, alphas: Floats, team: Team, sample: Indices
    ) -> None:
        form, rows = problem.form(problem.weights, sample, alphas.min(), team)
        self._solve(problem, form, rows, alphas)

    def _solve(
        self,
        problem: _RidgeProblem,
        form: PrimalRidge | DualRidge,
        rows: Indices,
        alphas: Floats,
    ) -> None:
        """Solve the ridge problem, with one alpha for each target, and keep the fit."""
        space, Y = problem.space, problem.Y
        size = int(space.width) if isinstance(form, PrimalRidge) else len(rows)
        W, b = np.empty((size, len(alphas))), np.empty(len(alphas))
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
        elif space.factor and isinstance(form, PrimalRidge):
            # The kernel is linear, and the rows may have been centred.
            A = space.factor.coefficients(W)
            dual = np.zeros(Y.shape)
            if problem.intercept:
                dual -= np.outer(problem.weights / problem.weights.sum(), A.sum(axis=0))
            dual[space.factor.pivots] += A
        vars(self)["dual_coef_"] = dual
        self.intercept_ = self._offsets
        whole = len(rows) >= np.count_nonzero(problem.weights)
        bounded = whole and looks_definite(space.gram, rows)
        self.dual_gap_ = space.gap(self.dual_gap_) if bounded else np.inf
        self._warn_of_rounding(problem, form.singular, bool(alphas.all()))

    def _warn_of_rounding(
        self, problem: _RidgeProblem, singular: bool, penalised: bool
    ) -> None:
        Y, s = problem.Y, problem.weights
        levels = np.average(Y, 0, s) if problem.intercept else 0
        at_zero = float((s @ (Y - levels) ** 2).sum())
        goal = max(_USEFUL_GAP * self.objective_, _NO_LOSS * at_zero)
        # Without a penalty, a singular system has no better bound than its objective.
        if 0 < goal < self.dual_gap_ < np.inf and (penalised or not singular):
            outcome = Outcome(Stop.ROUNDING, 0, self.dual_gap_, goal)
            advice = {Stop.ROUNDING: f"the {_SINGULAR}, so raise alpha"}
            warn_if_short(type(self).__name__, outcome, advice)
        elif singular:
            warn(
                f"The {_SINGULAR}, so the fit is the least-squares solution of least "
                "norm: raise alpha"
            )

    def __setattr__(self, name: str, value: Any) -> None:
        # A linear fit predicts from weights, which must follow the user's coefficients.
        if name == "dual_coef_" and self._form == "weights":
            self._factors = (self.X_fit_.T @ value).reshape(self._factors.shape)
        super().__setattr__(name, value)

    def _shown_factors(self) -> Floats:
        if self._form == "expansion":
            return np.asarray(self.dual_coef_)  # It has a column for each target.
        return super()._shown_factors()

    def predict(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores


@public_fields()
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
    max_time : seconds. If they are too few, the model is the exact fit to the largest
        random sample that there was time for. `objective_` is then that sample's, and
        `dual_gap_` is infinite. The closing pass is the fit to 32 samples.

    Attributes
    ----------
    dual_coef_, X_fit_ : f is the sum of `dual_coef_[i] k(X_fit_[i], x)`.
    objective_, dual_gap_ : the objective summed over the targets, and a bound on how
        far that is above its minimum.
    """

    alpha: Any = 1
    _: KW_ONLY
    fit_intercept: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = as_floats(self.alpha, "alpha")
        alpha = given.item() if given.size == 1 else given
        with self._posed(X, y, sample_weight) as (problem, team, limits):
            alphas = check_weights(alpha, "alpha", problem.Y.shape[1], "target")
            solve = partial(self._fit_rows, problem, alphas, team)
            self._fit_in_time(solve, np.flatnonzero(problem.weights), limits)
        return self


@public_fields()
class KernelRidgeCV(_Ridge):
    """`KernelRidge` at the alpha with the least leave-one-out squared error.

    One eigendecomposition gives the exact errors for all of `alphas`. A row is left out
    with all of its weight. `cv` asks for folds instead: their number, a splitter, or
    (train, test) pairs. With `alpha_per_target`, each column of y has its own choice.

    If `max_time` seconds are too few, each fit is to the largest random sample that there
    was time for, as in `KernelRidge`, and late folds are left out. The closing pass is the
    fit to 32 samples, and with `cv` another that predicts one fold.

    Attributes
    ----------
    alpha_ : the choice.
    mse_path_ : the weighted mean of the squared errors, by alpha and then by target.
    best_score_ : minus that error at `alpha_`.
    """

    alphas: Any = (0.1, 1.0, 10.0)
    _: KW_ONLY
    fit_intercept: bool = False
    cv: Any = None
    alpha_per_target: bool = False

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        check_flags(alpha_per_target=self.alpha_per_target)
        grid = build_grid("alphas", self.alphas, above=0)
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
                    _RidgeProblem.score, problem, limits, team.size, 1
                )
                (sums,) = search.run([grid], folds, name, False)
                scored = np.flatnonzero(~np.isnan(sums).all(axis=(1, 2)))
                total = sum(weights[folds[k][1]].sum() for k in scored)
                alphas = self._choose(grid, sums[scored].sum(axis=0) / total)
                solve = partial(self._fit_rows, problem, alphas, team)
            self._fit_in_time(solve, np.flatnonzero(weights), limits)
        return self

    @all_or_nothing
    def _leave_one_out(
        self, problem: _RidgeProblem, grid: Floats, team: Team, sample: Indices
    ) -> None:
        """Choose alpha and solve, from one decomposition of the sample's system."""
        form, rows = problem.form(problem.weights, sample, grid.min(), team)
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
