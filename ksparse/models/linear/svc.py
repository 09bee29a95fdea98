"""Linear SVMs for many samples or many features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import (
    ArrayLike,
    ClassWeight,
    Floats,
    Indices,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.machine import thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.progress import Progress
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team
from ..._core.validation import check_matrix, check_sample_weight
from ...losses import SquaredHinge
from ...penalties import L1
from ...solvers.hinge.joint_svm import JointProblem
from ...solvers.hinge.linear_svm import solve_dual, solve_primal
from ...solvers.hinge.margins import MarginFit, allow_for_rounding, row_norms
from ...solvers.hinge.samples import Samples
from ...solvers.sparse.row_losses import RowLosses
from ...solvers.stopping import Limits
from ..common.convergence import check_limits
from ..common.linear_model import LinearClassifier, SparseStorage
from ..common.margins import (
    against_rest,
    draw_seed,
    report,
    require_coefficients,
    train_machines,
    with_constant,
)
from ..common.task import Task

FEW_FEATURES = 100  # Columns. Up to here Newton's exact steps are cheap on any rows.


def _solve_sparse(Z: Matrix, signs: Floats, costs: Floats, limits: Limits) -> MarginFit:
    """For the squared hinge, with |w|_1 as the penalty. A sparse Z is CSC."""
    task = Task(
        Z,
        RowLosses(SquaredHinge(), signs[:, None], costs[:, None], 1),
        1.0,
        L1(),
        False,
    )
    path = task.solver(Team(1)).solve(np.ones(1), limits)
    w = path.coefficients(Z.shape[1], 0)[0]
    return MarginFit(w, float(path.objectives[0]), float(path.gaps[0]), path.outcome)


@dataclass(frozen=True)
class _Machines:
    Z: Matrix
    norms: Floats
    codes: Indices
    costs: Floats
    by_class: Floats
    method: str
    seed: int

    def train(self, k: int, limits: Limits) -> MarginFit:
        data = against_rest(self.codes, k, self.costs, self.by_class)
        if late := limits.verdict(0):  # At w = 0, every loss is 1.
            total = float(data[1].sum())
            return MarginFit(np.zeros(self.Z.shape[1]), total, total, late)
        if self.method == "l1":
            return _solve_sparse(self.Z, *data, limits)
        samples = Samples(self.Z, *data, squared=self.method != "hinge")
        if self.method == "primal":
            return allow_for_rounding(solve_primal(samples, limits), self.Z, self.norms)
        return solve_dual(samples, self.norms, limits, self.seed)


@public_fields()
class LinearSVC(SparseStorage, LinearClassifier):
    """A linear support vector classifier, for many rows or columns.

    Minimise |w|^2 / 2 + C sum_i weight_i loss(y_i <w, x_i>), as LIBLINEAR does.

    The intercept is the weight of a constant feature, `intercept_scaling`, and is
    penalised with the rest. Use `SVC(kernel="linear")` for a free one.

    Parameters
    ----------
    penalty : "l2" or "l1"
        "l2", or "l1" for |w|_1, with the squared hinge.
    loss : "squared_hinge" or "hinge"
        The hinge max(0, 1 - z), or its square.
    dual : bool or "auto"
        Coordinate descent on the dual, or else Newton's method on the primal. "auto" is the
        primal for the squared hinge on more rows than columns, or few columns. The hinge is
        always solved in the dual, and "l1" in the primal.
    multi_class : "ovr" or "crammer_singer"
        "ovr", or "crammer_singer" for `JointSVC`'s problem, which ignores `penalty` and
        `loss`.
    tol
        LIBLINEAR's: in the dual, the span of the projected gradients. In the primal, the
        gradient and the duality gap, each relative to its value at w = 0.
    max_iter
        The most Newton steps, or visits to samples in passes over them all.
    max_time
        Seconds, which the classes' machines share evenly. The closing pass is the copy of
        X, and the last step and the gap of the machines that are running.
    intercept_scaling : float
        The constant feature. A larger one penalises the intercept less.

    Attributes
    ----------
    coef_, intercept_
        As in `LogisticRegression`.
    classes_
    objective_
        The objective, summed over the classes' machines.
    dual_gap_, n_iter_

    References
    ----------
    Fan, Chang, Hsieh, Wang and Lin (2008), LIBLINEAR: a library for large linear
    classification, J. Mach. Learn. Res. 9.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.LinearSVC().fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    multi_class: str = "ovr"
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: ClassWeight = None
    max_iter: int = 1000
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = 0

    def _method(self, n_samples: int, n_features: int) -> str:
        loss = check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        penalty = check_choice("penalty", self.penalty, ("l1", "l2"))
        dual: Any = self.dual
        if isinstance(dual, str):
            check_choice("dual", dual, ("auto",))
            dual = n_features > max(n_samples, FEW_FEATURES)
        check_flags(dual=dual)
        check_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))
        if self.multi_class == "crammer_singer":
            return "joint"
        if penalty == "l1" and loss == "hinge":
            raise ValueError(
                "penalty='l1' needs loss='squared_hinge': or use PenalizedClassifier"
            )
        if penalty == "l1":
            return "l1"
        return loss if dual or loss == "hinge" else "primal"

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits = check_limits(self.tol, self.max_iter, self.max_time)
        check_flags(fit_intercept=self.fit_intercept)
        C, constant = check_real("C", self.C, above=0), 0.0
        if self.fit_intercept:
            constant = check_real("intercept_scaling", self.intercept_scaling, above=0)
        seed = draw_seed(self.random_state)
        given, X = X, check_matrix(X)
        self._record_features(given, X)
        n, d = X.shape
        y, weights = check_labels(y, n), check_sample_weight(sample_weight, n)
        self.classes_, codes, by_class, _ = encode_classes(
            y, weights, self.class_weight, keep_empty=True
        )
        require_coefficients(X, k := len(self.classes_))
        rows = np.flatnonzero(codes >= 0)
        Z = with_constant(X, rows, constant)
        codes, costs = codes[rows], C * weights[rows]
        if (method := self._method(len(rows), d)) == "joint":
            thread_count(self.n_jobs)
            problem = JointProblem(codes, k, costs * by_class[codes], True)
            with Progress(type(self).__name__, 1, self.verbose) as progress:
                fits = [problem.solve_linear(Z, limits, seed)]
                progress.advance()
            W = fits[0].w.T if k > 2 else np.diff(fits[0].w).T
        else:
            norms = row_norms(Z)
            Z = Z.tocsc() if method == "l1" and sp.issparse(Z) else Z
            machines = _Machines(Z, norms, codes, costs, by_class, method, seed)
            classes = [1] if k == 2 else list(range(k))
            fits = train_machines(self, machines.train, classes, Z, limits)
            W = np.array([fit.w for fit in fits])
        self.coef_ = np.ascontiguousarray(W[:, :d])
        self.intercept_ = constant * W[:, -1] if constant else 0.0
        report(self, fits)
        return self
