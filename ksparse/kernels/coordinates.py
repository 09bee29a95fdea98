"""An encoded table as points in the unit cube, where no column's units or tails matter.

A number becomes the mean of its standardised rank and its damped z-score, and a category a
mark for each level. The state is a dict of arrays, which models store.
"""

from typing import Any, TypeAlias

import numpy as np

from .._core.aliases import Array, Floats, Indices
from .._core.encoding import Levels
from .._core.machine import require_memory

Layout: TypeAlias = dict[str, Any]
"""For each coordinate, the "column" that it reads and its "mark". By column, the "knots" and
"heights" of each number, and the "tables" that hold a row for each level of a category."""

# Marks. Any other is the one level that it stands for.
NUMBER, MISSING, SHARED = -1, -2, -3
_TAIL = np.r_[0, 2.0 ** np.arange(-11, -6)]
# Of the rows, below each knot.
_SHARES = np.r_[_TAIL, np.arange(1, 64) / 64, 1 - _TAIL[::-1]]
_INNER, _MEDIAN = slice(len(_TAIL), -len(_TAIL)), len(_SHARES) // 2
# In deviations: where a z-score turns logarithmic, and where it ends.
_BEND, _FARTHEST = 2, 30
_LEAST_RANK_SPREAD = 0.25
_FEWEST_ROWS = 2  # A level with fewer says nothing of another row.
_MOST_MARKED, _N_SHARED = 32, 16
"""So many of the commonest levels have a coordinate each. The others are random corners of a
cube with that many sides, and so are about equally far from each other too."""


def _standardised(values: Floats) -> Floats:
    """By column, with the moments of the knots inside the tails, which may be wild."""
    inner = values[_INNER]
    centred, spread = values - inner.mean(axis=0), inner.std(axis=0)
    is_spread = np.ptp(inner, axis=0) > 0
    # Where nearly all rows are equal, the farthest is as far as a tail would be.
    spread = np.where(is_spread, spread, np.abs(centred).max(axis=0) / _FARTHEST)
    scores = centred / np.where(spread > 0, spread, 1)
    return _BEND * np.arcsinh(scores.clip(-_FARTHEST, _FARTHEST) / _BEND)


def warps(X: Floats) -> tuple[Floats, Floats]:
    """For each column a row of quantiles, and their heights from 0 to 1. A constant has 0."""
    ordered, last = np.sort(X, axis=0), np.count_nonzero(X == X, axis=0) - 1
    places = np.rint(np.outer(_SHARES, last.clip(0))).astype(np.intp)
    knots, shares = (
        np.nan_to_num(np.take_along_axis(ordered, places, 0)),
        _SHARES[:, None],
    )
    # Equal knots share the middle of their ranks.
    rises = np.r_[np.ones((1, X.shape[1]), bool), knots[1:] > knots[:-1]]
    first = np.maximum.accumulate(shares * rises)
    final = np.minimum.accumulate(np.where(np.roll(rises, -1, 0), shares, 1)[::-1])[
        ::-1
    ]
    # A scale from the inner knots keeps their squares in range.
    sizes = np.abs(knots[_INNER]).max(axis=0)
    with np.errstate(over="ignore"):
        scaled = (knots / np.where(sizes > 0, sizes, 1)).clip(-1e100, 1e100)
    ranks = (first + final) / np.maximum(
        (first + final)[_INNER].std(axis=0), _LEAST_RANK_SPREAD
    )
    heights = ranks + _standardised(scaled - scaled[_MEDIAN])
    heights -= heights[0]
    return knots.T.copy(), (
        heights / np.where(heights[-1] > 0, heights[-1], 1)
    ).T.copy()


