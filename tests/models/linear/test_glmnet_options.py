"""Standardising, offsets, weights and groups by name, and the table of coefficients."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import ksparse as ks
from ksparse import penalties

RNG = np.random.default_rng(0)
X = RNG.normal(1, 1, (90, 6)) * (RNG.random((90, 6)) < 0.6)
T = X @ [2, -1, 0, 0, 1, 0] + RNG.normal(size=90)
RAW, OFFSET = X * [1e-3, 1, 50, 1e4, 2, 0.1], RNG.normal(size=90)
FRAME = pd.DataFrame(X, columns=list("abcdef"))
FINE = {"tol": 1e-11}
REGRESSORS = [
    ks.Lasso(0.1, **FINE),
    ks.ElasticNet(0.1, **FINE),
    ks.LassoLars(0.1),
    ks.GroupLasso(groups=2, alpha=0.1, **FINE),
    ks.PenalizedRegressor("huber", alpha=0.05, **FINE),
    ks.PenalizedRegressor("huber", "total_variation", alpha=0.05, **FINE),
]
SEARCHES = [
    ks.LassoCV(**FINE),
    ks.ElasticNetCV(**FINE),
    ks.PenalizedRegressorCV(**FINE),
]
CLASSIFIERS = [
    ks.LogisticRegression(C=0.3, l1_ratio=0.5, **FINE),
    ks.PenalizedClassifier(**FINE),
]


def fitted(model, Z, **options):
    return (
        clone(model)
        .set_params(**options)
        .fit(Z, 1 * (T > 1) if is_classifier(model) else T)
    )


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sp.csr_matrix])
@pytest.mark.parametrize("model", REGRESSORS + CLASSIFIERS, ids=repr)
def test_standardize_is_a_fit_to_scaled_columns_in_the_given_units(model, layout):
    given = layout(RAW.copy())
    inside, outside = (
        fitted(model, given, standardize=True),
        fitted(model, RAW / RAW.std(0)),
    )
    assert_allclose(inside.coef_ * RAW.std(0), outside.coef_, atol=1e-4)
    assert_allclose(inside.intercept_, outside.intercept_, atol=1e-4)
    assert not abs(given - RAW).any()


@pytest.mark.parametrize("model", SEARCHES, ids=repr)
def test_a_standardised_search_ignores_the_units(model):
    plain, raw = (fitted(model, Z, standardize=True) for Z in (X, RAW))
    assert_allclose(raw.alpha_, plain.alpha_)
    assert_allclose(raw.predict(RAW), plain.predict(X), atol=1e-4)
    at = np.flatnonzero(raw.alphas_ == raw.alpha_)[0]
    assert_allclose(
        raw.coef_path_[:, at] * RAW.std(0), raw.coef_ * RAW.std(0), atol=1e-4
    )


@pytest.mark.parametrize(
    "model", [ks.Lasso(0.3), ks.PenalizedClassifier(alpha=0.1)], ids=repr
)
def test_standardize_does_not_copy_x(model):
    wide = np.random.default_rng(0).normal(size=(500, 8000))
    tracemalloc.start()
    model.set_params(standardize=True).fit(wide, 1 * (wide[:, 0] > 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 2


@pytest.mark.parametrize(
    "model", [*REGRESSORS, *SEARCHES, ks.GreedyRegressor(3)], ids=repr
)
def test_an_offset_is_taken_from_the_residual(model):
    shifted = clone(model).fit(X, T + OFFSET, offset=OFFSET)
    assert_allclose(
        shifted.predict(X, offset=OFFSET),
        fitted(model, X).predict(X) + OFFSET,
        atol=1e-4,
    )


def test_the_log_of_an_exposure_as_offset_is_a_weighted_fit_of_rates():
    exposure = np.exp(OFFSET - np.log(np.exp(OFFSET).mean()))
    counts = np.random.default_rng(0).poisson(exposure * np.exp(T / 4))
    model = ks.PenalizedRegressor("poisson", alpha=0.05, **FINE)
    means = model.fit(X, counts, offset=np.log(exposure)).predict(
        X, offset=np.log(exposure)
    )
    assert_allclose(
        means, exposure * model.fit(X, counts / exposure, exposure).predict(X), 1e-4
    )
    assert_allclose(means.sum(), counts.sum(), rtol=1e-5)


def test_probabilities_with_an_offset_match_the_shares_of_the_classes():
    model = ks.LogisticRegression(**FINE).fit(X, T > 1, offset=OFFSET)
    assert_allclose(
        model.predict_proba(X, offset=OFFSET)[:, 1].mean(), (T > 1).mean(), 1e-6
    )


@pytest.mark.parametrize("model", REGRESSORS + SEARCHES + CLASSIFIERS, ids=repr)
def test_an_offset_of_the_wrong_length_is_named(model):
    with pytest.raises(
        ValueError, match="offset must have one value for each of the 90"
    ):
        clone(model).fit(X, 1 * (T > 1), offset=OFFSET[1:])
    with pytest.raises(
        ValueError, match="offset must have one value for each of the 5"
    ):
        fitted(model, X).predict(X[:5], offset=OFFSET)


@pytest.mark.parametrize(
    "model", [*REGRESSORS[:2], REGRESSORS[4], *SEARCHES, *CLASSIFIERS], ids=repr
)
def test_weights_by_name_free_and_drop_features(model):
    named = fitted(model, FRAME, penalty_weights={"c": 0, "a": np.inf, "f": 3})
    listed = fitted(model, X[:, 1:], penalty_weights=[1, 0, 1, 1, 3])
    assert_allclose(named.coef_.ravel(), np.r_[0, listed.coef_.ravel()], atol=1e-4)
    assert named.coef_.ravel()[2]
    with pytest.raises(
        ValueError, match="penalty_weights names 'z', which is not a column"
    ):
        fitted(model, FRAME, penalty_weights={"z": 0})
    with pytest.raises(ValueError, match="X must be a table with named columns"):
        fitted(model, X, penalty_weights={"a": 0})


@pytest.mark.parametrize(
    ("groups", "weights"),
    [
        ([["a", "f"], ["b", "c"], ["d", "e"]], [1, 3, 1]),
        ({"ends": ["a", "f"], "left": ["b", "c"], "right": ["d", "e"]}, {"left": 3}),
        (dict(zip("fedcba", "xzzyyx", strict=True)), {"y": 3}),
    ],
)
def test_groups_by_name(groups, weights):
    expected = ks.GroupLasso(
        groups=[0, 1, 1, 2, 2, 0], weights=[1, 3, 1], alpha=0.1, **FINE
    ).fit(X, T)
    for model in (
        ks.GroupLasso(groups=groups, weights=weights, alpha=0.1, **FINE),
        ks.PenalizedRegressor(
            penalty=penalties.Group(groups, weights), alpha=0.1, **FINE
        ),
    ):
        assert_allclose(model.fit(FRAME, T).coef_, expected.coef_, atol=1e-4)


def test_the_table_names_the_selected_features_and_the_classes():
    lasso = ks.Lasso(0.3).fit(FRAME, T)
    assert lasso.coef_table()["coef"].to_dict() == dict(
        zip("abe", lasso.coef_[[0, 1, 4]], strict=True)
    )
    labels = np.array(["low", "middle", "high"])[np.digitize(T, [0, 2])]
    model = ks.PenalizedClassifier(alpha=0.05).fit(FRAME, labels)
    table = model.coef_table().reindex(FRAME.columns, fill_value=0)
    assert list(table.columns) == ["high", "low", "middle"]
    assert_allclose(table.T, model.coef_)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", T, "y must be at least 0"),
        ("tweedie", T, "y must be at least 0"),
        ("gamma", T.clip(0), "y must be positive for the Gamma loss, and it holds 0"),
        ("poisson", 0 * T, "y is 0 in every sample"),
    ],
)
def test_targets_outside_the_family_are_named(loss, y, message):
    for kind in ks.PenalizedRegressor, ks.PenalizedRegressorCV:
        with pytest.raises(ValueError, match=message):
            kind(loss).fit(X, y)
