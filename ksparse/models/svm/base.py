"""What the five kernel SVMs share: set-up, fitted state and evaluation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Array, Floats, Indices, Items, Matrix, SamplesLike
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.columns import drop_unused_columns, is_nearly_full, to_same_width
from ..._core.deadline import Deadline
from ..._core.machine import memory_budget, require_memory, thread_count
from ..._core.parameters import shared_fields
from ..._core.sparse_arrays import as_matrix, csr
from ..._core.threads import team_of
from ..._core.validation import check_sample_weight, count
from ...kernels import Linear
from ...kernels.base import KernelLike, as_compiled
from ...kernels.gram import Gram, refuse_overflow
from ...kernels.precomputed import repays_storing, stored_in_time
from ...kernels.vector import CentredLinear
from ...solvers.stopping import Limits, Stop
from ...solvers.svm.compiled import _decisions
from ...solvers.svm.dual import DualOptions
from ..common.convergence import warn_if_short
from ..common.duplicates import Duplicates
from ..common.kernel_model import is_precomputed, looks_definite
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
from .low_rank import LowRankSVM, OnCentres
from .machine import Machines, Problem, Trainer

_COSTLY_NANOSECONDS, _FEW_SAMPLES = 300, 1000
"""A kernel with dearer entries, on no more samples, is stored whole. SMO would need
nearly every entry, and most of them twice, where symmetry halves the stored form."""

_BASE_STEPS, _STEPS_A_SAMPLE = 20_000_000, 2000
"""What `max_iter=-1` allows: only a guard against a solve that would never end."""

_DENSE_WEIGHTS, _MOST_FILL = 1 << 22, 8
"""Sparse weights are kept as an array of up to so many entries, or that many times theirs."""

_SHORT_TERMS = 2e6
"""Coefficients times samples. Beyond one sample, more than this repay BLAS."""

ADVICE = {
    Stop.STEPS: "it ran out of iterations. Regularise more, or raise max_iter",
    Stop.ROUNDING: "rounding error is as large as tol, since float64 cannot resolve "
    "sums of so large a kernel and coefficients. Regularise more, or raise tol",
}


@shared_fields
class SVMArguments:
    kernel: KernelLike = "rbf"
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


class BaseSVM(LowRankSVM, SVMArguments):
    rank: int | None = None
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
    _on_centres: (
        bool  # Whether `_dual_coef` has a row for each machine, on `rank` centres.
    )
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
        self,
        X: Items,
        weights: Floats,
        n_machines: int,
        limits: Limits,
        n_entries: float = 0,
    ) -> Trainer:
        """Fit the kernel, and divide the threads and the cache among the machines.

        They are expected to read `n_entries` of the kernel in all.
        """
        formulation, n_threads = self._formulation(), thread_count(self.n_jobs)
        n, n_at_once = count(X), min(n_threads, n_machines)
        options = self._options(n, n_at_once)
        gram, duplicates = self._fit_gram(X, weights)
        costly = gram.cost > _COSTLY_NANOSECONDS and n <= _FEW_SAMPLES
        if (
            costly or repays_storing(gram, n_entries)
        ) and 16 * n * n <= options.cache_bytes:
            with team_of(n_threads) as team:
                gram = stored_in_time(gram, team, limits.deadline)
        each = n_threads // n_at_once
        return Trainer(gram, duplicates, formulation, options, limits, each)

    def _keep(
        self,
        X: Items,
        gram: Gram,
        machines: Machines,
        support: Indices,
        dual_coef: Floats,
    ) -> None:
        """Set the fitted state."""
        self.support_, self._dual_coef = support.astype(np.int32), dual_coef
        self.support_vectors_ = as_matrix(self._samples_to_keep(X, support))
        self._any_width = self._on_centres = False
        self.shape_fit_ = getattr(X, "shape", (count(X),))
        self.intercept_ = machines.intercepts.copy()
        if self._centre is not None:
            weights = self._primal_weights(self.support_vectors_)
            self.intercept_ -= weights @ self._centre
        gap = float(machines.gaps.sum())
        self.objective_ = float(machines.duals.sum()) + gap
        self.dual_gap_ = np.inf
        if gap < np.inf and looks_definite(gram, support):
            self.dual_gap_ = gap
        self.fit_status_ = int(not machines.outcome.converged)

    def _keep_centres(self, found: OnCentres, shape: tuple[int, ...]) -> None:
        self.support_, self.support_vectors_ = (
            found.rows.astype(np.int32 if shape[0] < 2**31 else np.intp),
            found.samples,
        )
        self._dual_coef = np.ascontiguousarray(found.coefficients)
        self._any_width, self._on_centres, self._centre = False, True, None
        self.shape_fit_, self.intercept_ = shape, found.intercepts
        self.objective_, self.dual_gap_ = found.objective, found.gap
        self.fit_status_ = int(not found.outcome.converged)
        self.n_support_ = np.array([len(found.rows)], np.int32)
        self.n_iter_ = int(found.n_steps[0])

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        deadline: Deadline | None = None,
        *start: Any,
    ) -> Machines | None:
        """`deadline` is that of a search, which this fit ends. `start` is for `_solve`.

        Returns the machines, unless there is a `rank`.
        """
        deadline = deadline or Deadline(self.max_time)
        if self.rank is not None:
            # These refuse bad arguments before any row is read.
            self._options(1, 1)
            self._limits(1, deadline)
            self._formulation()
            outcome = self._fit_low_rank(X, y, sample_weight, deadline)
            warn_if_short(type(self).__name__, outcome, ADVICE)
            return None
        machines = self._solve(X, y, sample_weight, deadline, *start)
        self._warn_if_short(machines)
        return machines

    def _solve(
        self, X: Any, y: Any, sample_weight: Any, deadline: Deadline
    ) -> Machines:
        raise NotImplementedError

    def _warn_if_short(self, machines: Machines) -> None:
        advice = ADVICE
        if self.max_iter < 0 and (machines.margins != 1).any():
            advice = ADVICE | {
                Stop.STEPS: "the margin is too thin to resolve. Raise nu"
            }
        warn_if_short(type(self).__name__, machines.outcome, advice)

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
        return as_matrix(csr(self._dual_coef)) if sparse else self._dual_coef

    @property
    def coef_(self) -> Matrix:
        """The weight vector of each machine, for a linear kernel."""
        self._check_fitted()
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._primal_weights(self.support_vectors_)
        return (
            as_matrix(csr(weights)) if sp.issparse(self.support_vectors_) else weights
        )

    def _by_machine(self) -> Floats:
        """The coefficients, with a row for each support vector and a column for each machine."""
        factors = np.zeros((self._dual_coef.shape[1], len(self.intercept_)))
        for run, machines in self._layout():
            factors[run, machines] = self._dual_coef[:, run].T
        return factors

    def contributions(self, X: SamplesLike) -> Floats:
        """Split each sequence's decision value among its positions.

        The kernel must be `Spectrum`, `GappedKmer` or `WeightedDegree`, or made of them by sums,
        factors and `normalized()`. A word's term is divided equally among its letters.

        Parameters
        ----------
        X : list of strings

        Returns
        -------
        ndarray of shape (n_samples, longest)
            Zero beyond a sequence's end. A row's sum plus `intercept_` is the decision value. With
            several machines the shape is (n_samples, longest, n_machines), in the order of
            `intercept_`: one for each pair of classes, or for each class against the rest.
        """
        X, n_machines = self._check_new_data(X), len(self.intercept_)
        if not isinstance(X, list) or not isinstance(X[0], str | tuple):
            raise ValueError(
                "contributions are by position, and need a kernel on sequences"
            )
        shape = len(X), max(map(len, X)), n_machines
        require_memory(48 * math.prod(shape), "the contributions", "pass X in parts")
        shares: Floats = np.zeros(shape)
        if len(self.support_):
            shares = as_compiled(self.kernel_)._by_position(
                self.support_vectors_, self._by_machine(), X
            )
        return shares[..., 0] if n_machines == 1 else shares

    def _pair_counts(self) -> Indices | None:
        """`n_support_`, if `_dual_coef` is laid out for pairs of classes."""
        return None

    def _linear_form(self) -> tuple[bool, Matrix]:
        """Whether a linear kernel predicts from weights, and they or else the centred vectors.

        Many classes have more machines than support vectors.
        """
        vectors = self.support_vectors_
        if len(self.intercept_) > len(self.support_):
            return False, vectors if self._centre is None else np.asarray(
                vectors - self._centre
            )
        weights = self._primal_weights(vectors)
        if sp.issparse(weights):
            if math.prod(weights.shape) > max(_DENSE_WEIGHTS, _MOST_FILL * weights.nnz):
                return True, weights
            weights = weights.toarray()
        return True, np.asfortranarray(weights)

    def _terms(self) -> tuple[bool, Items]:
        """Whether the machines are weight vectors, and they or the vectors that they weigh."""
        if type(self.kernel_) is not Linear or not len(self.support_):
            return False, self.support_vectors_
        return self._kept(self._linear_form, self.support_vectors_, self._dual_coef)

    def _expansion(self, X: Items) -> Expansion:
        if len(self.support_) == 0:
            nothing = np.zeros((1, len(self.intercept_)))
            return LinearExpansion(np.zeros((count(X), 1)), nothing)
        are_weights, terms = self._terms()
        if self._any_width and terms.shape[1] != X.shape[1]:
            terms, X = to_same_width(terms, X)
        if linear := self._as_linear(terms, X, len(self.intercept_), self._by_machine):
            return LinearExpansion(*linear)
        if not are_weights:
            return self._kernel_expansion(*self._gram_with(terms, self.support_, X))
        if not sp.issparse(terms):
            return LinearExpansion(X, terms.T)
        if sp.issparse(X):
            terms, X = drop_unused_columns(terms, X)
        return LinearExpansion(X, terms.T.tocsr())

    def _kernel_expansion(self, gram: Gram, rows: Indices) -> KernelExpansion:
        by_vector = np.ascontiguousarray(self._dual_coef.T, float)
        return KernelExpansion(gram, rows, by_vector, self._pair_counts())

    def _evaluate(self, X: Any, finish: Finish = np.asarray) -> Array:
        """`finish` of the machines' decision values, which have one column each."""
        return self._evaluate_checked(self._check_new_data(X), finish)

    def _evaluate_checked(self, X: Items, finish: Finish = np.asarray) -> Array:
        if (K := self._short_kernel(X)) is not None:
            values = _decisions.values_of_rows(K, self._dual_coef, self._pair_counts())
            return finish(refuse_overflow(values) + self.intercept_)
        expansion = self._expansion(X)
        return evaluate(expansion, self.intercept_, count(X), finish, self.n_jobs)

    def _short_kernel(self, X: Items) -> Floats | None:
        """The kernel to the support vectors, if X is so small that no tiles are needed."""
        (are_weights, terms), size = self._terms(), self._dual_coef.size
        if are_weights or not size or not self._dual_coef.flags.forc:
            return None
        return self._to_few(terms, X) if (count(X) - 1) * size < _SHORT_TERMS else None


class SingleMachineSVM(BaseSVM):
    """A regression or one-class SVM."""

    def _target(self, y: Any, n_samples: int) -> Floats:
        """Check y, and forget what LIBSVM's interface added to the last fit."""
        raise NotImplementedError

    def _keep_centres(self, found: OnCentres, shape: tuple[int, ...]) -> None:
        self._target(np.zeros(1), 1)
        super()._keep_centres(found, shape)

    def _solve(
        self, X: Any, y: Any, sample_weight: Any, deadline: Deadline
    ) -> Machines:
        warm = self._starts_warm() and not self._on_centres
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
        machines = Machines.of(np.arange(1), [machine])
        self._assemble(X, trainer.gram, machines)
        return machines

    def _assemble(self, X: Items, gram: Gram, machines: Machines) -> None:
        order = np.argsort(machines.rows)
        self.n_support_ = np.array([len(order)], np.int32)
        self.n_iter_ = int(machines.n_steps[0])
        support, dual_coef = machines.rows[order], machines.coefficients[None, order]
        self._keep(X, gram, machines, support, dual_coef)
