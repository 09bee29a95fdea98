"""What the models over the margin solvers share: their cases, limits and reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Items, Matrix
from ..._core.arguments import check_integer, check_random_state, check_real
from ..._core.deadline import Deadline
from ..._core.exceptions import ConvergenceWarning, warn
from ..._core.machine import require_memory, thread_count
from ..._core.threads import slices
from ...solvers.hinge.margins import MarginFit, Stopping
from .duplicates import Duplicates

_ENTRIES_WORTH_SHARING = 20_000


def check_stopping(tol: Any, max_iter: Any, max_time: Any) -> Stopping:
    return Stopping(
        check_real("tol", tol, at_least=0),
        check_integer("max_iter", max_iter, 1),
        Deadline(max_time),
    )


def draw_seed(random_state: Any) -> int:
    """For a solver's own generator."""
    return int(check_random_state(random_state).integers(2**62))


def threads_for(X: Matrix, n_jobs: Any) -> int:
    """For a task on each class. Threads cost more than they save on a small X."""
    n_threads = thread_count(n_jobs)
    return n_threads if X.size > _ENTRIES_WORTH_SHARING else 1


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
    """Signs and weights for class k. Among many classes, only its own weight applies."""
    own = codes == k
    rest = by_class[0] if len(by_class) == 2 else 1.0
    return 2.0 * own - 1, weights * np.where(own, by_class[k], rest)


def with_constant(X: Matrix, rows: Indices, constant: float) -> Matrix:
    """Those rows in float64, with one more column unless `constant` is 0."""
    n, d = len(rows), X.shape[1]
    if sp.issparse(X):
        X = X if np.array_equal(rows, np.arange(X.shape[0])) else X[rows]
        if not constant:
            return X
        ones = sp.csr_matrix((np.full(n, constant), np.zeros(n, int), np.arange(n + 1)))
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


def warn_stopped(name: str, deadline: Deadline, advice: str, detail: str = "") -> None:
    advice = "it reached max_time" if deadline.passed else advice
    warn(f"{name} stopped short{detail}: {advice}", ConvergenceWarning)


def report(model: Any, fits: Sequence[MarginFit], stopping: Stopping) -> None:
    """Set the totals over independent fits, and warn if one stopped short."""
    model.objective_ = sum(fit.objective for fit in fits)
    model.dual_gap_ = sum(fit.gap for fit in fits)
    model.n_iter_ = max(fit.n_iter for fit in fits)
    if not all(fit.converged for fit in fits):
        advice = "scale X, lower C, or raise max_iter or tol"
        detail = (
            f", with a duality gap of {model.dual_gap_:.2g} on an objective of "
            f"{model.objective_:.2g}"
        )
        warn_stopped(type(model).__name__, stopping.deadline, advice, detail)
