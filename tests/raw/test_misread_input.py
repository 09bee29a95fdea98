"""Input is never silently read as something else."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimators import CLASSES, fit, make, output, table
from numpy.testing import assert_allclose
from support import needs_recent_sklearn

import ksparse as ks
from ksparse.models.common.scores import choose

r = np.random.default_rng(0)
X = r.normal(size=(100, 9))
t = X[:, :3] @ [2, -1, 1] + r.normal(size=100)
y = 1 * (t > 0)
LABELS = np.repeat([0, 1, 2], 3)
CODES = np.arange(40) % 3
quiet = pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")


def frame(column):
    return pd.DataFrame(table(), columns=list("abcd")).assign(zip=column)


@pytest.mark.parametrize(
    "column",
    [
        LABELS[:, None],
        1 + LABELS[:, None],
        LABELS[:, None].tolist(),
        pd.DataFrame(LABELS),
    ],
)
def test_a_column_of_group_labels_is_refused(column):
    group = ks.penalties.Group(column)
    for model in (ks.GroupLasso(column, 0.5), ks.PenalizedRegressor(penalty=group)):
        with pytest.raises(ValueError, match=r"pass np.ravel\(groups\)"):
            model.fit(X, t)
    found = ks.GroupLasso(np.ravel(column), 0.5).fit(X, t).coef_
    assert_allclose(found, [1.531, -0.739, 0.815, *[0] * 6], atol=1e-3)


def test_lists_of_one_index_are_still_groups():
    found = ks.GroupLasso(np.arange(9)[::-1, None], 0.5).fit(X, t).coef_
    assert_allclose(found, ks.Lasso(0.5).fit(X, t).coef_, atol=1e-3)


READ_TABLES = {name for name in CLASSES if "reads_tables" in make(name)._all_traits()}


@quiet
@pytest.mark.parametrize("name", sorted(CLASSES.keys() - READ_TABLES - {"SparseCoder"}))
def test_every_estimator_names_a_column_of_categories(name):
    with pytest.warns(UserWarning, match="categories in X's column 'zip' as numbers"):
        fit(make(name), frame(pd.Categorical(CODES)))


@pytest.mark.parametrize(
    "name", sorted(CLASSES.keys() - READ_TABLES - {"MatrixCompletion"})
)
def test_every_estimator_names_a_column_with_a_hole(name):
    with pytest.raises(ValueError, match="NaN in column 'zip': impute"):
        fit(make(name), frame(np.where(CODES, 1, np.nan)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (frame([f"0213{k}" for k in CODES]), "text in X's column 'zip'"),
        (frame(pd.Categorical(CODES.astype(str))), "categories in X's column 'zip'"),
        (frame(CODES.astype(str)).to_numpy(), "text in X's column 4 "),
        (table().astype(str).tolist(), "text in X's columns 0, 1, 2, 3 "),
    ],
)
def test_what_only_looks_like_numbers_is_read_with_one_warning(given, message):
    with pytest.warns(UserWarning, match=message) as caught:
        model = ks.Lasso(0.01).fit(given, CODES)
    assert len(caught) == 1
    plain = np.asarray(given).astype(float)
    assert_allclose(model.coef_, ks.Lasso(0.01).fit(plain, CODES).coef_)
    with pytest.warns(UserWarning, match=message):
        model.predict(given)


def test_a_target_of_categories_suits_only_a_classifier():
    target = pd.Series(CODES, dtype="category")
    assert ks.SVC().fit(table(), target).classes_.tolist() == [0, 1, 2]
    with pytest.warns(UserWarning, match="categories in y as numbers"):
        ks.SVR().fit(table(), target)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.array([None, *CODES[1:]], "Int64"), "NaN in column 'zip': impute"),
        (pd.array([None, *(CODES[1:] > 0)], "boolean"), "NaN in column 'zip': impute"),
        (np.where(CODES, 1, np.inf), "infinity in column 'zip'"),
        (["1"] * 39 + ["n/a"], "column 'zip' holds 'n/a': one-hot encode"),
        (pd.Categorical(["red"] * 40), "column 'zip' holds 'red': one-hot encode"),
        (pd.date_range("2020", periods=40), "column 'zip' holds Timestamp.*encode it"),
        (pd.to_timedelta(CODES, "D"), "column 'zip' holds Timedelta.*encode it"),
    ],
)
@pytest.mark.parametrize("kind", [ks.Lasso, ks.SVR, ks.HKLRegressor])
def test_an_error_names_the_column_and_the_cure(kind, column, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(frame(column), CODES)


@pytest.mark.parametrize("layout", [np.array, sp.csr_matrix, sp.csc_matrix])
@pytest.mark.parametrize("kind", [ks.Lasso, ks.SVR])
def test_columns_without_names_go_by_their_numbers(kind, layout):
    holed = table()
    holed[5, 1] = holed[2, 3] = np.nan
    with pytest.raises(ValueError, match="X contains NaN in columns 1, 3: impute"):
        kind().fit(layout(holed), CODES)


def test_polars_turns_dates_into_numbers_and_that_is_said():
    pl = pytest.importorskip("polars")
    days = pl.Series(np.datetime64("2020-01-01") + CODES.astype("m8[D]"))
    codes = pl.Series(CODES.astype(str), dtype=pl.Categorical)
    given = pl.DataFrame(table(), list("abcd"))
    with pytest.warns(UserWarning, match="dates or times in X's column 'day'"):
        ks.Lasso().fit(given.with_columns(day=days), CODES)
    with pytest.warns(UserWarning, match="categories in X's column 'zip'"):
        ks.Lasso().fit(given.with_columns(zip=codes), CODES)


@pytest.mark.filterwarnings("ignore:A fold lacks a class")
@pytest.mark.parametrize(
    "scoring", ["neg_brier_score", "d2_log_loss_score", "top_k_accuracy", "roc_auc_ovr"]
)
@needs_recent_sklearn
def test_a_class_that_some_folds_lack_can_be_scored(scoring):
    rare = np.r_[2, 2, y[2:]]
    model = ks.LogisticRegressionCV(scoring=scoring).fit(X, rare)
    scored = np.isfinite(model.scores_[0]).all(axis=1)
    assert scored.sum() == (2 if scoring == "roc_auc_ovr" else 5)
    if scoring == "neg_brier_score":
        assert_allclose(model.C_, 0.3594, atol=1e-4)


def test_an_svm_search_scores_probabilities_on_such_folds():
    search = ks.SVCCV(Cs=2, gammas=1, probability=True, scoring="neg_log_loss")
    search.fit(X, np.r_[[2] * 4, y[4:]])
    assert np.isfinite(search.cv_results_["split4_test_score"]).all()


@needs_recent_sklearn
def test_folds_without_a_score_are_left_out():
    with pytest.warns(Warning, match="Only one class"):
        model = ks.LogisticRegressionCV(scoring="roc_auc").fit(X, t > np.sort(t)[-4])
    scores = model.scores_[True]
    assert np.isnan(scores).all(axis=1).sum() == 2
    assert model.C_[0] == model.Cs_[np.nanmean(scores, axis=0).argmax()]


def test_a_choice_never_falls_on_the_first_candidate_for_want_of_scores():
    nan, inf, strengths = np.nan, np.inf, np.zeros(2)
    assert choose(np.array([[5, nan], [nan, 1]]), strengths, False) == 1
    assert choose(np.array([[5, inf], [1, inf]]), strengths, False) == 1
    assert choose(np.array([[0, nan], [1, 1]]), strengths, False) == 1
    with pytest.raises(ValueError, match="NaN for every candidate"):
        choose(np.array([[inf, nan], [inf, nan]]), strengths, False)


def variants(name):
    """With each form of fit that the estimator has."""
    model = make(name)
    if "kernel" not in model.get_params():
        return [model]
    if name.startswith("Penalized"):
        forms = [{}, *({"penalty": "l2", "kernel": k} for k in ("linear", "rbf"))]
    else:
        forms = [{"kernel": "linear"}, {"kernel": "rbf"}]
    return [make(name).set_params(**form) for form in forms]


@quiet
@pytest.mark.parametrize("name", CLASSES)
def test_an_assignment_to_coefficients_acts_or_raises(name):
    for model in variants(name):
        before = output(fit(model, table()), table())
        for attribute in ("coef_", "dual_coef_", "intercept_"):
            if not hasattr(model, attribute):
                continue
            edited = pickle.loads(pickle.dumps(model))
            value = 2 * getattr(model, attribute) + 0.5
            try:
                setattr(edited, attribute, value)
            except AttributeError:
                continue
            assert not np.allclose(output(edited, table()), before), attribute


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_assigned_dual_coefficients_give_their_own_function(kernel):
    model = ks.KernelRidge(kernel=kernel, gamma=0.1).fit(X, t)
    model.dual_coef_, model.intercept_ = np.eye(100)[7], 3.0
    column = X @ X[7] if kernel == "linear" else np.exp(-0.1 * ((X - X[7]) ** 2).sum(1))
    assert_allclose(model.predict(X), column + 3)


def test_coefficients_that_a_kernel_model_cannot_use_are_refused():
    model = ks.KernelLogisticRegression(kernel="linear").fit(X, y)
    model.coef_ = np.ones((1, 4))
    with pytest.raises(ValueError, match="coef_ and intercept_ must keep the shapes"):
        model.predict(X)
    model.set_params(kernel="rbf").fit(X, y).coef_ = np.ones((1, 9))
    with pytest.raises(ValueError, match="assign to dual_coef_"):
        model.predict(X)


@pytest.mark.parametrize("column", [np.array, list])
def test_a_column_of_strings_is_not_silently_one_token_each(column):
    texts = column([["gattaca"], ["cattaga"], ["tacat"]])
    with pytest.warns(UserWarning, match=r"pass np.ravel\(A\)"):
        ks.kernels.Spectrum(2)(texts)
    assert ks.kernels.Spectrum(2)(np.ravel(texts))[0, 0] == 6


def test_a_missing_label_among_strings_is_not_a_group():
    with pytest.raises(ValueError, match="groups contains NaN"):
        ks.GroupLasso([*"aaabbbcc", np.nan]).fit(X, t)
