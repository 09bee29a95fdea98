import tracemalloc
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.svm import SVC
from support import blobs

from ksparse import GroupLasso, MKLClassifier, MKLRegressor, mkl_path
from ksparse.kernels import Gaussian, Linear, Polynomial, Sigmoid

LOSSES = ["hinge", "square", "epsilon_insensitive"]
KERNELS = [
    *(Gaussian(0.5).on(j) for j in range(4)),
    *(Linear().on([0, 4]), Polynomial(2, 1.0, 1.0), Gaussian(0.01)),
]


def model_for(loss, *arguments, **options):
    if loss == "hinge":
        return MKLClassifier(*arguments, **options)
    return MKLRegressor(*arguments, loss=loss, **options)


def optimum(matrices, y, weights, loss, C, p):
    """The primal on explicit features: its value, and each kernel's norm."""
    factors = []
    for K in matrices:
        values, vectors = np.linalg.eigh(K)
        factors.append(vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10]))
    pairs = list(combinations(np.unique(y), 2)) if loss == "hinge" else [None]
    W = [cp.Variable((F.shape[1], len(pairs))) for F in factors]
    scores, total = sum(F @ w for F, w in zip(factors, W, strict=True)), 0
    for k, pair in enumerate(pairs):
        f = scores[:, k] + cp.Variable()
        if loss == "hinge":
            signs = np.where(y == pair[0], 1, -1)
            total += (weights * np.isin(y, pair)) @ cp.pos(1 - cp.multiply(signs, f))
        elif loss == "square":
            total += weights @ (y - f) ** 2 / 2
        else:
            total += weights @ cp.pos(cp.abs(y - f) - 0.1)
    norms = cp.hstack([cp.norm(w, "fro") for w in W])
    penalty = cp.sum(norms) if p == 1 else cp.pnorm(norms, 2 / (1 + 1 / p))
    problem = cp.Problem(cp.Minimize(penalty**2 / 2 + C * total))
    problem.solve(cp.CLARABEL)
    return problem.value, norms.value


@pytest.mark.parametrize("p", [1, 1.5, 4, np.inf])
@pytest.mark.parametrize(
    ("loss", "n_classes"), [*((loss, 2) for loss in LOSSES), ("hinge", 3)]
)
def test_it_equals_cvxpy(loss, n_classes, p):
    X, labels, t = blobs(36, n_classes)
    y, weights = labels if loss == "hinge" else t, 1 + np.arange(36) % 3
    X[1] = X[0]  # With another target.
    matrices = [k(X) / np.average(k.diag(X), weights=weights) for k in KERNELS]
    best, norms = optimum(matrices, y, weights, loss, 0.5, p)

    model = model_for(loss, KERNELS, 0.5, p=p, tol=1e-8).fit(X, y, weights)

    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.dual_gap_ <= 1e-8 * model.objective_
    expected = norms ** (2 / (p + 1))
    eta = model.kernel_weights_
    assert_allclose(eta, expected / np.linalg.norm(expected, p), atol=2e-3)
    if p == 1:
        assert 0 < np.count_nonzero(eta) < len(eta)
        assert ((eta > 0) == (norms > 1e-5)).all()


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from(LOSSES), st.floats(-2, 2), st.booleans())
def test_the_reported_gap_is_the_models_own(seed, loss, log_C, discrete):
    """Rank-one kernels on discrete data leave the machine's dual far from unique."""
    X, labels, t = blobs(40, n_features=14, seed=seed, spread=0.4)
    X, C = 1.0 * (X > 0) if discrete else X, 10**log_C
    y = 2.0 * labels - 1 if loss == "hinge" else t
    # Equal rows would share one beta, from which their dual cannot be recomputed.
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    X, y = X[distinct], y[distinct]
    kernels = [Linear().on(j) for j in range(14)]

    model = model_for(loss, kernels, C, normalize=None, tol=1e-6).fit(X, y)

    beta = np.bincount(model.support_, model.dual_coef_[0], len(y))
    eta = model.kernel_weights_
    q = (beta @ X) ** 2
    f = model.decision_function(X) if loss == "hinge" else model.predict(X)
    losses, conjugate = {
        "hinge": (np.maximum(0, 1 - y * f), 0),
        "square": ((y - f) ** 2 / 2, beta @ beta / (2 * C)),
        "epsilon_insensitive": (np.maximum(0, abs(y - f) - 0.1), 0.1 * abs(beta).sum()),
    }[loss]
    primal, dual = eta @ q / 2 + C * losses.sum(), y @ beta - conjugate - q.max() / 2
    assert eta.min() >= 0
    assert eta.sum() == pytest.approx(1)
    assert abs(beta.sum()) < 1e-9 * C
    assert model.objective_ == pytest.approx(primal, rel=1e-9)
    assert primal - dual <= model.dual_gap_ + 1e-9 * primal <= 1.01e-6 * primal


