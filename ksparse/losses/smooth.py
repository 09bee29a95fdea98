"""Losses with a Lipschitz derivative."""

import numpy as np
from scipy.special import expit

from .._core.aliases import Array, Floats
from .._core.arguments import check_real
from .._core.stored import public
from .base import Loss, as_probabilities, balanced, laplacians, within


def _x_log_x(p: Floats) -> Floats:
    return p * np.log(np.maximum(p, 1e-300))


def _x_log_x_below_one(shortfall: Floats) -> Floats:
    """At 1 - shortfall, so that a tiny shortfall keeps its digits."""
    return (1 - shortfall) * np.log1p(-np.minimum(shortfall, 1 - 1e-16))


@public("losses")
class Square(Loss):
    """The square loss, (y - z)^2 / 2.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import Square
    >>> print(Square().value(np.zeros(2), np.array([1.0, 3.0])))
    [0.5 4.5]
    """

    def value(self, y: Array, z: Floats) -> Floats:
        return np.square(np.subtract(y, z)) / 2

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.subtract(z, y)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.multiply(u, y) + np.square(u) / 2

    def _compiled(self) -> tuple[str, float] | None:
        return ("square", np.inf) if self._inherits(Square) else None

    @property
    def _by_residual(self) -> bool:
        return self._inherits(Square)


@public("losses")
class Logistic(Loss):
    """The logistic loss, log(1 + exp(-y z)), for y of -1 or 1.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd
    edition, Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import Logistic
    >>> print(Logistic().value(np.ones(2), np.array([0.0, 2.0])).round(3))
    [0.693 0.127]
    """

    target = "sign"

    def value(self, y: Array, z: Floats) -> Floats:
        margin = np.multiply(y, z)
        return np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.multiply(y, -expit(-np.multiply(y, z)))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        p = -np.multiply(y, u)
        inside, p = within(p, 0, 1), np.clip(p, 0, 1)
        return np.where(inside, _x_log_x(p) + _x_log_x_below_one(p), np.inf)

    def _compiled(self) -> tuple[str, float] | None:
        return ("logistic", 0) if self._inherits(Logistic) else None


@public("losses")
class Softmax(Loss):
    """The multinomial log loss, log(sum_k exp(z_k)) - z_y.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd
    edition, Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import Softmax
    >>> print(Softmax().value(np.array([0]), np.zeros((1, 3))).round(3))
    [1.099]
    """

    target = "class"

    def value(self, y: Array, z: Floats) -> Floats:
        z = np.asarray(z, float)
        rows, best = np.arange(len(z)), z.argmax(axis=1)
        shifted = z - z[rows, best, None]
        others = np.exp(shifted)
        others[rows, best] = 0  # So that a tiny loss keeps its digits.
        return np.log1p(others.sum(axis=1)) - shifted[rows, y]

    def derivative(self, y: Array, z: Floats) -> Floats:
        z = np.asarray(z, float)
        P = np.exp(z - z.max(axis=1, keepdims=True))
        P /= P.sum(axis=1, keepdims=True)
        return balanced(y, P)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        P, inside = as_probabilities(y, u)
        terms, right = _x_log_x(np.maximum(P, 0)), (np.arange(len(P)), y)
        terms[right] = _x_log_x_below_one(np.clip(-np.asarray(u, float)[right], 0, 1))
        return np.where(inside, terms.sum(axis=1), np.inf)

    def _hessians(self, y: Array, slopes: Floats, width: float) -> Floats | None:
        if not self._inherits(Softmax):
            return None
        P = as_probabilities(y, slopes)[0].clip(0)
        return laplacians(P[:, :, None] * P[:, None])

    def _compiled(self) -> tuple[str, float] | None:
        return ("softmax", 0) if self._inherits(Softmax) else None


@public("losses")
class Huber(Loss):
    """Huber's loss: (y - z)^2 / 2 within `delta` of y, and linear beyond.

    Parameters
    ----------
    delta : float
        Where errors start to count as outliers, in y's units.

    References
    ----------
    Huber (1964), Robust estimation of a location parameter, Ann. Math. Stat. 35(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import Huber
    >>> print(Huber(1).value(np.zeros(2), np.array([1.0, 3.0])))
    [0.5 2.5]
    """

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = delta

    @property
    def _delta(self) -> float:
        return check_real("delta", self.delta, above=0)

    def value(self, y: Array, z: Floats) -> Floats:
        slope = self.derivative(y, z)
        return slope * (np.subtract(z, y) - slope / 2)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.clip(np.subtract(z, y), -self._delta, self._delta)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.where(
            within(u, -self._delta, self._delta), Square().conjugate(y, u), np.inf
        )

    def _compiled(self) -> tuple[str, float] | None:
        return ("huber", self._delta) if self._inherits(Huber) else None

    @property
    def _by_residual(self) -> bool:
        return self._inherits(Huber)


@public("losses")
class SquaredHinge(Loss):
    """The squared hinge, max(0, 1 - y z)^2, for y of -1 or 1.

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008), LIBLINEAR: a library for large linear
    classification, J. Mach. Learn. Res. 9.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import SquaredHinge
    >>> print(SquaredHinge().value(np.ones(2), np.array([-1.0, 2.0])))
    [4. 0.]
    """

    target = "sign"

    def value(self, y: Array, z: Floats) -> Floats:
        return np.maximum(0, 1 - np.multiply(y, z)) ** 2

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.multiply(y, -2 * np.maximum(0, 1 - np.multiply(y, z)))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        size = -np.multiply(y, u)
        return np.where(within(size, 0, np.inf), size**2 / 4 - size, np.inf)

    def _compiled(self) -> tuple[str, float] | None:
        return ("squared_hinge", 0) if self._inherits(SquaredHinge) else None
