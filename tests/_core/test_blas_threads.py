import os
import threading
from types import SimpleNamespace

import pytest
from support import run_python

from ksparse._core import blas_threads, threads

# Each runs in a new interpreter, with no limit around it to hide what it leaves behind.
START = """
    import threading, ksparse
    from concurrent.futures import ThreadPoolExecutor
    from threadpoolctl import threadpool_info, threadpool_limits
    from ksparse._core.threads import team_of
    def limits():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
    other, usual = ThreadPoolExecutor(1), limits()
"""
pytestmark = pytest.mark.skipif(os.cpu_count() < 2, reason="BLAS has one thread anyway")


def run(code):
    return run_python(START + code, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"})


def test_the_first_of_two_overlapping_fits_may_end_first():
    code = """
    first, second = team_of(2), team_of(2)
    first.__enter__()
    other.submit(second.__enter__).result()
    first.__exit__(None, None, None)
    print(other.submit(limits).result())
    other.submit(second.__exit__, None, None, None).result()
    print(limits() == usual)
    """
    assert run(code).split() == ["{1}", "True"]


def test_other_threads_can_set_limits_after_a_fit():
    code = """
    ksparse.SVC().fit([[0], [1]], [0, 1])
    def limited():
        with threadpool_limits(1):
            return limits()
    print(other.submit(limited).result())
    """
    assert run(code) == "{1}"


def test_the_users_own_limit_outlasts_a_fit_in_any_thread():
    code = """
    with threadpool_limits(1):
        other.submit(ksparse.SVC().fit, [[0], [1]], [0, 1]).result()
        ksparse.SVC().fit([[0], [1]], [0, 1])
        print(limits())
    print(limits() == usual)
    """
    assert run(code).split() == ["{1}", "True"]


class PerThread(threading.local):
    """A library like MKL."""

    num_threads = 4

    def set_num_threads(self, n_threads):
        self.num_threads = n_threads


def test_a_limit_for_each_thread_reaches_the_helpers(monkeypatch):
    library, both = PerThread(), threading.Barrier(2)
    mock = SimpleNamespace(
        lib_controllers=[library], select=blas_threads._controller().select
    )
    monkeypatch.setattr(blas_threads, "_controller", lambda: mock)
    monkeypatch.setattr(threads, "serial_blas", blas_threads._SerialBlas())

    def limit(_):
        both.wait(30)
        return library.num_threads

    with threads.team_of(2) as team:
        assert team.map(limit, range(2)) == [1, 1]
    assert library.num_threads == 4
