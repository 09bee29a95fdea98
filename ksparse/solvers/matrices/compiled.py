"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _factors as _factors
else:
    _factors = load_extension("solvers.matrices._factors")
