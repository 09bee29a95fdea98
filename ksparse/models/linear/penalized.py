"""Linear models with any loss and any penalty."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, log_expit, softmax

from ... import losses
from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    SamplesLike,
    TargetsLike,
)
from ..._core.docstrings import documented
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, check_real_target, encode_classes
from ..common.convergence import check_limits
from ..common.grids import falling_alphas
from .base import LinearRegressor
from .penalized_base import PenalizedBase, PenalizedModel, Targets, check_loss
from .selecting import SelectingClassifier

if TYPE_CHECKING:
    from ...losses.base import Loss
    from ...penalties.base import Penalty


class RegressorLosses(PenalizedBase, LinearRegressor):
    _log_link: bool

    _traits = ("multi_output",)

    def _targets(self, y: Any, weights: Floats) -> Targets:
        loss = check_loss(self.loss)
        if loss.target != "real":
            raise ValueError(
                f"loss={self.loss!r} is for classes: use PenalizedClassifier"
            )
        y = check_real_target(y, len(weights), multi_output=True, allow_missing=True)
        Y, shares = y.reshape(len(y), -1), weights[:, None] / weights.sum()
        loss._check_target(Y[~(missing := np.isnan(Y))])
        self._log_link = loss._log_link
        if missing.any():  # Any loss can take what stands in for them.
            Y, shares = np.where(missing, float(loss._log_link), Y), shares * ~missing
        if not shares.any(axis=0).all():
            raise ValueError(
                f"y is NaN in every sample of column {shares.any(axis=0).argmin()}"
            )
        if loss._log_link and self.fit_intercept and not (shares * Y).any(axis=0).all():
            raise ValueError(
                "y is 0 in every sample, so the log of its mean has no value"
            )
        if not (largest := np.abs(Y).max()) < 1e140 or 0 < largest < 1e-140:
            raise ValueError("y is too large or too small to square: scale y")
        return Targets(loss, Y, shares, Y.shape[1], y, y.ndim == 1)

    def predict(self, X: SamplesLike, offset: ArrayLike | None = None) -> Floats:
        """The mean of y, or its quantile. Under a log link it is exp(X w + b + offset)."""
        scores = super().predict(X, offset)
        return np.exp(scores) if self._log_link else scores


class ClassifierLosses(PenalizedBase, SelectingClassifier):
    _traits = ("multi_label",)

    def _targets(self, y: Any, weights: Floats) -> Targets:
        y = check_labels(y, len(weights), multi_label=True)
        self._multilabel = y.ndim == 2
        if self._multilabel:
            self.classes_, marks = np.arange(y.shape[1]), y == 1
            shares = np.column_stack(
                [
                    encode_classes(1 * c, weights, self.class_weight, allow_one=True)[3]
                    for c in marks.T
                ]
            )
            total = shares.sum() / shares.shape[1]
        else:
            self.classes_, codes, _, by_row = encode_classes(
                y, weights, self.class_weight
            )
            marks = codes[:, None] == np.arange(len(self.classes_))
            shares = by_row[:, None]
            total = by_row.sum()
        joint = not self._multilabel and len(self.classes_) > 2
        default = "softmax" if joint else "logistic"
        self.loss_ = loss = check_loss(default if self.loss is None else self.loss)
        if loss.target != "class":
            signs = 2.0 * (marks if joint or self._multilabel else marks[:, 1:]) - 1
            return Targets(loss, signs, shares / total, signs.shape[1], y)
        if self._multilabel:
            raise ValueError(f"loss={self.loss!r} needs one class for each sample")
        return Targets(
            loss, marks.argmax(axis=1), shares / total, len(self.classes_), y
        )

    def decision_function(
        self, X: SamplesLike, offset: ArrayLike | None = None
    ) -> Floats:
        """A score for each class or label; for two classes, the second's lead."""
        self._check_fitted()
        if self._multilabel:
            return self._given(offset)._scores(X)
        return super().decision_function(X, offset)

    def predict(self, X: SamplesLike, offset: ArrayLike | None = None) -> Array:
        self._check_fitted()
        if self._multilabel:
            return (self.decision_function(X, offset) > 0).astype(int)
        return super().predict(X, offset)

    @property
    def predict_proba(self) -> Callable[..., Floats]:
        """`predict_proba(X, offset=None)`: a probability for each class or label."""
        given = self.loss in (None, "logistic", "softmax")
        if not (given or isinstance(self.loss, losses.Logistic | losses.Softmax)):
            raise AttributeError("probabilities need the logistic or the softmax loss")
        return self._predict_proba

    def _predict_proba(self, X: Any, offset: Any = None) -> Floats:
        scores = self._given(offset)._class_scores(X)
        if self._multilabel:
            return expit(scores)
        against_rest = self.loss_.target != "class" and len(self.classes_) > 2
        return softmax(log_expit(scores) if against_rest else scores, axis=1)


