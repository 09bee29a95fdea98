"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _factors as _factors
else:
    __getattr__ = extensions_beside(__name__)
