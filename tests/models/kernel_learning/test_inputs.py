"""What all six models promise, whatever they are given."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from support import parametrize_with_checks, run_python

import ksparse
from ksparse import (
    ConvergenceWarning,
    HKLClassifier,
    HKLClassifierCV,
    HKLRegressor,
    HKLRegressorCV,
    MKLClassifier,
    MKLRegressor,
)
from ksparse.kernels import Gaussian, Linear, Sigmoid

BASES = ["polynomial", "gaussian-eigen", "hermite", "gauss-hermite", "anova", "spline"]
PAIR = [Linear(), Gaussian()]
MODELS = [
    *(HKLRegressor(basis, alpha=0.05) for basis in [*BASES, PAIR]),
    *(HKLClassifier(), HKLClassifier(PAIR)),
    *(HKLRegressorCV(alphas=3, eps=0.05), HKLClassifierCV(alphas=3, eps=0.05)),
    *(MKLClassifier(), MKLRegressor(PAIR, normalize="cosine")),
    MKLRegressor(loss="epsilon_insensitive", p=2),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
one_of_each = pytest.mark.parametrize("model", [MODELS[0], *MODELS[8:]], ids=repr)


def target(model, small):
    return np.digitize(small.t, [-1, 1]) if is_classifier(model) else small.t


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [
        *(HKLRegressor(degree=2, alpha=0.05), HKLClassifier(degree=2, alpha=0.05)),
        HKLRegressorCV(degree=2, alphas=2, eps=0.2, cv=2),
        HKLClassifierCV(degree=2, alphas=2, eps=0.2, cv=2),
        *(MKLClassifier(PAIR), MKLRegressor(PAIR)),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@every_model
def test_a_stored_model_gives_the_same_bits(model, small, tmp_path):
    frame = pd.DataFrame(small.X, columns=list("abcd"))
    model = clone(model).fit(frame, target(model, small))
    ksparse.io.save(model, tmp_path / "model")
    for twin in ksparse.io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(outputs(twin, 2 * frame), outputs(model, 2 * frame))


@every_model
def test_weights_act_as_repeated_rows(model, small):
    weights, y = np.arange(60) % 3, target(model, small)
    model, rows = clone(model).set_params(tol=1e-9), np.arange(60).repeat(weights)
    twin = clone(model)
    if hasattr(model, "cv"):
        model.cv = [(np.arange(30), np.arange(30, 60))]
        twin.cv = [(np.flatnonzero(rows < 30), np.flatnonzero(rows >= 30))]
    assert_allclose(
        outputs(model.fit(small.X, y, weights), small.X),
        outputs(twin.fit(small.X[rows], y[rows]), small.X),
        atol=1e-3,
    )


@one_of_each
def test_layouts_and_threads_do_not_matter(model, small):
    X, y = np.round(small.X * 4), target(model, small)
    expected = outputs(clone(model).set_params(n_jobs=1).fit(X, y), X)
    strided = X.repeat(2, axis=1)[:, ::2]
    strided.flags.writeable = False
    for Z in strided, sp.csc_matrix(X), np.asfortranarray(X, int):
        found = outputs(clone(model).set_params(n_jobs=3).fit(Z, y), Z)
        assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("basis", BASES)
def test_constant_and_binary_columns(basis, small):
    X = np.c_[np.full(60, 0.1), small.X[:, 0] > 0, small.X[:, 1]]
    y = X[:, 1] * X[:, 2]
    model = HKLRegressor(basis, alpha=1e-4).fit(X, y)
    assert model.score(X, y) > 0.99
    assert model.feature_importances_[0] == 0
    assert (1, 2) in [term["variables"] for term in model.terms_]


@pytest.mark.parametrize("model", [HKLRegressor(), HKLRegressor(PAIR), MKLRegressor()])
def test_nothing_to_learn_gives_the_mean(model, small):
    for X, y in (
        (small.X[:1], [3.0]),
        (small.X, np.full(60, 0.1)),
        (small.X * 0 + 2, small.t),
    ):
        assert_allclose(clone(model).fit(X, y).predict(small.X), np.mean(y), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_hkl_ignores_the_units_of_x_and_y(scale, small):
    model = HKLRegressorCV(alphas=3, eps=0.05)
    expected = model.fit(small.X, small.t).predict(small.X)
    X = (small.X + 1e6) * scale
    assert_allclose(
        model.fit(X, small.t * scale).predict(X) / scale, expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HKLRegressor("rbf"), "basis must be one of"),
        (HKLRegressor(Gaussian()), "basis must be a non-empty list"),
        (HKLRegressor(degree=0), "degree must be"),
        (HKLRegressor(alpha=0), "alpha must be"),
        (HKLRegressor(beta=0.5), "beta must be"),
        (HKLRegressor(edges=[(0, 1)]), "edges needs a list of kernels"),
        (HKLRegressor(PAIR, edges=[(0, 2)]), "a node in edges must be at most 1"),
        (HKLRegressor(PAIR, edges=[0, 1]), "pairs"),
        (HKLRegressor(PAIR, edges=[(0, 1), (1, 0)]), "cycle"),
        (HKLRegressor([Linear(), Sigmoid()]), r"basis\[1\].* is indefinite"),
        (HKLRegressorCV(alphas=[1, -1]), "alphas must be"),
        (HKLClassifierCV(cv=[([0], [1])]), "without one of the classes"),
        (MKLClassifier([]), "non-empty list"),
        (MKLClassifier(["rbf"]), r"kernels\[0\] must be a kernel object"),
        (MKLClassifier(p=0.5), "p must be"),
        (MKLClassifier(C=0), "C must be"),
        (MKLClassifier("precomputed"), "a list of matrices"),
        (MKLClassifier("precomputed", normalize="cosine"), "normalise them yourself"),
        (MKLRegressor(loss="hinge"), "loss must be one of"),
    ],
    ids=repr,
)
def test_a_bad_argument_is_named_and_leaves_no_trace(model, message, small):
    with pytest.raises(ValueError, match=message):
        model.fit(small.X, small.y)
    assert not model.__sklearn_is_fitted__()


def test_precomputed_matrices_must_agree(small):
    K, model = small.X @ small.X.T, MKLClassifier("precomputed")
    with pytest.raises(ValueError, match="differ in shape"):
        model.fit([K, K[1:, 1:]], small.y)
    with pytest.raises(ValueError, match=r"X\[1\] must be a symmetric"):
        model.fit([K, np.triu(K)], small.y)
    for wrong in [K], [K[:, 1:]] * 2:
        with pytest.raises(ValueError, match="2 matrices with a column for each of 60"):
            model.fit([K, K], small.y).predict(wrong)


@one_of_each
def test_running_out_of_time_warns_and_leaves_a_model(model, small):
    model = clone(model).set_params(max_time=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(small.X, target(model, small))
    assert np.isfinite(outputs(model, small.X)).all()


@pytest.mark.parametrize(
    "model", [m for m in MODELS if hasattr(m, "warm_start")], ids=repr
)
def test_a_warm_start_reaches_the_same_optimum_on_other_data(model, small):
    y = target(model, small)
    cold = clone(model).fit(small.X[10:, :3], y[10:] > 0)
    warm = clone(model).set_params(warm_start=True).fit(small.X, y)
    for _ in range(2):
        warm.fit(small.X[10:, :3], y[10:] > 0)
        assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-3)


def test_a_warm_start_saves_steps(small):
    model = MKLRegressor(C=10, warm_start=True)
    assert (
        model.fit(small.X, small.t).n_iter_ > model.fit(small.X, small.t).n_iter_ == 1
    )


def test_verbose_reports_progress(small, capsys):
    for model in (
        HKLRegressorCV(alphas=2, eps=0.1, verbose=True),
        MKLRegressor(verbose=True),
    ):
        model.fit(small.X, small.t)
        assert type(model).__name__ in capsys.readouterr().err


def test_ctrl_c_stops_a_fit_and_leaves_the_model_unfitted():
    printed = run_python("""
        import os, signal, threading
        import numpy as np
        from ksparse import HKLRegressorCV, MKLClassifier
        X = np.random.default_rng(0).normal(size=(20_000, 100))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for model in HKLRegressorCV(), MKLClassifier(cache_size=50):
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, np.arange(len(X)) % 2)
            except KeyboardInterrupt:
                print(model.__sklearn_is_fitted__())
    """)
    assert printed.split() == ["False", "False"]
