"""Kernels on strings, and on sequences of any other tokens."""

from collections.abc import Iterator
from copy import copy
from itertools import combinations, product
from math import comb
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Indices, Matrix
from .._core.arguments import check_integer, check_real
from .._core.machine import memory_budget, require_memory
from .._core.parameters import KW_ONLY, public_fields
from .._core.sparse_arrays import csc, csr
from .._core.threads import checkpoint
from .base import Rescalable
from .bins import split_bins
from .compiled import Source, _structured
from .maps import BYTES_AN_ENTRY, FeatureMap, counted, require_entries
from .numbering import Numbered, Numbering
from .packing import two_sides
from .text import CountsWords, OnStrings, Strings, Text, Words, letters_at, spelled
from .vector import Linear

_FEW_SPECTRA = 32
"""So many are always counted. Each is one pass over a string, where the pairwise form
takes one for each letter, so longer strings allow as many as their length."""

_GEMM_SPEED, _COUNTING_SPEED = 4, 1 / 8
"""Rough terms a second in the two stages of `Subsequence`'s features, as multiples of
those of its pairwise form, which has k * length^2 terms a pair."""


class _OfOneLength(OnStrings):
    k: int

    def _length(self) -> int:
        return check_integer("k", self.k, 1, 10_000)


class _OnWords(_OfOneLength):
    """The sum, over pairs of k-mers, of a weight that depends on their distance.

    A pair at Hamming distance d still agrees after C(k - d, i - d) of the ways to
    blank i positions. So the kernel is a combination of spectra with blanks (Kuksa,
    Huang and Pavlovic, 2008), which take time linear in the strings' lengths.
    """

    def _weights(self) -> list[int]:
        """By distance, up to the last that counts."""
        raise NotImplementedError

    def _spectra(self, text: Text) -> tuple[Matrix, Floats] | None:
        """All the spectra and each column's factor; None if there are too many."""
        k, factors = self._length(), self._weights()
        n_spectra = sum(comb(k, i) for i in range(len(factors)))
        n_bytes = BYTES_AN_ENTRY * n_spectra * len(text.letters)
        too_many = n_spectra > max(_FEW_SPECTRA, text.lengths.mean())
        if n_spectra > 1 and (too_many or memory_budget(n_bytes) < n_bytes):
            return None
        require_memory(n_bytes, f"counting {k}-mers", "compute it in parts")
        for d in reversed(range(len(factors))):
            factors[d] -= sum(
                factors[i] * comb(k - d, i - d) for i in range(d + 1, len(factors))
            )
        numbering, (at, starts) = Numbering(), text.windows(k)
        letters = text.numbered(numbering)

        def spectrum(kept: tuple[int, ...]) -> Matrix:
            """Counts of the k-mers, which are told apart by the positions `kept`."""
            if not kept:
                return csc(np.diff(starts)[:, None], dtype=float)
            return counted(
                numbering.tuples(letters_at(letters, at, kept)), starts
            ).matrix

        parts = [
            (spectrum(kept), float(factor))
            for i, factor in enumerate(factors)
            for kept in combinations(range(k), k - i)
            if factor
        ]
        counts = sp.hstack([part for part, _ in parts], format="csc").tocsr()
        return counts, np.concatenate([np.full(X.shape[1], f) for X, f in parts])

    def _pairwise(self, text: Text) -> _structured.HammingSource:
        weights = np.array(self._weights(), float)
        return _structured.HammingSource(checkpoint, text.packed, self.k, weights)

    def _source(self, a: Strings, b: Strings) -> Source:
        text = Text(a, b)
        if (spectra := self._spectra(text)) is None:
            return self._pairwise(text)
        counts, factors = spectra
        A, B = two_sides(counts, *text.sizes)
        if (factors != 1).any():
            values = A.data * factors[A.indices]
            A = csr((values, A.indices, A.indptr), A.shape)
        return _structured.BinSource(checkpoint, "product", *split_bins(A, B))

    def _diagonal(self, a: Strings) -> Floats:
        text = Text(a)
        if (spectra := self._spectra(text)) is None:
            return self._pairwise(text).diagonal(len(a))
        counts, factors = spectra
        return counts.power(2) @ factors


