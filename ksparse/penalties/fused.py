"""Total variation along the features."""

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_real
from .._core.stored import public
from .compiled import _prox
from .prepared import BuiltPenalty, Operator, WithL1
from .recipes import Recipe
from .terms import Terms


class _Variation(Operator):
    keeps_zeros, has_exact_dual = False, True

    def __init__(self, n_rows: int, width: int) -> None:
        self.n_rows, self.width = n_rows, width

    def value(self, w: Floats) -> float:
        return float(np.abs(np.diff(w.reshape(self.n_rows, -1), axis=0)).sum())

    def prox(self, u: Floats, step: float, gap: float | None) -> tuple[Floats, Floats]:
        # Any larger step gives constants too, and would only cost digits.
        step = min(step, 2 * self.dual_bound(self.penalised_part(u)))
        columns = np.ascontiguousarray(u.reshape(self.n_rows, -1).T)
        w = _prox.total_variation(columns, step).T.ravel()
        return w, w

    def dual_bound(self, v: Floats) -> float:
        sums = v.reshape(self.n_rows, -1).cumsum(axis=0)
        return float(np.abs(sums[:-1]).max(initial=0))

    def unpenalized(self) -> Matrix:
        return np.ones((self.n_rows, 1))

    def penalised_part(self, v: Floats) -> Floats:
        columns = v.reshape(self.n_rows, -1)
        return (columns - columns.mean(axis=0)).ravel()

    def terms(self) -> Terms:
        entries = sp.eye_array(self.n_rows * self.width, format="csr")
        return Terms.of_rows(entries[self.width :] - entries[: -self.width], 1.0)

    def recipe(self) -> Recipe:
        return Recipe(core="variation")


@public("penalties")
class TotalVariation(BuiltPenalty):
    """The total variation, sum_j |w_(j+1) - w_j| + l1 |w|_1, down each column.

    Parameters
    ----------
    l1 : float
        Above 0, it gives the fused Lasso.

    References
    ----------
    Tibshirani, Saunders, Rosset, Zhu and Knight (2005), Sparsity and smoothness via the
    fused Lasso, J. R. Stat. Soc. B 67(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import TotalVariation
    >>> print(TotalVariation().prox(np.array([0.0, 1.0, 5.0, 6.0]), 1))
    [1. 1. 5. 5.]
    """

    def __init__(self, l1: float = 0.0) -> None:
        self.l1 = l1

    def _operator(self, n_rows: int, width: int) -> Operator:
        l1 = check_real("l1", self.l1, at_least=0)
        variation = _Variation(n_rows, width)
        return WithL1(variation, l1, 1, l1_first=False) if l1 else variation
