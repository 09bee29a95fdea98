"""A classifier of two features, over their plane."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.arguments import check_integer
from .._core.extras import require
from .._core.targets import check_labels
from .._core.validation import check_matrix
from .canvas import axes


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, resolution: int = 300, ax: Any = None
) -> Any:
    """The predicted regions, and the samples X. A two-class SVM also gets its margins,
    and any SVM rings around its support vectors."""
    points = check_matrix(X)
    if points.shape[1] != 2:
        raise ValueError(
            f"X must have 2 features to be drawn, and has {points.shape[1]}"
        )
    points = points.toarray() if sp.issparse(points) else points
    pad = 0.08 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    n = check_integer("resolution", resolution, 2)
    xs, ys = np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, n).T
    grid: Any = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    names = getattr(model, "feature_names_in_", None)
    grid = (
        grid
        if names is None
        else require("pandas", "test").DataFrame(grid, columns=names)
    )
    predicted, ax = model.predict(grid), axes(ax, (5.6, 4.8))
    classes = getattr(model, "classes_", np.array([-1, 1]))
    if predicted.ndim != 1 or not np.isin(predicted, classes).all():
        raise ValueError("the model must predict one class for each sample")
    for k, label in enumerate(classes):
        ax.contourf(
            xs,
            ys,
            1.0 * (predicted == label).reshape(n, n),
            [0.5, 1.5],
            colors=[f"C{k}"],
            alpha=0.15,
        )
        if y is not None:
            ax.scatter(
                *points[check_labels(y, len(points)) == label].T,
                s=14,
                color=f"C{k}",
                label=str(label),
            )
    if y is None:
        ax.scatter(*points.T, s=14, color="0.3")
    vectors = getattr(model, "best_estimator_", model).__dict__.get("support_vectors_")
    if len(classes) == 2 and hasattr(model, "decision_function"):
        scores = model.decision_function(grid).reshape(n, n)
        margins = vectors is not None and hasattr(model, "classes_")
        for level in (-1, 0, 1) if margins else (0,):
            if scores.min() < level < scores.max():
                ax.contour(
                    xs,
                    ys,
                    scores,
                    [level],
                    colors="k",
                    linewidths=0.7 if level else 1.3,
                    linestyles="--" if level else "-",
                )
    if vectors is not None and vectors.shape[0]:
        vectors = vectors.toarray() if sp.issparse(vectors) else vectors
        ax.scatter(
            *vectors.T,
            s=55,
            facecolors="none",
            edgecolors="k",
            linewidths=0.6,
            label="support vector",
        )
    if y is not None or vectors is not None:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)
    labels = ("x0", "x1") if names is None else names
    ax.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]], xlabel=labels[0], ylabel=labels[1])
    return ax
