from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats

@final
class EdgeDescent:
    def __init__(
        self, A: Floats, y: Floats, low: Floats, high: Floats, w: Floats
    ) -> None: ...
    def descend(
        self, max_steps: int, seconds: float, checkpoint: Callable[[], None]
    ) -> tuple[int, Floats]: ...
