"""What the five kernel SVMs share: set-up, fitted state and evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Items, Matrix
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.columns import drop_unused_columns, is_nearly_full, to_same_width
from ..._core.deadline import Deadline
from ..._core.machine import memory_budget, thread_count
from ..._core.parameters import shared_fields
from ..._core.progress import Progress
from ..._core.threads import team_of
from ..._core.validation import check_sample_weight, count
from ...kernels import Linear
from ...kernels.gram import Gram
from ...kernels.precomputed import stored_in_time
from ...kernels.vector import CentredLinear
from ...solvers.stopping import Limits, Stop, worst
from ...solvers.svm.dual import DualOptions
from ..common.convergence import warn_if_short
from ..common.duplicates import Duplicates
from ..common.kernel_model import KernelModel, is_precomputed, looks_definite
from .expansion import (
    Expansion,
    Finish,
    KernelExpansion,
    Layout,
    LinearExpansion,
    evaluate,
    primal_weights,
)
from .formulations import Formulation
from .machine import Machine, Problem, Trainer

_COSTLY_NANOSECONDS, _FEW_SAMPLES = 300, 1000
"""A kernel with dearer entries, on no more samples, is stored whole. SMO would need
nearly every entry, and most of them twice, where symmetry halves the stored form."""

_BASE_STEPS, _STEPS_A_SAMPLE = 20_000_000, 2000
"""What `max_iter=-1` allows: only a guard against a solve that would never end."""

ADVICE = {
    Stop.STEPS: "it ran out of iterations. Regularise more, or raise max_iter",
    Stop.ROUNDING: "rounding error is as large as tol, since float64 cannot resolve "
    "sums of so large a kernel and coefficients. Regularise more, or raise tol",
}


@shared_fields
class SVMArguments:
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    solver: str = "auto"
    shrinking: bool = True
    cache_size: float | str = "auto"
    max_iter: int = -1
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False


class BaseSVM(KernelModel, SVMArguments):
    support_: Array
    support_vectors_: Items
    n_support_: Array
    intercept_: Floats
    n_iter_: Any
    objective_: float
    dual_gap_: float
    fit_status_: int
    shape_fit_: tuple[int, ...]
    _any_width: bool  # LIBSVM's files give no width, so X may have any.
    _dual_coef: Floats
    _centre: Floats | None  # Subtracted from dense rows under a linear kernel.

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _options(self, n_samples: int, n_at_once: int) -> DualOptions:
        check_flags(shrinking=self.shrinking, warm_start=self.warm_start)
        if isinstance(self.cache_size, str):
            check_choice("cache_size", self.cache_size, ("auto",))
            cache = memory_budget(16 * n_at_once * n_samples * (n_samples + 16))
        else:
            megabytes = check_real("cache_size", self.cache_size, above=0)
            cache = int(min(megabytes, 2**40) * 2**20)
        solver = check_choice("solver", self.solver, ("auto", "smo", "simplesvm"))
        gap_share = Limits(check_real("tol", self.tol, above=0)).useful_gap(1.0)
        return DualOptions(cache // n_at_once, bool(self.shrinking), solver, gap_share)

    def _limits(self, n_samples: int, deadline: Deadline) -> Limits:
        max_steps = check_integer("max_iter", self.max_iter, -1)
        if max_steps < 0:
            max_steps = _BASE_STEPS + _STEPS_A_SAMPLE * n_samples
        return Limits(check_real("tol", self.tol, above=0), max_steps, deadline)

    def _fit_gram(self, X: Items, sample_weight: Floats) -> tuple[Gram, Duplicates]:
        """Fit the kernel. Returns it on X, and which of X's samples are equal."""
        self._fit_kernel(X, sample_weight)
        self._centre = None
        centring = type(self.kernel_) is Linear and self._formulation().ignores_shifts
        X = X.toarray() if centring and is_nearly_full(X) else X
        if centring and not sp.issparse(X):
            centred = CentredLinear(X)
            gram, self._centre = Gram(centred, X), centred.centre
        else:
            gram = self._training_gram(X)
        if is_precomputed(self.kernel_):
            return gram, Duplicates.none(len(X))
        return gram, Duplicates.find(X)

    def _trainer(
        self, X: Items, weights: Floats, n_machines: int, limits: Limits
    ) -> Trainer:
        """Fit the kernel, and divide the threads and the cache among the machines."""
        formulation, n_threads = self._formulation(), thread_count(self.n_jobs)
        n, n_at_once = count(X), min(n_threads, n_machines)
        options = self._options(n, n_at_once)
        gram, duplicates = self._fit_gram(X, weights)
        costly = gram.cost > _COSTLY_NANOSECONDS and n <= _FEW_SAMPLES
        if costly and 16 * n * n <= options.cache_bytes:
            with team_of(n_threads) as team:
                gram = stored_in_time(gram, team, limits.deadline)
        if (
            n_machines > 1
        ):  # The bar counts machines. Only a lone one reports its steps.
            limits = replace(limits, progress=Progress())
        each = n_threads // n_at_once
        return Trainer(gram, duplicates, formulation, options, limits, each)

    def _keep(
        self,
        X: Items,
        gram: Gram,
        machines: Sequence[Machine],
        support: Indices,
        dual_coef: Floats,
    ) -> None:
        """Set the fitted state."""
        self.support_, self._dual_coef = support.astype(np.int32), dual_coef
        self.support_vectors_ = self._samples_to_keep(X, support)
        self._any_width = False
        self.shape_fit_ = getattr(X, "shape", (count(X),))
        self.intercept_ = np.array([m.intercept for m in machines])
        if self._centre is not None:
            weights = self._primal_weights(self.support_vectors_)
            self.intercept_ -= weights @ self._centre
        gap = sum(m.gap for m in machines)
        self.objective_ = sum(m.dual for m in machines) + gap
        self.dual_gap_ = np.inf
        if gap < np.inf and looks_definite(gram, support):
            self.dual_gap_ = gap
        self.fit_status_ = int(not all(m.outcome.converged for m in machines))

    def _warn_if_short(self, machines: Sequence[Machine]) -> None:
        advice = ADVICE
        if self.max_iter < 0 and any(m.margin != 1 for m in machines):
            advice = ADVICE | {
                Stop.STEPS: "the margin is too thin to resolve. Raise nu"
            }
        warn_if_short(type(self).__name__, worst(m.outcome for m in machines), advice)

    def _layout(self) -> Layout:
        return [(slice(None), np.arange(len(self.intercept_)))]

    def _primal_weights(self, vectors: Matrix) -> Matrix:
        if self._centre is not None:
            vectors = np.asarray(vectors - self._centre)
        n_machines = len(self.intercept_)
        return primal_weights(vectors, self._dual_coef, self._layout(), n_machines)

    @property
    def dual_coef_(self) -> Matrix:
        """The signed dual coefficients. Sparse after a sparse fit, as in scikit-learn."""
        self._check_fitted()
        sparse = sp.issparse(self.support_vectors_)
        return sp.csr_matrix(self._dual_coef) if sparse else self._dual_coef

    @property
    def coef_(self) -> Matrix:
        """The weight vector of each machine, for a linear kernel."""
        self._check_fitted()
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._primal_weights(self.support_vectors_)
        return sp.csr_matrix(weights) if sp.issparse(self.support_vectors_) else weights

    def _expansion(self, X: Items) -> Expansion:
        vectors, n_machines = self.support_vectors_, len(self.intercept_)
        if len(self.support_) == 0:
            return LinearExpansion(np.zeros((count(X), 1)), np.zeros((1, n_machines)))
        if self._any_width:
            vectors, X = to_same_width(vectors, X)
        if type(self.kernel_) is not Linear:
            gram, rows = self._gram_with(vectors, self.support_, X)
            layout = self._layout()
            return KernelExpansion(gram, rows, self._dual_coef, layout, n_machines)
        if sp.issparse(vectors) and sp.issparse(X) and self._centre is None:
            vectors, X = drop_unused_columns(vectors, X)
        weights = self._primal_weights(vectors).T
        return LinearExpansion(X, weights.tocsr() if sp.issparse(weights) else weights)

    def _evaluate(self, X: Any, finish: Finish = np.asarray) -> Array:
        """`finish` of the machines' decision values, which have one column each."""
        X = self._check_new_data(X)
        expansion, n_threads = self._expansion(X), thread_count(self.n_jobs)
        return evaluate(expansion, self.intercept_, count(X), finish, n_threads)


