"""The grid of products of one level from each variable, which is never enumerated."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from heapq import merge
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Mask
from ..._core.caching import cached_property
from ..._core.threads import Team, checkpoint, slices
from .features import ALL, Features, Node
from .hierarchies import ROOT_WEIGHT, Hierarchy, Ranking, ranked
from .node_set import NodeSet
from .sufficient import descendant_sums

_MOST_IDLE_COLUMNS = 512
"""Features of unused variables that a scan multiplies by every level. It is near the
default `max_nodes`, so that they cost about as much as a full working set."""

_MOST_IDLE_PAIRS = 1 << 21
"""Products of an unused variable and a level in one scan. It bounds the work per sample
when the variables are thousands."""

_MOST_IN_TRIPLES = 512
"""Variables tried in products of three. Each leading variable costs their square."""

_MOST_TRIPLES = 40**3
"""Products of three in one scan: all for 40 variables, at about the rest's cost."""

_LEAST_FOR_FLOAT32 = 1 << 15
"""Entries of the features. Fewer fit in the cache, where float32 saves little."""

# Entries of the blocks, and the rows in a run of them.
_MOST_HELD, _RUN = 1 << 24, 2048


def _with(node: Node, variable: int, level: int) -> Node:
    """Return the node with this variable at another level, which may be 0."""
    others = [pair for pair in node if pair[0] != variable]
    return tuple(sorted([*others, (variable, level)] if level else others))


@dataclass(frozen=True)
class GridShape:
    """A node weighs the product of beta growth^(j - 1) over its levels j."""

    beta: float
    growth: float
    max_order: float = math.inf  # Variables in a node.
    # Levels past those in use, of the products that a scan tries.
    reach: int = sys.maxsize


