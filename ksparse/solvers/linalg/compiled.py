"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _dense as _dense, _design as _design
else:
    _dense = load_extension("solvers.linalg._dense")
    _design = load_extension("solvers.linalg._design")
