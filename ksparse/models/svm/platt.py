"""Platt scaling of a two-class machine, on cross-validated decision values."""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team
from ...solvers.stopping import Stop
from ...solvers.svm.compiled import _smo
from .formulations import NuError
from .machine import Machine, Problem, Trainer

N_FOLDS = 5  # As in LIBSVM.


def stratified_folds(
    y: Floats | Indices, n_folds: int, rng: np.random.Generator
) -> Indices:
    """A fold for each row: every class is shuffled and dealt out in turn."""
    folds = np.empty(len(y), np.intp)
    folds[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % n_folds
    return folds


def _held_out_scores(
    trainer: Trainer, problem: Problem, folds: Indices, team: Team
) -> tuple[Floats, bool]:
    """The scores, with NaN for folds that were not trained, and whether time ran out."""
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


@dataclass(frozen=True)
class Calibration:
    """Each training row's fold, and its weight in the fit of a sigmoid.

    That is its sample weight: class weights move the boundary, not the probabilities.
    """

    folds: Indices
    weights: Floats
    seed: int

    @classmethod
    def drawn(
        cls, codes: Indices, weights: Floats, rng: np.random.Generator
    ) -> "Calibration":
        seed = int(rng.integers(2**62))
        folds = stratified_folds(codes, N_FOLDS, np.random.default_rng(seed))
        return cls(folds, weights, seed)

    def of(
        self, machine: Machine, trainer: Trainer, problem: Problem, team: Team
    ) -> Machine:
        """The machine with A <= 0 and B of P(y = 1) = 1 / (1 + exp(A f + B)).

        If time runs out, the finished folds are used, if any.
        """
        guess = np.zeros(len(self.folds))
        guess[machine.support] = machine.coefficients
        labels = problem.y, self.weights[problem.rows]
        scores, late = _held_out_scores(
            trainer, replace(problem, guess=guess), self.folds[problem.rows], team
        )
        cut_short = replace(machine, outcome=replace(machine.outcome, stop=Stop.TIME))
        A, B = _smo.sigmoid_of(scores, *labels)
        if A < 0:
            return replace(cut_short if late else machine, sigmoid=(A, B))
        if not late:
            with abandoned_at(trainer.limits.deadline.with_grace):
                scores = trainer.scores(machine, problem.rows, team)
                return replace(
                    machine, sigmoid=_smo.sigmoid_instead(A, scores, *labels)
                )
        return cut_short

    def for_label(self, problem: Problem) -> "Calibration":
        """With folds of its own, for a label that no class describes."""
        folds = np.zeros_like(self.folds)
        rng = np.random.default_rng(self.seed)
        folds[problem.rows] = stratified_folds(problem.y, N_FOLDS, rng)
        return replace(self, folds=folds)
