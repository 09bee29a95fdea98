"""Evaluate a fitted SVM's machines, which share one set of support vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.columns import combine_rows
from ..._core.machine import thread_count
from ..._core.sparse_arrays import csr
from ..._core.threads import checkpoint, map_tasks, slices
from ...kernels.gram import Gram, refuse_overflow
from ...solvers.svm.compiled import _decisions

Layout = list[tuple[slice, Indices]]
"""Runs of support vectors, each with the machine that each row of `dual_coef_` feeds."""

_NANOSECONDS_A_TASK = 3e5
"""The least that repays handing a task to a thread."""

_NANOSECONDS_UNGUARDED = 5e4
"""So little work wakes no thread of BLAS, which then need not be held to one."""

_SAMPLES_A_TASK, _VALUES_A_TASK = 1024, 1 << 19
"""The most, so that threads end together, and a task's values take 4 MB at most."""

_NANOSECONDS_A_TERM = 0.3
"""A rough time for one term of a matrix-vector product, in `Gram.cost`'s units."""


@dataclass(frozen=True)
class KernelExpansion:
    gram: Gram  # From training samples to new ones.
    rows: Indices  # The support vectors in `gram`.
    by_vector: Floats  # The transpose of `dual_coef_`.
    n_support: Indices | None  # By class, if the machines are those of class pairs.

    @property
    def cost(self) -> float:
        terms = self.by_vector.shape[1]
        return len(self.rows) * (self.gram.cost + _NANOSECONDS_A_TERM * terms)

    def __call__(self, part: slice) -> Floats:
        rows, cols = self.gram.checked(self.rows, np.arange(part.start, part.stop))
        if self.n_support is None:
            return self.gram.combine(rows, self.by_vector, cols)
        return _decisions.values_of_pairs(
            self.gram.source, rows, cols, self.by_vector, self.n_support, checkpoint
        )


@dataclass(frozen=True)
class LinearExpansion:
    X: Matrix
    weights: Matrix  # One column for each machine.

    @property
    def cost(self) -> float:
        terms = self.X.size / self.X.shape[0] * self.weights.shape[1]
        return _NANOSECONDS_A_TERM * terms

    def __call__(self, part: slice) -> Floats:
        X = self.X if part.stop - part.start == self.X.shape[0] else self.X[part]
        values = X @ self.weights
        return values.toarray() if sp.issparse(values) else values


def primal_weights(
    vectors: Matrix, coefficients: Floats, layout: Layout, n_machines: int
) -> Matrix:
    """Each machine's combination of the support vectors; sparse if they are."""
    if isinstance(vectors, np.ndarray):
        weights = np.zeros((n_machines, vectors.shape[1]))
        for run, machines in layout:
            weights[machines] += coefficients[:, run] @ vectors[run]
        return weights
    machine_of = np.empty(coefficients.shape, np.intp)
    for run, machines in layout:
        machine_of[:, run] = machines[:, None]
    k, v = np.nonzero(coefficients)
    shape = (n_machines, coefficients.shape[1])
    factors = csr((coefficients[k, v], (machine_of[k, v], v)), shape)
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
    n_jobs: int | None,
) -> Array:
    """`finish` of the decision values, in parts small enough to bound the memory."""
    shared = expansion, intercepts, finish
    if n_samples * expansion.cost < _NANOSECONDS_UNGUARDED:
        return _evaluate_part(shared, slice(0, n_samples))
    n_threads = thread_count(n_jobs)
    size = min(-(-n_samples // (64 * n_threads)) * 64, _SAMPLES_A_TASK)
    size = max(size, int(_NANOSECONDS_A_TASK / (expansion.cost + 1)))
    size = min(size, 1 + _VALUES_A_TASK // max(1, len(intercepts)))
    parts = slices(n_samples, size)
    return np.concatenate(map_tasks(_evaluate_part, shared, parts, n_threads))
