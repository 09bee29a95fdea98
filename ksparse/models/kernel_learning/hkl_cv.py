"""Hierarchical kernel learning, with alpha chosen by cross-validation."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.arguments import check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import all_or_nothing
from ..._core.machine import thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.threads import map_tasks, team_of
from ...solvers.kernel_learning.hkl_losses import SquareLoss
from ..common.folds import Fold, make_folds, weights_on
from ..common.grids import build_grid
from ..common.scores import choose
from .hkl_base import (
    HierarchicalClassifier,
    HierarchicalModel,
    HierarchicalRegressor,
    HklProblem,
    log_probabilities,
    merge,
    scores_of,
)


@dataclass(frozen=True)
class _Job:
    problem: HklProblem
    mus: Floats
    seconds: float  # For each fold.
    n_threads: int


def _classes(targets: Floats) -> Indices:
    return targets[0].astype(np.intp) if len(targets) == 1 else targets.argmax(axis=0)


def _error(test: HklProblem, scores: Floats) -> float:
    if test.loss is SquareLoss:
        return float(test.weights @ (test.targets[0] - scores[0]) ** 2)
    logs = log_probabilities(scores)[_classes(test.targets), np.arange(scores.shape[1])]
    return -float(test.weights @ logs)


def _test_errors(job: _Job, fold: Fold) -> tuple[Floats, set[str]]:
    """One fold's error at each mu, NaN where its path had ended, and the outcomes."""
    whole = job.problem
    train, test = (whole.on(weights_on(rows, whole.weights)) for rows in fold)
    train = replace(train, limits=replace(train.limits, deadline=Deadline(job.seconds)))
    errors, outcomes = np.full(len(job.mus), np.nan), set()
    with team_of(job.n_threads) as team:
        states, hierarchy = train.expand()
        features = train.basis.features(states, test.X, range(len(states)))
        solvers = [train.solver(hierarchy, k, team) for k in range(len(train.targets))]
        for k, mu in enumerate(job.mus):
            found = [solver.solve(mu) for solver in solvers]
            scores = scores_of(features, merge(found), [s.intercept for s in found])
            errors[k], latest = _error(test, scores), {s.outcome for s in found}
            outcomes |= latest
            # The error can stay level and then fall, so a mere rise does not end a path.
            rising = k > 0 and errors[k] > errors[k - 1]
            overfits = errors[k] > 2 * errors[: k + 1].min()
            if "time" in latest or (rising and ("nodes" in latest or overfits)):
                break
    return errors, outcomes


class _Search(HierarchicalModel):
    alphas: Any
    eps: float
    cv: Any
    one_standard_error: bool

    def _grid(self, largest: float) -> Floats:
        if np.ndim(self.alphas) == 0:
            eps = check_real("eps", self.eps, above=0, at_most=1)
            return largest * np.geomspace(
                1, eps, check_integer("alphas", self.alphas, 1)
            )
        return -np.sort(-build_grid("alphas", self.alphas, above=0))

    def _folds(self, problem: HklProblem, groups: Any) -> list[Fold]:
        targets, weights = problem.targets, problem.weights
        if problem.loss is SquareLoss:
            return make_folds(self.cv, problem.X, targets[0], groups, weights, False)
        classes = _classes(targets)
        folds = make_folds(self.cv, problem.X, classes, groups, weights, True)
        n_classes = max(2, len(targets))
        for train, _ in folds:
            if not np.bincount(classes[train], weights[train], n_classes).all():
                raise ValueError(
                    "a fold of cv trains without one of the classes: each class needs "
                    "at least 2 samples, in different folds"
                )
        return folds

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        check_flags(one_standard_error=self.one_standard_error)
        problem = self._problem(X, y, sample_weight)
        folds, whole = self._folds(problem, groups), problem.on(problem.weights)
        n_threads, name = thread_count(self.n_jobs), type(self).__name__
        with team_of(n_threads) as team:
            states, hierarchy = whole.expand()
            outputs = range(len(whole.targets))
            largest = max(whole.solver(hierarchy, k, team).first_mu() for k in outputs)
        self.alphas_ = self._grid(whole.unit * (largest if largest > 1e-14 else 1))
        # The folds share the time evenly with the last fit.
        n_rounds = math.ceil(len(folds) / n_threads)
        seconds = problem.limits.deadline.seconds_left / (n_rounds + 1)
        job = _Job(
            problem,
            np.clip(self.alphas_ / whole.unit, 1e-100, 1e100),
            max(0, seconds),
            max(1, n_threads // len(folds)),
        )
        with Progress(f"{name} folds", len(folds), self.verbose) as progress:
            errors, outcomes = zip(
                *map_tasks(_test_errors, job, folds, n_threads, progress), strict=True
            )
        self._warn_if_short(f"A fold of {name}", set().union(*outcomes) - {"nodes"})
        table = np.transpose(errors)
        best = choose(table, self.alphas_, self.one_standard_error)
        self.alpha_ = float(self.alphas_[best])
        with np.errstate(over="ignore"):
            path = "mse_path_" if whole.loss is SquareLoss else "log_loss_path_"
            setattr(self, path, table * whole.unit * whole.unit)
        self._fit_alpha(whole, self.alpha_, expanded=(states, hierarchy))
        return self


@public()
class HKLRegressorCV(_Search, HierarchicalRegressor):
    """`HKLRegressor` with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas, eps : a list, or how many to space geometrically from about where the model
        leaves zero to `eps` times that.
    cv : a number of folds, a scikit-learn splitter, or (train, test) pairs.
    one_standard_error : take the largest alpha within one standard error of the best.
    certify : applies to the last fit, on all the data.

    Attributes
    ----------
    alpha_ : the choice.
    alphas_, mse_path_ : the grid, and each fold's error on it. A fold stops, leaving
        NaN, once its error has doubled, or rises with the model at `max_nodes`.

    The other parameters and attributes are those of `HKLRegressor`.
    """

    def __init__(
        self,
        basis: Any = "polynomial",
        degree: int | None = None,
        *,
        alphas: Any = 26,
        eps: float = 1e-5,
        cv: Any = 3,
        one_standard_error: bool = False,
        gamma: float | None = None,
        beta: float | None = None,
        edges: Any = None,
        max_nodes: int = 400,
        certify: bool = False,
        tol: float = 1e-4,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.basis = basis
        self.degree = degree
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.gamma = gamma
        self.beta = beta
        self.edges = edges
        self.max_nodes = max_nodes
        self.certify = certify
        self.tol = tol
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose


@public()
class HKLClassifierCV(_Search, HierarchicalClassifier):
    """`HKLClassifier` with alpha chosen as in `HKLRegressorCV`.

    The folds are stratified, and their errors, `log_loss_path_`, are log losses.
    """

    def __init__(
        self,
        basis: Any = "polynomial",
        degree: int | None = None,
        *,
        alphas: Any = 26,
        eps: float = 1e-5,
        cv: Any = 3,
        one_standard_error: bool = False,
        gamma: float | None = None,
        beta: float | None = None,
        edges: Any = None,
        max_nodes: int = 400,
        certify: bool = False,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.basis = basis
        self.degree = degree
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.gamma = gamma
        self.beta = beta
        self.edges = edges
        self.max_nodes = max_nodes
        self.certify = certify
        self.class_weight = class_weight
        self.tol = tol
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
