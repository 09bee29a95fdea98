"""Training rows that are read a block at a time, from memory or from a memory map.

`dask_blocks.py` has the same for a cluster. Whatever is drawn at random depends only on a
row's number, so no result depends on where the blocks end.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from .aliases import Array, Floats, Indices, Items
from .threads import Team, checkpoint, slices
from .validation import count, take

_R = TypeVar("_R")
_BLOCKS_A_WAVE = 16  # For each thread. More would hold more results at once.
# Of X in a block, which may have to be copied.
_MOST_ENTRIES, _FEWEST_ROWS = 1 << 21, 240

Targets = Callable[[Any, Any, range], tuple[Any, Any]]
"""From the targets and the weights of the rows with those numbers, others."""


def lots(rows: Indices, seed: int) -> Floats:
    """For each row's number, a uniform draw between 0 and 1, by the SplitMix64 hash."""
    x = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x += np.uint64(seed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return ((x >> np.uint64(11)) + 0.5) / 2.0**53


@dataclass(frozen=True)
class RowBlock:
    """Some rows. Until a model has checked them, y and the weights may be None."""

    X: Items
    y: Any
    weights: Any
    numbers: Indices  # Among all the rows.

    def __len__(self) -> int:
        return len(self.numbers)

    def taken(self, rows: Indices) -> "RowBlock":
        y, weights = (None if v is None else v[rows] for v in (self.y, self.weights))
        return RowBlock(take(self.X, rows), y, weights, self.numbers[rows])

    def drawn(self, share: float, seed: int) -> "RowBlock":
        """The rows with weight whose lot is below that share."""
        is_drawn = (lots(self.numbers, seed) < share) & (self.weights > 0)
        return self.taken(np.flatnonzero(is_drawn))

    @staticmethod
    def joined(blocks: Sequence["RowBlock"]) -> "RowBlock":
        X, y, weights, numbers = zip(*(vars(b).values() for b in blocks), strict=True)
        return RowBlock(stacked(X), *map(np.concatenate, (y, weights, numbers)))


def stacked(parts: Sequence[Items]) -> Items:
    if isinstance(parts[0], list):
        return [item for part in parts for item in part]
    return sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def added(parts: Sequence[tuple[Array, ...]]) -> tuple[Array, ...]:
    return tuple(sum(rest, first) for first, *rest in zip(*parts, strict=True))


class RowBlocks:
    """`function(fixed, changing, block)` is a module-level function of each block.

    `fixed` is the same object in many passes, so that a cluster is sent it once.
    """

    X: Any

    @property
    def n_rows(self) -> int:
        return count(self.X)

    def gather(
        self, function: Callable[..., _R], fixed: Any, changing: Any, height: int
    ) -> list[_R]:
        """The results in order, for blocks of up to `height` rows."""
        raise NotImplementedError

    def total(
        self, function: Callable[..., Any], fixed: Any, changing: Any, height: int
    ) -> tuple[Array, ...]:
        """The sums of the results, which are tuples of arrays."""
        raise NotImplementedError

    def with_targets(self, function: Targets) -> Self:
        raise NotImplementedError

    def summaries(self, function: Callable[[Any, Any, range], _R]) -> list[_R]:
        """Of the targets and the weights of some runs of rows, without a look at X."""
        raise NotImplementedError

    def sample(self, share: float, seed: int) -> RowBlock:
        """`RowBlock.drawn`, of them all."""
        return RowBlock.joined(self.gather(_drawn, None, (share, seed), self.n_rows))


def _drawn(_: None, draw: tuple[float, int], block: RowBlock) -> RowBlock:
    return block.drawn(*draw)


@dataclass(frozen=True)
class LocalBlocks(RowBlocks):
    """X is only ever sliced, in order, and `check` is applied to each slice."""

    X: Items
    y: Any
    weights: Any
    team: Team
    check: Callable[[Items], Items] | None = None
    first: int = 0  # The number of X's first row.

    def _waves(
        self, function: Callable[..., _R], fixed: Any, changing: Any, height: int
    ) -> Iterator[list[_R]]:
        def run(part: slice) -> _R:
            checkpoint()
            X = self.check(self.X[part]) if self.check else self.X[part]
            y, weights = (
                None if v is None else v[part] for v in (self.y, self.weights)
            )
            numbers = np.arange(self.first + part.start, self.first + part.stop)
            return function(fixed, changing, RowBlock(X, y, weights, numbers))

        width = 1 + getattr(self.X, "size", 0) // max(1, self.n_rows)
        parts = slices(
            self.n_rows, max(_FEWEST_ROWS, min(height, _MOST_ENTRIES // width))
        )
        for wave in slices(len(parts), _BLOCKS_A_WAVE * self.team.size):
            yield self.team.map(run, parts[wave])

    def gather(
        self, function: Callable[..., _R], fixed: Any, changing: Any, height: int
    ) -> list[_R]:
        waves = self._waves(function, fixed, changing, height)
        return [result for wave in waves for result in wave]

    def total(
        self, function: Callable[..., Any], fixed: Any, changing: Any, height: int
    ) -> tuple[Array, ...]:
        sums: list[tuple[Array, ...]] = []
        for wave in self._waves(function, fixed, changing, height):
            sums = [added(sums + wave)]
        return sums[0]

    def with_targets(self, function: Targets) -> Self:
        y, weights = function(self.y, self.weights, range(self.n_rows))
        return replace(self, y=y, weights=weights)

    def summaries(self, function: Callable[[Any, Any, range], _R]) -> list[_R]:
        return [
            function(self.y[part], self.weights[part], range(part.start, part.stop))
            for part in slices(self.n_rows, _MOST_ENTRIES)
        ]
