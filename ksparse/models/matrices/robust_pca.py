"""A table as low rank plus a few gross errors."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from ..._core.aliases import Floats, SamplesLike, TargetsLike
from ..._core.arguments import check_real
from ..._core.exceptions import warn_stopped_short
from ..._core.parameters import KW_ONLY, public_fields
from ...penalties.decomposition import product
from ...solvers.matrices.robust import project, split
from ..common.convergence import warn_if_short
from .base import FactorModel, check_dense, limits_of


@public_fields()
class RobustPCA(FactorModel):
    """A table as the sum of a low-rank part and of a few gross errors.

    Minimise |L|_* + alpha |S|_1 with L + S = X. X is not centred.

    Parameters
    ----------
    alpha : float or None
        By default 1 / sqrt(the longer side of X). Less leaves more to S.
    tol
        The duality gap to reach, relative to |L|_*.
    max_iter
        The most steps, each a decomposition of X.
    max_time
        Seconds for the fit. The closing pass is one step and its duality gap.

    Attributes
    ----------
    low_rank_, sparse_ : ndarray of shape (n_samples, n_features)
        L and S. S has exact zeros, so their sum is X only to within `tol`.
    components_ : ndarray of shape (rank, n_features)
        L's right singular vectors.
    singular_values_ : ndarray of shape (rank,)
        And its singular values.
    rank_, n_components_ : int
        Its rank.
    alpha_
        The strength that was used.
    objective_
        The objective, at L and X - L.
    dual_gap_, n_iter_

    References
    ----------
    Candès, Li, Ma and Wright (2011), Robust principal component analysis?, J. ACM 58(3).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.ones((20, 20))
    >>> X[3, 5] = 100
    >>> print(np.argwhere(abs(ksparse.RobustPCA().fit(X).sparse_) > 1))
    [[3 5]]
    """

    alpha: float | None = None
    _: KW_ONLY
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    verbose: bool | int = False

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """`y` is ignored."""
        limits, table = limits_of(self), check_dense(X, 10)
        self._record_features(X, table)
        alpha = 1 / math.sqrt(max(table.shape)) if self.alpha is None else self.alpha
        self.alpha_ = check_real("alpha", alpha, above=0)
        wide = table.shape[0] < table.shape[1]
        with limits.progress:
            tall = np.ascontiguousarray(table.T if wide else table, float)
            fit = split(tall, self.alpha_, limits)
        L = product(fit.scores, fit.V)
        parts = (L.T, fit.S.T, (fit.scores / fit.s).T) if wide else (L, fit.S, fit.V)
        self.low_rank_, self.sparse_, self.components_ = (
            np.ascontiguousarray(part, table.dtype) for part in parts
        )
        self.singular_values_, self.rank_ = fit.s, len(fit.s)
        self.objective_, self.dual_gap_ = fit.objective, fit.outcome.error
        self.n_iter_ = fit.outcome.n_steps
        warn_if_short(type(self).__name__, fit.outcome)
        return self

    def transform(self, X: SamplesLike) -> Floats:
        """Each row's scores on the components, in spite of its gross errors."""
        self._check_fitted()
        table = check_dense(X, 8)
        self._check_features(X, table)
        V = self.components_.astype(float)
        codes, n_short = project(
            table.astype(float), V, self.singular_values_, self.alpha_
        )
        if n_short:
            who = f"{type(self).__name__}.transform"
            warn_stopped_short(who, f"on {n_short} rows", "their scores did not settle")
        return codes.astype(table.dtype, copy=False)
