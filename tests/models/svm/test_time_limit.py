"""What a kernel SVM holds when time runs out, on a clock that its kernel advances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from support import blobs, gaussian

from ksparse import SVC, SVCCV, SVR, ConvergenceWarning, NuSVC, OneClassSVM, svm_path
from ksparse._core import deadline
from ksparse._core.threads import checkpoint
from ksparse.models.svm import classifier_base


class TimedKernel:
    """Each entry takes a second. Like a compiled kernel, it stops at checkpoints."""

    def __init__(self):
        self.seconds = 0

    def __deepcopy__(self, memo):
        return self

    def __call__(self, A, B):
        checkpoint()
        self.seconds += len(A) * len(B)
        return gaussian(A, B, 0.2)


@pytest.fixture
def kernel(monkeypatch):
    timed = TimedKernel()
    monkeypatch.setattr(deadline, "now", lambda: float(timed.seconds))
    return timed


def late(model, *data):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        return model.fit(*data)


@pytest.mark.parametrize("solver", ["smo", "simplesvm"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, OneClassSVM])
def test_a_long_pass_is_abandoned_for_a_model_without_a_gap(kernel, kind, solver):
    X, y, _ = blobs(3000)
    model = late(kind(kernel=kernel, solver=solver, max_time=5e5, n_jobs=1), X, y)
    assert kernel.seconds < 5e5 + 512**2 + 32 * len(X)  # A tile, and the intercept.
    assert (model.fit_status_, model.dual_gap_) == (1, np.inf)
    assert len(model.support_) > 0
    assert np.isfinite(model.predict(X[:50])).all()
    if kind is not OneClassSVM:
        assert abs(model.dual_coef_.sum()) < 1e-9


@pytest.mark.parametrize("name", ["linear", "rbf"])
def test_pairs_that_were_not_begun_vote_for_the_nearer_first_sample(name):
    X, y, _ = blobs(200, 8)
    options = {"kernel": name, "decision_function_shape": "ovo", "max_time": 0}
    model = late(SVC(**options), X + 3, y)
    firsts = X[np.unique(y, return_index=True)[1]]
    distances = ((X[:, None] - firsts) ** 2).sum(axis=2)
    i, j = np.triu_indices(8, 1)
    nearer = distances[:, i] < distances[:, j]
    assert np.array_equal((model.decision_function(X + 3) > 0)[:, 1:], nearer[:, 1:])
    assert model.dual_gap_ == np.inf


def test_machines_in_runs_are_those_trained_one_by_one(monkeypatch):
    X, y, _ = blobs(200, 8)
    model = SVC(solver="simplesvm")
    expected = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(classifier_base, "_MOST_TASKS", 7)
    assert np.array_equal(model.fit(X, y).decision_function(X), expected)


def test_classes_that_were_not_begun_are_denied():
    X, y, _ = blobs(90, 3)
    model = late(SVC(multi_class="ovr", max_time=0), X, y)
    assert (model.decision_function(X)[:, 1:] == -1).all()


def test_probabilities_without_a_finished_fold_follow_the_decision_values(kernel):
    X, y, _ = blobs(1100)  # On fewer rows, the folds need no more of the kernel.
    plain = SVC(kernel=kernel, n_jobs=1).fit(X, y)
    model = SVC(
        kernel=kernel, probability=True, max_time=1.2 * kernel.seconds, n_jobs=1
    )
    late(model, X, y)
    assert_allclose(model.predict_proba(X)[:, 1], expit(plain.decision_function(X)))


def test_a_search_with_no_time_fits_the_middle_of_its_grid(small):
    model = late(SVCCV([1, 2, 3], [0.1, 0.2, 0.3], max_time=0), small.X, small.y)
    assert model.best_params_ == {"C": 2, "gamma": 0.2}
    assert np.isnan(model.cv_results_["mean_test_score"]).all()
    assert np.isnan(model.best_score_)


def test_a_search_chooses_among_the_candidates_that_it_finished(small, kernel):
    def slow_accuracy(model, X, y):
        kernel.seconds += 1
        return model.score(X, y)

    options = {"cv": 2, "scoring": slow_accuracy, "n_jobs": 1}
    whole = SVCCV([1, 9], [0.1, 1], **options).fit(small.X, small.y)
    cut = late(SVCCV([1, 9], [0.1, 1], max_time=3, **options), small.X, small.y)
    scores = cut.cv_results_["mean_test_score"]
    assert_allclose(scores[::2], whole.cv_results_["mean_test_score"][::2])
    assert np.isnan(scores[1::2]).all()
    assert cut.best_params_["gamma"] == 0.1


def test_a_path_keeps_only_its_finished_legs(kernel):
    X, y, _ = blobs(400)
    options = {"cache_size": 0.1, "n_jobs": 1}
    whole = svm_path(X, y, kernel, **options)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        cut = svm_path(X, y, kernel, max_time=kernel.seconds / 2, **options)
    assert 0 < len(cut.knots) < len(whole.knots)
    events = cut.knots[:-1]  # The last is where the leg ended, between two events.
    assert_allclose(events, whole.knots[: len(events)])
