"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _decisions as _decisions, _margin as _margin, _smo as _smo
else:
    _decisions = load_extension("solvers.svm._decisions")
    _margin = load_extension("solvers.svm._margin")
    _smo = load_extension("solvers.svm._smo")
