"""`rank=` as users meet it: the choice of method, memory maps, searches and files."""

import sys
import tracemalloc

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from stream_oracle import always_stream, least, recomputed
from support import blobs

import ksparse as ks
from ksparse._core import machine
from ksparse.cli import main

X, y, T = blobs(600, 3)
RBF = {"kernel": "rbf", "gamma": 0.2}


@pytest.fixture(params=["stored", "streamed"])
def either(request, monkeypatch):
    if request.param == "streamed":
        always_stream(monkeypatch)
    return request.param


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ks.SVC(), y),
        (ks.SVC(multi_class="ovr"), y),
        (ks.SVR(), T),
        (ks.OneClassSVM(), y),
    ],
    ids=["pairs", "rest", "SVR", "one class"],
)
def test_an_svm_on_a_stored_factor_brackets_its_minimum(model, target):
    model, s = clone(model).set_params(rank=20), np.arange(600.0) % 3
    best = least(model.fit(X, target, s), X, target, s)
    assert model.objective_ == pytest.approx(recomputed(model, X, target, s))
    assert model.objective_ - model.dual_gap_ <= best + 1e-7 * abs(best)
    assert model.dual_gap_ <= 1e-2 * abs(best)
    assert np.array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize(
    ("shape", "options", "streams"),
    [
        ((300_000, 20), {"rank": 2000}, True),
        ((300_000, 20), {"rank": 2000, "tol": 0}, False),
        ((300_000, 20), {"rank": 2000, "kernel": "linear"}, False),
        ((300_000, 20), {"rank": None}, False),
        ((3000, 20), {"rank": 2000}, False),
        ((30_000, 2000), {"rank": 200}, False),
    ],
)
def test_rows_are_streamed_where_that_pays(shape, options, streams, monkeypatch):
    monkeypatch.setattr(machine, "_system_memory", lambda: 10**11)
    model = ks.KernelRidge(kernel="rbf").set_params(**options)
    assert model._streams(np.broadcast_to(1.0, shape)) == streams


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("u1", "C")])
def test_a_memory_map_is_never_copied(tmp_path, dtype, order, monkeypatch):
    rng, shape = np.random.default_rng(0), (200_000, 60)
    mapped = np.memmap(tmp_path / "X", dtype, "w+", shape=shape, order=order)
    mapped[:] = rng.integers(1, 9, shape, np.uint8)
    t, model = (
        1.0 * mapped[:, 0],
        ks.KernelRidge(kernel="rbf", gamma="scale", rank=150, n_jobs=1),
    )
    tracemalloc.start()
    predicted = model.fit(mapped, t).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * mapped.size / 2
    always_stream(monkeypatch)
    assert_allclose(
        predicted, clone(model).fit(np.array(mapped), t).predict(np.array(mapped))
    )


def test_a_fault_in_a_late_block_is_named(tmp_path, monkeypatch):
    always_stream(monkeypatch)
    mapped = np.memmap(tmp_path / "X", float, "w+", shape=X.shape)
    mapped[:], mapped[-1, 2] = X, np.nan
    with pytest.raises(ValueError, match="NaN in column 2"):
        ks.SVR(rank=5).fit(mapped, T)


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (ks.SVC(rank=0), (X, y), "rank must be"),
        (ks.SVC(rank=5, C=-1), (X, y), "C must be"),
        (ks.SVC(rank=5, kernel="sigmoid"), (X, y), "indefinite"),
        (ks.SVC(rank=5), (X, 0 * y), "1 class"),
        (ks.SVC(rank=5), (X, T), "continuous"),
        (ks.SVR(rank=5), (X, T[1:]), "600 samples but y has 599"),
        (ks.SVR(rank=5), (X, T, 0 * T), "zero for every sample"),
        (ks.SVR(rank=5), (X, T, T), "must not be negative"),
        (ks.KernelRidge(rank=5, alpha=[1, 2]), (X, T), "one entry per target"),
        (ks.SVCCV(param_grid={"rank": [5]}), (X, y), "set rank= too"),
        (ks.KernelRidgeCV(gammas=[1]), (X, T), "has no gamma"),
    ],
)
def test_bad_input_is_named(model, data, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*data)
    assert not model.__sklearn_is_fitted__()


