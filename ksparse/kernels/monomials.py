"""The feature map of a polynomial kernel."""

from bisect import bisect_right
from collections import Counter
from functools import partial
from math import comb

import numpy as np
import scipy
import scipy.sparse as sp

from .._core.aliases import Matrix
from .._core.sparse_arrays import csr
from .._core.threads import checkpoint
from .maps import FeatureMap, require_columns, require_entries
from .packing import places_in, starts_of


def _n_before(factor: int, degree: int) -> int:
    """The monomials of that degree in the earlier variables."""
    return comb(factor + degree - 1, degree)


def _name(n_variables: int, degree: int, n_constants: int, column: int) -> str:
    powers: Counter[int] = Counter()
    for left in range(degree, 0, -1):
        factor = (
            bisect_right(
                range(n_variables), column, key=partial(_n_before, degree=left)
            )
            - 1
        )
        column -= _n_before(factor, left)
        powers[factor - n_constants] += 1
    factors = (
        f"x{i}^{p}" if p > 1 else f"x{i}" for i, p in sorted(powers.items()) if i >= 0
    )
    return " ".join(factors) or "1"


def monomials(X: Matrix, degree: int, gamma: float, coef0: float) -> FeatureMap:
    """A column for each term of the multinomial expansion, in order of their last factors."""
    n_constants = int(coef0 > 0)
    constant = csr(np.full((X.shape[0], n_constants), coef0**0.5))
    X = sp.hstack([constant, gamma**0.5 * csr(X, dtype=float)], format="csr")
    n, d = X.shape
    require_columns(int(min(scipy.special.binom(d + degree - 1, degree), 2**62)))
    require_entries(2 * scipy.special.binom(np.diff(X.indptr) + degree, degree).sum())
    X.sort_indices()
    row, last, value = np.arange(n), X.indptr[:-1], np.ones(n)
    column, repeats = np.zeros((2, n), np.intp)
    n_before = np.ones(d, np.intp)
    for power in range(1, degree + 1):
        checkpoint()
        # Each term takes another factor, from its last one on.
        term, step = places_in(X.indptr[row + 1] - last)
        row, last = row[term], last[term] + step
        repeats = np.where(step == 0, repeats[term], 0) + 1
        n_before = np.cumsum(n_before) - (power == 1)
        column = column[term] + n_before[X.indices[last]]
        value = value[term] * X.data[last] * np.sqrt(power / repeats)
    arrays = value, column, starts_of(np.bincount(row, minlength=n))
    matrix = csr(arrays, (n, _n_before(d, degree)))
    return FeatureMap(matrix.sorted_indices(), partial(_name, d, degree, n_constants))
