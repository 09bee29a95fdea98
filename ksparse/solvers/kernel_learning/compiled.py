"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _dag_newton as _dag_newton
else:
    _dag_newton = load_extension("solvers.kernel_learning._dag_newton")
