"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

__all__ = ["_hinge"]

if TYPE_CHECKING:
    from . import _hinge
else:
    _hinge = load_extension("solvers.hinge._hinge")