@pytest.mark.parametrize("size", [1, 3], ids=["lasso", "group-lasso"])
def test_linear_kernels_give_the_lasso_and_the_group_lasso(size):
    X, _, y = blobs(40, n_features=60)
    kernels = [Linear().on(slice(j, j + size)) for j in range(0, 60, size)]
    model = MKLRegressor(kernels, 0.2, normalize=None, tol=1e-11).fit(X, y)
    w = model.kernel_weights_.repeat(size) * (model.dual_coef_[0] @ X[model.support_])

    alpha = np.linalg.norm(w.reshape(-1, size), axis=1).sum() / (0.2 * 40)
    peer = Lasso(alpha, tol=1e-12) if size == 1 else GroupLasso(size, alpha, tol=1e-12)
    assert_allclose(w, peer.fit(X, y).coef_, atol=1e-6)
    assert ((w != 0) == (peer.coef_ != 0)).all()
    assert 2 < np.count_nonzero(w) < 40


def test_equal_and_zero_kernels_with_three_classes(small):
    K, y = small.X @ small.X.T, np.digitize(small.t, [-1, 1])
    model = MKLClassifier("precomputed", normalize=None).fit([K, K, 0 * K], y)
    assert model.kernel_weights_[2] == 0
    assert model.kernel_weights_.sum() == pytest.approx(1)
    expected = SVC(kernel="precomputed").fit(K, y).predict(K)
    assert (model.predict([K, K, 0 * K]) == expected).all()


def test_a_huge_scale_does_not_stall_it(small):
    kernels = [Linear().on(j) for j in range(4)]
    model = MKLClassifier(kernels, normalize=None).fit(small.X * 1e4, small.y)
    assert model.objective_ == pytest.approx(17.93, abs=0.01)  # The least hinge loss.


@pytest.mark.parametrize("loss", LOSSES)
def test_only_zero_kernels_give_a_constant(small, loss):
    y = np.arange(60) < 40
    model = model_for(loss, [Linear(), 0 * Gaussian()]).fit(0 * small.X, y)
    assert not model.kernel_weights_.any()
    expected = {"hinge": 1, "square": 2 / 3, "epsilon_insensitive": 0.9}[loss]
    assert_allclose(1.0 * model.predict(small.X), expected, atol=1e-3)


