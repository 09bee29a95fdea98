"""Logistic and softmax regression with an l1, l2 or elastic-net penalty."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, result_type
from ...solvers.sparse.logistic import LogisticFit, LogisticSolver
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ..common.convergence import check_limits, warn_if_short
from ..common.grids import build_grid
from ..common.linear_model import SoftmaxClassifier
from .base import check_design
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
    given = [Cs] if isinstance(Cs, float | np.floating) else Cs
    return build_grid(
        "Cs", given, lambda steps: 10 ** (8 * steps - 4), above=0, at_most=math.inf
    )


@dataclass(frozen=True)
class ClassificationData:
    """Checked data for one fit."""

    X: Matrix
    y: Array
    classes: Array
    codes: Indices
    sample_weight: Floats
    weights: Floats  # Times the class weights.
    intercept: bool
    dtype: type

    def solver(self, team: Team, weights: Floats | None = None) -> LogisticSolver:
        weights = self.weights if weights is None else weights
        return LogisticSolver(
            self.X, self.codes, len(self.classes), weights, self.intercept, team
        )

    def outcome(self, fits: list[LogisticFit]) -> Outcome:
        """The worst, for the mean loss."""
        return worst(fit.outcome for fit in fits).scaled(1 / self.weights.sum())


def logistic_path(
    solver: LogisticSolver, Cs: Floats, l1_ratio: float, limits: Limits
) -> list[LogisticFit]:
    """A fit for each of Cs, made in rising order.

    Once the time is up, later ones repeat the last solution, with no bound.
    """
    order, fits = np.argsort(Cs), list[LogisticFit]()
    for C in Cs[order].tolist():
        if fits and limits.deadline.passed:
            fits.append(replace(fits[-1], gap=np.inf, outcome=Outcome(Stop.TIME)))
        else:
            fits.append(solver.solve(l1_ratio / C, (1 - l1_ratio) / C, limits))
        limits.progress.advance()
    return [fits[place] for place in np.argsort(order)]


@shared_fields
class LogisticArguments:
    fit_intercept: bool = True
    class_weight: Any = None
    tol: float = 1e-4
    max_iter: int = 100
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Any = None


class LogisticModel(SoftmaxClassifier, LogisticArguments):
    n_iter_: Array

    def _limits(self) -> Limits:
        return check_limits(self.tol, self.max_iter, self.max_time, least_iter=0)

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
            result_type(given),
        )

    def _keep(self, data: ClassificationData, fit: LogisticFit) -> None:
        self.classes_, total = data.classes, float(data.weights.sum())
        self.coef_, self.intercept_ = fit.W.astype(data.dtype), fit.b.astype(data.dtype)
        self.objective_, self.dual_gap_ = fit.objective / total, fit.gap / total
        self.n_iter_ = np.array([fit.outcome.n_steps], np.int32)


@public_fields()
class LogisticRegression(LogisticModel):
    """Minimise the mean log loss + (r |W|_1 + (1 - r) |W|^2 / 2) / (C n).

    r is `l1_ratio`, and n the total weight. More than two classes get the softmax
    loss. The intercept is never penalised.

    Parameters
    ----------
    C : the inverse of the penalty's strength. Infinity is no penalty.
    class_weight : None, "balanced", or a dict of factors on the sample weights.
    tol : the duality gap to reach, relative to the objective at W = 0.
    max_iter : the most Newton steps.
    max_time : seconds. The closing pass ends the present step, and reads X for the gap.
    solver, dual, intercept_scaling, random_state : scikit-learn's hints.

    Attributes
    ----------
    objective_ : the objective above.
    dual_gap_ : a bound on how far that is above its minimum.
    """

    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float = 0.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        warm, limits = self._starts_warm(), self._limits()
        C = check_real("C", self.C, above=0, at_most=math.inf)
        l1_ratio = check_l1_ratio(self.l1_ratio)
        data = self._check_data(X, y, sample_weight)
        self._record_features(X, data.X)
        name = type(self).__name__
        with self._team() as team, limits.reporting(name, 1, self.verbose) as limits:
            solver = data.solver(team)
            if warm and np.shape(self.coef_) == solver.W.shape:
                solver.start_from(
                    self.coef_.astype(float), self.intercept_.astype(float)
                )
            fits = logistic_path(solver, np.array([C]), l1_ratio, limits)
        warn_if_short(name, data.outcome(fits))
        self._keep(data, fits[0])
        return self

    def path(
        self, X: Any, y: Any, Cs: Any = 10, sample_weight: Any = None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """This model's solutions for several values of C, each started from the last.

        `Cs` is a list, or how many from 1e-4 to 1e4. Returns the Cs, and `coef_`,
        `intercept_` and `dual_gap_` stacked along a first axis. The model is unchanged.
        """
        limits, l1_ratio = self._limits(), check_l1_ratio(self.l1_ratio)
        Cs, data = check_Cs(Cs), self._check_data(X, y, sample_weight)
        with self._team() as team:
            fits = logistic_path(data.solver(team), Cs, l1_ratio, limits)
        warn_if_short("The path", data.outcome(fits))
        gaps = np.array([fit.gap for fit in fits]) / data.weights.sum()
        coefs: Floats = np.array([fit.W for fit in fits], data.dtype)
        return Cs, coefs, np.array([fit.b for fit in fits], data.dtype), gaps
