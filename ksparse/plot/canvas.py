"""What the figures share."""

from typing import Any

from .._core.exceptions import InputTypeError
from .._core.extras import require

ACCENT, FAINT = "#c23b22", "0.75"


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_above(ax: Any) -> None:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)


def check_names(names: Any, length: int, of: str) -> list[str] | None:
    if names is None:
        return None
    if len(names) != length:
        raise ValueError(f"names has {len(names)} entries for {length} {of}")
    return list(map(str, names))


def fitted(model: Any, attribute: str, expected: str) -> Any:
    """Return the model's attribute, or raise an error that says what was expected."""
    if hasattr(model, "_check_fitted"):
        model._check_fitted()
    if not hasattr(model, attribute):
        raise InputTypeError(f"expected {expected}, got {type(model).__name__}")
    return getattr(model, attribute)