@public_fields()
class PenalizedRegressor(PenalizedModel, RegressorLosses):
    """Linear regression with any loss and any penalty.

    Minimise the mean of loss(y, X w + b) + alpha * penalty(w).

    With a 2-D y the loss is summed over its columns, NaN marks a missing target, and
    the penalty sees a matrix with a row for each feature. `Group(1)` then selects
    features for all the tasks, and `TraceNorm()` learns features that they share.

    Parameters
    ----------
    loss : str or Loss
        A `ksparse.losses` object, or its name in snake case, such as "huber", "quantile" or
        "poisson". "gamma" is `Tweedie(2)`.
    penalty : str or Penalty
        A `ksparse.penalties` object, or "l1", "l2", "elastic_net", "l0", "total_variation",
        "trace_norm" or "rank". Its groups and weights may name columns.
    penalty_weights
        Factors on an l1, l2 or elastic-net penalty, one for each feature or a dict by
        column name. 0 leaves a feature unpenalised, and infinity leaves it out.
    kernel : str, Kernel, callable or None
        With the "l2" penalty, fit a function in this kernel's feature space. It is then
        `dual_coef_` on the rows `support_`, as in `KernelLogisticRegression`.
    solver : "auto", "fista" or "ista"
        "auto" is proximal Newton for a smooth built-in loss with an l1, l2, elastic-net or
        disjoint group penalty, and otherwise "fista". "ista" is that without acceleration.
    tol
        The duality gap to reach, relative to the objective at w = 0. Where there is no gap,
        the relative change in w between two checks.
    max_iter
        The most iterations.
    max_time
        Seconds. The closing pass ends the present step, and takes one more for the gap.

    Attributes
    ----------
    dual_gap_
        A bound on how far that is above its minimum; infinite if the penalty is not convex,
        or if it or the loss defines no dual.
    coef_, sparse_coef_, intercept_, objective_, n_iter_

    References
    ----------
    Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing
    penalties, Found. Trends Mach. Learn. 4(1).

    Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm for linear
    inverse problems, SIAM J. Imaging Sci. 2(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.PenalizedRegressor("huber", "l1", alpha=0.05)
    >>> _ = model.fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 2.9  0.  -1.9  0. ]
    """

    loss: str | Loss = "square"
    penalty: str | Penalty = "l1"
    alpha: float = 1.0


@public_fields()
class PenalizedClassifier(PenalizedModel, ClassifierLosses):
    """A linear classifier with any loss and any penalty.

    Minimise the mean of loss(y, X w + b) + alpha * penalty(w). The penalty sees a column
    for each class.

    The rest is as in `PenalizedRegressor`.

    Parameters
    ----------
    loss : str, Loss or None
        "softmax", "weston_watkins" and "crammer_singer" score the classes jointly. Any
        other sets each class, or each column of a 0/1 matrix of labels, against the rest as
        1 against -1. None is "logistic" for two classes or a matrix of labels, and else
        "softmax"; these two give probabilities.

    Attributes
    ----------
    coef_, intercept_
        As in `LogisticRegression`.
    classes_
    loss_ : Loss
        The loss that was used.
    objective_, dual_gap_, n_iter_

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.PenalizedClassifier("squared_hinge", ksparse.penalties.Group(1))
    >>> _ = model.fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    loss: str | Loss | None = None
    penalty: str | Penalty = "l1"
    alpha: float = 0.01
    _: KW_ONLY
    class_weight: ClassWeight = None


@documented
def penalized_path(
    X: SamplesLike,
    y: TargetsLike,
    *,
    loss: str | Loss = "square",
    penalty: str | Penalty = "l1",
    alphas: int | ArrayLike = 50,
    eps: float = 1e-2,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    **options: Any,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Solutions for falling alphas, each started from the last.

    The model is `PenalizedClassifier` if the loss is for classes, and else
    `PenalizedRegressor`.

    The rest is as in `PenalizedRegressor`.

    Parameters
    ----------
    alphas
        A list; or, for a norm or an elastic net, how many to space geometrically from where
        w leaves zero to `eps` times that.
    options : dict
        The model's other parameters.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
    coefs, intercepts : ndarray
        `coef_` and `intercept_`, stacked along a last axis.
    dual_gaps : ndarray of shape (n_alphas,)

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> y = 3 * X[:, 0] - X[:, 2]
    >>> _, coefs, _, _ = ksparse.penalized_path(X, y, loss="huber", alphas=[1, 0.1])
    >>> print((coefs != 0).sum(axis=0))
    [0 2]
    """
    if "alpha" in options:
        raise TypeError("penalized_path takes alphas, not alpha")
    for_classes = check_loss(loss).target != "real"
    kind = PenalizedClassifier if for_classes else PenalizedRegressor
    model: PenalizedModel = kind(loss, penalty, **options)
    if model.kernel is not None:
        raise ValueError(
            "a path takes no kernel: pass IncompleteCholesky's features as X"
        )
    limits = check_limits(model.tol, model.max_iter, model.max_time)
    with model._team() as team:
        task, targets = model._pose_linear((X, y, sample_weight, offset))
        solver, p = task.solver(team), task.X.shape[1]
        grid = falling_alphas(alphas, eps, solver.largest_alpha, at_least=0)
        n_bytes = 16 * p * targets.n_outputs * len(grid)
        require_memory(n_bytes, "the path's coefficients", "use fewer alphas")
        path = model._solve(solver, grid, limits)
    coefs = np.zeros((targets.n_outputs, p, len(grid)))
    coefs[:, path.columns] = path.W.transpose(1, 2, 0)
    rows = 0 if targets.is_vector else slice(None)
    return grid, coefs[rows], path.intercepts.T[rows].copy(), path.gaps
