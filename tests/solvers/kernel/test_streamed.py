"""The streamed solver, through the models, on sizes that would otherwise be stored."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from stream_oracle import always_stream, least, recomputed

import ksparse as ks
from ksparse import kernels
from ksparse._core import blocks
from ksparse.solvers.kernel import stream, streamed
from ksparse.solvers.kernel.terms import _balancing_factors

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 4)) * (rng.random((500, 4)) < 0.8)
T = np.sin(X[:, 0] * X[:, 1]) + X[:, 2] / 2 + rng.normal(size=500) / 3
WEIGHTS = rng.integers(4, size=500).astype(float)
TARGETS = np.c_[T, X[:, 3] ** 2]
THREE = np.array(["low", "mid", "top"])[np.digitize(T, [-0.5, 0.4])]
SEVEN = T.argsort().argsort() * 7 // 500
RBF = {"kernel": "rbf", "gamma": 0.3}
CASES = {
    "ridge": (ks.KernelRidge(0.1, **RBF), T),
    "ridge of two": (
        ks.KernelRidge([0.1, 2], fit_intercept=True, **RBF),
        TARGETS + 100,
    ),
    "ridge of seven": (ks.KernelRidge(**RBF), np.sin(np.outer(T, range(7)))),
    "logistic": (ks.KernelLogisticRegression(C=10), T > 0.5),
    "logistic through 0": (ks.KernelLogisticRegression(fit_intercept=False), T > 0.5),
    "softmax": (ks.KernelLogisticRegression(C=10), THREE),
    "softmax of seven": (ks.KernelLogisticRegression(), SEVEN),
    "SVC": (ks.SVC(C=3, class_weight={True: 2}), T > 0.5),
    "pairs": (ks.SVC(), THREE),
    "against the rest": (ks.SVC(multi_class="ovr"), SEVEN),
    "labels": (ks.SVC(), 1 * (np.c_[TARGETS, 0 * T] > 0.5)),
    "SVR": (ks.SVR(epsilon=20, C=300), 100 * T + 1e4),
    "SVR without a tube": (ks.SVR(epsilon=0), T),
    "one class": (ks.OneClassSVM(nu=0.2), T),
}


@pytest.fixture(autouse=True)
def streaming(monkeypatch):
    always_stream(monkeypatch)
    monkeypatch.setattr(stream, "_NANOSECONDS_A_BLOCK", 1)  # Several blocks.


def check_bracket(model, X, y, weights, share):
    best = least(model, X, y, weights)
    slack = 1e-7 * abs(best)
    scale = abs(best)
    if isinstance(model, ks.OneClassSVM):  # Its goal is a share of the scores' spread.
        scores = model.decision_function(X)
        scale = max(scale, weights @ (model.nu * scores - np.minimum(scores, 0)))
    assert model.objective_ == pytest.approx(recomputed(model, X, y, weights), 1e-8)
    assert (
        model.objective_ - model.dual_gap_ - slack <= best <= model.objective_ + slack
    )
    assert model.dual_gap_ <= share * scale


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_gap_brackets_the_minimum_of_cvxpy(case, tight):
    model, y = clone(CASES[case][0]).set_params(rank=25), CASES[case][1]
    model.set_params(tol=model.tol / 1000 if tight else model.tol).fit(X, y, WEIGHTS)
    assert len(model.support_) == 25
    assert (WEIGHTS[model.support_] > 0).all()
    check_bracket(model, X, y, WEIGHTS, 2e-5 if tight else 2e-2)


@pytest.mark.parametrize("case", ["logistic", "softmax", "SVC", "SVR", "one class"])
@pytest.mark.parametrize("n_steps", [1, 3, 8])
def test_a_fit_that_is_cut_short_has_a_true_gap(case, n_steps, monkeypatch):
    monkeypatch.setattr("ksparse.models.kernel.logistic._STEPS_AS_ONE", 1)
    model, y = clone(CASES[case][0]), CASES[case][1]
    with pytest.warns(ks.ConvergenceWarning, match="max_iter"):
        model.set_params(rank=25, max_iter=n_steps, tol=1e-14).fit(X, y, WEIGHTS)
    assert np.isfinite(model.dual_gap_)
    check_bracket(model, X, y, WEIGHTS, np.inf)


@settings(max_examples=30)
@given(
    st.sampled_from(["ridge", "logistic", "softmax", "SVC", "SVR", "one class"]),
    st.sampled_from(
        [
            kernels.Gaussian(2.0),
            kernels.Polynomial(2, 1.0, 1.0),
            1e5 * kernels.Gaussian(),
        ]
    ),
    st.sampled_from([np.array, np.float32, sp.csr_matrix]),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_any_kernel_layout_and_rank(case, kernel, layout, rank, seed):
    rows = np.random.default_rng(seed).integers(500, size=150)
    model, y = clone(CASES[case][0]), CASES[case][1][rows]
    data = layout(X[rows])
    model.set_params(kernel=kernel, rank=rank, random_state=seed).fit(data, y)
    check_bracket(model, data, y, np.ones(150), 2e-2)


@pytest.mark.parametrize(
    "kernel", [kernels.Spectrum(2), lambda A, B: kernels.Spectrum(2)(A, B)]
)
def test_strings_whose_span_is_smaller_than_the_rank(kernel):
    words = ["".join(rng.choice(list("acg"), 12)) for _ in range(300)]
    y = np.array([word.count("ac") > 1 for word in words])
    model = ks.SVC(kernel=kernel, rank=50, tol=1e-5).fit(words, y)
    assert len(model.support_) == 9
    exact = ks.SVC(kernel=kernel, tol=1e-6).fit(words, y)
    assert model.objective_ == pytest.approx(exact.objective_, 1e-4)


@pytest.mark.parametrize(
    "case", ["ridge of two", "softmax", "pairs", "SVR", "one class"]
)
def test_with_every_row_as_a_centre_it_is_the_exact_model(case):
    model, y = clone(CASES[case][0]).set_params(gamma=1, tol=1e-8), CASES[case][1][:80]
    if case == "one class":  # Its `tol` is of a much smaller quantity.
        model.set_params(tol=1e-6)
    exact = clone(model).fit(X[:80], y)
    model.set_params(rank=1000).fit(X[:80], y)
    assert model.objective_ == pytest.approx(exact.objective_, 1e-6)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    expected = getattr(exact, method)(X)
    assert_allclose(getattr(model, method)(X), expected, atol=0.01 * expected.std())


@pytest.mark.parametrize("case", ["ridge of two", "softmax", "pairs"])
def test_threads_change_nothing_and_small_groups_little(case, monkeypatch):
    model, y = clone(CASES[case][0]).set_params(rank=25), CASES[case][1]
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
    assert np.array_equal(one.dual_coef_, two.dual_coef_)
    monkeypatch.setattr(streamed, "_GROUP_BYTES", 1)
    check_bracket(model.fit(X, y), X, y, np.ones(500), 2e-2)


@pytest.mark.parametrize("k", [2, None])
def test_components_are_those_of_the_features(k):
    model = ks.KernelPCA(k, rank=120, tol=1e-9, **RBF)
    found = model.fit_transform(X)
    values, V = np.linalg.eigh(model.kernel_(model.X_fit_))
    features = model.kernel_(X, model.X_fit_) @ V / np.sqrt(values)
    U, s, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    assert_allclose(model.eigenvalues_, s[:k] ** 2, 1e-6)
    signs = np.sign(U[np.abs(U).argmax(axis=0), range(120)])
    assert_allclose(found[:, :2], (U * s * signs)[:, :2], atol=1e-6)
    assert_allclose(model.transform(X), found, atol=1e-9)


@given(st.integers(2, 6), st.integers(0, 99), st.sampled_from([1, 100]))
def test_balanced_flows_keep_their_digits(k, seed, spread):
    flows = 10 ** -(spread * np.random.default_rng(seed).random((k, k)))
    np.fill_diagonal(flows, 0)
    factors = _balancing_factors(flows)
    assert factors.max() == 1
    assert_allclose(factors @ flows, factors * flows.sum(axis=1), 1e-12)


def test_lots_are_uniform_and_unrelated():
    first, second = (blocks.lots(np.arange(100_000), seed) for seed in (0, 1))
    assert np.abs(np.sort(first) - np.linspace(0, 1, 100_000)).max() < 0.006
    assert (
        np.abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max()
        < 0.01
    )
