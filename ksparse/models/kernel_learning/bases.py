"""What `basis=` stands for: the features of every node, and the DAG over them.

A basis is fitted to a state of plain containers, which the model stores.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Indices, Items, Mask
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.deadline import Deadline, abandoned_at
from ..._core.encoding import Levels
from ..._core.machine import require_memory
from ..._core.threads import checkpoint, slices
from ..._core.validation import count, take
from ...kernels.base import as_compiled, fit_kernel
from ...kernels.gram import Gram, refuse_overflow
from ...solvers.kernel_learning import decompositions, local_basis
from ...solvers.kernel_learning.decompositions import State
from ...solvers.kernel_learning.features import Features
from ...solvers.kernel_learning.grid import Grid, GridShape
from ...solvers.kernel_learning.hierarchies import Listed
from ...solvers.kernel_learning.patterns import MOST_DEPTH
from ...solvers.linalg.incomplete_cholesky import KernelFactor, plain_factor
from .basis import BaseBasis, Expansion, States, Terms
from .kernel_lists import check_kernels, check_samples, indefinite, refuse_indefinite
from .pattern_bases import SubstringBasis, SubtreeBasis

# The decomposition, and the defaults of degree, gamma and beta.
_NAMED = {
    "polynomial": (decompositions.Orthonormal, 4, 0.0, 2.0),
    "gaussian-eigen": (decompositions.GaussianEigen, 8, 0.2, 2.0),
    "hermite": (decompositions.Hermite, 4, 0.0, 4.0),
    "gauss-hermite": (decompositions.GaussHermite, 8, None, 1.0),
    "anova": (decompositions.AllSubsets, 6, 0.5, 2.0),
    "spline": (decompositions.Spline, 6, 0.0, 2.0),
}
_MAX_DEGREE = 30
"""Levels of one variable. Memory and each scan grow in proportion."""


def _standardised(variable: State, x: Floats) -> Floats:
    """Standardise x, clipped to the training range, beyond which high levels are wild."""
    low, high, mean, spread = variable["range"]
    size = max(abs(low), abs(high))
    size = np.ldexp(0.5, np.frexp(size)[1])  # A power of 2 divides exactly.
    return (np.clip(x, low, high) / size - low / size - mean) / spread


# The last has 128 features, on some 500 points.
_LOCAL_LEVELS, _MOST_LOCAL_LEVELS = 8, 10
LOCAL = {
    "local": GridShape(2.0, 1.7, reach=2),
    "local-fine": GridShape(3.0, 1.4, reach=2),
}
"""They have the same features. In the second, detail is cheaper and products are dearer."""

PATTERNS = {"substrings": 12, "subtrees": 3}
"""With their default degrees: letters, and rounds."""


@dataclass(frozen=True)
class LocalBasis(BaseBasis):
    """Splines and contrasts on a table's cells. With `states`, it is fitted already."""

    name: str
    shape: GridShape
    degree: int
    levels: Levels | None
    states: States | None = None

    def shape_for(self, beta: float) -> GridShape:
        return replace(self.shape, beta=beta)

    def resolved(self, X: Floats) -> tuple[Any, ...]:
        return self.name, self.degree, None, None

    def given(self, states: States | None) -> Self:
        return replace(self, states=states)  # They do not depend on y.

    def _fit_columns(self, X: Floats, weights: Floats, deadline: Deadline) -> States:
        assert self.levels is not None
        states: States = []
        for x, known in zip(X.T, self.levels, strict=True):
            if deadline.passed:
                states.append(None)
            elif known is None:
                states.append(local_basis.fit_number(x, weights, self.degree))
            else:
                states.append(local_basis.fit_category(x, len(known), weights))
        return states

    def fit(
        self, X: Floats, weights: Floats, shape: GridShape, deadline: Deadline
    ) -> Expansion:
        states = self.states or self._fit_columns(X, weights, deadline)
        with abandoned_at(deadline):
            return states, Grid(self.features(states, X, range(len(states))), shape)
        states = [None] * len(states)
        return states, Grid(self.features(states, X, ()), shape)

    def features(self, states: States, X: Floats, used: Collection[int]) -> Features:
        blocks: list[list[Floats]] = [[] for _ in states]
        cells = {}
        for i in used:
            if (state := states[i]) is not None:
                checkpoint()
                blocks[i], cells[i] = (
                    local_basis.levels_of(state),
                    local_basis.cells_of(state, X[:, i]),
                )
        return Features(np.ones(len(X)), blocks, cells)

    def condensed(self, states: States, terms: Terms) -> tuple[States, Terms]:
        kept: States = [None] * len(states)
        for i, j in sorted({pair for node in terms for pair in node}):
            if (state := states[i]) is not None:
                kept[i] = local_basis.first_levels(state, j)
        return kept, terms


