"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = [
    "_dag_newton",
    "_dense",
    "_design",
    "_factors",
    "_hinge",
    "_lasso",
    "_margin",
    "_patches",
    "_pursuit",
    "_smo",
]

if TYPE_CHECKING:
    from . import (
        _dag_newton,
        _dense,
        _design,
        _factors,
        _hinge,
        _lasso,
        _margin,
        _patches,
        _pursuit,
        _smo,
    )
else:
    _dag_newton = load_extension("solvers._dag_newton")
    _dense = load_extension("solvers._dense")
    _design = load_extension("solvers._design")
    _factors = load_extension("solvers._factors")
    _hinge = load_extension("solvers._hinge")
    _lasso = load_extension("solvers._lasso")
    _margin = load_extension("solvers._margin")
    _patches = load_extension("solvers._patches")
    _pursuit = load_extension("solvers._pursuit")
    _smo = load_extension("solvers._smo")
