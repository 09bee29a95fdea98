from collections.abc import Callable
from typing import TypeAlias

from .._core.aliases import Array, Floats, Indices, Matrix
from ._blocks import Source
from .graph_lists import Packed

_Check: TypeAlias = Callable[[], None]
_Parts: TypeAlias = tuple[Matrix, Matrix]
_Letters: TypeAlias = tuple[Array, Indices, Indices]

class TileSource:
    def rounding(self, single: bool) -> float: ...
    @property
    def capsule(self) -> object: ...
    def diagonal(self, n: int) -> Floats: ...

class BinSource(TileSource):
    def __init__(self, check: _Check, term: str, A: _Parts, B: _Parts, /) -> None: ...

class ChiSquareSource(BinSource):
    def __init__(
        self,
        check: _Check,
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
        self, check: _Check, A: Floats, B: Floats, gamma: float, exponent: int, /
    ) -> None: ...

class HammingSource(TileSource):
    @staticmethod
    def cost_of(k: int, n_levels: int, n_strings: int) -> float: ...
    def __init__(
        self, check: _Check, text: _Letters, k: int, weights: Floats, /
    ) -> None: ...

class AlignedSource(TileSource):
    def __init__(
        self, check: _Check, text: _Letters, degree: int, by_shift: Floats, /
    ) -> None: ...

class SubsequenceSource(TileSource):
    def __init__(
        self, check: _Check, text: _Letters, k: int, decay: float, factor: float, /
    ) -> None: ...

class EqualitySource(TileSource):
    def __init__(self, check: _Check, a: Indices, b: Indices, /) -> None: ...

class WalkSource(TileSource):
    def __init__(
        self,
        check: _Check,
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
    def label_edges(self, a_labels: Indices, b_labels: Indices) -> None: ...
    def wide_diagonal(self) -> Floats: ...
    def divide_by(self, a_own: Floats, b_own: Floats) -> None: ...

class PathFinder:
    def __init__(
        self,
        packed: Packed,
        leaving: Indices,
        arriving: Indices,
        arrivals: Indices,
        n_arrivals: int,
        checkpoint: _Check,
    ) -> None: ...
    def list_paths(
        self, searches: Indices, done: int, enough: int, out: Array
    ) -> tuple[int, int]: ...

def number_rows(keys: Array) -> tuple[int, Indices]: ...
def subsequence_features(
    letters: Array,
    starts: Indices,
    n_letters: int,
    k: int,
    decay: float,
    checkpoint: _Check,
) -> Floats: ...
