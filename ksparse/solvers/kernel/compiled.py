"""This room's extensions."""

from typing import TYPE_CHECKING

from ..._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _metric as _metric, _stream as _stream
else:
    _metric = load_extension("solvers.kernel._metric")
    _stream = load_extension("solvers.kernel._stream")
