"""What the multiple kernel models share: their kernels, the fit and evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Indices, Items, SamplesLike, TargetsLike
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline, abandoned_at
from ..._core.estimator import Estimator
from ..._core.exceptions import InputTypeError
from ..._core.machine import memory_budget
from ..._core.parameters import shared_fields
from ..._core.threads import checkpoint
from ..._core.validation import check_matrix, check_sample_weight, count, take
from ...kernels import Gaussian, Normalized
from ...kernels.base import as_compiled, fit_kernel
from ...kernels.gram import Gram, refuse_overflow
from ...kernels.precomputed import Precomputed, check_kernel_values, check_symmetric
from ...solvers.kernel_learning.mixture import Mixture
from ...solvers.kernel_learning.mkl import IndefiniteError, InnerProblem, MklSolver
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..common.duplicates import Cases, Duplicates
from ..common.kernel_model import is_precomputed
from ..svm.formulations import Costed
from .kernel_lists import check_kernels, check_samples, indefinite, refuse_indefinite
from .machines import RidgeMachine, SupportVectorMachines

_MOST_DEFAULT_KERNELS = 10_000
"""Columns. More are likely words or the like, which a kernel for each does not suit."""

ADVICE = {
    Stop.STEPS: "raise max_iter or tol, or lower C",
    Stop.ROUNDING: "rounding error is as large as tol: lower C or raise tol",
}


def _check_matrices(X: Any) -> list[Floats]:
    if not (isinstance(X, list | tuple) and X) and not (np.ndim(X) == 3 and len(X)):
        raise InputTypeError(
            "with kernels='precomputed', X must be a list of matrices, one for each kernel"
        )
    matrices = [check_kernel_values(K, f"X[{j}]") for j, K in enumerate(X)]
    if len(shapes := {K.shape for K in matrices}) > 1:
        raise ValueError(f"the matrices in X differ in shape: {sorted(shapes)}")
    return matrices


@dataclass(frozen=True)
class MklTraining:
    """What fits at several values of C can share."""

    X: Items  # None if the kernels are precomputed.
    mixture: Mixture
    usable: Indices  # The mixture's kernels, which are those that are not zero.
    problems: list[Cases]


@shared_fields
class MixtureArguments:
    p: float = 1.0
    normalize: str | None = "trace"
    tol: float = 1e-4
    max_iter: int = 500
    max_time: float | None = None
    cache_size: float | str = "auto"
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False


class MultipleKernelModel(Estimator, MixtureArguments):
    kernels: Any
    C: float

    kernels_: Any
    kernel_scales_: Floats
    kernel_weights_: Floats
    support_: Indices
    support_vectors_: Items
    dual_coef_: Floats
    intercept_: Floats
    objective_: float
    dual_gap_: float
    n_iter_: int
    _n_samples: int

    def _problems(self, y: Any, weights: Floats, duplicates: Duplicates) -> list[Cases]:
        raise NotImplementedError

    def _formulation(self) -> Costed | None:
        """Return None for the square loss."""
        raise NotImplementedError

    def _read(self, given: Any, sample_weight: Any) -> tuple[Items, Floats, list[Gram]]:
        """Return X, its weights and each kernel's Gram matrix, and set `kernels_`."""
        if is_precomputed(self.kernels):
            if self.normalize == "cosine":
                raise ValueError(
                    "normalize='cosine' needs k(x, x) for new samples, which precomputed "
                    "matrices lack: normalise them yourself, or pass kernel objects"
                )
            matrices = _check_matrices(given)
            if (shape := matrices[0].shape)[0] != shape[1]:
                raise ValueError(f"the matrices in X must be square, got shape {shape}")
            self._record_features(None, None)
            self.kernels_, rows = "precomputed", np.arange(shape[0])
            grams = []
            for j, K in enumerate(matrices):
                checkpoint()
                grams.append(Gram(Precomputed(check_symmetric(K, f"X[{j}]")), rows))
            return None, check_sample_weight(sample_weight, len(rows)), grams
        if self.kernels is None:
            X = check_matrix(given)
            if X.shape[1] > _MOST_DEFAULT_KERNELS:
                raise ValueError(
                    f"X has {X.shape[1]} columns, and kernels=None makes a kernel for "
                    f"each of at most {_MOST_DEFAULT_KERNELS}: pass a list of kernels"
                )
            kernels = [Gaussian().on(j) for j in range(X.shape[1])]
        else:
            kernels = check_kernels(self.kernels, "kernels")
            X = check_samples(kernels, given)
        self._record_features(given, X)
        weights = check_sample_weight(sample_weight, count(X))
        self.kernels_ = [fit_kernel(kernel, X, weights) for kernel in kernels]
        if self.normalize == "cosine":
            self.kernels_ = [Normalized(kernel) for kernel in self.kernels_]
        return X, weights, [Gram(as_compiled(kernel), X) for kernel in self.kernels_]

    def _budget(self, n_samples: int, n_kernels: int) -> int:
        if isinstance(self.cache_size, str):
            check_choice("cache_size", self.cache_size, ("auto",))
            return memory_budget(8 * n_samples**2 * (n_kernels + 3))
        megabytes = check_real("cache_size", self.cache_size, above=0)
        return int(min(megabytes, 2**40) * 2**20)

    def _limits(self) -> Limits:
        tol = check_real("tol", self.tol, above=0)
        max_iter = check_integer("max_iter", self.max_iter, 0)
        return Limits(tol, max_iter, Deadline(self.max_time))

    @contextmanager
    def _training(
        self, X: Any, y: Any, sample_weight: Any, deadline: Deadline
    ) -> Iterator[MklTraining]:
        check_choice("normalize", self.normalize, ("trace", "cosine", None))
        with self._team() as team:
            X, weights, grams = self._read(X, sample_weight)
            n = self._n_samples = len(weights)
            duplicates = Duplicates.none(n) if X is None else Duplicates.find(X)
            problems = self._problems(y, weights, duplicates)
            with abandoned_at(deadline):
                for j, gram in enumerate(grams):
                    checkpoint()
                    refuse_indefinite(gram, np.flatnonzero(weights), f"kernels[{j}]")
            traces = np.array([np.average(g.diagonal, weights=weights) for g in grams])
            nonzero = traces > np.finfo(float).tiny
            self.kernel_scales_ = nonzero.astype(float)
            if self.normalize == "trace":
                self.kernel_scales_[nonzero] /= traces[nonzero]
            # If all are zero, one stands in, and the model is a constant.
            usable = np.flatnonzero(nonzero) if nonzero.any() else np.arange(1)
            scales, budget = self.kernel_scales_[usable], self._budget(n, len(usable))
            mixture = Mixture([grams[j] for j in usable], scales, budget, team)
            yield MklTraining(X, mixture, usable, problems)

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits, warm = self._limits(), self._starts_warm()
        with self._training(X, y, sample_weight, limits.deadline) as training:
            warm = warm and len(self.kernel_weights_) == len(self.kernel_scales_)
            outcome = self._solve(training, limits, warm)
        warn_if_short(type(self).__name__, outcome, ADVICE)
        return self

    def _machines(self, training: MklTraining, warm: bool) -> InnerProblem:
        mixture, problems = training.mixture, training.problems
        C, formulation = check_real("C", self.C, above=0), self._formulation()
        if formulation is None:
            return RidgeMachine(mixture, problems[0], C)
        guesses = np.zeros((len(problems), self._n_samples))
        if warm and len(self.dual_coef_) == len(problems):
            present = self.support_ < self._n_samples
            guesses[:, self.support_[present]] = self.dual_coef_[:, present]
        return SupportVectorMachines(mixture, problems, formulation, guesses)

    def _solve(self, training: MklTraining, limits: Limits, warm: bool) -> Outcome:
        p = check_real("p", self.p, at_least=1, at_most=np.inf)
        mixture, usable, start = training.mixture, training.usable, None
        if warm and p < np.inf and self.kernel_weights_[usable].any():
            start = self.kernel_weights_[usable]
        try:
            with limits.reporting(type(self).__name__, None, self.verbose) as limits:
                solver = MklSolver(mixture, self._machines(training, warm), p, limits)
                outcome = solver.solve(start)
        except IndefiniteError as error:
            j = error.args[0]
            raise indefinite(f"kernels[{usable[j]}]", mixture.grams[j].kernel) from None
        self._keep(training, solver, outcome)
        return outcome

    def _keep(self, training: MklTraining, solver: MklSolver, outcome: Outcome) -> None:
        machines, X = solver.inner.machines, training.X
        self.objective_, self.dual_gap_ = solver.inner.objective, outcome.error
        self.n_iter_ = outcome.n_steps + 1
        self.kernel_weights_ = np.zeros(len(self.kernel_scales_))
        self.kernel_weights_[training.usable] = solver.eta
        self.kernel_weights_[self.kernel_scales_ == 0] = 0
        self.support_ = np.unique(np.concatenate([m.support for m in machines]))
        self.support_vectors_ = None if X is None else take(X, self.support_)
        self.dual_coef_ = np.zeros((len(machines), len(self.support_)))
        for row, machine in zip(self.dual_coef_, machines, strict=True):
            row[np.searchsorted(self.support_, machine.support)] = machine.beta
        self.intercept_ = np.array([machine.intercept for machine in machines])

    def _scores(self, given: Any) -> Floats:
        """Evaluate the model, in a column for each machine."""
        self._check_fitted()
        if precomputed := is_precomputed(self.kernels_):
            X = _check_matrices(given)
            n, width = X[0].shape
            if (len(X), width) != (len(self.kernel_weights_), self._n_samples):
                raise ValueError(
                    f"X must be {len(self.kernel_weights_)} matrices with a column for "
                    f"each of {self._n_samples} training samples, got {len(X)} with {width}"
                )
        else:
            X = check_samples(self.kernels_, given)
            self._check_features(given, X)
            n = count(X)
        scores = np.tile(self.intercept_, (n, 1))
        if not len(self.support_):
            return scores
        factors = self.kernel_weights_ * self.kernel_scales_
        rows = self.support_ if precomputed else np.arange(len(self.support_))
        coefficients, everyone = self.dual_coef_.T, np.arange(n)
        with self._team() as team:
            for j in np.flatnonzero(factors):
                if precomputed:
                    gram = Gram(Precomputed(X[j].T), np.arange(width), everyone)
                else:
                    gram = Gram(as_compiled(self.kernels_[j]), self.support_vectors_, X)
                scores += factors[j] * gram.combine(rows, coefficients, everyone, team)
        return refuse_overflow(scores)
