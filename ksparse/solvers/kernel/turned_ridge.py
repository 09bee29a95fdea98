"""Ridge regression on features whose products would lose alpha in rounding.

Large offsets and uneven scales do that. On turned axes the columns are far from parallel,
so a Cholesky factor keeps their digits, and there are no more of them than rows.
"""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Matrix
from ..._core.threads import Team
from ..linalg.panels import product
from ..linalg.rotation import Rotation, dense
from .ridge import PrimalRidge, RidgeFit, rounding_of

_EPSILON = float(np.finfo(float).eps)
_NOISE = 100  # Rounding errors. A shorter turned column may hold nothing else.


class TurnedRidge(PrimalRidge):
    """Its fits have coefficients for the columns as they were given."""

    def __init__(
        self, Z: Matrix, origin: Floats, weights: Floats, intercept: bool, team: Team
    ) -> None:
        Z = dense(Z)
        shift = weights / weights.sum() @ Z if intercept else -origin
        Z, self._centre = Z - shift, shift + origin
        self._rotation = Rotation(Z, True, np.sqrt(weights))
        turned = self._rotation.turned
        super().__init__(
            turned, np.zeros(turned.shape[1]), weights, intercept, team, intercept
        )
        self._given_lengths = np.sqrt(np.einsum("i,ij,ij->j", weights, Z, Z))

    @property
    def has_full_rank(self) -> bool:
        axes = self._rotation.back(np.eye(self.size))
        noise = _EPSILON * (self._given_lengths @ np.abs(axes))
        return bool((self.lengths > _NOISE * noise).all())

    def solve(self, alpha: float, Y: Floats) -> RidgeFit:
        fit = super().solve(alpha, Y)
        W = self._rotation.back(fit.coefficients)
        # The turn has rounded the features, which moves the scores by up to this much.
        blur = _EPSILON * (self._given_lengths @ np.abs(W))
        gaps = fit.gaps + rounding_of(fit.objectives, blur)
        b = fit.intercepts - self._centre @ W
        return replace(fit, coefficients=W, intercepts=b, gaps=gaps)

    def dual_coefficients(self, alpha: float, fit: RidgeFit) -> Floats:
        if alpha:
            return super().dual_coefficients(alpha, fit)
        V = self._solve(0.0, self._rotation.forth(fit.coefficients))
        return self.weights[:, None] * product(self.Z, V)
