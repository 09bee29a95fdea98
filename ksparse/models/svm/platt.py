"""Platt scaling of a two-class machine, on cross-validated decision values."""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team
from ...solvers.stopping import Stop
from ...solvers.svm.calibration import fit_sigmoid
from .formulations import NuError
from .machine import Machine, Problem, Trainer

_N_FOLDS = 5  # As in LIBSVM.
_FEW_ROWS = 50  # On so few, held-out scores can run against the labels by chance.
_FAINT = 1e-3  # Log-odds across the training scores: enough to keep their order.


def stratified_folds(
    y: Floats | Indices, n_folds: int, rng: np.random.Generator
) -> Indices:
    """A fold for each row: every class is shuffled and dealt out in turn."""
    folds = np.empty(len(y), np.intp)
    folds[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % n_folds
    return folds


def _held_out_scores(
    trainer: Trainer, problem: Problem, seed: list[int], team: Team
) -> tuple[Floats, bool]:
    """The scores, with NaN for folds that were not trained, and whether time ran out."""
    folds = stratified_folds(problem.y, _N_FOLDS, np.random.default_rng(seed))
    scores = np.full(len(folds), np.nan)
    with abandoned_at(trainer.limits.deadline.with_grace):
        for fold in np.unique(folds):
            held_out = folds == fold
            if np.ptp(problem.y[~held_out]) == 0:
                continue
            try:
                machine = trainer.train(problem.subset(~held_out), team)
            except NuError:
                continue
            if machine.outcome.stop is Stop.TIME:
                return scores, True
            scores[held_out] = trainer.scores(machine, problem.rows[held_out], team)
        return scores, False
    return scores, True


def calibrate(
    trainer: Trainer,
    problem: Problem,
    weights: Floats,
    machine: Machine,
    seed: list[int],
    team: Team,
) -> Machine:
    """The machine with A <= 0 and B of P(y = 1) = 1 / (1 + exp(A f + B)).

    `weights` are the rows'. If time runs out, the finished folds are used, if any.
    """
    positive = problem.y > 0
    scores, late = _held_out_scores(trainer, problem, seed, team)
    cut_short = replace(machine, outcome=replace(machine.outcome, stop=Stop.TIME))
    known = ~np.isnan(scores)
    tested = positive[known].any() and not positive[known].all()
    if tested:
        A, B = fit_sigmoid(scores[known], positive[known], weights[known])
        if A < 0:
            return replace(cut_short if late else machine, sigmoid=(A, B))
    if late:
        return cut_short
    with abandoned_at(trainer.limits.deadline.with_grace):
        scores = trainer.scores(machine, problem.rows, team)
        # On many rows, held-out scores that run against the labels mean no signal,
        # and the training scores would promise far too much.
        if not tested or len(scores) <= _FEW_ROWS:
            A, B = fit_sigmoid(scores, positive, weights)
            if A < 0:
                return replace(machine, sigmoid=(A, B))
        A = -_FAINT / max(1.0, float(np.abs(scores).max()))
        B = fit_sigmoid(0 * scores, positive, weights)[1]
        return replace(machine, sigmoid=(A, B))
    return cut_short
