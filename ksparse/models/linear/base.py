"""What the sparse linear models share: their data, their penalty weights, prediction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Indices,
    Mask,
    Matrix,
    SamplesLike,
)
from ..._core.arguments import check_flags
from ..._core.blockwise import blockwise
from ..._core.estimator import Regressor
from ..._core.machine import require_memory
from ..._core.sparse_arrays import as_matrix, csr
from ..._core.targets import check_real_target
from ..._core.threads import Team
from ..._core.validation import (
    check_matrix,
    check_sample_weight,
    feature_names,
    result_type,
)
from ...solvers.linalg.design import Design
from ...solvers.sparse.working_set import Weighting
from .named import check_offset, check_penalty_weights
from .selecting import SelectingModel
from .summary import is_tall_on_cluster, summarised


def check_design(X: Any, keep_float32: bool = True) -> Matrix:
    """X for `Design`, which finds NaN in an array on its own first pass."""
    if sp.issparse(X):
        n_bytes = 120 * X.shape[-1]
        require_memory(
            n_bytes, f"a model of {X.shape[-1]} features", "drop X's empty columns"
        )
    return check_matrix(
        X, sparse="csc", order="A", keep_float32=keep_float32, finite="later"
    )


def check_weighting(
    penalty_weights: Any, positive: bool, n_features: int, names: Array | None = None
) -> tuple[Weighting, Mask]:
    """The weighting, and the features that an infinite weight leaves out."""
    check_flags(positive=positive)
    weights, excluded = check_penalty_weights(penalty_weights, names, n_features)
    return Weighting(weights, bool(positive)), excluded


@dataclass(frozen=True)
class RegressionData:
    """Checked data for a penalised least-squares fit."""

    X: Matrix
    y: Floats
    weights: Floats
    centre: bool
    weighting: Weighting
    excluded: Mask
    dtype: type
    standardize: bool
    names: Array | None

    @classmethod
    def check(
        cls,
        given: Any,
        y: Any,
        sample_weight: Any,
        fit_intercept: bool,
        penalty_weights: Any = None,
        positive: bool = False,
        multi_output: bool = False,
        standardize: bool = False,
        offset: Any = None,
    ) -> RegressionData:
        check_flags(fit_intercept=fit_intercept, standardize=standardize)
        X = check_design(given)
        n, p = X.shape
        y = check_real_target(y, n, multi_output=multi_output)
        if (shift := check_offset(offset, n, y[0].size)) is not None:
            y = y - shift.reshape(y.shape)
        weights, names = check_sample_weight(sample_weight, n), feature_names(given)
        return cls(
            X,
            y,
            weights,
            bool(fit_intercept),
            *check_weighting(penalty_weights, positive, p, names),
            result_type(given),
            bool(standardize),
            names,
        )

    @classmethod
    def check_or_summarise(
        cls,
        given: Any,
        y: Any,
        sample_weight: Any,
        *options: Any,
        offset: Any,
        **more: Any,
    ) -> RegressionData:
        """For a fit that never looks at single rows. See `summary.py`."""
        if not is_tall_on_cluster(given):
            return cls.check(
                given, y, sample_weight, *options, **more | {"offset": offset}
            )
        X, y = summarised(given, y, sample_weight, offset)
        data = cls.check(X, y, None, *options, **more)
        return replace(data, dtype=result_type(given))

    def design(self, team: Team, weights: Floats | None = None) -> Design:
        """For the first target, with these weights or else the samples' own."""
        y = self.y if self.y.ndim == 1 else self.y[:, 0]
        weights = self.weights if weights is None else weights
        design = Design(self.X, y, weights, self.centre, team, self.standardize)
        design.exclude(self.excluded)
        return design

    def fitting(self, starts: Floats | None) -> Floats | None:
        """Those coefficients, if they have a row for each target and suit X."""
        suits = starts is not None and starts.shape == (self.y[0].size, self.X.shape[1])
        return starts if suits else None

    def designs(self, team: Team) -> Iterator[Design]:
        """One for each target."""
        yield (first := self.design(team))
        for k in range(1, self.y.shape[1] if self.y.ndim == 2 else 1):
            yield first.with_target(self.y[:, k])


def spread(columns: Indices, W: Floats, n_features: int, dtype: type) -> Floats:
    """Solutions as the columns of an array with a row for each feature."""
    coefficients: Floats = np.zeros((n_features, len(W)), dtype)
    coefficients[columns] = W.T
    return coefficients


class LinearRegressor(SelectingModel, Regressor):
    _first_index = 1  # Of column 0 in a data file, where the command line made the fit.

    @blockwise
    def predict(self, X: SamplesLike, offset: ArrayLike | None = None) -> Floats:
        """X w + b, plus `offset` if that is given."""
        return self._given(offset)._scores(X)

    @property
    def sparse_coef_(self) -> Matrix:
        """`coef_` as a CSR matrix."""
        self._check_fitted()
        return as_matrix(csr(self.coef_))

    def _last_coefficients(self) -> Floats | None:
        """With a row for each target, if `warm_start` asks for them. Ask before fitting."""
        return (
            np.array(self.coef_, float, order="C", ndmin=2)
            if self._starts_warm()
            else None
        )

    def _set_by_target(self, data: RegressionData, by_target: dict[str, Any]) -> None:
        """Set attributes to their one value, or to an array with one for each target."""
        for name, values in by_target.items():
            setattr(self, name, values[0] if len(values) == 1 else np.asarray(values))
        self.coef_ = self.coef_.astype(data.dtype, copy=False)
        intercepts: Floats = np.array(self.intercept_, data.dtype)
        self.intercept_ = intercepts.reshape(data.y.shape[1:])[()]
        if not data.centre:
            self.intercept_ = 0.0
