"""What the models over the margin solvers share: their cases, machines and reports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Items, Matrix
from ..._core.arguments import check_random_state
from ..._core.machine import require_memory, thread_count
from ..._core.progress import Progress
from ..._core.sparse_arrays import csr
from ..._core.threads import map_tasks, slices
from ...solvers.hinge.margins import MarginFit
from ...solvers.stopping import Limits, Stop, worst
from .convergence import warn_if_short
from .duplicates import Duplicates

_ENTRIES_WORTH_SHARING = 20_000  # Of X. On fewer, threads cost more than they save.
_ADVICE = {Stop.ROUNDING: "rounding error is as large as tol: raise tol, or lower C"}


def draw_seed(random_state: Any) -> int:
    """Draw the seed of a solver's own generator."""
    return int(check_random_state(random_state).integers(2**62))


def _train_one(shared: tuple[Callable[..., Any], Limits], task: tuple[Any, int]) -> Any:
    (train, limits), (machine, rounds_left) = shared, task
    deadline = limits.deadline.share(1 / rounds_left)
    return train(machine, replace(limits, deadline=deadline))


def train_machines(
    model: Any,
    train: Callable[..., Any],
    machines: list[Any],
    X: Matrix,
    limits: Limits,
) -> list[Any]:
    """`share_machines`, on the model's threads and under its name."""
    shown = type(model).__name__, model.verbose
    return share_machines(
        train, machines, X, limits, thread_count(model.n_jobs), *shown
    )


def share_machines(
    train: Callable[..., Any],
    machines: list[Any],
    X: Matrix,
    limits: Limits,
    n_threads: int,
    name: str,
    verbose: bool | int,
) -> list[Any]:
    """Call `train(machine, limits)` for each, with an even share of the time left."""
    n = len(machines)
    if X.size <= _ENTRIES_WORTH_SHARING:
        n_threads = 1
    tasks = [(each, math.ceil((n - i) / n_threads)) for i, each in enumerate(machines)]
    with Progress(name, n, verbose) as progress:
        return map_tasks(_train_one, (train, limits), tasks, n_threads, progress)


def merge_cases(
    X: Items | None, codes: Indices, weights: Floats
) -> tuple[Indices, Floats]:
    """A row for each distinct (sample, code) that has weight, and its total weight.

    The order depends on the contents alone, so weights act exactly as repeated rows.
    Without X, no rows are merged.
    """
    rows = np.flatnonzero(weights)
    if X is None:
        return rows, weights[rows]
    keys = Duplicates.find(X).label[rows] * (codes.max() + 1) + codes[rows]
    _, first, case = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], np.bincount(case, weights[rows]).astype(float)


def against_rest(
    codes: Indices, k: int, weights: Floats, by_class: Floats
) -> tuple[Floats, Floats]:
    """Return class k's signs and weights. Of many classes' weights, only its own applies."""
    own = codes == k
    rest = by_class[0] if len(by_class) == 2 else 1.0
    return 2.0 * own - 1, weights * np.where(own, by_class[k], rest)


def with_constant(X: Matrix, rows: Indices, constant: float) -> Matrix:
    """Copy those rows to float64, with one more column unless `constant` is 0."""
    n, d = len(rows), X.shape[1]
    if sp.issparse(X):
        X = X if np.array_equal(rows, np.arange(X.shape[0])) else X[rows]
        if not constant:
            return X
        ones = csr((np.full(n, constant), np.zeros(n, int), np.arange(n + 1)))
        return sp.hstack([X, ones], format="csr")
    require_memory(8 * n * d, f"a copy of {n} x {d} features", "use SGDClassifier")
    Z = np.full((n, d + bool(constant)), float(constant))
    for part in slices(n, 1024):
        Z[part, :d] = X[rows[part]]
    return Z


def require_coefficients(X: Matrix, n_outputs: int) -> None:
    require_memory(
        (40 * n_outputs + 80) * max(X.shape),
        f"a model of {X.shape[1]} features and {n_outputs} outputs",
        "drop X's empty columns, or ask for fewer outputs",
    )


def report(model: Any, fits: Sequence[MarginFit]) -> None:
    """Set the totals over independent fits, and warn if one stopped short."""
    model.objective_ = sum(fit.objective for fit in fits)
    model.dual_gap_ = sum(fit.gap for fit in fits)
    model.n_iter_ = max(fit.outcome.n_steps for fit in fits)
    warn_if_short(type(model).__name__, worst(fit.outcome for fit in fits), _ADVICE)
