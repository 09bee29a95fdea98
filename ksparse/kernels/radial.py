"""Kernels that fall with the distance itself, and suit rougher functions than the Gaussian."""

import math
from typing import Any

import numpy as np

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_real
from .._core.parameters import public_fields
from .compiled import Source
from .gram import refuse_overflow
from .vector import Radial

ORDERS = (0.5, 1.5, 2.5)


class _Kinked(Radial):
    def _source(self, a: Matrix, b: Matrix) -> Source:
        source = super()._source(a, b)
        # An infinite coordinate would be at a distance of NaN from itself.
        refuse_overflow(np.asarray(source.rounding(False)))
        return source

    def _to_few(self, A: Matrix, X: Matrix) -> Floats | None:
        return None


@public_fields("kernels")
class Matern(_Kinked):
    """The Matern kernel, of the Euclidean distance.

    With r = sqrt(2 nu) gamma |a - b|, it is exp(-r) times 1, 1 + r, or 1 + r + r^2 / 3.

    Parameters
    ----------
    nu : {0.5, 1.5, 2.5}, default=1.5
        The order. A higher one gives smoother functions.
    gamma : float, "scale" or "auto", default="scale"
        One over the length scale. "auto" is 1 / n_features. "scale" is one over the root of
        n_features times the variance of the training entries. `fit` turns it into a number.

    References
    ----------
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, section 4.2.

    Examples
    --------
    >>> from ksparse.kernels import Matern
    >>> Matern(0.5, 0.2)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    _FORM = "matern"

    nu: float = 1.5
    gamma: float | str = "scale"

    def _scale_for(self, n_features: int, variance: float) -> float:
        return 1 / math.sqrt(n_features * variance)

    def _arguments(self) -> dict[str, Any]:
        if (nu := check_real("nu", self.nu, at_most=math.inf)) not in ORDERS:
            raise ValueError(
                f"nu must be one of {ORDERS}, got {self.nu!r}. Gaussian is the limit of high orders"
            )
        gamma = super()._arguments()["gamma"]
        return {"gamma": math.sqrt(2 * nu) * gamma, "degree": int(nu)}


@public_fields("kernels")
class Laplacian(_Kinked):
    """k(a, b) = exp(-gamma times the sum over j of |a_j - b_j|), as in scikit-learn.

    It suits targets with steps along the columns.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        "auto" is 1 / n_features, and "scale" is that over the standard deviation of the
        training entries. `fit` turns it into a number.

    Examples
    --------
    >>> from ksparse.kernels import Laplacian
    >>> Laplacian(1 / 7)([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    _FORM = "laplacian"

    gamma: float | str = "scale"

    def _scale_for(self, n_features: int, variance: float) -> float:
        return 1 / (n_features * math.sqrt(variance))
