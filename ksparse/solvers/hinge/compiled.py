"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _hinge as _hinge
else:
    _hinge = load_extension("solvers.hinge._hinge")
