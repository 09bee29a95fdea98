from collections.abc import Callable

from ..._core.aliases import Array, Floats, Mask
from ..._core.threads import Team
from ...kernels._blocks import Source
from .dual import Dual

class Smo:
    active: Mask
    travel: Floats
    n_steps: int
    violation: float
    stuck: bool
    def __init__(
        self,
        source: Source,
        problem: Dual,
        beta: Floats,
        f: Floats,
        single: bool,
        cache_memory: Array,
        team: Team,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def run(
        self, tol: float, max_steps: int, seconds: float, may_shrink: bool
    ) -> bool: ...

def certificate(
    problem: Dual,
    beta: Floats,
    f: Floats,
    doubt: Floats | None,
    given: tuple[float, ...],
) -> tuple[tuple[float, ...], float, Floats, float, float]: ...
def slope_noise(problem: Dual, beta: Floats, diagonal: Floats) -> float: ...
def score_doubt(
    problem: Dual, beta: Floats, sizes: Floats, units: Floats
) -> Floats: ...
