"""Levels of one column whose resolution doubles with depth, as a table with a column for each cell.

A number is rounded to one of about 500 points. Its levels are a line, a parabola, and then
quadratic splines with 1, 3, 7, ... knots at quantiles, each less what the levels before it span.
A category's level is a block of contrasts. The last two cells are for what is missing and unseen.

A rare value would get a huge feature if all had variance 1, and products of those would fill
the model with noise. So such features are scaled down.
"""

import numpy as np

from ..._core.aliases import Floats, Indices
from ...kernels.coordinates import warps
from .decompositions import State

_N_POINTS = 256  # At even ranks, and as many at even steps of the warp.
_MOST_SKEW, _MOST_DEVIATIONS = 1.0, 6.0  # Beyond these, a column is warped.
# A commoner value counts as this, so that the knots do not all fall on it.
_HEAVIEST = 1 / 32
_LARGEST = 2.0  # A feature's root mean square over the points.
_ROWS_A_FEATURE = 6  # No level is made that would leave fewer.
_SPREADING = (
    0.1  # At 0.5 each contrast has variance 1, and many levels would enter on noise.
)
_FIRST_CONTRASTS, _MOST_CONTRASTS = 16, 512
"""The commonest levels of a category are one block. Each later block doubles their number."""


def cells_of(state: State, x: Floats) -> Indices:
    if "points" not in state:
        return np.nan_to_num(x, nan=-2).astype(np.intp)
    points = state["points"]
    return np.where(x == x, (points[:-1] / 2 + points[1:] / 2).searchsorted(x), -2)


def levels_of(state: State) -> list[Floats]:
    return np.split(state["table"], state["ends"])[:-1]


def first_levels(state: State, n_levels: int) -> State:
    ends = state["ends"][:n_levels]
    return state | {"ends": ends, "table": state["table"][: ends[-1]].copy()}


def _state(blocks: list[Floats], **more: Floats) -> State | None:
    if not blocks:
        return None
    return {
        "table": np.vstack(blocks),
        "ends": np.cumsum(list(map(len, blocks))),
    } | more


def _masses(cells: Indices, weights: Floats, n_cells: int) -> Floats:
    return np.bincount(cells % n_cells, weights, n_cells).astype(float)


def _contrasts(masses: Floats, cells: Indices) -> Floats:
    """Centred marks of those cells. A cell without rows is like the average."""
    marks = cells[:, None] == np.arange(len(masses))
    return (marks - masses[cells, None]) * (masses > 0)


def fit_category(x: Floats, n_levels: int, weights: Floats) -> State | None:
    masses = _masses(cells_of({}, x), weights, n_levels + 2)
    order = np.argsort(-masses, kind="stable")[
        : min(np.count_nonzero(masses), _MOST_CONTRASTS)
    ]
    if len(order) <= 2:
        return _state([2 * _contrasts(masses, order[1:])] if len(order) > 1 else [])
    table = _contrasts(masses, order) * np.sqrt(2) / (2 * masses @ masses) ** _SPREADING
    ends = _FIRST_CONTRASTS << np.arange(_MOST_CONTRASTS.bit_length())
    return _state(np.split(table, ends[ends < len(order)]))


def _points(x: Floats) -> tuple[Floats, Floats]:
    """Those to round to, and their heights in the warp."""
    (knots,), (heights,) = warps(x[:, None])
    steps = np.linspace(0, 1, _N_POINTS)
    size = np.abs(knots).max() or 1  # Differences of the knots could overflow.
    ranked = np.sort(x)[np.rint(steps * (len(x) - 1)).astype(np.intp)]
    points = np.union1d(
        ranked,
        (size * np.interp(steps, heights, knots / size)).clip(knots[0], knots[-1]),
    )
    return points, np.interp(points / size, knots / size, heights)


def _scale(points: Floats, heights: Floats, masses: Floats) -> Floats:
    """The column's own, where its tails allow, since the truth is often simple there."""
    u = points / np.abs(points).max()
    u -= masses @ u
    u /= np.sqrt(masses @ u**2) or 1
    is_tame = np.abs(u).max() < _MOST_DEVIATIONS and abs(masses @ u**3) < _MOST_SKEW
    return u if is_tame else heights - masses @ heights


def _splines(u: Floats, masses: Floats, n_levels: int, most: int) -> list[Floats]:
    shares = np.minimum(masses, _HEAVIEST)
    seen = masses > 0
    ranks = (shares.cumsum() - shares / 2)[seen] / shares.sum()
    basis, roots, blocks = np.ones((1, len(u))), np.sqrt(masses), []
    for level in range(1, n_levels + 1):
        if level <= 2:
            raw = u[None] ** level
        else:
            knots = np.interp(
                np.arange(1, 1 << level - 2, 2) / (1 << level - 2), ranks, u[seen]
            )
            raw = np.maximum(u - knots[:, None], 0) ** 2
        if len(basis) >= np.count_nonzero(seen) or len(basis) + len(raw) > max(3, most):
            break
        size = np.linalg.norm(raw * roots)
        for _ in range(2):
            raw = raw - (raw * masses) @ basis.T @ basis
        U, sizes, _ = np.linalg.svd((raw * roots)[:, seen], full_matrices=False)
        if not (kept := sizes > 1e-9 * size).any():
            break
        new = (U[:, kept] / sizes[kept]).T @ raw
        basis = np.r_[basis, new]
        squares, V = np.linalg.eigh(new @ new.T / len(u))
        blocks.append((V / np.maximum(np.sqrt(np.abs(squares)) / _LARGEST, 1)).T @ new)
    return blocks


def fit_number(x: Floats, weights: Floats, n_levels: int) -> State | None:
    """That it is missing is one more feature of the first level."""
    if not len(known := x[x == x]):
        return None
    points, heights = _points(known)
    masses = _masses(cells_of({"points": points}, x), weights, len(points) + 2)
    present, blocks = masses[:-2] / masses[:-2].sum(), []
    if np.count_nonzero(present) > 1:
        u, most = _scale(points, heights, present), len(known) // _ROWS_A_FEATURE
        blocks = [
            np.c_[block, np.zeros((len(block), 2))]
            for block in _splines(u, present, n_levels, most)
        ]
    if masses[-2]:
        mark = 2 * ((np.arange(len(masses)) == len(points)) - masses[-2:-1, None])
        blocks[:1] = [np.vstack([*blocks[:1], mark])]
    return _state(blocks, points=points)
