"""The training samples in a kernel's feature space, as the solvers read them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Items, Matrix
from ..._core.columns import drop_unused_columns
from ..._core.deadline import Deadline, abandoned_at
from ..._core.machine import memory_budget
from ..._core.threads import Team
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ...solvers.linalg.incomplete_cholesky import KernelFactor
from ...solvers.linalg.panels import Panels, product

_COSTLY = 8
"""Nanoseconds for a kernel value that is worth keeping. A cheaper one is computed again
about as fast as it is gathered from a matrix that is larger than the cache."""


@dataclass(frozen=True)
class Space:
    """The training samples, through their kernel and perhaps as explicit features."""

    X: Items  # Less `shift`.
    shift: Floats | None  # Set for dense rows under the linear kernel.
    gram: Gram
    Z: Matrix | None  # X itself under the linear kernel, or a factor's G.
    factor: KernelFactor | None = None

    @property
    def width(self) -> float:
        """The number of explicit features, or infinity if there are none."""
        return np.inf if self.Z is None else self.Z.shape[1]

    def held(self, team: Team, deadline: Deadline) -> Gram:
        """The kernel for a solver that reads it many times: in memory, if that pays."""
        n = self.gram.shape[0]
        if self.gram.cost > _COSTLY and memory_budget(8 * n * n) >= 8 * n * n:
            with abandoned_at(deadline):
                return stored(self.gram, self.gram.toarray(team))
        return self.gram

    def features(self, rows: Indices) -> Matrix:
        """Z[rows], for sorted and distinct rows, without a copy if they are all of Z."""
        assert self.Z is not None
        return self.Z if len(rows) == self.Z.shape[0] else self.Z[rows]

    def combine(self, rows: Indices, A: Floats, team: Team) -> Floats:
        """K[:, rows] A."""
        if self.Z is None:
            return self.gram.combine(rows, A, np.arange(self.gram.shape[0]), team)
        (Z,) = drop_unused_columns(self.Z)
        return product(Z, product(Z[rows].T, A))

    def multiplier(self, rows: Indices, team: Team) -> Callable[[Floats], Floats]:
        """V -> K V on those rows, for many calls. It keeps a triangle if there is room."""
        n = len(rows)
        if self.Z is not None:
            (Z,) = drop_unused_columns(self.features(rows))
            return lambda V: product(Z, product(Z.T, V))
        if memory_budget(4 * n * n) < 4 * n * n:
            return lambda V: self.gram.combine(rows, V, rows, team)
        return Panels(
            n, lambda part: self.gram.block(rows[part], rows[: part.stop]), team
        ).times

    def centre_factor(self, weights: Floats) -> Floats:
        """Centre a factor in place, which spares a copy. Returns what was subtracted."""
        assert self.Z is not None
        if not self.factor:
            return np.zeros(self.Z.shape[1])
        means = weights @ self.Z / weights.sum()
        np.subtract(self.Z, means, out=self.Z)
        return means

    def gap(self, on_features: float) -> float:
        """No bound is known if time ran out before the features were complete."""
        complete = not self.factor or self.factor.outcome.converged
        return on_features if complete else np.inf
