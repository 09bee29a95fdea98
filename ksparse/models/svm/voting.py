"""Read classes and probabilities from the decision values of class pairs.

`order` lists the classes as a LIBSVM model file would. A pair votes for its earlier
class only on a strictly favourable value, and tied votes go to the earlier class.
"""

from functools import lru_cache

import numpy as np
import scipy

from ..._core.aliases import Floats, Indices
from ...solvers.svm.compiled import _decisions


def _ranks(order: Indices, values: Floats) -> Indices:
    """Each class's place in `order`. The compiled loops trust the width of `values`."""
    if values.shape[1] != len(order) * (len(order) - 1) // 2:
        raise ValueError(f"{values.shape[1]} machines do not pair {len(order)} classes")
    return order.argsort()


def vote(order: Indices, values: Floats) -> Indices:
    values = -values if len(order) == 2 else np.ascontiguousarray(values)
    return _decisions.winners(values, _ranks(order, values))


def class_scores(order: Indices, values: Floats) -> Floats:
    """Of more than two classes: votes, plus a term below 1/3 for the decision values."""
    return _decisions.class_scores(np.ascontiguousarray(values), _ranks(order, values))


def reorder_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of the classes in `order`: its sorted pair, and -1 if swapped."""
    return _reordered(tuple(order.tolist()))


@lru_cache(4)  # LIBSVM's interface asks again for each row that it predicts.
def _reordered(classes: tuple[int, ...]) -> tuple[Indices, Floats]:
    order, k, places = np.array(classes), len(classes), np.arange(len(classes))
    first, second = (order[side] for side in (places[:, None] < places).nonzero())
    i, j = np.minimum(first, second), np.maximum(first, second)
    pairs = i * (2 * k - i - 1) // 2 + j - i - 1
    signs = np.where(first < second, 1.0, -1.0)
    pairs.flags.writeable = signs.flags.writeable = False
    return pairs, signs


def pairwise_probabilities(
    order: Indices, A: Floats, B: Floats, values: Floats
) -> Floats:
    """P(i over j) = 1 / (1 + exp(A f + B)) for i < j and f positive for i, coupled."""
    if len(order) == 2:
        z = A * -values + B
        return scipy.special.expit(np.hstack([-z, z]))
    A, B = (np.broadcast_to(each, values.shape[1]).astype(float) for each in (A, B))
    values = np.ascontiguousarray(values)
    return _decisions.coupled(values, A, B, _ranks(order, values))


def label_probabilities(A: Floats, B: Floats, values: Floats) -> Floats:
    return scipy.special.expit(-(A * values + B))


def rest_probabilities(A: Floats, B: Floats, values: Floats) -> Floats:
    """Each class's probability against the rest, scaled to sum to 1."""
    return scipy.special.softmax(-np.logaddexp(0, A * values + B), axis=1)
