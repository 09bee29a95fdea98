"""A penalty that splits over columns or disjoint groups, as Newton's compiled solver reads it."""

from dataclasses import dataclass

from .._core.aliases import Floats
from .groups import Groups


@dataclass(frozen=True)
class SplitPenalty:
    """sum_j weights_j (l1 |W_j|_1 + ridge |W_j|^2 / 2) + sum_g group_weights_g |W_g|.

    There is no ridge beside groups.
    """

    weights: Floats
    l1: float
    ridge: float = 0.0
    groups: Groups | None = None
    group_weights: Floats | None = None
