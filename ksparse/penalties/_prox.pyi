from collections.abc import Callable
from typing import final

from .._core.aliases import Array, Floats, Indices
from .recipes import Recipe

def sum_of_squares(u: Floats) -> float: ...
def soft_threshold(u: Floats, thresholds: Floats, scale: float) -> Floats: ...
def hard_threshold(u: Floats, threshold: float) -> Floats: ...
def l1_ball_threshold(u: Floats, radius: float) -> float: ...
def total_variation(U: Floats, threshold: float) -> Floats: ...
def topological_order(starts: Indices, children: Indices) -> Indices: ...
def spread_maximum(
    values: Floats, starts: Indices, children: Indices, order: Indices, upward: bool
) -> None: ...
def leaves_below(
    roots: Indices, starts: Indices, children: Indices, n_leaves: int, most_steps: int
) -> tuple[Indices, Indices] | None: ...

@final
class Forest:
    def __init__(
        self,
        starts: Indices,
        members: Indices | None,
        parent: Indices,
        order: Indices | None,
        weights: Floats,
        n_entries: int,
        norm: str,
        disjoint: bool,
    ) -> None: ...
    def squared_norms(self, w: Floats) -> Floats: ...
    def prox(self, u: Floats, step: float) -> Floats: ...

@final
class Overlap:
    def __init__(self, starts: Indices, members: Indices, weights: Floats) -> None: ...
    def norms(self, w: Floats) -> Floats: ...
    def prox(
        self,
        u: Floats,
        step: float,
        goal: float,
        max_sweeps: int,
        checkpoint: Callable[[], None],
    ) -> tuple[Floats, Floats, float]: ...
    def latent_prox(
        self,
        u: Floats,
        step: float,
        goal: float,
        max_sweeps: int,
        checkpoint: Callable[[], None],
    ) -> tuple[Floats, float, float]: ...

@final
class Flow:
    def __init__(
        self,
        out_starts: Array,
        heads: Array,
        in_starts: Array,
        tails: Array,
        in_arcs: Array,
        weights: Floats,
    ) -> None: ...
    def prox(
        self, u: Floats, step: float, checkpoint: Callable[[], None]
    ) -> Floats: ...

@final
class CompiledRecipe:
    def __init__(self, recipe: Recipe, length: int) -> None: ...
    def rows(
        self, U: Floats, step: float, W: Floats, checkpoint: Callable[[], None]
    ) -> bool: ...

def reflect_panel(A: Floats, start: int, count: int, terms: Floats) -> None: ...
def bidiagonal_svd(diagonal: Floats, above: Floats, with_vectors: bool) -> Floats: ...
