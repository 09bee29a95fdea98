"""The stored entries of a sparse matrix, zeros included, beside thin dense factors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Matrix
from ..._core.caching import cached_property
from ..._core.sparse_arrays import csr
from ..._core.threads import Team, checkpoint
from .compiled import _factors

# Multiplications in a task. Fewer do not repay a thread, and more would delay a stop.
_LEAST_WORK, _MOST_WORK = 1 << 20, 1 << 26


@dataclass(frozen=True)
class Entries:
    """CSR arrays, and the threads that work on them."""

    starts: Indices
    columns: Array  # 32 bits.
    values: Floats
    shape: tuple[int, int]
    team: Team

    @classmethod
    def of(cls, X: Matrix, team: Team) -> Entries:
        """Share the arrays of a CSR matrix."""
        if max(X.shape) >= 2**31:
            raise ValueError(f"X must have under 2**31 rows and columns, got {X.shape}")
        columns = X.indices.astype(np.int32, copy=False)
        return cls(X.indptr.astype(np.intp), columns, X.data, X.shape, team)

    def holding(self, values: Floats) -> Entries:
        return replace(self, values=values)

    @cached_property
    def T(self) -> Entries:
        X = csr((self.values, self.columns, self.starts), self.shape)
        return Entries.of(X.T.tocsr(), self.team)

    @cached_property
    def counts(self) -> Indices:
        return np.diff(self.starts)

    def _map(self, function: Callable[[slice, Indices], None], width: int) -> None:
        """Call `function` on runs of rows with about as many entries, and their `starts`."""
        work = len(self.values) * (width + 4)
        n_parts = max(min(self.team.size, work // _LEAST_WORK), work // _MOST_WORK, 1)
        cuts = self.starts.searchsorted(
            np.arange(1, n_parts) * len(self.values) // n_parts
        )

        def run(rows: tuple[int, int]) -> None:
            checkpoint()
            function(slice(*rows), self.starts[rows[0] : rows[1] + 1])

        self.team.map(run, list(pairwise([0, *cuts, self.shape[0]])))

    def times(self, V: Floats) -> Floats:
        V, out = np.ascontiguousarray(V), np.empty((self.shape[0], V.shape[1]))
        if out.size:
            self._map(
                lambda rows, starts: _factors.multiply(
                    starts, self.columns, self.values, V, out[rows]
                ),
                V.shape[1],
            )
        return out

    def sample(self, U: Floats, V: Floats) -> Floats:
        """U V' at the entries."""
        U, V = np.ascontiguousarray(U), np.ascontiguousarray(V)
        out = np.zeros(len(self.values))
        if U.size:
            self._map(
                lambda rows, starts: _factors.sample(
                    starts, self.columns, U[rows], V, out
                ),
                V.shape[1],
            )
        return out

    def accumulate(self, R: Floats, gram: Floats, product: Floats) -> None:
        """gram += X'X and product += X'R."""
        _factors.accumulate(self.starts, self.columns, self.values, R, gram, product)

    def regress(
        self, U: Floats, V: Floats, offsets: Floats, ridge: Floats, n_steps: int
    ) -> None:
        """Lower |X - offsets - U V'|^2 + sum ridge U^2, in place."""
        spread = np.einsum("ij,ij->j", V, V) / len(V) + 1e-200
        terms = self.columns, self.values, offsets
        self._map(
            lambda rows, starts: _factors.regress(
                starts, *terms, U[rows], V, ridge, spread, n_steps, checkpoint
            ),
            4 * V.shape[1],
        )
