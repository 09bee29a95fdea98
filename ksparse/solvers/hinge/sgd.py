"""Stochastic gradient descent for a two-class linear model.

    minimise mean_i s_i loss(y_i (<w, x_i> + b)) + l1 |w|_1 + l2 |w|^2 / 2

Step t has the size rate / (t + delay)^power. With rate = 1 / l2 and power = 1 these
are the steps of Pegasos (Shalev-Shwartz et al., 2007).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome
from .compiled import _hinge

_SLOWING, _LEAST_RATE = 5, 1e-6  # Divisor and floor of scikit-learn's "adaptive" rate.
_SHRINKINGS = 1, 0.8, 0.5, 0.2, 0.05
"""Factors tried on a dual point. Each gives a true bound, and the best one is kept."""


@dataclass(frozen=True)
class SgdRule:
    loss: str
    epsilon: float
    l1: float
    l2: float
    rate: float
    delay: float
    power: float
    average_from: float  # The first step in the average, or infinity.
    intercept_rate: float  # Relative to the weights' steps. 0 is no intercept.
    shuffle: bool
    patience: int  # Passes without progress, before it stops or slows down.
    adaptive: bool


@dataclass
class SgdState:
    """All that a stream needs to go on. `w` and `sums` end with the intercept."""

    w: Floats
    sums: Floats  # Of the iterates in the average. Empty without averaging.
    paid: Floats  # The l1 penalty that each weight has had. Empty without one.
    t: float = 1.0
    n_summed: float = 0.0
    owed: float = 0.0

    @property
    def estimate(self) -> Floats:
        return self.sums / self.n_summed if self.n_summed else self.w

    def continued(self, rule: SgdRule) -> SgdState:
        """A copy with the arrays that `rule` needs."""

        state = SgdState(self.w.copy(), np.zeros(0), np.zeros(0), self.t)
        if rule.average_from < np.inf:
            state.sums = self.sums.copy() if len(self.sums) else np.zeros_like(self.w)
            state.n_summed = self.n_summed
        if rule.l1:
            state.paid = self.paid.copy() if len(self.paid) else np.zeros_like(self.w)
            state.owed = self.owed
        return state


@dataclass(frozen=True)
class SgdFit:
    state: SgdState
    objective: float
    gap: float
    outcome: Outcome


@dataclass(frozen=True)
class Stream:
    """The steps are on `rows`. Any rows that are `held_out` judge the progress."""

    X: Matrix
    signs: Floats
    weights: Floats
    rows: Indices
    held_out: Indices
    rule: SgdRule

    def _penalty(self, w: Floats) -> float:
        l1, l2, coef = self.rule.l1, self.rule.l2, w[:-1]
        penalty = float(l2 * (coef @ coef) / 2)
        return penalty + float(l1 * np.abs(coef).sum()) if l1 else penalty

    def _margins(self, w: Floats) -> Floats:
        # Classes that had no time for a step must not cost a pass each.
        return self.signs * (self.X @ w[:-1] + w[-1] if w.any() else 0.0)

    def _lower_bound(self, shares: Floats, pulls: Floats, heights: Floats) -> float:
        """Bound the optimum by lines heights - pulls * margin that lie under the losses.

        So do their averages, and they stay under when shrunk towards 0.
        """
        pulls = shares * self.signs * pulls
        if self.rule.intercept_rate:  # The two directions must cancel.
            up, down = pulls[pulls > 0].sum(), -pulls[pulls < 0].sum()
            kept = np.where(pulls > 0, down, up) / (max(up, down) or 1)
            pulls, heights = pulls * kept, heights * kept
        height, sizes = float(shares @ heights), np.abs(pulls @ self.X)
        l1, l2 = self.rule.l1, self.rule.l2
        best = height * min(1.0, l1 / sizes.max()) if sizes.any() else height
        if l2:
            for scale in _SHRINKINGS:
                excess = np.maximum(scale * sizes - l1, 0)
                best = max(best, scale * height - float(excess @ excess) / (2 * l2))
        return max(best, 0.0)

    def descend(
        self, start: SgdState, limits: Limits, seed: int, certify: bool
    ) -> SgdFit:
        """Make passes until `patience` in a row have each gained less than `tol`.

        A `tol` of minus infinity asks for all of `max_steps` passes.
        """
        rule, n = self.rule, len(self.signs)
        rng, state = np.random.default_rng(seed), start.continued(rule)
        shares, margins = np.zeros((2, n))
        shares[self.rows] = self.weights[self.rows] / len(self.rows)
        # Tangents to the losses: a mean that favours the later passes, and the last.
        mean_lines, last_lines = np.zeros((2, 2, n))
        best, n_idle, n_passes, done = np.inf, 0, 0, False
        while not (outcome := limits.verdict(n_passes, reached=done)):
            order = rng.permutation(self.rows) if rule.shuffle else self.rows
            data = self.X, order, self.signs, self.weights
            _hinge.sgd_pass(*data, rule, state, margins, checkpoint)
            if not np.abs(state.w).max() < 1e100 or not np.abs(margins).max() < 1e140:
                raise ValueError("the steps overflowed: scale X, or take smaller steps")
            n_passes += 1
            amount = 2 / (n_passes + 1)
            loss = _hinge.blend_tangents(rule, margins, shares, mean_lines, amount)
            error = loss + self._penalty(state.w)
            if len(self.held_out):
                wrong = self._margins(state.estimate)[self.held_out] <= 0
                error = float(np.average(wrong, weights=self.weights[self.held_out]))
            n_idle = n_idle + 1 if error > best - limits.tol else 0
            best = min(best, error)
            if n_idle == rule.patience and rule.adaptive and rule.rate > _LEAST_RATE:
                rule, n_idle = replace(rule, rate=rule.rate / _SLOWING), 0
            all_made = limits.tol == -np.inf and n_passes == limits.max_steps
            done = all_made or n_idle >= rule.patience
        w = state.estimate
        loss = _hinge.blend_tangents(rule, self._margins(w), shares, last_lines, 1)
        objective, gap = loss + self._penalty(w), np.inf
        if certify and n_passes:
            bounds = (self._lower_bound(shares, *x) for x in (mean_lines, last_lines))
            gap = max(0.0, objective - max(bounds))
        return SgdFit(state, objective, gap, outcome)
