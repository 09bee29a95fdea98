"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _dense as _dense, _design as _design
else:
    __getattr__ = extensions_beside(__name__)
