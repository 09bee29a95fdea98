"""Score an SVM on folds for a grid of parameters, with as little repeated work as possible.

A kernel is computed once for all the folds and all the Cs. Each machine then keeps its
block of it as a cache that never misses. What does not fit the memory budget is computed
on demand, through SMO's row cache.
"""

import time
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, team_of
from ..._core.validation import count, take
from ...kernels.gram import Gram
from ...kernels.precomputed import StoredValues, repays_storing
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ...solvers.svm.sweep import ResidentBlock
from ..common.folds import Fold, Scored, weights_on
from ..common.kernel_model import is_precomputed
from ..common.scores import Scorer
from .base import BaseSVM
from .classifiers import SVC
from .expansion import Finish
from .formulations import Classification
from .machine import Machine, Machines, Problem, Trainer
from .pairwise import PairTrainer, count_entries
from .regressors import SVR
from .schemes import OneVsOne
from .search_kernels import KernelStore

_NEARLY_ALL = 0.85
"""A machine on this share of the samples reads the stored kernel in place. Its longer
rows then cost less than a copy of its own block would."""

_TRAINING_SHARE = 0.8
"""Of a setting's time. The rest is for scoring, on a fifth of the rows by default."""

_Values = dict[str, Any]  # Of the parameters other than C.
_Sweep = list[tuple[Machine, float]]
"""One machine at each C that there was time for, and the seconds that it took."""

_Trained = list[tuple[Machines, float]]
"""Likewise, all the machines of a fold."""


class _OnAFold(BaseSVM):
    """A fitted SVM that already knows its decision values on the held-out samples."""

    _held_out: tuple[Items, Floats]

    def _evaluate(self, X: Any, finish: Finish = np.asarray) -> Array:
        known, values = self._held_out
        return finish(values) if X is known else super()._evaluate(X, finish)


class _FoldSVC(_OnAFold, SVC):
    def _pose(self, y: Array, weights: Floats) -> None:
        self._check_options()
        self._posed = self._choose_scheme(y, weights)
        self.random_state = deepcopy(self.random_state)  # So that all folds draw alike.
        self._folds = self._calibration(self._posed, weights)

    def _machine_problems(self) -> list[Problem]:
        return [self._posed.problem(k, None) for k in range(self._posed.n_machines)]

    def _finish(self, X: Items, gram: Gram, machines: Machines) -> None:
        self._assemble(X, gram, machines, self._posed)


class _FoldSVR(_OnAFold, SVR):
    _folds = None

    def _pose(self, y: Array, weights: Floats) -> None:
        rows = np.flatnonzero(weights)
        self._posed = Problem(rows, y[rows], weights[rows])

    def _machine_problems(self) -> list[Problem]:
        return [self._posed]

    def _finish(self, X: Items, gram: Gram, machines: Machines) -> None:
        self._assemble(X, gram, machines)


@dataclass(frozen=True)
class SVMSearch:
    base: SVC | SVR
    X: Items
    y: Array
    weights: Floats
    Cs: Floats  # Rising.
    scorer: Scorer
    store: KernelStore = field(default_factory=KernelStore)


@dataclass(frozen=True)
class _Setting:
    """One choice of everything but C, with a model for each fold."""

    search: SVMSearch
    trainer: Trainer
    models: list[Any]
    problems: list[list[Problem]]  # Of each fold; none if its pairs go in one loop.


def _in_turn(trainer: Trainer, n_left: int, n_at_once: int) -> Trainer:
    """With an even share of the time, so that the low Cs are finished everywhere."""
    deadline = trainer.limits.deadline.share(min(1, n_at_once / n_left))
    return replace(trainer, limits=replace(trainer.limits, deadline=deadline))


def _sweep(
    setting: _Setting, block: ResidentBlock | None, fold: int, index: int
) -> _Sweep:
    search, trainer, model = setting.search, setting.trainer, setting.models[fold]
    problem, done, start = setting.problems[fold][index], [], time.perf_counter()
    with (
        team_of(trainer.n_threads) as team,
        abandoned_at(trainer.limits.deadline.with_grace),
    ):
        swept = trainer.sweep(problem, search.Cs, block, team)
        for C, machine in zip(search.Cs.tolist(), swept, strict=True):
            if model._folds:
                at_C = replace(trainer, formulation=Classification(C))
                machine = model._folds.of(machine, at_C, problem, team)
            if machine.outcome.stop is Stop.TIME:
                break
            done.append((machine, time.perf_counter() - start))
            start = time.perf_counter()
    return done


