"""The compiled loop over class pairs, against the same machines trained singly."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from support import blobs, dense, gaussian

from ksparse import SVC, SVCCV, ConvergenceWarning, NuSVC
from ksparse.models.svm import pairwise
from ksparse.solvers.svm.pairs import ClassCases


def exact(model, *data):
    """The active set has no part in the loop."""
    return clone(model).set_params(solver="simplesvm").fit(*data)


def assert_same_machines(model, other, X, atol):
    assert_allclose(model.objective_, other.objective_, rtol=atol, atol=atol)
    for each in model, other:
        each.set_params(decision_function_shape="ovo")
    assert_allclose(model.decision_function(X), other.decision_function(X), atol=atol)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.delattr(pairwise.PairTrainer, "_finish")


@pytest.mark.parametrize("n", [100, 1100])
@pytest.mark.parametrize("model", [SVC(C=3), NuSVC(nu=0.5)], ids=["C", "nu"])
def test_shared_blocks_give_the_same_machines(model, n, monkeypatch):
    rng, made, make = np.random.default_rng(0), [], ClassCases.with_blocks
    X, y = sp.random(n, 3000, 0.02, "csr", random_state=rng), rng.integers(5, size=n)
    model = clone(model).set_params(probability=True, tol=1e-5, random_state=0)
    monkeypatch.setattr("ksparse.models.svm.base.repays_storing", lambda *_: False)
    monkeypatch.setattr(
        ClassCases, "with_blocks", lambda *a: made.append(1) or make(*a)
    )
    shared = clone(model).fit(X, y)
    monkeypatch.setattr(pairwise, "_SUPPORT_TO_SHARE", 1)
    assert_same_machines(shared, model.fit(X, y), X, 1e-3)
    assert_allclose(shared.predict_proba(X), model.predict_proba(X), atol=1e-2)
    assert len(made) == 1


@given(
    seed=st.integers(0, 2**32),
    n_classes=st.integers(3, 7),
    C=st.sampled_from([0.1, 1, 30]),
    on_grid=st.booleans(),
)
def test_weighted_and_repeated_rows_give_the_optimum(seed, n_classes, C, on_grid):
    X, y, _ = blobs(60, n_classes, 2, seed)
    X = X.round() if on_grid else X  # Repeated and contradictory rows.
    weights = np.random.default_rng(seed).choice([0, 0.5, 1, 3], len(y))
    weights[np.unique(y, return_index=True)[1]] = 1
    model = SVC(C=C, gamma=0.5, tol=1e-8).fit(X, y, weights)
    assert_allclose(model.objective_, exact(model, X, y, weights).objective_, rtol=1e-6)
    assert (np.abs(model.dual_coef_) <= C * weights[model.support_] * (1 + 1e-12)).all()


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n", [90, 1200], ids=["one block", "float32"])
@pytest.mark.parametrize("model", [SVC(C=3), NuSVC(nu=0.6)], ids=["C", "nu"])
@pytest.mark.usefixtures("no_fallback")
def test_machines_and_sigmoids_are_those_of_single_fits(model, n, layout):
    X, y, _ = blobs(n, 4)
    X[1::7] = X[:-1:7]
    model = clone(model).set_params(probability=True, tol=1e-4, class_weight={0: 1.5})
    weights = 1.0 + np.arange(n) % 2
    single = exact(model.fit(layout(X), y, weights), layout(X), y, weights)
    assert_same_machines(model, single, layout(X), 5e-3)
    assert_allclose(
        [model.probA_, model.probB_], [single.probA_, single.probB_], atol=5e-3
    )


@pytest.mark.usefixtures("no_fallback")
def test_the_gap_of_float32_pairs_is_the_true_one():
    X, y, _ = blobs(1500, 3, 12, spread=0.4)
    model = SVC(C=5, gamma=0.1, decision_function_shape="ovo").fit(X, y)
    values, primal = model.decision_function(X), 0.0
    owners = y[model.support_]
    K = gaussian(model.support_vectors_, model.support_vectors_, 0.1)
    for k, (i, j) in enumerate(zip(*np.triu_indices(3, 1), strict=True)):
        beta = model.dual_coef_[j - 1] * (owners == i) + model.dual_coef_[i] * (
            owners == j
        )
        margins = np.r_[values[y == i, k], -values[y == j, k]]
        primal += beta @ K @ beta / 2 + 5 * np.maximum(1 - margins, 0).sum()
    assert model.objective_ == pytest.approx(primal, rel=1e-9)
    assert model.objective_ - model.dual_gap_ <= exact(model, X, y).objective_


def test_classes_of_one_and_two_rows_get_falling_sigmoids():
    X, y, _ = blobs(40, 2)
    y[:3] = 2, 3, 3
    model = SVC(probability=True, tol=1e-8).fit(X, y)
    assert (model.probA_ < 0).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_pairs_that_stall_are_finished_by_the_active_set():
    X, y, _ = blobs(300, 4, spread=0.5)
    model = SVC(kernel="linear", probability=True).fit(
        X := X * np.geomspace(1, 300, 5), y
    )
    assert_same_machines(model, exact(model, X, y), X, 1e-2)


def test_max_iter_counts_the_steps_of_the_loop_too():
    X, y, _ = blobs(300, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(max_iter=7, solver="smo").fit(X, y)
    assert (model.n_iter_ == 7).all()


@pytest.mark.parametrize("n_classes", [3, 20])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_one_row_is_predicted_as_in_a_batch(n_classes, kernel, layout):
    X, y, _ = blobs(200, n_classes, 11)
    X = layout(X * (np.abs(X) > 0.8))
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    batch = model.decision_function(X[np.arange(5000) % 200])
    for row in X[[3]], dense(X[[3]]), sp.csr_matrix(X[[3]]):
        assert_allclose(model.decision_function(row), batch[[3]], atol=1e-10)


def test_a_refit_or_a_copy_does_not_predict_from_kept_weights():
    X, y, _ = blobs(80)
    model = SVC(kernel="linear").fit(X, y)
    before, attributes = model.decision_function(X), set(vars(model))
    assert_allclose(model.fit(X, 1 - y).decision_function(X), -before, atol=1e-2)
    assert set(vars(model)) == attributes


@pytest.mark.parametrize("max_time", [None, 1e6])
def test_a_search_scores_pairs_as_separate_fits_do(max_time):
    X, y, _ = blobs(600, 5)
    Cs, gammas, cv = [0.1, 1, 100], [0.05, 0.5], StratifiedKFold(3)
    ours = SVCCV(Cs, gammas, cv=cv, tol=1e-6, max_time=max_time).fit(X, y)
    grid = GridSearchCV(SVC(tol=1e-6), {"C": Cs, "gamma": gammas}, cv=cv).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (ours, grid))
    assert_allclose(*scores, atol=1e-9)
