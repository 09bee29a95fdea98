"""Reductions of many classes, or many labels, to two-class problems."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ..._core.targets import encode_classes
from .expansion import Layout
from .machine import Machine, Problem


def pairs_of(n_classes: int) -> tuple[Indices, Indices]:
    """Each machine's positive and negative class, as scikit-learn signs them."""
    if n_classes == 2:
        return np.array([1]), np.array([0])
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def pairwise_layout(n_support: Array) -> Layout:
    """LIBSVM's: row r of a class's coefficients faces the r-th of the other classes."""
    k = len(n_support)
    machine = np.empty((k, k), np.intp)
    i, j = np.triu_indices(k, 1)
    machine[i, j] = machine[j, i] = np.arange(len(i))
    faced = machine[~np.eye(k, dtype=bool)].reshape(k, k - 1)
    ends = np.cumsum(n_support).tolist()
    return [(slice(ends[c] - int(n_support[c]), ends[c]), faced[c]) for c in range(k)]


class OneVsOne:
    def __init__(self, codes: Indices, weights: Floats) -> None:
        self.codes, self.weights = codes, weights
        self.n_rows = int(codes.max())  # Of `dual_coef_`.
        self.members = [np.flatnonzero(codes == c) for c in range(self.n_rows + 1)]
        self.positive, self.negative = pairs_of(self.n_rows + 1)
        self.n_machines = len(self.positive)

    def _coefficient_rows(self, index: int, rows: Indices) -> Indices:
        own = self.codes[rows]
        other = self.positive[index] + self.negative[index] - own
        return other - (other > own)

    def problem(self, index: int, previous: Floats | None) -> Problem:
        """`previous` is an earlier `dual_coef_`, with a column for each training row."""
        sides = self.members[self.positive[index]], self.members[self.negative[index]]
        rows, guess = np.concatenate(sides), None
        if previous is not None:
            guess = np.zeros(len(self.codes))
            guess[rows] = previous[self._coefficient_rows(index, rows), rows]
        y = np.repeat([1.0, -1.0], [len(side) for side in sides])
        return Problem(rows, y, self.weights[rows], guess)

    def rows_of(self, index: int, machine: Machine) -> Any:
        """The rows of `dual_coef_` that hold this machine's coefficients."""
        return self._coefficient_rows(index, machine.support)


@dataclass(frozen=True)
class OneVsRest:
    """One machine for each class in `codes`, or for each column of `labels`."""

    codes: Indices
    weights: Floats
    class_weight: Any  # Applied within each two-class problem.
    labels: Array | None = None

    @property
    def n_machines(self) -> int:
        return (
            int(self.codes.max()) + 1 if self.labels is None else self.labels.shape[1]
        )

    @property
    def n_rows(self) -> int:
        return self.n_machines

    def problem(self, index: int, previous: Floats | None) -> Problem:
        marked = (
            self.codes == index if self.labels is None else self.labels[:, index] == 1
        )
        *_, weights = encode_classes(
            marked.astype(int), self.weights, self.class_weight, allow_one=True
        )
        rows = np.flatnonzero(weights)
        guess = None if previous is None else previous[index]
        return Problem(rows, np.where(marked[rows], 1.0, -1.0), weights[rows], guess)

    def rows_of(self, index: int, machine: Machine) -> Any:
        return index
