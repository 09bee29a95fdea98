"""Train the machines of class pairs: in the compiled loop, and singly where that stops."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.cluster import on_cluster
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, team_of
from ...solvers.stopping import Outcome
from ...solvers.svm.pairs import (
    CalibrationFolds,
    ClassCases,
    Fate,
    PairFits,
    solve_pairs,
)
from ..common.duplicates import Cases
from .formulations import Classification, NuClassification
from .machine import UNTRAINED, Machine, Machines, Trainer
from .platt import N_FOLDS, Calibration
from .schemes import OneVsOne

_USUAL_ROWS = 500
"""Of the kernel, that a pair needs at most if its classes are easy to tell apart."""

_NANOSECONDS_A_PAIR, _NANOSECONDS_A_TASK = 5e3, 2.5e5
"""What each costs beside its kernel's entries."""

_TASKS_ON_A_CLUSTER = 64
"""At least, since a user who asks for a cluster expects its workers to be used."""

_NOT_WORTH_SHARING = 1000
"""Rows of a pair. More threads would not speed up so small a machine."""

_CLASSES_TO_SHARE, _COST_TO_SHARE, _SUPPORT_TO_SHARE = 4, 4, 0.3
"""From so many classes, nanoseconds an entry and share of support vectors on, pairs share the
kernel within each class. A quarter of every row in float64 then costs less than the support
vectors' rows do, in small batches and again for the check."""

_N_PROBES = 2  # Pairs that show what that share is.


def count_entries(scheme: OneVsOne) -> float:
    """About how many entries of the kernel all the pairs will read."""
    return float(scheme.sizes @ np.minimum(scheme.sizes, _USUAL_ROWS))


def suits_compiled_loop(trainer: Trainer, scheme: OneVsOne) -> bool:
    """The loop has only SMO, and one thread for each pair."""
    is_alone = trainer.n_threads == 1 or scheme.sizes.max() <= _NOT_WORTH_SHARING
    return trainer.options.solver != "simplesvm" and bool(is_alone)


def suits_lone_pair(scheme: OneVsOne, calibration: Calibration | None) -> bool:
    """Whether the loop repays setting it up for two classes, as it does for small folds."""
    return calibration is not None and scheme.sizes[0] <= _NOT_WORTH_SHARING


def _class_cases(
    cases: Cases, scheme: OneVsOne, calibration: Calibration | None
) -> tuple[Indices, ClassCases]:
    """The order that sorts the cases by class, and the cases in that order."""
    order, classes = cases.y.argsort(kind="stable"), np.arange(scheme.n_rows + 2)
    starts, folds = cases.y[order].searchsorted(classes), None
    if calibration:
        rows, case = cases.by_row()
        by_class = scheme.codes[rows].argsort(kind="stable")
        rows, case = rows[by_class], order.argsort()[case[by_class]]
        fold, weights = calibration.folds[rows], scheme.weights[rows]
        kept = [np.bincount(case, weights * (fold != k)) for k in range(N_FOLDS)]
        row_starts = scheme.codes[rows].searchsorted(classes)
        folds = CalibrationFolds(
            row_starts, case, fold, calibration.weights[rows], np.array(kept)
        )
    points = cases.points[cases.column[order]]
    return order, ClassCases(starts, points, cases.weights[order], folds)