def _table(codes: Floats, n_levels: int) -> tuple[Floats, Indices]:
    """A row for each level, then for a missing and for an unseen one; and the marks."""
    counts = np.bincount(
        np.nan_to_num(codes, nan=n_levels).astype(np.intp), minlength=n_levels + 2
    )
    order = np.argsort(-counts, kind="stable")[
        : np.count_nonzero(counts >= _FEWEST_ROWS)
    ]
    marked, shared = order[:_MOST_MARKED], order[_MOST_MARKED:]
    if len(shared) <= _N_SHARED:
        marked, shared = order, order[:0]
    if len(marked) <= 2 and counts[marked].sum() == len(codes):
        marked = marked[1:]  # The commonest is what the other is not.
    table = 1.0 * (np.arange(len(counts))[:, None] == marked)
    marks = np.where(marked == n_levels, MISSING, marked)
    if len(shared):
        corners = np.full((len(counts), _N_SHARED), 0.5)
        corners[shared] = np.random.default_rng(0).integers(
            2, size=(len(shared), _N_SHARED)
        )
        table, marks = np.c_[table, corners], np.r_[marks, np.full(_N_SHARED, SHARED)]
    # What the fit never saw is like the average row.
    table[counts == 0] = counts @ table / len(codes)
    return table, marks


def lay_out(X: Floats, levels: Levels) -> Layout:
    """From the training rows. A constant column gets no coordinate."""
    is_number = np.array([each is None for each in levels])
    knots, heights = warps(X)
    n_missing = np.count_nonzero(X != X, axis=0)
    numbers = np.flatnonzero(is_number & (heights[:, -1] > 0))
    gaps = np.flatnonzero(is_number & (n_missing > 0) & (n_missing < len(X)))
    columns, marks = (
        [numbers, gaps],
        [np.full(len(numbers), NUMBER), np.full(len(gaps), MISSING)],
    )
    tables = {}
    for j in np.flatnonzero(~is_number).tolist():
        tables[j], own = _table(X[:, j], len(levels[j] or ()))
        columns.append(np.full(len(own), j))
        marks.append(own)
    column, mark = np.concatenate(columns), np.concatenate(marks)
    order = np.argsort(column, kind="stable")
    return {
        "column": column[order],
        "mark": mark[order],
        "knots": knots,
        "heights": heights,
        "tables": tables,
    }


def place(X: Floats, layout: Layout) -> Floats:
    """A missing number lies at the median, and one beyond the training rows at their edge."""
    column, mark, tables = layout["column"], layout["mark"], layout["tables"]
    require_memory(
        24 * len(X) * len(column), "the table's coordinates", "drop some columns"
    )
    T = np.empty((len(column), len(X)))
    T[mark == MISSING] = np.isnan(X[:, column[mark == MISSING]]).T
    for k in np.flatnonzero(mark == NUMBER).tolist():
        knots, heights = layout["knots"][column[k]], layout["heights"][column[k]]
        size = max(-knots[0], knots[-1])  # Slopes between tiny knots would overflow.
        # No ratio exceeds 1, but NumPy 1 reports overflow for a subnormal size.
        with np.errstate(over="ignore"):
            T[k] = np.interp(
                X[:, column[k]].clip(-size, size) / size, knots / size, heights
            )
        T[k, ~np.isfinite(T[k])] = heights[_MEDIAN]
    for j, table in tables.items():
        T[column == j] = table[np.nan_to_num(X[:, j], nan=-2).astype(np.intp)].T
    return T.T.clip(0, 1, order="C")


def coordinate_names(layout: Layout, levels: Levels, names: Array | None) -> list[str]:
    """As in "age", "age missing" and "colour = red"."""
    endings = {NUMBER: "", MISSING: " missing", SHARED: " (rarer levels)"}
    return [
        (f"x{j}" if names is None else names[j])
        + (endings[mark] if mark < 0 else f" = {(levels[j] or [])[mark]}")
        for j, mark in zip(
            layout["column"].tolist(), layout["mark"].tolist(), strict=True
        )
    ]


def stretch(T: Floats, heights: Floats, mixing: Floats) -> Floats:
    """Bend each coordinate through its `heights` at even steps, and mix the first few."""
    n_pieces = heights.shape[1] - 1
    steps = T * T.dtype.type(n_pieces)
    floors = np.minimum(np.floor(steps), n_pieces - 1)
    pieces = floors.astype(np.intp) + np.arange(T.shape[1]) * (n_pieces + 1)
    Z = heights.take(pieces)
    Z += (steps - floors) * (heights.take(pieces + 1) - Z)
    Z[:, : len(mixing)] = Z[:, : len(mixing)] @ mixing
    return Z
