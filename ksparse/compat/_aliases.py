"""What the Python interfaces of LIBSVM and LIBLINEAR take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from .._core.aliases import Array, MatrixLike

Labels: TypeAlias = Sequence[float] | Array
Row: TypeAlias = Mapping[int, float] | Sequence[float] | Array | tuple[Array, Array]
Rows: TypeAlias = Sequence[Row] | MatrixLike
Words: TypeAlias = str | list[Any] | None
"""Flags, as one string or word by word."""

PrintFunction: TypeAlias = Callable[[bytes], object] | None
Nodes: TypeAlias = Iterable[Any]
"""A ctypes array of nodes, or a pointer to one."""


class Buffer(Protocol):
    """Where a call writes its results: a ctypes array, a pointer or a list."""

    def __setitem__(self, place: int, value: Any, /) -> None: ...
