"""Sparse inverse covariance: the graph of a Gaussian model."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from .._core.aliases import ArrayLike, Floats, Mask, SamplesLike, TargetsLike
from .._core.arguments import check_choice, check_flags, check_integer, check_real
from .._core.deadline import Deadline
from .._core.estimator import Estimator
from .._core.machine import require_memory
from .._core.parameters import KW_ONLY, public_fields
from .._core.validation import as_floats, check_matrix
from ..kernels.precomputed import check_square, check_symmetric
from ..solvers.linalg.panels import product
from ..solvers.sparse.covariance import (
    is_semidefinite,
    log_determinant,
    select_neighbourhoods,
    solve_graphical_lasso,
)
from ..solvers.stopping import Limits, Stop
from .common.convergence import warn_if_short

_ADVICE = {
    Stop.ROUNDING: "the covariance is so near to singular that rounding error is as "
    "large as tol: raise alpha or tol"
}


@public_fields()
class GraphicalLasso(Estimator):
    """A sparse inverse covariance, whose non-zeros are the edges of a graph.

    Minimise tr(S P) - log det P + alpha sum_{i != j} |P_ij|, for the covariance S.

    Parameters
    ----------
    method : "likelihood" or "neighborhood"
        "likelihood" for that problem. "neighborhood" instead fits a `Lasso` of each
        variable on the others, exactly; its precision is read from those fits, and need not
        be definite.
    rule : "or" or "and"
        For "neighborhood", whether an edge needs both ends ("and") or one ("or").
    covariance : "precomputed" or None
        "precomputed" if X is S itself. For "likelihood" it may be indefinite, if a definite
        matrix lies within alpha of it off the diagonal. Otherwise the objective has no
        minimum, which is a ValueError.
    tol
        The duality gap to reach. It is absolute, as this objective has no unit.
    max_iter
        The most sweeps over the variables.
    max_time
        Seconds for the whole fit. The closing pass computes S, and inverts and certifies
        one matrix of its size. A "likelihood" precision is always definite.
    assume_centered : bool
        Take the mean to be zero.
    mode : str
        Accepted for scikit-learn's sake.
    enet_tol, eps : float
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    adjacency_ : ndarray of shape (n_features, n_features)
        True for each pair of variables joined by an edge.
    precision_, covariance_ : ndarray of shape (n_features, n_features)
        P, and its inverse.
    location_ : ndarray of shape (n_features,)
        The mean.
    objective_
        Of the problem above, or the Lassos' total.
    dual_gap_, n_iter_
    costs_ : list of (float, float)
        The objective as scikit-learn counts it, and the gap, after each sweep.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the
    graphical lasso, Biostatistics 9(3).

    Meinshausen and Bühlmann (2006), High-dimensional graphs and variable selection with the
    Lasso, Ann. Stat. 34(3).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> X[:, 1] += X[:, 0]
    >>> print(np.argwhere(np.triu(ksparse.GraphicalLasso(0.4).fit(X).adjacency_)))
    [[0 1]]
    """

    alpha: float = 0.01
    _: KW_ONLY
    method: str = "likelihood"
    rule: str = "or"
    covariance: str | None = None
    assume_centered: bool = False
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    verbose: bool | int = False
    mode: str = "cd"
    enet_tol: float = 1e-4
    eps: float = 2.220446049250313e-16

    _traits = ("dense_only",)

    def _covariance_of(self, given: Any) -> Floats:
        """Check the data and return S. This sets `location_` too."""
        check_flags(assume_centered=self.assume_centered)
        if check_choice("covariance", self.covariance, (None, "precomputed")):
            X = S = check_symmetric(check_square(given, "X").astype(float), "X")
            self.location_, constant = np.zeros(len(S)), S.diagonal() <= 0
        else:
            X = check_matrix(given, sparse=None, order="A", keep_float32=False)
            if len(X) < 2:
                raise ValueError("X has 1 sample, and a covariance needs at least 2")
            p = X.shape[1]
            require_memory(64 * p * p, f"a graph of {p} variables", "drop some")
            self.location_ = np.zeros(p) if self.assume_centered else X.mean(axis=0)
            centred = X - self.location_
            with np.errstate(over="ignore", invalid="ignore"):
                S = product(centred.T, centred) / len(X)
            constant = ((0 if self.assume_centered else X[0]) == X).all(axis=0)
        self._record_features(given, X)
        if constant.any():
            raise ValueError(
                f"column {constant.argmax()} of X has no variance, so no precision"
            )
        if not 1e-140 < S.diagonal().min() <= S.diagonal().max() < 1e140:
            raise ValueError("X is too large or too small to square: scale X")
        return (S + S.T) / 2

    def _limits(self) -> Limits:
        check_choice("mode", self.mode, ("cd", "lars"))
        tol = check_real("tol", self.tol, above=0, at_most=math.inf)
        max_iter = check_integer("max_iter", self.max_iter, 1)
        return Limits(tol, max_iter, Deadline(self.max_time))

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """`y` is ignored."""
        limits, alpha = self._limits(), check_real("alpha", self.alpha, at_least=0)
        self._solve(self._covariance_of(X), alpha, limits)
        return self

    def _solve(self, S: Floats, alpha: float, limits: Limits) -> None:
        check_choice("rule", self.rule, ("or", "and"))
        method = check_choice("method", self.method, ("likelihood", "neighborhood"))
        name = type(self).__name__
        if method == "neighborhood" and self.covariance and not is_semidefinite(S):
            raise ValueError(
                "the covariance X is not positive semi-definite, so its Lassos are not "
                "convex: use method='likelihood'"
            )
        with limits.reporting(name, None, self.verbose) as limits:
            if method == "likelihood":
                result = solve_graphical_lasso(S, alpha, limits)
                offset = 2 * len(S) * math.log(2 * math.pi)  # As scikit-learn has it.
            else:
                result = select_neighbourhoods(S, alpha, self.rule == "and", limits)
                offset = 0.0
        self.covariance_ = result.covariance
        self.precision_ = result.precision
        self.n_iter_ = len(result.history)
        self.objective_, self.dual_gap_ = result.history[-1]
        self.costs_ = [(objective + offset, gap) for objective, gap in result.history]
        warn_if_short(name, result.outcome, _ADVICE)

    @property
    def adjacency_(self) -> Mask:
        return (self.get_precision() != 0) & ~np.eye(len(self.precision_), dtype=bool)

    def get_precision(self) -> Floats:
        self._check_fitted()
        return self.precision_

    def mahalanobis(self, X: SamplesLike) -> Floats:
        """Each sample's squared Mahalanobis distance from `location_`."""
        self._check_fitted()
        centred = check_matrix(X, sparse=None, order="A")
        self._check_features(X, centred)
        centred = centred - self.location_
        return np.einsum("ij,ij->i", centred @ self.precision_, centred)

    def score(self, X_test: SamplesLike, y: TargetsLike | None = None) -> float:
        """The mean log-likelihood of the samples."""
        distance, p = self.mahalanobis(X_test).mean(), len(self.precision_)
        log_det = log_determinant(self.precision_)
        return float(log_det - distance - p * math.log(2 * math.pi)) / 2

    def error_norm(
        self,
        comp_cov: ArrayLike,
        norm: str = "frobenius",
        scaling: bool = True,
        squared: bool = True,
    ) -> float:
        """The norm of `comp_cov - covariance_`; its square is divided by p if `scaling`."""
        self._check_fitted()
        spectral = check_choice("norm", norm, ("frobenius", "spectral")) == "spectral"
        other, shape = as_floats(comp_cov, "comp_cov"), self.covariance_.shape
        if other.shape != shape:
            raise ValueError(f"comp_cov has shape {other.shape}, not {shape}")
        size = np.linalg.norm(other - self.covariance_, 2 if spectral else "fro") ** 2
        size /= len(other) if scaling else 1
        return float(size if squared else np.sqrt(size))
