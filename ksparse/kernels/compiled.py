"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import extensions_beside

__all__ = ["Source", "_blocks", "_dot_products", "_structured"]

if TYPE_CHECKING:
    from . import _blocks, _dot_products, _structured
    from ._blocks import Source
else:
    Source = object  # A protocol, which only the stub defines.
    __getattr__ = extensions_beside(__name__)
