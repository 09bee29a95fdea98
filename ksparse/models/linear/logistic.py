"""Logistic and softmax regression with an l1, l2 or elastic-net penalty."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import all_or_nothing
from ..._core.machine import require_memory, thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team, team_of
from ..._core.validation import check_sample_weight, result_type
from ...solvers.sparse.logistic import LogisticFit, LogisticSolver
from ..common.grids import build_grid
from ..common.linear_model import SoftmaxClassifier
from .base import check_design, warn_short
from .descent import check_l1_ratio

_SOLVER_HINTS = (
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)


def check_Cs(Cs: Any) -> Floats:
    """Those given, or so many from 1e-4 to 1e4."""
    if isinstance(Cs, Integral):
        return np.logspace(-4, 4, check_integer("Cs", Cs, 1))
    return build_grid("Cs", Cs, above=0, at_most=math.inf)


@dataclass(frozen=True)
class ClassificationData:
    """Checked data and settings for one fit."""

    X: Matrix
    y: Array
    classes: Array
    codes: Indices
    sample_weight: Floats
    weights: Floats  # Times the class weights.
    intercept: bool
    tol: float
    max_iter: int
    deadline: Deadline
    dtype: type

    def solver(self, team: Team, weights: Floats | None = None) -> LogisticSolver:
        weights = self.weights if weights is None else weights
        return LogisticSolver(
            self.X, self.codes, len(self.classes), weights, self.intercept, team
        )

    def solve(
        self,
        solver: LogisticSolver,
        C: float,
        l1_ratio: float,
        progress: Progress | None = None,
    ) -> LogisticFit:
        l1, l2 = l1_ratio / C, (1 - l1_ratio) / C
        return solver.solve(l1, l2, self.tol, self.max_iter, self.deadline, progress)

    def path(
        self, solver: LogisticSolver, Cs: Floats, l1_ratio: float
    ) -> list[LogisticFit]:
        """A fit for each of Cs, made in rising order."""
        fits = {k: self.solve(solver, Cs[k], l1_ratio) for k in np.argsort(Cs).tolist()}
        return [fits[k] for k in range(len(Cs))]

    def warn_if_short(self, name: str, fits: list[LogisticFit]) -> None:
        worst = max(fits, key=lambda fit: fit.gap - fit.goal)
        if worst.gap > worst.goal:
            total = self.weights.sum()
            warn_short(name, worst.gap / total, worst.goal / total, self.deadline)


class LogisticModel(SoftmaxClassifier):
    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    max_time: float | None
    solver: str
    n_iter_: Array

    def _check_data(self, given: Any, y: Any, sample_weight: Any) -> ClassificationData:
        check_flags(fit_intercept=self.fit_intercept)
        check_choice("solver", self.solver, _SOLVER_HINTS)
        X = check_design(given, keep_float32=False)
        y = check_labels(y, X.shape[0])
        sample_weight = check_sample_weight(sample_weight, X.shape[0])
        classes, codes, _, weights = encode_classes(y, sample_weight, self.class_weight)
        require_memory(
            80 * len(classes) * max(X.shape),
            f"a fit to {len(classes)} classes",
            "merge some classes",
        )
        return ClassificationData(
            X,
            y,
            classes,
            np.maximum(codes, 0),
            sample_weight,
            weights,
            bool(self.fit_intercept),
            check_real("tol", self.tol, at_least=0),
            check_integer("max_iter", self.max_iter, 0),
            Deadline(self.max_time),
            result_type(given),
        )

    def _keep(self, data: ClassificationData, fit: LogisticFit) -> None:
        self.classes_, total = data.classes, float(data.weights.sum())
        self.coef_, self.intercept_ = fit.W.astype(data.dtype), fit.b.astype(data.dtype)
        self.objective_, self.dual_gap_ = fit.objective / total, fit.gap / total
        self.n_iter_ = np.array([fit.n_steps], np.int32)


@public()
class LogisticRegression(LogisticModel):
    """Minimise the mean log loss + (r |W|_1 + (1 - r) |W|^2 / 2) / (C n).

    r is `l1_ratio`, and n the total weight. More than two classes get the softmax
    loss. The intercept is never penalised.

    Parameters
    ----------
    C : the inverse of the penalty's strength. Infinity is no penalty.
    class_weight : None, "balanced", or a dict of factors on the sample weights.
    tol : the duality gap to reach, relative to the objective at W = 0.
    max_iter, max_time : limits on the Newton steps, and on seconds.
    solver, dual, intercept_scaling, random_state : scikit-learn's hints.

    Attributes
    ----------
    objective_ : the objective above.
    dual_gap_ : a bound on how far that is above its minimum.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        warm_start: bool = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_flags(warm_start=self.warm_start)
        C = check_real("C", self.C, above=0, at_most=math.inf)
        l1_ratio = check_l1_ratio(self.l1_ratio)
        data = self._check_data(X, y, sample_weight)
        self._record_features(X, data.X)
        name = type(self).__name__
        with (
            team_of(thread_count(self.n_jobs)) as team,
            Progress(name, 1, self.verbose) as progress,
        ):
            solver = data.solver(team)
            if (
                self.warm_start
                and np.shape(getattr(self, "coef_", 0)) == solver.W.shape
            ):
                solver.start_from(
                    self.coef_.astype(float), self.intercept_.astype(float)
                )
            fit = data.solve(solver, C, l1_ratio, progress)
            progress.advance()
        data.warn_if_short(name, [fit])
        self._keep(data, fit)
        return self

    def path(
        self, X: Any, y: Any, Cs: Any = 10, sample_weight: Any = None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """This model's solutions for several values of C, each started from the last.

        `Cs` is a list, or how many from 1e-4 to 1e4. Returns the Cs, and `coef_`,
        `intercept_` and `dual_gap_` stacked along a first axis. The model is unchanged.
        """
        Cs, data = check_Cs(Cs), self._check_data(X, y, sample_weight)
        with team_of(thread_count(self.n_jobs)) as team:
            fits = data.path(data.solver(team), Cs, check_l1_ratio(self.l1_ratio))
        data.warn_if_short("The path", fits)
        gaps = np.array([fit.gap for fit in fits]) / data.weights.sum()
        coefs: Floats = np.array([fit.W for fit in fits], data.dtype)
        return Cs, coefs, np.array([fit.b for fit in fits], data.dtype), gaps
