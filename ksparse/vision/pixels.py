"""Images as arrays of rows x columns x channels, and their tiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .._core.aliases import Array, Floats, Mask
from .._core.arguments import check_integer
from .._core.exceptions import InputTypeError
from .._core.progress import Progress
from .._core.threads import map_tasks, slices
from .._core.validation import as_floats, check_finite

_TILE = 256
_TILES_AT_ONCE = 64
_LONGEST_PATCH = 1024


def check_image(image: Any) -> Array:
    """A view with three axes, in the image's own dtype."""
    if np.ma.is_masked(image):
        raise ValueError(
            "image has masked entries: pass its data and its mask to inpaint"
        )
    array = np.asarray(image)
    if array.dtype.kind not in "biuf":
        raise InputTypeError(f"image must hold real numbers, got {array.dtype}")
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(
            "image must have the shape (rows, columns) or (rows, columns, channels), "
            f"and not be empty, got {array.shape}"
        )
    return np.atleast_3d(array)


def check_range(values: Array, name: str) -> tuple[float, float]:
    """The least and the greatest."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError(
            f"{name} contains NaN or infinity: mask those pixels, and inpaint"
        )
    if max(-low, high) > 1e300:
        raise ValueError(f"{name} has values too large to average: scale it")
    return low, high


def check_patch_size(size: Any, shape: tuple[int, ...]) -> int:
    side = check_integer("patch_size", size, 2)
    if min(shape[:2]) < side:
        raise ValueError(
            f"the image has {shape[0]} x {shape[1]} pixels, and is smaller than a patch "
            f"of {side} x {side}: lower patch_size, and put channels on the last axis"
        )
    if side * side * shape[2] > _LONGEST_PATCH:
        raise ValueError(
            f"a patch of {side} x {side} x {shape[2]} has over {_LONGEST_PATCH} values: "
            "lower patch_size, or pass fewer channels at a time"
        )
    return side


def cast(values: Floats, dtype: np.dtype[Any]) -> Array:
    """The nearest values that the dtype has."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    limits = np.iinfo(dtype)
    # As a float, the largest 64-bit integer rounds up, out of range.
    highest = np.nextafter(float(limits.max), 0) if limits.bits == 64 else limits.max
    return np.rint(values).clip(limits.min, highest).astype(dtype)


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


def unit_pixels(image: Any) -> Floats:
    """(height, width, channels), with integers divided by their white."""
    pixels = as_floats(image, "image")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.shape[2:] > (4,):
        raise ValueError(
            "image must have shape (height, width) or (height, width, up to 4 channels), "
            f"got {pixels.shape}"
        )
    check_finite(pixels, "image")
    dtype = np.asarray(image).dtype
    white = 65535 if dtype.type is np.uint16 else 255 if dtype.kind in "iu" else 1
    return np.atleast_3d(pixels / white)
