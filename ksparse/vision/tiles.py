"""Work on an image in overlapping tiles, so that little of it is held at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .._core.aliases import Array, Mask
from .._core.progress import Progress
from .._core.threads import map_tasks, slices

_TILE = 256  # Pixels a side. Smaller tiles spend more of their work on margins.
# Enough to keep threads busy, and few enough to hold their results.
_TILES_AT_ONCE = 64


@dataclass(frozen=True)
class Tile:
    core: tuple[slice, ...]
    margin: int

    @property
    def padded(self) -> tuple[slice, ...]:
        """The core and its margin, in the image."""
        return tuple(
            slice(max(0, run.start - self.margin), run.stop + self.margin)
            for run in self.core
        )

    @property
    def inner(self) -> tuple[slice, ...]:
        """The core, in the padded tile."""
        return tuple(
            slice(c.start - p.start, c.stop - p.start)
            for c, p in zip(self.core, self.padded, strict=True)
        )

    def around(self, marked: Mask) -> "Tile":
        """The least part of this tile that holds the image's marked values in it."""
        found = np.nonzero(marked[self.core].any(axis=2))
        core = (
            slice(run.start + at.min(), run.start + at.max() + 1)
            for run, at in zip(self.core, found, strict=True)
        )
        return Tile(tuple(core), self.margin)


def tiles(shape: tuple[int, ...], margin: int) -> list[Tile]:
    runs = (slices(n, math.ceil(n / math.ceil(n / _TILE))) for n in shape[:2])
    return [Tile(core, margin) for core in product(*runs)]


def restore_tiles(
    function: Callable[[Any, Tile], Array],
    shared: Any,
    chosen: list[Tile],
    store: Callable[[Tile, Array], None],
    n_threads: int,
    progress: Progress,
) -> None:
    """Store each tile's new core. Only a few results are held at a time."""
    for part in slices(len(chosen), _TILES_AT_ONCE):
        cores = map_tasks(function, shared, chosen[part], n_threads, progress)
        for tile, core in zip(chosen[part], cores, strict=True):
            store(tile, core)
