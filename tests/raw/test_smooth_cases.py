"""Raw inputs on which logistic and penalised fits once failed, and others of their kinds."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

import ksparse as ks

R = np.random.default_rng
LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])


@pytest.fixture
def leukemia(public_data):
    with np.load(public_data / "leukemia.npz") as table:
        return table["X"], table["y"]


def assert_selects_rightly(X, y, C, coef, intercept):
    """Each coefficient's pull is at its bound if it is in use, and else within it."""
    pulls = C * X.T @ ((y == y.max()) - expit(X @ coef + intercept))
    assert_allclose(pulls[coef != 0], np.sign(coef[coef != 0]), atol=1e-2)
    assert np.abs(pulls[coef == 0]).max() <= 1 + 1e-3


def test_classes_that_separate_get_the_exact_support(leukemia):
    C = 10 ** (4 / 9)
    for model in (
        ks.LogisticRegression(C=C, l1_ratio=1),
        ks.LogisticRegressionCV(Cs=[C], l1_ratios=[1]),
    ):
        assert np.count_nonzero(model.fit(*leukemia).coef_) == 22
        assert_selects_rightly(*leukemia, C, model.coef_[0], model.intercept_[0])


def test_a_search_scores_the_exact_models(leukemia):
    search = ks.LogisticRegressionCV(l1_ratios=[1]).fit(*leukemia)
    exact = clone(search).set_params(tol=1e-9).fit(*leukemia)
    assert search.C_ == exact.C_
    assert_allclose(search.coef_, exact.coef_, rtol=1e-2)


def test_every_step_of_a_fine_path_moves(leukemia):
    X, y = scale(leukemia[0]), leukemia[1]
    first = 1 / np.abs(X.T @ (y == y.max())).max()
    path = ks.LogisticRegression(l1_ratio=1).path(
        X, y, first * np.geomspace(1, 100, 100)
    )
    assert np.diff(path[1], axis=0).any(axis=(1, 2)).all()
    for C, coef, intercept, _ in zip(*path, strict=True):
        assert_selects_rightly(X, y, C, coef[0], intercept[0])


@LAYOUTS
@pytest.mark.parametrize("outlier", [1e4, 1e7, -1e10])
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "huber"])
def test_an_outlier_does_not_hide_the_model(layout, loss, outlier):
    rng = R(0)
    X = rng.normal(size=(200, 5))
    y = X @ [1, 2, 3, 0, 0] + 0.1 * rng.normal(size=200)
    y[0] = outlier
    model = ks.PenalizedRegressor(loss, "l1", 0.01).fit(layout(X), y)
    assert_allclose(model.coef_, [1, 2, 3, 0, 0], atol=0.03)


class Poisson(ks.losses.Loss):
    def value(self, y, z):
        return np.exp(z) - y * z

    def derivative(self, y, z):
        return np.exp(z) - y

    def conjugate(self, y, u):
        mean = u + y
        return np.where(mean >= 0, xlogy(mean, np.abs(mean)) - mean, np.inf)


@pytest.mark.parametrize("level", [0.5, np.e, 8, 1000])
def test_a_loss_may_be_negative(level):
    X = R(0).normal(size=(100, 9))
    y = R(1).poisson(level * np.exp(X[:, 0] / 5))
    model = ks.PenalizedRegressor(Poisson(), "l2", 0.1).fit(X, y)
    slopes = np.exp(model.predict(X)) - y
    gradient = X.T @ slopes / len(y) + 0.1 * model.coef_
    assert np.abs(gradient).max() < 0.01 * np.abs(X.T @ (y - y.mean()) / len(y)).max()


@LAYOUTS
@pytest.mark.parametrize(
    ("load", "optimum"), [(load_wine, 0.062236), (load_breast_cancer, 0.09454)]
)
def test_a_warm_start_from_scaled_columns_does_no_harm(layout, load, optimum):
    X, y = load(return_X_y=True)
    cold = ks.LogisticRegression().fit(layout(X), y)
    warm = ks.LogisticRegression(warm_start=True).fit(scale(X), y).fit(layout(X), y)
    assert warm.objective_ == pytest.approx(optimum, rel=1e-4)
    assert warm.n_iter_ <= cold.n_iter_


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_sgd_separates_wide_raw_data_with_the_widest_margin(leukemia, loss):
    X, y = leukemia
    model = ks.SGDClassifier(loss, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    if loss == "hinge":
        exact = ks.SVC(kernel="linear").fit(X, y).objective_ * model.alpha
        assert model.objective_ == pytest.approx(exact, rel=0.01, abs=0)
