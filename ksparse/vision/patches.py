"""Patches of an image, dictionaries for them, and what their codes leave out.

Images here are in units of their noise's standard deviation.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import idctn
from scipy.ndimage import uniform_filter

from .._core.aliases import Array, Floats, Indices
from .._core.threads import checkpoint
from ..models.matrices.dictionary import DictionaryLearning
from ..solvers.sparse.compiled import _patches

_SAMPLED_VALUES = 1 << 23  # Of the patches that atoms are learned on: 64 MB.
# Learning takes at most so many updates, on batches of so many patches, with so many
# atoms in a code. They bound its time, whatever the size of the image.
_MOST_UPDATES, _BATCH, _MOST_ATOMS = 100, 512, 16


def places(
    shape: tuple[int, ...], side: int, stride: int, shift: tuple[int, int] = (0, 0)
) -> Indices:
    """The flat index of the first pixel of patches on a grid that covers the image."""
    down, across = (
        np.unique(np.r_[0, start : length - side : stride, length - side])
        for length, start in zip(shape[:2], shift, strict=True)
    )
    return (down[:, None] * shape[1] + across).ravel()


def patch_means(image: Floats, side: int) -> Floats:
    """At each pixel, each channel's mean over the patch that starts there."""
    return uniform_filter(image, side, origin=-(side // 2), axes=(0, 1))


def sample_patches(
    image: Array, channels: Indices, side: int, rng: np.random.Generator
) -> Floats:
    """Random patches, a row each, less each channel's mean."""
    windows = np.moveaxis(sliding_window_view(image, (side, side), (0, 1)), 2, -1)
    total = windows.shape[0] * windows.shape[1]
    chosen = rng.choice(
        total, min(total, _SAMPLED_VALUES // windows[0, 0].size), replace=False
    )
    patches = windows[np.unravel_index(chosen, windows.shape[:2])]
    patches = patches.take(channels, axis=3).astype(float, order="C")
    patches -= patches[:, :1, :1].copy()  # A flat patch becomes exactly zero.
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    return patches.reshape(len(patches), -1)


def cosines(side: int, n_channels: int) -> Floats:
    """The cosine basis of patches, less the atoms that are constant in each channel."""
    shape = side, side, n_channels
    units = np.eye(side * side * n_channels)[n_channels:].reshape(-1, *shape)
    return idctn(units, axes=(1, 2, 3), norm="ortho").reshape(len(units), -1)


def _noise_energy(n_free: Any, deviations: float) -> Any:
    """The squared norm of unit noise, that many deviations above its mean."""
    return n_free + deviations * np.sqrt(2 * n_free)


def learn_atoms(patches: Floats, basis: Floats, n_atoms: int, **options: Any) -> Floats:
    """Unit atoms, from `basis` on, of which few take each patch down to its noise."""
    bound = _noise_energy(len(basis), 1.9)
    energies = np.einsum("ij,ij->i", patches, patches)
    patches = patches[energies > bound]  # The rest need no atom.
    if len(patches) <= len(basis):
        return basis
    model = DictionaryLearning(
        max(n_atoms, len(basis)),
        penalty="l0",
        max_residual=bound,
        max_norm=_MOST_ATOMS,
        dict_init=basis,
        batch_size=_BATCH,
        max_iter=min(_MOST_UPDATES, 5 + len(patches) // 100),
        **options,
    )
    atoms = model.fit(patches).components_
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


class PatchCoder:
    """Codes the patches of float32 images. Each thread needs its own."""

    def __init__(self, atoms: Floats, side: int, group_size: int) -> None:
        self._side, self._group_size = side, group_size
        self._n_free = atoms.shape[1] - atoms.shape[1] // side**2  # The means are kept.
        self._coder = _patches.JointCoder(atoms.astype(np.float32), side, group_size)

    def match(self, image: Floats, leaders: Indices, radius: int) -> Indices:
        """Groups of patches that differ from their leader by less than the noise does."""
        planes = np.ascontiguousarray(np.moveaxis(image, 2, 0))
        limits = radius, self._group_size, self._n_free
        return _patches.match(planes, self._side, leaders, *limits, checkpoint)

    def noise(self, image: Floats, groups: Indices, deviations: float) -> Floats:
        """What is left once each group is coded down to a likely energy of its noise."""
        bounds = _noise_energy(
            self._n_free * np.arange(self._group_size + 1), deviations
        )
        means = patch_means(image, self._side)
        return self._coder.noise(
            image, means, groups, bounds.astype(np.float32), checkpoint
        )
