"""An image as a set of local descriptors, and those as visual words."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.aliases import Floats, Indices
from .._core.arguments import check_integer, check_random_state
from .._core.estimator import all_or_nothing
from .._core.machine import require_memory
from .._core.stored import public
from .._core.threads import slices
from .._core.transformer import Transformer
from .._core.validation import check_matrix
from ..kernels.bins import distinct_rows
from .pixels import unit_pixels

_N_DIRECTIONS = 8
_LARGEST_ENTRY = 0.2


def _unit_rows(X: Floats) -> Floats:
    norms = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(norms > 0, norms, 1)


def dense_descriptors(
    image: Any, patch_size: int = 16, step: int | None = None, *, n_cells: int = 4
) -> tuple[Floats, Floats]:
    """(positions, descriptors) of square patches, `step` pixels apart (half a patch).

    A position is a patch's centre, as fractions of the height and the width. As in
    SIFT, a descriptor holds a histogram of 8 gradient directions for each of
    n_cells x n_cells cells, with large entries clipped. Its norm is 1, or 0 if the
    patch is flat. Colour channels are averaged.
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
    return (corners + size / 2) / gray.shape, _unit_rows(
        np.minimum(_unit_rows(descriptors), _LARGEST_ENTRY)
    )


def _is_images(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else None
    return (
        isinstance(first, list | tuple) and len(first) == 2 and np.ndim(first[1]) == 2
    )


def _check_rows(X: Any, name: str) -> Floats:
    if getattr(X, "shape", (1,))[:1] == (0,) and name != "X":
        return np.empty(X.shape)  # An image may have no points.
    return check_matrix(X, name, sparse=None, keep_float32=False)


def _check_images(X: Any) -> list[tuple[Floats, Floats]]:
    images: list[tuple[Floats, Floats]] = []
    for i, pair in enumerate(X):
        if (
            not _is_images([pair])
            or np.ndim(pair[0]) != 2
            or len(pair[0]) != len(pair[1])
        ):
            raise ValueError(
                f"X[{i}] must be (positions, descriptors), each with a row per point"
            )
        images.append(
            (_check_rows(pair[0], f"X[{i}][0]"), _check_rows(pair[1], f"X[{i}][1]"))
        )
        if (width := images[i][1].shape[1]) != images[0][1].shape[1]:
            raise ValueError(
                f"X[{i}] has descriptors of {width} dimensions, but X[0] has "
                f"{images[0][1].shape[1]}"
            )
    return images


@public("vision")
class VisualWords(Transformer):
    """A vocabulary of descriptors, by k-means on at most `max_samples` of them.

    X is a matrix of descriptors, or a list with (positions, descriptors) for each
    image. `transform` replaces each descriptor by its word, so it turns such a list
    into the point sets that `SpatialPyramid` reads. `cluster_centers_` has `n_words`
    rows, or fewer if there are fewer distinct descriptors.
    """

    cluster_centers_: Floats
    n_iter_: int

    def __init__(
        self,
        n_words: int = 200,
        *,
        max_iter: int = 20,
        max_samples: int = 100_000,
        random_state: Any = None,
    ) -> None:
        self.n_words = n_words
        self.max_iter = max_iter
        self.max_samples = max_samples
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        from scipy.cluster.vq import kmeans2  # Slow to import, and seldom needed.

        n_words = check_integer("n_words", self.n_words, 1)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        max_samples = check_integer("max_samples", self.max_samples, n_words)
        rng = check_random_state(self.random_state)
        rows = np.concatenate([d for _, d in _check_images(X)]) if _is_images(X) else X
        rows = _check_rows(rows, "X")
        self._record_features(X, rows)
        rows = rows[rng.permutation(len(rows))[:max_samples]]
        centers = distinct_rows(rows.copy())[0][:n_words].copy()
        # SciPy expands the squared distance, which far from 0 cancels or overflows.
        # Halves can be subtracted without overflow.
        self._origin = centers[0].copy()
        self._scale = float(np.abs(rows / 2 - self._origin / 2).max()) or 1.0
        rows, centers = self._standard(rows), self._standard(centers)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            for self.n_iter_ in range(1, max_iter + 1):
                before = centers
                centers, _ = kmeans2(
                    rows, before, 1, minit="matrix", check_finite=False
                )
                if np.array_equal(centers, before):
                    break
        self.cluster_centers_ = 2 * (centers * self._scale + self._origin / 2)
        return self

    def _standard(self, rows: Floats) -> Floats:
        return (rows / 2 - self._origin / 2) / self._scale

    def _words(self, given: Any, rows: Floats) -> Indices:
        from scipy.cluster.vq import vq

        self._check_features(given, rows)
        centers = self._standard(self.cluster_centers_)
        words = np.empty(len(rows), np.intp)
        for part in slices(len(rows), 4096):
            words[part] = vq(self._standard(rows[part]), centers)[0]
        return words

    def predict(self, X: Any) -> Indices:
        """The nearest word to each row of a matrix of descriptors."""
        self._check_fitted()
        return self._words(X, _check_rows(X, "X"))

    def transform(self, X: Any) -> Any:
        """For each image, rows of (position, word); for a matrix, the column of words."""
        self._check_fitted()
        if not _is_images(X):
            return self.predict(X)[:, None].astype(float)
        return [
            np.column_stack([at, self._words(rows, rows)])
            for at, rows in _check_images(X)
        ]

    def _as_requested(self, result: Any, X: Any) -> Any:
        return result if isinstance(result, list) else super()._as_requested(result, X)

    @property
    def _n_features_out(self) -> int:
        return 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
