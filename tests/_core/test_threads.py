"""Ctrl-C, fork, fits from several threads, and memory."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, run_python
from threadpoolctl import threadpool_info, threadpool_limits

from ksparse import SVC
from ksparse._core.deadline import Deadline, abandoned_at
from ksparse._core.machine import thread_count
from ksparse._core.threads import call_aside, checkpoint, map_tasks
from ksparse.solvers.svm import sweep

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")

# Each would run for many seconds.
LONG_CALLS = [
    "lars_path(Z.reshape(1000, -1).cumsum(1).repeat(9, 1), Z[:1000, 0], ridge=1e-3)",
    "lasso_path(W, Z[:2500, 0], eps=1e-6, tol=1e-12)",
    "LassoCV(eps=1e-6, tol=1e-12).fit(W[:1500], Z[:1500, 0])",
    "GreedyRegressor(2500).fit(W, Z[:2500, 0])",
    "LogisticRegressionCV(l1_ratios=[1]).fit(Z.reshape(2000, -1), r.integers(20, size=2000))",
    "sparse_encode(Z.reshape(-1, 200), r.normal(size=(2000, 200)), alpha=0.01)",
    "GroupLassoCV(5, eps=1e-6, tol=1e-12).fit(W[:1500], Z[:1500, 0])",
    "PenalizedClassifier('hinge', alpha=1e-5, tol=0).fit(Z, Z[:, :9].argmax(1))",
    "SVC(C=100, solver='simplesvm').fit(Z, r.integers(2, size=len(Z)))",
    "svm_path(Z[:5000], r.integers(2, size=5000))",
    "SVCCV().fit(Z[:4000], r.integers(2, size=4000))",
    "GraphicalLasso(0.001).fit(Z.reshape(-1, 1500))",
    "SVC(C=100).fit(Z, r.integers(2, size=len(Z)))",
    "SVC(C=100, n_jobs=1).fit(Z, r.integers(2, size=len(Z)))",
    "SVC(C=100, probability=True).fit(Z, r.integers(3, size=len(Z)))",
    "SVC(C=1e9, kernel='linear', solver='smo', max_iter=10**12).fit(Z[:200, 1:], Z[:200, 0] > 0)",
]


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_within_a_second_and_leaves_no_thread(call):
    printed = run_python(f"""
        import os, signal, threading, time
        import numpy as np
        from ksparse import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        r = np.random.default_rng(0)
        Z = r.normal(size=(40000, 30))
        W = r.normal(size=(2500, 6000)) if "W" in {call!r} else None
        # On a busy machine, only the processor's time is ours to answer for.
        sent, clocks = [], lambda: np.array([time.monotonic(), time.process_time()])
        def interrupt():
            sent.append(clocks())
            os.kill(os.getpid(), signal.SIGINT)
        timer = threading.Timer(0.7, interrupt)
        timer.start()
        try:
            {call}
        except KeyboardInterrupt:
            timer.join()
            print(min(clocks() - sent[0]) < 1, threading.active_count())
    """)
    assert printed == "True 1"


def test_fits_from_two_threads_equal_a_lone_fit_and_release_blas():
    X, y, _ = blobs(300, 3)

    def probabilities(_):
        return SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)

    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(probabilities, range(8)))
        assert threadpool_info() == before
    for result in results:
        assert_array_equal(result, probabilities(0))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_thread_count_changes_nothing_beyond_the_tolerance(n_classes):
    X, y, _ = blobs(5000, n_classes, 60, spread=0.2)
    one, many = (SVC(n_jobs=n, decision_function_shape="ovo").fit(X, y) for n in (1, 7))
    assert_allclose(
        many.decision_function(X[:500]), one.decision_function(X[:500]), atol=5e-3
    )
    assert SVC(n_jobs=7).fit(X, y).objective_ == many.objective_


@linux_only
def test_a_child_fits_after_fork_even_during_another_fit():
    printed = run_python("""
        import os, threading
        from ksparse import SVC, datasets
        X, y = datasets.load_digits()
        fit = lambda: SVC(n_jobs=2).fit(X, y).objective_
        expected = fit()
        other = threading.Thread(target=lambda: [fit() for _ in range(5)])
        other.start()
        if os.fork() == 0:
            os._exit(fit() != expected)
        print(os.wait()[1])
    """)
    assert printed == "0"


def fail_or_wait(poll, task):
    if task == 1:
        raise KeyError(task)
    while True:
        poll()


@pytest.mark.parametrize("poll", [checkpoint, lambda: Deadline().passed])
def test_one_failing_task_stops_the_others(poll):
    with pytest.raises(KeyError):
        map_tasks(fail_or_wait, poll, range(5), 3)


def test_omp_num_threads_limits_only_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [thread_count(n) for n in (None, -1, -5, 3)] == [1, 1, 1, 3]


RESIDENT = """
        import re
        import numpy as np
        from ksparse import *
        r = np.random.default_rng(0)
        def megabytes(field):
            status = open("/proc/self/status").read()
            return int(re.search(field + r":\\s*(\\d+)", status)[1]) / 1024
"""


@linux_only
def test_repeated_fits_do_not_leak():
    growth = run_python(
        RESIDENT
        + """
        X, y = r.normal(size=(300, 50)), r.normal(size=300)
        for n_fits in (30, 300):
            before = megabytes("VmRSS")
            for _ in range(n_fits):
                SVR().fit(X, y).predict(X)
        print(megabytes("VmRSS") - before)
    """
    )
    assert float(growth) < 5


@linux_only
def test_memory_stays_within_the_cache():
    growth = run_python(
        RESIDENT
        + """
        X, y = r.normal(size=(10000, 100)), r.integers(2, size=10000)
        before = megabytes("VmHWM")
        SVC(cache_size=20, n_jobs=2).fit(X, y).predict(X)
        print(megabytes("VmHWM") - before)
    """
    )
    assert float(growth) < 20 + 45  # The Gram matrix would take 400.


def test_a_call_aside_gives_its_result_or_its_error_and_can_be_left():
    assert call_aside(divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        call_aside(divmod, 7, 0)
    release, reached = threading.Event(), []
    with abandoned_at(Deadline(0)):
        reached.append(call_aside(release.wait))
    release.set()
    assert not reached


def test_two_threads_that_fill_a_cache_at_once_get_one_array(monkeypatch):
    block, both = sweep.ResidentBlock(np.eye(3), np.arange(3)), threading.Barrier(2)
    monkeypatch.setattr(sweep, "checkpoint", lambda: both.wait(10))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(block.rows, [True, True])
    assert first is second is block.rows(True)
