"""Fill in missing pixels with a dictionary that is learned on the image itself.

A smooth guess is denoised again and again, for ever less noise, while the known pixels
are held fixed (Guleryuz, 2006): first with cosines, then with atoms learned on that result.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from .._core.aliases import Array, ArrayLike, Floats, Mask, Seed
from .._core.arguments import check_integer, check_random_state
from .._core.docstrings import documented
from .._core.machine import thread_count
from .._core.progress import Progress
from .._core.threads import checkpoint, slices
from .patches import (
    PatchCoder,
    cosines,
    learn_atoms,
    patch_means,
    places,
    sample_patches,
)
from .pixels import cast, check_image, check_patch_size, check_range
from .tiles import Tile, restore_tiles, tiles

# Levels of noise, as shares of the image's range.
_WITH_COSINES, _WITH_ATOMS = np.geomspace(0.12, 0.015, 16), np.geomspace(0.07, 0.01, 28)
_FOR_LEARNING = 0.02
_OVERSHOOT = 1.9  # Times the noise that a step finds. Up to 2 is stable.


def _check_mask(mask: Any, shape: tuple[int, ...]) -> Mask:
    given = np.asarray(mask)
    if given.shape not in (shape[:2], shape):
        raise ValueError(
            f"mask must have the image's shape {shape[:2]}, got {given.shape}"
        )
    if given.dtype.kind not in "biuf" or np.isnan(given.min()):
        raise ValueError("mask must be True, or not zero, at the pixels to fill")
    return np.broadcast_to(np.atleast_3d(given.astype(bool, copy=False)), shape)


def _smooth_fill(values: Floats, weights: Floats) -> Floats:
    """A plane that is `values` where `weights` is 1, and else a coarser plane's fill."""
    checkpoint()
    if weights.min() >= 1 or weights.size == 1:
        return values
    width = values.shape[1]
    mass = gaussian_filter(weights, 0.8)[::2, ::2]
    coarse = gaussian_filter(weights * values, 0.8)[::2, ::2] / np.maximum(mass, 1e-30)
    coarse = _smooth_fill(coarse, np.minimum(4 * mass, 1))
    fine = np.empty_like(values)
    fine[::2, ::2] = coarse
    coarse = np.pad(coarse, ((0, 0), (0, 1)), "edge")
    fine[::2, 1::2] = (coarse[:, :-1] + coarse[:, 1:])[:, : width // 2] / 2
    fine[1::2] = fine[:-1:2]
    fine[1:-1:2] = (fine[:-2:2] + fine[2::2]) / 2
    return fine + weights * (values - fine)


def _guess(plane: Array, holes: Mask) -> float:
    """Fill one channel smoothly, in place. Returns the range of its known values."""
    if holes.all():
        raise ValueError("mask covers the whole image, or a whole channel")
    low, high = check_range(plane[~holes], "image outside the mask")
    plane[holes] = plane.flat[holes.argmin()]  # Any known value, in place of NaN.
    values = np.empty(plane.shape, np.float32)
    bands = slices(len(plane), 256)  # No float64 copy of the whole plane is made.
    for rows in bands:
        values[rows] = (plane[rows].astype(float) - low) / (high - low or 1)
    values = _smooth_fill(values, (~holes).astype(np.float32))
    for rows in bands:
        new = cast(low + (high - low) * values[rows].astype(float), plane.dtype)
        np.copyto(plane[rows], new, where=holes[rows])
    return high - low


@dataclass(frozen=True)
class _InpaintingJob:
    image: Array
    missing: Mask
    span: float
    side: int
    atoms: Floats
    levels: Floats


def _inpaint_tile(job: _InpaintingJob, tile: Tile) -> Array:
    image, missing = job.image[tile.padded].astype(float), job.missing[tile.padded]
    centre, coder = image.mean(axis=(0, 1)), PatchCoder(job.atoms, job.side, 1)
    guess = np.ascontiguousarray((image - centre) / job.span, np.float32)
    touches = patch_means(missing.any(axis=2).astype(float), job.side).ravel() > 1e-6
    for step, level in enumerate(job.levels.astype(np.float32)):
        chosen = places(image.shape, job.side, 2, (step % 2, step // 2 % 2))
        noise = coder.noise(guess / level, chosen[touches[chosen], None], deviations=0)
        guess -= _OVERSHOOT * level * missing * noise
    return cast(centre + job.span * guess[tile.inner].astype(float), job.image.dtype)


@documented
def inpaint(
    image: ArrayLike,
    mask: ArrayLike,
    *,
    patch_size: int = 8,
    n_atoms: int = 256,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    random_state: Seed = None,
) -> Array:
    """The image with some of its pixels filled in.

    Other pixels stay as they are. A hole much wider than a patch gets a smooth middle.

    Parameters
    ----------
    mask : array-like of bool
        True where the image is missing, and may be NaN. It has one entry a pixel, or one a
        value.
    patch_size : int
        A patch's side.
    n_atoms : int
        The dictionary's size; it is never less than a basis.

    Returns
    -------
    ndarray

    References
    ----------
    Mairal, Elad and Sapiro (2008), Sparse representation for color image restoration, IEEE
    Trans. Image Process. 17(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import vision
    >>> image = np.full((16, 16), 7.0)
    >>> image[5, 5] = np.nan
    >>> print(vision.inpaint(image, np.isnan(image))[5, 5].round(2))
    7.0
    """
    pixels, rng = check_image(image), check_random_state(random_state)
    missing = _check_mask(mask, pixels.shape)
    n_atoms = check_integer("n_atoms", n_atoms, 1, 4096)
    n_threads = thread_count(n_jobs)
    side = check_patch_size(patch_size, pixels.shape)
    filled, channels = pixels.copy(), np.arange(pixels.shape[2])
    span = max(_guess(filled[..., c], missing[..., c]) for c in channels)
    parts = [
        tile.around(missing)
        for tile in tiles(pixels.shape, 2 * side)
        if missing[tile.core].any()
    ]

    def store(tile: Tile, core: Array) -> None:
        np.copyto(filled[tile.core], core, where=missing[tile.core])

    if parts and span:
        with Progress("inpaint", 2 * len(parts), verbose) as progress:
            basis = cosines(side, len(channels))
            job = _InpaintingJob(filled, missing, span, side, basis, _WITH_COSINES)
            restore_tiles(_inpaint_tile, job, parts, store, n_threads, progress)
            patches = sample_patches(filled, channels, side, rng)
            patches /= _FOR_LEARNING * span
            atoms = learn_atoms(
                patches, basis, n_atoms, n_jobs=n_threads, random_state=rng
            )
            job = replace(job, atoms=atoms, levels=_WITH_ATOMS)
            restore_tiles(_inpaint_tile, job, parts, store, n_threads, progress)
    return filled.reshape(np.shape(image))
