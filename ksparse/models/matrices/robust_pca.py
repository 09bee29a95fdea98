"""A table as low rank plus a few gross errors."""

import math
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_real
from ..._core.estimator import all_or_nothing
from ..._core.exceptions import ConvergenceWarning, warn
from ..._core.stored import public
from ...solvers.matrices.robust import project, split
from ..linear.base import warn_short
from .base import FactorModel, budget_of, check_dense


@public()
class RobustPCA(FactorModel):
    """Minimise |L|_* + alpha |S|_1 with L + S = X. X is not centred.

    Parameters
    ----------
    alpha : by default 1 / sqrt(the longer side of X). Less leaves more to S.
    tol : the duality gap to reach, relative to |L|_*.
    max_iter, max_time : limits on the steps, each a decomposition of X, and on seconds.

    Attributes
    ----------
    low_rank_, sparse_ : L and S. S has exact zeros, so their sum is X only to within `tol`.
    components_, singular_values_, rank_ : of L.
    alpha_, objective_, dual_gap_ : of the problem above, at L and X - L.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        tol: float = 1e-4,
        max_iter: int = 1000,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        budget, table = budget_of(self), check_dense(X, 10)
        self._record_features(X, table)
        alpha = 1 / math.sqrt(max(table.shape)) if self.alpha is None else self.alpha
        self.alpha_ = check_real("alpha", alpha, above=0)
        wide = table.shape[0] < table.shape[1]
        with budget.progress:
            tall = np.ascontiguousarray(table.T if wide else table, float)
            fit = split(tall, self.alpha_, budget)
        L = fit.scores @ fit.V
        parts = (L.T, fit.S.T, (fit.scores / fit.s).T) if wide else (L, fit.S, fit.V)
        self.low_rank_, self.sparse_, self.components_ = (
            np.ascontiguousarray(part, table.dtype) for part in parts
        )
        self.singular_values_, self.rank_, self.n_iter_ = fit.s, len(fit.s), fit.n_iter
        self.objective_, self.dual_gap_ = fit.objective, fit.gap
        if fit.gap > fit.goal:
            warn_short(type(self).__name__, fit.gap, fit.goal, budget.deadline)
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's scores on the components, in spite of its gross errors."""
        self._check_fitted()
        table = check_dense(X, 8)
        self._check_features(X, table)
        V = self.components_.astype(float)
        codes, n_short = project(
            table.astype(float), V, self.singular_values_, self.alpha_
        )
        if n_short:
            message = f"{type(self).__name__}.transform stopped short on {n_short} rows"
            warn(message, ConvergenceWarning)
        return codes.astype(table.dtype, copy=False)
