"""ROC curves, with their hulls and lines of equal cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import ArrayLike, Floats
from .._core.docstrings import documented
from ..metrics import auc, best_operating_point, roc_convex_hull
from .canvas import ACCENT, FAINT, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _costs(ax: Any, fpr: Floats, tpr: Floats, costs: dict[str, float]) -> None:
    best, least = best_operating_point(fpr, tpr, **costs)
    # The cost is linear, so its values in the corners give its contours.
    sides = 0, 1
    corners = [
        [best_operating_point([x], [y], **costs)[1] for x in sides] for y in sides
    ]
    if (span := np.max(corners) - least) > 0:
        levels = least + span * np.array([1e-9, 0.15, 0.3, 0.45])
        dotted = {"colors": ACCENT, "linewidths": 0.7, "linestyles": ":"}
        ax.contour(sides, sides, corners, levels, **dotted)
        label = f"equal cost, every {levels[1] - least:.2g}"
        ax.plot([], [], ":", color=ACCENT, linewidth=0.7, label=label)
    ax.plot(fpr[best], tpr[best], "o", color=ACCENT, label=f"least cost, {least:.3g}")


@documented
def roc(
    fpr: ArrayLike,
    tpr: ArrayLike,
    *,
    label: str = "ROC",
    hull: bool = True,
    ax: Axes | None = None,
    **costs: float,
) -> Any:
    """Draw an ROC curve and its convex hull.

    Parameters
    ----------
    label : str
        The curve's name in the legend.
    hull : bool
        Whether to draw the hull.
    costs : dict
        Any of `metrics.best_operating_point`'s costs or prior. It then also draws that
        point, and lines of equal expected cost.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import ksparse
    >>> ax = ksparse.plot.roc([0, 0.2, 1], [0, 0.7, 1], false_negative_cost=3)
    """
    corners, ax = roc_convex_hull(fpr, tpr), axes(ax, (5, 5))
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8)
    (line,) = ax.plot(fpr, tpr, label=label)
    if hull:
        title = f"its hull, area {auc(*corners):.3f}"
        ax.plot(*corners, "--", color=line.get_color(), linewidth=1, label=title)
    if costs:
        _costs(ax, *corners, costs)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.legend(loc="lower right")
    return ax
