"""Kernels for biological sequences: gapped words anywhere, and whole words in place."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from math import comb
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky_banded

from .._core.aliases import Floats, Indices
from .._core.arguments import check_flags, check_integer
from .._core.machine import memory_budget
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import checkpoint
from .compiled import Source, _structured
from .counted import Counts
from .maps import BYTES_AN_ENTRY, NANOSECONDS_AN_ENTRY, FeatureMap, require_entries
from .numbering import Numbered, Numbering
from .packing import places_in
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

_POSITION_COST = _ENTRY_COST = 0.15
"""Rough nanoseconds in a kernel value, for a pair of aligned positions or an entry of the map."""

_MOST_SHAPES = 100_000
"""Of gapped words in a feature map. Each takes a pass over the text."""


def _map_pays(
    n_words: float, nanoseconds: float, n_entries: Callable[[], float]
) -> bool:
    """Whether so many words are counted in less time than that, and their map fits in memory."""
    if NANOSECONDS_AN_ENTRY * n_words >= nanoseconds:
        return False
    n_bytes = int(BYTES_AN_ENTRY * n_entries())
    return memory_budget(n_bytes) == n_bytes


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
    Ghandi, Lee, Mohammad-Noori and Beer (2014), PLoS Computational Biology 10(7).

    Examples
    --------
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
        n_windows, n_words = (
            self._n_windows(X),
            min(len(set().union(*X)) ** self.k, 2**62),
        )
        return (
            comb(*self._shape()) * np.minimum(n_windows, n_words).sum()
            + n_windows.sum()
        )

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
        return _map_pays(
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
        text = Text(a, b)
        letters, *starts = text.packed
        if self.reverse_complement:
            both = a if b is a else a + b
            letters = Text(both + other_strands(both)).letters
        return _structured.HammingSource(
            checkpoint, (letters, starts[0], starts[1]), length, weights
        )

    def _source(self, a: Counts, b: Counts) -> Source:
        (n, m), n_b = (
            (self._n_windows(side.samples).sum() for side in (a, b)),
            len(b.samples),
        )
        if self._map_beats(
            a.samples if b is a else a.samples + b.samples,
            n * m,
            max(len(a.samples), n_b),
            n * n_b,
        ):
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


@public_fields("kernels")
class WeightedDegree(CountsWords):
    """A weighted count of words, of up to `degree` letters, that two sequences share in place.

    A word of j letters weighs 2 (degree - j + 1) / (degree (degree + 1)). All the sequences must
    have one length, and be aligned on the site of interest.

    Parameters
    ----------
    degree : int, default=5
        The longest word, at most 1000.
    shifts : int, default=0
        Words that lie s places apart count too, up to this many, with weight 1 / (2 (s + 1)).

    Notes
    -----
    Features are named like "GTA@30", where positions count from 0. With shifts, such a feature
    also takes in the word's occurrences up to `shifts` places later.

    References
    ----------
    Rätsch, Sonnenburg and Schölkopf (2005), Bioinformatics 21, supplement 1.

    Examples
    --------
    >>> WeightedDegree(1)(["ACGT"], ["ACGA", "CGTA"])
    array([[3., 0.]])
    """

    degree: int = 5
    _: KW_ONLY
    shifts: int = 0

    def _weights(self, length: int) -> tuple[int, Floats]:
        """The degree, and the weight of each shift that sequences of this length allow."""
        n_shifts = min(check_integer("shifts", self.shifts, 0), max(0, length - 1))
        return check_integer("degree", self.degree, 1, 1000), np.r_[
            1, 0.5 / np.arange(2, n_shifts + 2)
        ]

    def _check(self, X: Any, name: str) -> Strings:
        strings = super()._check(X, name)
        lengths = np.array([len(each) for each in strings])
        usual = np.bincount(lengths)[lengths].argmax()
        if len(odd := np.flatnonzero(lengths != lengths[usual])):
            raise ValueError(
                f"WeightedDegree needs sequences of one length, but {name}[{odd[0]}] has "
                f"{lengths[odd[0]]} letters and {name}[{usual}] has {lengths[usual]}"
            )
        return strings

    def _fit(self, X: Strings, weights: Floats | None) -> Self:
        self._weights(0)  # Only to check them.
        return super()._fit(X, weights)

    def _require_length(self, X: Strings, length: int) -> None:
        if len(X[0]) != length:
            raise ValueError(
                f"WeightedDegree needs sequences of one length, but item 0 has {len(X[0])} "
                f"letters and those that it is compared with have {length}"
            )

    def _pairwise(self, a: Strings, b: Strings) -> _structured.AlignedSource:
        self._require_length(b, len(a[0]))
        return _structured.AlignedSource(
            checkpoint, Text(a, b).packed, *self._weights(len(a[0]))
        )

    def _source(self, a: Strings, b: Strings) -> Source:
        return self._pairwise(a, b)

    def _diagonal(self, a: Strings) -> Floats:
        if self.shifts:
            return self._pairwise(a, a).diagonal(len(a))
        return self._pairwise(a[:1], a[:1]).diagonal(1).repeat(len(a))

    def _costs(self, X: Strings) -> tuple[float, float]:
        """The entries of a sample's map, and the time of a value without the map."""
        degree, by_shift = self._weights(len(X[0]))
        n_positions = len(X[0]) * len(by_shift)
        return n_positions * min(degree, len(X[0])), _POSITION_COST * (
            2 * n_positions - len(X[0])
        )

    def _features_pay(self, A: Strings, n_new: int) -> bool:
        n_entries, cost = self._costs(A)
        n_entries *= len(A) + n_new
        return _map_pays(n_entries, cost * len(A) * n_new, lambda: n_entries)

    def _features(self, X: Strings, numbering: Numbering) -> FeatureMap:
        require_entries(self._costs(X)[0] * len(X))
        return super()._features(X, numbering)

    def _words(self, X: Strings, numbering: Numbering) -> Iterator[Words]:
        self._require_length(X, length := numbering.keep(lambda: len(X[0])))
        text, (degree, by_shift) = Text(X), self._weights(length)
        letters = text.numbered(numbering)
        # The shifts' weights form a definite band matrix, by Rogosinski and Szegő's inequality.
        factor = cholesky_banded(
            np.outer(by_shift, np.ones(max(1, length))), lower=True
        )
        for k in range(1, min(degree, max(1, length)) + 1):
            place, shift = places_in(
                np.minimum(np.arange(length - k + 1) + 1, len(by_shift))
            )
            at = (text.starts[:-1, None] + place).ravel()
            slots = Numbered(np.tile(place - shift, len(X)), length, int)
            word = numbering.tuples(letters_at(letters, at, range(k)))
            kinds = numbering.tuples([slots, word]).read_by(
                lambda kind: f"{spelled(kind[1])}@{kind[0]}"
            )
            values = factor[shift, place - shift] * np.sqrt(
                (degree - k + 1) / comb(degree + 1, 2)
            )
            yield Words(
                kinds,
                len(place) * np.arange(len(X) + 1),
                at,
                range(k),
                np.tile(values, len(X)),
            )
