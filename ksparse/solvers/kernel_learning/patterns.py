"""Hierarchies of the patterns in strings or graphs, which are searched and never listed.

A site is a position in a string, or a node of a graph. Its path is the letters from there on, or
its labels round after round. A pattern is the beginning of a path. So once the sites are sorted
by path, those of one pattern lie together, and those of its extensions lie within them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.threads import Team, checkpoint, slices
from ...kernels.packing import places_in
from .compiled import _dag_newton
from .features import ALL, ROOT, Features, Node
from .hierarchies import Hierarchy, Ranking
from .node_set import NodeSet

GROWTH, BETA = 3.75, 3.0
"""A pattern's feature is scaled by GROWTH^depth, and by default its weight is BETA^depth.

With both large, a pattern's many ancestors add little to its cost. With both at 1 they shrink it
so much that noise enters first. Their ratio favours long patterns, whose counts are small.
"""

MOST_DEPTH = 20  # Beyond it, the squares of the scales would strain float32.
_PATTERNS_AT_ONCE = 1 << 14


class PatternFeatures(Features):
    """A pattern's feature is the root of its count, which keeps a long repeat from ruling all."""

    are_products = False

    def __init__(
        self, paths: Array, n_sites: Indices, name: Callable[[Node], str]
    ) -> None:
        """`paths` has a column for each site, sample by sample, which ends at a negative entry."""
        super().__init__(np.ones(len(n_sites)), [])
        order = np.lexsort(paths[::-1])
        self.paths, self.owners = (
            paths.take(order, axis=1),
            places_in(n_sites)[0].astype(np.int32)[order],
        )
        self.name = name
        self._counts: dict[Node, Array] = {}

    def variables(self, node: Node) -> tuple[int, ...]:
        return node

    def sites(self, node: Node) -> slice:
        low, high = 0, len(self.owners)
        for row, step in zip(self.paths, node, strict=False):
            if not 0 <= step < np.iinfo(row.dtype).max:
                return slice(0, 0)
            low, high = low + row[low:high].searchsorted(
                np.array([step, step + 1], row.dtype)
            )
        return slice(low, high if len(node) <= len(self.paths) else low)

    def of(self, node: Node, rows: slice = ALL) -> Floats:
        if node == ROOT:
            return self.root[None, rows]
        if (counts := self._counts.get(node)) is None:
            counts = np.bincount(
                self.owners[self.sites(node)], minlength=len(self.root)
            )
            if rows is not ALL:  # The other rows will be asked for too.
                self._counts[node] = counts.astype(np.min_scalar_type(counts.max()))
        return GROWTH ** len(node) * np.sqrt(counts[None, rows], dtype=float)


@dataclass(frozen=True)
class _Level:
    """Patterns of one depth. Each has the sites from `low` to `high`."""

    low: Indices
    high: Indices
    parents: Indices  # In the level before.
    gains: Floats  # |g_u|, before u's scale.
    bounds: Floats  # On the gains of u and of all its extensions.

    def __getitem__(self, kept: Array) -> "_Level":
        return _Level(*(each[kept] for each in vars(self).values()))


