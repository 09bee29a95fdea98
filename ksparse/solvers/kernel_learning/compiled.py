"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import extensions_beside

if TYPE_CHECKING:
    from . import _dag_newton as _dag_newton
else:
    __getattr__ = extensions_beside(__name__)
