"""Non-negative matrix factorisation."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import ArrayLike, Floats, Matrix, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_real
from ..._core.deadline import abandoned_at
from ..._core.estimator import all_or_nothing
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.progress import Progress
from ..._core.threads import Team, slices
from ..._core.validation import check_matrix, result_type
from ...solvers.matrices.dictionary import CodeProblem
from ...solvers.matrices.divergence import TINY, Divergence
from ...solvers.matrices.factor_rules import Rule
from ...solvers.matrices.factorization import DenseCodes, alternate
from ...solvers.matrices.table import Table, leading_singular
from ...solvers.stopping import UNLIMITED, Limits, Outcome, Stop
from ..common.convergence import check_limits
from .base import (
    FactorModel,
    check_factor,
    check_n_components,
    check_scale,
    limits_of,
    warn_unsettled,
)

_BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}
_INITS = (None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom")


def _check_non_negative(X: Matrix, name: str) -> None:
    if (lowest := X.min()) < 0:
        raise ValueError(
            f"Negative values in data passed to NMF: {name} goes down to {lowest:g}"
        )


def _from_singular_vectors(U: Floats, s: Floats, V: Floats) -> tuple[Floats, Floats]:
    """The larger signed part of each singular pair. Boutsidis and Gallopoulos (2008)."""

    def norms(F: Floats) -> Floats:
        return np.linalg.norm(F.clip(0), axis=1, keepdims=True)

    signs = np.where(norms(U) * norms(V) >= norms(-U) * norms(-V), 1, -1)
    U, V = (signs * U).clip(0), (signs * V).clip(0)
    size = np.sqrt(s[:, None] * norms(U) * norms(V))
    return (U * size / (norms(U) + 1e-300)).T, V * size / (norms(V) + 1e-300)


def _frobenius_loss(table: Table, W: Floats, H: Floats) -> float:
    X = table.X
    if sp.issparse(X):
        fitted = np.vdot(W.T @ W, H @ H.T) / 2 - np.vdot(table.correlate(W.T, False), H)
        return max(0.0, table.energy / 2 + float(fitted))
    blocks = (X[rows] - W[rows] @ H for rows in slices(len(X), 1 + 2**16 // X.shape[1]))
    return sum(float(np.vdot(block, block)) for block in blocks) / 2


@public_fields()
class NMF(FactorModel):
    """Non-negative matrix factorisation.

    Non-negative W and H that minimise, for n samples of p features,

        loss(X, W H) + p alpha_W penalty(W) + n alpha_H penalty(H)

    where penalty(F) = l1_ratio |F|_1 + (1 - l1_ratio) |F|^2 / 2.

    Parameters
    ----------
    beta_loss : str or float
        "frobenius" (half the squared error), "kullback-leibler", "itakura-saito", or the
        number beta of a beta-divergence; these are 2, 1 and 0.
    init : str or None
        "nndsvd" starts from the singular vectors' larger signed parts; "nndsvda" and
        "nndsvdar" then fill the zeros, evenly or at random. "random" is random, and
        "custom" takes W and H from `fit`. None is "nndsvda" where that can be. With a
        component for each feature and no penalty, it is W = X and H = I, which is exact.
    tol
        Stop when five iterations gain this share of the objective, or of its fall from W =
        0 if that is less. For the other losses, when one gains so much on average.
    max_time
        Seconds for the fit. The closing pass is a rough start, one iteration and the loss.
        W is then that iteration's, which `transform` improves on.
    n_components : int, "auto" or None
        The rows of H. "auto" and None are the number of features, unless a start is given.
    alpha_W : float
        The strength of the penalty on W.
    alpha_H : float or "same"
        That on H.
    solver : str
        Accepted for scikit-learn's sake.
    shuffle : bool
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        H. `fit_transform` returns W.
    reconstruction_err_ : float
        sqrt(2 loss).
    n_components_, objective_, n_iter_

    References
    ----------
    Lee and Seung (1999), Learning the parts of objects by non-negative matrix
    factorization, Nature 401.

    Examples
    --------
    >>> import ksparse
    >>> model = ksparse.NMF(1)
    >>> W = model.fit_transform([[1, 2], [2, 4]])
    >>> print((W @ model.components_).round(2))
    [[1. 2.]
     [2. 4.]]
    """

    n_components: int | str | None = "auto"
    _: KW_ONLY
    init: str | None = None
    beta_loss: str | float = "frobenius"
    alpha_W: float = 0.0
    alpha_H: float | str = "same"
    l1_ratio: float = 0.0
    tol: float = 1e-4
    max_iter: int = 200
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = 0
    random_state: Seed = None
    solver: str = "cd"
    shuffle: bool = False

    _traits = ("positive_only",)

    @property
    def _beta(self) -> float:
        if isinstance(self.beta_loss, str):
            return _BETAS[check_choice("beta_loss", self.beta_loss, _BETAS)]
        return check_real("beta_loss", self.beta_loss, at_least=-3, at_most=5)

    def _rules(self, shape: tuple[int, int]) -> tuple[Rule, Rule]:
        ratio = check_real("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
        alpha_H = self.alpha_W if self.alpha_H == "same" else self.alpha_H
        on_W = shape[1] * check_real("alpha_W", self.alpha_W, at_least=0)
        on_H = shape[0] * check_real("alpha_H", alpha_H, at_least=0)
        return (
            Rule(on_W * ratio, on_W * (1 - ratio), positive=True),
            Rule(on_H * ratio, on_H * (1 - ratio), positive=True),
        )

    def _check_table(self, given: Any) -> Matrix:
        X = check_matrix(given)
        _check_non_negative(X, "X")
        check_scale(X)
        if self._beta <= 0 and X.min() == 0:
            raise ValueError(
                f"X contains zeros, where beta_loss={self.beta_loss!r} is infinite: "
                "add a small constant to X"
            )
        # float32 would overflow in sums of products, or in powers.
        safe = 1e-12 < X.max() < 1e12 and self._beta in (1, 2)
        return X if safe else X.astype(float, copy=False)

    def _start(
        self, table: Table, W: Any, H: Any, warm: bool, limits: Limits
    ) -> tuple[Floats, Floats]:
        (n, p), init = table.shape, check_choice("init", self.init, _INITS)
        wanted = None if self.n_components == "auto" else self.n_components
        if (init == "custom") != (W is not None) or (W is None) != (H is None):
            raise ValueError(
                "W and H must both be given with init='custom', and only then"
            )
        default = p if H is None else len(check_matrix(H, "H", sparse=None))
        k = check_n_components(wanted, default, n, p)
        if init == "custom":
            W, H = check_factor(W, "W", (n, k)), check_factor(H, "H", (k, p))
            _check_non_negative(W, "W")
            _check_non_negative(H, "H")
            return W, H
        if warm and self.components_.shape == (k, p):
            H = self.components_.astype(float)
            silent = replace(limits, progress=Progress())
            W = self._weights(table.X, H, silent, table.team)[0]
            return np.zeros((n, k)) if W is None else W, H
        penalised = any(rule.l1 or rule.l2 for rule in self._rules((n, p)))
        if init is None and k == p and not penalised:
            # Descent would only creep towards this loss of zero.
            X = table.X.toarray() if sp.issparse(table.X) else table.X
            return X.astype(float), np.eye(p)
        if k > min(n, p) and init not in (None, "random"):
            raise ValueError(
                f"init={init!r} needs n_components <= {min(n, p)}, got {k}"
            )
        rng, size = self._rng(), math.sqrt(table.X.mean() / k)
        if init == "random" or k > min(n, p):
            W, H = rng.normal(size=(n, k)), rng.normal(size=(k, p))
            return size * np.abs(W), size * np.abs(H)
        W, H = _from_singular_vectors(*leading_singular(table, k, limits.deadline, rng))
        if init != "nndsvd":
            for F in W, H:
                zeros = 1e-8 * size > F
                share = rng.random(zeros.sum()) / 5 if init == "nndsvdar" else 1
                F[zeros] = size / 10 * share
        return W, H

    def _by_divergence(
        self,
        X: Matrix,
        start: tuple[Floats, Floats],
        rules: tuple[Rule, Rule],
        limits: Limits,
        team: Team,
        update_H: bool,
    ) -> tuple[Floats, Floats, float, Outcome]:
        """Solve in units where X has a mean near 1. Returns W, H, the loss and the outcome."""
        beta, unit = self._beta, 2.0 ** round(math.log2(X.mean() or 1) / 2)
        on_W, on_H = (
            Rule(rule.l1 * unit ** (1 - 2 * beta), rule.l2 * unit ** (2 - 2 * beta))
            for rule in rules
        )
        problem = Divergence(X / unit**2, beta, on_W, on_H, team)
        W, H = ((F / unit).astype(X.dtype, order="C") for F in start)
        W, H, outcome = problem.minimise(W, H, limits, update_H)
        loss = max(0.0, problem.loss(W, H)) * unit ** (2 * beta)
        W, H = (np.where(F > 2 * TINY, unit * F.astype(float), 0) for F in (W, H))
        return W, H, loss, outcome

    def _weights(
        self, X: Matrix, H: Floats, limits: Limits, team: Team
    ) -> tuple[Any, Outcome]:
        """The best W for a given H. For Frobenius it is exact, or None if time runs out."""
        rules = self._rules(X.shape)
        if self._beta == 2:
            problem = CodeProblem(
                "l1", rules[0].l1, rules[0].l2, True, max_steps=UNLIMITED
            )
            with abandoned_at(limits.deadline):
                return problem.solve(X, H, None, team.size)[0].toarray(), Outcome()
            return None, Outcome(Stop.TIME)
        # No W explains a feature that H lacks, and to try would swamp the others.
        used = H.any(axis=0)
        if not used.any():
            return np.zeros((X.shape[0], len(H))), Outcome()
        if not used.all():
            X = X[:, used] if sp.issparse(X) else X.compress(used, axis=1)
            H = H[:, used]
        W = np.asarray(X.sum(axis=1)).reshape(-1, 1) / H.sum() * np.ones(len(H))
        W, *_, outcome = self._by_divergence(
            X, (W, H), rules, limits, team, update_H=False
        )
        return W, outcome

    @all_or_nothing
    def fit_transform(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        W: ArrayLike | None = None,
        H: ArrayLike | None = None,
    ) -> Any:
        """Fit, and return W. `W` and `H` are the start for init="custom"."""
        limits, warm = limits_of(self), self._starts_warm()
        check_flags(shuffle=self.shuffle)
        check_choice("solver", self.solver, ("cd", "mu"))
        checked = self._check_table(X)
        self._record_features(X, checked)
        on_W, on_H = self._rules(checked.shape)
        with self._team() as team, limits.progress:
            table = Table(checked, team)
            W, H = self._start(table, W, H, warm, limits)
            if self._beta == 2:
                code = DenseCodes(
                    table, on_W, np.ascontiguousarray(W.T), limits.deadline
                )
                fit = alternate(code, H, on_H, limits, team, at_zero=table.energy / 2)
                H, outcome = fit.D, fit.outcome
                W, exact = self._weights(checked, H, limits, team)
                if W is None:
                    W, outcome = (
                        fit.statistics.codes.T.copy(),
                        replace(outcome, stop=exact.stop),
                    )
                loss = _frobenius_loss(table, W, H)
            else:
                W, H, loss, outcome = self._by_divergence(
                    checked, (W, H), (on_W, on_H), limits, team, update_H=True
                )
        self.n_iter_ = outcome.n_steps
        self.components_ = H.astype(result_type(X), order="C")
        self.reconstruction_err_ = math.sqrt(2 * loss)
        self.objective_ = loss + on_W.cost(W) + on_H.cost(H)
        warn_unsettled(type(self).__name__, outcome, limits.tol)
        return W.astype(result_type(X), copy=False)

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        W: ArrayLike | None = None,
        H: ArrayLike | None = None,
    ) -> Self:
        self.fit_transform(X, W=W, H=H)
        return self

    def transform(self, X: SamplesLike) -> Floats:
        """The best W for these rows."""
        self._check_fitted()
        checked = self._check_table(X)
        self._check_features(X, checked)
        H, limits = (
            self.components_.astype(float),
            check_limits(self.tol, self.max_iter, None),
        )
        with self._team() as team:
            W, outcome = self._weights(checked, H, limits, team)
        warn_unsettled(f"{type(self).__name__}.transform", outcome, limits.tol)
        return W.astype(result_type(X), copy=False)
