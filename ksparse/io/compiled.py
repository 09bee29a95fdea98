"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _text as _text
else:
    __getattr__ = extensions_beside(__name__)
