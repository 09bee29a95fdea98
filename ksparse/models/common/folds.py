"""Cross-validation: the grid, the folds of `cv`, and the choice among their scores."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.arguments import check_integer, check_real
from ..._core.exceptions import InputTypeError

Fold = tuple[Indices, Indices]
"""Rows to train on, and rows to test."""


def check_grid(name: str, values: Any, **limits: float) -> Floats:
    """A number or a list of some, each within the limits of `check_real`."""
    listed = np.atleast_1d(np.array(values, object))
    if listed.ndim != 1 or not listed.size:
        raise InputTypeError(
            f"{name} must be a non-empty list of numbers, got {values!r}"
        )
    return np.array([check_real(f"each of {name}", x, **limits) for x in listed])


def _consecutive_folds(strata: Array, n_folds: int) -> list[Fold]:
    """scikit-learn's unshuffled folds: consecutive rows of each stratum, evenly shared."""
    if n_folds > len(strata):
        raise ValueError(
            f"cv={n_folds} needs as many samples, and X has {len(strata)} sample(s)"
        )
    _, first, codes = np.unique(strata, return_index=True, return_inverse=True)
    fold_of, dealt = np.empty(len(strata), np.intp), 0
    for code in np.argsort(first):
        rows = np.flatnonzero(codes == code)
        fold_of[rows] = np.sort(np.arange(dealt, dealt + len(rows)) % n_folds)
        dealt += len(rows)
    return [
        (np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k))
        for k in range(n_folds)
    ]


def _check_fold(pair: Any, n: int) -> Fold:
    wanted = "cv must give pairs of non-empty lists of X's rows"
    try:
        train, test = (np.arange(n)[np.asarray(side)] for side in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{wanted}: {error}") from None
    if train.ndim != 1 or test.ndim != 1:
        raise ValueError(f"{wanted}, got shapes {train.shape} and {test.shape}")
    return train, test


def make_folds(
    cv: Any, X: Items, y: Array, groups: Any, weights: Floats, stratify: bool
) -> list[Fold]:
    """`cv` is None for 5 folds, their number, a splitter, or (train, test) pairs."""
    n = len(y)
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError(
                "groups needs a splitter that reads it as cv, such as GroupKFold"
            )
        n_folds = 5 if cv is None else check_integer("cv", cv, 2)
        pairs: Any = _consecutive_folds(y if stratify else np.zeros(n), n_folds)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputTypeError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, got {cv!r}"
        )
    else:
        pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [_check_fold(pair, n) for pair in pairs]
    if not folds or not all(weights[side].any() for fold in folds for side in fold):
        raise ValueError("cv must give folds whose two sides each have some weight")
    return folds


def weights_on(rows: Indices, weights: Floats) -> Floats:
    """Weights that select `rows`, so that a fold needs no copy of X."""
    return weights * np.bincount(rows, minlength=len(weights))


def choose(errors: Floats, strengths: Floats, one_standard_error: bool) -> int:
    """The best row of `errors`, which has a column for each fold.

    Or the most strongly penalised row that is within one standard error of it.
    """
    means = errors.mean(axis=1)
    best = int(np.argmin(np.where(np.isnan(means), np.inf, means)))
    n_folds = errors.shape[1]
    if not one_standard_error or n_folds < 2:
        return best
    close = means <= means[best] + errors[best].std(ddof=1) / np.sqrt(n_folds)
    return int(np.argmax(np.where(close, strengths, -np.inf)))
