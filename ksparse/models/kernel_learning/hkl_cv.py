"""Hierarchical kernel learning, with alpha and the basis chosen by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Folds, SamplesLike, TargetsLike
from ..._core.arguments import check_flags
from ..._core.deadline import Deadline
from ..._core.machine import thread_count
from ..._core.parameters import public_fields, shared_fields
from ..._core.threads import Team
from ...losses import Huber, Softmax, Square
from ...solvers.kernel_learning.features import Features
from ...solvers.kernel_learning.hkl import HklSolution
from ...solvers.stopping import Limits, Stop, worst
from ..common.folds import CrossValidation, Fold, Scored, make_folds, weights_on
from ..common.grids import falling_alphas
from ..common.scores import choose
from .bases import LOCAL
from .basis import Expansion
from .effects import measure_effects, scores_of
from .hkl_base import ADVICE, HierarchicalModel
from .hkl_problem import HklProblem, merge
from .hkl_targets import (
    HierarchicalClassifier,
    HierarchicalRegressor,
    likeliest,
    log_probabilities,
)

if TYPE_CHECKING:
    from ...kernels.base import Kernel

_OVERFITTED = 2
"""The multiple of its least error at which a fold's path ends. The error can stay level
and then fall, so a mere rise is not enough; and the last alphas cost the most."""

_CLEAR_RISE, _PATIENCE = 1.01, 2
"""A quick path ends once its error is that multiple of its least, so many alphas later."""

_COSTLY = (
    200  # Columns. With more, it also ends once those alphas have not gained that much.
)
_FOLD_ROOM = (
    0.85  # Of `max_nodes`, on a quick path. The fit on all the rows needs the rest.
)

_MOST_DELTAS = 4  # Under Huber's loss, a larger test error counts as this.


def _errors(test: HklProblem, scores: Floats) -> Floats:
    """Of each row: the log loss, the deviance, or the squared error."""
    if test.has_classes:
        logs = log_probabilities(scores, isinstance(test.loss, Softmax))
        return -logs[likeliest(test.targets), np.arange(scores.shape[1])]
    if test.loss._log_link:
        return 2 * test.loss.value(test.targets[0], scores[0])
    sizes = np.abs(test.targets[0] - scores[0])
    if isinstance(test.loss, Huber):
        sizes = np.minimum(sizes, _MOST_DELTAS * test.loss.delta)
    return sizes**2


def _needed_variables(
    whole: HklProblem,
    features: Features,
    found: list[HklSolution],
    test_error: float,
    team: Team,
) -> set[int]:
    """The least important go, while their terms move the error by under one standard error.

    The penalty shrinks the true terms, and others then enter with tiny weights to make up for it.
    """
    (terms, intercepts), weights = merge(found), whole.weights
    scores = scores_of(features, terms, intercepts)
    errors, removed = _errors(whole, scores), np.zeros(scores.shape)
    error = weights @ errors
    most = error + np.linalg.norm(weights * (errors - error)) * max(
        1, test_error / (error or 1)
    )
    importances = measure_effects(features, terms, weights, team).importances
    needed = sorted(np.flatnonzero(importances).tolist(), key=lambda i: -importances[i])
    while needed:
        own = {
            node: terms.pop(node) for node in list(terms) if needed[-1] in dict(node)
        }
        change = scores_of(features, own, 0 * intercepts)
        removed += change - (change @ weights)[:, None]
        # The slope along them is only the penalty's, so it is averaged out.
        if (
            weights
            @ (_errors(whole, scores - removed) + _errors(whole, scores + removed))
            > 2 * most
        ):
            break
        needed.pop()
    return set(needed)


@dataclass(frozen=True)
class _BasisPath:
    """One basis, down a grid. A quick path is solved roughly, and ends before `max_nodes`."""

    problem: HklProblem
    alphas: Floats
    is_quick: bool

    def is_over(self, errors: Floats, n_columns: int, is_full: bool) -> bool:
        best = int(errors.argmin())
        if self.is_quick:
            if n_columns > _COSTLY and errors[-1] * _CLEAR_RISE > errors[
                :-_PATIENCE
            ].min(initial=np.inf):
                return True
            return (
                len(errors) - best > _PATIENCE
                and errors[-1] > _CLEAR_RISE * errors[best]
            )
        is_rising = len(errors) > 1 and errors[-1] > errors[-2]
        return is_rising and (is_full or errors[-1] > _OVERFITTED * errors[best])


def _test_errors(
    _: None, path: _BasisPath, fold: Fold, limits: Limits, team: Team
) -> Scored:
    """Find one fold's error at each alpha, or NaN where its path had ended."""
    whole = path.problem
    train, test = (whole.on(weights_on(rows, whole.weights)) for rows in fold)
    if path.is_quick:
        train = replace(train, max_nodes=math.ceil(_FOLD_ROOM * train.max_nodes))
    states, dag = train.expand(limits.deadline)
    features = train.basis.features(states, test.X, range(len(states)))
    solvers = [train.solver(dag, k, limits, team) for k in train.machines]
    errors, outcomes = np.full(len(path.alphas), np.nan), []
    for k, mu in enumerate(whole.mu(path.alphas)):
        found = [
            solver.approach(mu) if path.is_quick else solver.solve(mu)
            for solver in solvers
        ]
        stops = {s.outcome.stop for s in found}
        if k and path.is_quick and Stop.ROOM in stops:
            break
        errors[k] = test.weights @ _errors(test, scores_of(features, *merge(found)))
        # A path is meant to run into max_nodes, so that is no cause for a warning.
        outcomes += [s.outcome for s in found if s.outcome.stop is not Stop.ROOM]
        if Stop.TIME in stops or path.is_over(
            errors[: k + 1], max(s.W.n_columns for s in solvers), Stop.ROOM in stops
        ):
            break
    return errors, worst(outcomes).scaled(whole.unit * whole.unit)


