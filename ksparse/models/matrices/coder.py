"""Sparse codes in a fixed dictionary, as a step of a pipeline."""

from __future__ import annotations

from typing import Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, SamplesLike, TargetsLike
from ..._core.arguments import check_flags
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.validation import check_matrix
from ..sparse_coding import sparse_encode
from .base import SignedCodes


@public_fields()
class SparseCoder(SignedCodes):
    """`sparse_encode` as a transformer, which needs no `fit`.

    The rest is as in `DictionaryLearning`.

    Parameters
    ----------
    dictionary : array of shape (n_components, n_features)
        The atoms, in rows.
    transform_algorithm : str
    split_sign : bool
        Return the codes' positive parts, and then their negative parts.

    Attributes
    ----------
    n_components_ : int
    components_ : ndarray of shape (n_components, n_features)
        The dictionary.

    Examples
    --------
    >>> from ksparse import SparseCoder
    >>> SparseCoder([[1, 0], [0, 1], [0.6, 0.8]]).transform([[3, 4]])
    array([[0., 0., 5.]])
    """

    dictionary: ArrayLike | None = None
    _: KW_ONLY
    transform_algorithm: str = "omp"
    transform_n_nonzero_coefs: int | None = None
    transform_alpha: float | None = None
    split_sign: bool = False
    positive_code: bool = False
    transform_max_iter: int = 1000
    n_jobs: int | None = None

    _traits = ("needs_no_fit",)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def components_(self) -> Floats:  # type: ignore[override]
        return check_matrix(self.dictionary, "dictionary", sparse=None)

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """Check that X suits the dictionary, and note its columns."""
        self._record_features(X, check_matrix(X))
        if self.n_features_in_ != (width := self.components_.shape[1]):
            raise ValueError(
                f"X has {self.n_features_in_} features but dictionary has {width}"
            )
        return self

    def transform(self, X: SamplesLike) -> Floats:
        """The codes, of shape (n_samples, n_components), or twice as wide with `split_sign`."""
        check_flags(split_sign=self.split_sign)
        self._check_features(X, signals := check_matrix(X))
        codes = sparse_encode(
            signals,
            self.components_,
            algorithm=self.transform_algorithm,
            alpha=self.transform_alpha,
            n_nonzero_coefs=self.transform_n_nonzero_coefs,
            positive=self.positive_code,
            max_iter=self.transform_max_iter,
            n_jobs=self.n_jobs,
        )
        return self._split(np.asarray(codes, signals.dtype))
