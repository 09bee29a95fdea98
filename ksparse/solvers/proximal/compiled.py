"""This room's extension."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _targets as _targets
else:
    _targets = load_extension("solvers.proximal._targets")
