"""Cox's model of proportional hazards, with a sparse or a ridge penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    SamplesLike,
    TargetsLike,
    WeightsLike,
)
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.validation import (
    as_floats,
    check_finite,
    check_sample_weight,
    feature_names,
)
from ...solvers.sparse.risk_sets import Survival
from ...solvers.stopping import Limits
from ..common.convergence import check_limits, warn_if_short
from ..common.grids import falling_alphas
from ..common.linear_path import LinearPath
from ..common.task import Task
from .base import check_design
from .named import check_offset, resolve_penalty
from .penalized_base import check_penalty
from .selecting import SelectingModel
from .survival_data import check_strata, check_survival, concordance
from .task_search import SearchData, TaskSearch

if TYPE_CHECKING:
    from ...penalties.base import Penalty


@shared_fields
class CoxArguments:
    ties: str = "efron"
    penalty_weights: WeightsLike | None = None
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class _CoxModel(SelectingModel, CoxArguments):
    penalty: Any
    _log_hazards: Floats

    _traits = ("needs_y",)

    def _pose(
        self, given: Any, y: Any, sample_weight: Any, offset: Any, strata: Any
    ) -> tuple[Task, Survival, Array]:
        """The task, its term, and the strata's labels."""
        check_flags(standardize=self.standardize)
        efron = check_choice("ties", self.ties, ("efron", "breslow")) == "efron"
        X = check_design(given, keep_float32=False)
        (n, p), names = X.shape, feature_names(given)
        (times, observed) = check_survival(y, n)
        weights = check_sample_weight(sample_weight, n)
        if not weights[observed].any():
            raise ValueError(
                "y has no events: every sample with some weight is censored"
            )
        labels, codes = check_strata(strata, n)
        term = Survival(
            times, observed, codes, weights, efron, check_offset(offset, n, 1)
        )
        penalty, excluded = resolve_penalty(
            check_penalty(self.penalty), self.penalty_weights, names, p
        )
        task = Task(
            X,
            term,
            float(weights.sum()),
            penalty,
            False,
            bool(self.standardize),
            excluded,
        )
        if not task.is_compiled:
            raise ValueError(
                "penalty must be l1, l2, an elastic net, or Group or SparseGroup with disjoint "
                f"groups in the l2 norm, got {self.penalty!r}"
            )
        return task, term, labels

    def _limits(self) -> Limits:
        return check_limits(self.tol, self.max_iter, self.max_time)

    def _keep_fit(self, path: LinearPath, i: int) -> None:
        self.coef_, self.intercept_ = path.coefficients(self.n_features_in_, i)[0], 0.0
        self.objective_, self.dual_gap_ = float(path.objectives[i]), float(path.gaps[i])
        self.n_iter_ = int(path.steps[i])

    def _keep_baseline(self, task: Task, term: Survival, labels: Array | None) -> None:
        """In logs, since a score of 0 may be far from every sample's."""
        self.objective_ += term.sets.floor / task.total
        strata, times, logs = term.baseline(task.X @ self.coef_)
        self.strata_ = labels
        (self.event_times_, places) = np.unique(times, return_inverse=True)
        shape = 1 if labels is None else len(labels), len(self.event_times_)
        require_memory(
            16 * shape[0] * shape[1], "the baseline hazards", "use fewer strata"
        )
        steps = np.full(shape, -np.inf)
        steps[strata, places] = logs
        self._log_hazards = np.logaddexp.accumulate(steps, axis=1)

    def predict(self, X: SamplesLike, offset: ArrayLike | None = None) -> Floats:
        """Return each sample's risk: the log of its hazard, relative to the baseline.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
        offset : array of shape (n_samples,), default=None
            Added to the risks.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher means an earlier event.
        """
        return self._given(offset)._scores(X)

    def predict_survival(
        self,
        X: SamplesLike,
        times: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Floats:
        """Return the probability that each sample has had no event by each time.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
        times : array of shape (n_times,), default=None
            By default `event_times_`. The curves are steps, and are level after the last.
        offset : array of shape (n_samples,), default=None
            Added to the risks.
        strata : array of shape (n_samples,), default=None
            Each sample's stratum, if the fit had strata.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        risks = self.predict(X, offset)
        times = (
            self.event_times_ if times is None else np.ravel(as_floats(times, "times"))
        )
        check_finite(times, "times")
        if (strata is None) != (self.strata_ is None):
            raise ValueError("strata must be given if, and only if, the fit had them")
        labels, codes = check_strata(strata, len(risks))
        if self.strata_ is not None:
            places = {label: k for k, label in enumerate(self.strata_.tolist())}
            if unknown := [label for label in labels.tolist() if label not in places]:
                raise ValueError(
                    f"strata holds {unknown[0]!r}, which the fit did not have"
                )
            codes = np.array([places[label] for label in labels.tolist()])[codes]
        require_memory(24 * len(risks) * len(times), "the curves", "pass fewer times")
        logs = np.c_[np.full(len(self._log_hazards), -np.inf), self._log_hazards]
        logs = logs[:, self.event_times_.searchsorted(times, "right")]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(logs[codes] + risks[:, None]))

    def score(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> float:
        """Return Harrell's concordance index: how often an earlier event has the higher risk.

        Parameters
        ----------
        X, y, sample_weight, offset, strata : array-like
            As in `fit`. A pair has the product of its weights, and lies in one stratum.

        Returns
        -------
        float
            0.5 is chance, and tied risks count so. It is NaN if no sample outlived an event.
        """
        risks = self.predict(X, offset)
        n = len(risks)
        weights = check_sample_weight(sample_weight, n)
        codes = check_strata(strata, n)[1]
        return concordance(*check_survival(y, n), risks, weights, codes)


@public_fields()
class CoxRegressor(_CoxModel):
    """Minimise minus the mean log partial likelihood + alpha * penalty(w).

    A sample's hazard is its stratum's baseline times exp(<w, x> + offset).

    Parameters
    ----------
    penalty : str or Penalty
        "l1", "l2" or "elastic_net"; or `L1`, `L2`, `ElasticNet`, or `Group` or
        `SparseGroup` on disjoint groups, from `ksparse.penalties`.
    alpha : float
        0 is no penalty.
    ties : {"efron", "breslow"}
        The approximation for events at one time. Efron's is closer, and R's default.
        Breslow's is glmnet's and scikit-survival's, and in it a weight acts as repeated
        rows.
    penalty_weights : array of shape (n_features,) or dict by column name
        Factors on an l1, l2 or elastic-net penalty. 0 frees a feature, and infinity drops
        it.
    standardize : bool
        Penalise the coefficients of columns with unit variance. `coef_` is in X's own
        units.
    tol : float
        The duality gap to reach, relative to the objective's range below that at w = 0.
    max_iter : int
        The most Newton steps.
    max_time : float
        Seconds. The closing pass reads X a few times, for the gap and the baseline.
    warm_start : bool
        Start from the last `coef_`.
    n_jobs : int
        Threads; None is every core.
    verbose : bool
        Show progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The logs of the hazard ratios. `intercept_` is 0, since the baseline holds it.
    event_times_ : ndarray of shape (n_times,)
        Where the survival curves step down.
    strata_ : ndarray of shape (n_strata,), or None
        The sorted labels.
    objective_, dual_gap_ : float
        The final objective, and a bound on how far that is above its minimum.
    n_iter_ : int
        The Newton steps.
    intercept_ : float
        Always 0, since the likelihood ignores it.

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani (2011), Regularization paths for Cox's proportional
    hazards model via coordinate descent, J. Stat. Softw. 39(5).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import CoxRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 5))
    >>> times = rng.exponential(np.exp(-X[:, 2]))
    >>> model = CoxRegressor(alpha=0.1).fit(X, np.c_[times.clip(0, 2), times < 2])
    >>> np.flatnonzero(model.coef_)
    array([2])
    """

    penalty: str | Penalty = "l1"
    alpha: float = 0.01
    _: KW_ONLY
    warm_start: bool = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Fit the coefficients and the baseline hazards.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples, 2)
            The time, and then 1 for an event or 0 for censoring. scikit-survival's structured
            array will do too.
        sample_weight : array of shape (n_samples,), default=None
        offset : array of shape (n_samples,), default=None
            A known part of each sample's risk.
        strata : array of shape (n_samples,), default=None
            Labels. Each has a baseline of its own.

        Returns
        -------
        self
        """
        limits, name, is_warm = self._limits(), type(self).__name__, self._starts_warm()
        alphas = np.array([check_real("alpha", self.alpha, at_least=0)])
        task, term, labels = self._pose(X, y, sample_weight, offset, strata)
        self._record_features(X, task.X)
        is_warm = is_warm and np.shape(self.coef_) == task.X.shape[1:]
        start = (np.array(self.coef_, float, ndmin=2), np.zeros(1)) if is_warm else None
        with self._team() as team, limits.reporting(name, 1, self.verbose) as limits:
            path = task.solver(team).solve(alphas, limits, start)
        warn_if_short(name, path.outcome)
        self._keep_fit(path, 0)
        self._keep_baseline(task, term, None if strata is None else labels)
        return self

    def path(
        self,
        X: SamplesLike,
        y: TargetsLike,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-2,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> tuple[Floats, Floats, Floats]:
        """Return this model's solutions for falling alphas. The model is unchanged.

        Parameters
        ----------
        X, y, sample_weight, offset, strata : array-like
            As in `fit`.
        alphas : int or list of float, default=100
            As in `CoxRegressorCV`.
        eps : float, default=1e-2
            The last of the spaced alphas over the first.

        Returns
        -------
        alphas : ndarray of shape (n_alphas,)
        coefs : ndarray of shape (n_features, n_alphas)
        gaps : ndarray of shape (n_alphas,)
        """
        limits = self._limits()
        (task, *_) = self._pose(X, y, sample_weight, offset, strata)
        with self._team() as team:
            solver, p = task.solver(team), task.X.shape[1]
            grid = falling_alphas(alphas, eps, solver.largest_alpha, at_least=0)
            require_memory(
                16 * p * len(grid), "the path's coefficients", "use fewer alphas"
            )
            with limits.reporting("path", len(grid), self.verbose) as limits:
                path = solver.solve(grid, limits)
        warn_if_short("The path", path.outcome)
        return grid, path.coefficients(p)[:, 0].T, path.gaps

    def _resampled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Task, float, Limits]:
        """For `StabilitySelection`: the problem, its own alpha, and its limits."""
        limits = check_limits(self.tol, self.max_iter, None)
        alpha = check_real("alpha", self.alpha, at_least=0)
        return self._pose(X, y, sample_weight, None, None)[0], alpha, limits


