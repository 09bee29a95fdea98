import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from support import blobs, gaussian

from ksparse import SVC, SVCCV, SVR, SVRCV
from ksparse.kernels import Gaussian, Polynomial

CS, GAMMAS = [10, 0.1, 1, 1e4], [0.3, 0.01, 3]


def assert_same_search(ours, theirs, atol):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key in ours.cv_results_:
        if key.endswith("test_score") and key != "rank_test_score":
            assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol)
    assert ours.best_params_ == theirs.best_params_


@pytest.mark.parametrize("cache_size", ["auto", 0.05], ids=["stored", "row cache"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_equal_a_grid_search_over_scikit_learns_svc(n_classes, cache_size):
    X, y, _ = blobs(150, n_classes)
    ours = SVCCV(CS, GAMMAS, 3, tol=1e-6, cache_size=cache_size).fit(X, y)
    theirs = GridSearchCV(
        sklearn.svm.SVC(tol=1e-6), {"C": CS, "gamma": GAMMAS}, cv=3
    ).fit(X, y)
    assert_same_search(ours, theirs, 1e-12)
    assert np.array_equal(
        ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"]
    )
    assert np.array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_regression_with_a_splitter_a_scorer_and_more_parameters(layout):
    X, _, t = blobs(700)
    X = layout(X * (X > -0.3))
    options = {"cv": GroupKFold(3), "scoring": "neg_median_absolute_error"}
    grid = {"C": [0.1, 3], "epsilon": [0.05, 0.5], "gamma": [0.1, 1]}
    groups = np.arange(700) % 7
    ours = SVRCV(
        grid["C"],
        grid["gamma"],
        param_grid={"epsilon": grid["epsilon"]},
        tol=1e-4,
        **options,
    )
    theirs = GridSearchCV(SVR(tol=1e-8), grid, **options)
    assert_same_search(
        ours.fit(X, t, groups=groups), theirs.fit(X, t, groups=groups), 1e-3
    )


def margin(model, X, y):
    assert X.shape[1] == 5  # The samples themselves, so another array must do too.
    assert_allclose(
        model.decision_function(X), model.decision_function(X.copy()), atol=1e-6
    )
    return np.abs(model.decision_function(X)).mean()


@pytest.mark.parametrize(
    ("options", "scoring"),
    [
        ({"kernel": "linear", "class_weight": "balanced"}, margin),
        (
            {"kernel": Polynomial(2, 0.2, 1) + Gaussian(0.1), "multi_class": "ovr"},
            margin,
        ),
        ({"kernel": "linear", "probability": True}, "neg_log_loss"),
        ({"kernel": "linear", "solver": "simplesvm"}, "f1_macro"),
    ],
)
def test_options_reach_the_folds(options, scoring):
    X, y, _ = blobs(120, 3)
    cv = ShuffleSplit(2, random_state=0, test_size=0.3)
    ours = SVCCV([0.5, 5], cv=cv, scoring=scoring, tol=1e-6, **options).fit(X + 50, y)
    theirs = GridSearchCV(
        SVC(tol=1e-6, **options), {"C": [0.5, 5]}, cv=cv, scoring=scoring
    ).fit(X + 50, y)
    assert_same_search(ours, theirs, 0.1 if "probability" in options else 1e-4)


def test_a_fold_may_lack_a_class():
    X, y, _ = blobs(60, 3)
    cv = [(np.flatnonzero(y != c), np.arange(60)) for c in (0, 1, 5)]
    theirs = GridSearchCV(SVC(), {"C": [1], "gamma": [0.1]}, cv=cv).fit(X, y)
    assert_same_search(SVCCV([1], [0.1], cv).fit(X, y), theirs, 1e-12)


def test_a_costly_kernel_is_computed_once_for_the_whole_search(small):
    entries = []

    def kernel(A, B):
        entries.append(len(A) * len(B))
        return gaussian(A, B, 0.2)

    by_function = SVCCV(kernel=kernel).fit(small.X, small.y)
    # The last fit is most of it; 35 fits would take 100.
    assert sum(entries) < 12 * 60**2
    by_matrix = SVCCV(kernel="precomputed").fit(
        gaussian(small.X, small.X, 0.2), small.y
    )
    assert_same_search(by_function, by_matrix, 1e-12)


def test_default_grids_follow_the_scale_of_the_data(small, capsys):
    frame = pd.DataFrame(small.X * 1e3, columns=list("abcd"))
    plain = SVRCV().fit(small.X, small.t)
    scaled = SVRCV(epsilon=100, tol=1, verbose=True).fit(frame, small.t * 1e3)
    assert_allclose(scaled.predict(frame) / 1e3, plain.predict(small.X), atol=0.01)
    assert len(plain.cv_results_["params"]) == 35
    assert "5/5" in capsys.readouterr().err


def test_a_kernel_objects_gamma_is_searched_on_a_copy(small):
    kernel = Gaussian(7)
    model = SVCCV([1], [0.1, 100], kernel=kernel).fit(small.X, small.y)
    assert model.best_params_ == {"C": 1, "kernel__gamma": 0.1}
    assert (kernel.gamma, model.best_estimator_.kernel_.gamma) == (7, 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": [1, -1]}, "Cs must"),
        ({"gammas": []}, "gammas must"),
        ({"gammas": [1], "kernel": "linear"}, "no gamma"),
        ({"param_grid": {"C": [1]}}, "use Cs"),
        ({"param_grid": {"degre": [1]}}, "degre"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": "neg_log_loss"}, "needs probability=True"),
        ({"scoring": lambda *_: np.nan}, "NaN for every"),
    ],
)
def test_bad_parameters_are_named(small, options, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**options).fit(small.X, small.y)


def test_searches_that_could_mean_nothing_are_refused():
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(ValueError, match="30 classes in 30 samples"):
        SVCCV().fit(X, np.arange(30))
    with pytest.raises(ValueError, match="would train on 1 class, 0"):
        SVCCV().fit(X, 1 * (np.arange(30) == 3))
    with pytest.raises(ValueError, match="folds of 1 sample"):
        SVRCV(cv=30).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="'nu' for SVC"):
        SVCCV(param_grid={"nu": [1]}).fit(X, X[:, 0] > 0)
