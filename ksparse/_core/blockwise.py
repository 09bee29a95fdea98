"""Predictions on data that is never held whole: a Dask array, or a memory map."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from .cluster import is_dask_array
from .threads import slices

_F = TypeVar("_F", bound=Callable[..., Any])
_ENTRIES_AT_ONCE = 1 << 22  # Of a memory map. Each part may have to be copied.


def blockwise(method: _F) -> _F:
    """A method of X alone goes a block at a time, in a model that `_reads_blocks`."""

    @wraps(method)
    def by_blocks(self: Any, X: Any, *others: Any, **options: Any) -> Any:
        if type(X) is np.ndarray or others or options or not self._reads_blocks:
            return method(self, X, *others, **options)
        if is_dask_array(X):
            from .dask_blocks import map_rows

            self._check_fitted()
            self._check_features(X, X)
            alone = copy(self).set_params(n_jobs=1)
            vars(alone).pop("feature_names_in_", None)
            alone._sklearn_output_config = {"transform": "default"}
            return map_rows(alone, method.__name__, X)
        if isinstance(X, np.memmap) and X.ndim == 2 and X.size > _ENTRIES_AT_ONCE:
            parts = slices(len(X), 1 + _ENTRIES_AT_ONCE // X.shape[1])
            return np.concatenate([method(self, X[part]) for part in parts])
        return method(self, X)

    return cast(_F, by_blocks)
