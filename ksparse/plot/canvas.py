"""What the figures share."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._core.aliases import Array
from .._core.exceptions import InputTypeError
from .._core.extras import require

ACCENT, FAINT = "#c23b22", "0.75"
_N_COUNTS = 9  # Ticks of an axis that counts features.


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: str) -> str:
    """A user's text, in which matplotlib would take dollars for a formula."""
    return text.replace("$", r"\$")


def legend_above(ax: Any) -> None:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)


def count_above(ax: Any, values: Array, counts: Array) -> None:
    """Add an axis on top, with the number of features in use at some of the values."""
    places = np.log(values) if ax.get_xscale() == "log" else values
    ends = places[np.isfinite(places)]
    even = np.linspace(ends.min(), ends.max(), _N_COUNTS)
    shown = np.unique(np.abs(places - even[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xticks(values[shown], [f"{count:.0f}" for count in counts[shown]])
    top.set_xticks([], minor=True)
    top.set_xlabel("features in use")


def last_step(model: Any) -> tuple[Any, Any]:
    """The model, or the end of its Pipeline; and the names of that one's features, if known."""
    names = None
    while hasattr(model, "steps"):
        if len(model.steps) > 1:
            with suppress(AttributeError):  # A step may not name what it makes.
                names = model[:-1].get_feature_names_out(names)
        model = model.steps[-1][1]
    return model, getattr(model, "feature_names_in_", names)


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
