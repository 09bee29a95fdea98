"""A Gram matrix that computes its entries on demand."""

from typing import Any, Protocol

import numpy as np

from .._core.aliases import Floats, Indices, Items
from .._core.caching import cached_property
from .._core.cluster import on_cluster
from .._core.machine import require_memory
from .._core.threads import Team, checkpoint, map_tasks, slices
from .._core.validation import count
from .compiled import Source, _blocks

FLOP_COST = 0.033
"""Of an operation of BLAS in float32, in the rough nanoseconds of `Gram.cost`."""

_NANOSECONDS_WORTH_SHARING = 4e5
"""About the time that it takes to start a pool of threads."""

_STRIP_ROWS = 256
"""Rows of a whole matrix in one task. Fewer would read the columns more often, and
more would repeat more of a symmetric matrix's entries."""

_COSTLY_NANOSECONDS = 100
"""An entry above this dwarfs the reading of its column, so thin strips lose nothing."""


class CompiledKernel(Protocol):
    """What a Gram matrix asks of its kernel. `base.Kernel` describes each method."""

    def _prepare(self, X: Items) -> Any: ...
    def _source(self, a: Any, b: Any) -> Source: ...
    def _diagonal(self, a: Any) -> Floats: ...
    def _is_definite(self) -> bool | None: ...


class Gram:
    """k(A, B) for checked inputs, where `B=None` means A.

    Compiled solvers read `source`, the block interface of `source.pxd`.
    """

    def __init__(
        self, kernel: CompiledKernel, A: Items, B: Items = None, prepared: Any = None
    ) -> None:
        """`prepared` is what the kernel's `_prepare` gave for A, if that was kept."""
        self.kernel, self._A, self._B = kernel, A, B
        self.shape = (count(A), count(A if B is None else B))
        self._prepared = kernel._prepare(A) if prepared is None else prepared
        other = self._prepared if B is None else kernel._prepare(B)
        self.source = kernel._source(self._prepared, other)
        self.cost, self.depth = _blocks.traits_of(self.source)
        self._rounding: dict[bool, Floats] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Gram, (self.kernel, self._A, self._B)

    @cached_property
    def diagonal(self) -> Floats:
        """k(a, a) for each a in A."""
        return refuse_overflow(self.kernel._diagonal(self._prepared))

    def rounding(self, single: bool) -> Floats:
        """For each a in A, an r(a) that bounds the error of a semi-definite kernel.

        A computed k(a, b) is within (r(a) + r(b)) u sqrt(k(a, a) k(b, b)) of the truth,
        where u is the unit roundoff of float32 if `single`, or else of float64.
        """
        if single not in self._rounding:
            units = self.source.rounding(single)
            self._rounding[single] = np.full(self.shape[0], units)
        return self._rounding[single]

    def checked(self, rows: Indices, cols: Indices) -> tuple[Indices, Indices]:
        """Sources trust their indices, and these may come from a stored model."""
        rows, cols = (np.ascontiguousarray(each, np.intp) for each in (rows, cols))
        for indices, size in zip((rows, cols), self.shape, strict=True):
            if indices.view(np.uintp).max(initial=0) >= size:
                raise ValueError(
                    f"the kernel has {size} samples, and the model needs more"
                )
        return rows, cols

    def block(self, rows: Indices, cols: Indices) -> Floats:
        rows, cols = self.checked(rows, cols)
        out = np.empty((len(rows), len(cols)))
        _blocks.fill(self.source, rows, cols, out, checkpoint)
        return out

    def _strip(self, rows: slice) -> Floats:
        """Those rows; of a symmetric matrix, from the diagonal on."""
        first = rows.start if self._B is None else 0
        return self.block(np.r_[rows], np.arange(first, self.shape[1]))

    def toarray(self, team: Team) -> Floats:
        m, n = self.shape
        require_memory(8 * m * n, f"a {m} x {n} Gram matrix", "compute it in parts")
        out, rows, cols = np.empty((m, n)), np.arange(m), np.arange(n)

        def fill_strip(strip: slice) -> None:
            done = strip.start if self._B is None else 0
            part = out[strip, done:]
            if strip.start in received:
                part[:] = received.pop(strip.start)
            else:
                _blocks.fill(self.source, rows[strip], cols[done:], part, checkpoint)
            refuse_overflow(part)
            if self._B is None:
                square = out[strip, strip]
                np.copyto(square, square.T, where=np.tri(len(square), k=-1, dtype=bool))
                out[strip.stop :, strip] = out[strip, strip.stop :].T

        height, work = _STRIP_ROWS, m * n * self.cost
        if self.cost > _COSTLY_NANOSECONDS and work > _NANOSECONDS_WORTH_SHARING:
            height = min(height, -(-m // 8))  # A few hundred graphs are work for all.
        strips, received = slices(m, height), dict[int, Floats]()
        if on_cluster() and len(strips) > 1:
            parts = map_tasks(Gram._strip, self, strips, 1)
            received.update(zip(range(0, m, height), parts, strict=True))
        team.map(fill_strip, strips)
        return out

    def combine(
        self,
        rows: Indices,
        weights: Floats,
        cols: Indices,
        team: Team | None = None,
        single: bool = False,
    ) -> Floats:
        """K[rows, cols].T @ weights. `single` allows float32 kernel values."""
        out = np.zeros((len(cols), *weights.shape[1:]))
        if out.size == 0 or len(rows) == 0:
            return out
        rows, cols = self.checked(rows, cols)
        factors = np.ascontiguousarray(weights).reshape(len(rows), out[0].size)
        sums = out.reshape(len(cols), -1)

        def add(part: slice) -> None:
            _blocks.accumulate(
                self.source, rows, cols[part], factors, sums[part], single, checkpoint
            )

        work = len(rows) * len(cols) * self.cost
        if team is None or team.size == 1 or work < _NANOSECONDS_WORTH_SHARING:
            add(slice(None))
        else:
            team.map(add, even_slices(len(cols), team.size))
        return out


def even_slices(length: int, n_parts: int) -> list[slice]:
    """At most `n_parts` slices, cut where a source's strips of 64 columns end."""
    return slices(length, -(-length // (64 * n_parts)) * 64)


def refuse_overflow(values: Floats) -> Floats:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError("the kernel overflows on X: scale X, or lower gamma or degree")
    return values
