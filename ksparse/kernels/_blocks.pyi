from collections.abc import Callable
from typing import Protocol, type_check_only

from .._core.aliases import Floats, Indices

@type_check_only
class Source(Protocol):
    def rounding(self, single: bool) -> Floats | float: ...
    @property
    def capsule(self) -> object: ...

class BaseSource:
    def rounding(self, single: bool) -> Floats | float: ...
    @property
    def capsule(self) -> object: ...

class MatrixSource(BaseSource):
    def __init__(self, K: Floats) -> None: ...

class FunctionSource(BaseSource):
    def __init__(self, function: Callable[[Indices, Indices], Floats]) -> None: ...

class CombinedSource(BaseSource):
    def __init__(self, left: Source, right: Source, multiply: bool) -> None: ...

class ScaledSource(BaseSource):
    def __init__(self, inner: Source, row_scale: Floats, col_scale: Floats) -> None: ...

def traits_of(owner: Source) -> tuple[float, int]: ...
def fill(
    owner: Source,
    rows: Indices,
    cols: Indices,
    out: Floats,
    checkpoint: Callable[[], None],
) -> None: ...
def accumulate(
    owner: Source,
    rows: Indices,
    cols: Indices,
    weights: Floats,
    out: Floats,
    single: bool,
    checkpoint: Callable[[], None],
) -> None: ...
def asymmetry(K: Floats) -> float: ...
