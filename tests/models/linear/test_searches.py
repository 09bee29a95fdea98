"""Cross-validation for any loss, and stability selection."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from glm_oracle import mean_loss, model_for, problem
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso as TheirLasso
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import ksparse as ks

FINE = {"tol": 1e-10}


@pytest.mark.parametrize("layout", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("loss", ["huber", "poisson", "logistic", "softmax"])
def test_a_fold_scores_as_a_fit_to_its_own_rows_does(loss, layout):
    rng = np.random.default_rng(0)
    (X, y), weights = problem(loss, rng, 90, 100, 0.5), rng.uniform(0.5, 2, 90)
    offset = rng.normal(size=(90, 3 if loss == "softmax" else 1)) / 3
    folds, options = list(KFold(3).split(X)), {"standardize": True, **FINE}
    search = model_for(loss, "l1", True, alphas=6, eps=0.1, cv=folds, **options)
    search.fit(layout(X), y, weights, offset=offset)
    for k, (train, test) in enumerate(folds):
        single = model_for(loss, "l1", alpha=search.alphas_[3], **options)
        single.fit(X[train], y[train], weights[train], offset=offset[train])
        Z = X[test] @ np.atleast_2d(single.coef_).T + single.intercept_ + offset[test]
        assert_allclose(
            search.scores_[3, k], -mean_loss(loss, y[test], Z, weights[test])[0], 1e-4
        )
    assert search.alpha_ == search.alphas_[search.scores_.mean(axis=1).argmax()]
    single.set_params(alpha=search.alpha_).fit(X, y, weights, offset=offset)
    assert_allclose(search.coef_, single.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "penalty", "scoring"),
    [
        ("logistic", "elastic_net", "roc_auc"),
        ("poisson", ks.penalties.Group(2), "neg_mean_poisson_deviance"),
        ("huber", ks.penalties.Group(2, norm="linf"), "r2"),
        ("quantile", "l1", "neg_mean_absolute_error"),
        ("efron", "l1", lambda model, X, y: model.score(X, y)),
    ],
)
def test_any_scorer_gives_what_a_grid_search_does(loss, penalty, scoring):
    X, y = problem(
        "huber" if loss == "quantile" else loss, np.random.default_rng(0), 120
    )
    alphas, groups, options = [0.1, 0.03, 0.01], np.arange(120) % 7, {"tol": 1e-8}
    shared = {"cv": GroupKFold(3), "scoring": scoring}
    ours = model_for(loss, penalty, True, alphas=alphas, **shared, **options).fit(
        X, y, groups=groups
    )
    theirs = GridSearchCV(
        model_for(loss, penalty, **options), {"alpha": alphas}, **shared
    )
    expected = theirs.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    assert_allclose(ours.scores_.mean(axis=1), expected, atol=2e-3)


def test_the_one_standard_error_rule_takes_the_largest_alpha_that_is_as_good():
    X, y = problem("poisson", np.random.default_rng(0), 200, 30)
    model = ks.PenalizedRegressorCV("poisson", one_standard_error=True).fit(X, y)
    means = model.scores_.mean(axis=1)
    error = model.scores_[means.argmax()].std(ddof=1) / 5**0.5
    assert model.alpha_ == model.alphas_[means >= means.max() - error].max()
    assert model.alpha_ > model.alphas_[means.argmax()]


def planted(seed, n=100, p=200):
    """Only the first three features count."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, :3] @ [1, -1, 1] + rng.normal(size=n) / 2


@pytest.mark.parametrize(
    "estimator", [None, ks.LogisticRegression(l1_ratio=1)], ids=repr
)
def test_false_selections_average_less_than_the_bound(estimator):
    n_false, n_true, bounds = [], [], []
    for seed in range(20):
        X, t = planted(seed, 200)
        model = ks.StabilitySelection(
            estimator, n_resamples=30, expected_false=2, random_state=seed
        )
        model.fit(X, t if estimator is None else t > 0)
        n_false.append(model.support_[3:].sum())
        n_true.append(model.support_[:3].sum())
        bounds.append(model.false_bound_)
    assert np.mean(n_false) <= np.mean(bounds) <= 2
    # Or the paths were cut so short that nothing could be wrong.
    assert min(bounds) > 1
    assert np.mean(n_true) > 2.9


@pytest.mark.parametrize("kind", [ks.Lasso, TheirLasso])
def test_the_bootstraps_intersection_drops_what_one_lasso_keeps(kind):
    X, t = planted(0, 300, 20)
    assert np.count_nonzero(kind(0.02).fit(X, t).coef_) > 6
    model = ks.StabilitySelection(kind(0.02), method="bootstrap", random_state=0).fit(
        X, t
    )
    assert model.get_support(indices=True).tolist() == [0, 1, 2]


def test_selection_is_seeded_named_and_fits_a_pipeline():
    X, t = planted(0)
    frame = pd.DataFrame(X).add_prefix("gene")
    one, two = (
        ks.StabilitySelection(random_state=0, n_jobs=k).fit(frame, t) for k in (1, 2)
    )
    assert_allclose(one.frequencies_, two.frequencies_)
    assert one.get_feature_names_out().tolist() == ["gene0", "gene1", "gene2"]
    assert make_pipeline(one, ks.Lasso(0.01)).fit(frame, t).score(frame, t) > 0.85


@pytest.mark.parametrize(
    "estimator",
    [ks.CoxRegressor(), ks.GroupLasso(groups=1), ks.PenalizedRegressor("huber")],
    ids=repr,
)
def test_selection_around_other_models(estimator):
    X, t = planted(0)
    y = np.c_[np.exp(t), np.ones(100)] if isinstance(estimator, ks.CoxRegressor) else t
    model = ks.StabilitySelection(estimator, n_resamples=40, random_state=0).fit(X, y)
    assert model.get_support(indices=True).tolist() == [0, 1, 2]


def test_a_sorted_table_does_not_mislead_the_default_folds():
    X, t = planted(0, 300, 10)
    order = t.argsort()
    mixed, ordered = (
        ks.PenalizedRegressorCV().fit(X[r], t[r]) for r in (slice(None), order)
    )
    assert_allclose(ordered.scores_.mean(axis=1), mixed.scores_.mean(axis=1), rtol=0.05)
