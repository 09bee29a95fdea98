"""Paths of coefficients, and of an SVM's dual variables."""

from typing import Any

import numpy as np

from .._core.validation import as_floats, check_vector
from ..models.svm.paths import AsymmetryPath, SVMPath
from .canvas import FAINT, axes, check_names, legend_above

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


def path(alphas: Any, coefs: Any = None, *, names: Any = None, ax: Any = None) -> Any:
    """Draw coefficients against alpha, from `lasso_path` or `lars_path`; or an SVM's path.

    The seven largest are named. Several outputs are shown by each feature's norm. An SVM
    path is drawn for up to 200 of its samples.
    """
    if isinstance(alphas, SVMPath | AsymmetryPath):
        return _svm_path(alphas, axes(ax))
    W = as_floats(coefs, "coefs")
    if W.ndim not in (2, 3) or not W.size:
        raise ValueError(
            f"coefs must have a column for each alpha, got shape {W.shape}"
        )
    if W.ndim == 3:
        W = W[0] if len(W) == 1 else np.linalg.norm(W, axis=0)
    alphas = check_vector(alphas, "alphas", W.shape[1], "column")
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
    ax.set(xscale=scale, xlabel="alpha", ylabel="coefficient")
    ax.xaxis.set_inverted(True)
    return ax
