"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _stream as _stream
else:
    _stream = load_extension("solvers.kernel._stream")
