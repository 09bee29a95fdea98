"""A weighted sum of one loss over the samples, for Newton's solver or the proximal one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ...losses import Logistic, Loss, Softmax
from ...losses.offsets import WithOffset
from ..proximal.risk import Risk
from .compiled import _newton

_LEAST_PRIOR = (
    1e-20  # Of a class, or a mean, that has no weight. Its intercept must be finite.
)


@dataclass(frozen=True)
class RowLosses:
    """The sum of weights * loss(y, Z + offset), where Z has a column for each output.

    y has such columns too, or else holds classes. `weights` has one column, or as many.
    """

    loss: Loss
    y: Array
    weights: Floats
    n_outputs: int
    offset: Floats | None = None

    @property
    def row_weights(self) -> Floats:
        return self.weights.max(axis=1)

    @property
    def is_margin(self) -> bool:
        """Whether the loss can fall for ever, as classes separate."""
        return self.loss.target != "real"

    def reweighted(self, factors: Array | float) -> Self:
        """With a factor on each sample's weight, or one on all."""
        return replace(self, weights=self.weights * np.reshape(factors, (-1, 1)))

    def held_out_loss(
        self, train: Indices, test: Indices
    ) -> tuple[Indices, Callable[[Floats], float]]:
        """Some rows, and the mean loss on `test` as a function of their scores."""
        weights, y = self.weights[test], self.y[test]
        offset = 0 if self.offset is None else self.offset[test]

        def mean_loss(Z: Floats) -> float:
            values = self.loss.value(y, Z + offset).reshape(len(y), -1)
            return float((weights * values).sum() / weights.max(axis=1).sum())

        return test, mean_loss

    def risk(self) -> Risk:
        loss = self.loss if self.offset is None else WithOffset(self.loss, self.offset)
        return Risk(loss, self.y, self.weights, self.n_outputs)

    def compiled(self) -> _newton.SmoothLoss:
        """For one thread. The loss must be one that compiled loops know."""
        description = self.loss._compiled()
        assert description is not None
        (kind, parameter), weights = description, np.ascontiguousarray(self.weights.T)
        if kind == "softmax":
            return _newton.SoftmaxLoss(self.y, weights, self.n_outputs)
        y = np.ascontiguousarray(self.y.T, float)
        if kind == "tweedie":
            return _newton.TweedieLoss(y, weights, parameter)
        return _newton.EntryLoss(kind, y, weights, parameter)

    def first_intercepts(self) -> Floats:
        """The best without features and offsets, where a formula gives them; else a guess."""
        kind, shares = (self.loss._compiled() or [""])[0], self.weights
        shares = shares / shares.sum(axis=0)
        means: Array
        if kind == "softmax":
            means = np.bincount(self.y, shares[:, 0], self.n_outputs)
        elif kind == "huber":
            counted = np.where(shares > 0, self.y, np.nan)
            return np.nanmedian(counted, axis=0)
        else:
            means = (shares * self.y).sum(axis=0)
        if kind == "logistic":
            means = (1 + means) / np.maximum(1 - means, _LEAST_PRIOR)
        if kind in ("softmax", "logistic", "tweedie"):
            means = np.log(np.where(means > 0, means, _LEAST_PRIOR))
        shift = 0 if self.offset is None else (shares * self.offset).sum(axis=0)
        return np.asarray(means - shift, float)


def log_loss(codes: Indices, n_classes: int, weights: Floats) -> RowLosses:
    """The logistic loss for two classes, and else softmax. A row of class -1 has no weight."""
    if n_classes == 2:
        return RowLosses(
            Logistic(), np.where(codes > 0, 1.0, -1.0)[:, None], weights[:, None], 1
        )
    return RowLosses(Softmax(), np.maximum(codes, 0), weights[:, None], n_classes)
