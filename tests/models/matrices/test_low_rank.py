import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import ConvergenceWarning, MatrixCompletion, RobustPCA


def planted(n, p, rank, share, noise=0.0, seed=0):
    """A table of low rank, and a noisy copy with only a share of its entries."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p))
    return table, np.where(
        rng.random((n, p)) < share, table + noise * rng.normal(size=(n, p)), np.nan
    )


def whole(model):
    return model.predict_entries(
        np.arange(len(model.scores_))[:, None], np.arange(model.n_features_in_)
    )


def stored(X):
    cells = np.nonzero(~np.isnan(X))
    return sp.coo_array((X[cells], cells), X.shape)


def objective_and_gap(model, X):
    """From dense arrays alone."""
    E, ridge = np.nan_to_num(X - whole(model)), model.offset_ridge
    sums = np.r_[E.sum(axis=1), E.sum(axis=0)]
    offsets = np.r_[model.row_offsets_, model.column_offsets_]
    if model.fit_offsets:
        assert_allclose(sums, ridge * offsets, atol=1e-7)
    squares = (E**2).sum() + ridge * offsets @ offsets
    objective = squares / 2 + model.alpha_ * np.linalg.norm(
        model.scores_ @ model.components_, "nuc"
    )
    overlap = np.nansum(E * (X - model.mean_))
    c = min(
        model.alpha_ / (np.linalg.norm(E, 2) + 1e-300), overlap / (squares + 1e-300)
    )
    return objective, objective - (c * overlap - c * c * squares / 2)


@pytest.mark.parametrize("shape", [(12, 8), (7, 11)])
@pytest.mark.parametrize("ridge", [None, 0, 2])
def test_completion_equals_cvxpy(ridge, shape):
    X = planted(*shape, 2, 0.7, noise=0.3)[1] + 3 + np.arange(shape[1]) / 4
    options = {"fit_offsets": ridge is not None, "offset_ridge": ridge or 0}
    model = MatrixCompletion(0.8, tol=1e-9, **options).fit(X)
    Z, a, b = cp.Variable(shape), cp.Variable((shape[0], 1)), cp.Variable((1, shape[1]))
    fitted = (
        Z
        if ridge is None
        else Z + a @ np.ones((1, shape[1])) + np.ones((shape[0], 1)) @ b + np.nanmean(X)
    )
    loss = cp.sum_squares(cp.multiply(~np.isnan(X), np.nan_to_num(X) - fitted))
    loss += (ridge or 0) * (cp.sum_squares(a) + cp.sum_squares(b))
    best = cp.Problem(cp.Minimize(loss / 2 + 0.8 * cp.normNuc(Z))).solve(cp.CLARABEL)
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert_allclose(whole(model), fitted.value, atol=2e-3)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        short = MatrixCompletion(0.8, max_iter=2, **options).fit(X)
    assert 1e-4 < short.objective_ - best <= short.dual_gap_


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(1, 25),
    st.integers(1, 25),
    st.sampled_from([0.1, 0.5, 1]),
    st.sampled_from([0.1, 1, 10]),
    st.booleans(),
)
def test_the_gap_is_true_and_met(seed, n, p, share, alpha, offsets):
    X = planted(n, p, 3, share, noise=0.5, seed=seed)[1]
    X[0, 0] = 1
    model = MatrixCompletion(alpha, fit_offsets=offsets).fit(X)
    objective, gap = objective_and_gap(model, X)
    assert model.objective_ == pytest.approx(objective, abs=1e-12)
    assert model.dual_gap_ == pytest.approx(gap if objective > 1e-15 else 0, abs=1e-7)
    assert gap <= 1e-4 * np.nansum(X**2) / 2


def test_the_gap_is_true_where_the_norm_comes_from_lanczos():
    X = planted(400, 320, 3, 0.1, noise=0.5)[1]
    model = MatrixCompletion(5.5).fit(stored(X))
    assert model.rank_ > 5
    assert (
        objective_and_gap(model, X)[1] <= model.dual_gap_ <= 1e-4 * np.nansum(X**2) / 2
    )


def test_a_planted_table_and_its_offsets_are_recovered():
    table, X = planted(80, 60, 2, 0.5)
    offsets = 10 + np.arange(80)[:, None] / 10 - np.arange(60) / 5
    model = MatrixCompletion().fit(X + offsets)
    assert model.rank_ == 2
    assert_allclose(whole(model), table + offsets, atol=0.1)
    assert_allclose(model.components_ @ model.components_.T, np.eye(2), atol=1e-10)


def test_alpha_is_chosen_where_unseen_entries_are_predicted_best():
    table, X = planted(100, 60, 3, 0.4, noise=1)
    model = MatrixCompletion().fit(X)
    assert (
        model.alphas_[0]
        > model.alpha_
        == model.alphas_[model.rmse_path_.argmin()]
        > model.alphas_[-1]
    )

    def error(fit):
        return np.linalg.norm(whole(fit) - table)

    assert error(model) < min(
        error(MatrixCompletion(model.alpha_ * f).fit(X)) for f in (0.2, 3)
    )
    assert MatrixCompletion(alphas=[1, 30, 5]).fit(X).alphas_.tolist() == [30, 5, 1]


def test_stored_zeros_are_observed_and_every_form_agrees():
    X = planted(30, 20, 2, 0.6)[1].round()
    expected = whole(MatrixCompletion(1).fit(X))
    assert (X == 0).sum() > 50
    for form in (stored(X), stored(X).tocsc(), np.ma.masked_invalid(X)):
        assert_array_equal(whole(MatrixCompletion(1).fit(form)), expected)


def test_rows_and_columns_with_nothing_observed_get_the_offsets():
    X = planted(30, 20, 2, 0.6)[1] + 5
    X[3] = X[:, 7] = np.nan
    model = MatrixCompletion(1).fit(X)
    assert_allclose(whole(model)[3], model.mean_ + model.column_offsets_)
    assert_allclose(whole(model)[:, 7], model.mean_ + model.row_offsets_)
    with pytest.raises(ValueError, match="no observed entry"):
        model.fit(X * np.nan)
    for cells, message in (
        ((30, 0), "rows has the index 30"),
        ((0, -1), "columns"),
        ((0.5, 0), "integers"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict_entries(*cells)


def test_transform_fills_old_rows_as_the_fit_does_and_new_rows_well():
    table, X = planted(120, 30, 2, 0.6)
    model = MatrixCompletion(0.3, tol=1e-9).fit(X[:100])
    filled = model.transform(X)
    assert_allclose(
        filled[:100], np.where(np.isnan(X[:100]), whole(model), X[:100]), atol=1e-6
    )
    assert_allclose(filled[100:], table[100:], atol=0.3)


def test_pandas_missing_values_are_unobserved():
    X = planted(20, 6, 2, 0.7)[1]
    filled = MatrixCompletion(1).fit_transform(pd.DataFrame(X).astype("Float64"))
    assert_array_equal(filled, MatrixCompletion(1).fit_transform(X))


def test_max_rank_and_warm_start():
    X = planted(40, 50, 5, 0.6, noise=0.1)[1]
    model = MatrixCompletion(1, warm_start=True).fit(X)
    objective, n_iter = model.objective_, model.n_iter_
    assert model.fit(X).n_iter_ < n_iter
    model.set_params(max_rank=2).fit(X)
    assert model.rank_ == 2
    assert 0 < model.objective_ - objective <= model.dual_gap_


def test_a_search_that_a_limit_cuts_short_warns(monkeypatch):
    monkeypatch.setattr("ksparse.models.matrices.completion._FACTOR_ENTRIES", 0)
    X = planted(80, 80, 14, 0.9, noise=0.1)[1]
    with pytest.warns(ConvergenceWarning) as caught:
        cut = MatrixCompletion().fit(X)
        MatrixCompletion(max_time=1e-9).fit(X)
    advice = [str(w.message).partition("still falling: ")[2] for w in caught]
    assert {"raise max_rank (here 10)", "raise max_time"} <= set(advice)
    whole = MatrixCompletion(max_rank=80).fit(X)
    assert whole.rmse_path_.min() < cut.rmse_path_.min() / 2


def test_the_table_is_never_formed():
    rng = np.random.default_rng(0)
    # 200 rows and columns in use.
    cells = rng.integers(20_000, size=(2, 60_000)) // 100 * 100
    X = sp.coo_array((np.sin(cells[0]) * np.cos(cells[1]), cells), (20_000, 20_000))
    tracemalloc.start()
    model = MatrixCompletion(40).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.rank_ == 1
    assert peak < 100e6


def test_jester_ratings_are_predicted_better_than_by_means(public_data):
    X = np.load(public_data / "jester5k.npz")["X"][:600].astype(float)
    held = ~np.isnan(X) & (np.random.default_rng(0).random(X.shape) < 0.2)
    seen = np.where(held, np.nan, X)
    means = (
        np.nanmean(seen, axis=0)
        + np.nanmean(seen - np.nanmean(seen, axis=0), axis=1)[:, None]
    )
    ours = whole(MatrixCompletion(alphas=[200, 130, 90]).fit(seen))
    assert np.linalg.norm((ours - X)[held]) < 0.98 * np.linalg.norm((means - X)[held])


@pytest.mark.parametrize("shape", [(12, 7), (6, 10)])
def test_robust_pca_equals_cvxpy(shape):
    X = planted(*shape, 2, 1, noise=0.3)[1] ** 3
    L = cp.Variable(shape)
    objective = cp.normNuc(L) + 0.4 * cp.sum(cp.abs(X - L))
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    model = RobustPCA(0.4, tol=1e-7, max_iter=10_000).fit(X)
    L.value = model.low_rank_
    assert model.objective_ == pytest.approx(objective.value, rel=1e-10)
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        short = RobustPCA(0.4, max_iter=10).fit(X)
    assert 1e-4 < short.objective_ - best <= short.dual_gap_ < best / 2


@pytest.mark.parametrize(
    ("n", "p", "size"), [(90, 60, 10), (60, 90, 1e8), (150, 130, 10)]
)
def test_robust_pca_recovers_a_planted_table_whatever_the_outliers(n, p, size):
    table, rng = planted(n + 10, p, 3, 1)[0], np.random.default_rng(1)
    errors = size * rng.choice([-1, 0, 1], table.shape, p=[0.025, 0.95, 0.025])
    model = RobustPCA(tol=1e-5).fit((table + errors)[:n])
    assert model.rank_ == 3
    assert_allclose(model.low_rank_, table[:n], atol=0.02)
    assert_array_equal(np.abs(model.sparse_) > 0.02, errors[:n] != 0)
    assert np.mean(model.sparse_ == 0) > 0.9
    assert_allclose(
        model.inverse_transform(model.transform(table + errors)), table, atol=0.02
    )
