"""The graphical Lasso, with alpha chosen by the likelihood of held-out samples."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Self

import numpy as np

from .._core.aliases import ArrayLike, Floats, Folds, SamplesLike, TargetsLike
from .._core.arguments import check_integer
from .._core.machine import thread_count
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import Team
from .._core.validation import check_matrix
from ..solvers.linalg.panels import product
from ..solvers.sparse.covariance import solve_graphical_lasso
from ..solvers.stopping import Limits, Outcome
from .common.folds import CrossValidation, Fold, Scored, make_folds
from .common.grids import build_grid
from .common.scores import choose
from .graphical_lasso import GraphicalLasso

_SPAN = 100  # Of a grid that is open below: its first alpha over its last.


def _log_likelihood(S: Floats, precision: Floats) -> float:
    sign, log_det = np.linalg.slogdet(precision)
    value = log_det - np.vdot(S, precision) - len(S) * math.log(2 * math.pi)
    return float(value / 2) if sign > 0 else -math.inf


def _covariance(X: Floats, is_centred: bool) -> Floats:
    X = X if is_centred else X - X.mean(axis=0)
    S = product(X.T, X) / len(X)
    return (S + S.T) / 2


def _score_fold(
    shared: tuple[Floats, bool, Floats],
    alpha: float,
    fold: Fold,
    limits: Limits,
    _: Team,
) -> Scored:
    X, is_centred, variances = shared
    S, held_out = (_covariance(X[rows], is_centred) for rows in fold)
    # A rare value may be missing from the training rows, and then has no precision.
    flat = np.flatnonzero(S.diagonal() <= np.finfo(float).eps * variances)
    S[flat, flat] = variances[flat]
    if not alpha:
        is_regular = len(fold[0]) > len(S)
        score = (
            _log_likelihood(held_out, np.linalg.pinv(S)) if is_regular else -math.inf
        )
        return np.array(score), Outcome()
    fit = solve_graphical_lasso(S, alpha, limits)
    return np.array(_log_likelihood(held_out, fit.precision)), fit.outcome


def _finer_grid(alphas: Floats, best: int, size: int) -> Floats:
    """Between the neighbours of the best of some falling alphas."""
    low = alphas[best + 1] if best + 1 < len(alphas) else alphas[best] / _SPAN
    return np.geomspace(alphas[max(0, best - 1)], low, size + 2)[1:-1]


@public_fields()
class GraphicalLassoCV(GraphicalLasso):
    """`GraphicalLasso` with alpha chosen by cross-validation, on grids that close in on it.

    Parameters
    ----------
    alphas : int or list of float
        The size of each grid. The first falls a hundredfold from the least alpha that
        leaves no edge. A list is the only grid.
    n_refinements : int
        The number of grids.
    cv : int, splitter or list of (train, test)
        5 folds by default.
    max_time : float
        Seconds for the whole search. The closing pass is that of one fold for each grid,
        and that of the last fit.
    n_jobs : int
    assume_centered, tol, max_iter, verbose, mode, enet_tol, eps
        As in `GraphicalLasso`.

    Attributes
    ----------
    alpha_ : float
        The choice.
    cv_results_ : dict of ndarrays
        "alphas", falling and ending with 0 for comparison; and their log-likelihoods in
        "split0_test_score" and so on, "mean_test_score" and "std_test_score".
    precision_, covariance_, location_, adjacency_, costs_, n_iter_, objective_, dual_gap_
        Those of `GraphicalLasso` at the choice.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the
    graphical lasso, Biostatistics 9(3).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import GraphicalLassoCV
    >>> walks = np.random.default_rng(0).normal(size=(500, 4)).cumsum(axis=1)
    >>> GraphicalLassoCV().fit(walks).precision_[0].round() + 0
    array([ 2., -1.,  0.,  0.])
    """

    method, rule, covariance = "likelihood", "or", None

    _: KW_ONLY
    alphas: int | ArrayLike = 4
    n_refinements: int = 4
    cv: Folds = None
    assume_centered: bool = False
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    mode: str = "cd"
    enet_tol: float = 1e-4
    eps: float = 2.220446049250313e-16

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`y` is ignored, and `groups` goes to the splitter."""
        limits, S = self._limits(), self._covariance_of(X)
        X = check_matrix(X, sparse=None, keep_float32=False)
        largest = float(np.abs(S - np.diag(S.diagonal())).max() or S.max())
        grid = build_grid(
            "alphas",
            self.alphas,
            lambda steps: largest / _SPAN**steps,
            above=0,
            at_most=math.inf,
        )
        n_grids = check_integer("n_refinements", self.n_refinements, 1)
        n_grids = n_grids if isinstance(self.alphas, Integral) else 1
        folds = make_folds(self.cv, X, np.zeros(len(X)), groups, np.ones(len(X)), False)
        shared = X, bool(self.assume_centered), S.diagonal()
        runner = CrossValidation(_score_fold, shared, limits, thread_count(self.n_jobs))

        def score(alphas: Floats) -> Floats:
            bounded = np.minimum(
                alphas, _SPAN * S.max()
            ).tolist()  # No edge is left by then.
            return runner.run(bounded, folds, type(self).__name__, self.verbose)

        alphas, scores = np.empty(0), np.empty((0, len(folds)))
        for _ in range(n_grids):
            order = np.argsort(-(alphas := np.r_[alphas, grid]), kind="stable")
            alphas, scores = alphas[order], np.r_[scores, score(grid)][order]
            best = choose(-scores, alphas, False)
            if n_grids == 1 or limits.deadline.passed:
                break
            grid = _finer_grid(alphas, best, len(grid))
        self.alpha_, scores = float(alphas[best]), np.r_[scores, score(np.zeros(1))]
        with np.errstate(invalid="ignore"):
            self.cv_results_ = {
                "alphas": np.r_[alphas, 0],
                **{f"split{k}_test_score": column for k, column in enumerate(scores.T)},
                "mean_test_score": scores.mean(axis=1),
                "std_test_score": scores.std(axis=1),
            }
        self._solve(S, min(self.alpha_, _SPAN * S.max()), limits)
        return self
