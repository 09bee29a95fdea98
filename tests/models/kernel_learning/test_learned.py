import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_frames import raw_frame
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss
from support import parametrize_with_checks

import ksparse
from ksparse import LearnedKernelClassifier, LearnedKernelRegressor

(X, T), (NEW, NEW_T) = raw_frame(1000), raw_frame(500, 1)
NOISE = np.random.default_rng(5).normal(size=1000) / 10


@pytest.fixture(scope="module")
def model():
    return LearnedKernelRegressor().fit(X, T + NOISE)


def weights_are_not_counts(_):
    names = (
        f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")
    )
    return dict.fromkeys(names, "a row is left out whole, and a repeated one is not")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [LearnedKernelRegressor(), LearnedKernelClassifier()],
    expected_failed_checks=weights_are_not_counts,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_raw_table_needs_no_preparation(model):
    assert model.score(NEW, NEW_T) > 0.99
    assert_array_equal(model.feature_importances_ > 0, [1, 1, 1, 0, 0, 0, 0, 0])
    assert {"colour = red", "size", "age missing"} < set(model.coordinate_names_)
    same = pl.DataFrame({name: NEW[name].tolist() for name in NEW})
    assert_array_equal(model.predict(same), model.predict(NEW))
    assert_allclose(model.predict(NEW[:1]), model.predict(NEW)[:1])


def test_an_unseen_level_is_like_the_average_row(model):
    known = [model.predict(NEW.assign(colour=each)) for each in X.colour.unique()]
    assert (
        np.abs(model.predict(NEW.assign(colour="pink")) - np.mean(known, 0)).mean()
        < 0.25
    )
    with pytest.raises(ValueError, match="order differs"):
        model.predict(NEW[NEW.columns[::-1]])


def test_the_ridge_is_optimal_for_its_kernel(model):
    y, K = T + NOISE - np.mean(T + NOISE), model.kernel_(X)
    A = np.linalg.solve(K + model.alpha_ * np.eye(len(K)), y)
    assert model.objective_ == pytest.approx(model.alpha_ * y @ A)
    assert_allclose(
        model.predict(NEW), model.kernel_(NEW, X) @ A + np.mean(T + NOISE), atol=1e-7
    )


@pytest.mark.parametrize(
    "other", [ksparse.SVC(C=30), ksparse.SVCCV([30], cv=2), ksparse.SVC(C=30, rank=80)]
)
def test_another_model_takes_the_kernel_and_the_same_tables(model, other, tmp_path):
    ksparse.io.save(
        other.set_params(kernel=model.kernel_).fit(X, T > 1.5), tmp_path / "svc"
    )
    assert ksparse.io.load(tmp_path / "svc").score(NEW, NEW_T > 1.5) > 0.95


def test_it_mixes_columns_only_where_that_helps():
    rng = np.random.default_rng(0)
    Z, direction = rng.normal(size=(2000, 6)), np.array([2, -1, 1, 0, 1, 0]) / 7**0.5
    noise = rng.normal(size=2000) / 10
    full = LearnedKernelRegressor().fit(Z, np.sin(3 * Z @ direction) + noise)
    assert full.metric_ == "full"
    assert full.directions_[0] @ direction > 0.99
    assert full.direction_shares_[0] > 0.8
    diagonal = LearnedKernelRegressor("diagonal").fit(
        Z, np.sin(3 * Z @ direction) + noise
    )
    assert diagonal.metric_ == "diagonal"
    assert (
        LearnedKernelRegressor().fit(Z, np.sin(3 * Z[:, 0]) + noise).metric_
        == "diagonal"
    )


def test_importances_follow_the_effect_and_not_the_length_scale():
    Z, y = make_friedman1(1500, noise=1, random_state=0)
    found = LearnedKernelRegressor().fit(Z, y).feature_importances_
    assert not found[5:].any()
    assert found[3] / found[4] == pytest.approx(4, 0.3)


def test_a_few_flags_on_many_rows_are_all_kept():
    rng = np.random.default_rng(0)
    Z = rng.integers(2, size=(3000, 4))
    found = LearnedKernelRegressor().fit(Z, Z @ [1, 2, 3, 0] + rng.normal(size=3000))
    assert np.abs(found.predict(Z) - Z @ [1, 2, 3, 0]).max() < 0.25


