"""A classifier of two features, over their plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix, Predictor, SamplesLike, TargetsLike
from .._core.arguments import check_integer
from .._core.docstrings import documented
from .._core.extras import require
from .._core.targets import check_labels
from .._core.validation import check_matrix
from .canvas import axes, legend_above

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _dense(X: Matrix) -> Floats:
    return X.toarray() if sp.issparse(X) else X


def _draw_levels(ax: Any, xs: Floats, ys: Floats, f: Floats, margins: bool) -> None:
    for level in (-1, 0, 1) if margins else (0,):
        if f.min() < level < f.max():
            width, style = (0.7, "--") if level else (1.3, "-")
            ax.contour(
                xs, ys, f, [level], colors="k", linewidths=width, linestyles=style
            )


@documented
def decision_boundary(
    model: Predictor,
    X: SamplesLike,
    y: TargetsLike | None = None,
    *,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Any:
    """Draw the predicted regions, and the samples X.

    A two-class SVM also gets its margins, and any SVM rings around its support vectors.

    Parameters
    ----------
    model : fitted classifier
        Of two features.
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,) or None
        The labels, which colour the samples.
    resolution : int
        Points along a side of the grid.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import ksparse
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> ax = ksparse.plot.decision_boundary(ksparse.SVC().fit(X, y), X, y)
    """
    points = check_matrix(X)
    if (width := points.shape[1]) != 2:
        raise ValueError(f"X must have 2 features to be drawn, and has {width}")
    points, n = _dense(points), check_integer("resolution", resolution, 2)
    low, high = points.min(axis=0), points.max(axis=0)
    pad = 0.08 * np.where(high > low, high - low, 1)
    xs, ys = np.linspace(low - pad, high + pad, n).T
    grid: Any = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        grid = require("pandas", "test").DataFrame(grid, columns=names)
    predicted = model.predict(grid)
    classes = getattr(model, "classes_", np.array([-1, 1]))
    if predicted.ndim != 1 or not np.isin(predicted, classes).all():
        raise ValueError("the model must predict one class for each sample")
    if y is not None:
        y = check_labels(y, len(points))
        if unknown := set(y.tolist()) - set(classes.tolist()):
            raise ValueError(
                f"y holds {min(unknown)!r}, which is not one of the model's classes"
            )

    ax = axes(ax, (5.6, 4.8))
    for k, label in enumerate(classes):
        region = 1.0 * (predicted == label).reshape(n, n)
        ax.contourf(xs, ys, region, [0.5, 1.5], colors=[f"C{k}"], alpha=0.15)
        if y is not None:
            ax.scatter(*points[y == label].T, s=14, color=f"C{k}", label=str(label))
    if y is None:
        ax.scatter(*points.T, s=14, color="0.3")
    vectors = vars(getattr(model, "best_estimator_", model)).get("support_vectors_")
    if len(classes) == 2 and hasattr(model, "decision_function"):
        margins = vectors is not None and hasattr(model, "classes_")
        _draw_levels(ax, xs, ys, model.decision_function(grid).reshape(n, n), margins)
    if vectors is not None and vectors.shape[0]:
        rings = {"s": 55, "facecolors": "none", "edgecolors": "k", "linewidths": 0.6}
        ax.scatter(*_dense(vectors).T, label="support vector", **rings)
    if y is not None or vectors is not None:
        legend_above(ax)
    labels = ("x0", "x1") if names is None else names
    ax.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]], xlabel=labels[0], ylabel=labels[1])
    return ax
