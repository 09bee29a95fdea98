"""Score an SVM on folds for a grid of parameters, with as little repeated work as possible.

A kernel is computed once for all the folds and all the Cs. Each machine then keeps its
block of it as a cache that never misses. What does not fit the memory budget is computed
on demand, through SMO's row cache.
"""

from __future__ import annotations

import time
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.arguments import check_random_state
from ..._core.cluster import on_cluster
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..._core.threads import map_tasks, team_of
from ..._core.validation import count, take
from ...kernels.gram import Gram
from ...kernels.precomputed import StoredValues
from ...solvers.svm.sweep import ResidentBlock
from ..common.folds import Fold, weights_on
from ..common.scores import Scorer
from .base import BaseSVM
from .classifiers import SVC
from .expansion import Finish
from .formulations import Classification
from .machine import Machine, Problem, Trainer
from .platt import calibrate
from .regressors import SVR
from .search_kernels import fit_grams


class _OnAFold(BaseSVM):
    """A fitted SVM that already knows its decision values on the held-out samples."""

    _held_out: tuple[Items, Floats]

    @property
    def _title(self) -> str:
        return f"A fold's fit at C={self.get_params()['C']:g}"

    def _evaluate(self, X: Any, finish: Finish = np.asarray) -> Array:
        known, values = self._held_out
        return finish(values) if X is known else super()._evaluate(X, finish)


class _FoldSVC(_OnAFold, SVC):
    def _pose(self, y: Array, weights: Floats) -> list[Problem]:
        self._check_options()
        self._posed = scheme = self._choose_scheme(y, weights)
        return [scheme.problem(index, None) for index in range(scheme.n_machines)]

    def _finish(self, X: Items, gram: Gram, machines: list[Machine]) -> None:
        self._assemble(X, gram, self._posed, machines)


class _FoldSVR(_OnAFold, SVR):
    def _pose(self, y: Array, weights: Floats) -> list[Problem]:
        rows = np.flatnonzero(weights)
        return [Problem(rows, y[rows], weights[rows])]

    def _finish(self, X: Items, gram: Gram, machines: list[Machine]) -> None:
        self._assemble(X, gram, machines[0])


@dataclass(frozen=True)
class Search:
    X: Items
    y: Array
    weights: Floats
    folds: list[Fold]
    Cs: Floats  # Rising.
    scorer: Scorer


@dataclass(frozen=True)
class _Setting:
    """One choice of everything but C, with a model and its problems for each fold."""

    search: Search
    trainer: Trainer
    models: list[Any]
    problems: list[list[Problem]]


def _train_fold(
    setting: _Setting,
    block: ResidentBlock | None,
    index: int,
    n_threads: int,
    fold: int,
) -> tuple[list[Machine], list[float]]:
    """One machine at each C, and the seconds that each took."""
    search, model = setting.search, setting.models[fold]
    problem = setting.problems[fold][index]
    limits = replace(setting.trainer.limits, deadline=Deadline(model.max_time))
    trainer = replace(setting.trainer, limits=limits)
    machines, moments = [], [time.perf_counter()]
    with team_of(n_threads) as team:
        swept = trainer.sweep(problem, search.Cs, block, team)
        for C, machine in zip(search.Cs.tolist(), swept, strict=True):
            if getattr(model, "probability", False):
                rng = check_random_state(copy(model.random_state))
                weights, seed = (
                    search.weights[problem.rows],
                    [int(rng.integers(2**62)), index],
                )
                at_C = replace(trainer, formulation=Classification(C))
                sigmoid = calibrate(at_C, problem, weights, machine, seed, team)
                machine = replace(machine, sigmoid=sigmoid)
            machines.append(machine)
            moments.append(time.perf_counter())
    return machines, np.diff(moments).tolist()


