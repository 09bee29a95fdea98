"""LIBSVM's cross-validation, and its probability models for SVR and one-class SVMs."""

from copy import copy
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Matrix
from ..._core.columns import is_nearly_full
from ..._core.estimator import Classifier
from ..._core.machine import thread_count
from ..._core.progress import Progress
from ..._core.threads import map_tasks
from ..common.kernel_model import is_precomputed
from .platt import stratified_folds

# On less, a fold is mostly Python's work, and threads would only contend for it.
_ROWS_WORTH_SHARING, _ENTRIES_WORTH_SHARING = 400, 50_000
_MARKS_A_SIDE = 5  # Fixed by LIBSVM's model file.


def _predict_fold(shared: tuple[Any, Matrix, Array, Array], fold: int) -> Array:
    template, X, y, folds = shared
    test, train = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
    if isinstance(template, Classifier) and np.ptp(y[train]) == 0:
        return np.full(len(test), y[train[0]])
    if is_precomputed(template.kernel):
        X = X[:, train]
    return copy(template).fit(X[train], y[train]).predict(X[test])


def cross_predict(model: Any, X: Matrix, y: Array, n_folds: int) -> Floats:
    """Each row's prediction by the unfitted `model`, trained on the other folds."""
    if len(y) < 2:
        raise ValueError("cross-validation needs at least 2 samples")
    n_folds, n_threads = min(n_folds, len(y)), thread_count(model.n_jobs)
    if len(y) < _ROWS_WORTH_SHARING and X.size < _ENTRIES_WORTH_SHARING:
        n_threads = 1
    X = X.toarray() if is_nearly_full(X) else X
    strata = y if isinstance(model, Classifier) else np.zeros(len(y))
    folds = stratified_folds(strata, n_folds, np.random.default_rng(0))
    n_at_once = min(n_folds, n_threads)
    cache = model._options(len(y), n_at_once).cache_bytes / 2**20
    template = copy(model).set_params(
        n_jobs=n_threads // n_at_once, cache_size=cache, verbose=False
    )
    with Progress("folds", n_folds, model.verbose) as progress:
        shared = template, X, y, folds
        parts = map_tasks(_predict_fold, shared, range(n_folds), n_threads, progress)
    predicted = np.empty(len(y))
    predicted[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    return predicted


def laplace_scale(residuals: Floats) -> float:
    """The mean absolute residual, without those beyond five standard deviations."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def density_marks(scores: Floats, tol: float) -> Floats | None:
    """Midpoints of five equal-count bins each side of 0; None if a side is too small.

    Rows on the boundary score from 0 to `tol`. LIBSVM has about half on each side.
    """
    on_boundary = scores[(scores >= 0) & (scores <= tol)]
    if on_boundary.size:
        scores = scores - np.median(on_boundary)
    outside, inside = np.sort(scores[scores < 0]), np.sort(scores[scores >= 0])
    if min(len(outside), len(inside)) < _MARKS_A_SIDE:
        return None
    steps = np.arange(_MARKS_A_SIDE)
    below = outside[steps * len(outside) // _MARKS_A_SIDE]
    above = inside[(steps + 1) * len(inside) // _MARKS_A_SIDE - 1]
    edges = np.concatenate([below, [0], above])
    return (edges[:-1] + edges[1:]) / 2


def normal_probability(marks: Floats, scores: Floats) -> Floats:
    """The probability that a sample with this one-class score is not an outlier."""
    passed = np.searchsorted(marks, scores, side="right")
    return np.clip(passed / len(marks), 0.001, 0.999)
