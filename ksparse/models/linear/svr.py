"""Linear support vector regression for many samples or many features."""

from __future__ import annotations

from typing import Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.estimator import Regressor
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_real_target
from ..._core.threads import team_of
from ..._core.validation import check_matrix, check_sample_weight
from ...solvers.hinge.linear_svm import solve_tube
from ...solvers.hinge.margins import row_norms
from ...solvers.hinge.samples import Samples
from ..common.convergence import check_limits
from ..common.linear_model import LinearModel
from ..common.margins import draw_seed, report, require_coefficients, with_constant

_LOSSES = "epsilon_insensitive", "squared_epsilon_insensitive"


@public_fields()
class LinearSVR(LinearModel, Regressor):
    """Minimise |w|^2 / 2 + C sum_i weight_i max(0, |y_i - <w, x_i>| - epsilon), as LIBLINEAR does.

    The intercept is the weight of a constant feature, `intercept_scaling`, and is penalised
    with the rest. Use `SVR(kernel="linear")` for a free one.

    Parameters
    ----------
    epsilon : float
        Half the width of the tube in which errors cost nothing, in the units of y.
    tol : float
        In the dual, the span of the projected gradients, relative to the mean size of y
        beyond the tube. In the primal, the duality gap relative to the objective at w = 0.
    C : float
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}
        The second squares each term of the sum.
    fit_intercept : bool
    intercept_scaling : float
        The constant feature. A larger one penalises the intercept less.
    dual : bool or "auto"
        Coordinate descent on the dual, or else Newton's method on the primal, which only
        the squared loss has. "auto" takes that on more rows than columns.
    max_iter : int
        The most Newton steps, or visits to samples in passes over them all.
    max_time : float
        Seconds. The closing pass is the copy of X, the last step, and the gap.
    random_state : int or Generator
        For the order of the visits.
    verbose : bool
        Show progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,), or 0.0 without `fit_intercept`
    objective_, dual_gap_ : float
        The final objective, and a bound on how far that is above its minimum.
    n_iter_ : int

    References
    ----------
    Ho and Lin (2012), Large-scale linear support vector regression, J. Mach. Learn. Res. 13.

    Examples
    --------
    >>> from ksparse import LinearSVR
    >>> LinearSVR(C=100).fit([[0], [1], [2], [3]], [0, 2, 4, 60]).predict([[1]]).round(2)
    array([2.])
    """

    _: KW_ONLY
    epsilon: float = 0.0
    tol: float = 1e-4
    C: float = 1.0
    loss: str = "epsilon_insensitive"
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    dual: bool | str = "auto"
    max_iter: int = 1000
    max_time: float | None = None
    random_state: Seed = None
    verbose: bool | int = 0

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        squared = check_choice("loss", self.loss, _LOSSES) == _LOSSES[1]
        is_auto = isinstance(self.dual, str) and check_choice(
            "dual", self.dual, ("auto",)
        )
        check_flags(fit_intercept=self.fit_intercept, dual=bool(is_auto) or self.dual)
        C, constant = check_real("C", self.C, above=0), 0.0
        if self.fit_intercept:
            constant = check_real("intercept_scaling", self.intercept_scaling, above=0)
        epsilon = check_real("epsilon", self.epsilon, at_least=0)
        given, X = X, check_matrix(X)
        self._record_features(given, X)
        (n, d), seed = X.shape, draw_seed(self.random_state)
        y, weights = check_real_target(y, n), check_sample_weight(sample_weight, n)
        if not (largest := np.abs(y).max()) < 1e140 or 0 < largest < 1e-140:
            raise ValueError("y is too large or too small to square: scale y")
        require_coefficients(X, 1)
        rows = np.flatnonzero(weights)
        Z = with_constant(X, rows, constant)
        tube = Samples(Z, y[rows], C * weights[rows], squared, epsilon)
        norms = row_norms(Z)
        in_primal = squared and (n >= d if is_auto else not self.dual)
        # Woken by one long sum, the threads of BLAS would poll beside the whole descent.
        with (
            team_of(1),
            limits.reporting(type(self).__name__, 1, self.verbose) as limits,
        ):
            fit = solve_tube(tube, norms, in_primal, limits, seed)
            limits.progress.advance()
        self.coef_ = fit.w[:d]
        self.intercept_ = constant * fit.w[d:] if constant else 0.0
        report(self, [fit])
        return self

    def predict(self, X: SamplesLike) -> Floats:
        return self._scores(X)
