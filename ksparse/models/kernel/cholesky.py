"""Explicit features whose products approximate a kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import all_or_nothing
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import slices
from ..._core.transformer import Transformer
from ..._core.validation import count
from ...kernels.gram import refuse_overflow
from ...solvers.linalg.incomplete_cholesky import incomplete_cholesky
from ...solvers.stopping import Limits
from ..common.convergence import warn_if_short
from ..common.kernel_model import KernelModel, require_definite

if TYPE_CHECKING:
    from ...kernels.base import KernelLike


@public_fields()
class IncompleteCholesky(KernelModel, Transformer):
    """Features G with G G' close to the kernel matrix K, from m of its rows.

    It takes O(m^2 n) time and O(m n) memory. `fit_transform` gives G at no further cost.

    Parameters
    ----------
    rank
        The most features. None is no limit.
    tol
        Stop once `error_` is this share of the trace of K. With neither limit, the factor
        is exact to rounding.
    pivoting : "random" or "greedy"
        "random" draws each pivot in proportion to its squared distance from the span so
        far. "greedy" takes the farthest, which favours outliers.
    max_time
        Seconds, after which it keeps the pivots so far. The closing pass is the diagonal of
        K and the first round, of up to 16 rows.

    Attributes
    ----------
    rank_ : int
        The number of features.
    error_ : float
        The trace of K - G G', which bounds its spectral and Frobenius norms.
    pivots_ : ndarray of shape (rank,)
        The chosen rows of X, in order.
    components_ : ndarray, sparse matrix or list, of length rank
        Those samples.
    kernel_

    References
    ----------
    Fine and Scheinberg (2001), Efficient SVM training using low-rank kernel
    representations, J. Mach. Learn. Res. 2.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> G = ksparse.IncompleteCholesky("linear").fit_transform(X)
    >>> print(G.shape, np.allclose(G @ G.T, X @ X.T))
    (100, 4) True
    """

    kernel: KernelLike = "rbf"
    _: KW_ONLY
    rank: int | None = None
    tol: float = 0.0
    pivoting: str = "random"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    random_state: Seed = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: SamplesLike, y: TargetsLike | None = None) -> Any:
        return self._fit(X)

    @all_or_nothing
    def _fit(self, X: Any) -> Floats:
        rank = None if self.rank is None else check_integer("rank", self.rank, 1)
        tol = check_real("tol", self.tol, at_least=0, below=1)
        limits = Limits(tol, deadline=Deadline(self.max_time))
        pivoting = check_choice("pivoting", self.pivoting, ("random", "greedy"))
        rng = None if pivoting == "greedy" else self._rng()
        X, name = self._check_training_data(X), type(self).__name__
        weights = np.ones(count(X))
        self._fit_kernel(X, weights)
        gram = self._training_gram(X)
        require_definite(gram, np.arange(count(X)), name)
        with self._team() as team, limits.reporting(name, 1, self.verbose) as limits:
            factor = incomplete_cholesky(gram, weights, rank, rng, team, limits)
            limits.progress.advance()
        warn_if_short(name, factor.outcome, where=f"at rank {len(factor.L)}")
        self.pivots_ = factor.pivots
        self.rank_ = len(factor.L)
        self.error_ = factor.error
        self.components_, self._L = self._samples_to_keep(X, factor.pivots), factor.L
        return factor.G

    def transform(self, X: SamplesLike) -> Any:
        """The coordinates of each sample's projection on the span of the pivots."""
        X = self._check_new_data(X)
        n, m = count(X), self.rank_
        require_memory(
            8 * n * m, f"{m} features of {n} samples", "transform X in parts"
        )
        gram, rows = self._gram_with(self.components_, self.pivots_, X)
        G = np.empty((n, m))

        def fill(part: slice) -> None:
            K = refuse_overflow(gram.block(rows, np.arange(part.start, part.stop)))
            G[part] = solve_triangular(self._L, K, lower=True, check_finite=False).T

        with self._team() as team:
            team.map(fill, slices(n, 256))
        return G

    @property
    def _n_features_out(self) -> int:
        return self.rank_
