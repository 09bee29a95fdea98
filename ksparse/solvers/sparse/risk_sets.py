"""Cox's partial likelihood: who is at risk at each event, and the baseline hazard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Mask
from ..._core.caching import cached_property
from .compiled import _newton


@dataclass(frozen=True)
class RiskSets:
    """A step is a time at which a stratum has events. Steps go back in time.

    Step s adds the samples `order[starts[s]:starts[s + 1]]` to the risk set, and those from
    `events[s]` on have their event. Samples that are never at risk at an event are left out.
    """

    order: Indices
    starts: Indices
    events: Indices
    opens: Mask  # Whether a step is its stratum's first.
    totals: Floats  # The weight of each step's events.
    weights: Floats
    efron: bool

    @cached_property
    def floor(self) -> float:
        """The infimum of minus the log likelihood, which the compiled loss leaves out."""
        floor = float(self.totals @ np.log(self.totals))
        if self.efron:
            n_tied = self.starts[1:] - self.events
            log_factorials = np.log(np.arange(1, n_tied.max(initial=0) + 1)).cumsum()
            floor += self.totals @ (
                log_factorials[n_tied - 1] / n_tied - np.log(n_tied)
            )
        return floor


@dataclass(frozen=True)
class Survival:
    """Minus the log of the partial likelihood of the scores z + offset, as a data term."""

    times: Floats
    observed: Mask  # Whether a time is that of an event, and not of censoring.
    strata: Indices
    row_weights: Floats
    efron: bool
    offset: Floats | None = None  # A column.

    n_outputs = 1
    is_margin = True

    def reweighted(self, factors: Array | float) -> Self:
        return replace(self, row_weights=self.row_weights * factors)

    @cached_property
    def sets(self) -> RiskSets:
        order = np.lexsort((self.observed, -self.times, self.strata))
        order = order[self.row_weights[order] > 0]
        if not self.observed[order].any():
            raise ValueError(
                "y has no events among the rows of a fold: use fewer folds"
            )
        # Those who leave before their stratum's first event come last in it.
        latest = np.full(self.strata.max() + 1, -1)
        places = np.flatnonzero(self.observed[order])
        latest[self.strata[order[places]]] = places
        order = order[np.arange(len(order)) <= latest[self.strata[order]]]
        observed = self.observed[order]
        strata = self.strata[order]
        times = self.times[order]
        tied = (
            observed[1:]
            & observed[:-1]
            & (np.diff(times) == 0)
            & (np.diff(strata) == 0)
        )
        events = np.flatnonzero(observed & ~np.r_[False, tied])
        starts = np.r_[0, 1 + np.flatnonzero(observed & ~np.r_[tied, False])]
        totals = np.add.reduceat(self.row_weights[order] * observed, starts[:-1])
        opens = np.diff(strata[events], prepend=-1) > 0
        return RiskSets(
            order, starts, events, opens, totals, self.row_weights, self.efron
        )

    def compiled(self) -> _newton.CoxLoss:
        return _newton.CoxLoss(self.sets)

    def first_intercepts(self) -> Floats:
        return np.zeros(1)

    def held_out_loss(
        self, train: Indices, test: Indices
    ) -> tuple[Indices, Callable[[Floats], float]]:
        """Some rows, and as a function of their scores what `test` adds to the loss on `train`.

        Risk sets of the held-out rows alone could be too small to tell anything.
        """
        n, shift = len(self.times), 0 if self.offset is None else self.offset[:, 0]
        trained = np.bincount(train, minlength=n)
        both, alone = map(
            self.reweighted, (trained + np.bincount(test, minlength=n), trained)
        )
        losses = (both.compiled(), alone.compiled())
        floor = both.sets.floor - alone.sets.floor

        def mean_loss(Z: Floats) -> float:
            added = losses[0].value_at(Z[:, 0] + shift) - losses[1].value_at(
                Z[:, 0] + shift
            )
            return float((added + floor) / self.row_weights[test].sum())

        return np.arange(n), mean_loss

    def baseline(self, z: Floats) -> tuple[Indices, Floats, Floats]:
        """Each step's stratum and time, and the log of the hazard that it adds at a score of 0.

        They are Breslow's estimate, or with Efron's ties its counterpart, in rising time.
        """
        shift = 0 if self.offset is None else self.offset[:, 0]
        logs = self.compiled().log_increments(z + shift)
        rows = self.sets.order[self.sets.events]
        order = np.lexsort((self.times[rows], self.strata[rows]))
        return self.strata[rows[order]], self.times[rows[order]], logs[order]
