import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import ksparse

ESTIMATORS = [
    ksparse.IncompleteCholesky(),
    ksparse.KernelRidge(),
    ksparse.KernelRidge(kernel="rbf", fit_intercept=True),
    ksparse.KernelRidgeCV(kernel="rbf"),
    ksparse.KernelLogisticRegression(),
    ksparse.JointSVC(),
    ksparse.RankSVM(),
    ksparse.KernelPCA(),
    ksparse.KernelPCA(2, kernel="rbf"),
    ksparse.KernelKMeans(3),
    ksparse.KernelNeighborsClassifier(),
    ksparse.KernelNeighborsRegressor(),
    ksparse.KernelNearestMean(),
    ksparse.PenalizedRegressor(penalty="l2", alpha=1e-3, kernel="rbf", tol=1e-14),
    ksparse.LinearSVC(),
    ksparse.SGDClassifier(),
]


def weights_are_not_repeats(estimator):
    reason = {
        ksparse.SGDClassifier: "a weight lengthens a step, and a repeat adds one",
    }.get(type(estimator))
    names = [
        f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")
    ]
    return dict.fromkeys(names, reason) if reason else {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:SGDClassifier stopped short")  # On weights of 1000.
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=weights_are_not_repeats)
def test_estimator_checks(estimator, check):
    check(estimator)