def _train_machine(
    setting: _Setting, index: int
) -> dict[int, tuple[list[Machine], list[float]]]:
    """`_train_fold` for each fold that has this machine."""
    trainer, block = setting.trainer, None
    folds = [
        fold for fold, problems in enumerate(setting.problems) if index < len(problems)
    ]
    rows = np.concatenate([setting.problems[fold][index].rows for fold in folds])
    points = np.unique(trainer.duplicates.first[trainer.duplicates.label[rows]])
    if 12 * len(points) ** 2 <= trainer.options.cache_bytes:
        kernel = trainer.gram.kernel
        if isinstance(kernel, StoredValues) and len(points) > 0.85 * len(kernel.K):
            block = ResidentBlock(kernel.K, np.arange(len(kernel.K)))
        else:
            block = ResidentBlock(trainer.gram.block(points, points), points)
    n_at_once = min(trainer.n_threads, len(folds)) if block else 1
    with team_of(n_at_once) as team:
        done = team.map(
            partial(_train_fold, setting, block, index, trainer.n_threads // n_at_once),
            folds,
        )
    return dict(zip(folds, done, strict=True))


def _decision_values(models: list[Any], gram: Gram, test: Indices) -> Floats:
    """Of models that have the same machines, from one pass over the kernel."""
    values = np.zeros((len(models), len(test), len(models[0].intercept_)))
    for runs in zip(*(model._layout() for model in models), strict=True):
        supports = [
            model.support_[run] for model, (run, _) in zip(models, runs, strict=True)
        ]
        rows, machines = np.unique(np.concatenate(supports)).astype(np.intp), runs[0][1]
        weights = np.zeros((len(rows), len(models), len(machines)))
        for k, (model, (run, _)) in enumerate(zip(models, runs, strict=True)):
            weights[np.searchsorted(rows, supports[k]), k] = model._dual_coef[:, run].T
        values[:, :, machines] += gram.combine(rows, weights, test).transpose(1, 0, 2)
    return values


def _score_fold(
    setting: _Setting, task: tuple[int, list[list[Machine]]]
) -> list[tuple[float, float]]:
    """The score at each C, and the seconds that it took."""
    search, gram, (fold, machines) = setting.search, setting.trainer.gram, task
    start, test = time.perf_counter(), search.folds[fold][1]
    models = [copy(setting.models[fold]).set_params(C=C) for C in search.Cs.tolist()]
    for model, own in zip(models, machines, strict=True):
        model._finish(search.X, gram, own)
    X_test, scores = take(search.X, test), []
    weighted = (
        {"sample_weight": search.weights[test]} if (search.weights != 1).any() else {}
    )
    for model, own, values in zip(
        models, machines, _decision_values(models, gram, test), strict=True
    ):
        model._held_out = X_test, values + [machine.intercept for machine in own]
        scores.append(float(search.scorer(model, X_test, search.y[test], **weighted)))
    return [(score, (time.perf_counter() - start) / len(models)) for score in scores]


def _score_cell(
    job: tuple[Search, SVC | SVR], task: tuple[dict[str, Any], int]
) -> Floats:
    (search, base), (setting, fold) = job, task
    alone = replace(search, folds=[search.folds[fold]])
    return score_grid(alone, base, [setting], 1, Progress("", None, False))[:, 0, 0]


def score_grid(
    search: Search,
    base: SVC | SVR,
    settings: list[dict[str, Any]],
    n_threads: int,
    progress: Progress,
) -> Floats:
    """The score, the seconds to fit and the seconds to score, by setting, fold and C."""
    # X travels once, and no kernel does.
    if on_cluster() and len(settings) * len(search.folds) > 1:
        cells = list(product(settings, range(len(search.folds))))
        tables = np.array(
            map_tasks(_score_cell, (search, base), cells, n_threads, progress)
        )
        return tables.transpose(1, 0, 2).reshape(
            3, len(settings), len(search.folds), -1
        )
    kind, n = _FoldSVC if isinstance(base, SVC) else _FoldSVR, count(search.X)
    models: list[Any] = [
        kind(**deepcopy(base.get_params(deep=False))).set_params(**setting)
        for setting in settings
    ]
    gammas = [
        setting.get("gamma", setting.get("kernel__gamma", 0)) for setting in settings
    ]
    order = np.argsort(gammas, kind="stable").tolist()
    budget = base._options(3 * n, 1).cache_bytes
    table = np.zeros((3, len(settings), len(search.folds), len(search.Cs)))
    grams = fit_grams(
        search.X, search.weights, [models[k] for k in order], budget, n_threads
    )
    for k, (gram, duplicates) in zip(order, grams, strict=True):
        by_fold = [copy(models[k]).set_params(C=1.0) for _ in search.folds]
        problems = [
            m._pose(search.y, weights_on(train, search.weights))
            for m, (train, _) in zip(by_fold, search.folds, strict=True)
        ]
        n_machines = max(map(len, problems))
        n_at_once = min(n_threads, n_machines)
        left = budget - 16 * n * n * isinstance(gram.kernel, StoredValues)
        options = replace(models[k]._options(n, 1), cache_bytes=left // n_at_once)
        formulation, each = by_fold[0]._formulation(), n_threads // n_at_once
        trainer = Trainer(
            gram, duplicates, formulation, options, models[k]._limits(n), each
        )
        setting = _Setting(search, trainer, by_fold, problems)
        trained = map_tasks(_train_machine, setting, range(n_machines), n_threads)
        tasks = []
        for fold, own in enumerate(problems):
            machines, seconds = zip(
                *(by_index[fold] for by_index in trained[: len(own)]), strict=True
            )
            table[1, k, fold] = np.sum(seconds, axis=0)
            tasks.append((fold, [list(at_C) for at_C in zip(*machines, strict=True)]))
        table[::2, k] = np.moveaxis(
            np.array(map_tasks(_score_fold, setting, tasks, n_threads, progress)), 2, 0
        )
    return table
