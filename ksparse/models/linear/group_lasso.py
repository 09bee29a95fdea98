"""The group Lasso, by block coordinate descent."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..._core.aliases import (
    ArrayLike,
    Floats,
    Folds,
    GroupsLike,
    SamplesLike,
    TargetsLike,
    WeightsLike,
)
from ..._core.arguments import check_real
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.validation import check_weights
from ...losses import Square
from ...penalties import Group
from ...penalties.groups import check_groups
from ...solvers.linalg.design import Design
from ...solvers.proximal.fista import ProximalSolver
from ...solvers.proximal.risk import Risk
from ...solvers.sparse.group_lasso import solve_group_lasso
from ...solvers.sparse.group_problem import GroupProblem
from ...solvers.sparse.path_driver import SparsePath
from ...solvers.stopping import Limits
from ..common.convergence import check_limits
from .base import RegressionData
from .descent import Descent, DescentModel, DescentSearch, proximal_path
from .named import groups_by_name

# Columns. Beyond this, a group's eigenbasis costs more than it saves.
_LARGEST_BLOCK = 1000


class _GroupDescent(Descent):
    """Overlapping and very large groups go to the proximal solver instead."""

    def __init__(self, model: Any, data: RegressionData) -> None:
        super().__init__(data, 1.0)
        groups, weights = groups_by_name(model.groups, model.weights, data.names)
        self.groups = check_groups(groups, data.X.shape[1])
        self.weights = check_weights(weights, "weights", len(self.groups), "group")
        largest = np.diff(self.groups.starts).max()
        self.by_blocks = not self.groups.overlap and largest <= _LARGEST_BLOCK
        self.penalty = Group(groups, self.weights)

    def _problem(self, design: Design) -> GroupProblem:
        return GroupProblem(design, design.y[None], self.groups, self.weights)

    def _proximal(self, design: Design) -> ProximalSolver:
        """On the same weighted problem, with the objective divided by the total weight."""
        shares = design.weights[:, None] / design.total
        risk = Risk(Square(), self.data.y[:, None], shares, 1)
        return ProximalSolver(design, risk, self.penalty)

    def largest_alpha(self, design: Design) -> float:
        if self.by_blocks:
            return self._problem(design).largest_level() / design.total
        return self._proximal(design).largest_alpha()

    def solve(
        self,
        design: Design,
        alphas: Floats,
        limits: Limits,
        start: Floats | None = None,
    ) -> SparsePath:
        total = design.total
        if self.by_blocks:
            return solve_group_lasso(
                self._problem(design), alphas * total, limits, start
            )
        solver, everything = self._proximal(design), np.arange(design.n_columns)
        if start is not None:
            intercepts = design.intercepts(everything, start[None])
            solver.start_from(start[:, None].copy(), intercepts)
        return proximal_path(solver, alphas, limits, total)


@public_fields()
class GroupLasso(DescentModel):
    """Least squares that selects whole groups of features.

    Minimise |y - X w - b|^2 / (2 n) + alpha sum_g weights_g |w_g|.

    The rest is as in `ElasticNet`.

    Parameters
    ----------
    groups : int, array-like, list of lists or dict
        A block size, a label for each feature, or a list of index lists, which may overlap.
        A feature in no group is unpenalised. Lists may hold column names, and a dict maps a
        label to its columns or a column to its label.
    weights : array-like, dict or None
        One for each group, in the order of the lists or of the sorted labels; 1 by default.
        A dict gives some by label. A group of weight 0 is unpenalised.
    max_time
        Seconds. The closing pass reads X twice, for the gap.

    References
    ----------
    Yuan and Lin (2006), Model selection and estimation in regression with grouped
    variables, J. R. Stat. Soc. B 68(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.GroupLasso([[0, 1], [2, 3]], alpha=0.1).fit(X, X[:, 0] + X[:, 1])
    >>> print(model.coef_ != 0)
    [ True  True False False]
    """

    groups: GroupsLike = 1
    alpha: float = 1.0
    _: KW_ONLY
    weights: WeightsLike | None = None
    fit_intercept: bool = True
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 10_000
    warm_start: bool = False
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is a known part of y."""
        starts = self._last_coefficients()
        alpha = check_real("alpha", self.alpha, at_least=0)
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        data = RegressionData.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            standardize=self.standardize,
            offset=offset,
        )
        self._record_features(X, data.X)
        descent = _GroupDescent(self, data)
        self._fit_alpha(descent, alpha, limits, data.fitting(starts), self.verbose)
        return self

    def path(
        self,
        X: SamplesLike,
        y: TargetsLike,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-3,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """This model's solutions for falling alphas, chosen as in `enet_path`.

        Returns the alphas, the coefficients with a column for each, the intercepts and
        the duality gaps. The model is unchanged.
        """
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        data = RegressionData.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            standardize=self.standardize,
            offset=offset,
        )
        descent = _GroupDescent(self, data)
        return descent.path(alphas, eps, limits, self.n_jobs, self.verbose)[:4]

    def _resampled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Descent, float, Limits]:
        """For `StabilitySelection`: the problem, its own alpha, and its limits."""
        data = RegressionData.check(
            X, y, sample_weight, self.fit_intercept, standardize=self.standardize
        )
        alpha = check_real("alpha", self.alpha, at_least=0)
        return (
            _GroupDescent(self, data),
            alpha,
            check_limits(self.tol, self.max_iter, None),
        )


@public_fields()
class GroupLassoCV(DescentSearch):
    """`GroupLasso` with alpha chosen by cross-validation.

    The rest is as in `LassoCV`.

    Parameters
    ----------
    groups, weights
        As in `GroupLasso`.

    References
    ----------
    Yuan and Lin (2006), Model selection and estimation in regression with grouped
    variables, J. R. Stat. Soc. B 68(1).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.GroupLassoCV(groups=2).fit(X, 3 * X[:, 0] - 2 * X[:, 2])
    >>> print(model.coef_.round(1) + 0)
    [ 3.  0. -2.  0.]
    """

    groups: GroupsLike = 1
    _: KW_ONLY
    weights: WeightsLike | None = None
    eps: float = 1e-3
    alphas: int | ArrayLike = 100
    cv: Folds = None
    one_standard_error: bool = False
    fit_intercept: bool = True
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int = 10_000
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Here `groups` labels the samples, and goes to the splitter."""
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        data = RegressionData.check(
            X,
            y,
            sample_weight,
            self.fit_intercept,
            standardize=self.standardize,
            offset=offset,
        )
        self._record_features(X, data.X)
        self._search([_GroupDescent(self, data)], limits, groups)
        return self
