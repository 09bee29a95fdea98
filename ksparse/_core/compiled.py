"""This layer's extensions."""

from typing import TYPE_CHECKING

from .dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _rows as _rows
else:
    __getattr__ = extensions_beside(__name__)
