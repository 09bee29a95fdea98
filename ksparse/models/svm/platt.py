"""Platt scaling of a two-class machine, on cross-validated decision values."""

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team
from ...solvers.stopping import Stop
from ...solvers.svm.calibration import fit_sigmoid
from .formulations import NuError
from .machine import Machine, Problem, Trainer

_N_FOLDS = 5
_FEW_ROWS = 50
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
) -> Floats:
    """NaN for the folds whose complement cannot be trained."""
    folds = stratified_folds(problem.y, _N_FOLDS, np.random.default_rng(seed))
    scores = np.full(len(folds), np.nan)
    for fold in np.unique(folds):
        held_out = folds == fold
        if np.ptp(problem.y[~held_out]) == 0:
            continue
        try:
            machine = trainer.train(problem.subset(~held_out), team)
        except NuError:
            continue
        if machine.outcome.stop is not Stop.TIME:
            scores[held_out] = trainer.scores(machine, problem.rows[held_out], team)
    return scores


def calibrate(
    trainer: Trainer,
    problem: Problem,
    weights: Floats,
    machine: Machine,
    seed: list[int],
    team: Team,
) -> tuple[float, float]:
    """A <= 0 and B of P(y = 1) = 1 / (1 + exp(A f + B)), for rows of these `weights`."""
    positive = problem.y > 0
    scores = _held_out_scores(trainer, problem, seed, team)
    known = ~np.isnan(scores)
    tested = positive[known].any() and not positive[known].all()
    if tested:
        A, B = fit_sigmoid(scores[known], positive[known], weights[known])
        if A < 0:
            return A, B
    scores = trainer.scores(machine, problem.rows, team)
    # On few rows, held-out scores can run against the labels by chance. On many that
    # means no signal, and the training scores would promise far too much.
    if not tested or len(scores) <= _FEW_ROWS:
        A, B = fit_sigmoid(scores, positive, weights)
        if A < 0:
            return A, B
    slope = -_FAINT / max(1.0, float(np.abs(scores).max()))
    return slope, fit_sigmoid(0 * scores, positive, weights)[1]
