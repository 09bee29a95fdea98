"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _decisions as _decisions, _margin as _margin, _smo as _smo
else:
    __getattr__ = extensions_beside(__name__)
