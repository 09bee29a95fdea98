"""Abandoning a long step when the time is up. The solver keeps its last whole one."""

from ..._core.deadline import Deadline


class OutOfTimeError(Exception):
    """It never reaches the user: the solver that catches it reports `Stop.TIME`."""


def keep_to(deadline: Deadline) -> None:
    if deadline.passed:
        raise OutOfTimeError
