"""Remove white noise with a dictionary that is learned on the noisy image itself.

Elad and Aharon (2006); the non-local method follows Mairal, Bach, Ponce, Sapiro and
Zisserman (2009).
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.ndimage import uniform_filter

from .._core.aliases import Array, Floats, Indices
from .._core.arguments import check_choice, check_integer, check_random_state, check_real
from .._core.dispatch import load_extension
from .._core.machine import thread_count
from .._core.progress import Progress
from .._core.threads import checkpoint
from ..models.matrices.dictionary import DictionaryLearning
from .patches import (
    Tile,
    cast,
    check_image,
    check_patch_size,
    cosines,
    grid,
    random_places,
    restore_tiles,
    tiles,
    windows,
)

if TYPE_CHECKING:
    from ..solvers import _patches
else:
    _patches = load_extension("solvers._patches")

P = dict(z=1.9, zl=1.9, zg=0.8, strength=1.0, power=0.0, gpower=0.0, most=32, radius=16, far=0.5, stride=3, it=100, bs=512, f=5)
_TRAINING_VALUES = 1 << 23


def _centred_patches(image: Array, channels: Indices, side: int, rng: np.random.Generator) -> Floats:
    """Some patches, a row each, less each channel's mean."""
    most = _TRAINING_VALUES // (side * side * image.shape[2])
    patches = windows(image, side)[random_places(image.shape, side, most, rng)]
    patches = patches[..., channels].astype(float, order="C")
    patches -= patches[:, :1, :1].copy()  # A flat patch becomes exactly zero.
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    return patches.reshape(len(patches), -1)


def _estimate_sigma(image: Array, channels: Indices, rng: np.random.Generator) -> float:
    """From the patches' smallest principal variances. Chen, Zhu and Heng (2015).

    Those that are noise alone lie evenly about their mean.
    """
    height, width, n_channels = *image.shape[:2], len(channels)
    for side in range(7 if n_channels < 5 else 3, 1, -1):
        if max(0, height - side + 1) * max(0, width - side + 1) >= 20 * side**2 * n_channels:
            break
    else:
        raise ValueError("the image is too small to estimate its noise: give sigma")
    patches = _centred_patches(image, channels, side, rng)
    patches = patches[patches.any(axis=1)]  # Borders and burnt-out parts have no noise.
    if not len(patches):
        return 0.0
    patches /= (scale := np.abs(patches).max())
    variances = np.linalg.eigvalsh(patches.T @ patches / len(patches))[n_channels:]
    while variances.mean() > np.median(variances) and len(variances) > 2:
        variances = variances[:-1]
    return float(scale * math.sqrt(max(0, variances.mean())))


def _bound(n_free: Any, deviations: float) -> Any:
    """The squared norm of unit noise, that many deviations above its mean."""
    return n_free + deviations * np.sqrt(2 * n_free)


