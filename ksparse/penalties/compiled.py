"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["_prox"]

if TYPE_CHECKING:
    from . import _prox
else:
    _prox = load_extension("penalties._prox")
