"""Penalties on a matrix's singular values. A vector counts as one column."""

from typing import Any

import numpy as np

from .._core.aliases import Floats
from .._core.stored import public
from .base import Penalty, check_point
from .decomposition import product, right_singular, singular_values
from .entrywise import L0, L1


def _singular_values(w: Any, name: str = "w") -> Floats:
    w = check_point(w, name)
    return singular_values(w.reshape(len(w), -1))


def _on_singular_values(penalty: Penalty, w: Any, step: float) -> Floats:
    w = check_point(w)
    M = w.reshape(len(w), -1)
    wide = len(M) < M.shape[1]
    tall = M.T if wide else M
    values, V = right_singular(tall)
    shrunk = penalty.prox(values, step)
    rank = np.count_nonzero(shrunk)
    # The left vectors are tall @ V' / values, so they need not be found.
    left, V = product(tall, V[:rank].T * (shrunk[:rank] / values[:rank])), V[:rank]
    return (product(V.T, left.T) if wide else product(left, V)).reshape(w.shape)


@public("penalties")
class TraceNorm(Penalty):
    """The sum of the singular values."""

    def value(self, w: Any) -> float:
        return float(_singular_values(w).sum())

    def prox(self, w: Any, step: float) -> Floats:
        return _on_singular_values(L1(), w, step)

    def dual_norm(self, v: Any) -> float:
        return float(_singular_values(v, "v")[0])


@public("penalties")
class Rank(Penalty):
    """The number of singular values above rounding. It is not convex."""

    convex = False

    def value(self, w: Any) -> float:
        values = _singular_values(w)
        rounding = values[0] * max(np.shape(w)) * 4 * np.finfo(float).eps
        return float(np.count_nonzero(values > rounding))

    def prox(self, w: Any, step: float) -> Floats:
        return _on_singular_values(L0(), w, step)
