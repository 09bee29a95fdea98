"""Cross-validation: the folds of `cv`, and the one runner that scores settings on them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.arguments import check_integer
from ..._core.cluster import on_cluster
from ..._core.exceptions import InputTypeError
from ..._core.progress import Progress
from ..._core.sparse_arrays import as_matrix
from ..._core.threads import Team, map_tasks, team_of
from ...solvers.stopping import Limits, Outcome, Stop, worst
from .convergence import Advice, warn_if_short

Fold = tuple[Indices, Indices]
"""Rows to train on, and rows to test."""

Scored: TypeAlias = tuple[Floats, Outcome]
"""What a setting scored, in an array of a fixed shape, and how its fits ended."""


def _consecutive_folds(strata: Array, n_folds: int) -> list[Fold]:
    """scikit-learn's unshuffled folds: consecutive rows of each stratum, evenly shared."""
    if n_folds > len(strata):
        raise ValueError(
            f"cv={n_folds} needs as many samples, and X has {len(strata)} sample(s)"
        )
    _, first, codes = np.unique(strata, return_index=True, return_inverse=True)
    fold_of, dealt = np.empty(len(strata), np.intp), 0
    for code in np.argsort(first):
        rows = np.flatnonzero(codes == code)
        fold_of[rows] = np.sort(np.arange(dealt, dealt + len(rows)) % n_folds)
        dealt += len(rows)
    return [
        (np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k))
        for k in range(n_folds)
    ]


def _check_fold(pair: Any, n: int) -> Fold:
    wanted = "cv must give pairs of non-empty lists of X's rows"
    try:
        train, test = (np.arange(n)[np.asarray(side)] for side in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{wanted}: {error}") from None
    if train.ndim != 1 or test.ndim != 1:
        raise ValueError(f"{wanted}, got shapes {train.shape} and {test.shape}")
    return train, test


def make_folds(
    cv: Any,
    X: Items,
    y: Array,
    groups: Any,
    weights: Floats,
    stratify: bool,
    shuffle: bool = False,
) -> list[Fold]:
    """`cv` is None for 5 folds, their number, a splitter, or (train, test) pairs.

    A number of folds are runs of rows: with `shuffle`, in a random order that never changes.
    """
    n = len(y)
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError(
                "groups needs a splitter that reads it as cv, such as GroupKFold"
            )
        n_folds = 5 if cv is None else check_integer("cv", cv, 2)
        order = np.random.default_rng(0).permutation(n) if shuffle else np.arange(n)
        runs = _consecutive_folds(y[order] if stratify else np.zeros(n), n_folds)
        pairs: Any = [
            (np.sort(order[train]), np.sort(order[test])) for train, test in runs
        ]
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputTypeError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, got {cv!r}"
        )
    else:
        pairs = cv.split(as_matrix(X), y, groups) if hasattr(cv, "split") else cv
    folds = [_check_fold(pair, n) for pair in pairs]
    if not folds or not all(weights[side].any() for fold in folds for side in fold):
        raise ValueError("cv must give folds whose two sides each have some weight")
    return folds


def weights_on(rows: Indices, weights: Floats) -> Floats:
    """Weights that select `rows`, so that a fold needs no copy of X."""
    return weights * np.bincount(rows, minlength=len(weights))


@dataclass(frozen=True)
class CrossValidation:
    """Scores each setting on each fold, on threads or on a cluster, within `limits`.

    `score(shared, setting, fold, limits, team)` is a module-level function. A model whose
    folds have work in common also gives `score_together`, which takes the list of folds
    and returns a row for each. It is used unless there is a cluster.
    """

    score: Callable[[Any, Any, Fold, Limits, Team], Scored]
    shared: Any
    limits: Limits
    n_threads: int
    most_at_once: float = math.inf  # Tasks, where each takes much memory.
    score_together: Callable[[Any, Any, list[Fold], Limits, Team], Scored] | None = None
    stays_here: bool = False  # Whether each task uses the cluster itself.

    def run(
        self,
        settings: Sequence[Any],
        folds: list[Fold],
        name: str,
        verbose: bool | int,
        advice: Advice | None = None,
    ) -> Floats:
        """The scores by setting and fold. It warns once if any fit stopped short.

        Each task gets an even share of the time left, with one share kept for the
        caller's last fit. Once the time is up, later tasks score NaN without running.
        """
        together = self.score_together is not None and not on_cluster()
        cells = list(product(settings, [folds] if together else folds))
        at_once = int(min(self.n_threads, self.most_at_once, len(cells)))
        at_once = 1 if together else at_once
        tasks = [
            _Cell(setting, some, i == 0, math.ceil((len(cells) - i) / at_once), at_once)
            for i, (setting, some) in enumerate(cells)
        ]
        with Progress(name, len(tasks), verbose) as progress:
            results = map_tasks(
                _score_cell, self, tasks, at_once, progress, stay_here=self.stays_here
            )
        unscored = np.full_like(results[0][0], np.nan), Outcome(Stop.TIME)
        scores, outcomes = zip(*(each or unscored for each in results), strict=True)
        warn_if_short(f"A fold of {name}", worst(outcomes), advice)
        shape = scores[0].shape[1:] if together else scores[0].shape
        return np.reshape(scores, (len(settings), len(folds), *shape))


@dataclass(frozen=True)
class _Cell:
    setting: Any
    folds: Any  # One fold, or the list of them all.
    is_first: bool  # It always runs, so that there is something to choose from.
    rounds_left: int  # Of tasks that run side by side, this one's round included.
    at_once: int


def _score_cell(runner: CrossValidation, cell: _Cell) -> Any:
    deadline = runner.limits.deadline
    if deadline.passed and not cell.is_first:
        return None
    limits = replace(runner.limits, deadline=deadline.share(1 / (cell.rounds_left + 1)))
    score: Any = runner.score_together if isinstance(cell.folds, list) else runner.score
    with team_of(runner.n_threads // cell.at_once) as team:
        return score(runner.shared, cell.setting, cell.folds, limits, team)
