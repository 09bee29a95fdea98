"""Logistic and softmax regression with an l1, l2 or elastic-net penalty."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    SamplesLike,
    Seed,
    TargetsLike,
    WeightsLike,
)
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.exceptions import warn
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, feature_names, result_type
from ...penalties import ElasticNet
from ...solvers.sparse.row_losses import log_loss
from ...solvers.stopping import Limits
from ..common.convergence import check_limits, warn_if_short
from ..common.grids import build_grid
from ..common.linear_model import SoftmaxClassifier, SparseStorage, dense_coefficients
from ..common.linear_path import LinearPath
from ..common.task import Start, Task
from .base import check_design
from .descent import check_l1_ratio
from .named import check_offset, resolve_penalty
from .selecting import SelectingClassifier

_SOLVER_HINTS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)


_USEFUL_CS = np.geomspace(1, 100, 100)  # Times the largest C that selects nothing.


_RATIO_OF_PENALTY = {"l1": 1.0, "l2": 0.0, "none": 0.0, None: 0.0}


def ratios_of(penalty: Any, ratios: Any, name: str) -> Any:
    """`penalty` is the older spelling, and overrides the ratios. "deprecated" leaves it out."""
    check_choice("penalty", penalty, (*_RATIO_OF_PENALTY, "elasticnet", "deprecated"))
    if penalty == "elasticnet" and ratios is None:
        raise ValueError(f"penalty='elasticnet' needs {name}")
    if penalty not in _RATIO_OF_PENALTY:
        return 0.0 if ratios is None else ratios
    ratio = _RATIO_OF_PENALTY[penalty]
    if ratios is not None and not np.isin(ratios, (0, ratio)).all():
        warn(
            f"Inconsistent values: penalty={penalty} with {name}={ratios}, which is ignored"
        )
    return ratio


def check_Cs(Cs: Any, task: Task, l1_ratio: float, team: Team) -> Floats:
    """Those given; or so many from 1e-4 to 1e4; or for "auto", the useful ones at that ratio."""
    if isinstance(Cs, str) and Cs == "auto":
        penalty = copy(task.penalty).set_params(l1_ratio=l1_ratio)
        largest = replace(task, penalty=penalty).largest_on(team) * task.total
        return _USEFUL_CS / (largest or 1)
    given = [Cs] if isinstance(Cs, float | np.floating) else Cs
    return build_grid(
        "Cs", given, lambda steps: 10 ** (8 * steps - 4), above=0, at_most=math.inf
    )


@dataclass(frozen=True)
class ClassificationData:
    """Checked data for one fit. The task's penalty is an elastic net."""

    task: Task
    y: Array
    classes: Array
    sample_weight: Floats
    dtype: type


def logistic_path(
    task: Task,
    Cs: Floats,
    l1_ratio: float,
    limits: Limits,
    team: Team,
    start: Start | None = None,
) -> LinearPath:
    """A fit for each of Cs, made in rising order."""
    order, penalty = np.argsort(Cs), copy(task.penalty).set_params(l1_ratio=l1_ratio)
    solver = replace(task, penalty=penalty).solver(team)
    path = solver.solve(1 / Cs[order] / task.total, limits, start)
    if task.term.n_outputs > 1:
        # Only differences between classes count, and no penalty has chosen among the equals.
        split = penalty._split(task.X.shape[1])
        assert split is not None
        is_free = np.isinf(Cs[order])[:, None] | (split.weights[path.columns] == 0)
        path.W[:] -= path.W.mean(axis=1, keepdims=True) * is_free[:, None]
    return path if len(Cs) == 1 else path.take(np.argsort(order))


@shared_fields
class LogisticArguments:
    penalty_weights: WeightsLike | None = None
    fit_intercept: bool = True
    standardize: bool = False
    class_weight: ClassWeight = None
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Seed = None


class LogisticModel(
    SelectingClassifier, SoftmaxClassifier, SparseStorage, LogisticArguments
):
    n_iter_: Array

    def _is_l1(self) -> bool:
        raise NotImplementedError

    def _argument(self, name: str) -> Any:
        return vars(self)[name] if name == "penalty" else super()._argument(name)

    def _named_penalty(self) -> Any:
        given = self._argument("penalty")
        return "l1" if given == "deprecated" and self._is_l1() else given

    # Before scikit-learn 1.8, `SelectFromModel` knows a sparse model by this name alone.
    penalty: Any = property(
        _named_penalty, lambda self, given: vars(self).update(penalty=given)
    )

    def _limits(self) -> Limits:
        return check_limits(self.tol, self.max_iter, self.max_time, least_iter=0)

    def _check_data(
        self, given: Any, y: Any, sample_weight: Any, offset: Any
    ) -> ClassificationData:
        check_flags(fit_intercept=self.fit_intercept, standardize=self.standardize)
        check_choice("solver", self.solver, _SOLVER_HINTS)
        X = check_design(given, keep_float32=False)
        y = check_labels(y, X.shape[0])
        sample_weight = check_sample_weight(sample_weight, X.shape[0])
        classes, codes, _, weights = encode_classes(
            y, sample_weight, self.class_weight, keep_empty=True
        )
        require_memory(
            140 * len(classes) * max(X.shape),
            f"a fit to {len(classes)} classes",
            "merge some classes",
        )
        term = log_loss(codes, len(classes), weights)
        term = replace(term, offset=check_offset(offset, len(y), term.n_outputs))
        penalty, excluded = resolve_penalty(
            ElasticNet(), self.penalty_weights, feature_names(given), X.shape[1]
        )
        flags = bool(self.fit_intercept), bool(self.standardize)
        task = Task(X, term, float(weights.sum()), penalty, *flags, excluded)
        return ClassificationData(task, y, classes, sample_weight, result_type(given))

    def _keep(self, data: ClassificationData, path: LinearPath, i: int = 0) -> None:
        self.classes_, W = data.classes, path.coefficients(data.task.X.shape[1], i)
        self.coef_ = W.astype(data.dtype)
        self.intercept_ = path.intercepts[i].astype(data.dtype)
        self.objective_, self.dual_gap_ = float(path.objectives[i]), float(path.gaps[i])
        self.n_iter_ = path.steps[i : i + 1].astype(np.int32)

    def predict_proba(self, X: SamplesLike, offset: ArrayLike | None = None) -> Floats:
        """A probability for each class. `offset` is added to the scores."""
        return SoftmaxClassifier.predict_proba(self._given(offset), X)

    def predict_log_proba(
        self, X: SamplesLike, offset: ArrayLike | None = None
    ) -> Floats:
        return SoftmaxClassifier.predict_log_proba(self._given(offset), X)


