from collections.abc import Callable
from typing import final

from ..._core.aliases import Array, Floats, Indices
from ...kernels._blocks import Source
from .dual import Dual
from .path import Family
from .simplesvm import Basis

@final
class MarginDescent:
    members: Indices
    n_steps: int
    def __init__(
        self,
        source: Source,
        diagonal: Floats,
        problem: Dual,
        beta: Floats,
        slope: Floats,
        basis: Basis,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def run(self, tol: float, max_steps: int, seconds: float) -> bool: ...

@final
class Tracer:
    t: float
    def __init__(
        self,
        source: Source,
        points: Indices,
        diagonal: Floats,
        family: Family,
        basis: Basis,
        t: float,
        beta: Floats,
        rate: Floats,
        side: Array,
        pull: Floats,
        surplus: float,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def trace(
        self,
        slope: Floats,
        noise: float,
        end: float,
        n_wanted: int,
        events: Indices,
        stops: Floats,
    ) -> int: ...
    def replay(self, events: Indices, stops: Floats) -> Floats: ...
