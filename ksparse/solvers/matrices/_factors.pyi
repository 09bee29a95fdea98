from collections.abc import Callable

from ..._core.aliases import Array, Floats, Indices

def sweep(
    F: Floats,
    A: Floats,
    B: Floats,
    start: int,
    stop: int,
    n_sweeps: int,
    l1: float,
    l2: float,
    positive: bool,
    constrained: bool,
    prox: Callable[[Floats, float], Floats] | None,
    checkpoint: Callable[[], None],
) -> None: ...
def sample(
    starts: Indices, columns: Array, U: Floats, V: Floats, out: Floats
) -> None: ...
def multiply(
    starts: Indices, columns: Array, values: Floats, V: Floats, out: Floats
) -> None: ...
def regress(
    starts: Indices,
    columns: Array,
    values: Floats,
    offsets: Floats,
    U: Floats,
    V: Floats,
    ridge: Floats,
    spread: Floats,
    n_steps: int,
    checkpoint: Callable[[], None],
) -> None: ...
def accumulate(
    starts: Indices,
    columns: Array,
    values: Floats,
    R: Floats,
    gram: Floats,
    product: Floats,
) -> None: ...
