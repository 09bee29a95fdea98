"""Changing the import gives the same arguments, attributes and outputs."""

import inspect

import numpy as np
import pytest
import sklearn.linear_model
from lasso_oracle import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold, ShuffleSplit
from support import SKLEARN, blobs, dense, needs_recent_sklearn, peer_arguments

import ksparse

pytestmark = [needs_recent_sklearn, pytest.mark.filterwarnings("ignore::FutureWarning")]
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
X, y = correlated(60, 12, correlation=0.5)


def assert_same_fit(name, options, *data, atol=1e-6, **fit_options):
    ours, theirs = (
        getattr(m, name)(**options).fit(*data, **fit_options)
        for m in (ksparse, sklearn.linear_model)
    )
    assert peer_arguments(theirs) - {"penalty"} <= ours.get_params().keys()
    for attribute in [a for a in vars(theirs) if a.endswith("_") and a[0] != "_"]:
        # `solver_` names one of their solvers.
        if attribute == "solver_" or not (
            peer_arguments(theirs) or hasattr(ours, attribute)
        ):
            continue
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        if isinstance(expected, dict):
            assert mine.keys() == expected.keys()
            mine, expected = list(mine.values()), list(expected.values())
        if isinstance(expected, list) and name == "LassoLars" and np.ndim(data[1]) == 2:
            assert len(mine) == len(expected)
            continue
        # From 1.10 the legacy forms have an axis even for a single ratio.
        if options.get("use_legacy_attributes") and SKLEARN >= (1, 10):
            mine, expected = np.squeeze(mine), np.squeeze(expected)
        assert np.shape(mine) == np.shape(expected), attribute
        if attribute != "n_iter_" and np.asarray(expected).dtype != object:
            assert_allclose(dense(mine), dense(expected), atol=atol, err_msg=attribute)
    assert_allclose(
        ours.predict(data[0]),
        theirs.predict(data[0]).reshape(ours.predict(data[0]).shape),
        atol=atol,
    )
    assert_allclose(ours.score(*data), theirs.score(*data), atol=atol)


@pytest.mark.parametrize("target", [y, np.c_[y, X[:, 0]]], ids=["one", "two"])
@pytest.mark.parametrize(
    "extra", [{}, {"fit_intercept": False, "positive": True}], ids=str
)
@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoLars"])
def test_one_alpha(name, extra, target):
    if name == "LassoLars":  # scikit-learn's is not optimal with `positive`.
        extra = extra | {"positive": False}
    assert_same_fit(
        name, {"alpha": 0.05} | extra | ({} if "Lars" in name else TIGHT), X, target
    )


@pytest.mark.parametrize("cv", [None, 7, ShuffleSplit(3, random_state=0)], ids=str)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"alphas": [0.01, 1, 0.1]}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9]}),
    ],
)
def test_cross_validation(name, options, cv):
    assert_same_fit(
        name, {"cv": cv} | options | TIGHT, X, y, sample_weight=1 + np.arange(60) % 3
    )


@pytest.mark.parametrize("name", ["lasso_path", "enet_path", "lars_path"])
def test_path_functions(name):
    ours, theirs = (getattr(module, name) for module in (ksparse, sklearn.linear_model))
    accepted = inspect.signature(
        ksparse.lars_path if "lars" in name else ksparse.enet_path
    ).parameters
    assert inspect.signature(theirs).parameters.keys() - {"params"} <= accepted.keys()
    options = (
        {"method": "lasso", "return_path": False, "alpha_min": 0.1}
        if "lars" in name
        else TIGHT
    )
    for mine, expected in zip(
        ours(X, y, **options), theirs(X, y, **options), strict=True
    ):
        assert_allclose(mine, expected, atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LogisticRegression", {"class_weight": "balanced"}),
        ("LogisticRegression", {"l1_ratio": 0.5, "C": 0.1, "solver": "saga"}),
        ("LogisticRegressionCV", {"use_legacy_attributes": True}),
        (
            "LogisticRegressionCV",
            {"refit": False, "l1_ratios": [0.0], "use_legacy_attributes": False},
        ),
        (
            "LogisticRegressionCV",
            {
                "l1_ratios": [0.1, 0.9],
                "solver": "saga",
                "fit_intercept": False,
                "use_legacy_attributes": True,
            },
        ),
    ],
    ids=str,
)
def test_logistic(name, options, n_classes):
    Z, labels, _ = blobs(70, n_classes, 4, spread=0.7)
    search = (
        {"Cs": [0.03, 0.3, 3], "cv": 3, "scoring": "neg_log_loss"}
        if "CV" in name
        else {}
    )
    assert_same_fit(
        name,
        {"tol": 1e-10, "max_iter": 10**5} | search | options,
        Z,
        5 - labels,
        atol=1e-3,
    )


def test_groups_reach_the_splitter():
    groups = np.arange(60) % 4
    folds = list(GroupKFold(4).split(X, y, groups))
    by_groups = ksparse.LassoCV(cv=GroupKFold(4)).fit(X, y, groups=groups)
    assert_allclose(by_groups.mse_path_, ksparse.LassoCV(cv=folds).fit(X, y).mse_path_)


def test_the_one_standard_error_rule():
    model = ksparse.LassoCV(one_standard_error=True).fit(X, y)
    means, best = model.mse_path_.mean(axis=1), model.mse_path_.mean(axis=1).argmin()
    limit = means[best] + model.mse_path_[best].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[means <= limit].max() > model.alphas_[best]
    plain, careful = (
        ksparse.LogisticRegressionCV(Cs=30, one_standard_error=rule).fit(X, y > 1)
        for rule in (False, True)
    )
    assert careful.C_ < plain.C_
