"""Losses for counts and other non-negative targets. The public ones model the log of the mean."""

import numpy as np
from scipy.special import xlogy

from .._core.aliases import Array, Floats
from .._core.arguments import check_real
from .._core.stored import public
from .base import SLACK, Loss

_BISECTIONS = 36  # For a conjugate, whose error is the square of its maximiser's.


def _integral(rate: float, d: Floats) -> Floats:
    """Of exp(rate t), from 0 to d."""
    return np.expm1(rate * d) / rate if rate else d


@public("losses")
class Tweedie(Loss):
    """Half the deviance of a Tweedie distribution with the mean exp(z).

    The variance is the mean to the given power. The loss is 0 where exp(z) is y.

    Parameters
    ----------
    power : float, default=1.5
        From 1 to 2, where the loss is convex in z. 1 is `Poisson`. 2 is the Gamma
        distribution, for positive amounts. Between them, y may be 0 or positive, as the
        total of a random number of claims is.

    References
    ----------
    Jørgensen (1987), Exponential dispersion models, J. R. Stat. Soc. B 49(2).

    Examples
    --------
    >>> from ksparse.losses import Tweedie
    >>> Tweedie(2).value([1.0], [0.0])
    array([0.])
    """

    _log_link = True

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    @property
    def _rates(self) -> tuple[float, float]:
        """Of the loss's two exponentials."""
        power = check_real("power", self.power, at_least=1, at_most=2)
        return 2 - power, 1 - power

    def _check_target(self, y: Floats) -> None:
        is_gamma = not self._rates[0]
        if (bad := y <= 0 if is_gamma else y < 0).any():
            wanted = "positive for the Gamma" if is_gamma else "at least 0 for this"
            raise ValueError(f"y must be {wanted} loss, and it holds {y[bad][0]:g}")

    def _compiled(self) -> tuple[str, float] | None:
        return ("tweedie", 2 - self._rates[0]) if self._inherits(Tweedie) else None

    def value(self, y: Array, z: Floats) -> Floats:
        (a, b), present = self._rates, np.asarray(y) > 0
        usable = np.where(present, y, 1)
        d = z - np.log(usable)
        absent = np.exp(a * d) / (a or 1)
        return np.where(
            present, usable**a * (_integral(a, d) - _integral(b, d)), absent
        )

    def derivative(self, y: Array, z: Floats) -> Floats:
        a, b = self._rates
        falling = np.exp(np.multiply(b, z) * (np.asarray(y) > 0))
        return np.exp(np.multiply(a, z)) - y * falling

    def conjugate(self, y: Array, u: Floats) -> Floats:
        (a, b), (y, u) = self._rates, np.broadcast_arrays(y, u)
        if not b:
            mean = np.maximum(y + u, 0)
            inside = y + u >= -SLACK * (1 + y)
            return np.where(inside, xlogy(mean, mean) - xlogy(y, y) - u, np.inf)
        if not a:
            rest = np.maximum(1 - u, 0)
            return np.where(
                u <= 1 + SLACK, u * np.log(y) + u + xlogy(rest, rest), np.inf
            )
        usable, mean = np.where(y > 0, y, 1), np.maximum(u, 0)
        z = np.log(usable) + self._maximiser(u / usable**a)
        absent = np.where(u >= -SLACK, (xlogy(mean, mean) - mean) / a, np.inf)
        return np.where(y > 0, u * z - self.value(usable, z), absent)

    def _maximiser(self, v: Floats) -> Floats:
        """The d at which exp(a d) - exp(b d) is v. It lies between 0 and a bound."""
        a, b = self._rates
        width = np.log1p(np.abs(v)) / np.where(v > 0, a, b) / 2
        d = width
        for _ in range(_BISECTIONS):
            width = np.abs(width) / 2
            d = d - np.copysign(width, np.exp(a * d) - np.exp(b * d) - v)
        return d


@public("losses")
class Poisson(Tweedie):
    """Half the Poisson deviance, exp(z) - y z + y log y - y, for counts or rates.

    Pass the log of each sample's exposure as the model's `offset`.

    Examples
    --------
    >>> from ksparse.losses import Poisson
    >>> Poisson().value([0.0, 1.0], [0.0, 0.0])
    array([1., 0.])
    """

    power = 1.0

    def __init__(self) -> None:
        pass


class AdditivePoisson(Loss):
    """Half the Poisson deviance for the mean z + background, as in photon counting.

    Below a mean of `floor` it goes on as a parabola, so that a solver may step there.
    """

    def __init__(self, background: float, floor: float) -> None:
        self.background, self.floor = background, floor

    def _stiffness(self, y: Array) -> Floats:
        return np.maximum(y, 1) / self.floor**2

    def value(self, y: Array, z: Floats) -> Floats:
        mean = np.maximum(z + self.background, self.floor)
        below = z + self.background - mean
        slope = 1 - y / mean + self._stiffness(y) * below / 2
        return mean - y + xlogy(y, y / mean) + slope * below

    def derivative(self, y: Array, z: Floats) -> Floats:
        mean = np.maximum(z + self.background, self.floor)
        return 1 - y / mean + self._stiffness(y) * (z + self.background - mean)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        below = np.minimum(u - 1 + y / self.floor, 0) / self._stiffness(y)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = np.where(y > 0, y / np.maximum(1 - u, 0), 0)
            z = np.maximum(mean, self.floor) + below - self.background
            inside = np.isfinite(mean) & (u <= 1 + SLACK)
            return np.where(inside, u * z - self.value(y, z), np.inf)
