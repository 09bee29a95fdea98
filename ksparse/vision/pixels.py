"""Images of any common type, on one scale."""

from typing import Any

import numpy as np

from .._core.aliases import Floats
from .._core.validation import as_floats, check_finite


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
    white = 65535 if dtype == np.uint16 else 255 if dtype.kind in "iu" else 1
    return np.atleast_3d(pixels / white)
