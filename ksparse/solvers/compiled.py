"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["_design", "_lasso", "_margin", "_pursuit", "_smo"]

if TYPE_CHECKING:
    from . import _design, _lasso, _margin, _pursuit, _smo
else:
    _design = load_extension("solvers._design")
    _lasso = load_extension("solvers._lasso")
    _margin = load_extension("solvers._margin")
    _pursuit = load_extension("solvers._pursuit")
    _smo = load_extension("solvers._smo")
