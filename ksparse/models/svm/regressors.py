"""Support vector regression."""

from __future__ import annotations

import math
from typing import Any, Self

from ..._core.aliases import ArrayLike, Floats, SamplesLike, Seed, TargetsLike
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

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        self._fit(X, y, sample_weight)
        return self

    def _target(self, y: Any, n_samples: int) -> Floats:
        self._noise_scale = None
        return check_real_target(y, n_samples)

    @blockwise
    def predict(self, X: SamplesLike) -> Floats:
        return self._evaluate(X)[:, 0]


@public_fields()
class SVR(SVMRegressor):
    """Support vector regression.

    Minimise |w|^2 / 2 + C sum_i weight_i max(0, |y_i - f(x_i)| - epsilon).

    The rest is as in `SVC`.

    Parameters
    ----------
    C
        The cost of an error beyond the tube.
    epsilon : float
        The half-width of the tube within which errors are free, in y's units.
    random_state
        Seeds the centres of `rank`.
    max_time
        Seconds for the fit. The closing pass prepares the kernel, and finds the intercept
        from a few rows.

    Attributes
    ----------
    support_
        The rows of X that are support vectors.
    support_vectors_
    n_support_ : ndarray of shape (1,)
        How many there are.
    dual_coef_ : ndarray of shape (1, n_support)
        Their signed coefficients.
    coef_ : ndarray of shape (1, n_features)
        w, under the linear kernel.
    intercept_ : ndarray of shape (1,)
        The constant term.
    kernel_, fit_status_, shape_fit_
    objective_
        The final objective.
    dual_gap_
    n_iter_ : int
        The solver's steps.

    References
    ----------
    Smola and Schölkopf (2004), A tutorial on support vector regression, Statistics and
    Computing 14(3).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    _: KW_ONLY
    C: float = 1.0
    epsilon: float = 0.1
    rank: int | None = None
    random_state: Seed = None

    def _formulation(self) -> Formulation:
        return Regression(
            check_real("C", self.C, above=0, at_most=math.inf),
            check_real("epsilon", self.epsilon, at_least=0),
        )


@public_fields()
class NuSVR(SVMRegressor):
    """Support vector regression that finds its own tube.

    It minimises `SVR`'s objective plus C nu W epsilon, over epsilon too. W is the total
    weight.

    The rest is as in `SVR`.

    Parameters
    ----------
    nu : float
        At most this share of W lies outside the tube.

    References
    ----------
    Schölkopf, Smola, Williamson and Bartlett (2000), New support vector algorithms, Neural
    Computation 12(5).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.NuSVR().fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    _: KW_ONLY
    nu: float = 0.5
    C: float = 1.0

    def _formulation(self) -> Formulation:
        return NuRegression(
            check_real("C", self.C, above=0),
            check_real("nu", self.nu, above=0, at_most=1),
        )
