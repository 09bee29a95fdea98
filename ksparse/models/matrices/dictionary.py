"""Dictionaries in which signals have sparse codes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from ..._core.aliases import (
    ArrayLike,
    Floats,
    Indices,
    Mask,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.exceptions import InputTypeError, warn_stopped_short
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import slices
from ...penalties import L0, L1, Penalty
from ...solvers.matrices.dictionary import (
    CodeProblem,
    Learner,
    Start,
    batches,
    first_atoms,
)
from ...solvers.matrices.factor_rules import Ball
from ...solvers.matrices.factorization import Statistics, alternate
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..sparse_coding import ALGORITHMS, check_signals, sparse_encode
from .base import SignedCodes, check_factor, check_n_components, check_scale, limits_of

_STEPS_A_KNOT = 10  # A proximal step costs, and gains, far less than a homotopy's knot.


@public_fields()
class DictionaryLearning(SignedCodes):
    """A dictionary in which each sample is a sum of a few atoms.

    Atoms D, and a code a for each row x, that minimise the sum of

        |x - a D|^2 / 2 + alpha penalty(a) + ridge |a|^2 / 2

    Parameters
    ----------
    penalty : "l1", "l0" or Penalty
        "l1", "l0" (by forward selection), or any of `ksparse.penalties`.
    max_norm, max_residual : float or None
        For "l1" and "l0", a constraint in the place of `alpha`: penalty(a) <= max_norm; or
        the least penalty with |x - a D|^2 <= max_residual.
    atom_l2, atom_l1, atom_variation : float
        Each atom d keeps atom_l2 |d|^2 + atom_l1 |d|_1 + atom_variation sum_i |d_(i+1) -
        d_i| <= 1.
    batch_size : int or None
        Signals for each update of the atoms. None takes them all.
    max_iter
        The most updates. To reach it gives no warning.
    max_time
        Seconds for the fit. An update that it cuts is dropped, so the closing pass is only
        the choice of the first atoms and, if there are batches, the first one.
    tol
        Without batches, stop when five updates gain this share of the objective.
    forgetting : float
        Batch s weighs (s / t) ** forgetting at update t.
    replace_atoms : bool
        Point atoms that no code uses at the signals explained worst.
    transform_algorithm : str
        One of `sparse_encode`'s. "auto" is "omp" for the plain l1 problem, as in
        scikit-learn, and otherwise solves the fit's own problem.
    callback : callable or None
        Called after each update with a dict of "dictionary" and "errors".
    n_components : int or None
        The number of atoms. None is the number of features.
    ridge : float
        The strength of the squared l2 penalty on the codes.
    positive_code, positive_dict : bool
        Keep the codes, or the atoms, non-negative.
    dict_init : array-like of shape (n_components, n_features) or None
        The first atoms.
    statistics_init : tuple or None
        A fit's `statistics_`, to go on from.
    transform_n_nonzero_coefs : int or None
        `sparse_encode`'s `n_nonzero_coefs`, for `transform`.
    transform_alpha : float or None
        Its `alpha`.
    transform_max_iter : int
        Its `max_iter`.
    split_sign : bool
        Have `transform` give the codes' positive parts, and then their negative.
    fit_algorithm : str
        Accepted for scikit-learn's sake.
    code_init : array-like or None
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The atoms D.
    statistics_ : tuple
        The weighted sums of a'a and a'x, and the number of updates so far.
    error_ : list of float
        The objective at each update; estimated from the batch if there are batches. With
        `max_residual`, the sum of the penalties.
    objective_
        The last of those, or infinity if there was no time for an update.
    n_components_
    n_iter_
        The updates.

    References
    ----------
    Mairal, Bach, Ponce and Sapiro (2010), Online learning for matrix factorization and
    sparse coding, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.DictionaryLearning(16, max_iter=10, transform_n_nonzero_coefs=3)
    >>> codes = model.fit(X).transform(X)
    >>> print(model.components_.shape, (codes != 0).sum(axis=1).max())
    (16, 64) 3
    """

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 1
    penalty: str | Penalty = "l1"
    max_norm: float | None = None
    max_residual: float | None = None
    ridge: float = 0.0
    positive_code: bool = False
    positive_dict: bool = False
    atom_l2: float = 1.0
    atom_l1: float = 0.0
    atom_variation: float = 0.0
    batch_size: int | None = None
    max_iter: int = 1000
    max_time: float | None = None
    tol: float = 1e-8
    forgetting: float = 4.0
    replace_atoms: bool = True
    dict_init: ArrayLike | None = None
    statistics_init: tuple[Any, Any, int] | None = None
    warm_start: bool = False
    transform_algorithm: str = "auto"
    transform_n_nonzero_coefs: int | None = None
    transform_alpha: float | None = None
    transform_max_iter: int = 1000
    split_sign: bool = False
    callback: Callable[[dict[str, Any]], Any] | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    random_state: Seed = None
    fit_algorithm: str = "lars"
    code_init: ArrayLike | None = None

    _least_iter = 1

    def _problem(self, alpha: float) -> CodeProblem:
        penalty, positive = self.penalty, bool(self.positive_code)
        ridge = check_real("ridge", self.ridge, at_least=0)
        if type(penalty) is L1 and penalty.weights is None:
            penalty = "l1"
        elif type(penalty) is L0 and not (positive or ridge):
            penalty = "l0"
        elif not isinstance(penalty, Penalty):
            check_choice("penalty, if not a Penalty,", penalty, ("l1", "l0"))
        if penalty == "l0" and (positive or ridge):
            raise ValueError("for positive_code or ridge, use penalty=penalties.L0()")
        if self.max_norm is None and self.max_residual is None:
            return CodeProblem(penalty, alpha, ridge, positive)
        if isinstance(penalty, Penalty):
            raise ValueError("max_norm and max_residual need penalty='l1' or 'l0'")
        norm, residual = np.inf, 0.0
        if self.max_norm is not None:
            least = 1 if penalty == "l0" else 0
            norm = check_real("max_norm", self.max_norm, at_least=least)
        if self.max_residual is not None:
            residual = check_real("max_residual", self.max_residual, at_least=0)
        return CodeProblem(penalty, 0.0, ridge, positive, norm, residual)

    def _ball(self) -> Ball:
        l1, l2, variation = (
            check_real(name, getattr(self, name), at_least=0)
            for name in ("atom_l1", "atom_l2", "atom_variation")
        )
        if not (l1 or l2):
            raise ValueError("atom_l2 or atom_l1 must be positive, to bound the atoms")
        return Ball(l1, l2, bool(self.positive_dict), variation)

    def _start(
        self, X: Matrix, mask: Mask | None, resume: bool, rng: np.random.Generator
    ) -> Start:
        p, ball = X.shape[1], self._ball()
        given, sums = self.dict_init, self.statistics_init
        given = None if given is None else check_factor(given, "dict_init", (None, p))
        k = check_n_components(self.n_components, p if given is None else len(given), p)
        if resume and self.components_.shape == (k, p):
            given, sums = self.components_, self.statistics_
        elif given is None and sums is not None:
            raise ValueError("statistics_init needs the dict_init that it belongs to")
        D = np.empty((0, p)) if given is None else ball.projected(given[:k])
        if len(D) < k:
            D = np.vstack([D, first_atoms(X, mask, k - len(D), ball, rng)])
        if sums is None:
            return D, Statistics.zero(k, p), 0
        if not isinstance(sums, tuple | list) or len(sums) != 3:
            raise InputTypeError(
                "statistics_init must be (A, B, the number of updates)"
            )
        A = check_factor(sums[0], "statistics_init[0]", (k, k), any_scale=True)
        B = check_factor(sums[1], "statistics_init[1]", (k, p), any_scale=True)
        return D, Statistics(A, B, 0), check_integer("statistics_init[2]", sums[2], 0)

    def _report(self, D: Floats, history: list[float]) -> None:
        if self.callback is not None:
            self.callback({"dictionary": D.copy(), "errors": history.copy()})

    def _schedule(
        self, n: int, size: int, rng: np.random.Generator, limits: Limits
    ) -> tuple[Iterator[Indices | slice], Callable[[Floats, list[float]], None]]:
        """The batches of a fit, and what to call after each."""
        return islice(batches(n, size, rng), limits.max_steps), self._report

    def _count_steps(self, steps_a_pass: int) -> None:
        self.n_iter_ = len(self.error_)

    def _learn(self, given: Any, mask: Any, partial: bool) -> Outcome:
        limits, warm = limits_of(self, self._least_iter), self._starts_warm()
        check_flags(positive_code=self.positive_code, positive_dict=self.positive_dict)
        check_flags(replace_atoms=self.replace_atoms, split_sign=self.split_sign)
        check_choice("fit_algorithm", self.fit_algorithm, ("lars", "cd"))
        check_choice(
            "transform_algorithm", self.transform_algorithm, ("auto", *ALGORITHMS)
        )
        if not (self.callback is None or callable(self.callback)):
            raise InputTypeError(f"callback must be callable, got {self.callback!r}")
        problem = self._problem(check_real("alpha", self.alpha, at_least=0))
        X, mask = check_signals(given, mask)
        check_scale(X, mask)
        going_on = partial and self.__sklearn_is_fitted__()
        (self._check_features if going_on else self._record_features)(given, X)
        n, rng = X.shape[0], self._rng()
        size = n
        if self.batch_size is not None:
            size = check_integer("batch_size", self.batch_size, 1)
        D, sums, n_steps = start = self._start(X, mask, going_on or warm, rng)
        if going_on and D.shape != self.components_.shape:
            raise ValueError("n_components has changed since the last call: call fit")
        if n_steps:  # Or a resumed fit would see the same batches again.
            rng = np.random.default_rng([n_steps, int(rng.integers(2**62))])
        with self._team() as team, limits.progress:
            learner = Learner(
                problem, self._ball(), bool(self.replace_atoms), team, limits
            )
            if problem.penalty == "l0" and self.dict_init is None and not n_steps:
                learner.warm_up(X, mask, D, rng)
            if partial or self.batch_size is not None:
                rows, report = self._schedule(n, size, rng, limits)
                rows = iter(slices(n, size)) if partial else rows
                forgetting = check_real("forgetting", self.forgetting, at_least=0)
                fit = learner.stream(X, mask, rows, start, forgetting, report)
            else:
                fit = alternate(
                    lambda D, _: learner.code_all(X, mask, D),
                    D,
                    learner.ball,
                    limits,
                    team,
                    monotone=problem.is_monotone,
                    report=self._report,
                )
        self.components_ = fit.D.astype(X.dtype, copy=False)
        self.error_ = fit.history
        self.objective_ = fit.history[-1] if fit.history else np.inf
        sums = fit.statistics if fit.history else sums
        self.statistics_: Any = sums.A, sums.B, n_steps + len(fit.history)
        self._count_steps(-(-n // size))
        return fit.outcome

    def _warn_if_late(self, outcome: Outcome) -> Self:
        if outcome.stop is Stop.TIME:
            warn_if_short(type(self).__name__, outcome)
        return self

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        mask: ArrayLike | None = None,
    ) -> Self:
        """`mask` is True where X is observed; other entries may be NaN."""
        return self._warn_if_late(self._learn(X, mask, partial=False))

    def partial_fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        mask: ArrayLike | None = None,
    ) -> Self:
        """Go on learning, with one pass over X in its order."""
        return self._warn_if_late(self._learn(X, mask, partial=True))

    def fit_transform(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        mask: ArrayLike | None = None,
    ) -> Any:
        return self.fit(X, mask=mask).transform(X, mask)

    def transform(self, X: SamplesLike, mask: ArrayLike | None = None) -> Floats:
        """The codes. With `split_sign`, their positive parts and then their negative."""
        self._check_fitted()
        signals, mask = check_signals(X, mask)
        self._check_features(X, signals)
        name = "alpha" if self.transform_alpha is None else "transform_alpha"
        alpha = check_real(name, getattr(self, name), at_least=0)
        problem, algorithm = self._problem(alpha), self.transform_algorithm
        plain = problem == CodeProblem("l1", alpha)
        if algorithm == "auto" and not plain and self.transform_n_nonzero_coefs is None:
            codes = self._solve(problem, signals, mask)
        else:
            codes = sparse_encode(
                signals,
                self.components_,
                algorithm="omp" if algorithm == "auto" else algorithm,
                alpha=alpha,
                n_nonzero_coefs=self.transform_n_nonzero_coefs,
                positive=self.positive_code,
                mask=mask,
                max_iter=self.transform_max_iter,
                n_jobs=self.n_jobs,
            )
        codes = codes.astype(signals.dtype, copy=False)
        return self._split(codes)

    def _solve(self, problem: CodeProblem, X: Matrix, mask: Mask | None) -> Floats:
        check_scale(X, mask)
        require_memory(
            8 * X.shape[0] * self.n_components_, "the codes", "pass fewer rows"
        )
        n_steps = check_integer("transform_max_iter", self.transform_max_iter, 1)
        if isinstance(problem.penalty, Penalty):
            n_steps *= _STEPS_A_KNOT
        codes, _, n_short = replace(problem, max_steps=n_steps, tol=1e-7).solve(
            X, self.components_.astype(float), mask, thread_count(self.n_jobs)
        )
        if n_short:
            who = f"{type(self).__name__}.transform"
            warn_stopped_short(who, f"on {n_short} signals", "raise transform_max_iter")
        return codes.toarray()
