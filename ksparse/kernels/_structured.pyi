from collections.abc import Callable
from typing import TypeAlias

from .._core.aliases import Array, Floats, Indices, Matrix
from ._blocks import Source
from .graph import Packed

_Checkpoint: TypeAlias = Callable[[], None]
_Parts: TypeAlias = tuple[Matrix, Matrix]

class TileSource:
    @property
    def capsule(self) -> object: ...
    def diagonal(self, n: int) -> Floats: ...

class BinSource(TileSource):
    def __init__(
        self, checkpoint: _Checkpoint, term: str, A: _Parts, B: _Parts, /
    ) -> None: ...

class ChiSquareSource(BinSource):
    def __init__(
        self,
        checkpoint: _Checkpoint,
        A: Matrix,
        B: Matrix,
        split: Callable[[Matrix, Matrix], list[_Parts]],
        a_mass: Floats,
        b_mass: Floats,
        gamma: float,
        /,
    ) -> None: ...

class AnovaSource(TileSource):
    def __init__(
        self,
        checkpoint: _Checkpoint,
        A: Floats,
        B: Floats,
        gamma: float,
        exponent: int,
        /,
    ) -> None: ...

class HammingSource(TileSource):
    def __init__(
        self,
        checkpoint: _Checkpoint,
        letters: Array,
        a_starts: Indices,
        b_starts: Indices,
        k: int,
        weights: Floats,
        /,
    ) -> None: ...

class SubsequenceSource(TileSource):
    def __init__(
        self,
        checkpoint: _Checkpoint,
        letters: Array,
        a_starts: Indices,
        b_starts: Indices,
        k: int,
        decay: float,
        factor: float,
        /,
    ) -> None: ...

class EqualitySource(TileSource):
    def __init__(self, checkpoint: _Checkpoint, a: Indices, b: Indices, /) -> None: ...

class WalkSource(TileSource):
    def __init__(
        self,
        checkpoint: _Checkpoint,
        a: Packed,
        b: Packed,
        nodes: Source,
        n_steps: int,
        decay: float,
        undirected: bool,
        /,
    ) -> None: ...
    def branch(
        self,
        arity: int,
        weight: float,
        cyclic: bool,
        n_spare: int,
        moves: Indices,
        sizes: Indices,
        counts: Indices,
    ) -> None: ...
    def wide_diagonal(self) -> Floats: ...
    def divide_by(self, a_own: Floats, b_own: Floats) -> None: ...

def number_rows(keys: Array) -> tuple[int, Indices]: ...
def subsequence_features(
    letters: Array,
    starts: Indices,
    n_letters: int,
    k: int,
    decay: float,
    checkpoint: _Checkpoint,
) -> Floats: ...
