"""An encoded table as standardised numbers and marks, for the models that read only numbers.

Unlike `kernels/coordinates.py`, it bends nothing, so a linear model stays linear in each column.
"""

from typing import Any, TypeAlias

import numpy as np

from ..._core.aliases import Floats
from ..._core.encoding import Levels
from ..._core.machine import require_memory
from ...kernels.coordinates import MISSING, NUMBER

Features: TypeAlias = dict[str, Any]
"""For each feature: the "column" that it reads, its "mark", and the "centre" and the "scale" that
standardise it. A mark is `NUMBER`, `MISSING`, or a level's code. Models store this."""

_MOST_MARKED, _FEWEST_ROWS = 100, 2  # Levels of one column, and rows of one level.


def _marks(cells: Floats, is_number: bool) -> list[int]:
    known = cells[~np.isnan(cells)]
    gaps = [MISSING] * (0 < len(known) < len(cells))
    if is_number:
        return [NUMBER] * bool(len(known) and np.ptp(known)) + gaps
    counts = np.bincount(known.astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_MARKED]
    marked = commonest[counts[commonest] >= _FEWEST_ROWS]
    if len(marked) <= 2 and counts[marked].sum() == len(known):
        marked = marked[1:]  # The commonest is what the other is not.
    return sorted(marked.tolist()) + gaps


def learn_features(cells: Floats, levels: Levels) -> Features:
    marks = [
        _marks(column, each is None)
        for column, each in zip(cells.T, levels, strict=True)
    ]
    if not any(marks):
        raise ValueError(
            "no column varies from row to row, or repeats any of its values"
        )
    column = np.arange(len(marks)).repeat([len(each) for each in marks])
    mark = np.concatenate(marks).astype(np.intp)
    centre, scale = np.zeros(len(mark)), np.ones(len(mark))
    numbers = cells[:, column[mark == NUMBER]]
    # These keep the squares in range.
    peaks = np.nanmax(np.abs(numbers), axis=0, initial=0)
    centre[mark == NUMBER] = peaks * np.nanmean(numbers / peaks, axis=0)
    scale[mark == NUMBER] = peaks * np.nanstd(numbers / peaks, axis=0)
    return {"column": column, "mark": mark, "centre": centre, "scale": scale}


def features_of(cells: Floats, features: Features) -> Floats:
    """A missing number is the mean, and a level that is new or rare has no mark."""
    mark = features["mark"]
    require_memory(
        24 * len(cells) * len(mark), "the encoded table", "drop some columns"
    )
    X = cells[:, features["column"]]
    is_missing = np.isnan(X)
    X[:, mark >= 0] = X[:, mark >= 0] == mark[mark >= 0]
    X[:, mark == MISSING] = is_missing[:, mark == MISSING]
    X -= features["centre"]
    X /= features["scale"]
    return np.ascontiguousarray(np.nan_to_num(X, copy=False))


def feature_names(features: Features, levels: Levels, names: list[str]) -> list[str]:
    def named(j: int, mark: int) -> str:
        if mark == NUMBER:
            return names[j]
        return (
            f"{names[j]} is missing"
            if mark == MISSING
            else f"{names[j]}={(levels[j] or [])[mark]}"
        )

    return list(map(named, features["column"].tolist(), features["mark"].tolist()))
