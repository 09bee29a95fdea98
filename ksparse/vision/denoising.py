"""Remove white noise with a dictionary that is learned on the noisy image itself.

Elad and Aharon (2006); the non-local method follows Mairal, Bach, Ponce, Sapiro and
Zisserman (2009).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core.aliases import Array, ArrayLike, Floats, Indices, Seed
from .._core.arguments import (
    check_choice,
    check_integer,
    check_random_state,
    check_real,
)
from .._core.docstrings import documented
from .._core.machine import thread_count
from .._core.progress import Progress
from .patches import PatchCoder, cosines, learn_atoms, places, sample_patches
from .pixels import cast, check_image, check_patch_size, check_range
from .tiles import Tile, restore_tiles, tiles

# Similar patches are sought within so many pixels, and a group has at most so many. More
# of either finds more support for each patch, and takes longer.
_RADIUS, _GROUP_SIZE = 16, 128
# Pixels between the patches that lead a group: half the default side.
_LEADERS_APART = 4
# The plain result's share of a non-local one. The two err differently, so a mix beats both.
_PLAIN_SHARE = 0.35


def _estimate_sigma(image: Array, channels: Indices, rng: np.random.Generator) -> float:
    """Estimate the noise from the patches' smallest principal variances.

    Those that are noise alone lie evenly about their mean (Chen, Zhu and Heng, 2015).
    """
    height, width, n_channels = *image.shape[:2], len(channels)
    for side in range(7 if n_channels < 5 else 3, 1, -1):
        n_patches = max(0, height - side + 1) * max(0, width - side + 1)
        if n_patches >= 20 * side**2 * n_channels:
            break
    else:
        raise ValueError("the image is too small to estimate its noise: give sigma")
    patches = sample_patches(image, channels, side, rng)
    patches = patches[patches.any(axis=1)]  # Borders and burnt-out parts have no noise.
    if not len(patches):
        return 0.0
    patches /= (scale := np.abs(patches).max())
    energies = np.einsum("ij,ij->i", patches, patches) / patches.shape[1]
    variance, enough = np.inf, max(20 * patches.shape[1], len(patches) / 10)
    # Fine texture passes for noise, so look again where there is less.
    for _ in range(3):
        calm = patches[energies <= 2.5 * variance]
        if variance < np.inf and len(calm) < enough:
            break
        variances = np.linalg.eigvalsh(calm.T @ calm / len(calm))[n_channels:]
        while variances.mean() > np.median(variances) and len(variances) > 2:
            variances = variances[:-1]
        variance = max(0, variances.mean())
    return float(scale * math.sqrt(variance))


@dataclass(frozen=True)
class _DenoisingJob:
    image: Array
    channels: Indices
    sigma: float
    side: int
    atoms: Floats
    joint: bool


def _denoise_tile(job: _DenoisingJob, tile: Tile) -> Array:
    noisy, side = job.image[tile.padded][..., job.channels].astype(float), job.side
    scaled = np.ascontiguousarray(
        (noisy - noisy.mean(axis=(0, 1))) / job.sigma, np.float32
    )
    coder = PatchCoder(job.atoms, side, _GROUP_SIZE)
    noise = coder.noise(scaled, places(scaled.shape, side, 1)[:, None], deviations=1.3)
    if job.joint:
        leaders = places(scaled.shape, side, min(side, _LEADERS_APART))
        groups = coder.match(scaled - noise, leaders, _RADIUS)
        joint_noise = coder.noise(scaled, groups, deviations=-0.4)
        noise += (1 - _PLAIN_SHARE) * (joint_noise - noise)
    return cast((noisy - job.sigma * noise.astype(float))[tile.inner], job.image.dtype)


def _sources(image: Array) -> Indices:
    """For each channel, the first that equals it; or -1 if it is constant, as alpha may be."""
    planes, sources = np.moveaxis(image, 2, 0), np.arange(image.shape[2])
    for c, plane in enumerate(planes):
        low, high = check_range(plane, "image")
        twins = (
            b
            for b in range(c)
            if (planes[b, 0] == plane[0]).all() and (planes[b] == plane).all()
        )
        sources[c] = -1 if low == high else next(twins, c)
    return sources


@documented
def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    method: str = "plain",
    patch_size: int = 8,
    n_atoms: int = 256,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    random_state: Seed = None,
) -> Array:
    """The image without its white Gaussian noise, in the same shape and dtype.

    Parameters
    ----------
    sigma : float or None
        The noise's standard deviation, in the image's units. None estimates it.
    method : "plain" or "nonlocal"
        "plain" codes each patch alone. "nonlocal" then codes groups of similar patches on
        shared atoms, which is slower and better.
    patch_size : int
        A patch's side.
    n_atoms : int
        The dictionary's size; it is never less than a basis.

    Returns
    -------
    ndarray

    References
    ----------
    Elad and Aharon (2006), Image denoising via sparse and redundant representations over
    learned dictionaries, IEEE Trans. Image Process. 15(12).

    Mairal, Bach, Ponce, Sapiro and Zisserman (2009), Non-local sparse models for image
    restoration, ICCV.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import vision
    >>> noisy = np.random.default_rng(0).normal(100, 10, size=(32, 32))
    >>> print(vision.denoise(noisy, sigma=10).std() < 3)
    True
    """
    pixels, rng = check_image(image), check_random_state(random_state)
    joint = check_choice("method", method, ("plain", "nonlocal")) == "nonlocal"
    n_atoms = check_integer("n_atoms", n_atoms, 1, 4096)
    n_threads = thread_count(n_jobs)
    sigma = None if sigma is None else check_real("sigma", sigma, at_least=0)
    sources = _sources(pixels)
    channels, copies = np.unique(sources[sources >= 0], return_inverse=True)
    shape = (*pixels.shape[:2], len(channels))
    side = check_patch_size(patch_size, shape)
    result = pixels.copy()
    if not len(channels):
        return result.reshape(np.shape(image))
    if sigma is None:
        sigma = _estimate_sigma(pixels, channels, rng)
    span = max(float(p.max()) - float(p.min()) for p in np.moveaxis(pixels, 2, 0))
    if sigma <= 1e-12 * span:  # Mere rounding.
        return result.reshape(np.shape(image))
    sigma = min(sigma, 1e3 * span)  # More would change nothing, but underflow.
    atoms = learn_atoms(
        sample_patches(pixels, channels, side, rng) / sigma,
        cosines(side, len(channels)),
        n_atoms,
        n_jobs=n_threads,
        random_state=rng,
        verbose=verbose,
    )

    def store(tile: Tile, core: Array) -> None:
        result[tile.core][..., sources >= 0] = core[..., copies]

    parts = tiles(shape, side - 1 + (_RADIUS if joint else 0))
    with Progress("denoise", len(parts), verbose) as progress:
        job = _DenoisingJob(pixels, channels, sigma, side, atoms, joint)
        restore_tiles(_denoise_tile, job, parts, store, n_threads, progress)
    return result.reshape(np.shape(image))
