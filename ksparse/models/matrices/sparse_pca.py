"""Principal components that use few features."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.exceptions import InputTypeError
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import Team
from ..._core.validation import check_matrix
from ...penalties import Penalty
from ...penalties.decomposition import product
from ...penalties.modified import Restricted
from ...solvers.matrices.components import (
    analyse,
    compressed,
    one_column_each,
    orthogonal_part,
    synthesise,
)
from ...solvers.matrices.factor_rules import Ball, Penalized, Rule
from ...solvers.matrices.table import Table, leading_singular
from ...solvers.stopping import Limits, Outcome
from .base import (
    FactorModel,
    check_dense,
    check_factor,
    check_n_components,
    limits_of,
    warn_unsettled,
)


@public_fields()
class SparsePCA(FactorModel):
    """Sparse components V of the centred X, in either of two views.

    Synthesis, the default, minimises |X - U V|^2 / 2 + alpha sum_k penalty(V_k), with
    U's columns in the unit ball. Analysis, if `n_nonzero_coefs` is given, takes in
    turn the direction of greatest variance with so many non-zeros, and projects it out.

    Parameters
    ----------
    n_components : int or None
        By default the number of features. With so many, the l1 problem has its global
        minimum at one feature each, and synthesis starts there.
    penalty : Penalty or None
        Any of `ksparse.penalties`, on the features; l1 if None.
    n_nonzero_coefs : int, list of int or None
        One number, or one for each component.
    positive
        Keep the components non-negative.
    ridge_alpha : float
        The ridge penalty of `transform`.
    tol
        Stop when five iterations (one, in analysis) gain this share of the objective.
    max_time
        Seconds for the fit. The closing pass is a rough start, one iteration and the
        explained variances. In analysis, components that were not reached are zero.
    method : str
        Accepted for scikit-learn's sake.
    U_init, V_init : array-like or None
        Where synthesis starts.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        V, in rows of unit norm or of zeros.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        What each component adds to the variance of X's projection on the span of those
        before it. So correlated components count nothing twice, and a sum is never more
        than PCA's.
    error_ : list of float
        The objective at each iteration. In analysis, half the squared error of that
        projection after each component.
    mean_ : ndarray of shape (n_features,)
        What was taken from X.
    n_components_, objective_, n_iter_

    References
    ----------
    Zou, Hastie and Tibshirani (2006), Sparse principal component analysis, J. Comput.
    Graph. Stat. 15(2).

    Mairal, Bach, Ponce and Sapiro (2010), Online learning for matrix factorization and
    sparse coding, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> X[:, 3] = X[:, 1]
    >>> print(ksparse.SparsePCA(1, n_nonzero_coefs=2).fit(X).components_.round(2) + 0)
    [[0.   0.71 0.   0.71]]
    """

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 1
    penalty: Penalty | None = None
    n_nonzero_coefs: int | ArrayLike | None = None
    positive: bool = False
    ridge_alpha: float = 0.01
    max_iter: int = 1000
    max_time: float | None = None
    tol: float = 1e-8
    U_init: ArrayLike | None = None
    V_init: ArrayLike | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False
    random_state: Seed = None
    method: str = "lars"

    def _rule(self, n_features: int) -> Rule:
        alpha = check_real("alpha", self.alpha, at_least=0)
        positive = bool(self.positive)
        if self.penalty is None:
            return Rule(alpha, positive=positive)
        if not isinstance(self.penalty, Penalty):
            raise InputTypeError(
                f"penalty must be a Penalty or None, got {self.penalty!r}"
            )
        penalty = Restricted(self.penalty, n_features, positive)
        return Penalized(positive=positive, penalty=penalty, alpha=alpha)

    def _sizes(self, n_features: int) -> list[int]:
        if self.penalty is not None:
            raise ValueError("give penalty or n_nonzero_coefs, not both")
        given: Any = self.n_nonzero_coefs
        listed = np.ndim(given) > 0
        default = max(1, len(given)) if listed else n_features
        k = check_n_components(self.n_components, default, n_features)
        if listed and len(given) != k:
            raise ValueError(
                f"n_nonzero_coefs has {len(given)} sizes for {k} components"
            )
        sizes = given if listed else [given] * k
        return [min(n_features, check_integer("n_nonzero_coefs", s, 1)) for s in sizes]

    def _start(
        self, X: Floats, warm: bool, limits: Limits, team: Team
    ) -> tuple[Floats, Floats]:
        """Choose the U' and V that synthesis starts from."""
        n, p = X.shape
        k = check_n_components(self.n_components, p, n, p)
        U: Any = self.U_init
        V: Any = self.V_init
        U = None if U is None else check_factor(U, "U_init", (n, k)).T
        V = None if V is None else check_factor(V, "V_init", (k, p))
        if warm and self.components_.shape == (k, p):
            U, V = None, self.components_ * self._lengths[:, None]
        if U is None and V is None:
            if k == p and self.penalty is None and self.alpha:
                return one_column_each(X)
            rng = self._rng()
            U, s, V = leading_singular(Table(X, team), k, limits.deadline, rng)
            signs = np.where((V * np.abs(V)).sum(axis=1) < 0, -1, 1)[:, None]
            return signs * U, signs * s[:, None] * V
        if U is None:
            U = np.linalg.lstsq(V.T, X.T, rcond=None)[0]
        U = Ball().projected(U)
        return U, product(U, X) if V is None else V

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """`y` is ignored."""
        limits, warm = limits_of(self, least_iter=0), self._starts_warm()
        check_flags(positive=self.positive)
        check_choice("method", self.method, ("lars", "cd"))
        check_real("ridge_alpha", self.ridge_alpha, at_least=0)
        table = check_dense(X, 3)
        self._record_features(X, table)
        # Measured from the first row, a constant column is exactly zero.
        centred = np.subtract(table, table[0], dtype=float)
        shift = centred.mean(axis=0)
        centred -= shift
        centred = (
            compressed(centred, limits.deadline) if self.U_init is None else centred
        )
        with self._team() as team, limits.progress:
            if self.n_nonzero_coefs is None:
                rule, start = (
                    self._rule(table.shape[1]),
                    self._start(centred, warm, limits, team),
                )
                if limits.max_steps:
                    fit = synthesise(centred, rule, start, limits, team)
                    V, self.error_, outcome = fit.D, fit.history, fit.outcome
                else:  # The start is what was asked for.
                    V, outcome = start[1], Outcome()
                    loss = np.sum((centred - start[0].T @ V) ** 2) / 2
                    self.error_ = [float(loss) + rule.cost(V)]
            else:
                sizes = self._sizes(table.shape[1])
                rng = self._rng()
                V, outcome = analyse(
                    centred, sizes, bool(self.positive), limits, team, rng
                )
        self.n_iter_ = outcome.n_steps
        self._lengths: Floats = np.linalg.norm(V, axis=1)
        signs = np.sign(V[np.arange(len(V)), np.abs(V).argmax(axis=1)])
        V = V * (signs / np.where(self._lengths > 0, self._lengths, 1))[:, None] + 0.0
        self.components_ = V.astype(table.dtype)
        self.mean_ = (table[0] + shift).astype(table.dtype)
        self._explain(centred, V, len(table))
        warn_unsettled(type(self).__name__, outcome, limits.tol)
        return self

    def _explain(self, X: Floats, V: Floats, n_samples: int) -> None:
        basis = np.zeros_like(V)
        for j in np.flatnonzero(V.any(axis=1)):
            basis[j] = orthogonal_part(V[j], basis[:j])
        gains, total = (product(X, basis.T) ** 2).sum(axis=0), float(np.vdot(X, X))
        self.explained_variance_ = gains / max(1, n_samples - 1)
        self.explained_variance_ratio_ = gains / (total or 1)
        if self.n_nonzero_coefs is not None:
            self.error_ = ((total - gains.cumsum()).clip(0) / 2).tolist()
        self.objective_ = self.error_[-1]

    def transform(self, X: SamplesLike) -> Floats:
        """The ridge regression of each centred row on the components."""
        self._check_fitted()
        table = check_matrix(X, order="A")
        self._check_features(X, table)
        ridge = check_real("ridge_alpha", self.ridge_alpha, at_least=0)
        V = self.components_.astype(float)
        W = np.linalg.pinv(V @ V.T + ridge * np.eye(len(V)), 1e-13, hermitian=True) @ V
        if isinstance(table, np.ndarray):
            return ((table - self.mean_) @ W.T).astype(table.dtype, copy=False)
        return table @ W.T - W @ self.mean_

    def inverse_transform(self, X: SamplesLike) -> Floats:
        return super().inverse_transform(X) + self.mean_
