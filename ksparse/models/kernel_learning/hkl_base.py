"""What the four hierarchical models share: set-up, the fitted terms, and their evaluation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Items, SamplesLike
from ..._core.arguments import check_flags, check_integer, check_real
from ..._core.deadline import Deadline
from ..._core.encoding import Levels, encode, learn_encoding
from ..._core.estimator import Estimator
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import shared_fields
from ..._core.threads import slices
from ..._core.validation import check_sample_weight, count
from ...losses import Square
from ...solvers.kernel_learning.features import ROOT, Features, Node
from ...solvers.kernel_learning.grid import GridShape
from ...solvers.kernel_learning.hierarchies import Hierarchy
from ...solvers.kernel_learning.hkl import HklSolution
from ...solvers.kernel_learning.patterns import GROWTH, Subtrees
from ...solvers.stopping import Limits, Stop, worst
from ..common.convergence import warn_if_short
from .bases import LOCAL, PATTERNS, Basis, KernelBasis, make_basis
from .basis import Expansion, States, Terms
from .effects import ROWS_AT_ONCE, Variables, effect_values, measure_effects, scores_of
from .hkl_problem import HklProblem, merge
from .outlines import outline_columns

ADVICE = {Stop.ROUNDING: "rounding error is as large as tol: raise tol or alpha"}


def _as_pattern(
    term: dict[str, Any], dag: Subtrees, node: Node, weights: Floats
) -> dict[str, Any]:
    """A term in the units of its count. |w| alone would mostly tell the depth."""
    values, name = dag.features.of(node)[0], dag.features.name
    spread = float(np.sqrt(weights @ (values - weights @ values) ** 2))
    return {
        "pattern": name(node),
        **term,
        "weight": term["weight"] * spread,
        "coef": term["coef"] * GROWTH ** len(node),
        "parents": tuple(name(parent) for parent in dag.parents(node) if parent),
    }


@shared_fields
class HierarchyArguments:
    gamma: float | None = None
    beta: float | None = None
    edges: Iterable[Sequence[int]] | None = None
    max_order: int | None = None
    reverse_complement: bool = False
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
    effects_: list[dict[str, Any]]
    feature_importances_: Floats
    intercept_: Any
    objective_: float
    restricted_gap_: float
    dual_gap_: float
    _setting: tuple[Any, ...]  # The arguments of `make_basis`.
    _levels: Levels | None  # If X is read as a table.
    _states: States
    _terms: Terms
    _effects: dict[Variables, Floats] | None  # Their means. None before format 6.
    _outline: dict[Variables, Any] | None  # Where the training rows lie, for figures.

    def _with_targets(self, problem: HklProblem, y: Any) -> HklProblem:
        raise NotImplementedError

    def _limits(self) -> Limits:
        tol = check_real("tol", self.tol, above=0)
        return Limits(tol, deadline=Deadline(self.max_time))

    @property
    def _bases(self) -> list[Any]:
        """Those to choose among."""
        return [self.basis]

    @property
    def _reads_tables(self) -> bool:
        return isinstance(self._bases[0], str) and self._bases[0] in LOCAL

    @property
    def _reads_patterns(self) -> bool:
        return isinstance(self._bases[0], str) and self._bases[0] in PATTERNS

    def _all_traits(self) -> set[str]:
        own = {"reads_tables"} if self._reads_tables else set()
        return super()._all_traits() | own

    def _basis_named(self, name: Any) -> tuple[Basis, GridShape]:
        basis = make_basis(
            name,
            self.degree,
            self.gamma,
            self.edges,
            self._levels,
            bool(self.reverse_complement),
        )
        if self.reverse_complement and name != "substrings":
            raise ValueError('reverse_complement needs basis="substrings"')
        if self._reads_patterns and not (self.max_order is self.gamma is None):
            raise ValueError(
                f"basis={name!r} takes neither gamma nor max_order: degree limits its patterns"
            )
        shape = basis.shape
        if self.beta is not None:
            shape = basis.shape_for(
                check_real("beta", self.beta, at_least=1, at_most=100)
            )
        if self.max_order is not None and isinstance(basis, KernelBasis):
            raise ValueError("max_order needs a named basis, not a list of kernels")
        most = (
            math.inf
            if self.max_order is None
            else check_integer("max_order", self.max_order, 1)
        )
        return basis, replace(shape, max_order=most)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> HklProblem:
        """Check the arguments and the data. Rows of weight zero are still there."""
        check_flags(certify=self.certify, reverse_complement=self.reverse_complement)
        cap = check_integer("max_nodes", self.max_nodes, 2)
        cells, self._levels = learn_encoding(X) if self._reads_tables else (None, None)
        basis, shape = self._basis_named(self._bases[0])
        checked = basis.check(X) if cells is None else cells
        self._record_features(X, checked)
        weights = check_sample_weight(sample_weight, count(checked))
        problem = HklProblem(
            basis, shape, cap, checked, weights[None], weights, Square()
        )
        return self._with_targets(problem, y)

    def _solve(
        self,
        problem: HklProblem,
        dag: Hierarchy,
        alpha: float,
        limits: Limits,
        start: Terms | None = None,
    ) -> list[HklSolution]:
        with limits.reporting(
            type(self).__name__, len(problem.machines), self.verbose
        ) as limits:
            return problem.solve(
                dag, alpha, bool(self.certify), start, limits, thread_count(self.n_jobs)
            )

    def _keep(
        self, problem: HklProblem, expanded: Expansion, found: list[HklSolution]
    ) -> None:
        unit, (states, hierarchy), (terms, intercepts) = (
            problem.unit,
            expanded,
            merge(found),
        )
        self._setting = problem.basis.resolved(problem.X)
        self._describe(problem, hierarchy, terms)
        terms = {node: unit * coef for node, coef in terms.items()}
        self._states, self._terms = problem.basis.condensed(states, terms)
        intercepts = problem.centre + unit * intercepts
        self.intercept_ = intercepts if problem.has_classes else intercepts.item()
        self.objective_ = unit * (unit * sum(s.objective for s in found))
        self.restricted_gap_ = unit * (unit * sum(s.restricted_gap for s in found))
        self.dual_gap_ = unit * (unit * sum(s.gap for s in found))
        needed = "the certificate needs" if self.certify else "would lower the loss"
        no_room = (
            f"max_nodes={self.max_nodes} left no room for terms that {needed}. Raise "
            "max_nodes, or regularise more through alpha or beta"
        )
        outcome = worst(s.outcome for s in found).scaled(unit * unit)
        warn_if_short(type(self).__name__, outcome, ADVICE | {Stop.ROOM: no_room})

    def _describe(self, problem: HklProblem, dag: Hierarchy, terms: Terms) -> None:
        """Set `terms_`, `effects_` and `feature_importances_`."""
        features = dag.features
        on_grid = not isinstance(problem.basis, KernelBasis) and features.are_products
        names = getattr(self, "feature_names_in_", None) if on_grid else None

        def named(variables: Variables) -> tuple[Any, ...]:
            if isinstance(dag, Subtrees):
                return (dag.features.name(variables),) if variables else ()
            return variables if names is None else tuple(names[i] for i in variables)

        described = []
        for node, coef in terms.items():
            if node == ROOT and (np.ptp(features.root) == 0 or not coef.any()):
                continue
            term: dict[str, Any] = {
                "variables": named(features.variables(node)),
                "degrees": tuple(j for _, j in node) if on_grid else (dag.depth(node),),
                "weight": problem.unit * float(np.linalg.norm(coef)),
            }
            by_output = problem.unit * (coef.T if coef.shape[1] > 1 else coef[:, 0])
            if on_grid:
                term["coef"] = by_output
            elif isinstance(dag, Subtrees):
                term = _as_pattern(
                    term | {"coef": by_output}, dag, node, problem.weights
                )
            described.append(term)
        self.terms_ = sorted(described, key=lambda term: -term["weight"])
        with self._team() as team:
            effects = measure_effects(features, terms, problem.weights, team)
        shares = zip(effects.sets, effects.shares.tolist(), strict=True)
        self.effects_ = [
            {"variables": named(each), "share": share} for each, share in shares
        ]
        self.feature_importances_ = effects.importances
        if isinstance(dag, Subtrees):  # Patterns are not columns of X.
            del self.feature_importances_
        self._effects = dict(
            zip(effects.sets, problem.unit * effects.means, strict=True)
        )
        self._outline = (
            outline_columns(problem.X, effects.sets, self._levels) if on_grid else None
        )

    def _read(self, given: Any) -> Items:
        self._check_fitted()
        if self._levels is None:
            X = make_basis(*self._setting).check(given)
        else:
            X = encode(given, self._levels, type(self).__name__)
        self._check_features(given, X)
        return X

    def _evaluate(self, X: Items, function: Callable[[Features], Floats]) -> Floats:
        """A function of some samples' features, whose last axis is for those samples."""
        basis = make_basis(*self._setting)
        used = basis.variables_in(self._terms)

        def evaluate(part: slice) -> Floats:
            return function(basis.features(self._states, X[part], used))

        with self._team() as team:
            return np.concatenate(
                team.map(evaluate, slices(count(X), ROWS_AT_ONCE)), axis=-1
            )

    def _scores(self, given: Any) -> Floats:
        return self._evaluate(
            self._read(given), lambda F: scores_of(F, self._terms, self.intercept_)
        )

    def _means(self) -> dict[Variables, Floats]:
        self._check_fitted()
        if self._effects is None:
            raise ValueError(
                "this model was stored before it had effects: fit it again"
            )
        return self._effects

    def _centred_effects(self, X: Items, sets: list[Variables]) -> Floats:
        """By set, output and sample."""
        means = np.array([self._means()[variables] for variables in sets])
        require_memory(
            16 * means.size * count(X), "the contributions", "pass X in parts"
        )
        return (
            self._evaluate(X, lambda F: effect_values(F, self._terms, sets))
            - means[..., None]
        )

    def contributions(self, X: SamplesLike) -> Floats:
        """Split each prediction among `effects_`.

        Each effect averages 0 on the training rows, and the last, which has no variables,
        holds the average prediction. So a row sums to `predict`; or to its logarithm, under a
        loss with a log link; or for a classifier to `decision_function`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_effects)
            With more than two classes, (n_samples, n_effects, n_classes).
        """
        means = self._means()
        values = self._centred_effects(self._read(X), list(means))
        values[-1] += (self.intercept_ + sum(means.values()))[:, None]
        return values[:, 0].T if values.shape[1] == 1 else values.transpose(2, 0, 1)