def _train_machine(setting: _Setting, n_at_once: int, index: int) -> dict[int, _Sweep]:
    """This machine's sweep in each fold that has it."""
    folds = [k for k, problems in enumerate(setting.problems) if index < len(problems)]
    if setting.trainer.limits.deadline.passed:
        return {fold: [] for fold in folds}
    n_left = max(map(len, setting.problems)) - index
    trainer, block = _in_turn(setting.trainer, n_left, n_at_once), None
    rows = np.concatenate([setting.problems[fold][index].rows for fold in folds])
    points = np.unique(trainer.duplicates.first[trainer.duplicates.label[rows]])
    if 12 * len(points) ** 2 <= trainer.options.cache_bytes:  # In both precisions.
        kernel, n = trainer.gram.kernel, trainer.gram.shape[0]
        if isinstance(kernel, StoredValues) and len(points) > _NEARLY_ALL * n:
            block = ResidentBlock(kernel.K, np.arange(n))
        else:
            block = ResidentBlock(trainer.gram.block(points, points), points)
    n_folds_at_once = min(trainer.n_threads, len(folds)) if block else 1
    trainer = replace(trainer, n_threads=trainer.n_threads // n_folds_at_once)

    def sweep(k: int) -> tuple[int, _Sweep]:
        own = _in_turn(trainer, len(folds) - k, n_folds_at_once)
        return folds[k], _sweep(replace(setting, trainer=own), block, folds[k], index)

    with team_of(n_folds_at_once) as team:
        return dict(team.map(sweep, range(len(folds))))


def _train_singly(setting: _Setting, team: Team) -> list[_Trained]:
    indices = range(max(map(len, setting.problems)))
    train = partial(_train_machine, setting, min(team.size, len(indices)))
    swept, trained = team.map(train, indices), []
    for fold in range(len(setting.models)):
        by_C = zip(*(each[fold] for each in swept if fold in each), strict=False)
        trained.append(list(map(_gathered, by_C)))
    return trained


def _gathered(timed: Sequence[tuple[Machine, float]]) -> tuple[Machines, float]:
    machines, seconds = zip(*timed, strict=True)
    return Machines.of(np.arange(len(timed)), machines), sum(seconds)


def _sweep_run(Cs: Floats, task: tuple[int, PairTrainer, range]) -> _Trained:
    start, (_, trainer, run) = time.perf_counter(), task
    by_C = trainer.sweep(run, Cs)
    steps = np.array([machines.n_steps.sum() + 1 for machines in by_C])
    seconds = (time.perf_counter() - start) * steps / steps.sum()
    return list(zip(by_C, seconds, strict=True))


def _train_pairs(setting: _Setting, team: Team) -> list[_Trained]:
    """Under a time limit it goes C by C, so that the low ones are finished everywhere."""
    Cs, deadline = setting.search.Cs, setting.trainer.limits.deadline
    trainers = [
        PairTrainer.of(setting.trainer, m._posed, m._folds) for m in setting.models
    ]
    tasks = [(k, each, run) for k, each in enumerate(trainers) for run in each.runs()]
    trained: list[_Trained] = [[] for _ in trainers]
    for some in [Cs] if deadline.seconds_left == np.inf else Cs[:, None]:
        swept = team.map(partial(_sweep_run, some), tasks)
        if deadline.passed:
            break
        for fold, done in enumerate(trained):
            own = (s for task, s in zip(tasks, swept, strict=True) if task[0] == fold)
            for timed in zip(*own, strict=True):
                parts, seconds = zip(*timed, strict=True)
                done.append((Machines.join(parts), sum(seconds)))
    return trained


def _decision_values(models: list[Any], gram: Gram, test: Indices) -> Floats:
    """Of models that have the same machines, from one pass over the kernel."""
    values = np.zeros((len(models), len(test), len(models[0].intercept_)))
    for runs in zip(*(model._layout() for model in models), strict=True):
        supports = [m.support_[run] for m, (run, _) in zip(models, runs, strict=True)]
        rows, machines = np.unique(np.concatenate(supports)).astype(np.intp), runs[0][1]
        weights = np.zeros((len(rows), len(models), len(machines)))
        for k, (model, (run, _)) in enumerate(zip(models, runs, strict=True)):
            weights[np.searchsorted(rows, supports[k]), k] = model._dual_coef[:, run].T
        values[:, :, machines] += gram.combine(rows, weights, test).transpose(1, 0, 2)
    return values


def _score_fold(setting: _Setting, task: tuple[int, Indices, _Trained]) -> Scored:
    """The score, the seconds to fit and the seconds to score, in a row for each C."""
    search, gram, (fold, test, trained) = setting.search, setting.trainer.gram, task
    table, start = np.full((len(search.Cs), 3), np.nan), time.perf_counter()
    models = []
    for k, (machines, seconds) in enumerate(trained):
        models.append(copy(setting.models[fold]).set_params(C=float(search.Cs[k])))
        models[k]._finish(search.X, gram, machines)
        table[k, 1] = seconds
    if not models:
        return table, Outcome(Stop.TIME)
    X_test, weighted = take(search.X, test), {}
    if (search.weights != 1).any():
        weighted["sample_weight"] = search.weights[test]
    for k, values in enumerate(_decision_values(models, gram, test)):
        models[k]._held_out = X_test, values + trained[k][0].intercepts
        table[k, 0] = float(
            search.scorer(models[k], X_test, search.y[test], **weighted)
        )
    table[: len(models), 2] = (time.perf_counter() - start) / len(models)
    if len(models) < len(search.Cs):
        return table, Outcome(Stop.TIME)
    return table, worst(machines.outcome for machines, _ in trained)


def _pose(
    search: SVMSearch, values: _Values, folds: list[Fold], limits: Limits, team: Team
) -> _Setting:
    """Fit the kernel, and divide the threads and the memory among the machines."""
    kind, n = _FoldSVC if isinstance(search.base, SVC) else _FoldSVR, count(search.X)
    model = kind(**deepcopy(search.base.get_params(deep=False))).set_params(
        **values, C=1.0
    )
    gram, duplicates = model._fit_gram(search.X, search.weights)
    models = [copy(model) for _ in folds]
    for each, (train, _) in zip(models, folds, strict=True):
        each._pose(search.y, weights_on(train, search.weights))
    schemes = [m._posed for m in models if isinstance(m._posed, OneVsOne)]
    in_pairs = len(schemes) == len(folds) and model.solver != "simplesvm"
    in_pairs &= any(scheme.n_machines > 1 for scheme in schemes)
    budget = search.base._options(3 * n, 1).cache_bytes
    pays = not in_pairs or repays_storing(gram, sum(map(count_entries, schemes)))
    # The kernel and its logarithm take 16 bytes an entry, and the blocks as much again.
    if pays and not is_precomputed(model.kernel) and 32 * n * n <= budget:
        gram, budget = search.store.hold(gram, team), budget - 16 * n * n
    problems = [] if in_pairs else [each._machine_problems() for each in models]
    n_at_once = min(team.size, max(map(len, problems), default=team.size))
    options = replace(model._options(n, 1), cache_bytes=budget // n_at_once)
    limits = model._limits(n, limits.deadline.share(_TRAINING_SHARE))
    formulation, n_threads = model._formulation(), team.size // n_at_once
    trainer = Trainer(gram, duplicates, formulation, options, limits, n_threads)
    return _Setting(search, trainer, models, problems)


def score_folds(
    search: SVMSearch, values: _Values, folds: list[Fold], limits: Limits, team: Team
) -> Scored:
    """`_score_fold` of each fold, for these parameter values. NaN where time ran out."""
    if not limits.deadline.passed:
        with abandoned_at(limits.deadline.with_grace):
            setting = _pose(search, values, folds, limits, team)
            trained = (_train_singly if setting.problems else _train_pairs)(
                setting, team
            )
            tasks = [(k, test, trained[k]) for k, (_, test) in enumerate(folds)]
            scored = team.map(partial(_score_fold, setting), tasks)
            tables, outcomes = zip(*scored, strict=True)
            return np.array(tables), worst(outcomes)
    return np.full((len(folds), len(search.Cs), 3), np.nan), Outcome(Stop.TIME)


def score_fold(
    search: SVMSearch, values: _Values, fold: Fold, limits: Limits, team: Team
) -> Scored:
    """A cluster's task, with a store of its own: X travels once, and no kernel does."""
    alone = replace(search, store=KernelStore())
    tables, outcome = score_folds(alone, values, [fold], limits, team)
    return tables[0], outcome