class VariableBasis(BaseBasis):
    """Products of functions of one variable."""

    def __init__(self, name: str, degree: int | None, gamma: float | None) -> None:
        self.name, self.degree, self.gamma = name, degree, gamma
        self.shape = self.shape_for(_NAMED[name][3])

    def resolved(self, X: Floats) -> tuple[Any, ...]:
        """Give arguments for `make_basis` that leave nothing to a default, which may change."""
        decomposition = self._decomposition(X.shape[1])
        return self.name, decomposition.degree, decomposition.gamma or None, None

    def _decomposition(self, n_variables: int) -> decompositions.Decomposition:
        kind, degree, gamma, _ = _NAMED[self.name]
        gamma = 0.5 / n_variables if gamma is None else gamma
        return kind(self.degree or degree, self.gamma or gamma)

    def fit(
        self, X: Floats, weights: Floats, shape: GridShape, deadline: Deadline
    ) -> Expansion:
        decomposition = self._decomposition(X.shape[1])
        what = f"the basis of {X.shape[1]} variables"
        require_memory(16 * X.size * decomposition.degree, what, "lower degree")
        states: States = []
        for x in X.T:
            if deadline.passed or (low := x.min()) == (high := x.max()):
                states.append(None)
                continue
            t = _standardised({"range": (low, high, 0, 1)}, x)
            mean = weights @ t
            spread = np.sqrt(weights @ (t - mean) ** 2)
            state = decomposition.fit((t - mean) / spread, weights)
            states.append(state | {"range": np.array([low, high, mean, spread])})
        return states, Grid(self.features(states, X, range(len(states))), shape)

    def features(self, states: States, X: Floats, used: Collection[int]) -> Features:
        decomposition, root = self._decomposition(len(states)), np.ones(len(X))
        blocks: list[list[Floats]] = [[] for _ in states]
        for i in range(len(states)) if decomposition.has_envelope else used:
            checkpoint()
            if (state := states[i]) is not None:
                x = _standardised(state, X[:, i])
                blocks[i] = decomposition.levels(state, x)
                root *= decomposition.envelope(x)
        return Features(root, blocks)


def _order(edges: Any, n_nodes: int) -> tuple[Mask, Indices]:
    """Find which node is at or above which, and each one's longest path from the root."""
    if edges is None:
        edges = [(k, k + 1) for k in range(n_nodes - 1)]
    try:
        pairs = [(parent, child) for parent, child in edges]
    except (TypeError, ValueError):
        raise ValueError("edges must be a list of (parent, child) pairs") from None
    parents: dict[int, list[int]] = {k: [] for k in range(n_nodes)}
    for pair in pairs:
        ends = [check_integer("a node in edges", k, 0, n_nodes - 1) for k in pair]
        parents[ends[1]].append(ends[0])
    ancestry, depths = np.eye(n_nodes, dtype=bool), np.ones(n_nodes, np.intp)
    try:
        for k in TopologicalSorter(parents).static_order():
            ancestry[:, k] |= ancestry[:, parents[k]].any(axis=1)
            depths[k] += depths[parents[k]].max(initial=0)
    except CycleError as error:
        raise ValueError(f"edges has a cycle: {error.args[1]}") from None
    return ancestry, depths


def _factored(kernel: Any, X: Items, name: str) -> KernelFactor:
    n, gram = count(X), Gram(as_compiled(kernel), X)
    require_memory(24 * n * n, f"the factor of {name}", "use fewer samples")
    refuse_indefinite(gram, np.arange(n), name)
    factor = plain_factor(gram, n, 1e-10)
    left = gram.diagonal - np.einsum("ij,ij->i", factor.G, factor.G)
    if left.min() < -1e-4 * gram.diagonal.max():
        raise indefinite(name, kernel)
    return factor


