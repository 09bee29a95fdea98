"""What every model of this family does alike."""

import pickle
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import parametrize_with_checks

from ksparse import (
    NMF,
    ConvergenceWarning,
    DictionaryLearning,
    MatrixCompletion,
    RobustPCA,
    SparsePCA,
    io,
    penalties,
)

MODELS = [
    DictionaryLearning(3, alpha=0.1, max_iter=5),
    DictionaryLearning(3, penalty="l0", max_norm=2, batch_size=10, max_iter=5),
    SparsePCA(2, alpha=0.1, tol=1e-5),
    SparsePCA(2, n_nonzero_coefs=2),
    NMF(2),
    MatrixCompletion(alphas=3),
    RobustPCA(),
    NMF(2, beta_loss="kullback-leibler"),
    DictionaryLearning(
        3, alpha=0.1, penalty=penalties.DAG([(0, 1), (0, 2)]), max_iter=2
    ),
]
X = (
    np.random.default_rng(0).random((30, 2)) @ np.random.default_rng(1).random((2, 6))
    + np.random.default_rng(2).random((30, 6)) / 5
)
each_model = pytest.mark.parametrize(
    "model", MODELS, ids=lambda model: type(model).__name__
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
@parametrize_with_checks(MODELS[:7])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_model
def test_stored_and_repeated_fits_are_identical(model, tmp_path):
    model = clone(model).fit(X)
    io.save(model, tmp_path / "model")
    for twin in (
        pickle.loads(pickle.dumps(model)),
        io.load(tmp_path / "model"),
        clone(model).fit(X),
    ):
        assert_array_equal(twin.transform(X), model.transform(X))
        assert_array_equal(twin.components_, model.components_)


@each_model
def test_layouts_and_frames_give_the_same_fit(model):
    expected, strided = clone(model).fit_transform(X), X.repeat(2, axis=1)[:, ::2]
    strided.flags.writeable = False
    for form in (strided, np.asfortranarray(X), sp.csc_array(X), X.tolist()):
        assert_allclose(clone(model).fit_transform(form), expected, atol=1e-5)
    assert_allclose(
        clone(model).fit_transform(X.astype(np.float32)), expected, atol=0.1
    )
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(30) + 5)
    model = clone(model).set_output(transform="pandas")
    for result in (model.fit_transform(frame), model.transform(frame)):
        assert result.index[0] == 5
        assert list(result.columns) == list(model.get_feature_names_out())


@each_model
@pytest.mark.parametrize(
    "table",
    [0 * X, 0 * X + 0.1, X[:1], X[:, :1], X[[0] * 9]],
    ids=["zero", "constant", "row", "column", "equal rows"],
)
def test_degenerate_tables_give_finite_answers(model, table):
    model = clone(model)
    codes = model.fit_transform(table)
    assert np.isfinite(codes).all() and np.isfinite(model.components_).all()
    assert 0 <= model.objective_ <= 3 * (table**2 + table).sum() + 1e-20
    assert table.any() or not codes.any()


@pytest.mark.parametrize("scale", [2.0**-150, 2.0**150])
@pytest.mark.parametrize(
    "model", [MODELS[1], *MODELS[3:8]], ids=lambda model: type(model).__name__
)
def test_the_unit_does_not_matter(model, scale):
    def reconstruction(table):
        fit = clone(model)
        return getattr(fit, "inverse_transform", np.asarray)(fit.fit_transform(table))

    assert_allclose(reconstruction(X * scale) / scale, reconstruction(X), atol=1e-4)


@each_model
def test_bad_input_is_refused_and_the_fit_is_kept(model):
    model = clone(model).fit(X)
    before = model.transform(X)
    for table, message in (
        (X[:0], "no samples"),
        (X + np.inf, "infinity"),
        (X * 1e200, "too large"),
        (X * 1e-200, "too small"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(table[:, :4])
    assert_array_equal(model.transform(X), before)


@pytest.mark.parametrize("model", MODELS[2:8], ids=lambda model: type(model).__name__)
def test_max_time_warns_and_verbose_reports(model, capsys):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = clone(model).set_params(max_time=0, verbose=True)
        model.set_params(
            **{"alpha": 0.1} if isinstance(model, MatrixCompletion) else {}
        ).fit(X)
    assert type(model).__name__ in capsys.readouterr().err
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        DictionaryLearning(30),
        SparsePCA(30, alpha=0.1),
        NMF(30),
        NMF(30, beta_loss=1),
        MatrixCompletion(3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_threads_do_not_change_the_result(model):
    table = np.random.default_rng(0).random((1500, 200))
    one, two = (
        clone(model).set_params(max_iter=3, n_jobs=n).fit(table) for n in (1, 2)
    )
    assert_allclose(one.components_, two.components_, atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        DictionaryLearning(100),
        SparsePCA(200, tol=0),
        NMF(tol=0, beta_loss=1),
        MatrixCompletion(1, tol=0),
        RobustPCA(tol=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_ctrl_c_stops_an_endless_fit(model):
    table = np.random.default_rng(0).random((40_000, 30))
    model = clone(model).set_params(max_iter=10**9, max_time=30)
    main = threading.main_thread()
    timer = threading.Timer(0.15, signal.pthread_kill, (main.ident, signal.SIGINT))
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.fit(table if not isinstance(model, SparsePCA) else table.reshape(-1, 300))
    assert time.process_time() - start < 3
    assert not hasattr(model, "components_")
