"""The solutions of a linear model for several alphas, from any solver."""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ...solvers.stopping import Outcome


@dataclass(frozen=True)
class LinearPath:
    """Each array has an entry for each alpha. Objectives are means over the samples."""

    columns: Indices
    W: Floats  # A row on `columns` for each output.
    intercepts: Floats
    objectives: Floats
    gaps: Floats
    steps: Indices
    outcome: Outcome

    def take(self, places: Indices) -> "LinearPath":
        by_alpha = "W", "intercepts", "objectives", "gaps", "steps"
        return replace(self, **{name: getattr(self, name)[places] for name in by_alpha})

    def coefficients(self, n_features: int, at: int | slice = slice(None)) -> Floats:
        W = self.W[at]
        whole = np.zeros((*W.shape[:-1], n_features))
        whole[..., self.columns] = W
        return whole