@public_fields("kernels")
class Spectrum(_OnWords, CountsWords):
    """The spectrum kernel on strings: the number of pairs of equal substrings of length k.

    Parameters
    ----------
    k : int
        The substrings' length.

    References
    ----------
    Leslie, Eskin and Noble (2002), The spectrum kernel, Pacific Symposium on Biocomputing.

    Examples
    --------
    >>> from ksparse.kernels import Spectrum
    >>> print(Spectrum(2)(["abab"], ["ab", "ba", "cc"]))
    [[2. 1. 0.]]
    """

    k: int = 3

    def _weights(self) -> list[int]:
        return [1]

    def _words(self, X: Strings, numbering: Numbering) -> Iterator[Words]:
        text, offsets = Text(X), range(self._length())
        require_entries(len(text.letters))
        at, starts = text.windows(len(offsets))
        kinds = numbering.tuples(letters_at(text.numbered(numbering), at, offsets))
        yield Words(kinds.read_by(spelled), starts, at, offsets)

    def _features_pay(self, A: Strings, n_new: int) -> bool:
        return True


@public_fields("kernels")
class Mismatch(_OnWords):
    """As `Spectrum`, but a substring counts for every word within m changes of it.

    Parameters
    ----------
    k : int
        The substrings' length.
    m : int
        The most letters that may differ.
    alphabet_size : int or None
        The letters that words are made of. `fit` fills in the number in the training
        strings.

    References
    ----------
    Leslie, Eskin, Cohen, Weston and Noble (2004), Mismatch string kernels for
    discriminative protein classification, Bioinformatics 20(4).

    Examples
    --------
    >>> from ksparse.kernels import Mismatch
    >>> print(Mismatch(3, 1, alphabet_size=4)(["ACG"], ["ACG", "ACT", "TTT"]))
    [[10.  4.  0.]]
    """

    k: int = 5
    m: int = 1
    _: KW_ONLY
    alphabet_size: int | None = None

    def _fit(self, X: Strings, weights: Floats | None) -> Self:
        fitted = copy(self)
        if self.alphabet_size is None:
            used = (each for i, each in enumerate(X) if weights is None or weights[i])
            fitted.alphabet_size = max(1, len(set().union(*used)))
        fitted._weights()  # Only to check the parameters.
        return fitted

    def _weights(self) -> list[int]:
        """The numbers of words within m changes of both of two k-mers."""
        k = self._length()
        m = check_integer("m", self.m, 0, min(k, 10))
        size = check_integer("alphabet_size", self.alphabet_size, 1, 2**31)

        def shared(d: int) -> int:
            # Where the two differ, the word follows the first x times, and neither z
            # times. Where they agree, it leaves them j times.
            return sum(
                comb(d, z)
                * max(0, size - 2) ** z
                * comb(d - z, x)
                * comb(k - d, j)
                * (size - 1) ** j
                for z, x, j in product(range(min(d, m) + 1), range(m + 1), range(m + 1))
                if j + z + x <= m and j + d - x <= m
            )

        return [shared(d) for d in range(min(2 * m, k) + 1)]

    def _changes(self, n_words: int) -> Indices:
        """A row for each way to write up to m letters over a word's own, with -1 elsewhere."""
        k, size = self._length(), self.alphabet_size or 1
        require_entries(
            max(n_words, k) * sum(comb(k, j) * size**j for j in range(self.m + 1))
        )
        changes = []
        for j in range(self.m + 1):
            for places in combinations(range(k), j):
                changes.append(np.full((size**j, k), -1))
                changes[-1][:, places] = np.indices([size] * j).reshape(j, size**j).T
        return np.concatenate(changes)

    def _features(self, X: Strings, numbering: Numbering) -> FeatureMap:
        text, k = Text(X), self._length()
        alphabet = numbering.keep(text.sorted_alphabet)
        n_spare = (self.alphabet_size or 1) - len(alphabet)
        if n_spare < 0:
            raise ValueError(
                f"Mismatch has no feature map for {len(alphabet)} letters "
                f"with alphabet_size={self.alphabet_size}"
            )
        at, starts = text.windows(k)
        words = Numbering().tuples(letters_at(text.numbered(Numbering()), at, range(k)))
        changes, example = self._changes(words.size), np.empty(words.size, np.intp)
        require_entries(len(at) * len(changes) / 2)
        example[words.codes] = at
        letters = text.letters_of(alphabet + [f"?{j + 1}" for j in range(n_spare)])
        is_change = np.ones((words.size, len(changes)), bool)
        for own, new in zip(
            letters_at(letters, example, range(k)), changes.T, strict=True
        ):
            is_change &= (own.codes[:, None] != new) | (new < 0)
        word, change = np.nonzero(is_change)
        near = numbering.tuples(
            Numbered(
                np.where(new[change] < 0, own.codes[word], new[change]),
                own.size,
                own.decode,
            )
            for own, new in zip(
                letters_at(letters, example, range(k)), changes.T, strict=True
            )
        )
        around = counted(
            near.read_by(spelled), np.searchsorted(word, np.arange(words.size + 1))
        )
        return FeatureMap(counted(words, starts).matrix @ around.matrix, around.name)

    def _is_definite(self) -> None:
        return None  # It is, unless the strings have more than `alphabet_size` letters.


