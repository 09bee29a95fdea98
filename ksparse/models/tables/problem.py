"""A table to train on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ..._core.encoding import Levels
from ..common.folds import make_folds
from .features import Features
from .model import TableModel

_ROWS_A_CLASS = 6  # That a sample keeps, so that each fold of it has some.


@dataclass(frozen=True)
class TableProblem:
    """A table's encoded cells, and what to predict from them."""

    cells: Floats
    levels: Levels
    names: list[str]
    y: Array
    target: str
    classifies: bool

    def on(self, rows: Indices) -> "TableProblem":
        return replace(self, cells=self.cells[rows], y=self.y[rows])

    def sample(self, size: int) -> "TableProblem":
        """About so many rows at random, with a few of each class."""
        if len(self.y) <= size:
            return self
        order = np.random.default_rng(0).permutation(len(self.y))
        rows = [order[:size]]
        for label in np.unique(self.y) if self.classifies else ():
            rows.append(order[self.y[order] == label][:_ROWS_A_CLASS])
        return self.on(np.unique(np.concatenate(rows)))

    def folds(self, n_folds: int) -> list[tuple[Indices, Indices]]:
        weights = np.ones(len(self.y))
        return make_folds(
            n_folds, self.cells, self.y, None, weights, self.classifies, True
        )

    def wrap(self, model: Any, features: Features | None) -> TableModel:
        """With a model that was fitted on those features, or else on the table itself."""
        return TableModel._of(model, self.names, self.target, self.levels, features)
