"""Checks of targets, and class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from .aliases import Array, Floats, Indices
from .arguments import check_real
from .exceptions import DataConversionWarning, InputTypeError, warn
from .validation import as_floats, check_finite

_MANY_CLASSES = 1000


def _check_rows(y: Any, n_samples: int, allow_2d: bool, flatten: bool) -> Array:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries, which count as NaN")
    try:
        y = y.toarray() if sp.issparse(y) else np.asarray(y)
    except ValueError as error:
        raise ValueError(f"y is not a rectangular array: {error}") from None
    if flatten and y.ndim == 2 and y.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel()",
            DataConversionWarning,
        )
        y = y[:, 0]
    if y.ndim != 1 and not (allow_2d and y.ndim == 2 and y.shape[1]):
        raise ValueError(f"y should be a 1d array, got shape {y.shape}")
    if len(y) != n_samples:
        raise ValueError(f"X has {n_samples} samples but y has {len(y)}")
    return y


def check_real_target(
    y: Any, n_samples: int, *, multi_output: bool = False, allow_missing: bool = False
) -> Floats:
    given, shape = y, _check_rows(y, n_samples, multi_output, not multi_output).shape
    y = as_floats(given.toarray() if sp.issparse(given) else given, "y").reshape(shape)
    check_finite(y[~np.isnan(y)] if allow_missing and y.ndim == 2 else y, "y", given)
    return y


def check_labels(y: Any, n_samples: int, *, multi_label: bool = False) -> Array:
    """Class labels; or, if `multi_label`, possibly a matrix of zeros and ones."""
    given, y = y, _check_rows(y, n_samples, multi_label, flatten=True)
    if y.dtype.kind == "U" and isinstance(given, list | tuple):
        # NumPy has turned any NaN among the strings into one.
        check_labels(np.array(given, object).ravel(), y.size)
    if y.dtype.kind == "O" and not all(isinstance(label, str) for label in y.flat):
        if any(isinstance(label, str) for label in y.flat):
            raise InputTypeError("y mixes strings with numbers, NaN or missing values")
        numbers = np.array(y.tolist())
        y = numbers if numbers.dtype.kind in "biuf" else as_floats(y, "y")
    if y.dtype.kind in "fc":
        check_finite(as_floats(y, "y"), "y")
        fractions = y[y != np.floor(y)]
        if fractions.size:
            raise ValueError(
                f"Unknown label type: y is continuous (it holds {fractions[0]}), and "
                "a classifier needs whole numbers or strings"
            )
    if y.ndim == 2 and not np.isin(y, (0, 1)).all():
        raise ValueError("a 2-D y marks each sample's labels, and must hold 0 and 1")
    return y


def class_weights(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros_like(totals), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise InputTypeError(
            f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}"
        )
    labels = classes.tolist()
    # A fold may lack a class, so a spare key is a typo only if a class has no key.
    spare = [key for key in class_weight if key not in labels]
    if spare and len(labels) > 1 and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {spare[0]!r}, which is not a class in y")
    return np.array(
        [
            check_real(
                f"class_weight[{label!r}]", class_weight.get(label, 1), at_least=0
            )
            for label in labels
        ]
    )


def encode_classes(
    y: Array,
    sample_weight: Floats,
    class_weight: Any,
    *,
    allow_one: bool = False,
    n_rows: int = 0,
    keep_empty: bool = False,
) -> tuple[Array, Indices, Floats, Floats]:
    """The sorted classes, each row's class, each class's weight and each row's.

    A weight of zero removes a row, and a class with no row left is dropped, unless
    `keep_empty`. Such rows get class -1. If y sums up more rows than it has, `n_rows` counts them.
    """
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) > max(_MANY_CLASSES, (n_rows or len(y)) / 2):
        raise ValueError(
            f"y has {len(classes)} classes in {n_rows or len(y)} samples: it looks like a "
            "regression target"
        )
    totals = np.bincount(codes, sample_weight).astype(float)
    by_class = class_weights(class_weight, classes, totals)
    weights = sample_weight * by_class[codes]
    present = totals * by_class > 0
    if keep_empty and present.any():
        present[:] = True
    if present.sum() < (1 if allow_one else 2):
        raise ValueError(
            f"y has {present.sum()} class with a positive weight, and a classifier "
            "needs at least 2"
        )
    codes = np.where(weights > 0, (np.cumsum(present) - 1)[codes], -1)
    return classes[present], codes, by_class[present], weights
