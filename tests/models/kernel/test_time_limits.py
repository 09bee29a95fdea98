"""What the kernel and margin models keep when time runs out, on a clock that counts."""

import warnings
from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import ksparse
from ksparse._core import deadline
from ksparse._core.threads import checkpoint, team_of
from ksparse.kernels import Gaussian, feature_distances
from ksparse.solvers.linalg import cutoff, eigen, panels
from ksparse.solvers.stopping import Stop

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 5))
T = np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=400)
KERNEL = Gaussian(0.1)


class Clock:
    time = 0.0


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(deadline, "now", lambda: clock.time)
    return clock


def late(model, *data):
    with pytest.warns(ksparse.ConvergenceWarning, match="max_time"):
        return model.fit(*data)


def test_every_thread_leaves_an_abandoned_block(clock):
    reached = []

    def task(i):
        clock.time += 1
        checkpoint()
        reached.append(i)

    with team_of(2) as team, deadline.abandoned_at(deadline.Deadline(5)):
        team.map(task, range(100))
    assert 0 < len(reached) < 10
    checkpoint()


def test_an_inner_block_does_not_swallow_the_outer_deadline(clock):
    with deadline.abandoned_at(deadline.Deadline(1)):
        with deadline.abandoned_at(deadline.Deadline(9)):
            clock.time = 2
            checkpoint()
        pytest.fail("the outer block went on")


@pytest.mark.parametrize(("seconds", "size"), [(0, 32), (600, 333), (2000, 1000)])
def test_the_largest_finished_sample_is_kept_with_its_warnings(seconds, size, clock):
    def fit(rows):
        cutoff.warn(f"{len(rows)} rows")
        clock.time += len(rows)
        checkpoint()
        return rows

    with pytest.warns(UserWarning, match="rows") as caught:
        rows, outcome = cutoff.fit_in_time(
            fit, np.arange(1000), deadline.Deadline(seconds)
        )
    assert [str(each.message) for each in caught] == [f"{size} rows"]
    assert len(rows) == outcome.n_steps == size
    assert outcome.stop is (Stop.CONVERGED if size == 1000 else Stop.TIME)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("kernel", "d"), [(KERNEL, 5), ("linear", 5), ("linear", 50)])
def test_a_late_ridge_is_exact_on_its_sample(kernel, d, intercept):
    Z = np.random.default_rng(1).normal(size=(400, d)) + 1
    model = ksparse.KernelRidge(kernel=kernel, fit_intercept=intercept, max_time=0)
    rows = np.flatnonzero(late(model, Z, T).dual_coef_)
    exact = ksparse.KernelRidge(kernel=kernel, fit_intercept=intercept)
    exact.fit(Z[rows], T[rows])
    assert len(rows) == 32
    assert model.dual_coef_.shape == T.shape
    assert model.dual_gap_ == np.inf
    assert_allclose(model.predict(Z), exact.predict(Z), atol=1e-9)
    assert_allclose(model.objective_, exact.objective_)


@pytest.mark.parametrize("kernel", [KERNEL, "linear"])
def test_a_late_search_scores_only_the_folds_that_ran(kernel):
    model = ksparse.KernelRidgeCV([0.1, 1e6], kernel=kernel, cv=4, max_time=0)
    assert late(model, X, T).alpha_ == 0.1
    assert_allclose(model.mse_path_[1], np.mean(T[:100] ** 2), rtol=1e-3)


@pytest.mark.parametrize(
    "data", [X, np.tile(X, 9), sp.csr_matrix(np.tile(X > 1, 9) * 1.0)]
)
@pytest.mark.parametrize("rank", [None, 20])
@pytest.mark.parametrize("kernel", [KERNEL, "linear"])
def test_a_late_pca_projects_all_of_x(kernel, rank, data):
    model = ksparse.KernelPCA(3, kernel=kernel, rank=rank, max_time=0)
    with pytest.warns(ksparse.ConvergenceWarning, match="max_time"):
        components = model.fit_transform(data)
    assert_allclose(components, model.transform(data), atol=1e-9)
    assert model.eigenvalues_.all()


def test_a_late_nearest_mean_has_every_class():
    y = np.r_[np.zeros(390), 1 + np.arange(10)]
    model = late(ksparse.KernelNearestMean(kernel=KERNEL, max_time=0), X, y)
    rows = model.support_
    exact = ksparse.KernelNearestMean(kernel=KERNEL).fit(X[rows], y[rows])
    assert len(rows) <= 32 + 11
    assert_allclose(model.decision_function(X), exact.decision_function(X))


def test_late_kmeans_keeps_its_first_centres():
    repeated = np.r_[X, X[:9]]
    model = late(ksparse.KernelKMeans(6, kernel=KERNEL, max_time=0), repeated)
    squares = feature_distances(KERNEL, repeated, model.X_fit_) ** 2
    assert len(model.support_) == 6
    assert_allclose(model.inertia_, squares.min(axis=1).sum())
    assert_array_equal(model.labels_, model.predict(repeated))


def test_a_late_factor_reports_its_true_error(monkeypatch):
    ranks = set()
    for ticks in range(0, 30, 3):
        monkeypatch.setattr(deadline, "now", count().__next__)
        model = ksparse.IncompleteCholesky(KERNEL, max_time=ticks, n_jobs=1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ksparse.ConvergenceWarning)
            G = model.fit_transform(X)
        assert_allclose(model.error_, len(X) - (G**2).sum(), atol=1e-8)
        ranks.add(model.rank_)
    assert len(ranks) > 2


@pytest.mark.parametrize(
    "model",
    [
        ksparse.KernelRidge(kernel="rbf", rank=60),
        ksparse.KernelRidgeCV(kernel="rbf"),
        ksparse.KernelRidgeCV(cv=3),
    ],
    ids=repr,
)
def test_enough_time_changes_nothing(model):
    expected = model.set_params(max_time=None).fit(X, T).predict(X)
    assert_array_equal(model.set_params(max_time=1e9).fit(X, T).predict(X), expected)


@pytest.mark.parametrize("Model", [ksparse.LinearSVC, ksparse.SGDClassifier])
def test_every_class_gets_some_of_the_time(Model, monkeypatch):
    monkeypatch.setattr(deadline, "now", count().__next__)
    model = Model(loss="hinge", tol=0, max_time=60, n_jobs=1)
    assert late(model, X, T.argsort().argsort() // 80).coef_.any(axis=1).all()


def test_the_neighbours_check_max_time():
    with pytest.raises(ValueError, match="max_time"):
        ksparse.KernelNeighborsRegressor(max_time=-1).fit(X, T)


def test_work_in_pieces_gives_the_same_answer(monkeypatch):
    model = ksparse.KernelPCA(3, kernel=KERNEL)
    expected = model.fit_transform(X)
    monkeypatch.setattr(panels, "_LONGEST_PRODUCT", 2000)
    monkeypatch.setattr(eigen, "_DIRECT", 4)
    assert_allclose(model.fit_transform(X), expected, atol=1e-7)
