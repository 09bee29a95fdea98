"""Read a table to train on, and tell classes from numbers."""

from typing import Any

import numpy as np

from .._core.aliases import Array
from .._core.command import Options
from .._core.encoding import learn_encoding
from .._core.exceptions import warn
from ..io.cells import Conventions, read_columns
from ..io.table import read_cells, require_column
from ..models.tables.problem import TableProblem

# Whole numbers are taken for classes if they are this few, and each has so many rows.
_MOST_CLASSES, _ROWS_A_CLASS = 12, 4
_LEAST_ROWS = 10


def read_text_cells(options: Options) -> tuple[Any, Conventions]:
    path = options["data"]
    cells, separator = read_cells(path, options["encoding"])
    return cells, Conventions(path, separator, options["decimal"], options["day_first"])


def _looks_like_classes(y: Any) -> bool:
    if y.dtype.kind not in "iuf":
        return True
    counts = y.value_counts()
    are_codes = len(counts) <= _MOST_CLASSES and not (y % 1).any()
    return len(counts) <= 2 or bool(are_codes and counts.min() >= _ROWS_A_CLASS)


def _targets(y: Any, spelled: Any, classifies: bool, path: str) -> Array:
    """`spelled` holds the same cells as text."""
    is_numeric = y.dtype.kind in "iuf"
    if not classifies:
        if not is_numeric:
            raise ValueError(
                f"{path}: {y.name!r} must hold numbers, and holds {spelled.iloc[0]!r}"
            )
        return y.to_numpy(float)
    labels = (
        y.to_numpy(np.int64) if is_numeric and not (y % 1).any() else y.to_numpy(str)
    )
    if (n_classes := len(np.unique(labels))) > len(y) / 2:
        raise ValueError(
            f"{path}: {y.name!r} has {n_classes} values in {len(y)} rows, too many to be classes"
        )
    return labels


def _without_names(X: Any) -> Any:
    """A column of text that seldom repeats names its rows, and says nothing about others."""
    texts = [name for name, column in X.items() if column.dtype.kind not in "iufM"]
    if dropped := [name for name in texts if X[name].nunique() > max(2, 0.9 * len(X))]:
        warn(
            f"leaving out {', '.join(map(repr, dropped))}: its text differs in nearly every row"
        )
    return X.drop(columns=dropped).astype(
        {name: "category" for name in texts if name not in dropped}
    )


def read_problem(options: Options, classifies: bool | None) -> TableProblem:
    """With None, the target's values say whether they are classes."""
    path, (cells, rules) = options["data"], read_text_cells(options)
    if options["target"] is None:
        raise ValueError(
            f"say which column to predict, as in --target {cells.columns[-1]!r}"
        )
    target = require_column(path, list(cells), options["target"])
    ignored, texts = (
        {require_column(path, list(cells), name) for name in options[key]}
        for key in ("ignore", "text")
    )
    X = read_columns(cells.drop(columns=list(ignored - {target})), texts, rules)
    if n_unknown := int(X[target].isna().sum()):
        warn(f"leaving out {n_unknown} rows that have no {target!r}")
        X = X[X[target].notna()]
    y = X.pop(target)
    if len(y) < _LEAST_ROWS or y.nunique() < 2:
        raise ValueError(
            f"{path}: a fit needs {_LEAST_ROWS} rows and 2 values of {target!r}, and there are "
            f"{len(y)} and {y.nunique()}"
        )
    if y.dtype.kind == "M":
        raise ValueError(
            f"{path}: {target!r} holds dates. Predict a number of days instead"
        )
    if (X := _without_names(X)).empty:
        raise ValueError(f"{path} has no column to predict {target!r} from")
    classifies = _looks_like_classes(y) if classifies is None else classifies
    labels = _targets(y, cells.loc[y.index, target], classifies, path)
    return TableProblem(*learn_encoding(X), list(X), labels, target, classifies)
