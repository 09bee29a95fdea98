"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _prox as _prox
else:
    _prox = load_extension("penalties._prox")
