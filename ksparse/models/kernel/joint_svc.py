"""Multi-class SVMs with one loss over all the classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from ..._core.aliases import ArrayLike, ClassWeight, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.validation import check_sample_weight, count
from ...solvers.hinge.joint_kernel import JointKernelSolver
from ...solvers.hinge.joint_svm import JointProblem
from ..common.convergence import check_limits
from ..common.kernel_model import is_precomputed, looks_definite
from ..common.margins import (
    draw_seed,
    merge_cases,
    report,
    require_coefficients,
    with_constant,
)
from .base import SETUP_SHARE, ExpansionClassifier

if TYPE_CHECKING:
    from ...kernels.base import KernelLike


@public_fields()
class JointSVC(ExpansionClassifier):
    """A multi-class SVM that fits all its classes together.

    Minimise sum_k (|f_k|^2 + b_k^2) / 2 + C sum_i weight_i loss_i.

    Class k scores f_k(x) + b_k. Each wrong class has a hinge, max(0, 1 + its score - the
    right score). The loss "crammer_singer" is the largest, and "weston_watkins" the sum.

    Parameters
    ----------
    fit_intercept
        Whether there is a b. It is penalised, as in `LinearSVC`.
    tol
        The largest violation of the optimality conditions, as in `SVC`.
    max_iter
        The most visits to samples, in passes over them all.
    max_time
        Seconds. The closing pass scores the samples for the gap. With `rank` it also
        includes the factor's first round, of up to 16 rows of the kernel.
    loss : "crammer_singer" or "weston_watkins"
        The largest of a sample's hinges, or their sum.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_classes, n_support)
        Each class's coefficients on `X_fit_`.
    coef_ : ndarray of shape (n_classes, n_features)
        In its place, under the linear kernel.
    intercept_ : ndarray of shape (n_classes,)
    support_, X_fit_, classes_, kernel_, objective_, dual_gap_, n_iter_

    References
    ----------
    Crammer and Singer (2001), On the algorithmic implementation of multiclass kernel-based
    vector machines, J. Mach. Learn. Res. 2.

    Weston and Watkins (1999), Support vector machines for multi-class pattern recognition,
    ESANN.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.JointSVC().fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    _: KW_ONLY
    C: float = 1.0
    loss: str = "crammer_singer"
    kernel: KernelLike = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    fit_intercept: bool = True
    class_weight: ClassWeight = None
    tol: float = 1e-3
    max_iter: int = 10_000
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        check_flags(fit_intercept=self.fit_intercept)
        C, constant = check_real("C", self.C, above=0), float(self.fit_intercept)
        loss = check_choice("loss", self.loss, ("crammer_singer", "weston_watkins"))
        seed = draw_seed(self.random_state)
        X = self._check_training_data(X)
        n = count(X)
        y, given = check_labels(y, n), check_sample_weight(sample_weight, n)
        self.classes_, codes, _, weights = encode_classes(y, given, self.class_weight)
        k = len(self.classes_)
        require_memory(64 * n * k, f"a fit to {k} classes", "merge some classes")
        rows, totals = merge_cases(
            None if is_precomputed(self.kernel) else X, codes, weights
        )
        problem = JointProblem(codes[rows], k, C * totals, loss == "crammer_singer")
        given = np.where(weights > 0, given, 0)
        with self._working(X, given, limits, centre=False) as (space, team, limits):
            definite = looks_definite(space.gram, rows)
            if space.Z is None:
                gram = space.held(team, limits.deadline.share(SETUP_SHARE))
                solver = JointKernelSolver(problem, gram, rows, constant, team)
                fit = solver.solve(limits, definite)
                used = np.flatnonzero(fit.w.any(axis=1))
                used = used[np.argsort(rows[used])]
                self._keep_expansion(
                    space, rows[used], fit.w[used], constant * fit.w.sum(axis=0)
                )
            else:
                require_coefficients(space.Z, k)
                fit = problem.solve_linear(
                    with_constant(space.Z, rows, constant), limits, seed
                )
                self._keep_weights(
                    space, fit.w[: space.Z.shape[1]], constant * fit.w[-1]
                )
        self._publish()
        report(self, [fit])
        self.dual_gap_ = space.gap(fit.gap) if definite else np.inf
        return self
