"""Read classes and probabilities from the decision values of class pairs.

`order` lists the classes as a LIBSVM model file would. A pair votes for its earlier
class only on a strictly favourable value, and tied votes go to the earlier class.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from ..._core.aliases import Array, Floats, Indices
from ...solvers.svm.calibration import couple


def _by_first_class(values: Floats, n_classes: int) -> Iterator[tuple[int, Floats]]:
    """Each class i with its values against every later class, positive for i."""
    values, start = -values.T if n_classes == 2 else values.T, 0
    for i in range(n_classes - 1):
        yield i, values[start : start + n_classes - 1 - i]
        start += n_classes - 1 - i


def _count_votes(values: Floats, order: Indices) -> Array:
    k, rank = len(order), np.argsort(order)
    votes = np.zeros((k, len(values)), np.int32)
    for i, against in _by_first_class(values, k):
        wins = against > 0
        wins |= (against == 0) & (rank[i + 1 :, None] < rank[i])
        votes[i] += wins.sum(axis=0, dtype=np.int32)
        votes[i + 1 :] += ~wins
    return votes


def vote(order: Indices, values: Floats) -> Indices:
    return order[_count_votes(values, order)[order].argmax(axis=0)]


def class_scores(order: Indices, values: Floats) -> Floats:
    """Votes, plus a term below 1/3 that grows with the summed decision values."""
    confidence = np.zeros((len(order), len(values)))
    for i, against in _by_first_class(values, len(order)):
        confidence[i] += against.sum(axis=0)
        confidence[i + 1 :] -= against
    return (_count_votes(values, order) + confidence / (3 * (np.abs(confidence) + 1))).T


def reorder_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of the classes in `order`: its sorted pair, and -1 if swapped."""
    k = len(order)
    first, second = (order[side] for side in np.triu_indices(k, 1))
    i, j = np.minimum(first, second), np.maximum(first, second)
    return i * (2 * k - i - 1) // 2 + j - i - 1, np.where(first < second, 1.0, -1.0)


def pairwise_probabilities(
    order: Indices, A: Floats, B: Floats, values: Floats
) -> Floats:
    """P(i over j) = 1 / (1 + exp(A f + B)) for i < j and f positive for i, coupled."""
    if len(order) == 2:
        z = A * -values + B
        return scipy.special.expit(np.hstack([-z, z]))
    pair, sign = reorder_pairs(order)
    coupled = couple(scipy.special.expit(-sign * (A * values + B)[:, pair]), len(order))
    return coupled[:, np.argsort(order)]


def label_probabilities(A: Floats, B: Floats, values: Floats) -> Floats:
    return scipy.special.expit(-(A * values + B))


def rest_probabilities(A: Floats, B: Floats, values: Floats) -> Floats:
    """Each class's probability against the rest, scaled to sum to 1."""
    return scipy.special.softmax(-np.logaddexp(0, A * values + B), axis=1)
