"""scikit-learn's transformer protocol: output names, and DataFrames on request."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .aliases import Array, ArrayLike, SamplesLike, TargetsLike
from .arguments import check_choice
from .cluster import is_dask_array
from .estimator import Estimator
from .sparse_arrays import as_matrix

_inside = ContextVar("inside_a_transformer", default=False)


def _framed(method: Callable[..., Any]) -> Callable[..., Any]:
    """Only the outermost call makes a frame, so that methods can build on each other."""

    @wraps(method)
    def framing(self: Transformer, X: Any, *args: Any, **kwargs: Any) -> Any:
        nested, token = _inside.get(), _inside.set(True)
        try:
            result = method(self, X, *args, **kwargs)
        finally:
            _inside.reset(token)
        return result if nested else self._as_requested(as_matrix(result), X)

    return framing


class Transformer(Estimator):
    """Subclasses define `fit`, `transform` and `_n_features_out`."""

    _traits: tuple[str, ...] = ("transforms",)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in {"transform", "fit_transform"} & vars(cls).keys():
            setattr(cls, name, _framed(vars(cls)[name]))

    @property
    def _n_features_out(self) -> int:
        raise NotImplementedError

    @_framed
    def fit_transform(
        self: Any, X: SamplesLike, y: TargetsLike | None = None, **fit_arguments: Any
    ) -> Any:
        return self.fit(X, y, **fit_arguments).transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """The class's name in lower case, numbered from 0."""
        self._check_fitted()
        if input_features is not None:
            given = np.asarray(input_features, object).tolist()
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(given) != getattr(self, "n_features_in_", len(given)):
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(given)}"
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(self._n_features_out)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or the "default" array."""
        if transform is not None:
            kind = check_choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}
        return self

    def _as_requested(self, result: Any, X: Any) -> Any:
        sklearn = sys.modules.get("sklearn")
        default = sklearn.get_config()["transform_output"] if sklearn else "default"
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", default)
        if kind == "default" or is_dask_array(result):
            return result
        if sp.issparse(result):
            raise ValueError(f"{kind} output does not support sparse data")
        library, names = import_module(kind), self.get_feature_names_out()
        if kind == "polars":
            return library.DataFrame(result, schema=list(names), orient="row")
        index = X.index if isinstance(X, library.DataFrame | library.Series) else None
        return library.DataFrame(result, index=index, columns=names, copy=False)
