"""Abandon a pass over a kernel that would run far beyond `max_time`.

One pass may take any time: a million rows, long strings, large graphs.
"""

from contextvars import ContextVar

from .._core.deadline import Deadline
from .._core.threads import checkpoint

_GRACE = 0.2
"""Seconds past the deadline in which work may still finish. With the work that
follows, it must fit in the half second by which a fit may be late."""

_deadline: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


class _OutOfTime(BaseException):
    """Unwinds to the innermost `KernelTimeLimit`."""


def kernel_checkpoint() -> None:
    """`checkpoint`, for the loops that compute kernel values."""
    checkpoint()
    if (deadline := _deadline.get()) and deadline.seconds_left < -_GRACE:
        raise _OutOfTime


class KernelTimeLimit:
    """A block that is left, without an error, if its kernel is still at work too late."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline

    def __enter__(self) -> None:
        self._token = _deadline.set(self._deadline)

    def __exit__(self, kind: object, *_: object) -> bool:
        _deadline.reset(self._token)
        return kind is _OutOfTime
