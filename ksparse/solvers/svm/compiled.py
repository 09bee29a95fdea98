"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

__all__ = ["_margin", "_smo"]

if TYPE_CHECKING:
    from . import _margin, _smo
else:
    _margin = load_extension("solvers.svm._margin")
    _smo = load_extension("solvers.svm._smo")
