"""Exact numbers for letters, labels, and whatever is built from them.

Things are packed into 64-bit keys without loss, and a key's number is its place in a sorted table.
So different things never share a number, and numbers do not depend on the order of the samples.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from .._core.aliases import Array, Indices
from .._core.threads import checkpoint
from .bins import distinct_rows
from .packing import places_in, starts_of

_T = TypeVar("_T")
UNKNOWN = -1

_SLOTS_A_KEY = 2
"""With at most so many possible keys for each actual one, a slot for each beats hashing."""

_RUN_WIDTH = 4
"""Items of a run that become one at a time. Most nodes of a molecule have no more neighbours."""


@dataclass(frozen=True)
class Numbered:
    """Some things as codes below `size`, or as UNKNOWN."""

    codes: Indices
    size: int
    decode: Callable[[int], Any]

    def __getitem__(self, places: Any) -> "Numbered":
        return replace(self, codes=self.codes[places])

    def read_by(self, read: Callable[[Any], Any]) -> "Numbered":
        """The same codes, which decode to `read` of what they did."""
        decode = self.decode  # Names outlive the codes, and must not hold them.
        return replace(self, decode=lambda code: read(decode(code)))


def _find(table: Array, values: Array) -> Indices:
    if not len(table):
        return np.full(len(values), UNKNOWN)
    places = np.searchsorted(table, values).clip(max=len(table) - 1)
    return np.where(table[places] == values, places, UNKNOWN)


class Numbering:
    """Learns its tables from training samples; or, given their `record`, looks new ones up.

    The same calls must come in the same order both times. What training did not have is UNKNOWN,
    and so is all that is built from it.
    """

    def __init__(self, record: list[Any] | None = None) -> None:
        self.is_learning = record is None
        self.record = [] if record is None else record
        self._earlier = iter(self.record)

    def keep(self, learn: Callable[[], _T]) -> _T:
        """What `learn` gave on the training samples."""
        if self.is_learning:
            self.record.append(learn())
        return cast(_T, next(self._earlier))

    def _keys(self, keys: Indices, span: int) -> tuple[Indices, Indices]:
        """The codes of keys from UNKNOWN up to `span`, which are overwritten, and the table."""
        checkpoint()
        if span <= _SLOTS_A_KEY * len(keys):
            table = self.keep(lambda: np.flatnonzero(np.bincount(keys)))
            slots = np.full(span + 1, UNKNOWN)
            slots[table] = np.arange(len(table))
            return slots.take(keys), table
        distinct, label = distinct_rows(keys[:, None])
        order = distinct[:, 0].argsort()
        rising, codes = distinct[order, 0], np.empty_like(order)
        table = self.keep(lambda: rising)
        codes[order] = (
            np.arange(len(order)) if self.is_learning else _find(table, rising)
        )
        return codes.take(label), table

    def integers(self, values: Indices) -> Numbered:
        """Small whole numbers, which are their own codes."""
        size = self.keep(lambda: int(values.max(initial=0)) + 1)
        return Numbered(np.where(values < size, values, UNKNOWN), size, int)

    def values(self, values: Array) -> Numbered:
        """Numbers or strings; or rows of them, which decode to tuples."""
        if values.ndim == 2:
            return self.tuples(self.values(column) for column in values.T)
        table = self.keep(lambda: np.unique(values))
        return Numbered(_find(table, values), len(table), table.item)

    def tuples(self, columns: Iterable[Numbered]) -> Numbered:
        """Things side by side. It holds only one column at a time."""
        keys: Indices = np.zeros(1, np.int64)
        signs = keys  # Negative where a part is unknown.
        span, tables = 1, []
        stages: list[list[tuple[int, Callable[[int], Any]]]] = [[]]

        def close() -> Indices:
            known = keys if self.is_learning else np.where(signs < 0, UNKNOWN, keys)
            codes, table = self._keys(known, span)
            tables.append(table)
            return codes

        for column in columns:
            if span * column.size >= 2**63:
                keys = signs = close()
                span = len(tables[-1])
                stages.append([])
            keys, span = keys * column.size + column.codes, span * column.size
            signs = signs if self.is_learning else signs | column.codes
            stages[-1].append((column.size, column.decode))

        def decode(code: int) -> tuple[Any, ...]:
            parts = []
            for table, stage in zip(tables[::-1], stages[::-1], strict=True):
                code = int(table[code])
                for size, decode_part in stage[::-1]:
                    code, part = divmod(code, size)
                    parts.append(decode_part(part))
            return tuple(parts[::-1])

        codes = close()
        return Numbered(codes, len(tables[-1]), decode)

    def run_columns(self, items: Numbered, starts: Indices) -> list[Numbered]:
        """Runs of any lengths as a few columns, whose tuples add up to each run."""
        items, lengths = items.read_by(lambda item: (item,)), np.diff(starts)
        while (longest := self.keep(partial(lengths.max, initial=0))) > _RUN_WIDTH:
            n_pieces = -(-lengths // _RUN_WIDTH)
            run, place = places_in(n_pieces)
            firsts = starts[run] + _RUN_WIDTH * place
            pieces = self.tuples(
                _columns(items, firsts, starts[run + 1] - firsts, _RUN_WIDTH)
            )
            items = pieces.read_by(lambda parts: sum(parts, ()))
            starts, lengths = starts_of(n_pieces), n_pieces
        columns = _columns(items, starts[:-1], lengths, max(1, longest))
        columns[0].codes[lengths > longest] = UNKNOWN
        return columns


def _columns(
    items: Numbered, firsts: Indices, lengths: Indices, width: int
) -> list[Numbered]:
    """The first items of each run. Code 0 is for one that has ended."""
    shifted, decode = np.pad(items.codes + (items.codes >= 0), (0, width)), items.decode
    return [
        Numbered(
            shifted[k:].take(firsts) * (lengths > k),
            items.size + 1,
            lambda code: decode(code - 1) if code else (),
        )
        for k in range(width)
    ]
