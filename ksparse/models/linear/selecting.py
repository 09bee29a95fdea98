"""What the penalised linear models offer beside their fit: offsets, and a table of coefficients."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, ArrayLike, Floats, Indices, SamplesLike
from ..._core.extras import require
from ..common.linear_model import LinearClassifier, LinearModel, dense_coefficients
from .named import check_offset

KeptPath = tuple[Floats, Indices, Floats]
"""Alphas, the columns in use, and for each alpha a row of coefficients on them for each output."""


class SelectingModel(LinearModel):
    _offset: Any = (
        None  # Of the samples that are about to be predicted. No fit stores it.
    )

    def _given(self, offset: Any) -> Self:
        """A model that adds the offset to its scores."""
        if offset is None:
            return self
        shifted = copy(self)
        shifted._offset = offset
        return shifted

    def _scores(self, given: Any) -> Floats:
        return self._add_offset(super()._scores(given))

    def _add_offset(self, scores: Floats) -> Floats:
        offset = check_offset(self._offset, len(scores), scores[0].size)
        return scores if offset is None else scores + offset.reshape(scores.shape)

    def coef_table(self) -> Any:
        """Return the coefficients of the selected features, by name.

        It needs pandas, from the `table` extra.

        Returns
        -------
        pandas.DataFrame
            A row for each feature with a coefficient that is not zero, in X's order. Without
            column names, feature j is called "xj". The one column is "coef", unless the model
            has several classes or targets, which then have one each.

        Examples
        --------
        >>> from ksparse import Lasso
        >>> model = Lasso(0.25).fit([[0, 1], [2, 1]], [0, 2])
        >>> model.coef_table().to_dict()
        {'coef': {'x0': 0.75}}
        """
        self._check_fitted()
        pandas, W = (
            require("pandas", "table"),
            np.atleast_2d(dense_coefficients(self.coef_)),
        )
        used = np.flatnonzero(W.any(axis=0))
        names = getattr(self, "feature_names_in_", None)
        rows = [f"x{j}" for j in used] if names is None else names[used]
        columns = getattr(self, "classes_", range(len(W))) if len(W) > 1 else ["coef"]
        return pandas.DataFrame(
            W[:, used].T, pandas.Index(rows, name="feature"), columns
        )


class SelectingClassifier(SelectingModel, LinearClassifier):
    def decision_function(
        self, X: SamplesLike, offset: ArrayLike | None = None
    ) -> Floats:
        """A score for each class; for two classes, the second's lead. `offset` is added."""
        return LinearClassifier.decision_function(self._given(offset), X)

    def predict(self, X: SamplesLike, offset: ArrayLike | None = None) -> Array:
        """The class with the highest score. `offset` is added to the scores."""
        return LinearClassifier.predict(self._given(offset), X)


class KeepsPath(SelectingModel):
    """A search that keeps the path of all its data."""

    _path: KeptPath | None

    @property
    def coef_path_(self) -> Floats:
        """`coef_` on all the data for each of the chosen grid's alphas, along a last axis.

        If a limit stopped the path, it has only the leading alphas.
        """
        self._check_fitted()
        if self._path is None:
            raise AttributeError("this model was stored without its path: fit it again")
        alphas, columns, W = self._path
        whole = np.zeros(
            (W.shape[1], self.n_features_in_, len(alphas)), self.coef_.dtype
        )
        whole[:, columns] = W.transpose(1, 2, 0)
        return whole.reshape(*self.coef_.shape, len(alphas))
