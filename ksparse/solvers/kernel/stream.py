"""Passes over all the rows, for functions in the span of some centres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices, Items
from ..._core.blocks import RowBlock, RowBlocks, lots
from ..._core.caching import cached_property
from ..._core.threads import Team, checkpoint
from ..._core.validation import count, take
from ...kernels.gram import CompiledKernel, Gram, refuse_overflow
from .centres import Centres
from .compiled import _stream
from .terms import Kind, Term, Totals

_NANOSECONDS_A_BLOCK = (
    1e7  # Enough to dwarf setting it up, and little enough to share out.
)
_OUTPUTS_FOR_BLAS = (
    6  # Of those that every row has. Fewer do not repay its copy of a tile.
)
_TERM_COST = (
    0.05  # Nanoseconds for an entry's part in one output, in `Gram.cost`'s units.
)
_N_PROBES = 48  # Rows on which float32's error is measured.
_SINGLE_RANGE = (
    1e4  # The kernel's diagonal must be within this factor of 1, for float32.
)


@dataclass(frozen=True)
class Evaluation:
    """One machine at a point, which has a row for each score: the intercept, then the weights."""

    point: Floats
    pulled: Floats  # The sums of the pulls times the features, laid out likewise.
    rising: Floats | None  # The part of that from positive pulls, if it is known.
    totals: Totals
    flows: Floats  # For softmax: from each class's rows, the pulls towards each class.
    is_exact: bool  # Whether the pass was in float64.


@dataclass(frozen=True)
class _Fixed:
    kernel: CompiledKernel
    centres: Items


@dataclass(frozen=True)
class _Request:
    table: Floats
    coefficients: Floats
    intercepts: Floats

    @cached_property
    def _widths(self) -> Indices:
        return self.table[:, Term._fields.index("width")].astype(np.intp)

    @cached_property
    def flow_sizes(self) -> Indices:
        return np.where(self.table[:, 0] == Kind.SOFTMAX, self._widths**2, 0)

    @cached_property
    def by_blas(self) -> bool:
        is_of_all = np.isnan(self.table[:, Term._fields.index("negative")])
        return bool(self._widths @ is_of_all >= _OUTPUTS_FOR_BLAS)

    def run(
        self, fixed: _Fixed, block: RowBlock, rows: Indices, curvatures: Floats | None
    ) -> tuple[Floats, ...]:
        A, sums = self.coefficients, np.zeros((len(self.table), len(Totals._fields)))
        pulled = np.zeros((2, len(A), 1 + A.shape[1]))
        flows = np.zeros(1 + self.flow_sizes.sum())
        if len(rows):
            gram = Gram(fixed.kernel, block.X, fixed.centres)
            data: tuple[Any, ...] = (
                block.y,
                block.weights,
                np.sqrt(np.abs(gram.diagonal)),
            )
            data += self.table, A, self.intercepts, self.by_blas
            data += (
                sums,
                pulled if curvatures is None else None,
                flows,
                curvatures,
                checkpoint,
            )
            _stream.add_block(gram.source, rows, *data)
        return sums, pulled, flows


def _add_block(fixed: _Fixed, request: _Request, block: RowBlock) -> tuple[Floats, ...]:
    return request.run(fixed, block, np.flatnonzero(block.weights), None)


def _draw_bent(
    fixed: _Fixed, draw: tuple[_Request, float, Floats, int], block: RowBlock
) -> RowBlock:
    """Its y holds, for each output, the row's curvature over its chance to be drawn."""
    request, looked_at, units, seed = draw
    block = block.drawn(looked_at, seed)
    curvatures = np.zeros((len(block), len(units)))
    request.run(fixed, block, np.arange(len(block)), curvatures)
    chances = np.minimum(curvatures / units, looked_at)
    is_drawn = lots(block.numbers, seed)[:, None] < chances
    stakes = np.divide(curvatures, chances, out=np.zeros(chances.shape), where=is_drawn)
    return replace(block, y=stakes).taken(np.flatnonzero(is_drawn.any(axis=1)))


def _scores(
    fixed: _Fixed, functions: tuple[Floats, Floats, bool], block: RowBlock
) -> Floats:
    (A, intercepts, only_extremes), gram = (
        functions,
        Gram(fixed.kernel, fixed.centres, block.X),
    )
    scores = gram.combine(np.arange(len(A)), A, np.arange(len(block))) + intercepts
    return (
        np.array([scores.max(axis=0), scores.min(axis=0)]) if only_extremes else scores
    )


