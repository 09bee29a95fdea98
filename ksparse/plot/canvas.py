"""What the figures share."""

from typing import Any

from .._core.exceptions import InputTypeError
from .._core.extras import require

ACCENT, FAINT = "#c23b22", "0.75"


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(
            figsize=size, layout="constrained"
        )[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def fitted(model: Any, attribute: str, expected: str) -> Any:
    """The model's attribute, or an error that says what was expected."""
    if hasattr(model, "_check_fitted"):
        model._check_fitted()
    if not hasattr(model, attribute):
        raise InputTypeError(f"expected {expected}, got {type(model).__name__}")
    return getattr(model, attribute)
