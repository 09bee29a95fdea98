"""Kernel values that the user computed."""

from typing import Any

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.deadline import Deadline, abandoned_at
from .._core.threads import Team
from .._core.validation import check_matrix
from .base import Kernel
from .compiled import Source, _blocks
from .gram import Gram

_ROUNDING = 1e-5  # Allows for float32, and for text with six digits.
# For an entry, in fresh memory and from a scattered place.
_NANOSECONDS_TO_STORE, _NANOSECONDS_TO_READ = 2, 2


class Precomputed(Kernel):
    """Reads entries of K. A sample is its row number in A and its column in B."""

    def __init__(self, K: Floats) -> None:
        self.K = K

    def _source(self, a: Indices, b: Indices) -> Source:
        return _blocks.MatrixSource(self.K)

    def _diagonal(self, a: Indices) -> Floats:
        return self.K.diagonal().astype(np.float64)


class StoredValues(Precomputed):
    """Another kernel's values."""

    def __init__(self, K: Floats, definite: bool | None) -> None:
        self.K, self._definite = K, definite

    def _is_definite(self) -> bool | None:
        return self._definite


def stored(gram: Gram, K: Floats) -> Gram:
    """K, which holds all of `gram`, in its place."""
    return Gram(StoredValues(K, gram.kernel._is_definite()), np.arange(len(K)))


def repays_storing(gram: Gram, n_entries: float) -> bool:
    """Whether so many entries come sooner from the whole symmetric matrix, once stored."""
    storing = gram.shape[0] ** 2 * (gram.cost / 2 + _NANOSECONDS_TO_STORE)
    return storing < n_entries * (gram.cost - _NANOSECONDS_TO_READ)


def stored_in_time(gram: Gram, team: Team, deadline: Deadline) -> Gram:
    """The symmetric `gram` stored; or as it is, if that would take all the time left."""
    seconds = 1e-9 * gram.cost * gram.shape[0] ** 2 / (2 * team.size)
    if seconds < deadline.seconds_left:
        with abandoned_at(deadline.with_grace):
            return stored(gram, gram.toarray(team))
    return gram


def check_kernel_values(K: Any, name: str) -> Floats:
    return check_matrix(K, name, sparse=None, order="A")


def check_square(K: Any, name: str) -> Floats:
    K = check_kernel_values(K, name)
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"{name} must be a square matrix of products, got shape {K.shape}"
        )
    return K


def check_symmetric(K: Floats, name: str) -> Floats:
    """A square K in C order, without a copy."""
    K = K if K.flags.c_contiguous else K.T
    worst = _blocks.asymmetry(K)
    if worst > 0 and worst > _ROUNDING * max(K.max(), -K.min()):
        raise ValueError(
            f"{name} must be a symmetric matrix of products, but it differs from its "
            f"transpose by {worst:.3g}"
        )
    return K
