"""Descriptors as visual words."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .._core.aliases import Floats, Indices, SamplesLike, Seed, TargetsLike
from .._core.arguments import check_integer
from .._core.deadline import Deadline, OutOfTime, cut_off_at
from .._core.parameters import KW_ONLY, public_fields
from .._core.sparse_arrays import csc
from .._core.threads import checkpoint, slices
from .._core.transformer import Transformer
from .._core.validation import check_matrix
from ..kernels.bins import distinct_rows
from ..models.common.convergence import warn_if_short
from ..solvers.stopping import Outcome, Stop

_DISTANCES_AT_ONCE = 1 << 20  # 8 MB, and a few milliseconds between two checks.


def _nearest(rows: Floats, centers: Floats) -> Indices:
    """Each row's nearest centre."""
    from scipy.cluster.vq import vq  # Slow to import, and seldom needed.

    words = np.empty(len(rows), np.intp)
    for part in slices(len(rows), 1 + _DISTANCES_AT_ONCE // len(centers)):
        checkpoint()
        words[part] = vq(rows[part], centers)[0]
    return words


def _is_images(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else None
    return (
        isinstance(first, list | tuple) and len(first) == 2 and np.ndim(first[1]) == 2
    )


def _check_rows(X: Any, name: str) -> Floats:
    return check_matrix(X, name, sparse=None, keep_float32=False)


def _check_points(X: Any, name: str) -> Floats:
    """As `_check_rows`, but an image may have no points."""
    return _check_rows(X, name) if np.shape(X)[0] else np.empty(X.shape)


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
        descriptors = _check_points(pair[1], f"X[{i}][1]")
        images.append((_check_points(pair[0], f"X[{i}][0]"), descriptors))
        if (width := descriptors.shape[1]) != images[0][1].shape[1]:
            raise ValueError(
                f"X[{i}] has descriptors of {width} dimensions, but X[0] has "
                f"{images[0][1].shape[1]}"
            )
    return images


@public_fields("vision")
class VisualWords(Transformer):
    """A vocabulary of descriptors, by k-means.

    X is a matrix of descriptors, or a list with (positions, descriptors) for each image.
    `transform` replaces each descriptor by its word, so it turns such a list into the point
    sets that `SpatialPyramid` reads.

    Parameters
    ----------
    n_words : int
        The size of the vocabulary.
    max_samples : int
        The most descriptors to cluster.
    max_time
        Seconds for the fit. An iteration that it cuts is dropped, so the closing pass only
        samples the descriptors and picks the first words among them.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_words, n_features)
        It has fewer rows if there are fewer distinct descriptors.
    n_iter_

    References
    ----------
    Csurka, Dance, Fan, Willamowski and Bray (2004), Visual categorization with bags of
    keypoints, ECCV workshop.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> print(ksparse.vision.VisualWords(5).fit(X).cluster_centers_.shape)
    (5, 64)
    """

    n_words: int = 200
    _: KW_ONLY
    max_iter: int = 20
    max_samples: int = 100_000
    max_time: float | None = None
    random_state: Seed = None

    _traits = ("dense_only",)

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        deadline = Deadline(self.max_time)
        n_words = check_integer("n_words", self.n_words, 1)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        max_samples = check_integer("max_samples", self.max_samples, n_words)
        rng = self._rng()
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
        self.n_iter_, n = 0, len(rows)
        while self.n_iter_ < max_iter:
            try:
                with cut_off_at(deadline):
                    words = _nearest(rows, centers)
            except OutOfTime:
                warn_if_short(type(self).__name__, Outcome(Stop.TIME))
                break
            members = csc((np.ones(n), words, np.arange(n + 1)), (len(centers), n))
            counts = np.bincount(words, minlength=len(centers))[:, None]
            # A word that no descriptor chose stays where it was.
            means = np.divide(
                members @ rows, counts, out=centers.copy(), where=counts > 0
            )
            self.n_iter_ += 1
            if np.array_equal(means, centers):
                break
            centers = means
        self.cluster_centers_: Floats = 2 * (centers * self._scale + self._origin / 2)
        return self

    def _standard(self, rows: Floats) -> Floats:
        return (rows / 2 - self._origin / 2) / self._scale

    def _words(self, given: Any, rows: Floats) -> Indices:
        self._check_features(given, rows)
        centers = self._standard(self.cluster_centers_)
        words = np.empty(len(rows), np.intp)
        for part in slices(len(rows), 4096):  # So that no copy of all the rows is made.
            words[part] = _nearest(self._standard(rows[part]), centers)
        return words

    def predict(self, X: SamplesLike) -> Indices:
        """The nearest word to each row of a matrix of descriptors."""
        self._check_fitted()
        return self._words(X, _check_rows(X, "X"))

    def transform(self, X: SamplesLike) -> Any:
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
