import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import get_task_stream
from loopback import ignore_leftovers, loopback_client
from numpy.testing import assert_allclose
from support import blobs

import ksparse
from ksparse._core.cluster import Parcel
from ksparse._core.threads import checkpoint, map_tasks

X, y, t = blobs(600, 4)
pytestmark = ignore_leftovers


@pytest.fixture(scope="module")
def client():
    with loopback_client() as client:
        yield client


JOBS = {
    "class pairs": lambda: ksparse.SVC(probability=True, verbose=True).fit(X, y).probA_,
    "grid points": lambda: (
        ksparse.SVCCV(2, 2, 3, tol=1e-6).fit(X, y > 1).cv_results_["mean_test_score"]
    ),
    "folds": lambda: ksparse.LassoCV().fit(X, t).mse_path_,
    "gram blocks": lambda: ksparse.kernels.Gaussian()(X),
    "signals": lambda: ksparse.sparse_encode(X, X[:300], alpha=0.1),
    "predictions": lambda: ksparse.SVR().fit(X, t).predict(np.tile(X, (9, 1))),
}


@pytest.mark.parametrize("name", JOBS)
def test_tasks_run_on_the_workers_with_the_same_results(client, name):
    with get_task_stream(client) as stream, ksparse.parallel(client):
        result = JOBS[name]()
    assert len(stream.data) > 1
    assert_allclose(result, JOBS[name](), atol=1e-10)


@pytest.mark.parametrize("order", "CF")
def test_arrays_arrive_aligned_and_in_their_order(client, order):
    def describe(data, _):
        return data[1].flags.aligned, data[1].strides, data[1].tolist()

    # Each label puts the array at another offset of the message.
    for label in ("a", "ab", "abc"):
        data = label, np.array(X, order=order)
        with ksparse.parallel(client):
            assert map_tasks(describe, data, range(2), 1) == [describe(data, 0)] * 2


def test_errors_and_warnings_come_home(client):
    with ksparse.parallel(client):
        with pytest.raises(ValueError, match="infeasible"):
            ksparse.NuSVC(nu=1).fit(X[1:], y[1:])
        with pytest.warns(ksparse.ConvergenceWarning) as caught:
            ksparse.SVCCV([1], [1], max_iter=1).fit(X, y)
    assert str(caught[0].message).startswith("A fold")
    with (
        pytest.raises(ValueError, match="client must be"),
        ksparse.parallel("tcp://nowhere"),
    ):
        pass


def test_the_data_is_sent_once(client, tmp_path):
    log = tmp_path / "log"

    class Tracked:
        def __reduce__(self, home=os.getpid()):  # noqa: B008
            with log.open("a") as file:
                print(os.getpid() == home, file=file)
            return str, ("data",)

    with ksparse.parallel(client):
        assert map_tasks(lambda data, k: (data, k), Tracked(), range(20), 1) == [
            ("data", k) for k in range(20)
        ]
    assert Counter(log.read_text().split())["True"] <= 2  # Dask may try two picklers.


def test_a_worker_may_stop_midway(client, tmp_path, monkeypatch):
    home, marker = os.getpid(), str(tmp_path / "stopped")

    # The workers must compute the kernel, which so small a fit would rather store.
    monkeypatch.setattr("ksparse.models.svm.base.repays_storing", lambda *_: False)

    def kernel(A, B):
        time.sleep(0.01)
        if (
            os.getpid() != home
            and not Path(marker).exists()
            and len(calls := vars(os).setdefault("calls", [])) < 9
        ):
            calls.append(1)
            if len(calls) == 9:
                Path(marker).touch()
                os._exit(1)
        return (A @ B.T + 1) ** 2

    with ksparse.parallel(client):
        model = ksparse.SVC(kernel=kernel).fit(X[:200], y[:200])
    assert Path(marker).exists()
    assert_allclose(
        model.dual_coef_, ksparse.SVC(kernel=kernel).fit(X[:200], y[:200]).dual_coef_
    )


def test_a_parcel_counts_what_it_holds():
    assert 8e6 < sizeof(Parcel({"data": (np.zeros(10**6), "label")})) < 8.01e6


def test_the_only_copy_of_the_data_may_be_lost(tmp_path):
    def task(marker, k):
        if k == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return k

    with loopback_client(n_workers=1) as client, ksparse.parallel(client):
        assert map_tasks(task, tmp_path / "stopped", range(5), 1) == list(range(5))
        with pytest.raises(RuntimeError, match="lost 3 times in a row"):
            map_tasks(lambda *_: os._exit(1), None, range(2), 1)


def test_an_adaptive_cluster_is_waited_for(monkeypatch):
    monkeypatch.setattr("ksparse._core.cluster._SECONDS_OF_SILENT_WAIT", 0.01)
    with loopback_client(n_workers=0) as client, ksparse.parallel(client):
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with pytest.warns(UserWarning, match="no worker yet"):
            assert map_tasks(lambda a, b: a + b, 1, range(2), 1) == [1, 2]


def test_the_workers_stop_with_the_caller(client):
    def task(_, k):
        end = time.monotonic() + 100 * k
        while time.monotonic() < end:
            checkpoint()
            time.sleep(0.01)
        time.sleep(0.5)  # The other has begun by now.

    class Interrupting:
        def advance(self, _):
            raise KeyboardInterrupt

    with ksparse.parallel(client), pytest.raises(KeyboardInterrupt):
        map_tasks(task, None, range(2), 1, Interrupting())
    for worker in client.nthreads():
        assert client.submit(int, workers=worker, pure=False).result(timeout=30) == 0
