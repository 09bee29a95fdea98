"""Paths of coefficients, and of an SVM's dual variables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import ArrayLike, Floats
from .._core.docstrings import documented
from .._core.validation import as_floats, check_vector
from ..models.svm.paths import AsymmetryPath, SVMPath
from .canvas import (
    ACCENT,
    FAINT,
    axes,
    check_names,
    count_above,
    fitted,
    last_step,
    legend_above,
)
from .searches import logistic_paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED, _MOST_LINES = 7, 400  # Lines that a legend, and a figure, can tell apart.


def _svm_path(traced: SVMPath | AsymmetryPath, ax: Any) -> Any:
    shares, positive = traced._shares_of_bounds(_MOST_LINES // 2)
    for k, label in enumerate(traced.classes_):
        own = shares[:, positive == k]
        lines = ax.plot(traced.knots, own, color=f"C{k}", linewidth=0.7, alpha=0.5)
        if lines:
            lines[0].set_label(f"class {label}")
    legend_above(ax)
    if isinstance(traced, SVMPath):
        ax.set(xscale="log", xlabel="C")
    else:
        ax.set(xscale="linear", xlabel="C+ / (C+ + C-)")
    ax.set_ylabel("dual coefficient / its bound")
    return ax


def _of_model(model: Any) -> tuple[Any, Floats, str]:
    """The grid, the coefficients with a last axis along it, and its name."""
    if hasattr(model, "coefs_paths_"):  # It keeps its folds' paths, which are averaged.
        return (
            model.Cs_,
            np.nanmean(logistic_paths(model), axis=0).transpose(1, 2, 0),
            "C",
        )
    W = fitted(model, "coef_path_", "a path, or a fitted model that keeps one")
    if isinstance(W, list):
        raise ValueError(
            "the model has a path for each target: pass one's alphas and coefs"
        )
    if hasattr(model, "residual_path_"):
        return np.arange(W.shape[-1]), W, "step"
    return model._path[0] if hasattr(model, "_path") else model.alphas_, W, "alpha"


def _of_arrays(
    grid: Any, coefs: Any, intercepts: Any = None
) -> tuple[Any, Floats, str]:
    """`LogisticRegression.path` stacks along the first axis, and the others along the last."""
    W, n = as_floats(coefs, "coefs"), np.size(grid)
    if W.ndim == 3 and len(W) == n:
        by_C = W.shape[-1] != n or np.shape(intercepts) == W.shape[:2] != W.shape[::2]
        if by_C:
            return grid, W.transpose(1, 2, 0), "C"
    return grid, W, "alpha"


def _read(given: Any, coefs: Any) -> tuple[Any, Floats, str]:
    if coefs is not None:
        return _of_arrays(given, coefs)
    if not isinstance(given, tuple):
        return _of_model(given)
    is_homotopy = len(given) > 2 and isinstance(given[1], list)
    return _of_arrays(given[0], given[2]) if is_homotopy else _of_arrays(*given[:3])


@documented
def path(
    alphas: Any,
    coefs: ArrayLike | None = None,
    *,
    names: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Any:
    """Draw coefficients along a path, with the number of features in use above them.

    The seven largest are named. Several outputs are shown by each feature's norm. An SVM
    path is drawn for up to 200 of its samples.

    Parameters
    ----------
    alphas : array-like, tuple, fitted model or SVM path
        The alphas. Or, alone: what a path function returned; a CV model, `LassoLars` or
        `GreedyRegressor`, which may end a Pipeline; or an SVM's path.
    coefs : array-like of shape (n_features, n_alphas) or None
        The coefficients.
    names : list of str or None
        One for each feature.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> ax = ksparse.plot.path(ksparse.lasso_path(X, y))
    """
    if isinstance(alphas, SVMPath | AsymmetryPath):
        return _svm_path(alphas, axes(ax))
    given, known_names = last_step(alphas)
    alphas, W, label = _read(given, coefs)
    if W.ndim not in (2, 3) or not W.size:
        raise ValueError(
            f"coefs must have a column for each alpha, got shape {W.shape}"
        )
    if W.ndim == 3:
        W = W[0] if len(W) == 1 else np.linalg.norm(W, axis=0)
    alphas = check_vector(alphas, "alphas", W.shape[1], "column")
    names = known_names if names is None else names
    names = check_names(names, len(W), "features")
    sizes = np.abs(W).max(axis=1)
    n_lines = min(_MOST_LINES, np.count_nonzero(sizes))
    order = np.argsort(-sizes, kind="stable")[:n_lines]
    ax = axes(ax)
    ax.axhline(0, color="0.3", linewidth=0.6)
    ax.plot(alphas, W[order[_NAMED:]].T, color=FAINT, linewidth=0.7)
    for j in order[:_NAMED]:
        ax.plot(alphas, W[j], label=names[j] if names else f"x{j}")
    if order.size:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    # A homotopy ends at 0, and is straight between knots only on a linear scale.
    scale = "log" if alphas.min() > 0 else "linear"
    ax.set(xscale=scale, xlabel=label, ylabel="coefficient")
    ax.xaxis.set_inverted(label == "alpha")
    if np.size(chosen := getattr(given, f"{label}_", ())) and hasattr(given, "cv"):
        ax.axvline(np.ravel(chosen)[0], color=ACCENT, linestyle="--")
    count_above(ax, alphas, np.count_nonzero(W, axis=0))
    return ax