class KernelBasis(BaseBasis):
    """The user's kernels, each as the features of its Cholesky factor, of variance 1."""

    def __init__(self, kernels: Any, edges: Any) -> None:
        self.kernels, self.shape = check_kernels(kernels, "basis"), self.shape_for(2.0)
        self.ancestry, self.depths = _order(edges, len(self.kernels))

    def resolved(self, X: Items) -> tuple[Any, ...]:
        """Give arguments for `make_basis`. Prediction needs no edges."""
        return list(self.kernels), None, None, None

    def check(self, X: Any) -> Items:
        return check_samples(self.kernels, X)

    def fit(
        self, X: Items, weights: Floats, shape: GridShape, deadline: Deadline
    ) -> Expansion:
        states: States = [None] * len(self.kernels)
        blocks = [[np.zeros((1, len(weights)))] for _ in states]
        with abandoned_at(deadline):
            for k, given in enumerate(self.kernels):
                checkpoint()
                kernel = fit_kernel(given, X, weights)
                factor = _factored(kernel, X, f"basis[{k}]")
                L = factor.G.T
                variance = np.sum((L - (L @ weights)[:, None]) ** 2 @ weights)
                # The intercept does all that a constant kernel could.
                if variance > 1e-12 * np.sum(L**2 @ weights):
                    pivots, R = take(X, factor.pivots), factor.L.T * np.sqrt(variance)
                    states[k] = {"kernel": kernel, "pivots": pivots, "R": R}
                    blocks[k] = [L / np.sqrt(variance)]
        features = Features(np.ones(len(weights)), blocks)
        return states, Listed(features, shape.beta, self.ancestry, self.depths)

    def features(self, states: States, X: Items, used: Collection[int]) -> Features:
        n = count(X)
        blocks: list[list[Floats]] = [[np.zeros((1, n))] for _ in states]
        for k in used:
            if (state := states[k]) is None:
                continue
            gram = Gram(as_compiled(state["kernel"]), state["pivots"], X)
            pivots, everyone = np.arange(gram.shape[0]), np.arange(n)
            if "R" in state:
                block = gram.block(pivots, everyone)
                for part in slices(n, 512):
                    checkpoint()
                    block[:, part] = solve_triangular(
                        state["R"], block[:, part], trans="T", check_finite=False
                    )
            else:
                block = gram.combine(pivots, state["dual"], everyone).T
            blocks[k] = [refuse_overflow(block)]
        return Features(np.ones(n), blocks)

    def condensed(self, states: States, terms: Terms) -> tuple[States, Terms]:
        """Write the same function with dual coefficients in place of each square factor."""
        kept: States = [None] * len(states)
        terms = dict(terms)
        for node, coef in terms.items():
            if node and (state := states[node[0][0]]) is not None:
                dual = np.ascontiguousarray(solve_triangular(state["R"], coef))
                state = {key: state[key] for key in ("kernel", "pivots")}
                kept[node[0][0]] = state | {"dual": dual}
                terms[node] = np.eye(coef.shape[1])
        return kept, terms


Basis = LocalBasis | VariableBasis | KernelBasis | SubstringBasis | SubtreeBasis


def make_basis(
    basis: Any,
    degree: Any,
    gamma: Any,
    edges: Any,
    levels: Levels | None = None,
    reverse_complement: bool = False,
) -> Basis:
    if not isinstance(basis, str):
        return KernelBasis(basis, edges)
    if edges is not None:
        raise ValueError(f"edges needs a list of kernels as basis, not {basis!r}")
    if check_choice("basis", basis, (*_NAMED, *LOCAL, *PATTERNS)) in PATTERNS:
        degree = PATTERNS[basis] if degree is None else degree
        if basis == "subtrees":
            return SubtreeBasis(
                basis, check_integer("degree", degree, 0, MOST_DEPTH - 1)
            )
        return SubstringBasis(
            basis, check_integer("degree", degree, 1, MOST_DEPTH), reverse_complement
        )
    if basis in LOCAL:
        return LocalBasis(
            basis,
            LOCAL[basis],
            check_integer(
                "degree",
                _LOCAL_LEVELS if degree is None else degree,
                1,
                _MOST_LOCAL_LEVELS,
            ),
            levels,
        )
    return VariableBasis(
        basis,
        None if degree is None else check_integer("degree", degree, 1, _MAX_DEGREE),
        None if gamma is None else check_real("gamma", gamma, above=0),
    )
