"""The hierarchical models' targets, losses and predictions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from ..._core.aliases import Array, ClassWeight, Floats, Indices, SamplesLike
from ..._core.arguments import check_choice
from ..._core.estimator import Classifier, Regressor
from ..._core.exceptions import InputTypeError
from ..._core.parameters import shared_fields
from ..._core.targets import check_labels, check_real_target, encode_classes
from ...losses import Huber, Logistic, Loss, Poisson, Softmax, Square, Tweedie
from .hkl_base import HierarchicalModel
from .hkl_problem import HklProblem

_DELTA = 0.5  # For loss="huber", in median deviations of y from its median.
_FARTHEST = (
    1e100  # Of the range of y. A wider delta changes nothing, and its square overflows.
)


def log_probabilities(scores: Floats, is_joint: bool) -> Floats:
    """Give each class a row. Those against the rest are scaled to sum to 1."""
    if len(scores) == 1:
        return log_expit(np.r_[-scores, scores])
    return log_softmax(scores if is_joint else log_expit(scores), axis=0)


def likeliest(scores: Floats) -> Indices:
    """Name each sample's class, from its scores or from its targets."""
    return np.where(scores[0] > 0, 1, 0) if len(scores) == 1 else scores.argmax(axis=0)


def _median(values: Floats, weights: Floats) -> float:
    """The least value with half the weight at or below it. NumPy has this only from 2.0."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


@shared_fields
class _RegressionLoss:
    loss: str | Loss = "square"


@shared_fields
class _ClassLoss:
    loss: str = "logistic"
    class_weight: ClassWeight = None


class HierarchicalRegressor(HierarchicalModel, Regressor, _RegressionLoss):
    _link: str | None  # "log", if the scores are the logarithm of the mean.

    def _chosen_loss(self, y: Floats, weights: Floats) -> Loss:
        if isinstance(self.loss, Loss) and type(self.loss) in (
            Square,
            Huber,
            Poisson,
            Tweedie,
        ):
            return self.loss
        if not isinstance(self.loss, str):
            raise InputTypeError(
                f"loss must be a name, or Square, Huber, Poisson or Tweedie from "
                f"ksparse.losses, got {self.loss!r}"
            )
        if check_choice("loss", self.loss, ("square", "huber", "poisson")) != "huber":
            return Square() if self.loss == "square" else Poisson()
        deviations = np.abs(y / 2 - _median(y, weights) / 2)
        # Where most targets are equal, the others give the scale.
        weights = weights * (deviations > 0)
        return Huber(
            2 * _DELTA * _median(deviations, weights) if weights.any() else 1.0
        )

    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        y, weights = check_real_target(y, len(problem.weights)), problem.weights
        low, high = float(y[weights > 0].min()), float(y[weights > 0].max())
        y = np.clip(y, low, high)
        loss = self._chosen_loss(y, weights)
        self._link = "log" if loss._log_link else None
        vars(self).pop("delta_", None)  # Of an earlier fit.
        if loss._log_link:
            loss._check_target(y)
            return replace(problem, targets=y[None], loss=loss)
        centre, unit = low / 2 + high / 2, high / 2 - low / 2 or 1.0
        if isinstance(loss, Huber):  # Outliers must not set the origin or the unit.
            centre, unit = _median(y, weights), min(unit, loss._delta)
            self.delta_ = loss._delta
            loss = Huber(min(loss._delta / unit, _FARTHEST))
        return replace(
            problem,
            targets=(y[None] - centre) / unit,
            loss=loss,
            centre=centre,
            unit=unit,
        )

    def predict(self, X: SamplesLike) -> Floats:
        """The prediction for each sample. Under a loss with a log link, it is the mean."""
        scores = self._scores(X)[0]
        return np.exp(scores) if self._link else scores


class HierarchicalClassifier(HierarchicalModel, Classifier, _ClassLoss):
    _link: str | None  # "softmax", if the classes were fitted together.

    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        is_joint = check_choice("loss", self.loss, ("logistic", "softmax")) == "softmax"
        y = check_labels(y, len(problem.weights))
        self.classes_, codes, _, weights = encode_classes(
            y, problem.weights, self.class_weight
        )
        k = len(self.classes_)
        positives = [[1]] if k == 2 else np.arange(k)[:, None]
        self._link = "softmax" if is_joint and k > 2 else None
        return replace(
            problem,
            targets=(codes == positives).astype(float),
            weights=weights,
            loss=Softmax() if self._link else Logistic(),
        )

    def decision_function(self, X: SamplesLike) -> Floats:
        """The log-odds of `classes_[1]`. More classes have a column of scores each."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_log_proba(self, X: SamplesLike) -> Floats:
        return log_probabilities(self._scores(X), bool(self._link)).T

    def predict_proba(self, X: SamplesLike) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: SamplesLike) -> Array:
        scores = self._scores(X)
        return self.classes_[likeliest(scores)]
