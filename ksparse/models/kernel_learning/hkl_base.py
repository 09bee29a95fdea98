"""What the four hierarchical models share: set-up, the final fit and its terms."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from ..._core.aliases import Array, Floats, Indices, Items
from ..._core.arguments import check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier, Estimator, Regressor
from ..._core.machine import thread_count
from ..._core.parameters import shared_fields
from ..._core.targets import check_labels, check_real_target, encode_classes
from ..._core.threads import Team, checkpoint, map_tasks, slices, team_of
from ..._core.validation import check_sample_weight, count, take
from ...solvers.kernel_learning.hierarchies import ROOT, Features, Hierarchy
from ...solvers.kernel_learning.hkl import HklSolution, HklSolver
from ...solvers.kernel_learning.hkl_losses import HklLoss, LogisticLoss, SquareLoss
from ...solvers.stopping import Limits, Stop, worst
from ..common.convergence import warn_if_short
from ..common.margins import merge_cases
from .bases import Basis, Expansion, States, Terms, VariableBasis, make_basis

_STEP = 10**0.2
"""The ratio of the alphas on the way down to the one that is wanted. Longer steps are
fewer, but each lets in more nodes that come to nothing."""

_MOST_STEPS = 40
"""Such steps, which span eight decades. A longer way is taken in longer steps."""

ADVICE = {Stop.ROUNDING: "rounding error is as large as tol: raise tol or alpha"}


@dataclass(frozen=True)
class HklProblem:
    """Checked data. The solver sees the targets (y - centre) / unit, and alpha / unit."""

    basis: Basis
    beta: float
    max_nodes: int
    X: Items
    targets: Floats  # A row for each output.
    weights: Floats
    loss: type[HklLoss] = SquareLoss
    centre: float = 0.0
    unit: float = 1.0

    def on(self, weights: Floats) -> "HklProblem":
        """Keep the rows that have some of these weights, which then sum to 1.

        Equal rows are merged, so that a weight acts exactly as repeated rows.
        """
        # Several outputs are indicators of classes, so one number tells them apart.
        keys = np.arange(len(self.targets), 0, -1) @ self.targets
        codes = np.unique(keys, return_inverse=True)[1]
        rows, totals = merge_cases(self.X, codes, weights)
        X, targets = take(self.X, rows), self.targets[:, rows]
        return replace(self, X=X, targets=targets, weights=totals / totals.sum())

    def expand(self, deadline: Deadline) -> Expansion:
        return self.basis.fit(self.X, self.weights, self.beta, deadline)

    def mu(self, alpha: Any) -> Any:
        """Put alpha in the solver's units, within a range where its square is finite."""
        return np.clip(alpha / self.unit, 1e-100, 1e100)

    def solver(
        self, dag: Hierarchy, output: int, limits: Limits, team: Team
    ) -> HklSolver:
        loss = self.loss(self.targets[output], self.weights)
        return HklSolver(dag, loss, self.max_nodes, limits, team)


@dataclass(frozen=True)
class _OutputsJob:
    problem: HklProblem
    hierarchy: Hierarchy
    mu: float
    certify: bool
    start: Terms | None
    n_threads: int
    limits: Limits


def _fit_output(job: _OutputsJob, output: int) -> HklSolution:
    with team_of(job.n_threads) as team:
        solver = job.problem.solver(job.hierarchy, output, job.limits, team)
        if job.start is not None:
            solver.start_from({v: coef[:, output] for v, coef in job.start.items()})
        else:
            ratio = np.clip(solver.first_mu() / job.mu, 1, 1e300)
            n_steps = min(_MOST_STEPS, int(np.log(ratio) / np.log(_STEP)))
            for mu in job.mu * np.geomspace(ratio, 1, n_steps + 1)[1:-1]:
                found = solver.solve(mu)
                job.limits.progress.advance(0, f"{len(found.coefficients)} nodes")
                if found.outcome.stop is Stop.TIME:
                    break
        return solver.solve(job.mu, job.certify)


def merge(solutions: list[HklSolution]) -> Terms:
    """Put the outputs' coefficients side by side."""
    terms: Terms = {}
    for output, solution in enumerate(solutions):
        for node, w in solution.coefficients.items():
            terms.setdefault(node, np.zeros((len(w), len(solutions))))[:, output] = w
    return terms


def scores_of(features: Features, terms: Terms, intercepts: Any) -> Floats:
    """Evaluate the model, in a row for each output."""
    scores = np.outer(intercepts, np.ones(len(features.root)))
    for node, coef in terms.items():
        checkpoint()
        scores += np.dot(coef.T, features.of(node))
    return scores


def log_probabilities(scores: Floats) -> Floats:
    """Give each class a row: its probability against the rest, scaled to sum to 1."""
    if len(scores) == 1:
        return log_expit(np.r_[-scores, scores])
    return log_softmax(log_expit(scores), axis=0)


def likeliest(scores: Floats) -> Indices:
    """Name each sample's class, from its scores or from its targets."""
    return np.where(scores[0] > 0, 1, 0) if len(scores) == 1 else scores.argmax(axis=0)


