"""Hold BLAS to one thread while ours work, and leave the user's own limits as they were."""

import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import scipy.linalg  # noqa: F401  Loads SciPy's BLAS before threadpoolctl looks.
from threadpoolctl import ThreadpoolController

_Limits: TypeAlias = list[tuple[Any, int]]


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _apply(limits: Iterable[tuple[Any, int]]) -> _Limits:
    """Set each library's limit. Returns the former limits of those that changed."""
    former = []
    for library, n_threads in limits:
        if (before := library.num_threads) == n_threads:
            continue
        # The thread that sets a limit owns it until it leaves a `limit` block, and while it
        # does, threadpoolctl ignores the others. This block sets nothing, and only lets go.
        with _controller().select(user_api="none").limit():
            library.set_num_threads(n_threads)
        if library.num_threads != before:
            former.append((library, before))
    return former


def _is_per_thread(library: Any) -> bool:
    """So it is with MKL and with OpenMP, depending on threadpoolctl's version."""
    with ThreadPoolExecutor(1) as other:
        usual = other.submit(lambda: library.num_threads).result()
        former = _apply([(library, 2 if usual == 1 else 1)])
        seen = other.submit(lambda: library.num_threads).result()
        ignored = not former and library.num_threads == usual
        _apply(former)
    return seen == usual and not ignored


class _SerialBlas:
    """A process's limits are held until the last user leaves; a thread's until it does."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users: list[int] = []
        self._former: _Limits = []
        self._per_thread: dict[Any, bool] = {}

    def _to_one(self, per_thread: bool) -> _Limits:
        kinds = self._per_thread.items()
        return _apply((library, 1) for library, kind in kinds if kind == per_thread)

    def limit_this_thread(self) -> _Limits:
        """For a thread that works within another's `held` block."""
        return self._to_one(per_thread=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._per_thread:
                libraries = _controller().lib_controllers
                self._per_thread = {each: _is_per_thread(each) for each in libraries}
            if not self._users:
                self._former = self._to_one(per_thread=False)
            self._users.append(threading.get_ident())
        own: _Limits = []
        try:
            own = self.limit_this_thread()
            yield
        finally:
            with self._lock:
                self._users.remove(threading.get_ident())
                self._restore_if_unused()
            _apply(own)

    def _restore_if_unused(self) -> None:
        if not self._users:
            _apply(self._former)
            self._former = []

    def before_fork(self) -> None:
        """A child must not inherit the locks that threadpoolctl and BLAS take to set a limit."""
        self._lock.acquire()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork(self) -> None:
        """Forget the other threads, which do not exist in the child."""
        self._lock = threading.RLock()
        self._users = [user for user in self._users if user == threading.get_ident()]
        self._restore_if_unused()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=serial_blas.before_fork,
        after_in_parent=serial_blas.after_fork_in_parent,
        after_in_child=serial_blas.after_fork,
    )
