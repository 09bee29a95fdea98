"""An image as a set of local descriptors."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.aliases import ArrayLike, Floats
from .._core.arguments import check_integer
from .._core.docstrings import documented
from .._core.machine import require_memory
from ..solvers.matrices.table import unit_rows
from .pixels import unit_pixels

_N_DIRECTIONS, _LARGEST_ENTRY = 8, 0.2  # Both are SIFT's (Lowe, 2004).


@documented
def dense_descriptors(
    image: ArrayLike, patch_size: int = 16, step: int | None = None, *, n_cells: int = 4
) -> tuple[Floats, Floats]:
    """Descriptors of the gradients in square patches, on a grid.

    As in SIFT, a descriptor holds a histogram of 8 gradient directions for each cell, with
    large entries clipped. Colour channels are averaged.

    Parameters
    ----------
    patch_size : int
        A patch's side.
    step : int or None
        Pixels between patches. None is half a patch.
    n_cells : int
        Cells along a patch's side.

    Returns
    -------
    positions : ndarray of shape (n_patches, 2)
        The patches' centres, as fractions of the height and the width.
    descriptors : ndarray of shape (n_patches, 8 * n_cells ** 2)
        Each has norm 1, or 0 if its patch is flat.

    References
    ----------
    Lowe (2004), Distinctive image features from scale-invariant keypoints, Int. J. Comput.
    Vis. 60(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import vision
    >>> positions, descriptors = vision.dense_descriptors(np.tri(32))
    >>> print(positions.shape, descriptors.shape)
    (9, 2) (9, 128)
    """
    gray = unit_pixels(image).mean(axis=2)
    size = check_integer("patch_size", patch_size, 2)
    n_cells = check_integer("n_cells", n_cells, 1)
    step = size // 2 if step is None else check_integer("step", step, 1)
    if size % n_cells:
        raise ValueError(f"patch_size={size} must be a multiple of n_cells={n_cells}")
    if size > min(gray.shape):
        raise ValueError(
            f"patch_size={size} does not fit in an image of shape {gray.shape}"
        )
    tops, lefts = (np.arange(0, side - size + 1, step) for side in gray.shape)
    shape = (len(tops), len(lefts), n_cells, n_cells, _N_DIRECTIONS)
    require_memory(32.0 * np.prod(shape), "the descriptors", "raise step")

    down, right = np.gradient(gray / (np.abs(gray).max() or 1))
    strength = np.hypot(down, right)
    direction = np.arctan2(down, right) * (_N_DIRECTIONS / (2 * np.pi))
    cell, histograms = size // n_cells, np.empty(shape)
    rows, columns = (
        corners[:, None] + cell * np.arange(n_cells) for corners in (tops, lefts)
    )
    for k in range(_N_DIRECTIONS):
        turn = np.abs(
            (direction - k + _N_DIRECTIONS / 2) % _N_DIRECTIONS - _N_DIRECTIONS / 2
        )
        sums = strength * np.maximum(0, 1 - turn)
        sums = sliding_window_view(sums, cell, axis=0)[rows].sum(axis=-1)
        sums = sliding_window_view(sums, cell, axis=2)[:, :, columns].sum(axis=-1)
        histograms[..., k] = sums.transpose(0, 2, 1, 3)
    descriptors = histograms.reshape(len(tops) * len(lefts), -1)
    descriptors[descriptors.max(axis=1) < 1e-12] = 0  # Rounding is not texture.
    corners = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
    clipped = np.minimum(unit_rows(descriptors), _LARGEST_ENTRY)
    return (corners + size / 2) / gray.shape, unit_rows(clipped)