def test_too_many_centres_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(machine, "_system_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"20000 centres needs 4.6\d GB.*lower rank="):
        ks.SVR(rank=20_000).fit(np.zeros((10**5, 2)), np.zeros(10**5))


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("Model", [ks.SVR, ks.KernelRidge])
@pytest.mark.parametrize(
    "data", [(0 * X, T), (X, 0 * T + 3), (X[:1], T[:1])], ids=["X", "y", "row"]
)
def test_constant_data(Model, data):
    found, exact = (Model(rank=rank, **RBF).fit(*data) for rank in (600, None))
    assert found.objective_ == pytest.approx(exact.objective_, 2e-2, 1e-9)


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_about_the_exact_ones(n_classes, options):
    X, y, _ = blobs(6000, n_classes, spread=2)
    models = (ks.SVC(probability=True, rank=rank, **options) for rank in (100, None))
    found, exact = (
        log_loss(y[4000:], m.fit(X[:4000], y[:4000]).predict_proba(X[4000:]))
        for m in models
    )
    assert found < 1.15 * exact


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_libsvm_reads_a_model_on_centres(n_classes, kernel, tmp_path):
    X, y, _ = blobs(300, n_classes)
    model = ks.SVC(kernel=kernel, rank=10, probability=True).fit(X, y)
    ks.io.save_libsvm(model, path := str(tmp_path / "model"))
    theirs = svmutil.svm_load_model(path)
    _, _, table = svmutil.svm_predict([], X, theirs, "-q -b 1")
    assert_allclose(
        np.array(table)[:, np.argsort(theirs.get_labels())],
        model.predict_proba(X),
        atol=5e-3,
    )
    assert np.array_equal(ks.io.load_libsvm(path).predict(X), model.predict(X))


SEARCHES = {
    "SVC": (ks.SVCCV, ks.SVC(), y, None),
    "SVR": (ks.SVRCV, ks.SVR(), T, None),
    "logistic": (
        ks.KernelLogisticRegressionCV,
        ks.KernelLogisticRegression(),
        y,
        "neg_log_loss",
    ),
}


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_scores_as_separate_fits_do(name):
    (Search, model, target, scoring), folds = SEARCHES[name], KFold(3)
    shared, grid = {"rank": 600, "tol": 1e-5}, {"C": [3.0, 0.1], "gamma": [0.05, 0.5]}
    search = Search(*grid.values(), folds, **shared).fit(X[:150], target[:150])
    theirs = GridSearchCV(
        clone(model).set_params(**shared), grid, cv=folds, scoring=scoring
    )
    theirs.fit(X[:150], target[:150])
    assert search.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(
        *(each.cv_results_["mean_test_score"] for each in (search, theirs)), atol=0.01
    )
    assert search.best_estimator_.rank == 600


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("kernel", ["rbf", ks.kernels.Gaussian()])
@pytest.mark.parametrize("target", [T, np.c_[T, np.sin(3 * X[:, 0])]], ids=np.ndim)
def test_ridge_searches_gamma_too(target, kernel):
    X_, t, alphas, gammas = X[:150], target[:150], [0.01, 1.0, 9.0], [1.0, 0.03]
    options = {"kernel": kernel, "rank": 150, "tol": 1e-9, "cv": KFold(3)}
    model = ks.KernelRidgeCV(alphas, gammas=gammas, **options).fit(X_, t)
    each = [
        ks.KernelRidgeCV(alphas, kernel="rbf", gamma=g, cv=KFold(3)).fit(X_, t)
        for g in gammas
    ]
    best = max(each, key=lambda one: one.best_score_)
    assert_allclose(model.mse_path_, [one.mse_path_ for one in each], 1e-3)
    assert (model.gamma_, model.alpha_) == (best.gamma, best.alpha_)
    assert_allclose(model.predict(X), best.predict(X), atol=1e-2)
    assert model.get_params()["gammas"] is gammas


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("Search", [ks.SVCCV, ks.KernelLogisticRegressionCV])
def test_a_fold_may_lack_a_class(Search):
    labels = np.r_[9, y[1:]]
    search = Search([1], 1, 3, rank=20).fit(X, labels)
    assert np.isfinite(search.best_score_)
    assert search.classes_.tolist() == [0, 1, 2, 9]


def test_progress_foresees_the_end(capsys, monkeypatch):
    always_stream(monkeypatch)
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    monkeypatch.setattr("ksparse._core.progress._SECONDS_BETWEEN_LINES", 0)
    ks.SVR(rank=20, verbose=True).fit(X, T)
    *_, middle, _, last = capsys.readouterr().err.splitlines()
    assert middle.endswith("s left")
    assert last.endswith("passes")


@pytest.mark.usefixtures("either")
@pytest.mark.parametrize(
    "command", [["train"], ["train", "-s", "3"], ["tune", "-log2g", "-2,-2,1"]]
)
def test_the_command_takes_a_rank(command, tmp_path):
    ks.io.dump_svmlight(X, y % 2, data := str(tmp_path / "data"))
    assert not main(
        [*command, "-q", "--rank", "15", data, model := str(tmp_path / "model")]
    )
    assert svmutil.svm_load_model(model).get_nr_sv() == 15
