"""scikit-learn's thinner names, and the idioms of its scripts, against scikit-learn."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import covariance, decomposition, kernel_ridge, linear_model, svm
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import get_scorer, pairwise
from support import needs_recent_sklearn, parametrize_with_checks

import ksparse

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 8)) * rng.uniform(0.3, 3, 8) + 1
Y = X[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(60, 2)) + [5, -2]
LABELS = np.digitize(Y[:, 0], np.quantile(Y[:, 0], [0.3, 0.7]))
FINE = {"tol": 1e-12, "max_iter": 100_000}

NEW = [
    *(ksparse.LassoLarsCV(cv=3), ksparse.LassoLarsIC(noise_variance=1.0)),
    *(ksparse.MultiTaskElasticNet(), ksparse.MultiTaskLassoCV(alphas=5, cv=3)),
    *(
        ksparse.MultiTaskElasticNetCV(alphas=3, cv=3),
        ksparse.OrthogonalMatchingPursuit(),
    ),
    *(
        ksparse.GraphicalLassoCV(alphas=2, n_refinements=2, cv=3),
        ksparse.Nystroem(n_components=1),
    ),
    ksparse.MiniBatchDictionaryLearning(max_iter=2),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(NEW)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(
    ("name", "options", "y", "attributes"),
    [
        ("LassoLarsCV", {}, Y[:, 0], "alpha_ cv_alphas_ mse_path_ coef_path_"),
        ("LassoLarsCV", {"max_n_alphas": 10, "cv": 3}, Y[:, 1], "cv_alphas_"),
        ("LassoLarsIC", {}, Y[:, 0], "alpha_ alphas_ criterion_ noise_variance_"),
        (
            "LassoLarsIC",
            {"criterion": "bic", "noise_variance": 9},
            Y[:, 1],
            "criterion_",
        ),
        ("MultiTaskElasticNet", {"alpha": 0.5, **FINE}, Y, ""),
        ("MultiTaskElasticNet", {"l1_ratio": 0, **FINE}, Y, ""),
        ("MultiTaskLassoCV", {"alphas": 8, **FINE}, Y, "alpha_ alphas_ mse_path_"),
        (
            "MultiTaskElasticNetCV",
            {"alphas": 4, "l1_ratio": [0.3, 1], **FINE},
            Y,
            "l1_ratio_ mse_path_",
        ),
        ("OrthogonalMatchingPursuit", {"n_nonzero_coefs": 4}, Y, "n_iter_"),
        ("OrthogonalMatchingPursuit", {"tol": 80}, Y[:, 0], "n_iter_"),
    ],
)
@needs_recent_sklearn
def test_a_regression_equals_theirs(name, options, y, attributes, form):
    with warnings.catch_warnings(action="ignore"):
        theirs = getattr(linear_model, name)(**options).fit(X, y)
    mine = getattr(ksparse, name)(**options).fit(form(X), y)
    for key in ["coef_", "intercept_", *attributes.split()]:
        assert np.shape(getattr(mine, key)) == np.shape(getattr(theirs, key))
        assert_allclose(getattr(mine, key), getattr(theirs, key), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["MultiTaskLasso", "MultiTaskElasticNet"])
@needs_recent_sklearn
def test_a_joint_path_equals_theirs(name):
    ratio = {"l1_ratio": 1} if name == "MultiTaskLasso" else {}
    alphas, coefs, _ = linear_model.enet_path(X, Y, alphas=5, **FINE, **ratio)
    found = getattr(ksparse, name).path(X, Y, alphas=5, coef_init=coefs[..., 1], **FINE)
    assert_allclose(found[0], alphas)
    assert_allclose(found[1], coefs, atol=1e-4)


@pytest.mark.parametrize("alphas", [4, [0.01, 0.5, 0.1]])
def test_the_graphical_search_equals_theirs(alphas):
    data, options = np.c_[X, Y], {"alphas": alphas, "tol": 1e-8, "max_iter": 1000}
    mine = ksparse.GraphicalLassoCV(**options).fit(data)
    theirs = covariance.GraphicalLassoCV(**options, enet_tol=1e-12).fit(data)
    assert mine.alpha_ == pytest.approx(theirs.alpha_)
    assert_allclose(mine.precision_, theirs.precision_, atol=1e-4)
    assert mine.cv_results_.keys() == theirs.cv_results_.keys()
    for key in ("alphas", "mean_test_score"):
        assert_allclose(
            mine.cv_results_[key][:-1], theirs.cv_results_[key][:-1], rtol=1e-4
        )


@pytest.mark.parametrize("kernel", ["rbf", "poly", "chi2", "laplacian", "cosine"])
def test_nystroem_features_give_the_projected_kernel(kernel):
    model = ksparse.Nystroem(kernel, n_components=7).fit(A := abs(X))
    K = pairwise.pairwise_kernels(A, metric=kernel)
    rows, Z = model.component_indices_, model.transform(A)
    assert_allclose(
        Z @ Z.T, K[:, rows] @ np.linalg.solve(K[np.ix_(rows, rows)], K[rows]), atol=1e-7
    )


@pytest.mark.parametrize("algorithm", ["omp", "lasso_lars", "threshold"])
@needs_recent_sklearn
def test_a_sparse_coder_equals_theirs(algorithm):
    atoms = X[:12] / np.linalg.norm(X[:12], axis=1, keepdims=True)
    options = {
        "transform_algorithm": algorithm,
        "transform_alpha": 0.5,
        "split_sign": True,
    }
    mine, theirs = (m.SparseCoder(atoms, **options) for m in (ksparse, decomposition))
    assert_allclose(codes := mine.transform(X), theirs.transform(X), atol=1e-7)
    assert_allclose(mine.inverse_transform(codes), theirs.inverse_transform(codes))


def test_batches_stop_by_themselves_at_as_good_a_dictionary():
    digits = ksparse.datasets.load_digits().data / 16

    def objective(module):
        model = module.MiniBatchDictionaryLearning(12, alpha=0.3, random_state=0).fit(
            digits
        )
        assert model.n_iter_ < 100
        codes = decomposition.sparse_encode(digits, model.components_, alpha=0.3)
        return ((digits - codes @ model.components_) ** 2).sum() / 2 + 0.3 * abs(
            codes
        ).sum()

    assert objective(ksparse) < 1.02 * objective(decomposition)
    endless = {"tol": 0, "max_no_improvement": None, "batch_size": 25}
    model = ksparse.MiniBatchDictionaryLearning(3, max_iter=4, **endless).fit(X)
    assert (model.n_iter_, model.n_steps_) == (4, 12)


@pytest.mark.parametrize("y", [LABELS, LABELS > 0])
def test_l1_min_c_is_where_the_first_weight_appears(y):
    for loss in ("log", "squared_hinge"):
        C = ksparse.l1_min_c(X, y, loss=loss)
        assert pytest.approx(svm.l1_min_c(X, y, loss=loss)) == C
    fits = (ksparse.LinearSVC("l1", C=C * k, tol=1e-10).fit(X, y) for k in (0.99, 1.01))
    assert [fit.coef_.any() or fit.intercept_.any() for fit in fits] == [False, True]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1", "solver": "liblinear"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": None}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
        ({"penalty": "none"}, {"C": np.inf}),
    ],
)
def test_penalty_is_the_older_spelling(old, new):
    mine, expected = (
        ksparse.LogisticRegression(**each).fit(X[:, 1:], LABELS) for each in (old, new)
    )
    assert_array_equal(mine.coef_, expected.coef_)
    if "C" in new:
        assert_allclose(mine.coef_.sum(axis=0), 0, atol=1e-10)


def test_penalty_in_a_search_and_in_conflict():
    old, new = (
        ksparse.LogisticRegressionCV(Cs=3, **each).fit(X, LABELS)
        for each in ({"penalty": "l1"}, {"l1_ratios": [1]})
    )
    assert_array_equal(old.coef_, new.coef_)
    assert old.scores_[0].shape == (5, 3)
    with pytest.warns(UserWarning, match="Inconsistent values"):
        ksparse.LogisticRegression("l2", l1_ratio=0.5).fit(X, LABELS)
    with pytest.raises(ValueError, match="needs l1_ratio"):
        ksparse.LogisticRegression("elasticnet", l1_ratio=None).fit(X, LABELS)


def test_a_scorer_may_decline_weights_and_classes_may_be_words():
    weights = 1.0 + 9 * (np.arange(60) % 3 == 0)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("accuracy").set_score_request(sample_weight=False)
        search = ksparse.LogisticRegressionCV(Cs=3, scoring=scorer).fit(
            X, LABELS, weights
        )
    assert_allclose(12 * search.scores_[0], np.round(12 * search.scores_[0]))
    scores = [
        ksparse.LogisticRegressionCV(Cs=3, scoring="neg_brier_score")
        .fit(X, y)
        .scores_.popitem()[1]
        for y in (LABELS > 0, np.where(LABELS > 0, "yes", "no"))
    ]
    assert_allclose(*scores)


LINEAR = [
    ksparse.LogisticRegression(),
    ksparse.LinearSVC(),
    ksparse.SGDClassifier("log_loss"),
]


@pytest.mark.parametrize("model", LINEAR, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_without_weight_keeps_its_place(model, n_classes):
    y = np.minimum(LABELS + 1, n_classes - 1)
    y[0] = 0
    fit = sklearn.clone(model).fit(X, y, sample_weight=y > 0)
    assert fit.classes_.tolist() == [*range(n_classes)]
    assert np.mean(fit.predict(X)[1:] == y[1:]) > 0.75
    bag = BaggingClassifier(model, 8, random_state=0).fit(X, y)
    assert bag.predict_proba(X).shape == (60, n_classes)


@pytest.mark.parametrize("model", LINEAR, ids=repr)
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_sparse_coefficients_predict_the_same_and_go_on(model, form):
    fit = sklearn.clone(model).fit(X, LABELS)
    expected = fit.decision_function(X)
    assert sp.issparse(fit.sparsify().coef_)
    assert_allclose(fit.decision_function(form(X)), expected)
    assert_allclose(
        pickle.loads(pickle.dumps(fit)).densify().coef_ @ X.T,
        (expected - fit.intercept_).T,
    )
    if "warm_start" in fit.get_params():
        assert fit.set_params(warm_start=True).fit(X, LABELS).score(X, LABELS) > 0.6


def overlap(a, b):
    return np.minimum(a, b).sum()


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("kernel", [overlap, np.dot])
def test_a_callable_may_take_two_rows_where_theirs_does(kernel, width):
    A = abs(X[:, :width])
    mine, theirs = (
        m.KernelRidge(kernel=kernel).fit(A, Y) for m in (ksparse, kernel_ridge)
    )
    assert_allclose(
        pickle.loads(pickle.dumps(mine)).predict(A[:5].tolist()), theirs.predict(A[:5])
    )


def test_arguments_that_scripts_pass():
    A, y = abs(X), Y[:, 0]
    on_lists = ksparse.SVR(kernel=lambda a, b: a @ b.T).fit(A, y).predict(A.tolist())
    assert_allclose(
        on_lists, ksparse.SVR(kernel="linear").fit(A, y).predict(A), atol=0.02
    )
    assert_allclose(ksparse.SVR(C=np.inf, gamma=1).fit(A, y).predict(A), y, atol=0.102)
    assert_allclose(
        *(
            m.KernelRidge(kernel="poly", degree=2.0).fit(A, y).predict(A)
            for m in (ksparse, kernel_ridge)
        )
    )
    K = pairwise.chi2_kernel(A, gamma=0.3)
    expected = svm.SVC(kernel="precomputed").fit(K, LABELS).decision_function(K)
    assert_allclose(
        ksparse.SVC(kernel="chi2", gamma=0.3).fit(A, LABELS).decision_function(A),
        expected,
        atol=0.01,
    )
    start = np.eye(8)[:2] + 0.5
    found = ksparse.SparsePCA(2, V_init=start, max_iter=0).fit(X).components_
    assert_allclose(found, start / np.linalg.norm(start[0]))
    tied = ksparse.SVC(break_ties=True, decision_function_shape="ovo").fit(X, LABELS)
    with pytest.raises(ValueError, match="break_ties"):
        tied.predict(X)
    search = ksparse.SVCCV(2, 2, kernel="chi2", probability=True).fit(A, LABELS)
    assert_allclose(np.exp(search.predict_log_proba(A)), search.predict_proba(A))
    assert ksparse.datasets.load_digits(n_class=3, return_X_y=True)[1].max() == 2


def test_a_repr_is_short_and_its_html_is_escaped():
    model = ksparse.Lasso(penalty_weights={f"<b>{j}": j for j in range(5000)})
    assert len(repr(model)) < 300
    assert "<b>" not in model._repr_html_()
    assert "<th>alpha</th>" in model._repr_html_()


def test_an_svr_without_a_tube_that_fits_says_so():
    with pytest.raises(ValueError, match="no tube holds y"):
        ksparse.SVR(C=np.inf, kernel="linear").fit(X, Y[:, 0])
