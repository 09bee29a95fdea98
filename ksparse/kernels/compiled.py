"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["Source", "_blocks", "_dot_products", "_structured"]

if TYPE_CHECKING:
    from . import _blocks, _dot_products, _structured
    from ._blocks import Source
else:
    Source = object  # A protocol, which only the stub defines.
    _blocks = load_extension("kernels._blocks")
    _dot_products = load_extension("kernels._dot_products")
    _structured = load_extension("kernels._structured")
