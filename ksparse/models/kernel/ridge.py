"""Kernel ridge regression."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Indices, SamplesLike, TargetsLike
from ..._core.arguments import check_flags, check_real
from ..._core.blocks import RowBlock
from ..._core.blockwise import blockwise
from ..._core.cluster import is_dask_array
from ..._core.deadline import Deadline
from ..._core.estimator import Regressor, all_or_nothing
from ..._core.exceptions import warn
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_real_target
from ..._core.threads import Team
from ..._core.validation import as_floats, check_sample_weight, check_weights, count
from ...solvers.kernel.centres import Centres
from ...solvers.kernel.conjugate_ridge import ConjugateRidge, suits_iteration
from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
from ...solvers.kernel.ridge import DualRidge, PrimalRidge, affords_copies
from ...solvers.kernel.terms import Term
from ...solvers.kernel.turned_ridge import TurnedRidge
from ...solvers.linalg.cutoff import fit_in_time
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..common.folds import Fold, Scored, weights_on
from ..common.kernel_model import looks_definite
from ..common.training_rows import TrainingRows
from .base import StreamedExpansion
from .pairwise import PairwiseModel
from .space import Space

_USEFUL_GAP = 1e-2  # Of the objective. If rounding leaves more in doubt, it warns.
_NO_LOSS = 1e-14  # Of the objective at 0. A gap under this is that of an exact fit.
_FEW_ALPHAS = 20  # More are solved from one decomposition.
_MOST_STEPS = 2000  # Of the streamed solver.
_ADVICE = {Stop.STEPS: "raise alpha or tol"}
_SINGULAR = "kernel matrix plus alpha is singular to rounding"


@dataclass(frozen=True)
class RidgeProblem:
    space: Space
    origin: Floats | None  # Subtracted from the features. None is the dual form.
    Y: Floats
    weights: Floats
    intercept: bool
    limits: Limits

    def _dual(
        self, sample: Indices, weights: Floats, alpha: float, team: Team, once: bool
    ) -> DualRidge:
        """Conjugate gradients keep nothing for later, so they suit a system that is used `once`."""
        gram, n_sides = self.space.gram, self.Y.shape[1] + self.intercept
        system = gram, sample, weights[sample], self.intercept, team
        may_iterate = once and self.limits.tol and alpha and self.space.Z is None
        if (
            may_iterate
            and suits_iteration(gram, len(sample), n_sides)
            and looks_definite(gram, sample)
        ):
            return ConjugateRidge(*system, self.limits, alpha)
        return DualRidge(*system)

    def form(
        self,
        weights: Floats,
        sample: Indices,
        alpha: float,
        team: Team,
        test: Any = (),
        once: bool = True,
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
            form = self._dual(sample, weights, alpha, team, once)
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
            form, rows = self.form(
                weights, sample, alphas.min(), team, test, len(alphas) <= _FEW_ALPHAS
            )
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


class BaseRidge(PairwiseModel, StreamedExpansion, Regressor):
    tol: float
    dual_coef_: Floats
    objective_: float
    dual_gap_: float
    _traits = ("multi_output",)
    _TARGETS = "reals"
    _TYPICAL_PASSES = 12

    def _own_limits(self, limits: Limits) -> Limits:
        return replace(
            limits, tol=check_real("tol", self.tol, at_least=0), max_steps=_MOST_STEPS
        )

    @contextmanager
    def _posed(
        self, X: Any, y: Any, sample_weight: Any
    ) -> Iterator[tuple[RidgeProblem, Team, Limits]]:
        """Yield the problem, and then set what depends on the data as it was given."""
        limits = Limits(deadline=Deadline(self.max_time))
        check_flags(fit_intercept=self.fit_intercept)
        X, intercept = self._check_training_data(X), bool(self.fit_intercept)
        y = check_real_target(y, count(X), multi_output=True)
        if not np.abs(y).max() < 1e140:
            raise ValueError("y is too large to square: scale y")
        weights = check_sample_weight(sample_weight, len(y))
        with self._working(X, weights, limits, centre=intercept) as (
            space,
            team,
            shown,
        ):
            origin = None
            if space.factor or space.width <= np.count_nonzero(weights):
                origin = space.centre_factor(weights)
            Y, steps = (
                y.reshape(len(y), -1),
                self._own_limits(Limits(progress=shown.progress)),
            )
            yield (
                RidgeProblem(space, origin, Y, weights, intercept, steps),
                team,
                limits,
            )
        if self._form == "weights":
            self.X_fit_ = X
        if y.ndim == 1:
            vars(self)["dual_coef_"] = self.dual_coef_[:, 0]
            self.intercept_ = self.intercept_[0]

    @all_or_nothing
    def _fit_rows(
        self, problem: RidgeProblem, alphas: Floats, team: Team, sample: Indices
    ) -> None:
        form, rows = problem.form(problem.weights, sample, alphas.min(), team)
        self._solve(problem, form, rows, alphas)

    def _solve(
        self,
        problem: RidgeProblem,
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
        warn_if_short(type(self).__name__, form.outcome, _ADVICE)
        self._warn_of_rounding(problem, form.singular, bool(alphas.all()))

    def _warn_of_rounding(
        self, problem: RidgeProblem, singular: bool, penalised: bool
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

    @blockwise
    def predict(self, X: SamplesLike) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores


@public_fields()
class KernelRidge(BaseRidge):
    """Least squares in a kernel's feature space.

    Minimise sum_i weight_i (y_i - f(x_i) - b)^2 + alpha |f|^2 for each column of y.

    The linear kernel is solved in the primal when X has more rows than columns.

    Parameters
    ----------
    alpha : float or array-like
        The strength of the penalty, or one for each target.
    gamma : float, "scale", "auto" or None
        The factor in a kernel that is given by name. None is 1 / n_features.
    fit_intercept
        Whether there is a b, which is not penalised.
    rank
        Replace the kernel by an `IncompleteCholesky` factor of this rank, whose pivots
        `random_state` draws. Time is then linear in the samples. Many are streamed past
        that many random centres instead, in memory that does not grow with them.
    tol
        On many samples, the fit iterates. It reaches this residual relative to y; with
        `rank`, this duality gap relative to the objective at f = 0. 0 asks for the direct
        solver.
    max_time
        Seconds. If they are too few, the model is the exact fit to the largest random
        sample that there was time for. `objective_` is then that sample's, and `dual_gap_`
        is infinite. The closing pass is the fit to 32 samples.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_support,) or (n_support, n_targets)
        f is the sum of `dual_coef_[i] k(X_fit_[i], x)`.
    X_fit_
        The training samples; or with `rank`, the centres.
    intercept_, kernel_
    objective_
        The objective, summed over the targets.
    dual_gap_

    References
    ----------
    Saunders, Gammerman and Vovk (1998), Ridge regression learning algorithm in dual
    variables, ICML.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.KernelRidge(alpha=0.01, kernel="rbf").fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    alpha: float | ArrayLike = 1
    _: KW_ONLY
    fit_intercept: bool = False
    tol: float = 1e-4

    def _alphas(self, n_targets: int) -> Floats:
        given = as_floats(self.alpha, "alpha")
        return check_weights(
            given.item() if given.size == 1 else given, "alpha", n_targets, "target"
        )

    def _streams(self, given: Any, y: Any = None) -> bool:
        iterates = (
            self._own_limits(Limits()).tol and as_floats(self.alpha, "alpha").all()
        )
        return bool(iterates or is_dask_array(given)) and super()._streams(given, y)

    def _problems(
        self, rows: TrainingRows, sample: RowBlock, rank: int
    ) -> list[StreamedProblem]:
        check_flags(fit_intercept=self.fit_intercept)
        alphas, intercept = self._alphas(sample.y.shape[1]), bool(self.fit_intercept)
        if not alphas.all():
            raise ValueError("on a Dask array, alpha must be positive")
        levels = intercept * rows.mean()
        at_zero = rows.total * rows.mean(levels, 2)
        starts = np.c_[levels, np.zeros((len(levels), rank))][:, None]
        return [
            StreamedProblem(
                Term(column=j), 2 * alpha, starts[j], intercept, at_zero=at_zero[j]
            )
            for j, alpha in enumerate(alphas.tolist())
        ]

    def _keep_streamed(
        self, rows: TrainingRows, centres: Centres, A: Floats, fits: list[StreamedFit]
    ) -> None:
        self._keep_centres(centres, A.T, np.array([fit.point[0, 0] for fit in fits]))
        shown = slice(None) if rows.target_shape else 0
        self.dual_coef_, self.intercept_ = self._factors[:, shown], self._offsets[shown]
        self.objective_ = sum(fit.objective for fit in fits)
        self.dual_gap_ = sum(fit.gap for fit in fits)

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        if self._streams(X):
            limits = Limits(deadline=Deadline(self.max_time))
            warn_if_short(
                type(self).__name__,
                self._fit_streamed(X, y, sample_weight, limits),
                _ADVICE,
            )
            return self
        with self._posed(X, y, sample_weight) as (problem, team, limits):
            alphas = self._alphas(problem.Y.shape[1])
            solve = partial(self._fit_rows, problem, alphas, team)
            self._fit_in_time(solve, np.flatnonzero(problem.weights), limits)
        return self