@pytest.mark.parametrize("unit", [1, 1e-310, 1e306])
def test_a_step_at_the_median_in_any_unit(unit):
    x = np.random.default_rng(0).normal(size=(400, 1))
    y = np.sign(x[:, 0] - np.median(x))
    assert LearnedKernelRegressor().fit(unit * x, y).score(unit * x, y) > 0.97


def test_a_category_of_many_levels():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(150, size=3000), rng.normal(size=150)
    frame = pd.DataFrame({"shop": pd.Categorical(codes), "x": rng.random(3000)})
    found = LearnedKernelRegressor().fit(
        frame, effects[codes] + rng.normal(size=3000) / 2
    )
    assert found.score(frame, effects[codes]) > 0.95


@pytest.mark.parametrize("n", [150, 1200])
def test_intervals_cover_what_they_claim(n):
    covered = []
    for seed in range(6):
        Z, y = make_friedman1(n + 1000, random_state=seed)
        y += np.random.default_rng(seed).standard_t(3, len(y)) * (0.5 + Z[:, 0])
        found = LearnedKernelRegressor().fit(Z[:n], y[:n])
        ends = np.array([found.predict_interval(Z[n:], share) for share in (0.5, 0.9)])
        covered.append(((ends[..., 0] <= y[n:]) & (y[n:] <= ends[..., 1])).mean(axis=1))
    excess = np.mean(covered, axis=0) - [0.5, 0.9]
    assert (excess > -0.025).all()
    assert (excess < 0.1 * (150 / n) ** 0.3).all()
    with pytest.raises(ValueError, match="held-out rows vouch for"):
        found.predict_interval(Z, 0.999)


@pytest.mark.parametrize("offsets", [[0, 0], [0, -3.5], [0, 0, -1, 1]])
def test_probabilities_are_calibrated(offsets):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(8000, 5))
    scores = (
        np.c_[0 * Z[:, 0], 2 * Z[:, 0], Z[:, 1] ** 2, -Z[:, 2]][:, : len(offsets)]
        + offsets
    )
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    found = LearnedKernelClassifier().fit(Z[:3000], y[:3000])
    P = found.predict_proba(Z[3000:])
    assert log_loss(y[3000:], P) < log_loss(y[3000:], truth[3000:]) + 0.03
    for part in np.array_split(P[:, 1].argsort(), 5):
        assert abs(P[part, 1].mean() - truth[3000:][part, 1].mean()) < 0.05


def test_many_rows_are_streamed_and_solved_once(monkeypatch):
    monkeypatch.setattr("ksparse.models.kernel_learning.learned_base._MOST_EXACT", 2000)
    monkeypatch.setattr("ksparse.models.kernel_learning.learned_base._AUTO_RANK", 200)
    monkeypatch.setattr("ksparse.models.kernel_learning.learned_fit._MOST_HELD", 400)
    monkeypatch.setattr(
        "ksparse.models.kernel_learning.learned_fit._MOST_SEARCHED", 3000
    )
    found = LearnedKernelRegressor().fit(*raw_frame(30_000))
    assert len(found._ridge.support_) <= 200
    assert found.score(NEW, NEW_T) > 0.99


def test_only_the_ratios_of_weights_matter_and_zero_removes_a_row():
    weights = np.r_[np.ones(300), np.zeros(700)]
    weighted = LearnedKernelRegressor().fit(X, np.where(weights, T, 1e6), 8 * weights)
    assert_allclose(
        weighted.predict(NEW),
        LearnedKernelRegressor().fit(X[:300], T[:300]).predict(NEW),
    )


@pytest.mark.parametrize("n", [2, 3, 7])
def test_tiny_and_constant_data(n):
    assert np.isfinite(
        LearnedKernelRegressor("full").fit(X[:n], T[:n]).predict(NEW)
    ).all()
    assert_array_equal(
        LearnedKernelRegressor().fit(X[:n], np.full(n, 0.1)).predict(NEW), 0.1
    )
    flat = LearnedKernelClassifier().fit(np.ones((n, 2)), np.arange(n) % 2)
    assert not flat.feature_importances_.any()
    assert np.isfinite(flat.predict_proba([[0, 5]])).all()
