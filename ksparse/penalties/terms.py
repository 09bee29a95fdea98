"""A penalty written out as a sum of plain norms, which Newton's method can differentiate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Indices, Matrix
from .._core.sparse_arrays import csr


@dataclass(frozen=True)
class Terms:
    """sum_g weights_g |(table v)_g| + ridge |v|^2 / 2, with positive weights.

    Term g has the table's rows `starts[g]:starts[g + 1]`, and at least one. v is w
    flattened by rows. With `sources` it is instead made of parts: its row i adds to row
    `sources[i]` of w, and the penalty is the least such sum.
    """

    table: Matrix
    starts: Indices
    weights: Floats
    norm: str = "l2"
    ridge: Floats | float = 0.0  # One for each entry of v, or for all.
    sources: Indices | None = None

    @classmethod
    def of_rows(cls, table: Matrix, weights: Floats | float) -> Terms:
        """The absolute value of each row's product."""
        table = csr(table)
        weights = np.broadcast_to(weights, table.shape[0])
        kept = np.flatnonzero(weights)
        return cls(table[kept], np.arange(len(kept) + 1), weights[kept])

    @classmethod
    def of_sets(
        cls, starts: Indices, members: Indices, weights: Floats, size: int, norm: str
    ) -> Terms:
        """The norm of each set of entries."""
        filled = np.diff(starts) > 0
        table = sp.eye_array(size, format="csr")[members]
        return cls(table, np.r_[0, starts[1:][filled]], weights[filled], norm)

    def with_l1(self, l1: float, factor: float) -> Terms:
        """l1 |v|_1 + factor times these terms."""
        size = self.table.shape[1]
        if not factor:
            return Terms.of_rows(sp.eye_array(size), l1)
        return replace(
            self,
            table=sp.vstack([self.table, sp.eye_array(size)], "csr"),
            starts=np.r_[self.starts, self.starts[-1] + 1 + np.arange(size)],
            weights=np.r_[factor * self.weights, np.full(size, l1)],
        )

    def norms(self, rows: Floats) -> Floats:
        """Each term's, given a number for each of the table's rows."""
        if self.norm == "linf":
            return np.maximum.reduceat(np.abs(rows), self.starts[:-1])
        return np.sqrt(self.sums(rows * rows))

    def sums(self, rows: Floats) -> Floats:
        return np.add.reduceat(rows, self.starts[:-1])

    def value(self, v: Floats) -> float:
        return float(self.weights @ self.norms(self.table @ v) + self.ridge * v @ v / 2)
