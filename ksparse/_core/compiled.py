"""This layer's extensions."""

from typing import TYPE_CHECKING

from .dispatch import load_extension

__all__ = ["_rows"]

if TYPE_CHECKING:
    from . import _rows
else:
    _rows = load_extension("_core._rows")
