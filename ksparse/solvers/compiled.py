"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["_smo"]

if TYPE_CHECKING:
    from . import _smo
else:
    _smo = load_extension("solvers._smo")
