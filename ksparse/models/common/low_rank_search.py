"""Cross-validation of a kernel model that is fitted anew for each setting and fold.

Streamed, all the penalties of a fold share their passes over the rows.
"""

import time
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Items
from ..._core.arguments import check_integer
from ..._core.cluster import is_dask_array
from ..._core.exceptions import InputTypeError
from ..._core.threads import Team
from ..._core.validation import check_sample_weight, count, take
from ...kernels.base import fit_kernel
from ...solvers.stopping import Limits, Outcome
from .convergence import Advice
from .folds import CrossValidation, Fold, Scored, make_folds, weights_on
from .grids import centred_grid
from .scores import Scorer
from .streamed_fit import first_sample, fit_together, open_rows
from .training_rows import TrainingRows

_MOST_TESTED = (
    100_000  # Rows of a streamed fold, which are copied. More would sharpen little.
)

_GAMMA_REACH = 16


def gamma_settings(
    model: Any, gammas: Any, X: Items, weights: Floats
) -> dict[str, list[float]]:
    """The parameter that sets the kernel's gamma, with its values; empty if there is none.

    A count of values is centred on the kernel's own gamma, which for a name is "scale".
    """
    kernel, is_named = model.kernel, isinstance(model.kernel, str)
    if not hasattr(model._chosen_kernel(), "gamma"):
        if not isinstance(gammas, Integral):
            raise ValueError(f"gammas is given, and the kernel {kernel!r} has no gamma")
        return {}

    def own() -> float:
        unset = is_named and model.gamma is None
        chosen = (
            copy(model).set_params(gamma="scale") if unset else model
        )._chosen_kernel()
        return float(fit_kernel(chosen, X, weights).gamma)

    values = centred_grid("gammas", gammas, own, _GAMMA_REACH)
    return {"gamma" if is_named else "kernel__gamma": values}


@dataclass(frozen=True)
class SearchedRows:
    """Checked data in memory; or the `rows` to stream, with a sample of them."""

    X: Items
    y: Array
    weights: Floats
    rows: TrainingRows | None = None

    @property
    def whole(self) -> Items:
        return self.X if self.rows is None else self.rows.blocks.X

    def folds(self, cv: Any, groups: Any, stratify: bool) -> list[Any]:
        """Streamed, a number of folds are drawn at random, and need no lists of rows."""
        if self.rows is None:
            return make_folds(cv, self.X, self.y, groups, self.weights, stratify)
        blocks: Any = self.rows.blocks
        if (cv is None or isinstance(cv, Integral)) and groups is None:
            n = 5 if cv is None else check_integer("cv", cv, 2)
            return [(k / n, (k + 1) / n) for k in range(n)]
        if is_dask_array(blocks.X):
            raise InputTypeError(
                "on a Dask array, cv must be a number of folds, without groups"
            )
        return make_folds(
            cv, blocks.X, blocks.y[:, 0], groups, blocks.weights, stratify
        )


def search_data(
    base: Any,
    given: Any,
    y: Any,
    sample_weight: Any,
    check_target: Callable[[Any, int], Array],
    team: Team,
) -> SearchedRows:
    """In the form in which `base` would read it."""
    if not base._streams(given, y):
        X = base._check_training_data(given)
        y = check_target(y, count(X))
        return SearchedRows(X, y, check_sample_weight(sample_weight, len(y)))
    rows = open_rows(base, given, y, sample_weight, team)
    sample = first_sample(base, rows, 0)
    y, weights = rows.as_given(sample)
    return SearchedRows(sample.X, check_target(y, len(y)), weights, rows)


@dataclass(frozen=True)
class PenaltySearch:
    """`penalty` names the parameter of `base` that takes each of the `values`."""

    base: Any
    penalty: str
    values: Sequence[float]
    scorer: Scorer
    data: SearchedRows
    n_scores: int = 1  # The numbers that the scorer gives.

    def run(
        self,
        settings: Sequence[dict[str, Any]],
        folds: list[Any],
        limits: Limits,
        n_threads: int,
        name: str,
        verbose: bool | int,
        advice: Advice | None = None,
    ) -> Floats:
        """By setting, fold and value: the scores, the seconds to fit, and those to score."""
        # Each fit takes all the threads, or the whole cluster, and much memory.
        runner = CrossValidation(
            _score_fold,
            self,
            limits,
            n_threads,
            1,
            stays_here=self.data.rows is not None,
        )
        return runner.run(settings, folds, name, verbose, advice)


def _fit_streamed(
    rows: TrainingRows, models: list[Any], fold: Any, limits: Limits, team: Team
) -> tuple[Outcome, Items, Array, Floats]:
    if isinstance(fold[0], float):
        train, test = (
            rows.within(fold[0], fold[1], inside) for inside in (False, True)
        )
    else:
        ones = np.ones(rows.blocks.n_rows)
        train, test = (rows.times(weights_on(side, ones)) for side in fold)
    if not (train.total and test.total):
        raise ValueError("cv must give folds whose two sides each have some weight")
    outcome = fit_together(models, train, limits, team)
    held = test.sample(test.affordable(_MOST_TESTED), 0)
    return outcome, held.X, *test.as_given(held)


def _fit_in_memory(
    data: SearchedRows, models: list[Any], fold: Fold, limits: Limits, team: Team
) -> tuple[Outcome, Items, Array, Floats]:
    weights, test = weights_on(fold[0], data.weights), fold[1]
    outcome = models[0]._fit_along(models, data.X, data.y, weights, limits, team)
    return outcome, take(data.X, test), data.y[test], data.weights[test]


def _score_fold(
    search: PenaltySearch,
    setting: dict[str, Any],
    fold: Any,
    limits: Limits,
    team: Team,
) -> Scored:
    base = copy(search.base).set_params(
        kernel=deepcopy(search.base.kernel), verbose=False
    )
    base.set_params(n_jobs=team.size, **setting)
    vars(base).pop("feature_names_in_", None)  # Held-out rows have none.
    models = [
        copy(base).set_params(**{search.penalty: value}) for value in search.values
    ]
    start = time.perf_counter()
    if search.data.rows is None:
        outcome, X, y, weights = _fit_in_memory(search.data, models, fold, limits, team)
    else:
        outcome, X, y, weights = _fit_streamed(
            search.data.rows, models, fold, limits, team
        )
    table = np.full((len(models), search.n_scores + 2), np.nan)
    table[:, -2], start = (
        (time.perf_counter() - start) / len(models),
        time.perf_counter(),
    )
    weighted = {"sample_weight": weights} if (weights != 1).any() else {}
    for row, model in zip(table, models, strict=True):
        row[:-2] = search.scorer(model, X, y, **weighted)
    table[:, -1] = (time.perf_counter() - start) / len(models)
    return table, outcome