class Grid(Hierarchy):
    columns_per_node = 4  # Blocks multiply in width, so columns need a cap too.

    def __init__(self, features: Features, shape: GridShape) -> None:
        super().__init__(features, shape.beta)
        self._shape, self._levels = shape, [len(levels) for levels in features.blocks]
        self._p, self._q = len(self._levels), max(1, *self._levels)
        # Each block's variable, and its level from 0.
        exists = np.arange(self._q) < np.c_[self._levels]
        self._variable, self._level = np.nonzero(exists)
        self._widths = np.array(
            [len(block) for levels in features.blocks for block in levels], np.intp
        )
        self._powers = shape.beta * shape.growth ** np.arange(float(self._q))

    @cached_property
    def _rough(self) -> type:
        """The blocks only rank candidates, so float32 does where it is safe.

        That is where squares of products of a few factors stay within its range.
        """
        root, blocks = self.features.root, self.features.blocks
        safe = (
            len(root) * self._widths.sum() > _LEAST_FOR_FLOAT32 and root.min() > 1e-10
        )
        safe = safe and all(
            np.abs(block).max() < 1e3 for levels in blocks for block in levels
        )
        return np.float32 if safe else np.float64

    @cached_property
    def _tables(self) -> dict[int, Floats]:
        blocks = enumerate(self.features.blocks)
        return {
            i: np.concatenate(levels, dtype=self._rough)
            for i, levels in blocks
            if levels
        }

    @cached_property
    def _held(self) -> Floats | None:
        """All the blocks at every sample, if they are few."""
        if self._widths.sum() * len(self.features.root) > _MOST_HELD:
            return None
        return np.concatenate(
            [self.features.look_up(*each, ALL) for each in self._tables.items()]
        )

    def _univariate(self, chosen: Mask) -> Callable[[slice], Floats]:
        """What gives some samples' features in those blocks, which are first levels."""
        if self._held is not None:
            held = (
                self._held if chosen.all() else self._held[chosen.repeat(self._widths)]
            )
            return lambda rows: held[:, rows]
        counts = np.bincount(self._variable, self._widths * chosen).astype(np.intp)
        tables = [(i, table[: counts[i]]) for i, table in self._tables.items()]
        return lambda rows: np.concatenate(
            [self.features.look_up(*each, rows) for each in tables]
        )

    def depth(self, node: Node) -> int:
        return sum(level for _, level in node)

    def weight(self, node: Node) -> float:
        return math.prod(self._powers[j - 1] for _, j in node) if node else ROOT_WEIGHT

    def ancestors(self, node: Node) -> list[Node]:
        choices = ([(i, j) for j in range(level + 1)] for i, level in node)
        return [tuple(pair for pair in each if pair[1]) for each in product(*choices)]

    def _squares(
        self, W: NodeSet | None, idle: list[Node], chosen: Mask, r: Floats
    ) -> Floats:
        """Compute |g_u|^2 for u = each stem times each chosen block.

        The stems are W's nodes, or else the root, and then the idle ones in order.
        """
        blocks_at, root = self._univariate(chosen), self.features.root
        is_idle = np.isin(self._variable, [node[0][0] for node in idle]) & (
            self._level == 0
        )
        firsts = np.flatnonzero(is_idle[chosen].repeat(self._widths[chosen]))

        def products(pulls: Floats, rows: slice, Phi: Floats) -> Floats:
            B = blocks_at(rows)
            scaled = np.empty((len(Phi) + len(firsts), Phi.shape[1]), B.dtype)
            np.multiply(Phi, pulls[rows], out=scaled[: len(Phi)], casting="same_kind")
            np.multiply(
                B[firsts],
                root[rows] * pulls[rows],
                out=scaled[len(Phi) :],
                casting="same_kind",
            )
            return scaled @ B.T

        g: Any = 0
        for pulls in r:
            checkpoint()
            if W is None:
                g += (
                    sum(
                        products(pulls, rows, root[None, rows])
                        for rows in slices(len(root), _RUN)
                    )
                    ** 2
                )
            else:
                g += np.square(W.total(partial(products, pulls)), dtype=np.float64)
        widths = [1] if W is None else W.widths
        for axis, lengths in enumerate(
            (np.r_[widths, self._widths[is_idle]], self._widths[chosen])
        ):
            if len(lengths) < g.shape[axis]:
                g = np.add.reduceat(g, lengths.cumsum() - lengths, axis)
        return g

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        """Look past the sources, since an interaction's parents may have no effect."""
        if not len(self._widths):
            return iter(())
        unit = float(np.abs(r).max()) or 1.0
        r, floor = r / unit, floor / unit
        # The variables, those in use first, and then by their effect on the residual.
        effects = self._squares(None, [], self._level >= 0, r)[0]
        promise = np.bincount(self._variable, effects / (effects.sum() or 1), self._p)
        for node, square in zip(W.nodes, np.bincount(W.node_of, W.w**2), strict=True):
            if square:
                for i, _ in node:
                    promise[i] = max(promise[i], 1 + square)
        order = np.argsort(-promise, kind="stable").tolist()
        order = [i for i in order if self._levels[i]]
        idle: list[Node] = [((i, 1),) for i in order if ((i, 1),) not in W.index]
        deepest = np.zeros(self._p, np.intp)
        for ((i, j),) in (node for node in W.nodes if len(node) == 1):
            deepest[i] = max(deepest[i], j)
        chosen = self._level - deepest[self._variable] < self._shape.reach
        room = min(_MOST_IDLE_COLUMNS, _MOST_IDLE_PAIRS // self._widths[chosen].sum())
        room //= max(map(self.features.width, idle), default=1)
        rankings = [self._mains(deepest, effects, floor)]
        if self._shape.max_order > 1:
            rankings.append(
                self._extensions(W, sorted(idle[:room]), chosen, r, floor, team)
            )
        if self._shape.max_order > 2:
            rankings.append(self._triples(W, order[:_MOST_IN_TRIPLES], r, floor))
        ranking = merge(*rankings, reverse=True)
        return ((unit * score, node) for score, node in ranking)

    def _mains(self, deepest: Indices, squares: Floats, floor: float) -> Ranking:
        """Try every level of each variable alone."""
        totals = np.r_[0, self._powers.cumsum()]
        missing = totals[self._level + 1] - totals[deepest[self._variable]]
        scores = np.sqrt(squares) / np.where(missing > 0, missing, np.inf)
        for block in np.argsort(-scores, kind="stable")[
            : np.count_nonzero(scores > floor)
        ]:
            yield (
                float(scores[block]),
                ((int(self._variable[block]), int(self._level[block]) + 1),),
            )

    def _triples(
        self, W: NodeSet, variables: list[int], r: Floats, floor: float
    ) -> Ranking:
        """Try products of the first features of three variables.

        If these are many, one of the three must be among the first few.
        """
        k = len(variables)
        n_leaders = min(k, max(3, _MOST_TRIPLES // k**2))
        g, r = np.zeros((len(r), n_leaders, k, k)), r * self.features.root
        for part in slices(r.shape[1], _RUN):
            B = np.concatenate(
                [self.features.look_up(i, self._tables[i][:1], part) for i in variables]
            )
            for i, scaled in enumerate(
                B[:n_leaders, None] * r[:, part].astype(B.dtype)
            ):
                checkpoint()
                g[:, i, i + 1 : -1, i + 2 :] += (B[i + 1 : -1] * scaled[:, None]) @ B[
                    i + 2 :
                ].T
        sizes = np.triu(np.sqrt(np.square(g).sum(axis=0)), 1)
        held = np.zeros((k, k))  # The weight that W has of each variable and pair.
        place = {(i, 1): a for a, i in enumerate(variables)}
        for node, d in zip(W.nodes, W.d, strict=True):
            if 0 < len(node) <= 3 and all(pair in place for pair in node):
                places = sorted(place[pair] for pair in node)
                if len(node) < 3:
                    held[places[0], places[-1]] = d
                elif places[0] < n_leaders:
                    sizes[tuple(places)] = 0
        a, b, c = np.nonzero(sizes > floor * self.beta**3)
        singles = held[a, a] + held[b, b] + held[c, c]
        present = singles + held[a, b] + held[a, c] + held[b, c]
        scores = sizes[a, b, c] / ((1 + self.beta) ** 3 - 1 - present)
        for t in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > floor)]:
            three = sorted(variables[each[t]] for each in (a, b, c))
            yield float(scores[t]), tuple((i, 1) for i in three)

    def _extensions(
        self,
        W: NodeSet,
        idle: list[Node],
        chosen: Mask,
        r: Floats,
        floor: float,
        team: Team,
    ) -> Ranking:
        """Try each node of W, and each idle variable, times any level of another."""
        n_held, stems = len(W.nodes), W.nodes + idle
        # Only the stems' variables are numbered, from 1. Number 0 stands for the rest.
        pairs = [(t, i) for t, stem in enumerate(stems) for i, _ in stem]
        stem_of, variables = np.array(pairs, np.intp).reshape(-1, 2).T
        number = np.bincount(variables, minlength=self._p) > 0
        number, k, q = np.cumsum(number) * number, 1 + int(number.sum()), self._q
        uses = np.zeros((len(stems), k), bool)
        uses[stem_of, number[variables]] = True
        # held[s, (i, j)] is the weight of s times that level, if W has this node.
        cells = [
            (index, W.index[u[:a] + u[a + 1 :]], i, j - 1)
            for index, u in enumerate(W.nodes)
            for a, (i, j) in enumerate(u)
        ]
        node, s, i, j = np.array(cells, np.intp).reshape(-1, 4).T
        held = sp.csr_array((W.d[node], (s, number[i] * q + j)), (n_held, k * q))
        above = np.zeros((len(stems), n_held), bool)
        above[:n_held], above[n_held:, 0] = W.ancestry.T, True
        own = np.r_[np.zeros(n_held), np.full(len(idle), self.beta)]
        d = np.r_[1, W.d[1:], own[n_held:]]
        mass, powers = above @ d[:n_held] + own, self._powers
        may_grow = np.array([0 < len(stem) < self._shape.max_order for stem in stems])
        squares = self._squares(W, idle, chosen, r)

        def scan(part: slice) -> tuple[Floats, Indices, Indices]:
            checkpoint()
            g, least = (
                squares[part],
                np.outer((floor * d[part]) ** 2, powers[self._level[chosen]] ** 2),
            )
            row, column = np.nonzero((g > least) & may_grow[part, None])
            t, block = row + part.start, np.flatnonzero(chosen)[column]
            i = number[self._variable[block]]
            j = self._level[block]
            present = (above[part] @ held).reshape(-1, k, q).cumsum(axis=2)[row, i, j]
            total = mass[t] * powers.cumsum()[j] + own[t]
            # Where W has the node, only rounding error is missing.
            valid = ~uses[t, i] & (total - present > 1e-9 * total)
            scores = np.sqrt(g[row, column]) / np.where(valid, total - present, np.inf)
            return scores[scores > floor], t[scores > floor], block[scores > floor]

        found = team.map(scan, slices(len(stems), 128))
        scores, ts, blocks = map(np.concatenate, zip(*found, strict=True))
        for best in np.argsort(-scores, kind="stable"):
            pair = self._variable[blocks[best]], self._level[blocks[best]] + 1
            yield float(scores[best]), _with(stems[ts[best]], *map(int, pair))

    def sources(self, W: NodeSet) -> list[Node]:
        """Find each source once, from the parent that is lower in its last variable."""
        found = []
        for node in W.nodes:
            if node:
                last, level = node[-1]
                # Another variable can join only if W has it alone.
                steps = [
                    (i, 1) for i in range(last + 1, self._p) if ((i, 1),) in W.index
                ]
                steps.append((last, level + 1))
            else:
                steps = [(i, 1) for i in range(self._p)]
            for i, j in steps:
                t = _with(node, i, j)
                is_new = j <= self._levels[i] and t not in W.index
                is_new &= len(t) <= self._shape.max_order
                if is_new and all(_with(t, k, m - 1) in W.index for k, m in t):
                    found.append(t)
        return found

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        sources = self.sources(W)
        S, is_full = (
            np.zeros(len(sources)),
            np.array([len(t) == self._shape.max_order for t in sources]),
        )
        for kind in set(is_full.tolist()):
            some = [t for t, full in zip(sources, is_full, strict=True) if full == kind]
            S[is_full == kind] = descendant_sums(
                self.features, self._powers, some, not kind, r, team
            )
        return ranked(np.sqrt(np.where(np.isfinite(S), np.abs(S), np.inf)), sources)
