"""The Lasso and the elastic net, with the penalty chosen by cross-validation."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_flags
from ..._core.estimator import all_or_nothing
from ..._core.machine import thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.threads import map_tasks, slices, team_of
from ..common.folds import Fold, make_folds, weights_on
from ..common.grids import build_grid
from ..common.scores import choose
from .base import RegressionData
from .descent import Descent, DescentModel
from .elastic_net import enet_path, lasso_path


@dataclass(frozen=True)
class _Job:
    data: RegressionData
    descent: Descent
    n_threads: int


def _test_errors(
    job: _Job, task: tuple[tuple[float, Floats], Fold]
) -> tuple[Floats, tuple[float, float] | None]:
    """One fold's mean squared error at each alpha, and any shortfall."""
    data, ((l1_ratio, alphas), (train, test)) = job.data, task
    with team_of(job.n_threads) as team:
        design = data.design(team, weights_on(train, data.weights))
        path = job.descent.solve(design, data.weighting, alphas, l1_ratio)
    intercepts, total = design.intercepts(path.columns, path.W), np.zeros(len(alphas))
    for rows in (test[part] for part in slices(len(test), 8192)):
        predicted = data.X[np.ix_(rows, path.columns)] @ path.W.T + intercepts
        total += data.weights[rows] @ (predicted - data.y[rows, None]) ** 2
    return total / data.weights[test].sum(), job.descent.shortfall(design, path)


class DescentSearch(DescentModel):
    alphas: Any
    eps: float
    cv: Any
    one_standard_error: bool
    verbose: bool | int

    def _search(
        self, data: RegressionData, descent: Descent, ratios: list[float], groups: Any
    ) -> None:
        """Choose among the alphas and `ratios`, and fit all the data there."""
        check_flags(one_standard_error=self.one_standard_error)
        folds = make_folds(
            self.cv, data.X, data.y, groups, data.weights, stratify=False
        )
        n_threads, name = thread_count(self.n_jobs), type(self).__name__
        with team_of(n_threads) as team:
            design = data.design(team)
            grids = [
                descent.grid(self.alphas, self.eps, design, data.weighting, ratio)
                for ratio in ratios
            ]
        del design  # It may hold a copy of X.

        tasks = list(product(zip(ratios, grids, strict=True), folds))
        job = _Job(data, descent, max(1, n_threads // len(tasks)))
        with Progress(name, len(tasks), self.verbose) as progress:
            errors, shortfalls = zip(
                *map_tasks(_test_errors, job, tasks, n_threads, progress), strict=True
            )
        descent.warn_if_short(
            f"A fold of {name}", max(filter(None, shortfalls), default=None)
        )
        table = np.reshape(errors, (len(ratios), len(folds), -1)).transpose(0, 2, 1)
        best = int(table.mean(axis=2).min(axis=1).argmin())
        self.alpha_ = float(
            grids[best][choose(table[best], grids[best], self.one_standard_error)]
        )
        if "l1_ratio" in vars(self):
            self.l1_ratio_ = ratios[best]
        several = len(ratios) > 1 and np.ndim(self.alphas) == 0
        self.alphas_ = np.array(grids) if several else grids[0]
        self.mse_path_ = np.squeeze(table)
        self._fit_alpha(data, descent, self.alpha_, ratios[best])


@public()
class ElasticNetCV(DescentSearch):
    """`ElasticNet` with alpha, and `l1_ratio` among a list, chosen by cross-validation.

    Parameters
    ----------
    alphas, eps : as in `enet_path`.
    cv : a number of folds (5 if None), a scikit-learn splitter, or (train, test) pairs.
    one_standard_error : take the largest alpha whose error is within one standard
        error of the best, at the best `l1_ratio`.

    Attributes
    ----------
    alpha_, l1_ratio_ : the choice.
    alphas_, mse_path_ : the grid, and each fold's error on it.

    The other parameters and attributes are those of `ElasticNet`.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        cv: Any = None,
        one_standard_error: bool = False,
        penalty_weights: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.penalty_weights = penalty_weights
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        ratios = build_grid("l1_ratio", self.l1_ratio, at_least=0, at_most=1).tolist()
        descent = Descent(self.tol, self.max_iter, self.max_time, self.selection)
        data = RegressionData.check(
            X, y, sample_weight, self.fit_intercept, self.penalty_weights, self.positive
        )
        self._record_features(X, data.X)
        self._search(data, descent, ratios, groups)
        return self


@public()
class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation: `ElasticNetCV` with `l1_ratio=1`."""

    l1_ratio = 1.0
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        cv: Any = None,
        one_standard_error: bool = False,
        penalty_weights: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        precompute: Any = "auto",
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.penalty_weights = penalty_weights
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state
