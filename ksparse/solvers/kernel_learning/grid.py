"""The grid of products of one level from each variable, which is never enumerated."""

from collections.abc import Sequence
from functools import cached_property
from heapq import merge
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team, checkpoint, slices
from .hierarchies import ROOT, Features, Hierarchy, Node, NodeSet, Ranking, ranked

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

_TILE = 48
"""Samples on a side of a tile of pairs: enough for BLAS, and few for the cache."""


def _with(node: Node, variable: int, level: int) -> Node:
    """Return the node with this variable at another level, which may be 0."""
    others = [pair for pair in node if pair[0] != variable]
    return tuple(sorted([*others, (variable, level)] if level else others))


class Grid(Hierarchy):
    columns_per_node = 4  # Blocks multiply in width, so columns need a cap too.

    def __init__(self, features: Features, beta: float) -> None:
        super().__init__(features, beta)
        self._levels = [len(levels) for levels in features.blocks]
        self._p, self._q = len(self._levels), max(1, *self._levels)
        # Each block's variable, and its level from 0.
        exists = np.arange(self._q) < np.c_[self._levels]
        self._variable, self._level = np.nonzero(exists)
        self._flat = [block for levels in features.blocks for block in levels]
        self._widths = [len(block) for block in self._flat]
        self._powers = beta ** np.arange(1.0, self._q + 1)

    @cached_property
    def _univariate(self) -> Floats:
        """All the blocks. They only rank candidates, so float32 does where it is safe.

        That is where squares of products of a few factors stay within its range.
        """
        root = self.features.root
        safe = len(root) * sum(self._widths) > _LEAST_FOR_FLOAT32 and root.min() > 1e-10
        safe = safe and max(np.abs(block).max() for block in self._flat) < 1e3
        return np.concatenate(self._flat, dtype=np.float32 if safe else np.float64)

    def depth(self, node: Node) -> int:
        return sum(level for _, level in node)

    def ancestors(self, node: Node) -> list[Node]:
        choices = ([(i, j) for j in range(level + 1)] for i, level in node)
        return [tuple(pair for pair in each if pair[1]) for each in product(*choices)]

    def _squares(self, rows: Floats, widths: Sequence[int], r: Floats) -> Floats:
        """Compute |g_u|^2 for u = each node whose features are `rows`, times each block."""
        B = self._univariate
        g: Any = 0
        for part in slices(len(r), max(256, (1 << 24) // len(B))):
            checkpoint()
            scaled = np.empty(rows[:, part].shape, B.dtype)
            np.multiply(rows[:, part], r[part], out=scaled, casting="same_kind")
            g += scaled @ B[:, part].T
        g = np.square(g, dtype=np.float64)
        for axis, lengths in enumerate((widths, self._widths)):
            if len(lengths) < g.shape[axis]:
                g = np.add.reduceat(g, np.cumsum([0, *lengths[:-1]]), axis)
        return g

    def necessary(self, W: NodeSet, r: Floats, floor: float, team: Team) -> Ranking:
        """Look past the sources, since an interaction's parents may have no effect."""
        if not self._flat:
            return iter(())
        unit = float(np.abs(r).max()) or 1.0
        r, floor = r / unit, floor / unit
        # The variables, those in use first, and then by their effect on the residual.
        effects = self._squares(self.features.of(ROOT), [1], r)[0]
        promise = np.bincount(self._variable, effects / (effects.sum() or 1), self._p)
        for node, square in zip(W.nodes, np.bincount(W.node_of, W.w**2), strict=True):
            if square:
                for i, _ in node:
                    promise[i] = max(promise[i], 1 + square)
        order = np.argsort(-promise, kind="stable").tolist()
        order = [i for i in order if self._levels[i]]
        idle: list[Node] = [((i, 1),) for i in order if ((i, 1),) not in W.index]
        room = min(_MOST_IDLE_COLUMNS, _MOST_IDLE_PAIRS // len(self._univariate))
        room //= max(map(self.features.width, idle), default=1)
        ranking = merge(
            self._extensions(W, idle[:room], r, floor, team),
            self._triples(W, order[:_MOST_IN_TRIPLES], r, floor),
            reverse=True,
        )
        return ((unit * score, node) for score, node in ranking)

    def _triples(
        self, W: NodeSet, variables: list[int], r: Floats, floor: float
    ) -> Ranking:
        """Try products of the first features of three variables.

        If these are many, one of the three must be among the first few.
        """
        k = len(variables)
        n_leaders = min(k, max(3, _MOST_TRIPLES // k**2))
        g, r = np.zeros((n_leaders, k, k)), r * self.features.root
        for part in slices(len(r), 2048):
            firsts = [self.features.blocks[i][0][0, part] for i in variables]
            B = np.array(firsts, self._univariate.dtype)
            for i, scaled in enumerate(B[:n_leaders] * r[part].astype(B.dtype)):
                checkpoint()
                g[i, i + 1 : -1, i + 2 :] += (B[i + 1 : -1] * scaled) @ B[i + 2 :].T
        sizes = np.abs(np.triu(g, 1))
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
        self, W: NodeSet, idle: list[Node], r: Floats, floor: float, team: Team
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

        def scan(part: slice) -> tuple[Floats, Indices, Indices]:
            if part.start < n_held:
                rows = W.Phi[W.starts[part.start] : W.starts[part.stop]]
            else:
                rows = np.concatenate([self.features.of(t) for t in stems[part]])
            widths = [self.features.width(t) for t in stems[part]]
            g = self._squares(rows, widths, r)
            least = np.outer((floor * d[part]) ** 2, powers[self._level] ** 2)
            row, block = np.divmod(np.flatnonzero(g > least), g.shape[1])
            t = row + part.start
            i = number[self._variable[block]]
            j = self._level[block]
            present = (above[part] @ held).reshape(-1, k, q).cumsum(axis=2)[row, i, j]
            total = mass[t] * powers.cumsum()[j] + own[t]
            # Where W has the node, only rounding error is missing.
            valid = ~uses[t, i] & (total - present > 1e-9 * total)
            scores = np.sqrt(g[row, block]) / np.where(valid, total - present, np.inf)
            return scores[scores > floor], t[scores > floor], block[scores > floor]

        parts = slices(n_held, 128)
        parts += [
            slice(n_held + s.start, n_held + s.stop) for s in slices(len(idle), 128)
        ]
        found = team.map(scan, parts)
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
                if is_new and all(_with(t, k, m - 1) in W.index for k, m in t):
                    found.append(t)
        return found

    def sufficient(self, W: NodeSet, r: Floats, team: Team) -> Ranking:
        """Compute Bach's bound, a sum over all the descendants u of a source t, which factors:

        sum of |g_u|^2 / (sum of d_v, t <= v <= u)^2 = r' (entrywise product of M[i, t_i]) r,
        where M[i, j] = sum over k >= j of K_ik / (beta^j + ... + beta^k)^2.
        """
        sources, p, q = self.sources(W), self._p, self._q
        if not sources:
            return iter(())
        width = max(self._widths)
        B = np.zeros((p * q, width, len(r)))
        slots = self._variable * q + self._level
        for slot, block in zip(slots, self._flat, strict=True):
            B[slot, : len(block)] = block
        totals = np.r_[0, np.cumsum(self.beta ** np.arange(q + 1.0))]
        spans = totals[None, 1:] - totals[:-1, None]
        mix = np.triu(1 / np.where(spans > 0, spans, 1) ** 2)
        # A source is a stem in W times a last factor, so one product serves them all.
        stems = sorted({t[:k] for t in sources for k in range(len(t))}, key=len)
        row = {stem: k for k, stem in enumerate(stems)}
        ends = [t[-1] for t in sources]
        lasts, last_of = np.unique(ends, axis=0, return_inverse=True)
        stem_of, r = [row[t[:-1]] for t in sources], r * self.features.root

        def strip(a: slice) -> Floats:
            S = np.zeros((len(stems), len(lasts)))
            for b in slices(a.stop, _TILE):
                checkpoint()
                K = np.einsum("swa,swb->sab", B[:, :, a], B[:, :, b]).reshape(p, q, -1)
                M = mix[:, 1:] @ K
                base = M[:, 0] + 1
                base[base == 0] = 1e-20  # It cancels in the ratios.
                M /= base[:, None]
                products = np.empty((len(stems), base.shape[1]))
                products[0] = base.prod(axis=0) * np.outer(r[a], r[b]).ravel()
                for k, stem in enumerate(stems[1:], 1):
                    np.multiply(products[row[stem[:-1]]], M[stem[-1]], out=products[k])
                S += (1 if a == b else 2) * (products @ M[tuple(lasts.T)].T)
            return S[stem_of, last_of.ravel()]

        with np.errstate(over="ignore", invalid="ignore"):
            S = np.sum(team.map(strip, slices(len(r), _TILE)[::-1]), axis=0)
        return ranked(np.sqrt(np.where(np.isfinite(S), np.abs(S), np.inf)), sources)
