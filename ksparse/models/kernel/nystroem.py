"""Explicit features on a random sample of the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import Floats, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_integer
from ..._core.exceptions import warn
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import call_aside, slices
from ..._core.transformer import Transformer
from ..._core.validation import count, result_type
from ...kernels.gram import refuse_overflow
from .pairwise import PairwiseKernel

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_RESOLVED = 1e-13  # Of the largest eigenvalue. Smaller ones are rounding error, and are dropped.
_ROWS_A_TASK = 512


@public_fields()
class Nystroem(PairwiseKernel, Transformer):
    """Features k(x, Z) K^(-1/2), for a random sample Z of the rows with the kernel matrix K.

    `IncompleteCholesky` chooses its rows with more care, and the kernel models' `rank` never
    holds all the features at once.

    Parameters
    ----------
    kernel : str, Kernel or callable
    gamma, coef0, degree, kernel_params
        As in `KernelRidge`. None is 1 / n_features, 1 and 3; but `gamma` is 1 for "chi2".
    n_components : int
        The size of the sample.
    random_state : int or Generator
    n_jobs : int

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The samples that were drawn.
    component_indices_ : ndarray of shape (n_components,)
        Their rows in X.
    normalization_ : ndarray of shape (n_components, n_components)
        The inverse square root of their Gram matrix.
    kernel_ : Kernel

    References
    ----------
    Williams and Seeger (2001), Using the Nyström method to speed up kernel machines, NIPS.

    Examples
    --------
    >>> from ksparse import Nystroem
    >>> Z = Nystroem(gamma=1, n_components=2).fit_transform([[0], [1]])
    >>> (Z @ Z.T).round(2)
    array([[1.  , 0.37],
           [0.37, 1.  ]])
    """

    kernel: KernelLike = "rbf"
    _: KW_ONLY
    gamma: float | str | None = None
    coef0: float | None = None
    degree: int | None = None
    kernel_params: Mapping[str, Any] | None = None
    n_components: int = 100
    random_state: Seed = None
    n_jobs: int | None = None

    _traits = ("keeps_float32",)

    def _kernel_arguments(self) -> tuple[Any, Any, Any]:
        names, given = (
            ("gamma", "degree", "coef0"),
            (self.gamma, self.degree, self.coef0),
        )
        defaults = 1.0 if self.kernel == "chi2" else "auto", 3, 1
        params = self.kernel_params or {}
        gamma, degree, coef0 = (
            params.get(name, default) if value is None else value
            for name, value, default in zip(names, given, defaults, strict=True)
        )
        return gamma, degree, coef0

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """`y` is ignored."""
        X, m = (
            self._check_training_data(X),
            check_integer("n_components", self.n_components, 1),
        )
        if m > (n := count(X)):
            warn(f"n_components={m} is more than the {n} samples, so it uses them all")
        rows = self._rng().choice(n, min(m, n), replace=False)
        require_memory(
            32 * len(rows) ** 2, f"{len(rows)} components", "lower n_components"
        )
        self._fit_kernel(X, np.ones(n))
        self.component_indices_, self.components_ = rows, self._samples_to_keep(X, rows)
        K = refuse_overflow(self._training_gram(X).block(rows, rows))
        values, vectors = call_aside(np.linalg.eigh, K)
        sizes = np.abs(values)
        roots = np.sqrt(np.where(sizes > _RESOLVED * sizes.max(), sizes, np.inf))
        self.normalization_ = vectors / roots @ vectors.T
        return self

    def transform(self, X: SamplesLike) -> Floats:
        """The features, of shape (n_samples, n_components)."""
        dtype, X = result_type(X), self._check_new_data(X)
        n, m = count(X), self._n_features_out
        require_memory(
            8 * n * m, f"{m} features of {n} samples", "transform X in parts"
        )
        gram, rows = self._gram_with(self.components_, self.component_indices_, X)
        features: Floats = np.empty((n, m), dtype)

        def fill(part: slice) -> None:
            K = refuse_overflow(gram.block(rows, np.arange(part.start, part.stop)))
            features[part] = K.T @ self.normalization_

        with self._team() as team:
            team.map(fill, slices(n, _ROWS_A_TASK))
        return features

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)