@public_fields()
class CoxRegressorCV(_CoxModel, TaskSearch):
    """`CoxRegressor` with alpha chosen by cross-validation.

    The rest is as in `CoxRegressor`.

    Parameters
    ----------
    penalty : str or Penalty
        As in `CoxRegressor`.
    alphas : int or list of float
        The grid, or how many to space geometrically from the least alpha that leaves every
        penalised coefficient at zero.
    eps : float
        The last of those alphas over the first: 1e-4 on more rows than columns, and else
        1e-2.
    cv : int, splitter or list of (train, test)
        5 folds by default. A number of folds has equal shares of events, and a fixed seed.
    scoring : str or callable
        "concordance", or `scorer(model, X, y)`; neither is told the strata. By default,
        what the held-out rows add to the training rows' log partial likelihood, for each
        unit of their weight (Verweij and van Houwelingen, 1993).
    one_standard_error : bool
        Take the largest alpha whose score is within one standard error of the best.
    ties, penalty_weights, standardize, tol, max_iter, n_jobs, verbose
        As in `CoxRegressor`.
    max_time : float
        Seconds for the whole search. The closing pass reads X a few times.

    Attributes
    ----------
    alpha_, alphas_, scores_, coef_path_
        As in `PenalizedRegressorCV`.
    coef_, event_times_, strata_, objective_, dual_gap_, n_iter_
        Those of `CoxRegressor` at `alpha_`.
    intercept_
        As in `CoxRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import CoxRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 5))
    >>> y = np.c_[rng.exponential(np.exp(-X[:, 2])), np.ones(300)]
    >>> CoxRegressorCV().fit(X, y).score(X, y) > 0.7
    True
    """

    penalty: str | Penalty = "l1"

    _own_score = "concordance"

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """As `CoxRegressor.fit`. `groups` goes to the splitter."""
        limits = self._limits()
        task, term, labels = self._pose(X, y, sample_weight, offset, strata)
        self._record_features(X, task.X)
        table = np.c_[term.times, term.observed]
        data = SearchData(task, table, term.row_weights, term.offset, term.observed)
        self._search(data, groups, limits)
        self._keep_baseline(task, term, None if strata is None else labels)
        return self
