"""The one driver of a path of penalties that split over blocks: columns, or groups.

Passes over X dominate. So a round takes a batch of levels, solves them on a working set
of blocks, and checks them all against X in one matrix product. The leading candidates
that pass are accepted, and the check says which blocks the next round needs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..stopping import Limits, Outcome
from .working_set import Solutions, WorkingSet, carry_over

# Of the target's squared norm. While the set is far from right, a solve to this gap shows
# the missing blocks as well as a full one would.
_ROUGH_GAP = 1e-3
# Times the change that was seen. Pulls are only piecewise linear in the level.
_FURTHEST_FORESIGHT = 4
# Of a solver's target, when its own estimate of the gap proved too low.
TIGHTENING = 0.3
# Epochs. A caller that allows fewer does not want a costlier solver to take over.
LEAST_PATIENCE = 200


@dataclass(frozen=True)
class SparsePath:
    columns: Indices
    W: Floats  # A row on `columns` for each level and target, the targets running fastest.
    objectives: Floats
    gaps: Floats
    epochs: Indices
    outcome: Outcome


class Ledger:
    """What each level has cost and reached."""

    def __init__(self, levels: Floats, limits: Limits, yy: float) -> None:
        self.levels, self.limits, self.yy = levels, limits, yy
        # What `tol` alone asks of a gap, and the share of the objective that it may be.
        self.loosest, self.share = limits.goal(yy / 2), limits.useful_gap(1.0)
        self.objectives, self.gaps = np.full((2, len(levels)), np.inf)
        self.epochs = np.zeros(len(levels), np.intp)
        # Descent leaves `finishing.py` an epoch, or else the levels from `crawled_at` on.
        self.max_epochs = limits.max_steps - (limits.max_steps >= LEAST_PATIENCE)
        self.crawled_at = len(levels)
        self.by_gram = False  # Whether the objectives come from X'X, or from residuals.

    def goal(self, i: int) -> float:
        return self.limits.goal(self.yy / 2, float(self.objectives[i]))

    def short_levels(self, gaps: Floats) -> list[int]:
        """Those at which these gaps miss the goal."""
        lowest = self.goal(int(self.objectives.argmin()))
        if gaps[gaps.argmax()] <= lowest:
            return []
        return [i for i, gap in enumerate(gaps.tolist()) if not gap <= self.goal(i)]

    def is_spent(self, i: int) -> bool:
        """Whether descent must leave level i as it is."""
        if i >= self.crawled_at or self.epochs[i] >= self.max_epochs:
            return True
        return self.limits.deadline.passed

    def trend(self, i: int) -> float:
        """How much of the change between the last two solutions to expect at level i."""
        if i < 2:
            return 0.0
        earlier, last, level = self.levels[i - 2 : i + 1].tolist()
        return (
            min(1.0, (last - level) / (earlier - last))
            if level < last < earlier
            else 0.0
        )

    def path(self, columns: Indices, W: Floats) -> SparsePath:
        short = self.short_levels(self.gaps)
        i = max(short, key=self.gaps.item) if short else int(self.gaps.argmax())
        outcome = self.limits.outcome(int(self.epochs[i]), self.gaps[i], self.goal(i))
        return SparsePath(columns, W, self.objectives, self.gaps, self.epochs, outcome)


class WorkingSetPath(ABC):
    """A subclass says what its blocks are, and solves and checks a batch of levels.

    A solution's last axis runs over the set's columns. `accepted` holds the last two
    that passed, and `candidates` those for the levels from `done` on.
    """

    span: int  # How many levels the next batch takes.

    def __init__(self, ledger: Ledger, working: WorkingSet, start: Floats) -> None:
        self.ledger, self.set, self.solutions = ledger, working, Solutions()
        on_set = start.take(working.columns, axis=-1)
        self.accepted: Floats = np.stack([on_set, on_set])
        self.candidates: Floats = self.accepted[:0]
        self.done = 0
        self.targets = np.full(len(ledger.levels), ledger.loosest)  # For its solver.

    @abstractmethod
    def _pressure(self, pulls: Floats, level: float) -> Floats:
        """How far each block is beyond its bound, in units of the residual."""

    @abstractmethod
    def _renew(
        self, keep: Mask, now: Floats, soon: Floats, level: float
    ) -> tuple[Mask, bool]:
        """As `WorkingSet.renew`, for a batch that goes down to `level`."""

    @abstractmethod
    def _solve(self, batch: slice, n_tried: int, targets: Floats, rough: bool) -> None:
        """Improve the candidates in place. All but the first `n_tried` have no values."""

    @abstractmethod
    def _check(self, batch: slice) -> Floats:
        """Enter the candidates' objectives and gaps, and return a row of pulls for each."""

    @abstractmethod
    def _is_clear(self, pulls: Floats, i: int) -> bool:
        """Whether no block outside the set is beyond its bound at level i."""

    def _tighten(self, i: int) -> bool:
        """Ask more of the set's solver at level i. False if it can give no more."""
        self.targets[i] = TIGHTENING * min(self.targets[i], self.ledger.goal(i))
        return True

    def _share(self, rough: bool) -> float:
        """For the set's solver: see `is_enough` in `lasso_gap.pxi`."""
        return np.inf if rough else self.ledger.share

    def _after_round(self, batch: slice, pulls: Floats, n_accepted: int) -> None:  # noqa: B027
        """A chance to change `span`, or to finish the path by other means."""

    def _before(self, row: int) -> tuple[Floats, Floats]:
        """The two solutions that lead up to a candidate."""
        earlier, last = [*self.accepted, *self.candidates[:row]][-2:]
        return earlier, last

    def follow(self, first_pulls: Floats) -> tuple[Indices, Floats]:
        """A `SparsePath`'s columns and W. `first_pulls` are those of the start."""
        levels, limits = self.ledger.levels, self.ledger.limits
        # The pulls at two checked levels, from which later ones are foreseen.
        earlier = latest = first_pulls, levels[0]
        now, advanced = self._pressure(*latest), True
        while self.done < len(levels):
            checkpoint()
            batch = slice(self.done, min(self.done + self.span, len(levels)))
            lowest = levels[batch.stop - 1]
            soon = self._pressure(_foresee(earlier, latest, lowest), lowest)
            complete = self._renew_set(now, soon, lowest, may_drop=advanced)
            if not complete:  # Far from the right set, nothing later is worth solving.
                batch = slice(self.done, self.done + 1)
            self.solve_batch(batch, rough=not complete)
            pulls, checked = self._check(batch), levels[batch]
            n_accepted = self._accept(pulls, rough=not complete)
            middle = len(pulls) // 2 - 1
            earlier = (pulls[middle].copy(), checked[middle]) if middle >= 0 else latest
            latest, advanced = (pulls[-1].copy(), checked[-1]), n_accepted > 0
            if self.done < len(levels):
                row = min(n_accepted, len(pulls) - 1)
                now = self._pressure(pulls[row], checked[row])
                if limits.deadline.passed or self.ledger.crawled_at < len(levels):
                    self._abandon()
                else:
                    self._after_round(batch, pulls, n_accepted)
        return self.solutions.compact()

    def _renew_set(
        self, now: Floats, soon: Floats, level: float, may_drop: bool
    ) -> bool:
        """Says whether every present violator found a place."""
        # Dropping blocks is safe only after progress; else two sets could alternate.
        keep: Any = np.ones(len(self.set.columns), bool)
        if may_drop:
            others = tuple(range(self.accepted.ndim - 1))
            keep = self.accepted.any(axis=others) | self.candidates.any(axis=others)
        stays, complete = self._renew(keep, now, soon, level)
        self.accepted = carry_over(self.accepted, stays, len(self.set.columns))
        self.candidates = carry_over(self.candidates, stays, len(self.set.columns))
        return complete

    def solve_batch(self, batch: slice, rough: bool) -> None:
        tried, targets = (
            self.candidates[: batch.stop - batch.start],
            self.targets[batch],
        )
        self.candidates = np.empty((len(targets), *tried.shape[1:]))
        self.candidates[: len(tried)] = tried
        if rough:
            targets = np.maximum(targets, _ROUGH_GAP * self.ledger.yy)
        self._solve(batch, len(tried), targets, rough)

    def _passes(self, i: int, pulls: Floats, rough: bool) -> bool:
        """Whether a candidate is good, or as good as it will get."""
        ledger = self.ledger
        is_close = ledger.gaps[i] <= ledger.goal(i)
        if ledger.is_spent(i) or (is_close and not ledger.levels[i]):
            return True
        # However small the gap, a block that was missed belongs in the solution.
        if not self._is_clear(pulls, i):
            return False
        if is_close:
            return not rough
        # The set was right, so its solver stopped too soon, or met rounding.
        ledger.epochs[i] += 1
        return not self._tighten(i)

    def _accept(self, pulls: Floats, rough: bool) -> int:
        """Keep the leading candidates that pass."""
        n_good = 0
        while n_good < len(pulls) and self._passes(
            self.done + n_good, pulls[n_good], rough
        ):
            n_good += 1
        passed, self.candidates = self.candidates[:n_good], self.candidates[n_good:]
        self.solutions.append(self.set.columns, passed)
        self.accepted = np.concatenate([self.accepted, passed[-2:]])[-2:]
        self.done += n_good
        self.ledger.limits.progress.advance(n_good, f"{len(self.set.columns)} columns")
        return n_good

    def _abandon(self) -> None:
        """The levels that are left repeat the last solution, with no bound."""
        n_left = len(self.ledger.levels) - self.done
        self.solutions.append(self.set.columns, self.accepted[-1:].repeat(n_left, 0))
        self.ledger.gaps[self.done :] = np.inf
        self.done += n_left


def _foresee(
    earlier: tuple[Floats, float], latest: tuple[Floats, float], level: float
) -> Floats:
    """The pulls at `level`, if they keep their trend."""
    (pulls0, level0), (pulls1, level1) = earlier, latest
    if not level < level1 < level0:
        return pulls1
    share = min(_FURTHEST_FORESIGHT, (level1 - level) / (level0 - level1))
    return pulls1 + (pulls1 - pulls0) * share
