"""Kernels on strings, and on sequences of any other tokens."""

from copy import copy
from itertools import chain, combinations, product
from math import comb
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Indices, Matrix
from .._core.arguments import check_integer, check_real
from .._core.exceptions import InputTypeError, warn
from .._core.machine import memory_budget, require_memory
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import checkpoint
from .base import Kernel, Rescalable
from .bins import count_bins, distinct_rows, split_bins
from .compiled import Source, _structured
from .packing import check_each, starts_of, two_sides
from .vector import Linear

Strings: TypeAlias = list[str | tuple[str | int, ...]]

_WORDS_A_BIN = 16
"""With fewer k-mers than this for each possible one, the bins are renumbered, since
most could be empty. With more, hashing would cost more than the empty bins do."""

_FEW_SPECTRA = 32
"""So many are always counted. Each is one pass over a string, where the pairwise form
takes one for each letter, so longer strings allow as many as their length."""

_GEMM_SPEED, _COUNTING_SPEED = 4, 1 / 8
"""Rough terms a second in the two stages of `Subsequence`'s features, as multiples of
those of its pairwise form, which has k * length^2 terms a pair."""


def _check_string(item: Any, name: str) -> str | tuple[str | int, ...]:
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, bytes | bytearray):
        return item.decode("latin-1")
    tokens = item.tolist() if isinstance(item, np.ndarray) else item
    if not isinstance(tokens, list | tuple):
        raise InputTypeError(
            f"{name} must be a string or a list of tokens, got {item!r:.60}"
        )
    for token in tokens:
        if not isinstance(token, str | int | np.integer):
            raise InputTypeError(
                f"{name} must hold strings or integers, got {token!r:.60}"
            )
    return tuple(tokens)


def _is_column_of_texts(X: Any, strings: Strings) -> bool:
    """Whether each sample is one long token. A lone list may be a one-word sentence."""
    if len(strings) == 1 and not isinstance(X, np.ndarray):
        return False
    singles = all(isinstance(each, tuple) and len(each) == 1 for each in strings)
    return singles and any(isinstance(t, str) and len(t) > 1 for t in chain(*strings))


class _Text:
    """The strings of one side or of two, end to end, with letters numbered from 0."""

    def __init__(self, a: Strings, b: Strings) -> None:
        strings: list[Any] = a if b is a else a + b
        if all(isinstance(each, str) for each in strings):
            encoded = "".join(strings).encode("utf-32-le", "surrogatepass")
            codes = np.frombuffer(encoded, "<i4")
            number_of = np.cumsum(np.bincount(codes) > 0, dtype=np.int32) - 1
            self.letters = number_of[codes]
        else:
            known: dict[Any, int] = {}
            numbers = (known.setdefault(t, len(known)) for t in chain(*strings))
            self.letters = np.fromiter(numbers, np.int32)
        self.n_letters = int(self.letters.max(initial=0)) + 1
        self.lengths = np.array([len(each) for each in strings])
        self.starts = starts_of(self.lengths)
        self.sizes = len(a), len(b)

    @property
    def packed(self) -> tuple[Any, Indices, Indices]:
        """As the compiled sources read it."""
        n_a, n_b = self.sizes
        return self.letters, self.starts[: n_a + 1], self.starts[-n_b - 1 :]

    def spectrum(self, k: int, kept: tuple[int, ...]) -> Matrix:
        """CSC counts of the k-mers, which are told apart by the positions `kept`."""
        n_words = np.maximum(self.lengths - k + 1, 0)
        starts = starts_of(n_words)
        at = np.arange(starts[-1]) + np.repeat(self.starts[:-1] - starts[:-1], n_words)
        words, n_possible = np.zeros(len(at), np.int64), 1
        for position in kept:
            checkpoint()
            if n_possible * self.n_letters >= 2**63:
                distinct, words = distinct_rows(words[:, None])
                n_possible = len(distinct)
            words = words * self.n_letters + self.letters[position:][at]
            n_possible *= self.n_letters
        if n_possible > len(words) // _WORDS_A_BIN:
            distinct, words = distinct_rows(words[:, None])
            n_possible = len(distinct)
        return count_bins(words, n_possible, starts, np.ones(len(words)))


class _OnStrings(Kernel):
    k: int

    def _check(self, X: Any, name: str) -> Strings:
        strings = check_each(X, name, _check_string, "strings")
        if _is_column_of_texts(X, strings):
            warn(
                f"{name} is a column, so each text in it is read as a single token. To "
                f"compare their letters, pass np.ravel({name})"
            )
        return strings

    def _length(self) -> int:
        return check_integer("k", self.k, 1, 10_000)

    def _is_definite(self) -> bool | None:
        return True


