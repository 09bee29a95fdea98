"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _targets as _targets, _vertices as _vertices
else:
    _targets = load_extension("solvers.proximal._targets")
    _vertices = load_extension("solvers.proximal._vertices")
