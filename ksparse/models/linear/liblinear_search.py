"""LIBLINEAR's cross-validation, and its search for C."""

import math
from dataclasses import replace

import numpy as np

from ..._core.aliases import Array, Floats
from ..._core.machine import thread_count
from ..._core.threads import Team
from ...solvers.hinge.margins import row_norms
from ...solvers.stopping import Limits, Outcome, worst
from ..common.folds import CrossValidation, Fold, Scored, make_folds
from .liblinear import TUBES, LinearMachines, decide, linear_scores

_LARGEST_C, _LARGEST_C_OF_TUBES = 2.0**10, 2.0**20  # As in LIBLINEAR.
_TRIFLING_GAIN = (
    0.01  # Of the loss at w = 0. A tube's search starts at a C that gains less.
)
# A fold ends its search when its scores have moved by this share, so many times in a row.
_SETTLED, _TIMES_SETTLED = 0.005, 2


def _folds(machines: LinearMachines, n_folds: int) -> list[Fold]:
    X, y = machines.X, machines.y
    if len(y) < 2:
        raise ValueError("cross-validation needs at least 2 samples")
    stratify = machines.objective.by_class is not None
    return make_folds(min(n_folds, len(y)), X, y, None, np.ones(len(y)), stratify, True)


def _predict_fold(
    shared: tuple[LinearMachines, int], _: None, fold: Fold, limits: Limits, team: Team
) -> Scored:
    (machines, length), (train, test) = shared, fold
    W, outcome = machines.on(train).fit(limits, team.size)
    scores = linear_scores(machines.X[test], W, machines.objective.constant)
    return np.resize(decide(scores, machines.objective), length).astype(float), outcome


def cross_predict(machines: LinearMachines, n_folds: int, limits: Limits) -> Array:
    """Each row's class or value, from a fit to the other folds."""
    folds, predicted = _folds(machines, n_folds), np.empty(len(machines.y))
    shared = machines, max(len(test) for _, test in folds)
    runner = CrossValidation(_predict_fold, shared, limits, thread_count(None))
    for (_, test), row in zip(
        folds, runner.run([None], folds, "-v", False)[0], strict=True
    ):
        predicted[test] = row[: len(test)]
    return predicted


def _first_C(machines: LinearMachines) -> float:
    """A power of 2 below which the fit is much the same. Chu et al. (2015), Proc. KDD."""
    objective, y = machines.objective, machines.y
    longest = float(row_norms(machines.X).max()) + objective.constant**2
    bound = 1 / (len(y) * (1 if objective.loss == "log_loss" else 2))
    if objective.loss in TUBES:
        at_zero = np.sum(np.maximum(np.abs(y) - objective.epsilon, 0) ** 2)
        bound = at_zero and _TRIFLING_GAIN * at_zero / (8 * np.abs(y).sum() ** 2)
    return (
        2.0 ** math.floor(math.log2(bound / longest)) if bound and longest else math.inf
    )


def _errors_along_Cs(
    machines: LinearMachines, Cs: Floats, fold: Fold, limits: Limits, team: Team
) -> Scored:
    """The fold's errors, or their squares' sum. Once the fit has settled, they are NaN."""
    own, X, y = machines.on(fold[0]), machines.X[fold[1]], machines.y[fold[1]]
    errors, outcomes, n_settled = np.full(len(Cs), np.nan), list[Outcome](), 0
    last: Floats | float = 0.0
    for i, C in enumerate(Cs.tolist()):
        own.objective = objective = replace(own.objective, C=C)
        W, outcome = own.fit(limits, team.size)
        scores = linear_scores(X, W, objective.constant)
        misses = decide(scores, objective) - y
        errors[i] = (
            misses @ misses if objective.loss in TUBES else np.count_nonzero(misses)
        )
        outcomes.append(outcome)
        is_still = np.linalg.norm(scores - last) <= _SETTLED * np.linalg.norm(scores)
        last, n_settled = scores, n_settled + 1 if is_still else 0
        if n_settled == _TIMES_SETTLED:
            break
    return errors, worst(outcomes)


def search_C(
    machines: LinearMachines, n_folds: int, first: float | None, limits: Limits
) -> tuple[Floats, Floats, bool]:
    """Doubling Cs, their error rates or mean squared errors, and whether the last is the most."""
    largest = _LARGEST_C_OF_TUBES if machines.objective.loss in TUBES else _LARGEST_C
    first = min(first or _first_C(machines), largest)
    Cs = first * 2.0 ** np.arange(1 + math.floor(math.log2(largest / first)))
    runner = CrossValidation(_errors_along_Cs, machines, limits, thread_count(None))
    errors = runner.run([Cs], _folds(machines, n_folds), "-C", False)[0]
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    n_tried = int(counts.max())
    # A fold that has settled keeps its last error.
    places = np.minimum(np.arange(n_tried), counts[:, None] - 1)
    totals = np.take_along_axis(errors, places, axis=1).sum(axis=0)
    return Cs[:n_tried], totals / len(machines.y), n_tried == len(Cs)
