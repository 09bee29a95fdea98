"""The training samples in a kernel's feature space, as the solvers read them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Items, Matrix
from ..._core.columns import drop_unused_columns
from ..._core.machine import memory_budget
from ..._core.threads import Team
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ...solvers.linalg.incomplete_cholesky import Factor
from ...solvers.linalg.panels import Panels
from ..common.kernel_model import looks_definite

_COSTLY = 8  # Nanoseconds for a kernel value that is worth keeping.


def require_definite(gram: Gram, rows: Indices, what: str) -> None:
    if not looks_definite(gram, rows):
        raise ValueError(
            f"the kernel is indefinite, and {what} needs a positive semi-definite one"
        )


@dataclass(frozen=True)
class Space:
    """The training samples, through their kernel and perhaps as explicit features."""

    X: Items  # Less `shift`.
    shift: Floats | None  # Set for dense rows under the linear kernel.
    gram: Gram
    Z: Matrix | None  # X itself under the linear kernel, or a factor's G.
    factor: Factor | None = None

    def held(self, team: Team) -> Gram:
        """The kernel for a solver that reads it many times: in memory, if that pays."""
        n = self.gram.shape[0]
        if self.gram.cost <= _COSTLY or memory_budget(8 * n * n) < 8 * n * n:
            return self.gram
        return stored(self.gram, self.gram.toarray(team))

    def multiplier(self, team: Team) -> Callable[[Floats], Floats]:
        """V -> K V, for many calls. It keeps a triangle of K if there is room."""
        Z, rows = self.Z, np.arange(n := self.gram.shape[0])
        if Z is not None:
            (Z,) = drop_unused_columns(Z)
            return lambda V: Z @ (Z.T @ V)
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
        return on_features if not self.factor or self.factor.finished else np.inf
