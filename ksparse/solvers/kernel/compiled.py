"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _metric as _metric, _stream as _stream
else:
    __getattr__ = extensions_beside(__name__)
