"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["_blocks", "_dot_products", "_structured"]

if TYPE_CHECKING:
    from . import _blocks, _dot_products, _structured
else:
    _blocks = load_extension("kernels._blocks")
    _dot_products = load_extension("kernels._dot_products")
    _structured = load_extension("kernels._structured")
