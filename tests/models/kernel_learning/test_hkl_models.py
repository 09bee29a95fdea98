import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_hermite, factorial
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from support import blobs

from ksparse import (
    ConvergenceWarning,
    HKLClassifier,
    HKLClassifierCV,
    HKLRegressor,
    HKLRegressorCV,
)
from ksparse._core.deadline import Deadline
from ksparse.kernels import Gaussian, Linear
from ksparse.models.kernel_learning.bases import make_basis
from ksparse.solvers.kernel_learning.grid import GridShape
from ksparse.solvers.linalg.definite import Cholesky


def levels(basis, degree, gamma=None):
    """A standardised variable, its level 0 and its other levels."""
    x = np.random.default_rng(0).normal(size=80)
    x = (x - x.mean()) / x.std()
    grid = make_basis(basis, degree, gamma, None).fit(
        x[:, None], np.full(80, 1 / 80), GridShape(2, 2), Deadline()
    )
    return x, grid[1].features.root, grid[1].features.blocks[0]


def test_the_hermite_bases_follow_their_formulas():
    x, _, blocks = levels("hermite", 5)
    j = np.arange(1, 6)[:, None]
    assert_allclose(
        np.vstack(blocks), np.sqrt(0.25**j / factorial(j)) * eval_hermite(j, x)
    )
    x, root, blocks = levels("gauss-hermite", 30, 0.3)
    F = root * np.vstack([np.ones(80), *blocks])
    assert_allclose(F.T @ F, np.exp(-0.3 * (x[:, None] - x) ** 2), atol=1e-9)


def test_the_eigenbasis_holds_the_centred_kernels_leading_eigenvectors():
    x, _, blocks = levels("gaussian-eigen", 8)
    centring = np.eye(80) - 1 / 80
    K = centring @ np.exp(-0.2 * (x[:, None] - x) ** 2) @ centring
    overlaps = np.vstack(blocks) @ np.linalg.eigh(K)[1][:, :-9:-1] / np.sqrt(80)
    assert_allclose(np.abs(overlaps), np.eye(8), atol=1e-5)


def test_the_block_bases_approach_their_kernels():
    x, _, (F,) = levels("anova", 20, 0.5)
    assert_allclose(F.T @ F, np.exp(-0.5 * (x[:, None] - x) ** 2), atol=1e-8)
    x, _, (linear, F) = levels("spline", 30)
    m, M = np.sort(np.abs(np.meshgrid(x, x)), axis=0)
    assert_allclose(linear[0], x)
    assert_allclose(F.T @ F, m**2 * (3 * M - m) * (np.outer(x, x) > 0), atol=1e-3)


def test_a_large_system_is_factored_in_panels(monkeypatch):
    monkeypatch.setattr("ksparse.solvers.linalg.definite.WHOLE", 20)
    monkeypatch.setattr("ksparse.solvers.linalg.panels.HEIGHT", 8)
    A = np.cov(np.random.default_rng(0).normal(size=(51, 90)))
    assert_allclose(Cholesky(np.triu(A)).lower, np.linalg.cholesky(A), atol=1e-12)
    L = Cholesky(np.ones((51, 51)), forgiving=True).lower
    assert_allclose(L @ L.T, 1, atol=1e-9)


def test_the_result_reads_like_a_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 5)), columns=list("abcde"))
    y = 2 * X.b * X.d + X.e + 0.1 * rng.normal(size=1500)
    model = HKLRegressor(alpha=0.005).fit(X, y)
    first, second = model.terms_[:2]
    assert (first["variables"], first["degrees"]) == (("b", "d"), (1, 1))
    assert (second["variables"], second["degrees"]) == (("e",), (1,))
    assert_allclose([first["weight"], second["weight"]], [2, 1], rtol=0.06)
    assert_allclose(model.feature_importances_, np.r_[0, 4, 0, 4, 1] / 9, atol=0.02)
    assert_allclose(model.predict(X * 0 + 1e9), model.predict(X * 0 + X.max()))


def test_cross_validation_scores_are_those_of_separate_fits():
    X, labels, t = blobs(90, 3)
    alphas = [0.02, 0.3, 0.06]
    for search, single, y, folds, score, path in [
        (HKLRegressorCV, HKLRegressor, t, KFold, "neg_mean_squared_error", "mse_path_"),
        (
            HKLClassifierCV,
            HKLClassifier,
            labels,
            StratifiedKFold,
            "neg_log_loss",
            "log_loss_path_",
        ),
    ]:
        model = search("polynomial", alphas=alphas, tol=1e-8).fit(X, y)
        expected = [
            -cross_val_score(
                single(alpha=a, tol=1e-8), X, y, scoring=score, cv=folds(3)
            )
            for a in model.alphas_
        ]
        assert_allclose(getattr(model, path), expected, rtol=1e-3)
        assert model.alpha_ == model.alphas_[np.mean(expected, axis=1).argmin()]
        assert (
            model.objective_
            == single(alpha=model.alpha_, tol=1e-8).fit(X, y).objective_
        )


def test_the_classifier_needs_no_tuning():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 6))
    chances = 1 / (1 + np.exp(-3 * X[:, 1] * X[:, 4]))
    y = rng.random(2400) < chances
    model = HKLClassifierCV(max_nodes=60).fit(X[:400], y[:400])
    ours = log_loss(y[400:], model.predict_proba(X[400:]))
    assert ours < log_loss(y[400:], chances[400:]) + 0.03


def test_the_cap_counts_columns_too(small):
    with pytest.warns(ConvergenceWarning, match="max_nodes=10"):
        model = HKLRegressor("anova", alpha=1e-4, max_nodes=10).fit(small.X, small.t)
    assert 0 < sum(len(term["coef"]) for term in model.terms_) <= 40


def test_a_constant_kernel_in_a_chain_does_no_harm(small):
    chain = [Gaussian(0.0), Linear(), Gaussian(0.2)]
    model = HKLRegressorCV(chain, alphas=4, eps=0.01).fit(small.X, small.t)
    assert model.feature_importances_.argmax() == 1
    assert model.score(small.X, small.t) > 0.7


@pytest.mark.filterwarnings("ignore:.*max_nodes")
def test_pumadyn_beats_the_published_error(public_data):
    with np.load(public_data / "pumadyn-32nm.npz") as arrays:
        X, y = arrays["X"], arrays["y"] / arrays["y"].std()
    model = HKLRegressor(alpha=7e-4).fit(X[:4096], y[:4096])
    assert 1 - model.score(X[4096:], y[4096:]) < 0.045
