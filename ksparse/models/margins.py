"""What the models over the margin solvers share: their cases, limits and reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Indices, Items, Matrix
from .._core.arguments import check_integer, check_real
from .._core.deadline import Deadline
from .._core.exceptions import ConvergenceWarning, warn
from .._core.machine import require_memory
from ..solvers.margin_newton import MarginFit, Stopping
from .svm.duplicates import Duplicates


def check_stopping(tol: Any, max_iter: Any, max_time: Any) -> Stopping:
    return Stopping(
        check_real("tol", tol, at_least=0),
        check_integer("max_iter", max_iter, 1),
        Deadline(max_time),
    )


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
    for start in range(0, n, 1024):
        Z[start : start + 1024, :d] = X[rows[start : start + 1024]]
    return Z


def require_coefficients(X: Matrix, n_outputs: int) -> None:
    require_memory(
        (40 * n_outputs + 80) * max(X.shape),
        f"a model of {X.shape[1]} features and {n_outputs} outputs",
        "drop X's empty columns, or ask for fewer outputs",
    )


def report(model: Any, fits: Sequence[MarginFit], stopping: Stopping) -> None:
    """Set the totals over independent fits, and warn if one stopped short."""
    model.objective_ = sum(fit.objective for fit in fits)
    model.dual_gap_ = sum(fit.gap for fit in fits)
    model.n_iter_ = max(fit.n_iter for fit in fits)
    if not all(fit.converged for fit in fits):
        advice = "scale X, lower C, or raise max_iter or tol"
        warn(
            f"{type(model).__name__} stopped short, with a duality gap of "
            f"{model.dual_gap_:.2g} on an objective of {model.objective_:.2g}: "
            f"{'it reached max_time' if stopping.deadline.passed else advice}",
            ConvergenceWarning,
        )