@public_fields("kernels")
class Subsequence(_OfOneLength, Rescalable):
    """The sum, over pairs of equal subsequences of k letters, of decay^(their two spans).

    Parameters
    ----------
    k : int
        The subsequences' length.
    decay : float
        The factor for each letter that one spans.

    References
    ----------
    Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins (2002), Text classification using
    string kernels, J. Mach. Learn. Res. 2.

    Examples
    --------
    >>> from ksparse.kernels import Subsequence
    >>> print(Subsequence(2, decay=0.5)(["cat"], ["car"]))
    [[0.0625]]
    """

    k: int = 3
    decay: float = 0.5

    def _root_factor(self) -> float:
        """The weight of a subsequence without gaps."""
        root = check_real("decay", self.decay, above=0, at_most=1) ** self._length()
        return 1.0 if self._unit else root

    def _every_word(self, text: Text) -> Floats:
        """A column for every possible word, whose last letter is its highest digit."""
        return self._root_factor() * _structured.subsequence_features(
            text.letters, text.starts, text.n_letters, self.k, self.decay, checkpoint
        )

    def _features(self, X: Strings, numbering: Numbering) -> FeatureMap:
        text, k = Text(X), self._length()
        require_entries(min(text.n_letters**k, 2**63) * (len(X) + 1) / 2)
        values = csr(self._every_word(text))
        used = np.flatnonzero(np.bincount(values.indices))
        example = np.zeros(text.n_letters, np.intp)
        example[text.letters] = np.arange(len(text.letters))
        letters = text.numbered(numbering)
        words = numbering.tuples(
            letters[example[used // text.n_letters**j % text.n_letters]]
            for j in range(k)
        )
        return counted(
            words.read_by(spelled)[np.searchsorted(used, values.indices)],
            values.indptr,
            values.data,
        )

    def _dense_features(self, text: Text) -> Floats | None:
        """`_every_word`, if the alphabet is small enough to repay it."""
        k, length = self._length(), text.lengths.mean()
        n_words = text.n_letters**k
        n_bytes = 8 * n_words * (len(text.lengths) + 1)
        # A string costs length * n_words / n_letters, and a pair n_words in a GEMM.
        counting = _COUNTING_SPEED * text.n_letters * min(text.sizes)
        most = k * length**2 * min(_GEMM_SPEED, counting)
        if n_words > float(most) or memory_budget(n_bytes) < n_bytes:
            return None
        return self._every_word(text)

    def _pairwise(self, text: Text) -> _structured.SubsequenceSource:
        factor = self._root_factor() ** 2
        n_bytes = 128 * (self.k + 2) * int(text.lengths.max())
        require_memory(n_bytes, "comparing subsequences", "lower k")
        return _structured.SubsequenceSource(
            checkpoint, text.packed, self.k, self.decay, factor
        )

    def _source(self, a: Strings, b: Strings) -> Source:
        text = Text(a, b)
        if (features := self._dense_features(text)) is None:
            return self._pairwise(text)
        return Linear()._source(*two_sides(features, *text.sizes))

    def _diagonal(self, a: Strings) -> Floats:
        text = Text(a)
        if (features := self._dense_features(text)) is None:
            return self._pairwise(text).diagonal(len(a))
        return Linear()._diagonal(features)