@shared_fields
class _GridArguments:
    alphas: int | ArrayLike = 26
    eps: float = 1e-5
    cv: Folds = 3
    one_standard_error: bool = False


class _HierarchicalSearch(HierarchicalModel, _GridArguments):
    @property
    def _bases(self) -> list[Any]:
        if not (isinstance(self.basis, str) and self.basis == "auto"):
            return [self.basis]
        # Each of these means something else in another basis.
        is_set = self.certify or any(
            v is not None for v in (self.degree, self.gamma, self.beta)
        )
        return ["polynomial"] if is_set else list(LOCAL)

    @property
    def _is_quick(self) -> bool:
        return self._reads_tables or self._reads_patterns

    def _folds(self, problem: HklProblem, groups: Any) -> list[Fold]:
        targets, weights, has_classes = (
            problem.targets,
            problem.weights,
            problem.has_classes,
        )
        y = likeliest(targets) if has_classes else targets[0]
        # Tables often come sorted.
        folds = make_folds(
            self.cv, problem.X, y, groups, weights, has_classes, self._is_quick
        )
        if not has_classes:
            return folds
        if self._is_quick and isinstance(self.cv, Integral):
            lone = np.flatnonzero(np.bincount(y, weights > 0)[y] == 1)
            folds = [(np.union1d(train, lone), test) for train, test in folds]
        n_classes = max(2, len(targets))
        for train, _ in folds:
            if not np.bincount(y[train], weights[train], n_classes).all():
                raise ValueError(
                    "a fold of cv trains without one of the classes: each class needs "
                    "at least 2 samples, in different folds"
                )
        return folds

    def _paths(
        self, problem: HklProblem, whole: HklProblem, limits: Limits
    ) -> list[tuple[_BasisPath, HklProblem, Expansion]]:
        """For each basis its path, and the problem on the distinct rows with its features."""
        paths, states = [], None
        for name in self._bases:
            basis, shape = self._basis_named(name)
            whole = replace(whole, basis=basis.given(states), shape=shape)
            with self._team() as team:
                states, dag = whole.expand(limits.deadline)
                top = max(
                    whole.solver(dag, k, limits, team).first_mu()
                    for k in whole.machines
                )
            # With nothing to learn, any grid will do.
            top = whole.unit * (top if top > 1e-14 else 1)
            alphas = falling_alphas(self.alphas, self.eps, partial(float, top), above=0)
            path = _BasisPath(
                replace(problem, basis=basis.given(states), shape=shape),
                alphas,
                self._is_quick,
            )
            paths.append((path, whole, (states, dag)))
            if limits.deadline.passed:
                break
        return paths

    def _search(
        self, paths: list[_BasisPath], folds: list[Fold], limits: Limits
    ) -> tuple[int, Floats]:
        """The best path on the first fold, and its errors by alpha and fold."""

        def errors(some: list[_BasisPath], on: list[Fold], share: float) -> Floats:
            within = replace(limits, deadline=limits.deadline.share(share))
            search = CrossValidation(
                _test_errors, None, within, thread_count(self.n_jobs)
            )
            return search.run(some, on, type(self).__name__, self.verbose, ADVICE)

        if len(paths) == 1 or len(folds) == 1:
            tables = errors(paths, folds, 1)
        else:
            tables = errors(paths, folds[:1], 0.5)
        best = int(np.nan_to_num(tables, nan=np.inf).min(axis=(1, 2)).argmin())
        table = tables[best]
        if len(table) < len(folds):
            table = np.r_[table, errors([paths[best]], folds[1:], 1)[0]]
        return best, table.T

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter."""
        limits = self._limits()
        check_flags(one_standard_error=self.one_standard_error)
        problem = self._problem(X, y, sample_weight)
        folds = self._folds(problem, groups)
        posed = self._paths(problem, problem.on(problem.weights), limits)
        best, table = self._search([each[0] for each in posed], folds, limits)
        path, whole, expanded = posed[best]
        self.alphas_, k = (
            path.alphas,
            choose(table, path.alphas, self.one_standard_error),
        )
        found = self._solve(whole, expanded[1], self.alphas_[k], limits)
        # All the rows may need more terms than a fold did.
        while (
            k
            and path.is_quick
            and not self.certify
            and any(s.outcome.stop is Stop.ROOM for s in found)
        ):
            k -= 1
            found = self._solve(
                whole, expanded[1], self.alphas_[k], limits, merge(found)[0]
            )
        self.alpha_ = float(self.alphas_[k])
        if self.one_standard_error and self._reads_tables and not self.certify:
            with self._team() as team:
                needed = _needed_variables(
                    whole,
                    expanded[1].features,
                    found,
                    float(np.nanmean(table[k])),
                    team,
                )
            states = [
                state if i in needed else None for i, state in enumerate(expanded[0])
            ]
            expanded = replace(whole, basis=whole.basis.given(states)).expand(
                Deadline()
            )
            found = self._solve(
                whole, expanded[1], self.alpha_, limits, merge(found)[0]
            )
        for name in "mse_path_", "loss_path_":  # Of an earlier fit.
            vars(self).pop(name, None)
        name = (
            "log_loss"
            if whole.has_classes
            else "mse"
            if isinstance(whole.loss, Square)
            else "loss"
        )
        with np.errstate(over="ignore"):
            setattr(self, f"{name}_path_", table * whole.unit * whole.unit)
        self._keep(whole, expanded, found)
        self.basis_ = self._setting[0]
        return self


@public_fields()
class HKLRegressorCV(_HierarchicalSearch, HierarchicalRegressor):
    """`HKLRegressor` with alpha and the basis chosen by cross-validation.

    The rest is as in `HKLRegressor`.

    Parameters
    ----------
    basis
        One of `HKLRegressor`'s. "auto" is the better of "local" and "local-fine" on the
        first fold; or "polynomial", if `degree`, `gamma`, `beta` or `certify` is set.
    cv
        A number of folds, a scikit-learn splitter, or (train, test) pairs. With a local
        basis or patterns, a number of folds are shuffled.
    one_standard_error
        Take the largest alpha within one standard error of the best. A local basis also
        drops the variables that move the error by less than one.
    certify
        Also check the sufficient condition, in the last fit.
    max_time
        Seconds, which the folds and the last fit share. The choice is among the alphas that
        every fold that ran has reached. The closing pass evaluates a fold's terms on its
        samples, and the last fit's on all.

    Attributes
    ----------
    loss_path_ : ndarray of shape (n_alphas, n_folds)
        In the place of `mse_path_`, the mean deviance, or for Huber's loss the squared
        error, where one beyond 4 deltas counts as that.
    alpha_, alphas_
    basis_ : str or list of Kernel
        The basis that was chosen.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        Each fold's error. A fold stops, leaving NaN, once its error has doubled, or rises
        with the model at `max_nodes`. With a local basis or patterns the folds are solved
        roughly, and stop once the error has not fallen for two steps, or before
        `max_nodes`. If `alpha_` is the last with errors, raise that.
    effects_, terms_, feature_importances_, delta_, intercept_
    objective_, dual_gap_, restricted_gap_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.HKLRegressorCV().fit(X, abs(X[:, 1]))
    >>> print(model.feature_importances_.round(1))
    [0. 1. 0. 0.]
    """

    basis: str | Sequence[Kernel] = "auto"
    degree: int | None = None


@public_fields()
class HKLClassifierCV(_HierarchicalSearch, HierarchicalClassifier):
    """`HKLClassifier` with alpha and the basis chosen by cross-validation, on stratified
    folds.

    The rest is as in `HKLRegressorCV`.

    Parameters
    ----------
    loss
        As in `HKLClassifier`.

    Attributes
    ----------
    alpha_, alphas_, basis_
    log_loss_path_ : ndarray of shape (n_alphas, n_folds)
        Each fold's log loss, or NaN where it stopped, as in `HKLRegressorCV`.
    classes_, intercept_
        As in `HKLClassifier`.
    effects_, terms_, feature_importances_, objective_, dual_gap_, restricted_gap_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.HKLClassifierCV().fit(X, abs(X[:, 1]) > 0.7)
    >>> print(model.feature_importances_.argmax())
    1
    """

    basis: str | Sequence[Kernel] = "auto"
    degree: int | None = None
