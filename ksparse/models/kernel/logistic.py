"""Kernel logistic and softmax regression."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.arguments import check_flags, check_real
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.validation import check_sample_weight, count
from ...penalties import L2
from ...solvers.sparse.row_losses import log_loss
from ..common.convergence import check_limits, warn_if_short
from ..common.linear_model import SoftmaxClassifier
from ..common.margins import require_coefficients
from ..common.task import Task
from .base import ExpansionModel


@public_fields()
class KernelLogisticRegression(ExpansionModel, SoftmaxClassifier):
    """`LogisticRegression` in a kernel's feature space, by Newton's method.

    It minimises the mean log loss + |f|^2 / (2 C n), where n is the total weight, on a
    Cholesky factor of the kernel matrix. The factor is exact to rounding, or has at most
    `rank` columns. More than two classes get the softmax loss.

    The factor gets up to half of `max_time` seconds. The closing pass is its first round,
    of up to 16 rows of the kernel, and one gradient for the gap.

    Attributes
    ----------
    dual_coef_, support_, X_fit_ : a row of coefficients for each function, on those
        rows of X. The linear kernel has `coef_` instead.
    objective_, dual_gap_ : the objective, and a bound on how far that is above its minimum.
    """

    _: KW_ONLY
    C: float = 1.0
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    fit_intercept: bool = True
    class_weight: Any = None
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    warm_start: bool = False
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        warm = self._starts_warm()
        check_flags(fit_intercept=self.fit_intercept)
        C, intercept = check_real("C", self.C, above=0), bool(self.fit_intercept)
        X = self._check_training_data(X)
        y = check_labels(y, count(X))
        given = check_sample_weight(sample_weight, count(X))
        self.classes_, codes, _, weights = encode_classes(y, given, self.class_weight)
        n_classes, given = len(self.classes_), np.where(weights > 0, given, 0)
        working = self._working(X, given, limits, centre=False, explicit=True)
        with working as (space, team, limits):
            Z: Any = space.Z
            require_coefficients(Z, n_classes)
            Z = Z.tocsc() if sp.issparse(Z) else Z
            term = log_loss(codes, n_classes, weights)
            task = Task(Z, term, float(weights.sum()), L2(), intercept)
            last = self._previous_weights(space, term.n_outputs) if warm else None
            start = None if last is None else (last.T, self._offsets)
            path = task.solver(team).solve(
                np.array([1 / (C * task.total)]), limits, start
            )
            self._keep_weights(
                space, path.coefficients(Z.shape[1], 0).T, path.intercepts[0]
            )
        self._publish()
        self.objective_ = float(path.objectives[0])
        self.dual_gap_ = space.gap(float(path.gaps[0]))
        self.n_iter_ = int(path.steps[0])
        warn_if_short(type(self).__name__, path.outcome)
        return self
