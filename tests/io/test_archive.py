import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support import blobs

import ksparse
from ksparse import SVC, SVR, NuSVC, NuSVR, OneClassSVM, io
from ksparse.kernels import Gaussian, Linear

X, y, t = blobs(80, 3)
NAMES = pd.Series(np.array(["a", "β", "c"])[y])
CASES = [
    (
        SVC(probability=True, class_weight={"a": 2}),
        pd.DataFrame(X, columns=list("vwxyz")),
        NAMES,
    ),
    (
        SVC(kernel="linear", C=np.float32(2), random_state=np.random.RandomState(0)),
        X,
        y,
    ),
    (SVC(kernel="precomputed", multi_class="ovr", max_time=np.inf), X @ X.T, y),
    (
        NuSVC(random_state=np.random.default_rng(0)),
        sp.csr_array(X),
        np.c_[y == 0, y > 0, X[:, 0] > 0],
    ),
    (
        SVR(
            kernel=Gaussian().on(slice(2)) * Linear().on(range(3)).normalized()
            + 2 * Linear()
        ),
        X,
        t,
    ),
    (NuSVR(kernel="poly"), sp.csr_array(X), t),
    (OneClassSVM(kernel="sigmoid"), X, None),
    (ksparse.Lasso(0.1, penalty_weights=[0, 1, 1, 1, np.inf]), X.astype("f4"), t),
    (ksparse.ElasticNet(0.1), X, np.c_[t, y]),
    (ksparse.LassoLars(0.1), X, np.c_[t, y]),
    (ksparse.LassoCV(cv=[(range(50), range(50, 80))]), X, t),
    (ksparse.ElasticNetCV(l1_ratio=[0.5, 1]), X, t),
    (ksparse.GreedyRegressor(2), X, t),
    (ksparse.LogisticRegression(), X, NAMES),
    (ksparse.LogisticRegressionCV(Cs=3), X, NAMES),
    (ksparse.GraphicalLasso(), X, None),
    (ksparse.SVCCV(3, 2), X, NAMES),
    (ksparse.SVRCV(2, 2, kernel=Gaussian()), X, t),
    (ksparse.GroupLasso([[0, 1], [1, 4]], 0.1), X, t),
    (ksparse.GroupLassoCV(list("aabbc")), X, t),
    (ksparse.MultiTaskLasso(0.1), X, np.c_[t, y]),
    (
        ksparse.PenalizedRegressor(
            ksparse.losses.Huber(), ksparse.penalties.DAG([(0, 1)]), 0.1
        ),
        X,
        t,
    ),
    (ksparse.PenalizedClassifier(penalty=ksparse.penalties.L2()), X, NAMES),
]


@pytest.fixture
def saved(tmp_path):
    io.save(SVC().fit(X, y), tmp_path / "model")
    return tmp_path / "model"


def rewrite_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(change(json.loads(members["model.json"])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(("model", "X", "y"), CASES)
def test_archives_and_pickles_give_identical_outputs(model, X, y, tmp_path):
    io.save(model.fit(X, y), tmp_path / "model")
    for twin in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model)
        assert vars(twin).keys() == vars(model).keys()
        for method in ("predict", "decision_function", "predict_proba", "mahalanobis"):
            if hasattr(model, method):
                assert_array_equal(
                    getattr(twin, method)(X), getattr(model, method)(X), strict=True
                )


def test_a_pickle_names_only_public_classes():
    data = pickle.dumps(SVC(kernel=Gaussian() + Linear()).fit(X, y), protocol=0)
    modules = {
        line.partition(b"ksparse")[2]
        for line in data.split(b"\n")
        if b"ksparse" in line
    }
    assert modules == {b"", b".kernels"}


def test_a_file_cut_anywhere_is_called_incomplete(saved):
    data = saved.read_bytes()
    for length in range(0, len(data), 97):
        saved.write_bytes(data[:length])
        with pytest.raises(ValueError, match="incomplete"):
            io.load(saved)


def test_a_changed_byte_is_refused_or_harmless(saved):
    data = saved.read_bytes()
    expected = io.load(saved).decision_function(X)
    n_refused = 0
    for position in range(0, len(data), 23):
        saved.write_bytes(
            data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]
        )
        try:
            model = io.load(saved)
        except ValueError:
            n_refused += 1
        else:
            assert_array_equal(model.decision_function(X), expected)
    assert n_refused > len(data) / 46


@pytest.mark.parametrize(
    "change", [{"format": 99}, {"model": {"instance": ["os.system", {"dict": []}]}}]
)
def test_a_later_format_or_a_foreign_class_is_refused(saved, change):
    rewrite_manifest(saved, lambda manifest: manifest | change)
    with pytest.raises(ValueError, match="upgrade ksparse"):
        io.load(saved)


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=r"cannot save model\.kernel"):
        io.save(SVC(kernel=lambda A, B: A @ B.T).fit(X, y), saved)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == ["model"]


@pytest.mark.parametrize(
    "write", [io.save, io.save_libsvm, lambda _, path: io.dump_svmlight(X, y, path)]
)
def test_an_interrupted_write_leaves_the_old_file(saved, write, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before, model = saved.read_bytes(), SVR().fit(X, t)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(model, saved)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == ["model"]


def test_saving_keeps_links_and_permissions(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link")).symlink_to(saved)
    io.save(SVR(C=3), link)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777, io.load(saved).C) == (
        True,
        0o600,
        3,
    )
