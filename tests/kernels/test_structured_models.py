"""Kernel models on histograms and on lists of sets, strings and graphs."""

import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from support import run_python
from svm_oracle import assert_optimal

from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM, io, kernels as k

N = 36
Y = np.arange(N) % 2


def samples(kind):
    rng = np.random.default_rng(0)

    def one(y):
        n = rng.integers(4, 9)
        A = np.triu(rng.random((n, n)) < 0.4 + 0.3 * y, 1)
        A = A | A.T
        return {
            "histograms": rng.poisson([1 + y, 2, 0.1, 2 - y], 4) + rng.random(4) / 9,
            "sets": np.c_[rng.normal(y, size=(n, 2)), rng.integers(3, size=n)],
            "strings": "".join(rng.choice(list("aé😀"[: 2 + y]), 2 * n)),
            "tokens": rng.integers(2 + y, size=2 * n),
            "graphs": k.Graph(A, rng.choice(["C", "N"], n)),
            "networks": nx.Graph(A),
            "regions": k.Graph(
                A, rng.random((n, 3)), rng.random(n), [*map(np.flatnonzero, A)]
            ),
        }[kind.removeprefix("sparse ")]

    X = [one(y) for y in Y]
    return sp.csr_matrix(X) if kind.startswith("sparse") else X


CASES = [
    (k.Intersection(), "sparse histograms"),
    (k.ChiSquare("scale"), "histograms"),
    (k.ANOVA() / 16, "histograms"),
    (k.PyramidMatch(shifts=2), "sets"),
    (k.SpatialPyramid().normalized() * k.PyramidMatch(3), "sets"),
    (k.Spectrum().normalized() + k.Mismatch(6, 2).normalized(), "strings"),
    (k.Subsequence(5, 1e-6).normalized(), "tokens"),
    (k.Walk(60).normalized(), "graphs"),
    (k.Walk(None, 0.02).normalized(), "graphs"),
    (k.TreeWalk(2, 3).normalized(), "networks"),
    (k.TreeWalk(2, node_kernel=k.ChiSquare("scale")).normalized(), "regions"),
]
each_kernel = pytest.mark.parametrize(
    ("kernel", "kind"), CASES, ids=[repr(c[0]) for c in CASES]
)


@each_kernel
def test_gram_matrices_are_semi_definite(kernel, kind):
    values = np.linalg.eigvalsh(kernel(samples(kind)))
    assert values[0] >= -1e-12 * values[-1] and values[-1] > 0


@each_kernel
def test_every_svm_is_optimal_and_predicts_with_the_training_kernel(kernel, kind):
    X = samples(kind)
    K = kernel(X)
    for model in (SVC(kernel=kernel), SVR(kernel=kernel)):
        assert_optimal(model.fit(X, Y), K, Y, rtol=1e-5)
    for model in (SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()):
        model.set_params(kernel=kernel).fit(X, Y)
        values = getattr(model, "decision_function", model.predict)(X[:3])
        expected = model.dual_coef_ @ K[model.support_, :3] + model.intercept_
        assert_allclose(values, expected[0], atol=1e-9)


@each_kernel
def test_weights_act_as_repeated_samples(kernel, kind):
    X, weights = samples(kind), np.arange(N) % 3
    rows = np.repeat(np.arange(N), weights)
    repeated = X[rows] if sp.issparse(X) else [X[i] for i in rows]
    model = SVR(kernel=kernel, tol=1e-8)
    expected = model.fit(repeated, Y[rows]).predict(X)
    assert_allclose(model.fit(X, Y, weights).predict(X), expected, atol=1e-5)


@each_kernel
def test_fitted_models_are_stored_exactly(kernel, kind, tmp_path):
    X = samples(kind)
    model = SVC(kernel=kernel, probability=True).fit(X, np.arange(N) % 3)
    io.save(model, tmp_path / "model")
    for twin in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_a_model_does_not_share_the_callers_arrays():
    X = samples("sets")
    model = SVC(kernel=k.PyramidMatch()).fit(X, Y)
    before = model.decision_function(samples("sets"))
    for points in X:
        points[:] = 0
    assert_array_equal(model.decision_function(samples("sets")), before)


def test_a_search_reaches_the_node_kernel():
    model = SVC(kernel=k.Walk(1, node_kernel=k.Gaussian()).normalized())
    grid = {"kernel__kernel__node_kernel__gamma": [1e6, 1e-3]}
    X = [
        k.Graph(g.adjacency, g.labels + 30 * y)
        for g, y in zip(samples("regions"), Y, strict=True)
    ]
    search = GridSearchCV(model, grid, cv=2).fit(X, Y)
    assert search.best_estimator_.kernel_.kernel.node_kernel.gamma == 1e-3


def test_ctrl_c_stops_even_one_long_pair():
    printed = run_python("""
        import os, signal, threading, time
        import numpy as np
        from ksparse.kernels import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        text = "".join(map(chr, np.random.default_rng(0).integers(999, size=40_000)))
        for kernel, sample in [
            (Subsequence(), text),
            (Mismatch(30, 4), 9 * text),
            (Walk(10**9), np.eye(9)),
            (TreeWalk(9, 4), np.ones((30, 30))),
        ]:
            start = time.process_time()
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                kernel([sample] * 2)
            except KeyboardInterrupt:
                print(time.process_time() - start < 2.4)
    """)
    assert printed.split() == ["True"] * 4
