"""Dask arrays on a loopback cluster, whose workers each have less memory than the data."""

import os
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from loopback import ignore_leftovers, loopback_client
from numpy.testing import assert_allclose
from sklearn.base import clone
from stream_oracle import always_stream
from support import blobs

import ksparse as ks
from ksparse._core import dask_blocks

X, y, T = blobs(1500, 3)
NAMES, WEIGHTS = np.array(["a", "b", "c"])[y], np.arange(1500.0) % 3
CHUNKS = (400, 0, 1, 799, 300), (2, 3)
WORKER_BYTES = 600e6
pytestmark = ignore_leftovers


@pytest.fixture(scope="module")
def client():
    # A sanitiser's own memory would pass any such limit.
    limit = 0 if "ASAN_OPTIONS" in os.environ else WORKER_BYTES
    with loopback_client(memory_limit=limit) as client:
        yield client


CASES = {
    "ridge": (
        ks.KernelRidge(kernel="rbf", fit_intercept=True, tol=1e-10),
        np.c_[T, T**2],
        "predict",
    ),
    "softmax": (ks.KernelLogisticRegression(tol=1e-10), NAMES, "predict_proba"),
    "SVC": (ks.SVC(class_weight="balanced"), NAMES, "predict"),
    "Platt": (ks.SVC(probability=True), y > 0, "predict_proba"),
    "SVR": (ks.SVR(), T, "predict"),
    "one class": (ks.OneClassSVM(), None, "score_samples"),
    "PCA": (ks.KernelPCA(2, kernel="rbf"), None, "transform"),
    "search": (ks.KernelRidgeCV([0.1, 99], kernel="rbf", cv=2), T, "predict"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_results_are_those_of_one_machine(client, case, monkeypatch):
    always_stream(monkeypatch)
    (model, target, method), remote = CASES[case], da.from_array(X, CHUNKS)
    model, weights = (
        clone(model).set_params(rank=20),
        () if case == "PCA" else (WEIGHTS,),
    )
    expected = getattr(clone(model).fit(X, target, *weights), method)(X)
    with ks.parallel(client):
        given = (
            target if target is None or case == "SVR" else da.from_array(target, 333)
        )
        found = getattr(model.fit(remote, given, *weights), method)(remote)
    assert isinstance(found, da.Array)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "U":
        assert np.array_equal(found.compute(), expected)
    else:
        assert_allclose(found.compute(), expected, atol=2e-3 * expected.std())


@pytest.mark.parametrize(
    "model",
    [
        ks.Lasso(0.05),
        ks.ElasticNet(0.05, standardize=True),
        ks.Lasso(0.01, fit_intercept=False),
    ],
    ids=repr,
)
@pytest.mark.parametrize("target", [T, np.c_[T, X[:, 0] + 1e4]], ids=np.ndim)
def test_a_tall_lasso_goes_through_its_gram_matrix(client, model, target):
    raw = np.c_[X * [1, 1e3, 1, 1, 1] + [0, 0, 1e3, 0, 0], np.full(1500, 0.1), X[:, 3]]
    model, remote = clone(model).set_params(tol=1e-10), da.from_array(raw, 400)
    expected = clone(model).fit(raw, target, WEIGHTS)
    with ks.parallel(client):
        found = model.fit(remote, target, WEIGHTS).predict(remote)
        assert model.score(remote, target) == pytest.approx(expected.score(raw, target))
    assert_allclose(model.objective_, expected.objective_, 1e-7)
    assert_allclose(found.compute(), expected.predict(raw), atol=1e-3)


def test_a_path_and_blocks_of_unknown_size(client):
    remote, kept = da.from_array(X, 400), X[:, 0] > 0
    with ks.parallel(client):
        found = ks.lasso_path(remote[remote[:, 0] > 0], T[kept], alphas=5, tol=1e-12)
    for ours, local in zip(
        found[:2], ks.lasso_path(X[kept], T[kept], alphas=5, tol=1e-12), strict=False
    ):
        assert_allclose(ours, local, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (ks.SVR(rank=5), (np.where(X > 4, np.nan, X), T), "X contains NaN"),
        (ks.SVR(rank=5), (X, T[1:]), "1500 samples but y has 1499"),
        (ks.SVR(rank=5), (X, None), "requires y"),
        (ks.SVR(rank=5), (T, T), "2-D"),
        (ks.SVC(rank=5), (X, T), "continuous"),
        (ks.KernelRidge(0, rank=5), (X, T), "alpha must be positive"),
        (ks.SVCCV(cv=[(y > 0, y < 1)], rank=5), (X, y), "number of folds"),
        (ks.Lasso(), (X, np.where(T > 0, np.inf, 0)), "y contains infinity"),
    ],
)
def test_bad_input_is_named(client, model, data, cause):
    with ks.parallel(client), pytest.raises(ValueError, match=cause):
        model.fit(da.from_array(data[0], 500), data[1])


def test_the_data_may_exceed_a_worker_and_one_may_be_lost(
    client, tmp_path, monkeypatch
):
    n_blocks, height, width, marker = 40, 10_000, 200, str(tmp_path / "lost")
    assert 8 * n_blocks * height * width > WORKER_BYTES

    def make(block_id=None):
        reads = vars(os).setdefault("reads", [])
        reads.append(block_id)
        if len(reads) == 70 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return np.random.default_rng(block_id[0]).random((height, width))

    remote = da.map_blocks(
        make, chunks=((height,) * n_blocks, (width,)), meta=np.empty((0, 0))
    )
    received, computed = [], dask_blocks._computed

    def measured(tasks):
        found = computed(tasks)
        received.append(len(pickle.dumps(found)))
        return found

    monkeypatch.setattr(dask_blocks, "_computed", measured)
    model = ks.KernelRidge(kernel="rbf", gamma=0.01, rank=20, tol=1e-7)
    with ks.parallel(client):
        model.fit(remote, remote[:, :9].sum(axis=1))
    assert Path(marker).exists()
    assert sum(received) < 0.05 * remote.nbytes
    assert received[-1] < 2000  # A pass returns a few vectors as long as the rank.
    blocks = (np.random.default_rng(k).random((height, width)) for k in range(n_blocks))
    mapped = np.memmap(tmp_path / "X", float, "w+", shape=remote.shape)
    for k, block in enumerate(blocks):
        mapped[k * height : (k + 1) * height] = block
    always_stream(monkeypatch)
    local = clone(model).fit(mapped, mapped[:, :9].sum(axis=1))
    (tmp_path / "X").unlink()
    assert np.array_equal(model.support_, local.support_)
    assert_allclose(model.predict(mapped[:99]), local.predict(mapped[:99]), 1e-4)
