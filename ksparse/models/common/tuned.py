"""A search that ends in one refitted model, with the attributes of `GridSearchCV`."""

from __future__ import annotations

from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, SamplesLike
from ..._core.estimator import Estimator
from .kernel_model import is_precomputed
from .scores import results_table


def settings_of(grid: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination of those values."""
    keys = sorted(grid)
    combinations = product(*(grid[key] for key in keys))
    return [dict(zip(keys, values, strict=True)) for values in combinations]


class TunedModel(Estimator):
    kernel: Any
    best_estimator_: Any

    def _arguments_for(self, kind: type[Estimator]) -> dict[str, Any]:
        """Copies of those that a model of that kind takes too."""
        names = kind()._defaults().keys() & self._defaults().keys()
        return {name: deepcopy(getattr(self, name)) for name in names}

    def _choose(
        self, Cs: list[float], settings: list[dict[str, Any]], tables: Floats
    ) -> None:
        """`tables` has a score, a fit time and a score time for each setting, fold and C."""
        candidates = [{"C": C} | setting for C in Cs for setting in settings]
        scores, *seconds = tables.transpose(3, 2, 0, 1).reshape(3, -1, tables.shape[1])
        if np.isnan(seconds[1]).all():  # There was no time to score anything.
            results = results_table(candidates, np.zeros_like(scores), *seconds)
            for key in results:
                if key.endswith("_test_score") and key != "rank_test_score":
                    results[key] = np.full(len(candidates), np.nan)
        else:
            results = results_table(candidates, scores, *seconds)
        means, best = results["mean_test_score"], results["rank_test_score"].argmin()
        # With nothing to go by, the middle of the grid is the safest guess.
        self.best_index_ = len(means) // 2 if np.isnan(means[best]) else int(best)
        self.cv_results_, self.n_splits_ = results, scores.shape[1]
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(means[self.best_index_])

    def _keep_best(self, best: Any) -> None:
        self.best_estimator_ = best
        for name in ("objective_", "dual_gap_", "n_iter_"):
            setattr(self, name, getattr(best, name))

    def _best(self) -> Any:
        self._check_fitted()
        return self.best_estimator_

    def predict(self, X: SamplesLike) -> Array:
        return self._best().predict(X)

    def _all_traits(self) -> set[str]:
        own = {"pairwise"} if is_precomputed(self.kernel) else set()
        return super()._all_traits() | own