class SingleMachineSVM(BaseSVM):
    """A regression or one-class SVM."""

    def _target(self, y: Any, n_samples: int) -> Floats:
        """Check y, and forget what LIBSVM's interface added to the last fit."""
        raise NotImplementedError

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, deadline: Deadline | None = None
    ) -> list[Machine]:
        """`deadline` is that of a search, which this fit ends."""
        deadline, warm = deadline or Deadline(self.max_time), self._starts_warm()
        X = self._check_training_data(X)
        n, guess = count(X), None
        y, weights = self._target(y, n), check_sample_weight(sample_weight, n)
        if warm:
            guess = np.bincount(self.support_, self._dual_coef[0], n).astype(float)
        rows, limits = np.flatnonzero(weights), self._limits(n, deadline)
        with limits.reporting(type(self).__name__, 1, self.verbose) as limits:
            trainer = self._trainer(X, weights, 1, limits)
            with team_of(trainer.n_threads) as team:
                machine = trainer.train(
                    Problem(rows, y[rows], weights[rows], guess), team
                )
            limits.progress.advance()
        self._assemble(X, trainer.gram, [machine])
        self._warn_if_short([machine])
        return [machine]

    def _assemble(self, X: Items, gram: Gram, machines: list[Machine]) -> None:
        (machine,) = machines
        order = np.argsort(machine.support)
        self.n_support_ = np.array([len(order)], np.int32)
        self.n_iter_ = machine.outcome.n_steps
        support, dual_coef = machine.support[order], machine.coefficients[None, order]
        self._keep(X, gram, machines, support, dual_coef)
