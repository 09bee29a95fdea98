"""The choice of alpha by cross-validation, for the models that pose a `Task`."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Array, ArrayLike, Floats, Folds, Indices, Scoring
from ..._core.arguments import check_flags
from ..._core.machine import thread_count
from ..._core.parameters import shared_fields
from ..._core.threads import Team, team_of
from ...solvers.sparse.working_set import Solutions
from ...solvers.stopping import Limits
from ..common.convergence import warn_if_short
from ..common.folds import CrossValidation, Fold, Scored, make_folds
from ..common.grids import falling_alphas
from ..common.linear_path import LinearPath
from ..common.scores import Scorer, check_scoring, choose
from ..common.task import Task
from .selecting import KeepsPath, KeptPath

# The last alpha over the first, as in glmnet. With more columns than rows, less only overfits.
_TALL_EPS, _WIDE_EPS = 1e-4, 1e-2


@shared_fields
class SearchArguments:
    alphas: int | ArrayLike = 100
    eps: float | None = None
    cv: Folds = None
    scoring: Scoring = None
    one_standard_error: bool = False


@dataclass(frozen=True)
class SearchData:
    task: Task
    y: Array  # As a splitter and a scorer read it.
    sample_weight: Floats
    offset: Floats | None
    strata: Array | None  # What a default split keeps in proportion.

    def folds(self, cv: Any, groups: Any) -> list[Fold]:
        """A number of them is shuffled, since tables often come sorted by time or by age."""
        labels = self.y if self.strata is None else self.strata
        X, weights = self.task.X, self.task.term.row_weights
        return make_folds(
            cv, X, labels, groups, weights, self.strata is not None, shuffle=True
        )


@dataclass(frozen=True)
class _Search:
    data: SearchData
    alphas: Floats
    model: TaskSearch
    scorer: Scorer | None


def _scores_of(X: Any, path: LinearPath, i: int) -> Floats:
    return X @ path.W[i].T + path.intercepts[i]


def _score_fold(
    search: _Search, _: None, fold: Fold, limits: Limits, team: Team
) -> Scored:
    data, (train, test) = search.data, fold
    factors = np.bincount(train, minlength=len(data.y))
    path = data.task.path_on(factors, search.alphas, limits, team)
    test = test[data.task.term.row_weights[test] > 0]
    if search.scorer is None:
        rows, loss = data.task.term.held_out_loss(train, test)
        X = data.task.X[np.ix_(rows, path.columns)]
        with np.errstate(over="ignore"):
            scores = [-loss(_scores_of(X, path, i)) for i in range(len(path.W))]
    else:
        scores = list(map(_held_out_scorer(search, path, test), range(len(path.W))))
    return np.array(scores), path.outcome


def _held_out_scorer(
    search: _Search, path: LinearPath, test: Indices
) -> Callable[[int], float]:
    data, scorer = search.data, search.scorer
    model = copy(search.model)._given(
        None if data.offset is None else data.offset[test]
    )
    vars(model).pop("feature_names_in_", None)
    X, y, weights = data.task.X[test], data.y[test], data.sample_weight[test]
    options = {"sample_weight": weights} if (weights != 1).any() else {}

    def score(i: int) -> float:
        assert scorer is not None
        model._keep_fit(path, i)
        return float(scorer(model, X, y, **options))

    return score


def _joined(alphas: Floats, parts: list[LinearPath]) -> KeptPath:
    solutions = Solutions()
    for part in parts:
        solutions.append(part.columns, part.W)
    columns, W = solutions.compact()
    n_solved, K = sum(len(part.W) for part in parts), parts[0].W.shape[1]
    return alphas[:n_solved], columns, W.reshape(n_solved, K, len(columns))


class TaskSearch(KeepsPath, SearchArguments):
    _own_score: str  # What `score` measures, by scikit-learn's name.

    def _keep_fit(self, path: LinearPath, i: int) -> None:
        raise NotImplementedError

    def _search(self, data: SearchData, groups: Any, limits: Limits) -> None:
        check_flags(one_standard_error=self.one_standard_error)
        task, name, scorer = data.task, type(self).__name__, None
        if self.scoring is not None:
            scorer = check_scoring(self.scoring, self._own_score)
        folds, eps = data.folds(self.cv, groups), self.eps
        n_threads = thread_count(self.n_jobs)
        if eps is None:
            eps = _TALL_EPS if task.X.shape[0] > task.X.shape[1] else _WIDE_EPS
        with team_of(n_threads) as team:
            solver = task.solver(team)
            alphas = falling_alphas(self.alphas, eps, solver.largest_alpha, at_least=0)
        del solver  # It may hold a copy of X.
        runner = CrossValidation(
            _score_fold, _Search(data, alphas, self, scorer), limits, n_threads
        )
        scores = runner.run([None], folds, name, self.verbose)[0].T
        best = choose(-scores, alphas, self.one_standard_error)
        with team_of(n_threads) as team:
            solver = task.solver(team)
            parts = [solver.solve(alphas[: best + 1], limits)]
            if best + 1 < len(alphas) and not limits.deadline.passed:
                start = (
                    parts[0].coefficients(task.X.shape[1], best),
                    parts[0].intercepts[best],
                )
                rest = solver.solve(alphas[best + 1 :], limits, start)
                parts += [rest] if rest.outcome.converged else []
        warn_if_short(name, parts[0].outcome)
        self._keep_fit(parts[0], best)
        self.alpha_, self.alphas_, self.scores_ = float(alphas[best]), alphas, scores
        self._path = _joined(alphas, parts)
