"""Reductions of many classes, or many labels, to two-class problems."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices
from ..._core.caching import cached_property
from ..._core.targets import encode_classes
from ...kernels.gram import Gram
from .expansion import Layout
from .machine import Problem

StandIns = tuple[Indices, Floats, Floats]
"""For some machines: a row of support vectors each, their signs, and the intercepts."""


def class_pairs(n_classes: int) -> tuple[Array, ...]:
    classes = np.arange(n_classes)
    return (classes[:, None] < classes).nonzero()


def pairwise_layout(n_support: Array) -> Layout:
    """LIBSVM's: row r of a class's coefficients faces the r-th of the other classes."""
    k = len(n_support)
    machine, (i, j) = np.empty((k, k), np.intp), class_pairs(k)
    machine[i, j] = machine[j, i] = np.arange(len(i))
    faced = machine[~np.eye(k, dtype=bool)].reshape(k, k - 1)
    ends = np.cumsum(n_support).tolist()
    return [(slice(ends[c] - int(n_support[c]), ends[c]), faced[c]) for c in range(k)]


class OneVsOne:
    def __init__(self, codes: Indices, weights: Floats) -> None:
        self.codes, self.weights = codes, weights
        self.n_rows = int(codes.max())  # Of `dual_coef_`.
        self.pairs = np.array([[1, 0]])  # As scikit-learn signs it.
        if self.n_rows > 1:
            self.pairs = np.ascontiguousarray(
                np.transpose(class_pairs(self.n_rows + 1))
            )
        self.positive, self.negative = self.pairs.T
        self._sums, self.n_machines = self.positive + self.negative, len(self.pairs)
        self.sizes = np.add(*np.bincount(codes[codes >= 0]).take(self.pairs.T))

    @cached_property
    def members(self) -> list[Indices]:
        return [np.flatnonzero(self.codes == c) for c in range(self.n_rows + 1)]

    def rows_of(self, index: Any, rows: Indices) -> Indices:
        """Where `dual_coef_` holds the coefficients of these machines on training `rows`."""
        own = self.codes.take(rows)
        other = self._sums.take(index) - own
        other -= other > own
        return other

    def problem(self, index: int, previous: Floats | None) -> Problem:
        """`previous` is an earlier `dual_coef_`, with a column for each training row."""
        sides = self.members[self.positive[index]], self.members[self.negative[index]]
        rows, guess = np.concatenate(sides), None
        if previous is not None:
            guess = np.zeros(len(self.codes))
            guess[rows] = previous[self.rows_of(index, rows), rows]
        y = np.repeat([1.0, -1.0], [len(side) for side in sides])
        return Problem(rows, y, self.weights[rows], guess)

    def stand_ins(self, machines: Indices, gram: Gram) -> StandIns:
        """Each votes for the class whose first sample is nearer in the kernel's space."""
        firsts = np.array([members[0] for members in self.members])
        rows = firsts[np.c_[self.positive, self.negative][machines]]
        signs = np.array([1.0, -1.0])
        return rows, signs, -gram.diagonal[rows] @ signs / 2


@dataclass(frozen=True)
class OneVsRest:
    """One machine for each class in `codes`, or for each column of `labels`."""

    codes: Indices
    weights: Floats
    class_weight: Any  # Applied within each two-class problem.
    labels: Array | None = None

    @property
    def n_machines(self) -> int:
        return self.n_rows

    @property
    def n_rows(self) -> int:
        if self.labels is None:
            return int(self.codes.max()) + 1
        return self.labels.shape[1]

    def problem(self, index: int, previous: Floats | None) -> Problem:
        marks = self.codes == index if self.labels is None else self.labels[:, index]
        marked = (marks == 1).astype(int)
        *_, weights = encode_classes(
            marked, self.weights, self.class_weight, allow_one=True
        )
        rows = np.flatnonzero(weights)
        guess = None if previous is None else previous[index]
        return Problem(rows, np.where(marked[rows], 1.0, -1.0), weights[rows], guess)

    def rows_of(self, index: Any, rows: Indices) -> Indices:
        return index

    def stand_ins(self, machines: Indices, gram: Gram) -> StandIns:
        """Each says no to every sample."""
        return (
            np.empty((len(machines), 0), np.intp),
            np.empty(0),
            -np.ones(len(machines)),
        )


Scheme = OneVsOne | OneVsRest
