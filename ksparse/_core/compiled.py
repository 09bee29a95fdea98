"""This layer's extensions."""

from typing import TYPE_CHECKING

from .dispatch import load_extension

if TYPE_CHECKING:
    from . import _rows as _rows
else:
    _rows = load_extension("_core._rows")