class Subtrees(Hierarchy):
    """A pattern's parent is itself without its last step."""

    features: PatternFeatures

    def depth(self, node: Node) -> int:
        return len(node)

    def has(self, node: Node) -> bool:
        sites = self.features.sites(node)
        return node == ROOT or sites.stop > sites.start

    def parents(self, node: Node) -> list[Node]:
        return [node[:-1]]

    def ancestors(self, node: Node) -> list[Node]:
        return [node[:depth] for depth in range(len(node) + 1)]

    def _node(self, site: int, depth: int) -> Node:
        return tuple(self.features.paths[:depth, site].tolist())

    def _keys(self, paths: Array, prefixes_only: bool) -> Iterator[Array]:
        """For each depth, keys for the ancestors of that depth, in a column for each path."""
        return iter(paths[:, None])  # A label implies those before it.

    def _keys_in(self, W: NodeSet) -> list[Array]:
        """By depth."""
        found = []
        for depth in range(1, len(self.features.paths) + 1):
            nodes = np.array(
                [node for node in W.nodes if len(node) == depth], int
            ).reshape(-1, depth)
            *_, keys = self._keys(nodes.T, True)
            found.append(keys[0])
        return found

    def _missing(
        self,
        known: list[Array],
        sites: Indices,
        depth: int,
        prefixes_only: bool = False,
    ) -> Floats:
        """The weight of the ancestors outside W, for the pattern of that depth at each site."""
        missing = np.zeros(len(sites))
        for part in slices(len(sites), _PATTERNS_AT_ONCE):
            checkpoint()
            paths = self.features.paths[:depth].take(sites[part], axis=1)
            for k, keys in enumerate(self._keys(paths, prefixes_only)):
                keys = np.sort(keys, axis=0)
                is_new = ~np.isin(keys, known[k])
                is_new[1:] &= keys[1:] != keys[:-1]
                missing[part] += self.beta ** (k + 1) * is_new.sum(axis=0)
        return missing

    def _extended(self, low: Indices, high: Indices, depth: int, r: Floats) -> _Level:
        steps, owners = self.features.paths[depth - 1], self.features.owners
        return _Level(
            *_dag_newton.extend_patterns(
                steps, owners, low, high, np.ascontiguousarray(r.T), checkpoint
            )
        )

    def _may_exceed(
        self, bounds: Floats, missing: Floats, depth: int, floor: float
    ) -> Mask:
        """Whether an extension may, at that depth or beyond. `missing` is of the depth before."""
        found, added = np.zeros(len(bounds), bool), 0.0
        for k in range(depth, len(self.features.paths) + 1):
            # Below a node of W, the first steps may be in W too.
            added += self.beta**k
            found |= GROWTH**k * bounds > floor * np.where(
                missing > 0, missing + added, self.beta**k
            )
        return found

    def _ranked(self, found: Sequence[tuple[Floats, Indices]]) -> Ranking:
        """Scores and sites, by depth."""
        scores, sites = map(np.concatenate, zip(*found, strict=True))
        depths = 1 + places_in([len(each) for each, _ in found])[0]
        return (
            (float(scores[k]), self._node(sites[k], depths[k]))
            for k in np.argsort(-scores, kind="stable")
        )

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        """Branch and bound, which misses no violator. Without a floor, it finds only the worst."""
        known, found, only_worst = self._keys_in(W), [], floor == 0
        low, high = np.array([0]), np.array([len(self.features.owners)])
        missing: Floats = np.zeros(1)
        for depth in range(1, len(known) + 1):
            level = self._extended(low, high, depth, r)
            level = level[
                self._may_exceed(level.bounds, missing[level.parents], depth, floor)
            ]
            missing = self._missing(known, level.low, depth)
            scores = (
                GROWTH**depth * level.gains / np.where(missing > 0, missing, np.inf)
            )
            found.append((scores[scores > floor], level.low[scores > floor]))
            floor = max(floor, scores.max(initial=0)) if only_worst else floor
            goes_on = self._may_exceed(level.bounds, missing, depth + 1, floor)
            low, high, missing = (
                level.low[goes_on],
                level.high[goes_on],
                missing[goes_on],
            )
        return self._ranked(found)

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        """Share each g_u among u's prefixes outside W. The shortest of them bears the most."""
        known, heads, sums = self._keys_in(W), [], np.zeros(0)
        low, high, head = (
            np.array([0]),
            np.array([len(self.features.owners)]),
            np.array([-1]),
        )
        for depth in range(1, len(known) + 1):
            level = self._extended(low, high, depth, r)
            low, high, head = level.low, level.high, head[level.parents]
            missing = self._missing(known, low, depth, prefixes_only=True)
            outside = missing > 0
            new = np.flatnonzero(outside & (head < 0))
            head[new] = len(sums) + np.arange(len(new))
            sums = np.pad(sums, (0, len(new)))
            np.add.at(
                sums,
                head[outside],
                (GROWTH**depth * level.gains[outside] / missing[outside]) ** 2,
            )
            heads.append((head[new], low[new]))
        return self._ranked([(np.sqrt(sums[each]), sites) for each, sites in heads])


class Substrings(Subtrees):
    """A substring's parents are itself without its last letter, and without its first.

    With `complements`, by letter, the sites cover both strands, and a substring stands for its
    reverse complement too. The node is the one that sorts first.
    """

    def __init__(
        self, features: PatternFeatures, beta: float, complements: Indices | None
    ) -> None:
        super().__init__(features, beta)
        self._complements = complements
        self._base = np.uint64(int(features.paths.max(initial=0)) + 1 | 1)

    def _first_strand(self, word: Node) -> Node:
        if self._complements is None:
            return word
        return min(word, tuple(self._complements[list(word[::-1])].tolist()))

    def has(self, node: Node) -> bool:
        return super().has(node) and node == self._first_strand(node)

    def parents(self, node: Node) -> list[Node]:
        return sorted({self._first_strand(node[:-1]), self._first_strand(node[1:])})

    def ancestors(self, node: Node) -> list[Node]:
        words = (
            node[i : i + k]
            for k in range(len(node) + 1)
            for i in range(len(node) - k + 1)
        )
        return list(dict.fromkeys(map(self._first_strand, words)))

    def _node(self, site: int, depth: int) -> Node:
        return self._first_strand(super()._node(site, depth))

    def _keys(self, paths: Array, prefixes_only: bool) -> Iterator[Array]:
        """Words are read as numbers, which wrap if they need over 64 bits."""
        letters = forward = paths.astype(np.uint64)
        others = backward = (
            letters
            if self._complements is None
            else self._complements.astype(np.uint64)[paths]
        )
        for k in range(len(paths)):
            if k:
                forward = forward[:-1] * self._base + letters[k:]
                backward = backward[1:] * self._base + others[:-k]
            keys = (
                forward if self._complements is None else np.minimum(forward, backward)
            )
            yield keys[:1] if prefixes_only else keys