@public_fields()
class LogisticRegression(LogisticModel):
    """Logistic and softmax regression, with an l1, l2 or elastic-net penalty.

    Minimise the mean log loss + (r |W|_1 + (1 - r) |W|^2 / 2) / (C n).

    r is `l1_ratio`, and n the total weight. More than two classes get the softmax
    loss. The intercept is never penalised.

    Parameters
    ----------
    penalty : "l1", "l2", "elasticnet" or None
        The older spelling. "l2" and "l1" set `l1_ratio`, and None sets C to infinity.
    C
        The inverse of the penalty's strength. Infinity is no penalty.
    alpha
        1 / C, as scikit-learn spells it from 1.10. Set one of the two.
    tol
        The duality gap to reach, relative to the objective at W = 0.
    max_iter
        The most Newton steps.
    max_time
        Seconds. The closing pass ends the present step, and reads X for the gap.
    solver : str
        Accepted for scikit-learn's sake.
    dual : bool
        Accepted for scikit-learn's sake.
    intercept_scaling : float
        Accepted for scikit-learn's sake.
    random_state
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        Two classes have one row, for the second.
    intercept_ : ndarray of shape (n_classes,) or (1,)
    classes_, objective_, dual_gap_
    n_iter_ : ndarray of shape (1,)
        The Newton steps.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear
    models via coordinate descent, J. Stat. Softw. 33(1).

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.LogisticRegression(l1_ratio=1).fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    C: float = 1.0
    alpha: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    def _ratio(self) -> float:
        given = None if self.l1_ratio is None else check_l1_ratio(self.l1_ratio)
        return float(ratios_of(self._argument("penalty"), given, "l1_ratio"))

    def _is_l1(self) -> bool:
        return np.array_equal(self.l1_ratio or 0, 1)

    def _cost(self) -> float:
        C = check_real("C", self.C, above=0, at_most=math.inf)
        if (alpha := check_real("alpha", self.alpha, at_least=0)) != 1:
            if C != 1:
                raise ValueError(
                    "set either alpha or C, which is 1 / alpha, but not both"
                )
            C = 1 / alpha if alpha else math.inf
        if self.penalty not in (None, "none"):
            return C
        if C not in (1, math.inf):
            warn("Setting penalty=None will ignore the C and l1_ratio parameters")
        return math.inf

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`offset` is added to the scores: for more than two classes, a row for each sample."""
        warm, limits, start = self._starts_warm(), self._limits(), None
        Cs = np.array([self._cost()])
        l1_ratio = self._ratio()
        data = self._check_data(X, y, sample_weight, offset)
        task, name = data.task, type(self).__name__
        self._record_features(X, task.X)
        if warm and np.shape(self.coef_) == (task.term.n_outputs, task.X.shape[1]):
            start = (
                dense_coefficients(self.coef_).astype(float),
                self.intercept_.astype(float),
            )
        with self._team() as team, limits.reporting(name, 1, self.verbose) as limits:
            path = logistic_path(task, Cs, l1_ratio, limits, team, start)
        warn_if_short(name, path.outcome)
        self._keep(data, path)
        return self

    def path(
        self,
        X: SamplesLike,
        y: TargetsLike,
        Cs: int | ArrayLike = 10,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """This model's solutions for several values of C, each started from the last.

        `Cs` is a list, or how many from 1e-4 to 1e4. "auto" is 100 from the largest that leaves
        every penalised coefficient at zero to 100 times that. Returns the Cs, and `coef_`,
        `intercept_` and `dual_gap_` stacked along a first axis. The model is unchanged.
        """
        limits, l1_ratio = self._limits(), self._ratio()
        data = self._check_data(X, y, sample_weight, offset)
        with self._team() as team:
            grid = check_Cs(Cs, data.task, l1_ratio, team)
            path = logistic_path(data.task, grid, l1_ratio, limits, team)
        warn_if_short("The path", path.outcome)
        coefs: Floats = path.coefficients(data.task.X.shape[1]).astype(
            data.dtype, copy=False
        )
        return grid, coefs, path.intercepts.astype(data.dtype), path.gaps

    def _resampled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Task, float, Limits]:
        """For `StabilitySelection`: the problem, its own alpha, and its limits."""
        task = self._check_data(X, y, sample_weight, None).task
        task.penalty.set_params(l1_ratio=self._ratio())
        return task, 1 / (self._cost() * task.total), self._limits()
