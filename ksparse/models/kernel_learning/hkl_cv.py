"""Hierarchical kernel learning, with alpha chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_flags
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields, shared_fields
from ..._core.threads import Team, team_of
from ...solvers.kernel_learning.hkl_losses import SquareLoss
from ...solvers.stopping import Limits, Stop, worst
from ..common.folds import CrossValidation, Fold, Scored, make_folds, weights_on
from ..common.grids import falling_alphas
from ..common.scores import choose
from .hkl_base import (
    ADVICE,
    HierarchicalClassifier,
    HierarchicalModel,
    HierarchicalRegressor,
    HklProblem,
    likeliest,
    log_probabilities,
    merge,
    scores_of,
)

_OVERFITTED = 2
"""The multiple of its least error at which a fold's path ends. The error can stay level
and then fall, so a mere rise is not enough; and the last alphas cost the most."""


def _error(test: HklProblem, scores: Floats) -> float:
    if test.loss is SquareLoss:
        return float(test.weights @ (test.targets[0] - scores[0]) ** 2)
    logs = log_probabilities(scores)[
        likeliest(test.targets), np.arange(scores.shape[1])
    ]
    return -float(test.weights @ logs)


def _test_errors(
    whole: HklProblem, mus: Floats, fold: Fold, limits: Limits, team: Team
) -> Scored:
    """Find one fold's error at each mu, or NaN where its path had ended."""
    train, test = (whole.on(weights_on(rows, whole.weights)) for rows in fold)
    states, dag = train.expand(limits.deadline)
    features = train.basis.features(states, test.X, range(len(states)))
    solvers = [train.solver(dag, k, limits, team) for k in range(len(train.targets))]
    errors, outcomes = np.full(len(mus), np.nan), []
    for k, mu in enumerate(mus):
        found = [solver.solve(mu) for solver in solvers]
        scores = scores_of(features, merge(found), [s.intercept for s in found])
        errors[k], stops = _error(test, scores), {s.outcome.stop for s in found}
        # A path is meant to run into max_nodes, so that is no cause for a warning.
        outcomes += [s.outcome for s in found if s.outcome.stop is not Stop.ROOM]
        rising = k > 0 and errors[k] > errors[k - 1]
        overfits = errors[k] > _OVERFITTED * errors[: k + 1].min()
        if Stop.TIME in stops or (rising and (Stop.ROOM in stops or overfits)):
            break
    return errors, worst(outcomes).scaled(whole.unit * whole.unit)


@shared_fields
class _GridArguments:
    alphas: Any = 26
    eps: float = 1e-5
    cv: Any = 3
    one_standard_error: bool = False


class _HierarchicalSearch(HierarchicalModel, _GridArguments):
    def _folds(self, problem: HklProblem, groups: Any) -> list[Fold]:
        targets, weights = problem.targets, problem.weights
        if problem.loss is SquareLoss:
            return make_folds(self.cv, problem.X, targets[0], groups, weights, False)
        classes = likeliest(targets)
        folds = make_folds(self.cv, problem.X, classes, groups, weights, True)
        n_classes = max(2, len(targets))
        for train, _ in folds:
            if not np.bincount(classes[train], weights[train], n_classes).all():
                raise ValueError(
                    "a fold of cv trains without one of the classes: each class needs "
                    "at least 2 samples, in different folds"
                )
        return folds

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        limits = self._limits()
        check_flags(one_standard_error=self.one_standard_error)
        problem = self._problem(X, y, sample_weight)
        folds, whole = self._folds(problem, groups), problem.on(problem.weights)
        n_threads, name = thread_count(self.n_jobs), type(self).__name__
        with team_of(n_threads) as team:
            states, dag = whole.expand(limits.deadline)
            outputs = range(len(whole.targets))
            top = max(whole.solver(dag, k, limits, team).first_mu() for k in outputs)
        # With nothing to learn, any grid will do.
        top = whole.unit * (top if top > 1e-14 else 1)
        self.alphas_ = falling_alphas(self.alphas, self.eps, lambda: top, above=0)
        search = CrossValidation(_test_errors, problem, limits, n_threads)
        mus = whole.mu(self.alphas_)
        table = search.run([mus], folds, name, self.verbose, ADVICE)[0].T
        best = choose(table, self.alphas_, self.one_standard_error)
        self.alpha_ = float(self.alphas_[best])
        with np.errstate(over="ignore"):
            path = "mse_path_" if whole.loss is SquareLoss else "log_loss_path_"
            setattr(self, path, table * whole.unit * whole.unit)
        self._fit_alpha(whole, (states, dag), self.alpha_, limits)
        return self


@public_fields()
class HKLRegressorCV(_HierarchicalSearch, HierarchicalRegressor):
    """`HKLRegressor` with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas, eps : a list, or how many to space geometrically from about where the model
        leaves zero to `eps` times that.
    cv : a number of folds, a scikit-learn splitter, or (train, test) pairs.
    one_standard_error : take the largest alpha within one standard error of the best.
    certify : applies to the last fit, on all the data.
    max_time : seconds, which the folds and the last fit share. The choice is among the
        alphas that every fold that ran has reached. The closing pass evaluates a
        fold's terms on its samples, and the last fit's on all.

    Attributes
    ----------
    alpha_ : the choice.
    alphas_, mse_path_ : the grid, and each fold's error on it. A fold stops, leaving
        NaN, once its error has doubled, or rises with the model at `max_nodes`.

    The other parameters and attributes are those of `HKLRegressor`.
    """

    basis: Any = "polynomial"
    degree: int | None = None


@public_fields()
class HKLClassifierCV(_HierarchicalSearch, HierarchicalClassifier):
    """`HKLClassifier` with alpha chosen as in `HKLRegressorCV`.

    The folds are stratified, and their errors, `log_loss_path_`, are log losses.
    After `max_time`, the closing pass evaluates each class's terms on the samples.
    """

    basis: Any = "polynomial"
    degree: int | None = None
    _: KW_ONLY
    class_weight: Any = None
