"""Threads that live for one call, stop on Ctrl-C, and are safe around `fork`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

from .blas_threads import serial_blas
from .cluster import is_abandoned, map_on_cluster, on_cluster
from .progress import Progress

_T = TypeVar("_T")
_R = TypeVar("_R")
_SECONDS_BETWEEN_CHECKS = 0.02  # As in compiled loops.

# One list for each enclosing `Team.map`. An error in it stops that map's tasks.
_failures: ContextVar[tuple[list[BaseException], ...]] = ContextVar(
    "failures", default=()
)
alarm: ContextVar[Callable[[], None] | None] = ContextVar("alarm", default=None)
"""Raises once the present block is out of time. See `deadline.cut_off_at`."""


class _Cancelled(BaseException):
    """Unwinds a task whose sibling failed, or whose caller was interrupted."""


def checkpoint() -> None:
    """Raise if this work should stop. Compiled loops call it every 20 ms or so.

    On the main thread, merely entering a Python function runs signal handlers.
    """
    if any(_failures.get()) or is_abandoned():
        raise _Cancelled
    if ring := alarm.get():
        ring()


class Team:
    """The calling thread and `size - 1` more, for work on shared memory."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
        """`function` of each item. The first error stops the rest and is raised."""
        n_helpers = min(self.size, len(items)) - 1
        if n_helpers < 1:
            return [function(item) for item in items]
        self._pool = self._pool or ThreadPoolExecutor(
            self.size - 1, "ksparse", serial_blas.limit_this_thread
        )
        results: list[Any] = [None] * len(items)
        failures: list[BaseException] = []
        queue, lock = iter(range(len(items))), threading.Lock()

        def claim() -> int | None:
            with lock:
                return next(queue, None)

        def work() -> None:
            _failures.set((*_failures.get(), failures))
            try:
                for i in iter(claim, None):
                    checkpoint()
                    results[i] = function(items[i])
            except BaseException as error:
                failures.append(error)

        try:
            helpers = [
                self._pool.submit(copy_context().run, work) for _ in range(n_helpers)
            ]
            copy_context().run(work)
            for helper in helpers:
                helper.result()
        except BaseException as error:  # Ctrl-C while waiting.
            failures.insert(0, error)
        if failures:
            self.close()  # No helper may outlive the arrays that it writes to.
            raise failures[0]
        return results

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None


@contextmanager
def team_of(n_threads: int) -> Iterator[Team]:
    """A team, with BLAS held to one thread so that the two do not compete."""
    team = Team(n_threads)
    with serial_blas.held():
        try:
            yield team
        finally:
            team.close()


def call_aside(function: Callable[..., _R], *arguments: Any) -> _R:
    """Make one long call that has no checkpoints, such as LAPACK's, on a thread of its own.

    If the caller must stop, that thread is left to finish, so nothing else may use the arrays.
    """
    pool = ThreadPoolExecutor(1, "ksparse")
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
        checkpoint()
    return future.result()


def _run_alone(function: Callable[[Any, _T], _R], shared: Any, task: _T) -> _R | None:
    try:
        with serial_blas.held():
            return function(shared, task)
    except _Cancelled:  # Nobody waits for it, and Dask would log a failure.
        return None


def map_tasks(
    function: Callable[[Any, _T], _R],
    shared: Any,
    tasks: Sequence[_T],
    n_threads: int,
    progress: Progress | None = None,
    size_of: Callable[[_T], int] | None = None,
    stay_here: bool = False,
) -> list[_R]:
    """`function(shared, task)` for each of some independent, coarse tasks.

    `function` is a module-level function, everything is picklable, and results
    come back by value, so that within `parallel` the tasks run on a cluster,
    unless they must `stay_here`.
    A task advances `progress` by its `size_of`, or else by 1.
    """

    def finished(task: _T) -> None:
        if progress:
            progress.advance(size_of(task) if size_of else 1)

    if on_cluster() and len(tasks) > 1 and not stay_here:
        return map_on_cluster(partial(_run_alone, function), shared, tasks, finished)

    def run(task: _T) -> _R:
        result = function(shared, task)
        finished(task)
        return result

    with team_of(n_threads) as team:
        return team.map(run, tasks)


def slices(length: int, size: int) -> list[slice]:
    """`range(length)` in runs of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
