"""The one way to stop: the limits that a solver is given, and the outcome that it reports."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum

from .._core.deadline import Deadline
from .._core.progress import Progress

UNLIMITED = 2**62
"""More steps than any fit takes, with room to spare in a C integer."""

USEFUL_ANYWAY = 1e-3
"""Of the objective: the useful gap at the usual `tol`."""

_FINEST_GAP = 1e-14  # Of the objective. A sum in float64 resolves no less.
# The gap must also be this many times `tol` of the objective that is reached. So only a fit
# that removes over nine tenths of the objective at zero has more work to do.
_USEFUL_GAP = 10


class Stop(IntEnum):
    """Why a solver returned. Of several reasons, a user should hear of the last."""

    CONVERGED = 0
    ROOM = 1  # The model may grow no larger.
    ROUNDING = 2  # More steps gain nothing.
    STEPS = 3
    TIME = 4


@dataclass(frozen=True)
class Outcome:
    """How a solve ended: `error`, which `measure` names, was to come down to `goal`."""

    stop: Stop = Stop.CONVERGED
    n_steps: int = 0
    error: float = math.nan
    goal: float = math.nan
    measure: str = "duality gap"

    @property
    def converged(self) -> bool:
        return self.stop is Stop.CONVERGED

    def scaled(self, factor: float) -> Outcome:
        """The same, for an objective that is `factor` times the solver's."""
        return replace(self, error=factor * self.error, goal=factor * self.goal)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """The one that a user most needs to hear of."""
    return max(outcomes, key=lambda each: (each.stop, each.error), default=Outcome())


@dataclass(frozen=True)
class Limits:
    """When to stop, and where to report. Each solver says what `tol` and a step are."""

    tol: float = 0.0
    max_steps: int = UNLIMITED
    deadline: Deadline = field(default_factory=Deadline)
    progress: Progress = field(default_factory=Progress)

    def useful_gap(self, objective: float) -> float:
        """A gap that is small beside the objective that a fit has reached."""
        return max(_USEFUL_GAP * self.tol, _FINEST_GAP) * abs(objective)

    def goal(self, at_zero: float, objective: float = math.inf) -> float:
        """The gap to reach, where `tol` is relative to the objective `at_zero`.

        That alone is met by a wrong model when one feature explains nearly everything,
        or when classes separate. So the gap must be useful too, as far as rounding allows.
        """
        wanted = min(self.tol * abs(at_zero), self.useful_gap(objective))
        return max(wanted, _FINEST_GAP * abs(at_zero))

    def margin_goal(self, at_zero: float, objective: float) -> float:
        """`goal`, but of use however far the objective falls.

        Classes that separate on large columns bring it under 1e-14 of that at zero. A loss
        on margins has no target to cancel with, so its gap still resolves it.
        """
        useful = max(self.useful_gap(objective), USEFUL_ANYWAY * objective)
        return min(self.goal(at_zero, objective), useful)

    def verdict(
        self,
        n_steps: int,
        error: float = math.nan,
        goal: float = math.nan,
        measure: str = "duality gap",
        *,
        reached: bool | None = None,
        stuck: bool = False,
    ) -> Outcome | None:
        """The outcome if the solver must now stop, and None if it should go on.

        `reached` replaces the test of `error` against `goal`. `stuck` says that more
        steps would not help.
        """
        if error <= goal if reached is None else reached:
            stop = Stop.CONVERGED
        elif self.deadline.passed:
            stop = Stop.TIME
        elif n_steps >= self.max_steps:
            stop = Stop.STEPS
        elif stuck:
            stop = Stop.ROUNDING
        else:
            return None
        return Outcome(stop, int(n_steps), float(error), float(goal), measure)

    def outcome(
        self,
        n_steps: int,
        error: float = math.nan,
        goal: float = math.nan,
        measure: str = "duality gap",
        *,
        reached: bool | None = None,
    ) -> Outcome:
        """The verdict on a loop that has already ended."""
        found = self.verdict(n_steps, error, goal, measure, reached=reached, stuck=True)
        assert found is not None
        return found

    def after(self, n_steps: int) -> Limits:
        """What is left once those steps are spent."""
        return replace(self, max_steps=self.max_steps - n_steps)

    @contextmanager
    def reporting(
        self, label: str, total: int | None, verbose: bool | int
    ) -> Iterator[Limits]:
        """These limits with a progress display, which is open within the block."""
        with Progress(label, total, verbose) as progress:
            yield replace(self, progress=progress)