@pytest.mark.parametrize("normalize", ["trace", "cosine", None])
def test_new_samples_are_normalised_as_the_training_ones_were(normalize):
    X, y, _ = blobs(90)
    X[60:] *= 3
    matrices = np.array([k(X) for k in KERNELS])
    diagonals = np.einsum("jii->ji", matrices).copy()
    if normalize == "trace":
        matrices /= diagonals[:, :60].mean(axis=1)[:, None, None]
    elif normalize == "cosine":
        matrices /= np.sqrt(diagonals[:, :, None] * diagonals[:, None])

    model = MKLClassifier(KERNELS, normalize=normalize, tol=1e-8).fit(X[:60], y[:60])

    K = np.tensordot(model.kernel_weights_, matrices, 1)[:, :60]
    peer = SVC(kernel="precomputed", tol=1e-8).fit(K[:60], y[:60])
    expected = peer.decision_function(K[60:])
    assert_allclose(model.decision_function(X[60:]), expected, atol=2e-3)
    if normalize != "cosine":
        raw = np.array([k(X, X[:60]) for k in KERNELS])
        twin = MKLClassifier("precomputed", normalize=normalize, tol=1e-8)
        twin.fit(raw[:, :60], y[:60])
        assert_allclose(twin.decision_function(raw[:, 60:]), expected, atol=2e-3)


def test_an_indefinite_kernel_is_named(small):
    with pytest.raises(ValueError, match=r"kernels\[1\], Sigmoid.* is indefinite"):
        MKLClassifier([Linear(), Sigmoid(2.0)]).fit(small.X, small.y)
    K = small.X @ small.X.T
    with pytest.raises(ValueError, match=r"kernels\[2\] is indefinite"):
        MKLRegressor("precomputed").fit([K, K, K - np.eye(60)], small.t)


def test_a_kernel_that_is_indefinite_outside_the_sampled_rows_is_named():
    X, y, _ = blobs(300)
    signs = (2 * y - 1) * (np.arange(300) % 2)
    bad = np.eye(300) - np.outer(signs, signs) + np.diag(signs**2)
    with pytest.raises(ValueError, match=r"kernels\[1\] is indefinite"):
        MKLRegressor("precomputed").fit([X @ X.T, bad], y)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_path_equals_separate_fits(loss):
    X, labels, t = blobs(50)
    y = labels if loss == "hinge" else t
    Cs, weights, models = mkl_path(X, y, KERNELS, loss=loss, Cs=[5, 0.2, 1], tol=1e-7)
    assert Cs.tolist() == [0.2, 1, 5] == [model.C for model in models]
    for C, eta, model in zip(Cs, weights.T, models, strict=True):
        alone = model_for(loss, KERNELS, C, tol=1e-7).fit(X, y)
        assert model.objective_ == pytest.approx(alone.objective_, rel=1e-6)
        assert_allclose(eta, alone.kernel_weights_, atol=5e-3)
        assert_allclose(1.0 * model.predict(X), alone.predict(X), atol=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "square"])
def test_factors_strips_and_given_matrices_agree(loss):
    X, y, _ = blobs(450)
    kernels = [*KERNELS[:2], Linear(), Gaussian(0.3), Gaussian(3.0)]
    matrices = np.array([k(X) for k in kernels])
    model = model_for(loss, kernels, tol=1e-7).fit(X, y)
    given = model_for(loss, "precomputed", tol=1e-7).fit(matrices, y)
    assert model.objective_ == pytest.approx(given.objective_, rel=2e-7)
    beta = np.bincount(model.support_, model.dual_coef_[0], 450)
    q = model.kernel_scales_ * (matrices @ beta @ beta)
    assert (q.max() - model.kernel_weights_ @ q) / 2 <= 1e-7 * model.objective_


def test_the_memory_budget_holds_and_does_not_change_the_result():
    X, y, _ = blobs(700, spread=1.5)
    # Callables count as costly, so each would be held if there were room.
    kernels = [lambda A, B, j=j: np.outer(A[:, j], B[:, j]) + 1 for j in range(5)]
    found, peaks = [], []
    for cache_size in (0.5, 12, "auto"):
        tracemalloc.start()
        model = MKLClassifier(kernels, p=2, cache_size=cache_size, n_jobs=1).fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
        found.append(model.objective_)
    assert_allclose(found, found[0], rtol=2e-4)
    assert peaks[0] < 0.5 + 8  # A callable's blocks and SMO's own take the rest.
    assert peaks[1] < 12 + 8 < peaks[2]
