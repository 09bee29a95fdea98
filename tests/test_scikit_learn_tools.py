"""scikit-learn's own tools around our models. `.ci/versions` runs these on its oldest too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import base, datasets, ensemble, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ksparse
from ksparse import SVC, LogisticRegression, LogisticRegressionCV

X, y = datasets.load_iris(return_X_y=True)


def test_the_kinds_are_known():
    assert base.is_classifier(SVC()) and not base.is_regressor(SVC())
    assert base.is_regressor(ksparse.Lasso())
    assert base.is_outlier_detector(ksparse.OneClassSVM())


def test_folds_are_stratified_and_gram_matrices_cut_both_ways():
    scores = model_selection.cross_val_score(SVC(kernel="linear"), X, y, cv=3)
    assert scores.min() > 0.9
    model = SVC(kernel="precomputed")
    assert_allclose(model_selection.cross_val_score(model, X @ X.T, y, cv=3), scores)


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        make_pipeline(StandardScaler(), SVC()),
        CalibratedClassifierCV(SVC()),
        ensemble.VotingClassifier([("a", LogisticRegression())], voting="soft"),
        ensemble.StackingClassifier([("a", SVC())], LogisticRegression()),
        ensemble.BaggingClassifier(SVC(), 3, random_state=0),
        model_selection.GridSearchCV(SVC(), {"C": [1, 10]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_wrappers_score_by_area(model):
    areas = model_selection.cross_val_score(model, X, y == 2, scoring="roc_auc", cv=3)
    assert areas.min() > 0.95


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(l1_ratio=1), LogisticRegressionCV(Cs=[1.0], l1_ratios=[1])],
)
def test_selection_keeps_every_feature_of_an_l1_model(model):
    selector = SelectFromModel(model).fit(X, y == 1)
    assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)
    assert selector.estimator_.get_params()["penalty"] == "deprecated"


def test_alpha_is_the_inverse_of_C():
    by_alpha, by_C = LogisticRegression(alpha=4), LogisticRegression(C=0.25)
    assert_array_equal(by_alpha.fit(X, y).coef_, by_C.fit(X, y).coef_)
    for alphas, Cs in ([4, 0.5], [0.25, 2]), (3, 3):
        search = LogisticRegressionCV(alphas=alphas).fit(X, y)
        assert_allclose(search.coef_, LogisticRegressionCV(Cs=Cs).fit(X, y).coef_)
        assert np.isin(search.alpha_, search.alphas_).all()
    for model in LogisticRegression(C=2, alpha=2), LogisticRegressionCV(Cs=2, alphas=2):
        with pytest.raises(ValueError, match="not both"):
            model.fit(X, y)
