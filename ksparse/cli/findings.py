"""What `fit` prints and draws."""

from typing import Any

import numpy as np

from .._core.aliases import Floats, Indices
from ..models.tables.assessment import Assessment
from ..models.tables.problem import TableProblem
from ..plot.canvas import axes, literal

_MOST_COLUMNS, _MOST_CLASSES, _MOST_POINTS = 15, 20, 3000  # That are shown.
_NEGLIGIBLE = 0.001  # Of the error of a constant.


def describe_task(problem: TableProblem) -> str:
    kind = f"{len(np.unique(problem.y))} classes" if problem.classifies else "a number"
    return (
        f"Predicting {problem.target!r} ({kind}) from {len(problem.names)} columns and "
        f"{len(problem.y)} rows"
    )


def _row_scores(found: Assessment) -> tuple[str, Floats]:
    """A name, and values whose mean is that score."""
    if found.truth.shape[1] > 1:
        return "accuracy", 1.0 * (
            found.outputs.argmax(axis=1) == found.truth.argmax(axis=1)
        )
    return "R^2", 1 - found.errors / (found.spread or 1)


def short_score(found: Assessment) -> str:
    name, values = _row_scores(found)
    error = found.errors.mean()
    detail = (
        f"Brier score {error:.3g}" if name == "accuracy" else f"RMSE {error**0.5:.4g}"
    )
    return f"{name} {values.mean():.4f}, {detail}"


def _important(found: Assessment) -> tuple[Indices, Floats]:
    """Columns, and their harms as shares of the error of a constant."""
    shares = found.harms / (found.spread or 1)
    order = np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]
    order = order[shares[order] >= _NEGLIGIBLE]
    return order, shares[order]


def report(problem: TableProblem, found: Assessment) -> list[str]:
    n_folds, (name, values) = found.folds[-1] + 1, _row_scores(found)
    if n_folds > 1:
        by_fold = np.bincount(found.folds, values) / np.bincount(found.folds)
        spread = f"{n_folds} folds, from {by_fold.min():.3f} to {by_fold.max():.3f}"
        lines = [f"Cross-validated {short_score(found)} ({spread})"]
    else:
        lines = [f"Held-out {short_score(found)} (one fold of {len(found.rows)} rows)"]
    if name == "accuracy":
        lines.append(
            f"Always guessing the commonest class: {found.truth.mean(axis=0).max():.4f}"
        )
    columns, shares = _important(found)
    if np.isnan(found.harms).any():
        return [*lines, "It uses too many columns to rank them: try --model lasso"]
    if not len(columns):
        return [*lines, "No single column matters to its predictions"]
    lines.append(
        "What matters (the error added by shuffling a column, over that of guessing):"
    )
    width = max(len(problem.names[j]) for j in columns)
    return lines + [
        f"  {problem.names[j]:{width}}  {share:.3f}"
        for j, share in zip(columns, shares, strict=True)
    ]


def draw_columns(problem: TableProblem, found: Assessment, ax: Any) -> None:
    ax, (columns, shares) = axes(ax), _important(found)
    ax.barh(range(len(columns)), shares)
    ax.set_yticks(range(len(columns)), [literal(problem.names[j]) for j in columns])
    ax.yaxis.set_inverted(True)
    ax.set(
        title="What matters", xlabel="error added by shuffling, over that of guessing"
    )


def draw_predictions(problem: TableProblem, found: Assessment, ax: Any) -> None:
    ax, target = axes(ax), literal(problem.target)
    ax.set(
        title=f"Held out: {short_score(found)}",
        xlabel=f"predicted {target}",
        ylabel=target,
    )
    if not problem.classifies:
        few = slice(None, None, 1 + len(found.rows) // _MOST_POINTS)
        ax.scatter(found.outputs[few], found.truth[few], s=8, alpha=0.5, linewidths=0)
        ax.axline((found.truth.mean(),) * 2, slope=1, color="0.4", linewidth=1)
        return
    classes = np.unique(problem.y)
    counts = found.truth.T @ np.eye(len(classes))[found.outputs.argmax(axis=1)]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.grid(False)
    if len(classes) <= _MOST_CLASSES:
        labels = [literal(str(label)) for label in classes]
        ax.set_xticks(range(len(classes)), labels, rotation=30, ha="right")
        ax.set_yticks(range(len(classes)), labels)
        for i, j in np.argwhere(counts):
            colour = "white" if shares[i, j] > 0.5 else "black"
            ax.text(
                j,
                i,
                f"{counts[i, j]:.0f}",
                ha="center",
                va="center",
                color=colour,
                size=8,
            )
