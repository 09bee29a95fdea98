"""The weighted degree kernel, for sequences that are aligned."""

from collections.abc import Iterator
from math import comb
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky_banded

from .._core.aliases import Floats
from .._core.arguments import check_integer
from .._core.parameters import KW_ONLY, public_fields
from .._core.threads import checkpoint
from .compiled import _structured
from .maps import FeatureMap, map_pays, require_entries
from .numbering import Numbered, Numbering
from .packing import places_in
from .text import CountsWords, Strings, Text, Words, letters_at, spelled

_POSITION_COST = 0.15  # Rough nanoseconds in a kernel value, for two aligned positions.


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
    Rätsch, Sonnenburg and Schölkopf (2005), RASE: recognition of alternatively spliced
    exons in C. elegans, Bioinformatics 21, supplement 1.

    Examples
    --------
    >>> from ksparse.kernels import WeightedDegree
    >>> WeightedDegree(1)(["ACGT"], ["ACGA", "CGTA"])
    array([[3., 0.]])
    """

    degree: int = 5
    _: KW_ONLY
    shifts: int = 0

    def _weights(self, length: int) -> tuple[int, Floats]:
        """The degree, and the weight of each shift that sequences of this length allow."""
        n_shifts = min(check_integer("shifts", self.shifts, 0), max(0, length - 1))
        by_shift = np.r_[1, 0.5 / np.arange(2, n_shifts + 2)]
        return check_integer("degree", self.degree, 1, 1000), by_shift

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

    def _source(self, a: Strings, b: Strings) -> _structured.AlignedSource:
        self._require_length(b, len(a[0]))
        return _structured.AlignedSource(
            checkpoint, Text(a, b).packed, *self._weights(len(a[0]))
        )

    def _diagonal(self, a: Strings) -> Floats:
        if self.shifts:
            return self._source(a, a).diagonal(len(a))
        return self._source(a[:1], a[:1]).diagonal(1).repeat(len(a))

    def _costs(self, X: Strings) -> tuple[float, float]:
        """The entries of a sample's map, and the time of a value without the map."""
        degree, by_shift = self._weights(len(X[0]))
        n_positions = len(X[0]) * len(by_shift)
        n_pairs = 2 * n_positions - len(X[0])
        return n_positions * min(degree, len(X[0])), _POSITION_COST * n_pairs

    def _features_pay(self, A: Strings, n_new: int) -> bool:
        n_entries, cost = self._costs(A)
        n_entries *= len(A) + n_new
        return map_pays(n_entries, cost * len(A) * n_new, lambda: n_entries)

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
