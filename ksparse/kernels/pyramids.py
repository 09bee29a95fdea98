"""Kernels that match two sets of points in ever coarser grids.

If I_l is the histogram intersection at level l and w_l its weight, the kernel is the
sum of w_l (I_l - I_{l-1}), which is the sum of (w_l - w_{l+1}) I_l. So it is one
intersection of weighted histograms, which hold only the occupied cells.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, Matrix, Seed
from .._core.arguments import check_flags, check_integer, check_random_state
from .._core.machine import require_memory
from .._core.parameters import KW_ONLY, public_fields
from .._core.sparse_arrays import csr
from .._core.threads import checkpoint
from .._core.validation import as_floats, check_finite, check_weights
from .base import Kernel
from .bins import count_bins, distinct_rows, split_bins
from .compiled import Source, _structured
from .maps import FeatureMap, counted, in_unary, require_entries, side_by_side
from .numbering import Numbering
from .packing import check_each, starts_of, two_sides


def _check_set(points: Any, name: str) -> Floats:
    points = as_floats(points, name)
    if points.shape[:1] == (0,):
        return np.empty((0, 0))
    if points.ndim != 2:
        raise ValueError(
            f"{name} must be a 2-D array with one row per point, got shape {points.shape}"
        )
    check_finite(points, name)
    return points.copy()  # A model keeps these, and the caller may reuse the array.


def _cell_name(grid: int, level: int, cell: tuple[float, ...]) -> str:
    return f"grid {grid} level {level} cell {' '.join(str(int(each)) for each in cell)}"


class _Pyramid(Kernel):
    n_levels: int
    level_weights: Any
    weighted: bool
    bounds: Any

    _NEEDS_SAMPLES = True
    _N_WORDS = 0  # Columns after the position, which must be equal for a match.

    @property
    def _n_extra(self) -> int:
        check_flags(weighted=self.weighted)
        return self._N_WORDS + 1 if self.weighted else self._N_WORDS

    def _check(self, X: Any, name: str) -> list[Floats]:
        sets, n_extra = check_each(X, name, _check_set, "point sets"), self._n_extra
        filled = [(i, points) for i, points in enumerate(sets) if len(points)]
        known = None if self.bounds is None else self._box().shape[1:]
        for i, points in filled:
            width = known[0] + n_extra if known else filled[0][1].shape[1]
            if points.shape[1] != width:
                other = "the grid needs" if known else f"{name}[{filled[0][0]}] has"
                raise ValueError(
                    f"{name}[{i}] has {points.shape[1]} columns, but {other} {width}"
                )
            if width <= n_extra:
                raise ValueError(
                    f"{name}[{i}] needs at least {n_extra + 1} columns, got {width}"
                )
            if self.weighted and points[:, -1].min() < 0:
                raise ValueError(
                    f"{name}[{i}] has a negative weight in its last column"
                )
            if self._N_WORDS and (points[:, -n_extra] % 1).any():
                raise ValueError(
                    f"{name}[{i}] must hold whole numbers, the words, in column {width - n_extra}"
                )
        return sets

    def _box(self) -> Floats:
        box = as_floats(self.bounds, "bounds")
        with np.errstate(over="ignore", invalid="ignore"):
            if box.ndim in (1, 2) and len(box) == 2:
                sides = box[1] - box[0]
                if np.all((sides > 0) & (sides < np.inf)):
                    return box
        raise ValueError(
            "bounds must be (low, high), two numbers or two vectors with a finite "
            f"high - low > 0, got {self.bounds!r}"
        )

    def _weights(self) -> Floats:
        n_levels = check_integer("n_levels", self.n_levels, 1, 64)
        if self.level_weights is None:
            return 0.5 ** np.arange(n_levels)
        weights = check_weights(self.level_weights, "level_weights", n_levels, "level")
        if (np.diff(weights) > 0).any():
            raise ValueError(
                "level_weights run from the finest level to the coarsest, and must not "
                f"increase, got {self.level_weights!r}"
            )
        return weights

    def _sides(self, extents: Floats) -> Floats:
        """The sides of the grid, for data with these extents."""
        return extents

    def _offsets(self, n_dimensions: int) -> Floats:
        """A row for each grid: its shift, as a fraction of the box."""
        return np.zeros((1, n_dimensions))

    def _fit(self, X: list[Floats], weights: Floats | None) -> Self:
        fitted = copy(self)
        self._weights()  # Only to check them.
        if self.bounds is not None:
            return fitted
        corners = []
        for i, points in enumerate(X):
            if self.weighted and len(points):
                points = points[points[:, -1] > 0]
            if len(points) and (weights is None or weights[i]):
                # NumPy is slow to reduce along short rows.
                axes = points.T.copy() if points.shape[1] < 16 else points.T
                corners += [axes.min(axis=1), axes.max(axis=1)]
        if not corners:
            fitted.bounds = (0.0, 1.0)
            return fitted
        positions = np.array(corners)[:, : len(corners[0]) - self._n_extra]
        low, top = positions.min(axis=0), positions.max(axis=0)
        with np.errstate(over="ignore"):
            sides = self._sides(top - low)
        if not np.isfinite(sides).all():
            raise ValueError("the points span too far for a grid: scale them")
        high = np.where(sides == top - low, top, low + sides)
        high = np.where(high > low, high, low + np.maximum(1, abs(low)))
        fitted.bounds = np.array([low, high])
        return fitted

    def _place(self, place: Floats, offset: Floats, name: str) -> None:
        """Turn positions into their finest cells."""
        low, high = self._box()
        with np.errstate(over="ignore"):
            place -= low
            place /= high - low
            place[place == 1] = np.nextafter(1, 0)  # The box includes its far faces.
            place += offset
            place *= 2.0 ** (self.n_levels - 1)
        if not np.isfinite(place).all():
            raise ValueError(f"{name} has a point too far from the grid to place")
        np.floor(place, out=place)

    def _coarsen(self, cells: Floats, level: int) -> None:
        """Turn the cells of the level before into those of this one."""
        place = cells[:, : cells.shape[1] - self._N_WORDS]
        if level == self.n_levels - 1:  # The last level is all of space.
            place[:] = 0
        elif level:
            place *= 0.5
            np.floor(place, out=place)

    def _features(self, X: list[Floats], numbering: Numbering) -> FeatureMap:
        if self.weighted:
            raise ValueError(
                f"{type(self).__name__} has no finite feature map with weighted=True"
            )
        width = numbering.keep(
            lambda: max(1 + self._N_WORDS, *(each.shape[1] for each in X))
        )
        if any(len(each) and each.shape[1] != width for each in X):
            raise ValueError(f"the points must have {width} columns, as in training")
        points = np.concatenate([each.reshape(-1, width) for each in X])
        offsets, starts, maps = (
            self._offsets(width - self._N_WORDS),
            starts_of([len(each) for each in X]),
            [],
        )
        gains = -np.diff(self._weights(), append=0) / len(offsets)
        require_entries(len(points) * len(offsets) * len(gains))
        for grid, offset in enumerate(offsets):
            cells = points.copy()
            self._place(cells[:, : width - self._N_WORDS], offset, "X")
            for level, gain in enumerate(gains):
                self._coarsen(cells, level)
                kinds = numbering.values(cells).read_by(
                    partial(_cell_name, grid, level)
                )
                maps.append(
                    in_unary(counted(kinds, starts), numbering).times(gain**0.5)
                )
        return side_by_side(maps)

    def _levels(
        self, X: list[Floats], names: list[str], offset: Floats
    ) -> Iterator[Matrix]:
        """The CSC histograms of each level of one grid, each made from the last."""
        width = max(each.shape[1] for each in X) - bool(self.weighted)
        cells, masses, starts = np.empty((sum(map(len, X)), width)), [], [0]
        for points, name in zip(X, names, strict=False):
            checkpoint()
            own = cells[starts[-1] :][: len(points)]
            if len(points):  # Each set is reduced alone, while it is in the cache.
                own[:] = points[:, :width]
                self._place(own[:, : width - self._N_WORDS], offset, name)
                own, label = distinct_rows(own)
                own_weights = points[:, -1] if self.weighted else None
                masses.append(np.bincount(label, own_weights))
            starts.append(starts[-1] + len(own))
        cells, weights = cells[: starts[-1]], np.concatenate(masses, dtype=float)
        cell_of = np.arange(len(cells))
        for level in range(self.n_levels):
            checkpoint()
            self._coarsen(cells, level)
            cells, label = distinct_rows(cells)
            counts = count_bins(label[cell_of], len(cells), starts, weights)
            yield counts
            counts = counts.tocsr()
            cell_of, starts, weights = counts.indices, counts.indptr, counts.data

    def _histograms(self, X: list[Floats], names: list[str]) -> Matrix:
        n_points, width = sum(map(len, X)), max(each.shape[1] for each in X)
        if n_points == 0:
            return csr((len(X), 1))
        offsets = self._offsets(width - self._n_extra)
        gains = -np.diff(self._weights(), append=0) / len(offsets)
        require_memory(
            n_points * (8 * width + 48 * len(offsets) * len(gains)),
            f"a pyramid over {n_points} points",
            "use fewer points, levels or shifts",
        )
        levels = [
            gain * counts
            for offset in offsets
            for gain, counts in zip(gains, self._levels(X, names, offset), strict=True)
        ]
        return sp.hstack(levels, format="csc").tocsr()

    def _source(self, a: list[Floats], b: list[Floats]) -> Source:
        # Both sides are binned together, so that equal cells get equal numbers.
        both = a if b is a else a + b
        if len(widths := {each.shape[1] for each in both if len(each)}) > 1:
            raise ValueError(
                f"the sets of A and of B differ in columns: {sorted(widths)}"
            )
        names = [f"set {i}" for side in (a, b) for i in range(len(side))]
        sides = two_sides(self._histograms(both, names), len(a), len(b))
        return _structured.BinSource(checkpoint, "minimum", *split_bins(*sides))

    def _diagonal(self, a: list[Floats]) -> Floats:
        sizes = [each[:, -1:].sum() if self.weighted else len(each) for each in a]
        return self._weights()[0] * np.array(sizes, float)

    def _is_definite(self) -> bool:
        return True


@public_fields("kernels")
class PyramidMatch(_Pyramid):
    """The number of matched points, each weighted by the finest level that matches it.

    A sample is an array with one row per point.

    Parameters
    ----------
    n_levels : int
        Level 0 cuts the box into 2^(n_levels - 1) cells a side. Each next level doubles the
        cells' sides, and the last is all of space.
    level_weights : array-like of shape (n_levels,) or None
        From the finest level, and never rising. None is 1, 1/2, 1/4 and so on.
    weighted : bool
        Whether the last column is the point's weight.
    bounds : (low, high) or None
        The box. `fit` fills in the smallest cube that holds the training points. The
        grid goes on beyond it, so a new point outside gets a cell of its own.
    shifts : int or array-like
        A number of randomly shifted grids to average over, or their offsets as fractions of
        the box. `fit` fills in those offsets.

    References
    ----------
    Grauman and Darrell (2007), The pyramid match kernel, J. Mach. Learn. Res. 8.

    Examples
    --------
    >>> from ksparse.kernels import PyramidMatch
    >>> kernel = PyramidMatch(2, bounds=(0, 1))
    >>> print(kernel([[[0.1]]], [[[0.2]], [[0.9]]]))
    [[1.  0.5]]
    """

    n_levels: int = 8
    _: KW_ONLY
    level_weights: ArrayLike | None = None
    weighted: bool = False
    bounds: Sequence[ArrayLike] | None = None
    shifts: int | ArrayLike = 0
    random_state: Seed = None

    def _sides(self, extents: Floats) -> Floats:
        return np.full(len(extents), extents.max())

    def _fit(self, X: list[Floats], weights: Floats | None) -> Self:
        fitted = super()._fit(X, weights)
        is_count = np.ndim(self.shifts) == 0
        if is_count and (n_shifts := check_integer("shifts", self.shifts, 0, 10_000)):
            d = max(1, max(each.shape[1] for each in X) - self._n_extra)
            rng = check_random_state(self.random_state)
            fitted.shifts = rng.random((n_shifts, d))
        return fitted

    def _offsets(self, n_dimensions: int) -> Floats:
        if np.ndim(self.shifts) == 0:
            return super()._offsets(n_dimensions)
        offsets = as_floats(self.shifts, "shifts")
        check_finite(offsets, "shifts")
        if offsets.shape[1:] not in ((1,), (n_dimensions,)) or len(offsets) == 0:
            raise ValueError(
                f"shifts must be a count or have shape (n, {n_dimensions}), got {offsets.shape}"
            )
        return offsets


@public_fields("kernels")
class SpatialPyramid(_Pyramid):
    """`PyramidMatch` on positions, in which only equal words match.

    A sample has one row per point: its position, then its word as a whole number, then its
    weight if `weighted`. The default levels cut the box into 4 x 4, 2 x 2 and 1 cells.

    The rest is as in `PyramidMatch`.

    Parameters
    ----------
    bounds
        The box. `fit` fills in that of the training positions.

    References
    ----------
    Lazebnik, Schmid and Ponce (2006), Beyond bags of features, CVPR.

    Examples
    --------
    >>> from ksparse.kernels import SpatialPyramid
    >>> kernel = SpatialPyramid(bounds=(0, 1))
    >>> print(kernel([[[0.1, 0.1, 7]]], [[[0.2, 0.2, 7]], [[0.2, 0.2, 8]]]))
    [[1. 0.]]
    """

    _N_WORDS = 1

    n_levels: int = 3
    _: KW_ONLY
    level_weights: ArrayLike | None = None
    weighted: bool = False
    bounds: Sequence[ArrayLike] | None = None
