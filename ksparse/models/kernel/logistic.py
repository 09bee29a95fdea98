"""Kernel logistic and softmax regression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    Items,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_flags, check_real
from ..._core.blocks import RowBlock
from ..._core.deadline import Deadline
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count
from ...penalties import L2
from ...solvers.kernel.centres import Centres
from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
from ...solvers.kernel.terms import Kind, Term
from ...solvers.sparse.row_losses import log_loss
from ...solvers.stopping import UNLIMITED, Limits, Outcome
from ..common.convergence import check_limits, warn_if_short
from ..common.linear_model import SoftmaxClassifier
from ..common.margins import require_coefficients
from ..common.task import Task
from ..common.training_rows import TrainingRows
from .base import StreamedExpansion

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_STEPS_AS_ONE = 10  # Of the streamed solver, whose steps are weaker than Newton's.


@public_fields()
class KernelLogisticRegression(StreamedExpansion, SoftmaxClassifier):
    """`LogisticRegression` in a kernel's feature space, by Newton's method.

    It minimises the mean log loss + |f|^2 / (2 C n), where n is the total weight, on a
    Cholesky factor of the kernel matrix. The factor is exact to rounding, or has at most
    `rank` columns; on many rows, they are streamed past `rank` random centres instead. More
    than two classes get the softmax loss.

    Parameters
    ----------
    max_iter
        The most Newton steps.
    rank
        The most columns of that factor, or the number of centres. None is exact.
    max_time
        Seconds, of which the factor gets up to half. The closing pass is its first round,
        of up to 16 rows of the kernel, and one gradient for the gap.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_classes, n_support)
        Each function's coefficients on `X_fit_`. Two classes have one row.
    coef_ : ndarray of shape (n_classes, n_features)
        In its place, under the linear kernel.
    intercept_ : ndarray of shape (n_classes,) or (1,)
    support_, X_fit_, classes_, kernel_, objective_, dual_gap_, n_iter_

    References
    ----------
    Zhu and Hastie (2005), Kernel logistic regression and the import vector machine, J.
    Comput. Graph. Stat. 14(1).

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.KernelLogisticRegression(C=10).fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    _: KW_ONLY
    C: float = 1.0
    kernel: KernelLike = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    warm_start: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    _TARGETS = "classes"
    _TYPICAL_PASSES = 12

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        self._fit(X, y, sample_weight, Limits(deadline=Deadline(self.max_time)))
        return self

    def _fit(self, given: Any, y: Any, sample_weight: Any, limits: Limits) -> None:
        self._own_limits(limits)
        check_flags(fit_intercept=self.fit_intercept, warm_start=self.warm_start)
        check_real("C", self.C, above=0)
        if self._streams(given):
            outcome = self._fit_streamed(given, y, sample_weight, limits)
        else:
            X = self._check_training_data(given)
            y, weights = (
                check_labels(y, count(X)),
                check_sample_weight(sample_weight, count(X)),
            )
            name = type(self).__name__
            with (
                self._team() as team,
                limits.reporting(name, 1, self.verbose) as limits,
            ):
                outcome = self._fit_along([self], X, y, weights, limits, team)
                limits.progress.advance()
        warn_if_short(type(self).__name__, outcome)

    def _fit_along(
        self,
        models: Sequence[Any],
        X: Items,
        y: Array,
        given: Floats,
        limits: Limits,
        team: Team,
    ) -> Outcome:
        """Fit models that differ from this one only in C, as a path on one factor."""
        own = check_limits(self.tol, self.max_iter, None)
        limits = replace(limits, tol=own.tol, max_steps=own.max_steps)
        classes, codes, _, weights = encode_classes(y, given, self.class_weight)
        given, kind = (
            np.where(weights > 0, given, 0),
            {"centre": False, "explicit": True},
        )
        space = self._space(
            X, given, team, limits.progress, deadline=limits.deadline, **kind
        )
        Z: Any = space.Z
        require_coefficients(Z, len(classes))
        Z, term = (
            Z.tocsc() if sp.issparse(Z) else Z,
            log_loss(codes, len(classes), weights),
        )
        task = Task(Z, term, float(weights.sum()), L2(), bool(self.fit_intercept))
        last = (
            self._previous_weights(space, term.n_outputs) if self.warm_start else None
        )
        start = None if last is None else (last.T, self._offsets)
        models = sorted(models, key=attrgetter("C"))
        alphas = np.array([1 / (model.C * task.total) for model in models])
        path = task.solver(team).solve(alphas, limits, start)
        for k, model in enumerate(models):
            model.classes_, model.kernel_ = classes, self.kernel_
            model._keep_weights(
                space, path.coefficients(Z.shape[1], k).T, path.intercepts[k]
            )
            model._publish()
            model.objective_ = float(path.objectives[k])
            model.dual_gap_ = space.gap(float(path.gaps[k]))
            model.n_iter_ = int(path.steps[k])
        return path.outcome

    def _own_limits(self, limits: Limits) -> Limits:
        own = check_limits(self.tol, self.max_iter, None)
        return replace(
            limits, tol=own.tol, max_steps=min(UNLIMITED, _STEPS_AS_ONE * own.max_steps)
        )

    def _problems(
        self, rows: TrainingRows, sample: RowBlock, rank: int
    ) -> list[StreamedProblem]:
        check_flags(fit_intercept=self.fit_intercept)
        totals, C = rows.class_totals(), check_real("C", self.C, above=0)
        k, logs = len(totals), np.zeros(len(totals))
        if self.fit_intercept:  # A fold may lack a class, which then has no chance.
            logs = np.log(np.maximum(totals / totals.max(), 1e-300))
        at_zero = float(totals @ (np.log(np.exp(logs).sum()) - logs))
        term, intercepts = Term(Kind.SOFTMAX, k), logs
        if k == 2:
            term, intercepts = Term(Kind.LOGISTIC, positive=1), np.diff(logs)
        start = np.c_[intercepts, np.zeros((len(intercepts), rank))]
        return [
            StreamedProblem(
                term, 1 / C, start, bool(self.fit_intercept), at_zero=at_zero
            )
        ]

    def _keep_streamed(
        self, rows: TrainingRows, centres: Centres, A: Floats, fits: list[StreamedFit]
    ) -> None:
        assert rows.classes is not None
        (fit,), self.classes_ = fits, rows.classes
        intercepts = fit.point[:, 0].copy()
        if len(intercepts) > 2:  # Only their differences matter.
            intercepts -= intercepts.mean()
        self._keep_centres(centres, A.T, intercepts)
        self._publish()
        self.objective_, self.dual_gap_ = (
            fit.objective / rows.total,
            fit.gap / rows.total,
        )
        self.n_iter_ = math.ceil(fit.outcome.n_steps / _STEPS_AS_ONE)
