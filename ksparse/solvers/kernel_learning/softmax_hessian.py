"""The Hessian of a joint softmax, which is too large to form."""

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline
from ..._core.threads import checkpoint
from ..linalg.conjugate_gradients import conjugate_gradients
from ..linalg.definite import Cholesky
from .dag_newton import Descendants
from .hkl_losses import JointLoss, LossPoint
from .node_set import NodeSet

_ACCURACY, _MOST_STEPS = 0.03, 60  # Of conjugate gradients on one Newton system.


class SoftmaxHessian:
    """Its products take two passes. The classes' mean Hessian is the preconditioner."""

    def __init__(self, W: NodeSet, loss: JointLoss, point: LossPoint) -> None:
        self._W, self._weights, self._P = W, loss.weights, loss.probabilities(point)
        self._intercepts = np.linalg.inv(loss.among_intercepts(self._P))
        self._mean = W.gram(point.curvature, False)
        self.diagonal = self._mean.diagonal().repeat(W.n_outputs)

    def _bent(self, Z: Floats) -> Floats:
        moved = self._P * Z
        return (moved - self._P * moved.sum(axis=0)) * self._weights

    def times(self, w: Floats) -> Floats:
        checkpoint()
        R = self._bent(self._W.scores(w))
        return self._W.correlations(
            R - self._bent((self._intercepts @ R.sum(axis=1))[:, None])
        )

    def solve(self, shift: Floats, groups: Descendants, u: Floats, b: Floats) -> Floats:
        """As `TallHessian.solve`, but roughly."""
        k = self._W.n_outputs
        factor = Cholesky(self._mean + np.diag(shift[::k]), forgiving=True)

        def times(X: Floats) -> Floats:
            return (self.times(X[:, 0]) + groups.bend(shift, u, X[:, 0]))[:, None]

        def inverse(R: Floats) -> Floats:
            return factor.solve(R.reshape(-1, k)).reshape(-1, 1)

        return conjugate_gradients(
            times, b[:, None], inverse, _ACCURACY, _MOST_STEPS, Deadline()
        )[:, 0]
