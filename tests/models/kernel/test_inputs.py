"""What all the toolbox's estimators promise, whatever they are given."""

import pickle
import runpy
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import blobs

import ksparse
from ksparse._core import machine
from ksparse.kernels import Graph, PyramidMatch, Spectrum, Walk

EXAMPLES = Path(__file__).parents[3] / "examples"
KERNEL_MODELS = [
    ksparse.IncompleteCholesky(),
    ksparse.KernelRidge(kernel="rbf", fit_intercept=True),
    ksparse.KernelRidgeCV(kernel="rbf"),
    ksparse.KernelLogisticRegression(),
    ksparse.PenalizedRegressor("huber", "l2", 0.1, kernel="rbf"),
    ksparse.PenalizedClassifier(penalty="l2", kernel="rbf"),
    ksparse.JointSVC(tol=1e-7),
    ksparse.RankSVM(kernel="rbf", loss="squared_hinge"),
    ksparse.KernelPCA(2, kernel="rbf"),
    ksparse.KernelKMeans(2, init=[0, 1]),
    ksparse.KernelNeighborsClassifier(1),
    ksparse.KernelNeighborsRegressor(1),
    ksparse.KernelNearestMean(),
]
VARIANTS = [
    *KERNEL_MODELS,
    *(clone(m).set_params(kernel="linear") for m in KERNEL_MODELS),
    *(clone(m).set_params(rank=3) for m in KERNEL_MODELS if "rank" in m.get_params()),
    ksparse.LinearSVC(),
    ksparse.LinearSVC(dual=True),
    ksparse.SGDClassifier(alpha=0.1, average=True),
]


def output(model, X):
    names = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) ** 2 for b in B] for a in A], float)


@pytest.mark.parametrize("model", KERNEL_MODELS, ids=repr)
def test_a_named_kernel_on_strings_points_to_the_others(model):
    with pytest.raises(ValueError, match="for strings, point sets or graphs"):
        clone(model).fit(["ab", "bc"], [0, 1])


@pytest.mark.parametrize("model", KERNEL_MODELS, ids=repr)
def test_strings_and_their_precomputed_kernel_agree(model):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijkl"), 6)) for _ in range(45)]
    train, new, y = words[:40], words[40:], np.arange(40) % 3
    direct = clone(model).set_params(kernel=shared_letters).fit(train, y)
    given = (
        clone(model)
        .set_params(kernel="precomputed")
        .fit(shared_letters(train, train), y)
    )
    assert_allclose(
        output(direct, new), output(given, shared_letters(new, train)), atol=1e-8
    )


