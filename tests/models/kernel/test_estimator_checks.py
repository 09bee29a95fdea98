import pytest
from stream_oracle import always_stream
from support import parametrize_with_checks

import ksparse

ESTIMATORS = [
    ksparse.IncompleteCholesky(),
    ksparse.KernelRidge(),
    ksparse.KernelRidge(kernel="rbf", fit_intercept=True),
    ksparse.KernelRidgeCV(kernel="rbf"),
    ksparse.KernelLogisticRegression(),
    ksparse.KernelLogisticRegressionCV([1.0], [0.1], 2),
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


def centres_are_random(estimator):
    names = [
        f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")
    ]
    return dict.fromkeys(names, "repeated rows change the centres and the steps")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:SVC stopped short")  # On class weights 1e7 apart.
@pytest.mark.parametrize("streams", [False, True])
@parametrize_with_checks(
    [
        ksparse.SVC(rank=50),
        ksparse.SVR(rank=150, gamma=0.01, C=10),
        ksparse.OneClassSVM(rank=50),
        ksparse.KernelRidge(kernel="rbf", gamma=0.01, alpha=0.1, rank=50),
        ksparse.KernelLogisticRegression(rank=50),
        ksparse.KernelPCA(2, kernel="rbf", rank=50),
    ],
    expected_failed_checks=centres_are_random,
    xfail_strict=False,
)
def test_estimator_checks_with_a_rank(estimator, check, streams, monkeypatch):
    if streams:
        always_stream(monkeypatch)
    check(estimator)
