"""Piecewise-linear losses."""

import numpy as np

from .._core.aliases import Array, Floats
from .._core.arguments import check_real
from .._core.stored import public
from .base import SLACK, Loss, as_probabilities, balanced, laplacians, within


@public("losses")
class Hinge(Loss):
    """The hinge loss, max(0, 1 - y z), for y of -1 or 1.

    References
    ----------
    Cortes and Vapnik (1995), Support-vector networks, Machine Learning 20(3).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import Hinge
    >>> print(Hinge().value(np.ones(2), np.array([-1.0, 2.0])))
    [2. 0.]
    """

    smooth, target = False, "sign"

    def value(self, y: Array, z: Floats) -> Floats:
        return np.maximum(0, 1 - np.multiply(y, z))

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.multiply(y, -1.0 * (np.multiply(y, z) < 1))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.where(within(np.multiply(y, u), -1, 0), np.multiply(y, u), np.inf)

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        return y * np.clip(y * u + (y * z - 1) / width, -1, 0)


@public("losses")
class EpsilonInsensitive(Loss):
    """The loss of support vector regression, max(0, |y - z| - epsilon).

    Parameters
    ----------
    epsilon : float
        The half-width of the tube. 0 gives the absolute error.

    References
    ----------
    Smola and Schölkopf (2004), A tutorial on support vector regression, Statistics and
    Computing 14(3).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import EpsilonInsensitive
    >>> print(EpsilonInsensitive(1).value(np.zeros(2), np.array([1.0, 3.0])))
    [0. 2.]
    """

    smooth = False

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon

    @property
    def _epsilon(self) -> float:
        return check_real("epsilon", self.epsilon, at_least=0)

    def value(self, y: Array, z: Floats) -> Floats:
        return np.maximum(0, np.abs(np.subtract(z, y)) - self._epsilon)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.sign(np.subtract(z, y)) * (self.value(y, z) > 0)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.where(
            within(u, -1, 1), np.multiply(u, y) + self._epsilon * np.abs(u), np.inf
        )

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        moved, tube = u + (z - y) / width, self._epsilon / width
        return np.clip(moved - np.clip(moved, -tube, tube), -1, 1)

    @property
    def _by_residual(self) -> bool:
        return self._inherits(EpsilonInsensitive)


@public("losses")
class Quantile(Loss):
    """The pinball loss, whose minimiser is that quantile of y.

    It is quantile * (y - z) where z is below y, and (1 - quantile) * (z - y) above.

    Parameters
    ----------
    quantile : float, default=0.5
        Strictly between 0 and 1.

    References
    ----------
    Koenker and Bassett (1978), Regression quantiles, Econometrica 46(1).

    Examples
    --------
    >>> from ksparse.losses import Quantile
    >>> Quantile(0.75).value([1.0, -1.0], [0.0, 0.0])
    array([0.75, 0.25])
    """

    smooth = False

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = quantile

    @property
    def _slopes(self) -> tuple[float, float]:
        quantile = check_real("quantile", self.quantile, above=0, below=1)
        return -quantile, 1 - quantile

    def value(self, y: Array, z: Floats) -> Floats:
        return self.derivative(y, z) * np.subtract(z, y)

    def derivative(self, y: Array, z: Floats) -> Floats:
        low, high = self._slopes
        return np.where(np.less(z, y), low, np.where(np.greater(z, y), high, 0.0))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.where(within(u, *self._slopes), np.multiply(u, y), np.inf)

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        return np.clip(u + (z - y) / width, *self._slopes)

    @property
    def _by_residual(self) -> bool:
        return self._inherits(Quantile)


def _violations(y: Array, z: Floats) -> Floats:
    """1 + z_k - z_y for the wrong classes k, and 0 for the right one."""
    z, rows = np.asarray(z, float), np.arange(len(z))
    excess = 1 + z - z[rows, y, None]
    excess[rows, y] = 0
    return excess


@public("losses")
class WestonWatkins(Loss):
    """The sum over the wrong classes k of max(0, 1 + z_k - z_y).

    References
    ----------
    Weston and Watkins (1999), Support vector machines for multi-class pattern recognition,
    ESANN.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import WestonWatkins
    >>> print(WestonWatkins().value(np.array([0]), np.array([[0.0, 1.0, 2.0]])))
    [5.]
    """

    smooth, target = False, "class"

    def value(self, y: Array, z: Floats) -> Floats:
        return np.maximum(0, _violations(y, z)).sum(axis=1)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return balanced(y, 1.0 * (_violations(y, z) > 0))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        u, rows = np.asarray(u, float), np.arange(len(u))
        inside = within(u, 0, 1)
        inside[rows, y] = np.abs(u.sum(axis=1)) <= SLACK * u.shape[1]
        return np.where(inside.all(axis=1), u[rows, y], np.inf)

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        # Distances count the wrong classes only, which makes the set a box.
        return balanced(y, np.clip(u + _violations(y, z) / width, 0, 1))

    def _hessians(self, y: Array, slopes: Floats, width: float) -> Floats | None:
        if not self._inherits(WestonWatkins):
            return None
        links = np.zeros((*slopes.shape, slopes.shape[1]))
        links[np.arange(len(y)), y] = ((slopes > 0) & (slopes < 1)) / width
        return laplacians(links + links.swapaxes(1, 2))


@public("losses")
class CrammerSinger(Loss):
    """The largest over the wrong classes k of max(0, 1 + z_k - z_y).

    References
    ----------
    Crammer and Singer (2001), On the algorithmic implementation of multiclass kernel-based
    vector machines, J. Mach. Learn. Res. 2.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.losses import CrammerSinger
    >>> print(CrammerSinger().value(np.array([0]), np.array([[0.0, 1.0, 2.0]])))
    [3.]
    """

    smooth, target = False, "class"

    def value(self, y: Array, z: Floats) -> Floats:
        return _violations(y, z).max(axis=1)

    def derivative(self, y: Array, z: Floats) -> Floats:
        worst = _violations(y, z).argmax(axis=1)
        return balanced(y, 1.0 * (worst[:, None] == np.arange(np.shape(z)[1])))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        P, inside = as_probabilities(y, u)
        return np.where(inside, P[np.arange(len(P)), y] - 1, np.inf)

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        moved = as_probabilities(y, u)[0] + _violations(y, z) / width
        moved -= moved.max(axis=1, keepdims=True)
        # Project each row on the simplex.
        sums = np.sort(moved, axis=1)[:, ::-1].cumsum(axis=1)
        levels = ((sums - 1) / np.arange(1, moved.shape[1] + 1)).max(axis=1)
        return balanced(y, np.maximum(moved - levels[:, None], 0))

    def _hessians(self, y: Array, slopes: Floats, width: float) -> Floats | None:
        if not self._inherits(CrammerSinger):
            return None
        tied = as_probabilities(y, slopes)[0] > 0
        tied[np.arange(len(y)), y] = slopes[np.arange(len(y)), y] > SLACK - 1
        shares = tied / (width * tied.sum(axis=1, keepdims=True))
        return laplacians(shares[:, :, None] * tied[:, None])
