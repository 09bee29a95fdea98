"""Distances and centring in a kernel's feature space."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, Items, SamplesLike
from .._core.arguments import check_flags
from .._core.columns import is_nearly_full
from .._core.docstrings import documented
from .._core.machine import require_memory, thread_count
from .._core.threads import slices, team_of
from .._core.validation import check_sample_weight
from .base import KernelLike, as_compiled, fit_kernel
from .gram import Gram, refuse_overflow
from .precomputed import check_kernel_values, check_square
from .vector import CentredLinear, Gaussian, Linear, check_same_width


class Distances:
    """Squared distances from the samples of A to those of B, for a fitted kernel.

    They rise with `a_norms[i] - 2 gram[i, j] + b_norms[j]`. For the Gaussian kernel
    that is the Euclidean distance, which keeps the digits that 2 - 2 k would lose.
    """

    def __init__(self, kernel: Any, A: Items, B: Items = None) -> None:
        kernel = as_compiled(kernel)
        self.gamma = float(kernel.gamma) if type(kernel) is Gaussian else None
        if type(kernel) in (Linear, Gaussian):
            A, B = (X.toarray() if is_nearly_full(X) else X for X in (A, B))
            sparse = sp.issparse(A) or sp.issparse(B)
            kernel = Linear() if sparse else CentredLinear(A)
            check_same_width(A, A if B is None else B)
        self.gram = Gram(kernel, A, B)
        self.a_norms = self.b_norms = self.gram.diagonal
        if B is not None:
            self.b_norms = refuse_overflow(kernel._diagonal(kernel._prepare(B)))

    def finish(self, values: Floats, sizes: Floats) -> Floats:
        """The squared distances from those `values`, whose terms had these sizes."""
        if (values < -1e-5 * sizes).any():
            raise ValueError(
                "the kernel is indefinite on these samples: a squared distance is negative"
            )
        values = np.where(values > 4e-15 * sizes, values, 0)
        return values if self.gamma is None else -2 * np.expm1(-self.gamma * values)


@documented
def feature_distances(
    kernel: KernelLike,
    A: SamplesLike,
    B: SamplesLike | None = None,
    *,
    squared: bool = False,
) -> Floats:
    """Distances in a kernel's feature space: sqrt(k(a, a) - 2 k(a, b) + k(b, b)).

    Parameters
    ----------
    kernel : Kernel or callable
        The kernel k.
    A : array-like or list
        The samples a.
    B : array-like, list or None
        The samples b. None is A.
    squared : bool
        Whether to leave out the root.

    Returns
    -------
    ndarray of shape (len(A), len(B))

    Examples
    --------
    >>> from ksparse.kernels import Linear, feature_distances
    >>> print(feature_distances(Linear(), [[0, 0]], [[3, 4]]))
    [[5.]]
    """
    check_flags(squared=squared)
    A = as_compiled(kernel)._check(A, "A")
    B = None if B is None else as_compiled(kernel)._check(B, "B")
    distances = Distances(fit_kernel(kernel, A, None), A, B)

    def finish(part: slice) -> None:
        a, b = distances.a_norms[part, None], distances.b_norms
        D[part] = distances.finish(a + b - 2 * D[part], np.abs(a) + np.abs(b))

    with team_of(thread_count(None)) as team:
        D = distances.gram.toarray(team)
        team.map(finish, slices(len(D), 1 + (1 << 16) // D.shape[1]))
    if B is None:
        np.fill_diagonal(D, 0)
    return D if squared else np.sqrt(D, out=D)


@documented
def center_gram(
    K: ArrayLike,
    K_train: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    """Kernel values after the mean of the training samples is taken from every sample.

    Parameters
    ----------
    K : array-like of shape (n_samples, n_train)
        The square training matrix; or a row for each new sample.
    K_train : array-like of shape (n_train, n_train) or None
        The training matrix, for new samples.
    sample_weight : array-like of shape (n_train,) or None
        The weights of the mean.

    Returns
    -------
    ndarray of shape (n_samples, n_train)

    References
    ----------
    Schölkopf, Smola and Müller (1998), Nonlinear component analysis as a kernel eigenvalue
    problem, Neural Computation 10(5).

    Examples
    --------
    >>> from ksparse.kernels import center_gram
    >>> print(center_gram([[1, 3], [3, 9]]))
    [[ 1. -1.]
     [-1.  1.]]
    """
    if K_train is None:
        K = train = check_square(K, "K")
    else:
        train, K = check_square(K_train, "K_train"), check_kernel_values(K, "K")
    if K.shape[1] != len(train):
        raise ValueError(
            f"K must have a column for each of the {len(train)} training samples, got "
            f"shape {K.shape}"
        )
    require_memory(8 * K.size, "the centred matrix", "centre its rows in parts")
    weights = check_sample_weight(sample_weight, len(train))
    shares = weights / weights.sum()
    centred = K - shares @ train
    centred -= (centred @ shares)[:, None]
    return centred
