"""Images as arrays of rows x columns x channels, their patches, and their tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import idctn

from .._core.aliases import Array, Floats, Indices
from .._core.arguments import check_integer
from .._core.exceptions import InputTypeError
from .._core.progress import Progress
from .._core.threads import map_tasks, slices

_TILE = 256
_LONGEST_PATCH = 1024


def check_image(image: Any) -> Array:
    """A view with three axes, in the image's own dtype."""
    if np.ma.is_masked(image):
        raise ValueError("image has masked entries: pass its data and its mask to inpaint")
    array = np.asarray(image)
    if array.dtype.kind not in "biuf":
        raise InputTypeError(f"image must hold real numbers, got {array.dtype}")
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(
            "image must have the shape (rows, columns) or (rows, columns, channels), "
            f"and not be empty, got {array.shape}"
        )
    return np.atleast_3d(array)


def check_patch_size(size: Any, default: int, shape: tuple[int, ...]) -> int:
    side = default if size is None else check_integer("patch_size", size, 2)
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


def windows(image: Array, side: int) -> Array:
    """A view whose [y, x] is the patch that starts there."""
    return np.moveaxis(sliding_window_view(image, (side, side), (0, 1)), 2, -1)


def random_places(
    shape: tuple[int, ...], side: int, most: int, rng: np.random.Generator
) -> tuple[Indices, ...]:
    """The rows and the columns where some distinct patches start."""
    height, width = shape[0] - side + 1, shape[1] - side + 1
    chosen = rng.choice(height * width, min(most, height * width), replace=False)
    return np.unravel_index(chosen, (height, width))


def grid(length: int, side: int, stride: int) -> Indices:
    """Where patches start, so that they cover the length."""
    return np.unique(np.r_[0 : length - side : stride, length - side])


def cosines(side: int, n_channels: int) -> Floats:
    """The cosine basis of patches, less the atoms that are constant in each channel."""
    shape = side, side, n_channels
    units = np.eye(side * side * n_channels)[n_channels:].reshape(-1, *shape)
    return idctn(units, axes=(1, 2, 3), norm="ortho").reshape(len(units), -1)


@dataclass(frozen=True)
class Tile:
    core: tuple[slice, ...]  # In the image.
    padded: tuple[slice, ...]  # The core and its margin.

    @property
    def inner(self) -> tuple[slice, ...]:
        """The core, in the padded tile."""
        return tuple(
            slice(c.start - p.start, c.stop - p.start)
            for c, p in zip(self.core, self.padded, strict=True)
        )


def tiles(shape: tuple[int, ...], margin: int) -> list[Tile]:
    def runs(length: int) -> list[tuple[slice, slice]]:
        size = -(-length // -(-length // _TILE))
        return [
            (run, slice(max(0, run.start - margin), min(length, run.stop + margin)))
            for run in slices(length, size)
        ]

    return [Tile(*zip(down, across, strict=True)) for down in runs(shape[0]) for across in runs(shape[1])]


def restore_tiles(
    function: Callable[[Any, Tile], Array],
    shared: Any,
    chosen: list[Tile],
    store: Callable[[Tile, Array], None],
    n_threads: int,
    progress: Progress,
) -> None:
    """Store each tile's new core. Only a few results are held at a time."""
    for part in slices(len(chosen), 16 * n_threads):
        cores = map_tasks(function, shared, chosen[part], n_threads, progress)
        for tile, core in zip(chosen[part], cores, strict=True):
            store(tile, core)
