"""Predictions from `coef_` and `intercept_`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_softmax

from ..._core.aliases import Array, Floats, SamplesLike
from ..._core.blockwise import blockwise
from ..._core.estimator import Classifier, Estimator
from ..._core.sparse_arrays import as_array, as_matrix, csr
from ..._core.validation import check_matrix, checked_product


def dense_coefficients(coef: Any) -> Any:
    """`coef_` may have been made sparse."""
    return coef.toarray() if sp.issparse(coef) else coef


class LinearModel(Estimator):
    coef_: Floats
    intercept_: Any

    def _scores(self, given: Any) -> Floats:
        self._check_fitted()
        coef = self.coef_
        if type(coef) is np.ndarray and (coef.ndim == 1 or len(coef) == 1):
            scores = checked_product(given, coef.ravel())
            if scores is not None:
                self._check_features(given, given)
                return (scores if coef.ndim == 1 else scores[:, None]) + self.intercept_
        X = check_matrix(
            given,
            sparse="csc" if getattr(given, "format", "") == "csc" else "csr",
            order="A",
        )
        self._check_features(given, X)
        return dense_coefficients(X @ as_array(coef).T) + self.intercept_


class LinearClassifier(LinearModel, Classifier):
    def _class_scores(self, X: Any) -> Floats:
        scores = self._scores(X)
        return np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores

    @blockwise
    def decision_function(self, X: SamplesLike) -> Floats:
        """A score for each class; for two classes, the second's lead over the first."""
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @blockwise
    def predict(self, X: SamplesLike) -> Array:
        scores = self._scores(X)
        best = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
        return self.classes_.take(best)


class SparseStorage(LinearModel):
    """For the classifiers that have these two methods in scikit-learn."""

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which is smaller if most of it is zero."""
        self._check_fitted()
        self.coef_ = as_matrix(csr(self.coef_))
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array, as a fit leaves it."""
        self._check_fitted()
        self.coef_ = dense_coefficients(self.coef_)
        return self


class SoftmaxClassifier(LinearClassifier):
    @blockwise
    def predict_proba(self, X: SamplesLike) -> Floats:
        scores = self._scores(X)
        if scores.shape[1] > 1:
            # In place, since fresh memory costs more than the exponentials do.
            scores -= scores.max(axis=1, keepdims=True)
            scores /= np.exp(scores, out=scores).sum(axis=1, keepdims=True)
            return scores
        return expit(np.hstack([-scores, scores]))

    @blockwise
    def predict_log_proba(self, X: SamplesLike) -> Floats:
        return log_softmax(self._class_scores(X), axis=1)
