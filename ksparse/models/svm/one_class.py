"""The one-class SVM."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, ArrayLike, Floats, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_real
from ..._core.blockwise import blockwise
from ..._core.parameters import KW_ONLY, public_fields
from .base import SingleMachineSVM
from .formulations import Formulation, OneClass


@public_fields()
class OneClassSVM(SingleMachineSVM):
    """The region that holds most of the samples, for finding outliers.

    Minimise |w|^2 / 2 - nu W rho + sum_i weight_i max(0, rho - <w, phi(x_i)>), where W is
    the total weight.

    The rest is as in `SVR`.

    Parameters
    ----------
    nu : float
        At most this share of W lies outside the boundary.
    max_time
        Seconds for the fit. The closing pass prepares the kernel, and finds rho from a few
        rows.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The level rho, set just low enough for the training rows on the boundary to count
        as inside.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_
    kernel_, fit_status_, shape_fit_, objective_, dual_gap_, n_iter_

    References
    ----------
    Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001), Estimating the support of a
    high-dimensional distribution, Neural Computation 13(7).

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> print(ksparse.OneClassSVM(nu=0.1, gamma=0.05).fit(X).predict([[0] * 4, [5] * 4]))
    [ 1 -1]
    """

    _: KW_ONLY
    nu: float = 0.5
    rank: int | None = None
    random_state: Seed = None

    _kind = "outlier_detector"
    _TARGETS = "none"

    def _formulation(self) -> Formulation:
        return OneClass(check_real("nu", self.nu, above=0, at_most=1))

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the region that holds most of X. `y` is ignored."""
        self._fit(X, y, sample_weight)
        return self

    def _target(self, y: Any, n_samples: int) -> Floats:
        self._density_marks: Floats | None = None  # LIBSVM's quantiles of the scores.
        return np.ones(n_samples)

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    @blockwise
    def decision_function(self, X: SamplesLike) -> Floats:
        """Positive inside the boundary, negative outside."""
        return self._evaluate(X)[:, 0]

    def score_samples(self, X: SamplesLike) -> Floats:
        """`decision_function` before `offset_` is subtracted."""
        return self.decision_function(X) + self.offset_

    @blockwise
    def predict(self, X: SamplesLike) -> Array:
        """1 inside the boundary, and -1 on it or outside."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def fit_predict(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Array:
        return self.fit(X, sample_weight=sample_weight).predict(X)
