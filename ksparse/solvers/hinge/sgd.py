"""Stochastic gradient descent for a two-class linear model.

    minimise mean_i s_i loss(y_i (<w, x_i> + b)) + l1 |w|_1 + l2 |w|^2 / 2

Step t has the size rate / (t + delay)^power. With rate = 1 / l2 and power = 1 these
are the steps of Pegasos (Shalev-Shwartz et al., 2007).

Those sizes ignore X. They make a quadratic loss diverge on all but tiny rows, and are
far too long for any loss on large columns. Where the steps fail so, `batch.py` takes
over if it may. Otherwise those that diverge are taken again, cut to suit the rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import ddot

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.caching import cached_property
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome, Stop
from .batch import named_loss, solve_batch
from .compiled import _hinge
from .margins import row_norms, squares

_SLOWING, _LEAST_RATE = 5, 1e-6  # Divisor and floor of scikit-learn's "adaptive" rate.
_SHRINKINGS = 1, 0.8, 0.5, 0.2, 0.05
"""Factors tried on a dual point. Each gives a true bound, and the best one is kept."""

_CURVATURES = {"squared_hinge": 2, "squared_error": 1, "squared_epsilon_insensitive": 2}
"""Of the losses whose pull has no bound, so that steps which overshoot feed each other."""

_DIVERGED = 1e6  # A mean loss, where w = 0 has about 1.
_UNSTABLE = 2  # A step times a curvature, above which an error grows.
_SAFE_SHARE = 0.1
"""Of the step that takes a typical row to its minimum. The noise of such steps adds about
half this share to the loss."""

_LARGE_COLUMN = 10  # A weighted mean square. The schedules are made for about 1.
_PASSES_ON_TRIAL = 30  # Between checks that the steps beat a constant score.
_CONSTANTS = 0.0, -1.0, 1.0, -3.0, 3.0  # One of these scores is about the best.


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
    guarded: bool = False  # Whether steps have failed, and so are now cut.

    @property
    def estimate(self) -> Floats:
        return self.sums / self.n_summed if self.n_summed else self.w

    def moved_to(self, w: Floats) -> SgdState:
        """At the same place in the schedule, with no average and no penalty owed."""
        return SgdState(w, np.zeros(0), np.zeros(0), self.t, guarded=self.guarded)

    def continued(self, rule: SgdRule) -> SgdState:
        """A copy with the arrays that `rule` needs."""
        state = self.moved_to(self.w.copy())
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

    @cached_property
    def _shares(self) -> Floats:
        shares = np.zeros(len(self.signs))
        shares[self.rows] = self.weights[self.rows] / len(self.rows)
        return shares

    def _penalty(self, w: Floats) -> float:
        l1, l2, coef = self.rule.l1, self.rule.l2, w[:-1]
        penalty = float(l2 * (coef @ coef) / 2)
        return penalty + float(l1 * np.abs(coef).sum()) if l1 else penalty

    def _margins(self, w: Floats) -> Floats:
        # Classes that had no time for a step must not cost a pass each.
        return self.signs * (self.X @ w[:-1] + w[-1] if w.any() else 0.0)

    def _lower_bound(self, pulls: Floats, heights: Floats) -> float:
        """Bound the optimum by lines heights - pulls * margin that lie under the losses.

        So do their averages, and they stay under when shrunk towards 0.
        """
        shares = self._shares
        pulls = shares * self.signs * pulls
        if self.rule.intercept_rate:  # The two directions must cancel.
            up, down = pulls[pulls > 0].sum(), -pulls[pulls < 0].sum()
            kept = np.where(pulls > 0, down, up) / (max(up, down) or 1)
            pulls, heights = pulls * kept, heights * kept
        height, sizes = float(shares @ heights), np.abs(pulls @ self.X)
        l1, l2 = self.rule.l1, self.rule.l2
        best = height * min(1.0, l1 / sizes.max()) if sizes.any() else height
        if l2 and not l1:
            curvature = float(sizes @ sizes) / l2
            scale = min(1.0, max(height, 0) / curvature) if curvature else 1.0
            best = max(best, scale * (height - scale * curvature / 2))
        elif l2:
            sizes = sizes[sizes > l1]
            for scale in _SHRINKINGS:
                excess = np.maximum(scale * sizes - l1, 0)
                best = max(best, scale * height - float(excess @ excess) / (2 * l2))
        return max(best, 0.0)

    @cached_property
    def _curvatures(self) -> tuple[Floats, float]:
        """Of each row's loss along that row, and their median."""
        lengths = row_norms(self.X) + self.rule.intercept_rate
        each = _CURVATURES.get(self.rule.loss, 1) * self.weights * lengths
        return each, float(np.median(each[each > 0])) if each.any() else 0.0

    def _longest_steps(self) -> Floats:
        """For each row, a step that is safe for a typical row and does not overshoot."""
        each, typical = self._curvatures
        with np.errstate(divide="ignore"):
            return 1 / np.maximum(each, typical / _SAFE_SHARE)

    def _will_diverge(self, state: SgdState) -> bool:
        """Whether the next step would leave a typical row further from its minimum.

        In small batches, the loss shows that only once the weights are spoilt.
        """
        rule = self.rule
        if state.guarded or rule.loss not in _CURVATURES:
            return False
        step = rule.rate / (state.t + rule.delay) ** rule.power
        return bool(step * self._curvatures[1] > _UNSTABLE)

    def _diverged(self, state: SgdState, loss: float) -> bool:
        """Whether shorter steps are called for. It is an error if none would help."""
        overflowed = not (ddot(state.w, state.w) < 1e200 and loss < 1e280)
        if self.rule.loss in _CURVATURES and not state.guarded:
            return overflowed or loss > _DIVERGED * self._shares.sum()
        if overflowed:
            raise ValueError("the steps overflowed: scale X, or take smaller steps")
        return False

    def _outmatched(self, objective: float) -> bool:
        """Whether a constant score does better, and large columns or weights are why."""
        X, rule, shares = self.X, self.rule, self._shares
        lines = np.zeros((2, len(shares)))
        constant = min(
            _hinge.blend_tangents(rule, score * self.signs, shares, lines, 1)
            for score in (_CONSTANTS if rule.intercept_rate else _CONSTANTS[:1])
        )
        # A loss that is 0 at w = 0, as the perceptron's is, has no minimum worth finding.
        if not 0 < constant < objective:
            return False
        sparse = sp.issparse(X)
        sizes = shares @ squares(X) if sparse else np.einsum("i,ij,ij->j", shares, X, X)
        return bool(max(sizes.max(), shares.sum()) > _LARGE_COLUMN)

    def _take_steps(
        self, start: SgdState, limits: Limits, seed: int, certify: bool, on_trial: bool
    ) -> SgdFit:
        """The objective is infinite if the steps diverged.

        While `on_trial`, steps that are outmatched end early, as stuck.
        """
        rule, n, shares = self.rule, len(self.signs), self._shares
        rng, state = np.random.default_rng(seed), start.continued(rule)
        longest = self._longest_steps() if state.guarded else np.zeros(0)
        margins = np.zeros(n)
        # Tangents to the losses: a mean that favours the later passes, and the last.
        mean_lines, last_lines = np.zeros((2, 2, n))
        best, n_idle, n_passes, done, stuck = np.inf, 0, 0, False, False
        while not (outcome := limits.verdict(n_passes, reached=done, stuck=stuck)):
            order = rng.permutation(self.rows) if rule.shuffle else self.rows
            data = self.X, order, self.signs, self.weights, longest
            _hinge.sgd_pass(*data, rule, state, margins, checkpoint)
            n_passes += 1
            amount = 2 / (n_passes + 1)
            loss = _hinge.blend_tangents(rule, margins, shares, mean_lines, amount)
            if self._diverged(state, loss):
                return SgdFit(state, np.inf, np.inf, Outcome(Stop.ROUNDING, n_passes))
            error = loss + self._penalty(state.w)
            if on_trial and n_passes % _PASSES_ON_TRIAL == 0:
                stuck = self._outmatched(error)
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
        if self._diverged(state, loss):
            objective = np.inf
        elif certify and n_passes:
            bounds = (self._lower_bound(*lines) for lines in (mean_lines, last_lines))
            gap = max(0.0, objective - max(bounds))
        return SgdFit(state, objective, gap, outcome)

    def _hand_over(self, failed: SgdFit, limits: Limits) -> SgdFit:
        rule, n_passes = self.rule, failed.outcome.n_steps
        problem = self.X, self.signs, self._shares, named_loss(rule.loss, rule.epsilon)
        fit = solve_batch(
            *problem, rule.l1, rule.l2, rule.intercept_rate > 0, limits.after(n_passes)
        )
        state = replace(failed.state.moved_to(fit.w), guarded=True)
        outcome = replace(fit.outcome, n_steps=n_passes + fit.outcome.n_steps)
        return SgdFit(state, fit.objective, fit.gap, outcome)

    def descend(
        self, start: SgdState, limits: Limits, seed: int, is_whole: bool
    ) -> SgdFit:
        """Make passes until `patience` in a row have each gained less than `tol`.

        A `tol` of minus infinity asks for all of `max_steps` passes, and no other method.
        There is a gap only if the stream `is_whole`.
        """
        if not is_whole and self._will_diverge(start):
            start = replace(start, guarded=True)
        may_hand_over = is_whole and limits.tol >= 0
        fit = self._take_steps(start, limits, seed, is_whole, may_hand_over)
        diverged = fit.objective == np.inf
        stuck = diverged or fit.outcome.stop is Stop.ROUNDING
        if may_hand_over and (stuck or fit.outcome.converged):
            if not (stuck or self._outmatched(fit.objective)):
                return fit
            if not (late := limits.verdict(fit.outcome.n_steps)):
                return self._hand_over(fit, limits)
            fit = replace(fit, outcome=late)
        if not diverged:
            return fit
        return self._take_steps(
            replace(start, guarded=True), limits, seed, is_whole, False
        )
