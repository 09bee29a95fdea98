"""Evaluate a fitted SVM's machines, which share one set of support vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.columns import combine_rows
from ..._core.threads import map_tasks, slices
from ...kernels.gram import Gram, refuse_overflow

Layout = list[tuple[slice, Indices]]
"""Runs of support vectors, each with the machine that each row of `dual_coef_` feeds."""

_NANOSECONDS_A_TASK = 3e5
"""The least that repays handing a task to a thread."""

_SAMPLES_A_TASK, _VALUES_A_TASK = 1024, 1 << 19
"""The most, so that threads end together, and a task's values take 4 MB at most."""

_NANOSECONDS_A_TERM = 0.3
"""A rough time for one term of a matrix-vector product, in `Gram.cost`'s units."""


@dataclass(frozen=True)
class KernelExpansion:
    gram: Gram  # From training samples to new ones.
    rows: Indices  # The support vectors in `gram`.
    coefficients: Floats
    layout: Layout
    n_machines: int

    @property
    def cost(self) -> float:
        return len(self.rows) * self.gram.cost

    def __call__(self, part: slice) -> Floats:
        cols = np.arange(part.start, part.stop)
        values = np.zeros((self.n_machines, len(cols)))
        for run, machines in self.layout:
            rows, weights = self.rows[run], self.coefficients[:, run].T
            values[machines] += self.gram.combine(rows, weights, cols).T
        return values.T


@dataclass(frozen=True)
class LinearExpansion:
    X: Matrix
    weights: Matrix  # One column for each machine.

    @property
    def cost(self) -> float:
        terms = self.X.size / self.X.shape[0] * self.weights.shape[1]
        return _NANOSECONDS_A_TERM * terms

    def __call__(self, part: slice) -> Floats:
        values = self.X[part] @ self.weights
        return values.toarray() if sp.issparse(values) else values


def primal_weights(
    vectors: Matrix, coefficients: Floats, layout: Layout, n_machines: int
) -> Matrix:
    """Each machine's combination of the support vectors; sparse if they are."""
    machine_of = np.empty(coefficients.shape, np.intp)
    for run, machines in layout:
        machine_of[:, run] = machines[:, None]
    k, v = np.nonzero(coefficients)
    shape = (n_machines, coefficients.shape[1])
    factors = sp.csr_matrix((coefficients[k, v], (machine_of[k, v], v)), shape)
    return combine_rows(factors, vectors)


Expansion = KernelExpansion | LinearExpansion
Finish = Callable[[Floats], Array]


def _evaluate_part(shared: tuple[Expansion, Floats, Finish], part: slice) -> Array:
    expansion, intercepts, finish = shared
    with np.errstate(over="ignore", invalid="ignore"):
        values = expansion(part) + intercepts
    return finish(refuse_overflow(values))


def evaluate(
    expansion: Expansion,
    intercepts: Floats,
    n_samples: int,
    finish: Finish,
    n_threads: int,
) -> Array:
    """`finish` of the decision values, in parts small enough to bound the memory."""
    size = min(-(-n_samples // (64 * n_threads)) * 64, _SAMPLES_A_TASK)
    size = max(size, int(_NANOSECONDS_A_TASK / (expansion.cost + 1)))
    size = min(size, 1 + _VALUES_A_TASK // max(1, len(intercepts)))
    shared, parts = (expansion, intercepts, finish), slices(n_samples, size)
    return np.concatenate(map_tasks(_evaluate_part, shared, parts, n_threads))