class _OnWords(_OnStrings):
    """The sum, over pairs of k-mers, of a weight that depends on their distance.

    A pair at Hamming distance d still agrees after C(k - d, i - d) of the ways to
    blank i positions. So the kernel is a combination of spectra with blanks (Kuksa,
    Huang and Pavlovic, 2008), which take time linear in the strings' lengths.
    """

    def _weights(self) -> list[int]:
        """By distance, up to the last that counts."""
        raise NotImplementedError

    def _spectra(self, text: _Text) -> tuple[Matrix, Floats] | None:
        """All the spectra and each column's factor; None if there are too many."""
        k, factors = self._length(), self._weights()
        n_spectra = sum(comb(k, i) for i in range(len(factors)))
        n_bytes = 48 * n_spectra * len(text.letters)
        too_many = n_spectra > max(_FEW_SPECTRA, text.lengths.mean())
        if n_spectra > 1 and (too_many or memory_budget(n_bytes) < n_bytes):
            return None
        require_memory(n_bytes, f"counting {k}-mers", "compute it in parts")
        for d in reversed(range(len(factors))):
            factors[d] -= sum(
                factors[i] * comb(k - d, i - d) for i in range(d + 1, len(factors))
            )
        parts = [
            (text.spectrum(k, kept), float(factor))
            for i, factor in enumerate(factors)
            for kept in combinations(range(k), k - i)
            if factor
        ]
        counts = sp.hstack([part for part, _ in parts], format="csc").tocsr()
        return counts, np.concatenate([np.full(X.shape[1], f) for X, f in parts])

    def _pairwise(self, text: _Text) -> _structured.HammingSource:
        weights = np.array(self._weights(), float)
        return _structured.HammingSource(checkpoint, text.packed, self.k, weights)

    def _source(self, a: Strings, b: Strings) -> Source:
        text = _Text(a, b)
        if (spectra := self._spectra(text)) is None:
            return self._pairwise(text)
        counts, factors = spectra
        A, B = two_sides(counts, *text.sizes)
        if (factors != 1).any():
            values = A.data * factors[A.indices]
            A = sp.csr_matrix((values, A.indices, A.indptr), A.shape)
        return _structured.BinSource(checkpoint, "product", *split_bins(A, B))

    def _diagonal(self, a: Strings) -> Floats:
        text = _Text(a, a)
        if (spectra := self._spectra(text)) is None:
            return self._pairwise(text).diagonal(len(a))
        counts, factors = spectra
        return counts.power(2) @ factors


@public_fields("kernels")
class Spectrum(_OnWords):
    """The number of pairs of equal substrings of length k.

    Leslie, Eskin and Noble (2002), The spectrum kernel.
    """

    k: int = 3

    def _weights(self) -> list[int]:
        return [1]


@public_fields("kernels")
class Mismatch(_OnWords):
    """As `Spectrum`, but a substring counts for every word within m changes of it.

    The words are over `alphabet_size` letters. `fit` fills that in with the number
    of letters in the training strings.

    Leslie, Eskin, Cohen, Weston and Noble (2004), Bioinformatics 20(4).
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

    def _is_definite(self) -> None:
        return None  # It is, unless the strings have more than `alphabet_size` letters.


@public_fields("kernels")
class Subsequence(_OnStrings, Rescalable):
    """The sum, over pairs of equal subsequences of k letters, of decay^(their two spans).

    Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins (2002), J. Mach. Learn. Res. 2.
    """

    k: int = 3
    decay: float = 0.5

    def _root_factor(self) -> float:
        """The weight of a subsequence without gaps."""
        root = check_real("decay", self.decay, above=0, at_most=1) ** self._length()
        return 1.0 if self._unit else root

    def _features(self, text: _Text) -> Floats | None:
        """A column for every possible word, if the alphabet is small enough to repay it."""
        k, length = self._length(), text.lengths.mean()
        n_words = text.n_letters**k
        n_bytes = 8 * n_words * (len(text.lengths) + 1)
        # A string costs length * n_words / n_letters, and a pair n_words in a GEMM.
        counting = _COUNTING_SPEED * text.n_letters * min(text.sizes)
        most = k * length**2 * min(_GEMM_SPEED, counting)
        if n_words > float(most) or memory_budget(n_bytes) < n_bytes:
            return None
        return self._root_factor() * _structured.subsequence_features(
            text.letters, text.starts, text.n_letters, k, self.decay, checkpoint
        )

    def _pairwise(self, text: _Text) -> _structured.SubsequenceSource:
        factor = self._root_factor() ** 2
        n_bytes = 128 * (self.k + 2) * int(text.lengths.max())
        require_memory(n_bytes, "comparing subsequences", "lower k")
        return _structured.SubsequenceSource(
            checkpoint, text.packed, self.k, self.decay, factor
        )

    def _source(self, a: Strings, b: Strings) -> Source:
        text = _Text(a, b)
        if (features := self._features(text)) is None:
            return self._pairwise(text)
        return Linear()._source(*two_sides(features, *text.sizes))

    def _diagonal(self, a: Strings) -> Floats:
        text = _Text(a, a)
        if (features := self._features(text)) is None:
            return self._pairwise(text).diagonal(len(a))
        return Linear()._diagonal(features)
