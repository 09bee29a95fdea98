"""Non-negative factors under a beta-divergence, by multiplicative updates.

Each update starts ahead of the factor, where the factor has just grown (Hien, Leplat
and Gillis, 2024). X is read a block of rows at a time, so W H is never held whole.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.caching import cached_property
from ..._core.threads import Team, checkpoint, slices
from ..proximal.fista import momentum_after
from ..stopping import Limits, Outcome
from .entries import Entries
from .factor_rules import Rule
from .table import shares

_ENTRIES_A_BLOCK = 1 << 15  # 256 kB, so that a block's arrays stay in the cache.
_PERIOD = 10  # Updates between two looks at the objective, which costs logarithms.
TINY = 1e-15  # The least entry of a factor, for an X of mean about 1.


def _divergence(x: Floats, y: Floats, beta: float) -> float:
    if beta == 0:
        ratio = x / y
        return float((ratio - np.log(ratio) - 1).sum(dtype=float))
    if beta == 1:
        return float((x * np.log(np.maximum(x / y, 1e-30)) - x + y).sum(dtype=float))
    terms = x**beta + y ** (beta - 1) * ((beta - 1) * y - beta * x)
    return float(terms.sum(dtype=float)) / (beta * (beta - 1))


def _ratios(X: Entries, U: Floats, V: Floats) -> Entries:
    """X / (U V'), at the entries."""
    return X.holding(X.values / X.sample(U, V))


def _multiplied(
    F: Floats, above: Floats, below: Floats, rule: Rule, beta: float
) -> Floats:
    """The minimum of a bound on the objective. Fevotte and Idier (2011)."""
    ratio = above / (below + rule.l1 + rule.l2 * F if rule.l1 or rule.l2 else below)
    if not 1 <= beta <= 2:
        ratio **= 1 / (2 - beta) if beta < 1 else 1 / (beta - 1)
    return np.maximum(F * ratio, TINY)


@dataclass(frozen=True)
class Divergence:
    """d_beta(X | W H) + on_W.cost(W) + on_H.cost(H)."""

    X: Matrix
    beta: float
    on_W: Rule
    on_H: Rule
    team: Team

    @cached_property
    def _entries(self) -> Entries | None:
        """With Kullback and Leibler's loss, zeros need not be visited."""
        sparse = sp.issparse(self.X) and self.beta == 1
        return Entries.of(self.X, self.team) if sparse else None

    def _blocks(self, part: slice) -> list[slice]:
        size = max(16, _ENTRIES_A_BLOCK // self.X.shape[1])
        runs = slices(part.stop - part.start, size)
        return [slice(part.start + run.start, part.start + run.stop) for run in runs]

    def _read(self, rows: slice) -> Floats:
        checkpoint()
        return self.X[rows].toarray() if sp.issparse(self.X) else self.X[rows]

    def _parts(self, k: int) -> list[slice]:
        n, p = self.X.shape
        return shares(n, n * p * k, self.team)

    def loss(self, W: Floats, H: Floats) -> float:
        if entries := self._entries:
            y = entries.sample(W, H.T)
            elsewhere = W.sum(axis=0) @ H.sum(axis=1) - y.sum()
            return _divergence(entries.values, y, 1) + float(elsewhere)

        def of_part(part: slice) -> float:
            return sum(
                _divergence(self._read(rows), W[rows] @ H, self.beta)
                for rows in self._blocks(part)
            )

        return sum(self.team.map(of_part, self._parts(len(H))))

    def _slopes(self, x: Floats, y: Floats) -> tuple[Floats, Floats | None]:
        """The derivative in y is the second less the first; None is ones. It spoils y."""
        if self.beta == 1:
            return np.divide(x, y, out=y), None
        if self.beta == 0:
            y = np.reciprocal(y, out=y)
            above = x * y
            above *= y
            return above, y
        below = y ** (self.beta - 1)
        return x / y * below, below

    def _update(self, W: Floats, H: Floats, H_ahead: Floats | None) -> Floats | None:
        """Update W in place against H; then return the update of `H_ahead`, if given."""
        beta, totals = self.beta, H.sum(axis=1)
        if entries := self._entries:
            above = _ratios(entries, W, H.T).times(H.T)
            W[:] = _multiplied(W, above, totals, self.on_W, 1)
            if H_ahead is None:
                return None
            above = _ratios(entries.T, H_ahead.T, W).times(W)
            return _multiplied(H_ahead.T, above, W.sum(axis=0), self.on_H, 1).T

        def of_part(part: slice) -> Floats:
            sums = np.zeros((2, *H.shape), H.dtype)
            for rows in self._blocks(part):
                x, w = self._read(rows), W[rows]
                above, below = self._slopes(x, w @ H)
                below = totals if below is None else below @ H.T
                w[:] = _multiplied(w, above @ H.T, below, self.on_W, beta)
                if H_ahead is not None:
                    above, below = self._slopes(x, w @ H_ahead)
                    sums[0] += w.T @ above
                    sums[1] += w.sum(axis=0)[:, None] if below is None else w.T @ below
            return sums

        above, below = np.sum(self.team.map(of_part, self._parts(len(H))), axis=0)
        if H_ahead is None:
            return None
        return _multiplied(H_ahead, above, below, self.on_H, beta)

    def minimise(
        self, W: Floats, H: Floats, limits: Limits, update_H: bool
    ) -> tuple[Floats, Floats, Outcome]:
        """Update W, and H too if `update_H`, until that gains `tol` of the objective."""
        W, H = np.maximum(W, TINY), np.maximum(H, TINY)

        def objective() -> float:
            value = self.loss(W, H) + self.on_W.cost(W)
            return value + self.on_H.cost(H) if update_H else value

        best, value, n_iter, run = (W, H), objective(), 0, 0
        floor, (W_last, H_last) = 1e-6 * value, best
        while True:
            period = min(_PERIOD, limits.max_steps - n_iter)
            late = False
            for _ in range(period):
                momentum = momentum_after(max(0, run))
                W, W_last = W + momentum * np.maximum(W - W_last, 0), W
                ahead = H + momentum * np.maximum(H - H_last, 0) if update_H else None
                moved = self._update(W, H, ahead)
                H, H_last = H if moved is None else moved, H
                n_iter, run = n_iter + 1, run + 1
                if late := limits.deadline.passed:
                    break
            gain = value - (new := objective())
            limits.progress.advance(period, f"objective {new:.6g}")
            settled = not late and gain <= period * limits.tol * max(new, floor)
            if gain >= 0:
                best, value = (W, H), new
            elif run > 0:  # The momentum overshot: go back, and do without for a while.
                (W, H), run, settled = best, -_PERIOD, False
            if outcome := limits.verdict(n_iter, reached=settled):
                return *best, outcome
