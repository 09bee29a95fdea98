import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import parametrize_with_checks, run_python

import ksparse
from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from ksparse.kernels import Gaussian

ESTIMATORS = [
    *(
        ksparse.Lasso(),
        ksparse.ElasticNet(),
        ksparse.LassoLars(),
        ksparse.GreedyRegressor(),
    ),
    *(ksparse.LassoCV(), ksparse.ElasticNetCV(), ksparse.GraphicalLasso()),
    *(
        ksparse.LogisticRegression(),
        ksparse.LogisticRegression(l1_ratio=1),
        ksparse.LogisticRegressionCV(Cs=3),
    ),
    *(ksparse.GroupLasso(2), ksparse.GroupLassoCV(2), ksparse.MultiTaskLasso()),
    *(ksparse.PenalizedRegressor(), ksparse.PenalizedClassifier()),
    *(ksparse.SVCCV(3, 2), ksparse.SVRCV(3, 2), SVC(solver="simplesvm")),
    *(SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()),
    *(SVC(kernel="precomputed"), SVC(kernel=Gaussian(), multi_class="ovr")),
]


def infeasible_checks(estimator):
    """Their weights leave one class too light for nu, which rightly is an error."""
    if not isinstance(estimator, NuSVC):
        return {}
    names = ["check_class_weight_classifiers"]
    names += [
        f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")
    ]
    return dict.fromkeys(names, "nu is infeasible")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=infeasible_checks)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_reaches_kernel_parameters_in_a_pipeline(small):
    pipeline = make_pipeline(StandardScaler(), SVC(kernel=Gaussian()))
    search = GridSearchCV(pipeline, {"svc__kernel__gamma": [1e3, 0.1]}, cv=3).fit(
        small.X, small.y
    )
    assert search.best_estimator_[-1].kernel_.gamma == 0.1


def test_cross_validation_slices_a_precomputed_kernel(small):
    X, y = small.X, small.y
    by_matrix = cross_val_score(SVC(kernel="precomputed"), X @ X.T, y)
    assert by_matrix.tolist() == cross_val_score(SVC(kernel="linear"), X, y).tolist()


def test_metadata_routing_delivers_weights(small):
    weights = 1 + 5 * small.y
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            SVC()
            .set_fit_request(sample_weight="w")
            .set_score_request(sample_weight=False)
        )
        search = GridSearchCV(clone(model), {"C": [1]}).fit(small.X, small.y, w=weights)
    assert (
        search.best_estimator_.objective_
        == SVC().fit(small.X, small.y, weights).objective_
    )


def test_data_frame_columns_are_held_to_their_names(small):
    frame = pd.DataFrame(small.X, columns=list("abcd"))
    model = SVC().fit(frame, pd.Series(small.y).map({0: "no", 1: "yes"}))
    assert model.feature_names_in_.tolist() == list("abcd")
    assert np.mean((model.predict(frame) == "yes") == small.y) > 0.8
    with pytest.raises(ValueError, match="order differs"):
        model.predict(frame[list("bacd")])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(small.X)


def test_errors_and_warnings_are_also_scikit_learns(small):
    with pytest.raises(NotFittedError) as caught:
        SVC().predict(small.X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ksparse.NotFittedError)
    with pytest.warns(ConvergenceWarning) as record:
        SVC(max_iter=1).fit(small.X, small.y)
    assert record[0].filename == __file__


def test_it_works_without_the_optional_packages():
    printed = run_python("""
        import sys
        sys.modules.update(sklearn=None, pandas=None, tqdm=None)
        sys.stderr = sys.stdout
        import ksparse
        X, y = ksparse.datasets.load_digits()
        print(ksparse.SVC(verbose=True).fit(X, y).score(X, y) > 0.99)
    """)
    assert "SVC: 45/45" in printed
    assert printed.endswith("True")
