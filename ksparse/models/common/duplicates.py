"""Equal training rows become one case with their total weight.

That is less work, and it makes a weight act exactly as repeated rows.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Items, Mask
from ..._core.columns import drop_unused_columns
from ..._core.compiled import _rows
from ..._core.validation import count


@dataclass(frozen=True)
class Duplicates:
    """Row i of the training data equals row `first[label[i]]`."""

    first: Indices
    label: Indices

    @classmethod
    def none(cls, n_rows: int) -> "Duplicates":
        return cls(np.arange(n_rows), np.arange(n_rows))

    @classmethod
    def find(cls, X: Items) -> "Duplicates":
        if sp.issparse(X) or (getattr(X, "ndim", 0) == 2 and X.dtype.kind == "f"):
            return cls(*_rows.distinct_rows(*drop_unused_columns(X)))
        return cls.none(count(X))


def _stable_sort(keys: Indices) -> tuple[Indices, Indices]:
    """Row numbers in order, and where each came from. Many times faster than argsort."""
    pairs = np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys)))
    return pairs >> 32, pairs & 0xFFFFFFFF


class Cases:
    """The distinct (sample, target) pairs among some weighted rows.

    Their order depends on their contents alone, and looks random.
    """

    def __init__(
        self, duplicates: Duplicates, rows: Indices, y: Array, weights: Floats
    ) -> None:
        by_target = y.argsort(kind="stable")
        label, by_label = _stable_sort(duplicates.label.take(rows.take(by_target)))
        order = by_target.take(by_label)
        y, self._rows = y.take(order), rows.take(order)
        self._row_weights = weights.take(order)
        new_point = np.ones(len(rows), bool)
        new_point[1:] = label[1:] != label[:-1]
        new_case = new_point.copy()
        new_case[1:] |= y[1:] != y[:-1]
        self._starts = new_case.nonzero()[0]
        self._case = new_case.cumsum() - 1

        self.y = y.take(self._starts)
        totals = np.bincount(self._case, self._row_weights)
        self.weights = totals.astype(float, copy=False)
        # Points go in the order of the data, which the kernel then reads in a stream.
        self.points, by_point = _stable_sort(duplicates.first.take(label[new_point]))
        position = np.empty_like(by_point)
        position[by_point] = np.arange(len(by_point))
        self.column = position.take(new_point.take(self._starts).cumsum() - 1)

    @property
    def first_rows(self) -> Indices:
        """One training row for each case."""
        return self._rows[self._starts]

    def gather(self, by_row: Floats) -> Floats:
        """Each case's total of values given for every training row."""
        return np.add.reduceat(by_row[self._rows], self._starts)

    def by_row(self) -> tuple[Indices, Indices]:
        """The training rows, and the case of each."""
        return self._rows, self._case

    def scatter(
        self, cases: Indices, coefficients: Floats, C: float
    ) -> tuple[Indices, Indices, Floats, Mask]:
        """Share some cases' coefficients among as few rows as the bounds C * weight allow.

        For each row that gets a share, it returns the position in `cases`, the row, the
        share, and whether that is at its bound.
        """
        entry = np.arange(len(cases))
        if len(self.y) == len(self._rows):
            is_bounded = np.abs(coefficients) >= (C * self.weights).take(cases)
            return entry, self._rows.take(cases), coefficients, is_bounded
        counts, places = np.bincount(self._case)[cases], self._starts[cases]
        entry = entry.repeat(counts)
        places = (places + counts - counts.cumsum())[entry] + np.arange(len(entry))
        ahead = self._row_weights.cumsum() - self._row_weights
        ahead = (ahead - ahead[self._starts][self._case])[places]
        size, bound = np.abs(coefficients)[entry], C * self._row_weights[places]
        taken = np.multiply(C, ahead, out=np.zeros(len(ahead)), where=ahead > 0)
        full = size >= C * self.weights[cases[entry]]
        share = np.where(full, bound, np.minimum(size - taken, bound))
        used = share > 0
        entry, share = entry[used], share[used]
        signed = np.copysign(share, coefficients[entry])
        return entry, self._rows[places[used]], signed, share >= bound[used]
