"""The nodes of a hierarchy, and their features."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from ..._core.aliases import Floats, Indices

Node = tuple[Any, ...]
"""(variable, level) pairs, by variable, with levels from 1; or the steps of a pattern."""

ROOT: Node = ()
ALL = slice(None)


class Features:
    """A node's features are the root's times the tensor product of its blocks.

    `blocks[i][j - 1]` is level j of variable i. It has a column for each sample; or with
    `cells`, for each cell of that variable, and `cells[i]` holds the samples' own.
    """

    are_products = True

    def __init__(
        self,
        root: Floats,
        blocks: Sequence[Sequence[Floats]],
        cells: Mapping[int, Indices] | None = None,
    ) -> None:
        self.root, self.blocks, self.cells = root, blocks, cells
        self._all_single = all(len(block) == 1 for each in blocks for block in each)

    def width(self, node: Node) -> int:
        if self._all_single:
            return 1
        return prod(len(self.blocks[i][j - 1]) for i, j in node)

    def variables(self, node: Node) -> tuple[int, ...]:
        """Nodes that agree in these are one effect."""
        return tuple(i for i, _ in node)

    def look_up(self, i: int, table: Floats, rows: slice) -> Floats:
        """Those samples' columns of a table that is laid out as variable i's blocks are."""
        return (
            table[:, rows]
            if self.cells is None
            else table.take(self.cells[i][rows], axis=1)
        )

    def block(self, i: int, j: int, rows: slice = ALL) -> Floats:
        return self.look_up(i, self.blocks[i][j - 1], rows)

    def of(self, node: Node, rows: slice = ALL) -> Floats:
        product = self.root[None, rows]
        for i, j in node:
            product = (product[:, None] * self.block(i, j, rows)).reshape(
                -1, product.shape[1]
            )
        return product
