"""Support vector regression."""

import math
from typing import Any, Self

from ..._core.aliases import Floats
from ..._core.arguments import check_real
from ..._core.blockwise import blockwise
from ..._core.estimator import Regressor
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_real_target
from .base import SingleMachineSVM
from .formulations import Formulation, NuRegression, Regression


class SVMRegressor(SingleMachineSVM, Regressor):
    _noise_scale: float | None  # Of LIBSVM's Laplace model of the residuals.
    _TARGETS = "real"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, y, sample_weight)
        return self

    def _target(self, y: Any, n_samples: int) -> Floats:
        self._noise_scale = None
        return check_real_target(y, n_samples)

    @blockwise
    def predict(self, X: Any) -> Floats:
        return self._evaluate(X)[:, 0]


@public_fields()
class SVR(SVMRegressor):
    """Minimise |w|^2 / 2 + C sum_i weight_i max(0, |y_i - f(x_i)| - epsilon).

    `max_time` limits the fit's seconds, but for a closing pass that prepares the kernel
    and finds the intercept from a few rows. The other parameters and the attributes are
    those of `SVC`.
    """

    _: KW_ONLY
    C: float = 1.0
    epsilon: float = 0.1
    rank: int | None = None
    random_state: Any = None

    def _formulation(self) -> Formulation:
        return Regression(
            check_real("C", self.C, above=0, at_most=math.inf),
            check_real("epsilon", self.epsilon, at_least=0),
        )


@public_fields()
class NuSVR(SVMRegressor):
    """`SVR`'s objective plus C nu W epsilon, minimised over epsilon too.

    W is the total weight, and at most a share `nu` of it lies outside the tube.
    `max_time` limits the fit's seconds, but for a closing pass that prepares the kernel
    and finds the intercept from a few rows. The other parameters and the attributes are
    those of `SVC`, but for `rank`.
    """

    _: KW_ONLY
    nu: float = 0.5
    C: float = 1.0

    def _formulation(self) -> Formulation:
        return NuRegression(
            check_real("C", self.C, above=0),
            check_real("nu", self.nu, above=0, at_most=1),
        )