def _learn(patches: Floats, side: int, n_atoms: int, **options: Any) -> Floats:
    n_channels = patches.shape[1] // side**2
    start, bound = cosines(side, n_channels), _bound(patches.shape[1] - n_channels, P["zl"])
    patches = patches[np.einsum("ij,ij->i", patches, patches) > bound]  # The rest need no atom.
    if len(patches) > len(start):
        start = DictionaryLearning(
            max(n_atoms, len(start)),
            penalty="l0",
            max_residual=bound,
            max_norm=16,
            dict_init=start,
            batch_size=P["bs"],
            forgetting=P["f"],
            max_iter=min(P["it"], 10 + len(patches) // 50),
            **options,
        ).fit(patches).components_
    return (start / np.linalg.norm(start, axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class _Job:
    image: Array
    channels: Indices
    sigma: float
    side: int
    atoms: Floats
    joint: bool


def _denoise_tile(job: _Job, tile: Tile) -> Array:
    noisy, side = job.image[tile.padded][..., job.channels].astype(float), job.side
    scaled = np.ascontiguousarray((noisy - noisy.mean(axis=(0, 1))) / job.sigma, np.float32)
    height, width, n_channels = scaled.shape
    means = uniform_filter(scaled, (side, side, 1), origin=(-(side // 2), -(side // 2), 0))
    n_free = n_channels * (side * side - 1) * np.arange(P["most"] + 1)
    coder = _patches.JointCoder(job.atoms, side, P["most"])

    def places(stride: int) -> Indices:
        return (grid(height, side, stride)[:, None] * width + grid(width, side, stride)).ravel()

    def noise_of(groups: Indices, deviations: float, power) -> Floats:
        bounds = _bound(n_free, deviations).astype(np.float32)
        return coder.noise(scaled, means, groups, bounds, P["strength"], power, checkpoint)

    noise = noise_of(places(1)[:, None], P["z"], P["power"])
    if job.joint:  # Patches are matched on that first estimate.
        planes = np.ascontiguousarray(np.moveaxis(scaled - noise, 2, 0))
        groups = _patches.match(
            planes, side, places(min(side, P["stride"])), P["radius"], P["most"], P["far"] * n_free[1], checkpoint
        )
        noise = noise_of(groups, P["zg"], P["gpower"])
    return cast((noisy - job.sigma * noise.astype(float))[tile.inner], job.image.dtype)


def _sources(image: Array) -> Indices:
    """For each channel, the first that equals it; or -1 if it is constant, as alpha may be."""
    planes, sources = np.moveaxis(image, 2, 0), np.arange(image.shape[2])
    for c, plane in enumerate(planes):
        low, high = plane.min(), plane.max()
        if not np.isfinite([low, high]).all():
            raise ValueError("image contains NaN or infinity: fill those pixels with inpaint")
        if max(abs(float(low)), abs(float(high))) > 1e300:
            raise ValueError("image is too large to average: scale it")
        twins = (b for b in range(c) if (planes[b, 0] == plane[0]).all() and (planes[b] == plane).all())
        sources[c] = -1 if low == high else next(twins, c)
    return sources


def denoise(
    image: Any,
    sigma: float | None = None,
    *,
    method: str = "plain",
    patch_size: int | None = None,
    n_atoms: int = 256,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    random_state: Any = None,
) -> Array:
    """The image without its white Gaussian noise, in the same shape and dtype.

    Parameters
    ----------
    image : (rows, columns) or (rows, columns, channels).
    sigma : the noise's standard deviation, in the image's units. None estimates it.
    method : "plain" codes each patch alone. "nonlocal" then codes groups of similar
        patches on shared atoms, which is slower and better.
    patch_size : a patch's side. By default 8 for grey and 6 for colour.
    n_atoms : the dictionary's size; it is never less than a basis.
    """
    pixels, rng = check_image(image), check_random_state(random_state)
    joint = check_choice("method", method, ("plain", "nonlocal")) == "nonlocal"
    n_atoms, n_threads = check_integer("n_atoms", n_atoms, 1, 4096), thread_count(n_jobs)
    sigma = None if sigma is None else check_real("sigma", sigma, at_least=0)
    sources = _sources(pixels)
    channels, copies = np.unique(sources[sources >= 0], return_inverse=True)
    shape = (*pixels.shape[:2], len(channels))
    side = check_patch_size(patch_size, 8 if len(channels) < 2 else 6, shape)
    result = pixels.copy()
    if not len(channels):
        return result.reshape(np.shape(image))
    if sigma is None:
        sigma = _estimate_sigma(pixels, channels, rng)
    patches = _centred_patches(pixels, channels, side, rng)
    if sigma <= 1e-12 * (float(pixels.max()) - float(pixels.min())):  # Mere rounding.
        return result.reshape(np.shape(image))
    patches /= sigma
    atoms = _learn(patches, side, n_atoms, n_jobs=n_threads, random_state=rng, verbose=verbose)
    del patches

    def store(tile: Tile, core: Array) -> None:
        result[tile.core][..., sources >= 0] = core[..., copies]

    parts = tiles(shape, side - 1 + joint * P["radius"])
    with Progress("denoise", len(parts), verbose) as progress:
        job = _Job(pixels, channels, sigma, side, atoms, joint)
        restore_tiles(_denoise_tile, job, parts, store, n_threads, progress)
    return result.reshape(np.shape(image))
