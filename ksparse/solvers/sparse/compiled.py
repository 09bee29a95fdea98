"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import (
        _lasso as _lasso,
        _newton as _newton,
        _patches as _patches,
        _pursuit as _pursuit,
    )
else:
    __getattr__ = extensions_beside(__name__)