@shared_fields
class HierarchyArguments:
    gamma: float | None = None
    beta: float | None = None
    edges: Any = None
    max_nodes: int = 400
    certify: bool = False
    tol: float = 1e-4
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class HierarchicalModel(Estimator, HierarchyArguments):
    basis: Any
    degree: int | None

    terms_: list[dict[str, Any]]
    feature_importances_: Floats
    intercept_: Any
    objective_: float
    restricted_gap_: float
    dual_gap_: float
    _setting: tuple[Any, ...]  # The arguments of `make_basis`.
    _states: States
    _terms: Terms

    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        raise NotImplementedError

    def _limits(self) -> Limits:
        tol = check_real("tol", self.tol, above=0)
        return Limits(tol, deadline=Deadline(self.max_time))

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> HklProblem:
        """Check the arguments and the data. Rows of weight zero are still there."""
        check_flags(certify=self.certify)
        cap = check_integer("max_nodes", self.max_nodes, 2)
        basis = make_basis(self.basis, self.degree, self.gamma, self.edges)
        checked = basis.check(X)
        self._setting = basis.resolved(checked)
        self._record_features(X, checked)
        weights = check_sample_weight(sample_weight, count(checked))
        beta = basis.default_beta if self.beta is None else self.beta
        beta = check_real("beta", beta, at_least=1, at_most=100)
        problem = HklProblem(basis, beta, cap, checked, weights[None], weights)
        return self._with_targets(problem, y)

    def _fit_alpha(
        self,
        problem: HklProblem,
        expanded: Expansion,
        alpha: float,
        limits: Limits,
        start: Terms | None = None,
    ) -> None:
        n_outputs, n_threads = len(problem.targets), thread_count(self.n_jobs)
        name, unit, (states, hierarchy) = type(self).__name__, problem.unit, expanded
        with team_of(1), limits.reporting(name, n_outputs, self.verbose) as limits:
            job = _OutputsJob(
                problem,
                hierarchy,
                float(problem.mu(alpha)),
                bool(self.certify) or hierarchy.cheap_to_certify,
                start and {node: coef / unit for node, coef in start.items()},
                max(1, n_threads // n_outputs),
                limits,
            )
            outputs = range(n_outputs)
            found = map_tasks(_fit_output, job, outputs, n_threads, limits.progress)
            terms = merge(found)
            self._describe(problem, hierarchy, terms)
        terms = {node: unit * coef for node, coef in terms.items()}
        self._states, self._terms = problem.basis.condensed(states, terms)
        intercepts = problem.centre + unit * np.array([s.intercept for s in found])
        is_real = problem.loss is SquareLoss
        self.intercept_ = intercepts.item() if is_real else intercepts
        self.objective_ = unit * (unit * sum(s.objective for s in found))
        self.restricted_gap_ = unit * (unit * sum(s.restricted_gap for s in found))
        self.dual_gap_ = unit * (unit * sum(s.gap for s in found))
        needed = "the certificate needs" if self.certify else "would lower the loss"
        no_room = (
            f"max_nodes={self.max_nodes} left no room for terms that {needed}. Raise "
            "max_nodes, or regularise more through alpha or beta"
        )
        outcome = worst(s.outcome for s in found).scaled(unit * unit)
        warn_if_short(name, outcome, ADVICE | {Stop.ROOM: no_room})

    def _describe(self, problem: HklProblem, dag: Hierarchy, terms: Terms) -> None:
        """Set `terms_` and `feature_importances_`."""
        on_grid, features = isinstance(problem.basis, VariableBasis), dag.features
        names = getattr(self, "feature_names_in_", None) if on_grid else None
        effects: dict[int, Any] = defaultdict(float)
        described = []
        for node, coef in terms.items():
            effect = np.dot(coef.T, features.of(node))
            effect -= (effect @ problem.weights)[:, None]
            for i, _ in node:
                effects[i] += effect
            if node == ROOT and (np.ptp(features.root) == 0 or not coef.any()):
                continue
            term = {
                "variables": tuple(i if names is None else names[i] for i, _ in node),
                "degrees": tuple(j if on_grid else dag.depth(node) for _, j in node),
                "weight": problem.unit * float(np.linalg.norm(coef)),
            }
            if on_grid:
                by_output = coef.T if coef.shape[1] > 1 else coef[:, 0]
                term["coef"] = problem.unit * by_output
            described.append(term)
        self.terms_ = sorted(described, key=lambda term: -term["weight"])
        variances = np.zeros(len(features.blocks))
        for i, effect in effects.items():
            variances[i] = np.sum(effect**2 @ problem.weights)
        self.feature_importances_ = variances / (variances.sum() or 1)

    def _scores(self, given: Any) -> Floats:
        self._check_fitted()
        basis = make_basis(*self._setting)
        X = basis.check(given)
        self._check_features(given, X)
        used = {i for node in self._terms for i, _ in node}

        def score(part: slice) -> Floats:
            features = basis.features(self._states, X[part], used)
            return scores_of(features, self._terms, self.intercept_)

        with self._team() as team:
            return np.hstack(team.map(score, slices(count(X), 8192)))


class HierarchicalRegressor(HierarchicalModel, Regressor):
    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        y = check_real_target(y, len(problem.weights))
        counted = y[problem.weights > 0]
        low, high = float(counted.min()), float(counted.max())
        centre, unit = low / 2 + high / 2, high / 2 - low / 2 or 1.0
        targets = (np.clip(y, low, high)[None] - centre) / unit
        return replace(problem, targets=targets, centre=centre, unit=unit)

    def predict(self, X: Any) -> Floats:
        return self._scores(X)[0]


class HierarchicalClassifier(HierarchicalModel, Classifier):
    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        y = check_labels(y, len(problem.weights))
        self.classes_, codes, _, weights = encode_classes(
            y, problem.weights, self.class_weight
        )
        k = len(self.classes_)
        positives = [[1]] if k == 2 else np.arange(k)[:, None]
        targets = (codes == positives).astype(float)
        return replace(problem, targets=targets, weights=weights, loss=LogisticLoss)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`; with more classes, of each against the rest."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_log_proba(self, X: Any) -> Floats:
        return log_probabilities(self._scores(X)).T

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return self.classes_[likeliest(scores)]
