"""Keep the features that a sparse model selects again and again, on resampled data."""

from __future__ import annotations

import math
from collections.abc import Sized
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Indices,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import Estimator
from ..._core.exceptions import InputTypeError
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.progress import Progress
from ..._core.threads import Team, checkpoint, map_tasks
from ..._core.transformer import Transformer
from ..._core.validation import check_matrix, check_sample_weight
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ..common.convergence import warn_if_short
from .elastic_net import Lasso
from .survival_data import check_survival

# A subsample's path: its alphas, the last over the first, and how many to try beyond those that
# the first subsample needed for enough features to enter.
_N_ALPHAS, _LAST_ALPHA, _SPARE_ALPHAS = 48, 1e-2, 8
_USUAL_THRESHOLDS = {"subsample": 0.75, "bootstrap": 1.0}


@dataclass(frozen=True)
class _Resampler:
    """Draws the rows of each resample from its seed, so that all are never held at once."""

    n_samples: int
    strata: list[Indices]
    with_replacement: bool

    def counts(self, seed: int) -> Floats:
        rng, counts = np.random.default_rng(seed), np.zeros(self.n_samples)
        for rows in self.strata:
            size = len(rows) if self.with_replacement else max(1, len(rows) // 2)
            drawn = rng.choice(len(rows), size, self.with_replacement, shuffle=False)
            counts[rows] = np.bincount(drawn, minlength=len(rows))
        return counts


@dataclass(frozen=True)
class _OnPaths:
    """A model of ours, whose data is checked once and only reweighted."""

    problem: Any  # A `Task` or a `Descent`.
    alphas: Floats
    most: float
    n_tried: int = _SPARE_ALPHAS  # Of the alphas, at first.

    def _follow(self, counts: Floats, limits: Limits) -> tuple[Any, int]:
        """A path that is long enough, and at how many alphas few enough features have entered."""
        n_alphas = self.n_tried
        while True:
            path = self.problem.path_on(counts, self.alphas[:n_alphas], limits, Team(1))
            entered = np.logical_or.accumulate(path.W.any(axis=1))
            n_within = int(np.count_nonzero(entered.sum(axis=1) <= self.most))
            if n_within < n_alphas or n_alphas >= len(self.alphas):
                return path, n_within
            n_alphas *= 2

    def after_pilot(self, counts: Floats, limits: Limits) -> Self:
        if len(self.alphas) == 1:
            return self
        return replace(self, n_tried=self._follow(counts, limits)[1] + _SPARE_ALPHAS)

    def select(self, counts: Floats, limits: Limits) -> tuple[Indices, Outcome]:
        path, n_within = self._follow(counts, limits)
        return path.columns[path.W[:n_within].any(axis=(0, 1))], path.outcome


@dataclass(frozen=True)
class _ByRefits:
    """Any other model with a `coef_`."""

    estimator: Any
    X: Matrix
    y: Array
    sample_weight: Floats | None

    def select(self, counts: Floats, limits: Limits) -> tuple[Indices, Outcome]:
        rows = np.arange(len(counts)).repeat(counts.astype(int))
        weights = self.sample_weight
        options = {} if weights is None else {"sample_weight": weights[rows]}
        model = deepcopy(self.estimator)
        model.fit(self.X[rows], self.y[rows], **options)
        if not hasattr(model, "coef_"):
            raise InputTypeError(
                f"estimator must have a coef_, and {type(model).__name__} has none"
            )
        sizes = np.asarray(abs(model.coef_).reshape(-1, self.X.shape[1]).sum(axis=0))
        return np.flatnonzero(sizes), Outcome()


def _select(
    shared: tuple[_OnPaths | _ByRefits, _Resampler, Limits], task: tuple[int, int]
) -> tuple[Indices, Outcome] | None:
    (selector, resampler, limits), (turn, seed) = shared, task
    checkpoint()
    if turn and limits.deadline.passed:
        return None
    return selector.select(resampler.counts(seed), limits)


@public_fields()
class StabilitySelection(Transformer):
    """Select the features that a sparse model keeps on most resamples of the data.

    On subsamples, each of half the rows, the model's path is followed until q features have
    entered. If the irrelevant features are exchangeable, and the model is no worse than chance,
    then at most q^2 / ((2 threshold - 1) n_features) of them are expected to pass the threshold.

    On bootstrap samples, the model is fitted at its own alpha, and only the features that every
    fit has are kept. That is the Bolasso.

    Parameters
    ----------
    estimator : estimator
        By default `Lasso(standardize=True)`. `Lasso`, `ElasticNet`, `GroupLasso`,
        `LogisticRegression`, the `Penalized*` models and `CoxRegressor` share their checked
        data and follow paths. Any other with a `coef_` is fitted as it is, which sets q.
    method : {"subsample", "bootstrap"}
        Classes, and events, keep their proportions in either.
    n_resamples : int
        How many fits to count over.
    threshold : float
        The share of the resamples that must have a feature: by default 0.75 on subsamples,
        where it must be above 0.5, and 1 on bootstrap samples.
    expected_false : float
        The bound to aim for on subsamples. It sets q.
    max_time : float
        Seconds. Resamples that it cuts short are left out. The closing pass reads X a few
        times.
    random_state : int or Generator
    n_jobs : int
        Threads; None is every core.
    verbose : bool
        Show progress.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_features,)
        The share of the resamples that selected each feature.
    support_ : ndarray of shape (n_features,)
        Whether it reached the threshold.
    false_bound_ : float
        The bound above, for the q that the subsamples had on average; infinite for the
        bootstrap.

    References
    ----------
    Meinshausen and Bühlmann (2010), Stability selection, J. R. Stat. Soc. B 72(4).
    Bach (2008), Bolasso: model consistent Lasso estimation through the bootstrap, ICML.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import StabilitySelection
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 200))
    >>> y = X[:, 0] - X[:, 1] + rng.normal(size=100) / 2
    >>> StabilitySelection(random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1])
    """

    estimator: Estimator | None = None
    _: KW_ONLY
    method: str = "subsample"
    n_resamples: int = 100
    threshold: float | None = None
    expected_false: float = 1.0
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    _traits = "needs_y", "keeps_float32"

    def _selector(
        self, estimator: Any, given: tuple[Any, Any, Any], X: Matrix, most: float
    ) -> tuple[_OnPaths | _ByRefits, Limits]:
        if not hasattr(estimator, "_resampled"):
            weights = (
                None if given[2] is None else check_sample_weight(given[2], X.shape[0])
            )
            return _ByRefits(estimator, X, np.asarray(given[1]), weights), Limits()
        problem, alpha, limits = estimator._resampled(*given)
        alphas = np.array([alpha])
        if most < math.inf:
            with self._team() as team:
                largest = problem.largest_on(team) or 1.0
            alphas = largest * np.geomspace(1, _LAST_ALPHA, _N_ALPHAS)
        return _OnPaths(problem, alphas, most), limits

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """X, y and `sample_weight` are as the estimator takes them."""
        deadline, name = Deadline(self.max_time), type(self).__name__
        is_subsample = (
            check_choice("method", self.method, _USUAL_THRESHOLDS) == "subsample"
        )
        threshold = (
            _USUAL_THRESHOLDS[self.method] if self.threshold is None else self.threshold
        )
        threshold = check_real(
            "threshold", threshold, above=is_subsample / 2, at_most=1
        )
        expected = check_real("expected_false", self.expected_false, above=0)
        seeds = self._rng().integers(
            2**62, size=check_integer("n_resamples", self.n_resamples, 1, 10**7)
        )
        estimator = (
            Lasso(standardize=True)
            if self.estimator is None
            else deepcopy(self.estimator)
        )
        given, X = X, check_matrix(X, order="A")
        self._record_features(given, X)
        n, p = X.shape
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        if len(y := y if isinstance(y, Sized) else np.asarray(y)) != n:
            raise ValueError(f"X has {n} samples but y has {len(y)}")
        most = (
            max(1, math.sqrt((2 * threshold - 1) * p * expected))
            if is_subsample
            else math.inf
        )
        selector, limits = self._selector(estimator, (given, y, sample_weight), X, most)
        rows = np.flatnonzero(check_sample_weight(sample_weight, n))
        resampler = _Resampler(n, _strata(estimator, y, rows), not is_subsample)
        limits = replace(limits, deadline=deadline)
        if isinstance(selector, _OnPaths):
            selector = selector.after_pilot(resampler.counts(seeds[0]), limits)
        shared = selector, resampler, limits
        with Progress(name, len(seeds), self.verbose) as progress:
            tasks = list(enumerate(seeds.tolist()))
            found = map_tasks(
                _select, shared, tasks, thread_count(self.n_jobs), progress
            )
        outcomes = [Outcome(Stop.TIME) if each is None else each[1] for each in found]
        warn_if_short(f"A resample of {name}", worst(outcomes))
        begun = [each for each in found if each is not None]
        supports = [used for used, outcome in begun if outcome.stop is not Stop.TIME]
        supports = supports or [used for used, _ in begun]
        counts = np.bincount(np.concatenate(supports), minlength=p)
        self.frequencies_ = counts / len(supports)
        self.support_, self.false_bound_ = self.frequencies_ >= threshold, math.inf
        if is_subsample:
            self.false_bound_ = float(
                self.frequencies_.sum() ** 2 / ((2 * threshold - 1) * p)
            )
        return self

    def get_support(self, indices: bool = False) -> Array:
        """Return `support_`; or, if `indices`, the positions of the selected features."""
        self._check_fitted()
        check_flags(indices=indices)
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def transform(self, X: SamplesLike) -> Matrix:
        """Return the selected columns of X."""
        self._check_fitted()
        given, X = X, check_matrix(X, order="A")
        self._check_features(given, X)
        return X[:, self.support_]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the selected features."""
        super().get_feature_names_out(input_features)
        names = getattr(self, "feature_names_in_", input_features)
        names = [f"x{j}" for j in range(len(self.support_))] if names is None else names
        return np.asarray(names, object)[self.support_]

    @property
    def _n_features_out(self) -> int:
        return int(self.support_.sum())


def _strata(estimator: Any, y: Any, rows: Indices) -> list[Indices]:
    """Those rows, by class or by whether they have an event."""
    labels: Array = np.zeros(len(y))
    if hasattr(estimator, "predict_survival"):
        labels = check_survival(y, len(y))[1]
    elif np.ndim(y) == 1 and hasattr(estimator, "decision_function"):
        labels = np.asarray(y)
    codes = np.unique(labels[rows], return_inverse=True)[1]
    return np.split(
        rows[codes.argsort(kind="stable")], np.bincount(codes).cumsum()[:-1]
    )
