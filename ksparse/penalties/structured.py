"""Sums of norms over groups, and over the descendant sets of a DAG."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, GroupsLike, Indices, Matrix
from .._core.arguments import check_choice, check_real
from .._core.caching import cached_property
from .._core.sparse_arrays import csr
from .._core.stored import public
from .._core.threads import checkpoint
from .._core.validation import check_weights
from .base import axes_of
from .compiled import _prox
from .groups import GroupDag, Groups, check_dag, check_groups, index_arrays
from .prepared import BuiltPenalty, Operator, WithL1, effort_for, warn_if_unfinished
from .recipes import Recipe
from .split import SplitPenalty
from .terms import Terms

_MOST_DESCENDANTS = 200_000_000  # Entries of all the sets: 3.2 GB, with their parts.
# The same for Newton's method, which holds several copies.
_MOST_TERM_ENTRIES = 1 << 22


class _NodeNorm(Operator):
    """sum_v weights_v |w on the entries that v and its descendants own|.

    The prox is one of three compiled classes. The table of `capi.pxd` builds its own,
    from the `*_arguments`.
    """

    def __init__(
        self, owned: Groups, width: int, tree: GroupDag, weights: Floats, norm: str
    ) -> None:
        self.owned = owned.widened(width)
        self.width = width
        self.tree = tree
        self.norm = norm
        self.weights = weights
        self.is_forest = tree.is_forest and not owned.overlap
        self.has_exact_dual = self.is_disjoint = self.is_forest and not len(tree.edges)
        if norm == "l0" and not self.is_forest:
            raise ValueError(
                "norm='l0' needs a forest in which no feature has two owners"
            )

    def forest_arguments(self) -> tuple[Any, ...]:
        owned, tree = self.owned, self.tree
        arrays = owned.starts, owned.listed, tree.parent, tree.sorted_order
        return *arrays, self.weights, owned.n_features, self.norm, self.is_disjoint

    @cached_property
    def _forest(self) -> _prox.Forest:
        return _prox.Forest(*self.forest_arguments())

    @cached_property
    def _arcs(self) -> Matrix:
        """From each node to its children, and to its entries, which are numbered after."""
        return sp.hstack([self.tree.adjacency, self.owned.incidence()], format="csr")

    def _sets(self, most_entries: int) -> tuple[Indices, Indices, Floats] | None:
        """The starts, entries and weights of the descendant sets that have a weight."""
        nodes = self.tree.order[::-1]  # Children first, as is exact in a forest.
        nodes = nodes[self.weights[nodes] > 0]
        arcs, n_entries = index_arrays(self._arcs), self.owned.n_features
        sets = _prox.leaves_below(nodes, *arcs, n_entries, most_entries)
        return None if sets is None else (*sets, self.weights[nodes])

    def terms(self) -> Terms | None:
        sets = self._sets(_MOST_TERM_ENTRIES)
        return sets and Terms.of_sets(*sets, self.owned.n_features, self.norm)

    def recipe(self) -> Recipe | None:
        lightest = 0.0
        if self.norm != "l0":
            lightest = float(np.r_[0, self.weights][self._carrier].min())
        if self.is_forest:
            arguments = self.forest_arguments()
            return Recipe(core="forest", arguments=arguments, lightest=lightest)
        if self.norm == "linf":
            return Recipe(
                core="flow", arguments=self.flow_arguments(), lightest=lightest
            )
        return None

    def row_weights(self) -> Floats | None:
        owned = self.owned
        is_by_row = owned.listed is None and len(owned) * self.width == owned.n_features
        is_by_row = is_by_row and (np.diff(owned.starts) == self.width).all()
        return (
            self.weights
            if is_by_row and self.is_disjoint and self.norm == "l2"
            else None
        )

    def overlap_arguments(self) -> tuple[Indices, Indices, Floats]:
        if (sets := self._sets(_MOST_DESCENDANTS)) is None:
            raise MemoryError(
                f"the descendant sets have over {_MOST_DESCENDANTS} entries: use "
                "a forest, or norm='linf'"
            )
        return sets

    @cached_property
    def _overlap(self) -> tuple[_prox.Overlap, Floats]:
        arguments = self.overlap_arguments()
        return _prox.Overlap(*arguments), arguments[-1]

    def flow_arguments(self) -> tuple[Any, ...]:
        out, n_nodes = self._arcs, self._arcs.shape[1]
        if max(out.nnz, n_nodes) >= 2**31:
            raise ValueError(
                "overlapping groups must have fewer than 2**31 entries in all"
            )
        into = csr(
            (np.arange(out.nnz, dtype=np.int32), out.indices, out.indptr), out.shape
        ).tocsc()
        out_starts = np.pad(out.indptr, (0, n_nodes - out.shape[0]), mode="edge")
        arrays = out_starts, out.indices, into.indptr, into.indices, into.data
        return *(each.astype(np.int32, copy=False) for each in arrays), self.weights

    @cached_property
    def _flow(self) -> _prox.Flow:
        return _prox.Flow(*self.flow_arguments())

    @cached_property
    def _carrier(self) -> Indices:
        """For each entry, 1 + one node of positive weight that covers it; else 0."""
        if self.is_disjoint and self.owned.listed is None:
            return (self.owned.owners + 1) * (self.weights > 0)[self.owned.owners]
        own = np.where(self.weights > 0, np.arange(1.0, len(self.weights) + 1), 0)
        inherited, carrier = own.copy(), np.zeros(self.owned.n_features, np.intp)
        _prox.spread_maximum(inherited, *self.tree.children, self.tree.order, False)
        by_node = np.where(own > 0, own, inherited).astype(np.intp)
        np.maximum.at(carrier, self.owned.members, by_node[self.owned.owners])
        return carrier

    def value(self, w: Floats) -> float:
        if self.norm != "l2":
            peaks = np.zeros(len(self.weights))
            np.maximum.at(peaks, self.owned.owners, np.abs(w)[self.owned.members])
            _prox.spread_maximum(peaks, *self.tree.children, self.tree.order, True)
            return float(self.weights @ (peaks if self.norm == "linf" else peaks > 0))
        if self.is_forest:
            return float(self.weights @ np.sqrt(self._forest.squared_norms(w)))
        overlap, weights = self._overlap
        return float(weights @ overlap.norms(w))

    def prox(self, u: Floats, step: float, gap: float | None) -> tuple[Floats, Floats]:
        if self.is_forest:
            w = self._forest.prox(u, step)
        elif self.norm == "linf":
            w = self._flow.prox(u, step, checkpoint)
        else:
            effort = effort_for(u, gap)
            w, rest, reached = self._overlap[0].prox(u, step, *effort, checkpoint)
            warn_if_unfinished(reached, *effort)
            return w, rest
        return w, w

    def dual_bound(self, v: Floats) -> float:
        """Each entry is charged to its carrier alone."""
        terms = v * v if self.norm == "l2" else np.abs(v)
        sums = np.bincount(self._carrier, terms, len(self.weights) + 1)[1:]
        sizes = np.sqrt(sums) if self.norm == "l2" else sums
        return float((sizes / np.where(self.weights > 0, self.weights, 1)).max())

    def unpenalized(self) -> Matrix | None:
        return axes_of(self._carrier[:: self.width] == 0)

    def penalised_part(self, v: Floats) -> Floats:
        return v * (self._carrier > 0)

    def blocks(self) -> Indices | None:
        if not self.is_disjoint:
            return None
        carrier = self._carrier[:: self.width]
        alone = len(self.weights) + 1 + np.arange(len(carrier))
        return np.where(carrier > 0, carrier, alone)


@public("penalties")
class Group(BuiltPenalty):
    """The group norm, sum_g weights_g |w_g|, whose zeros are unions of groups.

    A feature in no group of positive weight is unpenalised.

    Parameters
    ----------
    groups : int, array-like or list of lists
        A block size, a label for each feature, or a list of index lists, which may overlap.
        A matrix's groups are of rows, so `Group(1)` selects features for all columns at
        once.
    weights : array-like or None
        One for each group, 1 by default.
    norm : "l2" or "linf"
        The norm within a group.

    References
    ----------
    Yuan and Lin (2006), Model selection and estimation in regression with grouped
    variables, J. R. Stat. Soc. B 68(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import Group
    >>> print(Group(2).prox(np.array([3.0, 4.0, 0.3, 0.4]), 1))
    [2.4 3.2 0.  0. ]
    """

    def __init__(
        self, groups: GroupsLike, weights: ArrayLike | None = None, norm: str = "l2"
    ) -> None:
        self.groups = groups
        self.weights = weights
        self.norm = norm

    def _operator(self, n_rows: int, width: int) -> Operator:
        norm = check_choice("norm", self.norm, ("l2", "linf"))
        groups = check_groups(self.groups, n_rows)
        no_edges = GroupDag(np.empty((0, 2), np.intp), len(groups))
        weights = check_weights(self.weights, "weights", len(groups), "group")
        return _NodeNorm(groups, width, no_edges, weights, norm)

    def _split(self, n_features: int) -> SplitPenalty | None:
        is_own = type(self)._operator in (Group._operator, SparseGroup._operator)
        if not (is_own and self._inherits(Group) and self.norm == "l2"):
            return None
        groups, ratio = check_groups(self.groups, n_features), self._l1_share
        weights = check_weights(self.weights, "weights", len(groups), "group")
        split = SplitPenalty(
            np.ones(n_features), ratio, 0.0, groups, (1 - ratio) * weights
        )
        return None if groups.overlap else split

    @property
    def _l1_share(self) -> float:
        return 0.0


@public("penalties")
class SparseGroup(Group):
    """l1_ratio |w|_1 + (1 - l1_ratio) * `Group`: few groups, and few entries in each.

    The rest is as in `Group`.

    Parameters
    ----------
    l1_ratio
        The share of the l1 norm, from 0 to 1.

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani (2013), A sparse-group Lasso, J. Comput. Graph.
    Stat. 22(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import SparseGroup
    >>> print(SparseGroup(2).prox(np.array([3.0, 0.2, 0.6, 0.6]), 1))
    [2. 0. 0. 0.]
    """

    def __init__(
        self,
        groups: GroupsLike,
        weights: ArrayLike | None = None,
        norm: str = "l2",
        l1_ratio: float = 0.5,
    ) -> None:
        super().__init__(groups, weights, norm)
        self.l1_ratio = l1_ratio

    @property
    def _l1_share(self) -> float:
        return check_real("l1_ratio", self.l1_ratio, at_least=0, at_most=1)

    def _operator(self, n_rows: int, width: int) -> Operator:
        ratio, groups = self._l1_share, super()._operator(n_rows, width)
        return WithL1(groups, ratio, 1 - ratio, l1_first=True) if ratio else groups


@public("penalties")
class DAG(BuiltPenalty):
    """A norm that selects a node's ancestors before the node.

    It is sum_v weights_v |w on v and its descendants|.

    Parameters
    ----------
    edges : list of (int, int)
        Pairs of a parent and a child.
    weights : array-like or None
        One for each node, 1 by default.
    norm : "l2", "linf" or "l0"
        "l0" is for a forest. It is 1 unless w is 0 there, and is not convex.
    features : int, array-like, list of lists or None
        What each node owns: a block size, each feature's node, or a list of index lists.
        With None, node v owns feature v.

    References
    ----------
    Jenatton, Mairal, Obozinski and Bach (2011), Proximal methods for hierarchical sparse
    coding, J. Mach. Learn. Res. 12.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import DAG
    >>> print(DAG([(0, 1)]).prox(np.array([1.2, 2.6]), 1))
    [0.6 0.8]
    """

    def __init__(
        self,
        edges: Iterable[Sequence[int]],
        weights: ArrayLike | None = None,
        norm: str = "l2",
        features: GroupsLike | None = None,
    ) -> None:
        self.edges = edges
        self.weights = weights
        self.norm = norm
        self.features = features

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.norm != "l0"

    def _operator(self, n_rows: int, width: int) -> Operator:
        norm = check_choice("norm", self.norm, ("l2", "linf", "l0"))
        owned, hierarchy = check_dag(self.edges, self.features, n_rows)
        weights = check_weights(self.weights, "weights", len(owned), "node")
        return _NodeNorm(owned, width, hierarchy, weights, norm)
