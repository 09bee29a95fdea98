"""Strings as the kernels read them, and the words in them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.exceptions import InputTypeError, warn
from .._core.sparse_arrays import csc
from .base import Kernel
from .maps import FeatureMap, counted, side_by_side
from .numbering import UNKNOWN, Numbered, Numbering
from .packing import check_each, places_in, starts_of

Token: TypeAlias = str | int
Strings: TypeAlias = list[str | tuple[Token, ...]]

_DNA, _PAIRED = "ACGTRYKMBVDHSWN", "TGCAYRMKVBHDSWN"  # With IUPAC's letters for doubt.
_COMPLEMENTS = str.maketrans(_DNA + _DNA.lower(), _PAIRED + _PAIRED.lower())
_NOT_DNA = re.compile(f"[^{_DNA}{_DNA.lower()}]")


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


def check_strings(X: Any, name: str) -> Strings:
    strings = check_each(X, name, _check_string, "strings")
    if _is_column_of_texts(X, strings):
        warn(
            f"{name} is a column, so each text in it is read as a single token. To "
            f"compare their letters, pass np.ravel({name})"
        )
    return strings


def require_dna(strings: Strings, name: str) -> None:
    for i, each in enumerate(strings):
        if not isinstance(each, str):
            raise ValueError(
                f"reverse_complement needs strings of DNA, but {name}[{i}] is a list of tokens"
            )
        if found := _NOT_DNA.search(each):
            raise ValueError(
                f"reverse_complement needs DNA, but {name}[{i}] has {found[0]!r} at "
                f"position {found.start()}"
            )


def other_strands(X: Strings) -> Strings:
    return [str(each).translate(_COMPLEMENTS)[::-1] for each in X]


def spelled(tokens: Sequence[Token]) -> str:
    """Letters run together, and longer tokens have blanks between them."""
    are_letters = all(isinstance(token, str) and len(token) == 1 for token in tokens)
    return ("" if are_letters else " ").join(map(str, tokens))


class Text:
    """The strings of one side or of two, end to end, with letters numbered from 0."""

    def __init__(self, a: Strings, b: Strings | None = None) -> None:
        b = a if b is None else b
        strings: list[Any] = a if b is a else a + b
        self.alphabet: list[Token]
        if all(isinstance(each, str) for each in strings):
            encoded = "".join(strings).encode("utf-32-le", "surrogatepass")
            codes = np.frombuffer(encoded, "<i4")
            is_used = np.bincount(codes) > 0
            self.letters = (np.cumsum(is_used, dtype=np.int32) - 1)[codes]
            self.alphabet = list(map(chr, np.flatnonzero(is_used)))
        else:
            known: dict[Any, int] = {}
            numbers = (known.setdefault(t, len(known)) for t in chain(*strings))
            self.letters = np.fromiter(numbers, np.int32)
            self.alphabet = [
                t.item() if isinstance(t, np.generic) else t for t in known
            ]
        self.n_letters = max(1, len(self.alphabet))
        self.lengths = np.array([len(each) for each in strings])
        self.starts = starts_of(self.lengths)
        self.sizes = len(a), len(b)

    @property
    def packed(self) -> tuple[Any, Indices, Indices]:
        """As the compiled sources read it."""
        n_a, n_b = self.sizes
        return self.letters, self.starts[: n_a + 1], self.starts[-n_b - 1 :]

    def letters_of(self, alphabet: list[Token]) -> Numbered:
        """By their places in another alphabet."""
        place = {token: k for k, token in enumerate(alphabet)}
        codes = np.array(
            [place.get(token, UNKNOWN) for token in self.alphabet], np.int32
        )
        return Numbered(codes[self.letters], len(alphabet), alphabet.__getitem__)

    def sorted_alphabet(self) -> list[Token]:
        return sorted(self.alphabet, key=lambda token: (isinstance(token, str), token))

    def numbered(self, numbering: Numbering) -> Numbered:
        return self.letters_of(numbering.keep(self.sorted_alphabet))

    def windows(self, length: int) -> tuple[Indices, Indices]:
        """Where each substring of that length begins, and where each string's substrings start."""
        n_windows = np.maximum(self.lengths - length + 1, 0)
        string, place = places_in(n_windows)
        return self.starts[string] + place, starts_of(n_windows)


def letters_at(
    letters: Numbered, at: Indices, offsets: Sequence[int]
) -> Iterator[Numbered]:
    return (letters[offset:][at] for offset in offsets)


@dataclass(frozen=True)
class Words:
    """Occurrences of words of one shape. String i has those from `starts[i]`."""

    kinds: Numbered  # They decode to names.
    starts: Indices
    at: Indices  # In the text; or beyond its end, in its mirror image.
    offsets: Sequence[int]  # From `at`, of the letters that count.
    values: Floats | float = 1.0

    @property
    def counts(self) -> FeatureMap:
        return counted(self.kinds, self.starts, self.values)


class OnStrings(Kernel):
    _NEEDS_SAMPLES = True

    def _check(self, X: Any, name: str) -> Strings:
        return check_strings(X, name)

    def _is_definite(self) -> bool | None:
        return True


class CountsWords(OnStrings):
    """A kernel with a feature for each word."""

    def _words(self, X: Strings, numbering: Numbering) -> Iterator[Words]:
        raise NotImplementedError

    def _features(self, X: Strings, numbering: Numbering) -> FeatureMap:
        return side_by_side(words.counts for words in self._words(X, numbering))

    def _by_position(self, A: Strings, weights: Floats, X: Strings) -> Floats:
        # One shape of words is held at a time, since all may not fit in memory.
        learning, lengths = Numbering(), [len(each) for each in X]
        shapes = self._words(A, learning), self._words(X, Numbering(learning.record))
        n_letters = sum(lengths)
        sums = np.zeros((2 * n_letters, weights.shape[1]))
        for known, new in zip(*shapes, strict=True):
            found, k = np.flatnonzero(new.kinds.codes >= 0), len(new.offsets)
            places = (new.at[found, None] + np.array(new.offsets)).ravel()
            parts = np.repeat(np.broadcast_to(new.values, len(new.at))[found] / k, k)
            spread = csc(
                (parts, places, k * np.arange(len(found) + 1)), (len(sums), len(found))
            )
            sums += spread @ (known.counts.matrix.T @ weights)[new.kinds.codes[found]]
        shares = np.zeros((len(X), max(lengths), weights.shape[1]))
        shares[places_in(lengths)] = sums[:n_letters] + sums[n_letters:][::-1]
        return shares
