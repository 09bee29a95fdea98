"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

__all__ = ["_lasso", "_patches", "_pursuit"]

if TYPE_CHECKING:
    from . import _lasso, _patches, _pursuit
else:
    _lasso = load_extension("solvers.sparse._lasso")
    _patches = load_extension("solvers.sparse._patches")
    _pursuit = load_extension("solvers.sparse._pursuit")
