"""Equal training rows become one case with their total weight.

That is less work, and it makes a weight act exactly as repeated rows.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Items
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


class Cases:
    """The distinct (sample, target) pairs among some weighted rows.

    Their order depends on their contents alone, and looks random.
    """

    def __init__(
        self, duplicates: Duplicates, rows: Indices, y: Floats, weights: Floats
    ) -> None:
        label = duplicates.label[rows]
        order = np.lexsort((y, label))
        label, y = label[order], y[order]
        self._rows, self._row_weights = rows[order], weights[order]
        new_point = np.ones(len(rows), bool)
        new_point[1:] = label[1:] != label[:-1]
        new_case = new_point.copy()
        new_case[1:] |= y[1:] != y[:-1]
        self._starts = np.flatnonzero(new_case)
        self._case = np.cumsum(new_case) - 1

        self.y = y[self._starts]
        self.weights = np.add.reduceat(self._row_weights, self._starts)
        # Points go in the order of the data, which the kernel then reads in a stream.
        self.points, column = np.unique(
            duplicates.first[label[new_point]], return_inverse=True
        )
        self.column = column[np.cumsum(new_point)[self._starts] - 1]

    @property
    def first_rows(self) -> Indices:
        """One training row for each case."""
        return self._rows[self._starts]

    def gather(self, by_row: Floats) -> Floats:
        """Each case's total of values given for every training row."""
        return np.add.reduceat(by_row[self._rows], self._starts)

    def scatter(self, coefficients: Floats, C: float) -> tuple[Indices, Floats, int]:
        """Share the coefficients among as few rows as the bounds C * weight allow.

        Returns those rows, their coefficients, and how many are at their bound.
        """
        if len(self.y) == len(self._rows):
            used = np.flatnonzero(coefficients)
            signed = coefficients[used]
            return (
                self._rows[used],
                signed,
                int(np.count_nonzero(np.abs(signed) >= C * self.weights[used])),
            )
        size, bound = np.abs(coefficients)[self._case], C * self._row_weights
        ahead = np.cumsum(self._row_weights) - self._row_weights
        ahead -= ahead[self._starts][self._case]
        taken = np.multiply(C, ahead, out=np.zeros(len(ahead)), where=ahead > 0)
        full = size >= C * self.weights[self._case]
        share = np.where(full, bound, np.minimum(size - taken, bound))
        used = np.flatnonzero(share > 0)
        signed = np.copysign(share[used], coefficients[self._case[used]])
        return self._rows[used], signed, int(np.count_nonzero(share >= bound))