@dataclass(frozen=True)
class PairTrainer:
    """What the pairs of one fit, or of one fold of a search, share."""

    trainer: Trainer
    scheme: OneVsOne
    calibration: Calibration | None
    cases: Cases
    order: Indices  # The position among `cases` of each of the `classes`' cases.
    classes: ClassCases
    guesses: Floats | None

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        scheme: OneVsOne,
        calibration: Calibration | None,
        previous: Floats | None = None,
    ) -> "PairTrainer":
        """`previous` is a `dual_coef_` to start from, with a column for each row."""
        rows = np.flatnonzero(scheme.codes >= 0)
        cases = Cases(
            trainer.duplicates, rows, scheme.codes[rows], scheme.weights[rows]
        )
        order, classes = _class_cases(cases, scheme, calibration)
        if previous is not None:
            previous = np.ascontiguousarray(cases.gather(previous.T)[order].T)
        return cls(trainer, scheme, calibration, cases, order, classes, previous)

    def runs(self, first: int = 0) -> list[range]:
        """Tasks for the pairs from `first` on. Their overhead grows as the root of the work."""
        n = self.scheme.n_machines
        work = count_entries(self.scheme) * self.trainer.gram.cost
        work += n * _NANOSECONDS_A_PAIR
        n_tasks = math.isqrt(int(work / _NANOSECONDS_A_TASK))
        length = math.ceil(n / max(n_tasks, _TASKS_ON_A_CLUSTER if on_cluster() else 1))
        return [range(n)[start : start + length] for start in range(first, n, length)]

    def probes(self) -> list[range]:
        """Tasks to do first, if their share of support vectors could call for `informed_by`."""
        squares = np.diff(self.classes.starts) ** 2
        room = 8 * int(squares.sum() + self.scheme.sizes.max() ** 2)
        may_share = (
            len(squares) >= _CLASSES_TO_SHARE
            and self.trainer.gram.cost > _COST_TO_SHARE
            and room <= self.trainer.options.cache_bytes
            and not on_cluster()
        )
        return [range(k, k + 1) for k in range(_N_PROBES if may_share else 0)]

    def informed_by(self, probed: list[Machines], n_threads: int) -> "PairTrainer":
        """The trainer for the other pairs: with shared blocks, if they will need most rows."""
        n_support = sum(len(machines.rows) for machines in probed)
        if n_support > _SUPPORT_TO_SHARE * self.scheme.sizes[:_N_PROBES].sum():
            with abandoned_at(self.trainer.limits.deadline), team_of(n_threads) as team:
                classes = self.classes.with_blocks(self.trainer.gram, team)
                return replace(self, classes=classes)
        return self

    def train(self, run: range) -> Machines:
        return self._train(run, np.array([self.trainer.formulation.C]), True)[0]

    def sweep(self, run: range, Cs: Floats) -> list[Machines]:
        """For each of the rising `Cs`. The certificates are not strict."""
        return self._train(run, Cs, False)

    def _train(self, run: range, Cs: Floats, strict: bool) -> list[Machines]:
        trainer, indices = self.trainer, np.arange(run.start, run.stop)
        formulation = trainer.formulation
        nu = formulation.nu if isinstance(formulation, NuClassification) else 0.0
        found = solve_pairs(
            trainer.gram,
            self.classes,
            self.scheme.pairs[run.start : run.stop],
            Cs,
            nu,
            self.guesses,
            trainer.options,
            trainer.limits,
            strict,
        )
        by_C = []
        for k, C in enumerate(Cs.tolist()):
            machines = self._read(found, k, C, indices)
            left = np.flatnonzero(found.table[k]["fate"] != Fate.SOLVED)
            if left.size:
                at_C = (
                    trainer if nu else replace(trainer, formulation=Classification(C))
                )
                rest = [self._finish(at_C, found, k, run[j], j) for j in left.tolist()]
                machines = Machines.join([machines, Machines.of(indices[left], rest)])
            by_C.append(machines)
        return by_C

    def _read(self, found: PairFits, k: int, C: float, indices: Indices) -> Machines:
        """The machines that the loop solved at the k-th C."""
        table, places = found.table[k], np.flatnonzero(found.coefficients[k])
        solved, sizes = table["fate"] == Fate.SOLVED, np.diff(found.ends, prepend=0)
        pair = np.arange(len(sizes)).repeat(sizes).take(places)
        if not solved.all():
            places, pair = places[solved[pair]], pair[solved[pair]]
        entry, rows, coefficients, is_bounded = self.cases.scatter(
            self.order.take(found.cases.take(places)),
            found.coefficients[k].take(places),
            C,
        )
        pair, done = pair.take(entry), table if solved.all() else table[solved]
        return Machines(
            indices[solved],
            intercepts=done["intercept"],
            duals=done["dual"],
            gaps=done["gap"],
            n_steps=done["n_steps"].astype(int),
            n_bounded=np.bincount(pair[is_bounded], minlength=len(table))[solved],
            margins=done["margin"],
            epsilons=np.zeros(len(done)),
            sigmoids=done["sigmoid"],
            is_trained=np.ones(len(done), bool),
            owners=pair + indices[0],
            rows=rows,
            coefficients=coefficients / table["margin"].take(pair),
            outcome=Outcome(),
        )

    def _finish(
        self, trainer: Trainer, found: PairFits, k: int, index: int, place: int
    ) -> Machine:
        """Go on with one machine, if there is time. The very first is always begun."""
        record, guess = found.table[k, place], None
        if record["fate"] == Fate.UNFINISHED:
            own = slice(found.ends[place - 1] if place else 0, found.ends[place])
            guess = np.zeros(len(self.scheme.codes))
            rows = self.cases.first_rows[self.order[found.cases[own]]]
            guess[rows] = found.coefficients[k, own]
        elif index > 0:
            return UNTRAINED
        problem = replace(self.scheme.problem(index, None), guess=guess)
        machine = trainer.train(problem, Team(1), int(record["n_steps"]))
        if self.calibration is None:
            return machine
        return self.calibration.of(machine, trainer, problem, Team(1))
