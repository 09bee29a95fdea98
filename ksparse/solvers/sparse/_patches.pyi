from collections.abc import Callable
from typing import final

from ..._core.aliases import Floats, Indices

def match(
    planes: Floats,
    side: int,
    leaders: Indices,
    radius: int,
    most: int,
    farthest: float,
    checkpoint: Callable[[], None],
) -> Indices: ...

@final
class JointCoder:
    def __init__(self, D: Floats, side: int, most: int) -> None: ...
    def noise(
        self,
        image: Floats,
        means: Floats,
        groups: Indices,
        bounds: Floats,
        checkpoint: Callable[[], None],
    ) -> Floats: ...
