"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import (
        _lasso as _lasso,
        _newton as _newton,
        _patches as _patches,
        _pursuit as _pursuit,
    )
else:
    _lasso = load_extension("solvers.sparse._lasso")
    _newton = load_extension("solvers.sparse._newton")
    _patches = load_extension("solvers.sparse._patches")
    _pursuit = load_extension("solvers.sparse._pursuit")
