"""Learning to rank from pairs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Indices, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_real
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_real_target
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count
from ...metrics.ranking import check_queries
from ...solvers.hinge.margins import (
    MarginFit,
    allow_for_rounding,
    row_norms,
)
from ...solvers.hinge.pair_newton import solve_pairs
from ...solvers.hinge.ranking import PairRisk, Pairs
from ...solvers.stopping import USEFUL_ANYWAY, Limits, Stop
from ..common.convergence import check_limits
from ..common.margins import report, require_coefficients
from .base import ExpansionModel
from .space import Space

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_EPSILON = float(np.finfo(float).eps)


def _check_pairs(y: Any, query_id: Any, weights: Floats) -> tuple[Pairs, Indices]:
    """The pairs among the rows that have weight, and those rows."""
    y, rows = check_real_target(y, len(weights)), np.flatnonzero(weights)
    if not 1e-60 < weights.max() < 1e60:
        raise ValueError(
            "sample_weight is too large or small to weight pairs: scale it"
        )
    queries = np.unique(check_queries(query_id, len(y))[rows], return_inverse=True)[1]
    pairs = Pairs(y[rows], queries, weights[rows])
    if not pairs.total:
        raise ValueError(
            "there are no pairs to rank: each query has only 1 sample with weight, or "
            "one class of y"
        )
    return pairs, rows


@public_fields()
class RankSVM(ExpansionModel):
    """A score that puts samples in order, learned from pairs.

    Minimise |f|^2 / 2 + C times the sum of max(0, 1 - f(x_i) + f(x_j)) over pairs.

    Samples i and j form a pair if they share a `query_id` and y_i > y_j. Pairs are never
    listed: a step sorts the scores, so it costs O(n log n) beside the products with X.
    A kernel is replaced by its Cholesky factor, exact to rounding or of at most `rank`
    columns. A pair's weight is the product of its samples' weights.

    Parameters
    ----------
    loss : "hinge" or "squared_hinge"
        "hinge", or "squared_hinge" for its square, which takes fewer steps.
    tol
        The duality gap to reach, relative to the objective at f = 0.
    max_iter
        The most Newton steps.
    max_time
        Seconds, of which a kernel's factor gets up to half. The closing pass is the
        factor's first round, of up to 16 rows, and one line search and gradient.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights, under the linear kernel.
    dual_coef_ : ndarray of shape (n_support,)
        Under another, the coefficients on `X_fit_`.
    intercept_ : float
        Always 0, since no order depends on it.
    support_, X_fit_, kernel_, objective_, dual_gap_, n_iter_

    References
    ----------
    Joachims (2002), Optimizing search engines using clickthrough data, KDD.

    Examples
    --------
    >>> import ksparse
    >>> model = ksparse.RankSVM().fit([[1], [2], [7], [8]], [1, 0, 1, 0], query_id=[0, 0, 1, 1])
    >>> print(model.predict([[5], [3], [4]]).argsort())
    [0 2 1]
    """

    _: KW_ONLY
    C: float = 1.0
    loss: str = "hinge"
    kernel: KernelLike = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    warm_start: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    _traits = ("needs_y",)

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        query_id: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Without `query_id`, all the samples are one query."""
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        warm = self._starts_warm()
        C = check_real("C", self.C, above=0)
        squared = check_choice("loss", self.loss, ("hinge", "squared_hinge")) != "hinge"
        X = self._check_training_data(X)
        weights = check_sample_weight(sample_weight, count(X))
        pairs, rows = _check_pairs(y, query_id, weights)
        working = self._working(X, weights, limits, centre=True, explicit=True)
        with working as (space, team, limits):
            Z: Any = space.Z
            require_coefficients(Z, 1)
            norms = row_norms(Z)
            start = self._previous_weights(space, 1) if warm else None
            start = None if start is None else start[:, 0]
            risk = PairRisk(pairs, C, squared)
            fit = solve_pairs(space.features(rows), risk, limits, start)
            fit = allow_for_rounding(fit, Z, norms)
            self._keep_weights(space, fit.w[:, None], np.zeros(1))
            if space.factor and fit.outcome.stop is not Stop.TIME:
                fit = self._judged(fit, risk, space, rows, team, limits)
        self._offsets = np.zeros(1)  # Only differences matter.
        self._publish(0)
        report(self, [fit])
        self.dual_gap_ = space.gap(fit.gap)
        return self

    def _judged(
        self,
        fit: MarginFit,
        risk: PairRisk,
        space: Space,
        rows: Indices,
        team: Team,
        limits: Limits,
    ) -> MarginFit:
        """Judge the expansion itself, whose coefficients can dwarf the factor's weights."""
        A, lengths = self._factors, np.sqrt(np.abs(space.gram.diagonal))
        size = float(lengths[rows].max() * (lengths[self.support_] @ np.abs(A[:, 0])))
        z = space.gram.combine(self.support_, A, rows, team)[:, 0]
        fit = risk.judged(fit, z, float(fit.w @ fit.w) / 2, _EPSILON * size)
        goal = limits.goal(risk.C * risk.pairs.total, fit.objective)
        if fit.outcome.converged and fit.gap > max(goal, USEFUL_ANYWAY * fit.objective):
            return replace(
                fit, outcome=limits.outcome(fit.outcome.n_steps, fit.gap, goal)
            )
        return fit

    def predict(self, X: SamplesLike) -> Floats:
        """f(x). A higher score ranks first."""
        return self._scores(X)[:, 0]

    def decision_function(self, X: SamplesLike) -> Floats:
        """The same as `predict`."""
        return self.predict(X)

    def score(
        self,
        X: SamplesLike,
        y: TargetsLike,
        query_id: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The share of the pairs that are in the right order. A tie counts as a half."""
        scores = self.predict(X)
        pairs, rows = _check_pairs(
            y, query_id, check_sample_weight(sample_weight, len(scores))
        )
        return pairs.accuracy(scores[rows])