class RowStream:
    """The blocks' y are float64 columns. `seed` is the one that drew the centres."""

    def __init__(
        self, blocks: RowBlocks, centres: Centres, seed: int, team: Team
    ) -> None:
        self.blocks, self.centres, self.seed, self.team = blocks, centres, seed, team
        self._fixed = _Fixed(centres.kernel, centres.block.X)
        self._among = Gram(centres.kernel, centres.block.X)
        self._height = int(_NANOSECONDS_A_BLOCK / (len(centres) * self._among.cost))
        self.n_passes, self.squared_length = 0, float(self._among.diagonal.mean())

    def pass_cost(self, n_outputs: int) -> float:
        """Roughly its nanoseconds on one thread."""
        each = self._among.cost + _TERM_COST * n_outputs
        return self.blocks.n_rows * len(self.centres) * each

    def single_noise(self, probes: Items) -> float:
        """The mean squared error that float32 leaves in those samples' features."""
        size = self._among.diagonal.max()
        if not 1 / _SINGLE_RANGE < size < _SINGLE_RANGE:
            return np.inf
        probes = take(probes, np.arange(count(probes))[-_N_PROBES:])
        gram = Gram(self.centres.kernel, probes, self.centres.block.X)
        rows, columns = np.arange(gram.shape[0]), np.arange(gram.shape[1])
        rough = [gram.combine(np.r_[i], np.ones(1), columns, single=True) for i in rows]
        errors = self.centres.whitened(np.array(rough) - gram.block(rows, columns))
        return float(np.square(errors).sum() / len(rows))

    def _request(self, terms: Sequence[Term], points: Floats, single: bool) -> _Request:
        A = self.centres.coefficients(points[:, 1:])
        A = A.astype(np.float32) if single else A
        return _Request(np.array(terms, float), A, points[:, 0].copy())

    def evaluate(
        self, terms: Sequence[Term], points: Sequence[Floats], single: bool
    ) -> list[Evaluation]:
        """In one pass. In float32, each point first moves to one that float32 can hold."""
        stacked = np.vstack(points)
        request = self._request(terms, stacked, single)
        if single:
            stacked[:, 1:] = self.centres.weights(request.coefficients.astype(float))
        found = self.blocks.total(_add_block, self._fixed, request, self._height)
        sums, sides, flows = map(refuse_overflow, found)
        products = sides[..., 1:].reshape(-1, len(self.centres)).copy()
        sides[..., 1:] = self.centres.whitened(products).reshape(2, len(stacked), -1)
        self.n_passes += 1
        found_each, first, flow = [], 0, 0
        for term, row, size in zip(
            terms, sums.tolist(), request.flow_sizes, strict=True
        ):
            own, first, flow = (
                slice(first, first + term.width),
                first + term.width,
                flow + size,
            )
            rising = None if request.by_blas or size or term.pivot else sides[0, own]
            square = flows[flow - size : flow].reshape(-1, term.width)
            pulled = sides[:, own].sum(axis=0)
            found_each.append(
                Evaluation(
                    stacked[own], pulled, rising, Totals(*row), square, not single
                )
            )
        return found_each

    def scores(self, A: Floats, intercepts: Floats, only_extremes: bool) -> Floats:
        """For each column of coefficients: of every row, or each block's highest and lowest."""
        functions = A, intercepts, only_extremes
        return np.vstack(
            self.blocks.gather(_scores, self._fixed, functions, self._height)
        )

    def draw_bent(
        self,
        terms: Sequence[Term],
        found: Sequence[Evaluation],
        size: float,
        single: bool,
    ) -> RowBlock:
        """About `size` rows for each output, drawn by their curvature at its machine's point."""
        request = self._request(terms, np.vstack([f.point for f in found]), single)
        widths = [term.width for term in terms]
        units = np.repeat([f.totals.curvature / size for f in found], widths)
        # Few rows have over twice the chance that those of equal curvature would.
        fewest = min(f.totals.n_bent / k for f, k in zip(found, widths, strict=True))
        looked_at = min(1.0, 2 * size / max(1, fewest))
        draw = request, looked_at, np.maximum(units, 1e-300), self.seed
        height = int(self._height / looked_at)
        return RowBlock.joined(
            self.blocks.gather(_draw_bent, self._fixed, draw, height)
        )
