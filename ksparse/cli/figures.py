"""The `--plot FILE` flag."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._core.command import Flag
from .._core.extras import require
from ..io.files import check_writable, write_atomically

PLOT = Flag("--plot FILE", "plot", "draw the search, as .png, .svg or .pdf")


def check_plot(path: str | None) -> None:
    """Fail before the long work."""
    if path is not None:
        require("matplotlib.figure", "plot")
        check_writable(path)
        if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(
                f"--plot needs a name that ends in .png, .svg or .pdf, got {path!r}"
            )


def save_plot(path: str, *panels: Callable[..., Any]) -> None:
    """Each panel draws on its `ax=`."""
    size = 6.4 * len(panels), 4.4
    figure = require("matplotlib.figure", "plot").Figure(size, layout="constrained")
    for k, panel in enumerate(panels, 1):
        panel(ax=figure.add_subplot(1, len(panels), k))
    with write_atomically(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