@pytest.mark.parametrize("model", KERNEL_MODELS, ids=repr)
@pytest.mark.parametrize("kind", ["strings", "sets", "graphs"])
def test_models_on_objects_match_their_gram_and_are_stored(model, kind, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(20) % 3
    kernel, draw = {
        "strings": (Spectrum(2), lambda n: "".join(rng.choice(list("abcé"), 3 * n))),
        "sets": (PyramidMatch(shifts=2), lambda n: rng.normal(size=(n, 2))),
        "graphs": (Walk(1), lambda n: Graph(rng.random((n, n)), rng.choice(3, n))),
    }[kind]
    train, new = [draw(2 + i % 5) for i in range(20)], [draw(3), draw(8)]
    direct = clone(model).set_params(kernel=kernel).fit(train, y)
    given = clone(model).set_params(kernel="precomputed").fit(kernel(train), y)
    values = output(direct, new)
    assert_allclose(values, output(given, kernel(train, new).T), atol=1e-3)
    ksparse.io.save(direct, tmp_path / "model")
    for copy in ksparse.io.load(tmp_path / "model"), pickle.loads(pickle.dumps(direct)):
        assert_array_equal(output(copy, new), values)


@pytest.mark.parametrize("model", VARIANTS, ids=repr)
def test_layouts_agree_and_models_are_stored_exactly(model, tmp_path):
    X, y, _ = blobs(40, 3)
    X = np.round(X * 64) / 64 * (X > -0.3)
    frozen = np.repeat(X, 2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    expected = output(clone(model).fit(X, y), X)
    for given in (frozen, X.astype(np.float32), sp.csc_matrix(X)):
        fitted = clone(model).fit(given, y)
        assert_allclose(output(fitted, X), expected, atol=1e-5)
        assert_allclose(result := output(fitted, given), expected, atol=1e-5)
        ksparse.io.save(fitted, tmp_path / "model")
        for copy in (
            ksparse.io.load(tmp_path / "model"),
            pickle.loads(pickle.dumps(fitted)),
        ):
            assert_array_equal(output(copy, given), result)


@pytest.mark.filterwarnings("ignore:.*(stopped short|singular|distinct samples)")
@pytest.mark.parametrize("model", VARIANTS, ids=repr)
def test_extreme_data_gives_finite_values_or_names_the_cause(model):
    X, y, _ = blobs(12)
    model = clone(model)
    if "max_iter" in model.get_params():
        model.set_params(max_iter=20)
    for scale, shift in (
        (0, 0),
        (0, 3),
        (1e-100, 0),
        (1e-200, 0),
        (1e40, 0),
        (1e200, 0),
        (1, 1e9),
    ):
        for given in (X * scale + shift, sp.csr_matrix((X * scale + shift) * (X > 0))):
            try:
                assert np.isfinite(output(model.fit(given, y), given)).all()
            except ValueError as error:
                assert "scale X" in str(error)
                assert scale not in (0, 1)


@pytest.mark.parametrize("model", KERNEL_MODELS, ids=repr)
def test_threads_do_not_change_the_result(model):
    X, y, _ = blobs(420)
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(output(one, X), output(two, X), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [KERNEL_MODELS[k] for k in (0, 1, 2, 3, 4, 7)] + [ksparse.KernelPCA(kernel="rbf")],
    ids=repr,
)
def test_a_fit_beyond_memory_is_refused_and_rank_avoids_it(model, monkeypatch):
    monkeypatch.setattr(machine, "_system_memory", lambda: 10**8)
    X, y, _ = blobs(12_000)
    model = clone(model)
    if type(model) is ksparse.KernelRidge:  # Or it would iterate, in less memory.
        model.set_params(tol=0)
    with pytest.raises(MemoryError, match=r"needs [\d.]+ GB.*rank="):
        model.fit(X, y)
    assert not model.__sklearn_is_fitted__()
    assert np.isfinite(output(model.set_params(rank=5).fit(X, y), X[:5])).all()


def test_a_few_components_need_no_kernel_matrix(monkeypatch):
    X, model = blobs(300)[0], ksparse.KernelPCA(2, kernel="rbf")
    expected = model.fit_transform(X)
    monkeypatch.setattr(machine, "_TOO_SMALL_TO_CHECK", 0)
    monkeypatch.setattr(machine, "_system_memory", lambda: 500_000)  # K has 720,000.
    assert_allclose(model.fit_transform(X), expected, atol=1e-8)


@pytest.mark.parametrize(
    "model", [KERNEL_MODELS[k] for k in (3, 4, 6, 7, 9)] + VARIANTS[-3:], ids=repr
)
def test_max_time_ends_a_fit_with_a_warning(model):
    X, y, _ = blobs(300)
    with pytest.warns(ksparse.ConvergenceWarning, match="max_time"):
        model = clone(model).set_params(max_time=0).fit(X, y)
    assert np.isfinite(output(model, X)).all()


@pytest.mark.parametrize(
    "model",
    [
        ksparse.KernelRidge(1e-6, kernel="rbf"),
        ksparse.KernelRidgeCV(kernel="rbf"),
        ksparse.IncompleteCholesky(),
        ksparse.JointSVC(C=1e3, gamma=0.01),
        ksparse.LinearSVC(loss="hinge", C=1e5, max_iter=10**9),
        ksparse.SGDClassifier(tol=None, max_iter=10**9),
    ],
    ids=repr,
)
def test_ctrl_c_stops_a_fit_and_leaves_it_unfitted(model):
    # A linear SVM needs many classes and columns to outlast the timer.
    classes, columns = (20, 400) if isinstance(model, ksparse.LinearSVC) else (3, 20)
    X, y, _ = blobs(7000, classes, columns, spread=0)
    main = threading.get_ident()
    timer = threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert not model.__sklearn_is_fitted__()


def test_definiteness_is_sampled_from_many_support_vectors():
    X, y, _ = blobs(600, spread=0)
    model = ksparse.SVC(kernel="precomputed").fit(X @ X.T, y)
    assert len(model.support_) > 256
    assert model.dual_gap_ < 1


def last_numbers(capsys):
    return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]


def test_kernel_pca_denoises_digits_better_than_linear_pca(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "denoise_digits.py"))
    _, noisy, linear, kernel = last_numbers(capsys)
    assert kernel < linear < noisy


def test_rank_svm_beats_a_random_order_on_mq2008(public_data, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["example", str(public_data / "mq2008_sample.xz")])
    runpy.run_path(str(EXAMPLES / "rank_documents.py"))
    random, *learned, perfect = last_numbers(capsys)
    assert random + 0.1 < min(learned) <= max(learned) < perfect
