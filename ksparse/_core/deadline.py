"""`max_time`, as a moment that all the tasks of one fit share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from time import time as now  # Wall time, which other processes share.
from typing import Any

from .arguments import check_real
from .threads import alarm, checkpoint

# Seconds past a deadline in which a long pass may still finish. With the work that follows,
# it must fit in the half second by which a fit may be late.
_GRACE = 0.2


class Deadline:
    def __init__(self, max_time: Any = None) -> None:
        if max_time is None:
            max_time = math.inf
        seconds = check_real("max_time", max_time, at_least=0, at_most=math.inf)
        self._moment = now() + seconds

    @property
    def seconds_left(self) -> float:
        """Also a checkpoint, so that every loop that can be timed out can be stopped."""
        checkpoint()
        return self._moment - now()

    @property
    def passed(self) -> bool:
        return self.seconds_left <= 0

    @property
    def with_grace(self) -> "Deadline":
        later = copy(self)
        later._moment += _GRACE
        return later

    def share(self, fraction: float) -> "Deadline":
        """A deadline for one stage of the work, at that fraction of the time left."""
        return Deadline(max(0.0, self.seconds_left) * fraction)


class OutOfTime(BaseException):
    """Unwinds a step that is of no use unless it is whole. No user's handler takes it."""


@contextmanager
def cut_off_at(deadline: Deadline) -> Iterator[None]:
    """Within the block, on all of its threads, a late checkpoint raises `OutOfTime`."""
    enclosing = alarm.get()

    def ring() -> None:
        if enclosing:
            enclosing()
        if now() >= deadline._moment:
            raise OutOfTime

    token = alarm.set(ring if deadline._moment < math.inf else enclosing)
    try:
        yield
    finally:
        alarm.reset(token)


@contextmanager
def abandoned_at(deadline: Deadline) -> Iterator[None]:
    """Leave the block at its first checkpoint after the deadline."""
    try:
        with cut_off_at(deadline):
            yield
    except OutOfTime:
        checkpoint()  # An enclosing block may be out of time too.
