"""Images as arrays of height x width x channels."""

from typing import Any

import numpy as np

from .._core.aliases import Array, Floats
from .._core.arguments import check_integer
from .._core.exceptions import InputTypeError
from .._core.validation import as_floats, check_finite

_LONGEST_PATCH = 1024  # Values. The cost of coding a patch grows as their square.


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
            "image must have the shape (height, width) or (height, width, channels), "
            f"and not be empty, got {array.shape}"
        )
    return np.atleast_3d(array)


def check_range(values: Array, name: str) -> tuple[float, float]:
    """Return the least and the greatest value, which must be finite."""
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


def unit_pixels(image: Any) -> Floats:
    """Floats on three axes, with integers divided by their white."""
    pixels = check_image(image)
    if pixels.shape[2] > 4:
        raise ValueError(
            f"image must have up to 4 channels, on its last axis, got {pixels.shape}"
        )
    dtype = pixels.dtype
    white = 65535 if dtype.type is np.uint16 else 255 if dtype.kind in "iu" else 1
    scaled = as_floats(pixels, "image") / white
    check_finite(scaled, "image")
    return scaled
