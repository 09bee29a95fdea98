"""Multiple kernel learning: a machine, and the weights of its kernels."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    SamplesLike,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_real
from ..._core.deadline import abandoned_at
from ..._core.docstrings import documented
from ..._core.estimator import Classifier, Regressor
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, check_real_target, encode_classes
from ..._core.threads import checkpoint
from ...solvers.stopping import Outcome, Stop, worst
from ..common.convergence import warn_if_short
from ..common.duplicates import Cases, Duplicates
from ..common.grids import build_grid
from ..svm import voting
from ..svm.formulations import Classification, Costed, Regression
from ..svm.schemes import OneVsOne
from .mkl_base import ADVICE, MultipleKernelModel

_REGRESSION_LOSSES = ("square", "epsilon_insensitive")


@public_fields()
class MKLClassifier(MultipleKernelModel, Classifier):
    """`SVC` on the kernel sum of eta_j k_j, with the best eta >= 0 of unit p-norm.

    With p = 1, that minimises (sum of |f_j|)^2 / 2 + C sum of hinge losses, over a
    function f_j for each kernel. The pairs of classes all share one eta.

    Parameters
    ----------
    kernels : list, "precomputed" or None
        A list of kernel objects or callables; None for a Gaussian kernel on each column; or
        "precomputed", for which X is a list of Gram matrices.
    p : float
        The norm of eta. 1 gives sparse weights that sum to 1, and infinity the plain sum of
        the kernels.
    normalize : "trace", "cosine" or None
        "trace" scales each kernel to a mean training diagonal of 1, "cosine" makes k(x, x)
        = 1, and None leaves it as it is.
    tol
        On the duality gap, relative to the objective.
    max_time
        Seconds for the whole fit, which then keeps its last whole step. If there is none,
        the closing pass fits at most 512 samples and evaluates that on all.
    cache_size
        Megabytes for Gram matrices. "auto" is up to half of the free memory.

    Attributes
    ----------
    kernel_weights_ : ndarray of shape (n_kernels,)
        The weights eta. A kernel that is zero gets 0.
    kernels_ : list of Kernel
        The fitted kernels.
    kernel_scales_ : ndarray of shape (n_kernels,)
        What normalisation multiplies each by.
    support_
    support_vectors_
        As in `SVC`.
    dual_coef_ : ndarray of shape (n_machines, n_support)
        A row for each pair of classes, in the order (0, 1), (0, 2), and so on.
    intercept_ : ndarray of shape (n_machines,)
    classes_, objective_, dual_gap_, n_iter_

    References
    ----------
    Bach, Lanckriet and Jordan (2004), Multiple kernel learning, conic duality, and the SMO
    algorithm, ICML.

    Kloft, Brefeld, Sonnenburg and Zien (2011), lp-norm multiple kernel learning, J. Mach.
    Learn. Res. 12.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.MKLClassifier().fit(X, abs(X[:, 2]) > 0.7)
    >>> print(model.kernel_weights_.argmax())
    2
    """

    kernels: str | Sequence[Any] | None = None
    C: float = 1.0
    _: KW_ONLY
    class_weight: ClassWeight = None

    def _formulation(self) -> Costed:
        return Classification(float(self.C))

    def _problems(self, y: Any, weights: Floats, duplicates: Duplicates) -> list[Cases]:
        self.classes_, codes, _, weights = encode_classes(
            check_labels(y, len(weights)), weights, self.class_weight
        )
        k = len(self.classes_)
        what = f"dual_coef_ for {k} classes"
        require_memory(8 * k * k * len(codes), what, "merge some")
        scheme = OneVsOne(codes, weights)
        pairs = (scheme.problem(index, None) for index in range(scheme.n_machines))
        return [Cases(duplicates, pair.rows, pair.y, pair.weights) for pair in pairs]

    def decision_function(self, X: SamplesLike) -> Floats:
        """Positive for `classes_[1]`; with more classes, a score for each, as in `SVC`."""
        scores, k = self._scores(X), len(self.classes_)
        return scores[:, 0] if k == 2 else voting.class_scores(np.arange(k), scores)

    def predict(self, X: SamplesLike) -> Array:
        scores, k = self._scores(X), len(self.classes_)
        order = np.array([1, 0]) if k == 2 else np.arange(k)
        return self.classes_[voting.vote(order, scores)]


@public_fields()
class MKLRegressor(MultipleKernelModel, Regressor):
    """Regression on the best weighted sum of some kernels, with an unpenalised intercept.

    The rest is as in `MKLClassifier`.

    Parameters
    ----------
    loss : "square" or "epsilon_insensitive"
        (y - f)^2 / 2, or max(0, |y - f| - epsilon).
    epsilon : float
        The tube's half-width, for the second.

    Attributes
    ----------
    kernel_weights_, kernels_, kernel_scales_, support_, support_vectors_
    dual_coef_ : ndarray of shape (1, n_support)
        The coefficients on those samples.
    intercept_ : ndarray of shape (1,)
    objective_, dual_gap_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> print(ksparse.MKLRegressor().fit(X, np.cos(X[:, 2])).kernel_weights_.round(1))
    [0. 0. 1. 0.]
    """

    kernels: str | Sequence[Any] | None = None
    C: float = 1.0
    _: KW_ONLY
    loss: str = "square"
    epsilon: float = 0.1

    def _formulation(self) -> Costed | None:
        epsilon = check_real("epsilon", self.epsilon, at_least=0)
        if check_choice("loss", self.loss, _REGRESSION_LOSSES) == "square":
            return None
        return Regression(float(self.C), epsilon)

    def _problems(self, y: Any, weights: Floats, duplicates: Duplicates) -> list[Cases]:
        y, rows = check_real_target(y, len(weights)), np.flatnonzero(weights)
        if np.abs(y[rows]).max() > 1e100:
            raise ValueError("y exceeds 1e100, and its squares could overflow: scale y")
        return [Cases(duplicates, rows, y[rows], weights[rows])]

    def predict(self, X: SamplesLike) -> Floats:
        return self._scores(X)[:, 0]


@documented
def mkl_path(
    X: SamplesLike,
    y: TargetsLike,
    kernels: str | Sequence[Any] | None = None,
    *,
    loss: str = "hinge",
    Cs: int | ArrayLike = 10,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> tuple[Floats, Floats, list[Any]]:
    """Multiple kernel models for rising C, each started from the last, on shared Gram
    matrices.

    The rest is as in `MKLClassifier`.

    Parameters
    ----------
    loss : str
        "hinge" for `MKLClassifier`, or one of `MKLRegressor`'s.
    Cs : int or list of float
        The values, or how many to space from 0.01 to 100.
    options : dict
        The model's other parameters. `max_time` covers the whole path. A C that it leaves
        unsolved repeats the model before it, with NaN as `objective_` and an infinite gap.

    Returns
    -------
    Cs : ndarray of shape (n_Cs,)
    weights : ndarray of shape (n_kernels, n_Cs)
    models : list of fitted models

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> Cs, weights, models = ksparse.mkl_path(X, abs(X[:, 2]) > 0.7, Cs=[0.1, 1])
    >>> print(weights.argmax(axis=0))
    [2 2]
    """
    check_choice("loss", loss, ("hinge", *_REGRESSION_LOSSES))
    Cs = np.sort(build_grid("Cs", Cs, lambda steps: 10 ** (4 * steps - 2), above=0))
    model: MultipleKernelModel
    if loss == "hinge":
        model = MKLClassifier(kernels, float(Cs[0]), **options)
    else:
        model = MKLRegressor(kernels, float(Cs[0]), loss=loss, **options)
    limits = model._limits()
    with model._training(X, y, sample_weight, limits.deadline) as training:
        outcomes, models = [model._solve(training, limits, warm=False)], [copy(model)]
        for C in Cs[1:]:
            model.C, model.objective_, model.dual_gap_ = float(C), np.nan, np.inf
            outcomes.append(Outcome(Stop.TIME))
            with abandoned_at(limits.deadline):
                checkpoint()
                outcomes[-1] = model._solve(training, limits, warm=True)
            models.append(copy(model))
    warn_if_short("mkl_path", worst(outcomes), ADVICE)
    return Cs, np.transpose([each.kernel_weights_ for each in models]), models
