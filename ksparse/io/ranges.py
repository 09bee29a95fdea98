"""Linear scaling of features and labels, and svm-scale's range files."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core.aliases import Array, Floats, Matrix
from .._core.sparse_arrays import csr
from .files import FilePath, read_string, write_text

Interval = tuple[float, float]


def _rescale(
    values: Floats, low: Floats | float, high: Floats | float, onto: Interval
) -> Floats:
    lower, upper = onto
    with np.errstate(all="ignore"):
        scaled = lower + (upper - lower) * (values - low) / np.subtract(high, low)
    scaled = np.where(values == low, lower, np.where(values == high, upper, scaled))
    if not np.isfinite(scaled).all():
        raise ValueError("a value cannot be scaled: its range is empty or too wide")
    return scaled


@dataclass(frozen=True)
class Ranges:
    """Maps `low` to `high` onto `limits`, for each of the ascending `features`."""

    limits: Interval
    features: Array
    low: Floats
    high: Floats
    y_limits: Interval | None = None
    y_range: Interval | None = None
    first_filled: int = (
        0  # An absent entry is 0 from this index on. svm-scale starts at 1.
    )

    @classmethod
    def measure(
        cls,
        X: Matrix,
        y: Floats,
        limits: Interval,
        y_limits: Interval | None = None,
        first_filled: int = 0,
    ) -> Ranges:
        """The ranges of a CSR matrix's varying columns."""
        features, position, counts = np.unique(
            X.indices, return_inverse=True, return_counts=True
        )
        low = np.where((counts < X.shape[0]) & (features >= first_filled), 0, np.inf)
        high = 0 - low  # A negation would write "-0".
        np.minimum.at(low, position, X.data)
        np.maximum.at(high, position, X.data)
        varies = low < high
        y_range = (float(y.min()), float(y.max())) if y_limits else None
        return cls(
            limits,
            features[varies],
            low[varies],
            high[varies],
            y_limits,
            y_range,
            first_filled,
        )

    @property
    def scaled_zeros(self) -> Floats:
        zeros = _rescale(np.zeros(len(self.low)), self.low, self.high, self.limits)
        return np.where(self.features >= self.first_filled, zeros, 0)

    def scale_labels(self, y: Floats) -> Floats:
        if self.y_range and self.y_limits:
            return _rescale(y, *self.y_range, self.y_limits)
        return y

    def scale(self, X: Matrix) -> Matrix:
        """CSR X scaled, unclipped, and without the features that have no range."""
        n, known = X.shape[0], np.isin(X.indices, self.features)
        position = np.searchsorted(self.features, X.indices[known])
        starts = np.concatenate([[0], np.cumsum(known)])[X.indptr]

        def like_X(values: Floats) -> Matrix:
            return csr((values, position, starts), (n, len(self.features)))

        zeros = self.scaled_zeros
        absent = csr(zeros[None])[np.zeros(n, int)] - like_X(zeros[position])
        values = _rescale(
            X.data[known], self.low[position], self.high[position], self.limits
        )
        Z = absent + like_X(values)
        width = int(self.features.max(initial=0)) + 1
        return csr((Z.data, self.features[Z.indices], Z.indptr), (n, width))


def write_ranges(path: FilePath, ranges: Ranges) -> None:
    def pair(interval: Interval) -> str:
        return "{:.17g} {:.17g}".format(*interval)

    lines = []
    if ranges.y_limits and ranges.y_range:
        lines += ["y", pair(ranges.y_limits), pair(ranges.y_range)]
    lines += ["x", pair(ranges.limits)]
    rows = zip(ranges.features, ranges.low, ranges.high, strict=True)
    lines += [f"{feature} {pair((low, high))}" for feature, low, high in rows]
    with write_text(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def read_ranges(path: FilePath) -> Ranges:
    text = read_string(path)
    rows = [
        (n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    rows.reverse()

    def take(expected: str) -> list[str]:
        """The next line's words, which must have the form of `expected`."""
        if not rows:
            raise ValueError(
                f"{path}: the file is incomplete: it ends before `{expected}`"
            )
        number, words = rows.pop()
        try:
            if words == ["x"] == [expected]:
                return words
            low, high = map(float, words[-2:])
            if (
                len(words) == len(expected.split())
                and -math.inf < low <= high < math.inf
                and all(0 <= int(word) < 2**63 - 1 for word in words[:-2])
            ):
                return words
        except ValueError:
            pass
        raise ValueError(
            f"{path}, line {number}: expected `{expected}`, got {' '.join(words)[:60]!r}"
        )

    def interval(words: list[str]) -> Interval:
        return float(words[-2]), float(words[-1])

    y_limits = y_range = None
    if rows and rows[-1][1] == ["y"]:
        rows.pop()
        y_limits, y_range = interval(take("LOWER UPPER")), interval(take("MIN MAX"))
    take("x")
    limits, table = interval(take("LOWER UPPER")), {}
    while rows:
        number, words = rows[-1][0], take("INDEX MIN MAX")
        if int(words[0]) in table:
            raise ValueError(f"{path}, line {number}: index {words[0]} is repeated")
        table[int(words[0])] = interval(words)
    features = sorted(feature for feature, (low, high) in table.items() if low < high)
    low, high = np.array([table[feature] for feature in features]).reshape(-1, 2).T
    return Ranges(limits, np.array(features, np.int64), low, high, y_limits, y_range)
