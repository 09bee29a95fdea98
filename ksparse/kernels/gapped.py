"""The gapped k-mer kernel, by pairs of windows or through its feature map."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.arguments import check_flags, check_integer
from .._core.parameters import public_fields
from .._core.threads import checkpoint
from .compiled import Source, _structured
from .counted import Counts
from .maps import FeatureMap, map_pays, require_entries
from .numbering import Numbered, Numbering
from .text import (
    CountsWords,
    Strings,
    Text,
    Token,
    Words,
    letters_at,
    other_strands,
    require_dna,
    spelled,
)

_ENTRY_COST = 0.15  # Rough nanoseconds in a kernel value, for an entry of the map.

_MOST_SHAPES = 100_000
"""Of gapped words in a feature map. Each takes a pass over the text."""


def _with_gaps(length: int, offsets: tuple[int, ...], word: tuple[Token, ...]) -> str:
    letters = dict(zip(offsets, word, strict=True))
    return spelled([letters.get(offset, ".") for offset in range(length)])


def _first_strand(
    letters: Numbered, at: Indices, mirrored: Indices, offsets: tuple[int, ...]
) -> tuple[Indices, Floats]:
    """Of two readings of one shape, the one that sorts first. A palindrome matches both ways."""
    order = np.zeros(len(at), np.intp)
    for offset in offsets:
        order = np.where(
            order == 0,
            letters.codes[at + offset] - letters.codes[mirrored + offset],
            order,
        )
    return np.where(order > 0, mirrored, at), np.where(order == 0, 2**0.5, 1)


@public_fields("kernels")
class GappedKmer(CountsWords):
    """The number of pairs of equal gapped words: k letters within a window of `length`.

    Two windows that differ in d places share C(length - d, k) such words. All pairs of windows
    count, however far apart they are. A shorter string has value 0.

    Parameters
    ----------
    length : int, default=10
        Of a window, at most 100.
    k : int, default=6
        The letters of a window that must agree, at most `length`.
    reverse_complement : bool, default=False
        Add the kernel to the other strand, so that both strands of a DNA sequence are one sample.
        The letters must then be IUPAC's for DNA.

    Notes
    -----
    N is a letter like any other, and so is "a" beside "A". Features are named like "AC..G.T.CA".

    References
    ----------
    Ghandi, Lee, Mohammad-Noori and Beer (2014), Enhanced regulatory sequence prediction
    using gapped k-mer features, PLoS Computational Biology 10(7).

    Examples
    --------
    >>> from ksparse.kernels import GappedKmer
    >>> GappedKmer(3, 2)(["ACG"], ["ACG", "ATG", "CGT"])
    array([[3., 1., 0.]])
    """

    length: int = 10
    k: int = 6
    reverse_complement: bool = False

    def _shape(self) -> tuple[int, int]:
        length = check_integer("length", self.length, 1, 100)
        return length, check_integer("k", self.k, 1, length)

    def _check(self, X: Any, name: str) -> Strings:
        strings = super()._check(X, name)
        self._shape()  # Only to check it.
        check_flags(reverse_complement=self.reverse_complement)
        if self.reverse_complement:
            require_dna(strings, name)
        return strings

    def _n_windows(self, X: Strings) -> Floats:
        return np.maximum(np.fromiter(map(len, X), float) - self.length + 1, 0)

    def _n_entries(self, X: Strings) -> float:
        """At most, while the map is built. A long string holds every word many times over."""
        (length, k), n_windows = self._shape(), self._n_windows(X)
        n_words = min(len(set().union(*X)) ** k, 2**62)
        return comb(length, k) * np.minimum(n_windows, n_words).sum() + n_windows.sum()

    def _map_beats(
        self,
        X: Strings,
        n_pairs: float,
        n_strings: int,
        n_read: float = 0,
        times: float = 1,
    ) -> bool:
        """Whether mapping X so many times, and reading `n_read` windows, beats `n_pairs`."""
        length, k = self._shape()
        if (n_shapes := comb(length, k)) > _MOST_SHAPES:
            return False
        each = _structured.HammingSource.cost_of(length, length - k + 1, n_strings)
        saved = (
            n_pairs * each * (2 if self.reverse_complement else 1)
            - _ENTRY_COST * n_shapes * n_read
        )
        return map_pays(
            times * n_shapes * self._n_windows(X).sum(),
            saved,
            lambda: times * self._n_entries(X),
        )

    def _features_pay(self, A: Strings, n_new: int) -> bool:
        share = n_new / len(A)
        return self._map_beats(
            A,
            share * self._n_windows(A).sum() ** 2,
            max(len(A), n_new),
            times=1 + share,
        )

    def _prepare(self, X: Strings) -> Counts:
        return Counts(self, X)

    def _pairwise(self, a: Strings, b: Strings) -> _structured.HammingSource:
        length, k = self._shape()
        weights = np.array([comb(length - d, k) for d in range(length - k + 1)], float)
        both = a if b is a else a + b
        text = Text(both + other_strands(both) if self.reverse_complement else both)
        starts = text.starts[: len(both) + 1]
        packed = text.letters, starts[: len(a) + 1], starts[-len(b) - 1 :]
        return _structured.HammingSource(checkpoint, packed, length, weights)

    def _source(self, a: Counts, b: Counts) -> Source:
        n, m = (self._n_windows(side.samples).sum() for side in (a, b))
        both = a.samples if b is a else a.samples + b.samples
        n_strings = max(len(a.samples), len(b.samples))
        if self._map_beats(both, n * m, n_strings, n_read=n * len(b.samples)):
            return a.source(b)
        return self._pairwise(a.samples, b.samples)

    def _diagonal(self, a: Counts) -> Floats:
        n_windows = self._n_windows(a.samples)
        if self._map_beats(a.samples, float(n_windows @ n_windows), 1):
            return a.own[0].squared_norms
        return self._pairwise(a.samples, a.samples).diagonal(len(a.samples))

    def _features(self, X: Strings, numbering: Numbering) -> FeatureMap:
        require_entries(self._n_entries(X))
        return super()._features(X, numbering)

    def _words(self, X: Strings, numbering: Numbering) -> Iterator[Words]:
        length, k = self._shape()
        if comb(length, k) > _MOST_SHAPES:
            raise ValueError(
                f"{self!r} has over {_MOST_SHAPES} ways to place its gaps, too many to list"
            )
        text = Text(X + other_strands(X)[::-1] if self.reverse_complement else X)
        letters, (at, starts) = text.numbered(numbering), text.windows(length)
        at, starts = at[: starts[len(X)]], starts[: len(X) + 1]
        mirrored = len(text.letters) - length - at

        def words(
            offsets: tuple[int, ...], at: Indices, starts: Indices, values: Any = 1.0
        ) -> Words:
            kinds = numbering.tuples(letters_at(letters, at, offsets))
            return Words(
                kinds.read_by(partial(_with_gaps, length, offsets)),
                starts,
                at,
                offsets,
                values,
            )

        for offsets in combinations(range(length), k):
            mirror = tuple(length - 1 - offset for offset in offsets[::-1])
            if not self.reverse_complement:
                yield words(offsets, at, starts)
            elif offsets < mirror:  # The other strand stands for the mirrored shape.
                yield words(offsets, np.c_[at, mirrored].ravel(), 2 * starts)
            elif offsets == mirror:
                first, values = _first_strand(letters, at, mirrored, offsets)
                yield words(offsets, first, starts, values)
