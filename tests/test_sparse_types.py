"""Users get SciPy's sparse matrices, though SciPy means to warn of each one that is built."""

import estimators
import numpy as np
import pytest
import scipy.sparse as sp

import ksparse
from ksparse import io, kernels
from ksparse.compat import spams, svmutil

X = sp.csr_array(estimators.table())
MATRICES = sp.csr_matrix, sp.csc_matrix, sp.coo_matrix, sp.dia_matrix


@pytest.fixture(autouse=True)
def deprecated(monkeypatch):
    def refuse(self, *_, **__):
        pytest.fail(f"a {type(self).__name__} was built")

    for kind in MATRICES:
        monkeypatch.setattr(kind, "__init__", refuse)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in estimators.CLASSES
        if "dense_only" not in estimators.make(name)._all_traits()
    ],
)
def test_every_estimator(name, tmp_path):
    model = estimators.fit(estimators.make(name), X)
    io.save(model, tmp_path / "model")
    for each in model, io.load(tmp_path / "model"):
        names = [name for name in dir(each) if name[0] != "_" == name[-1]]
        results = [estimators.output(each, X), *(getattr(each, n, 0) for n in names)]
        assert not [result for result in results if isinstance(result, sp.sparray)]


def test_functions(tmp_path):
    A, y = X.toarray(), np.arange(X.shape[0]) % 2
    io.dump_svmlight(X, y, tmp_path / "data")
    by_row = [
        io.load_svmlight(tmp_path / "data")[0],
        svmutil.svm_read_problem(tmp_path / "data", True)[1],
        svmutil.csr_scale(X, svmutil.csr_find_scale_param(X, lower=0)),
        ksparse.sparse_encode(A, A[:5], sparse_output=True),
        kernels.Spectrum(2).features(["abab"]),
        kernels.Graph(1 - np.eye(3)).adjacency,
        ksparse.LinearSVC().fit(X, y).sparsify().coef_,
    ]
    assert ksparse.Lasso(0.01).fit(X, y).sparse_coef_.shape == (1, 4)
    assert set(map(type, by_row)) == {sp.csr_matrix}
    by_column = spams.lasso(A.T, A[:5].T, lambda1=0.1), spams.omp(A.T, A[:5].T, L=1)
    assert set(map(type, by_column)) == {sp.csc_matrix}


def test_users_own_kernels_splitters_and_scorers_get_matrices():
    seen, y = set(), np.arange(X.shape[0]) % 2

    def kernel(A, B):
        seen.update([("kernel", type(A)), ("kernel", type(B))])
        return A.toarray() @ B.toarray().T

    def scorer(model, X, y):
        seen.add(("scorer", type(X)))
        return 0.0

    class Halves:
        def split(self, X, y, groups):
            seen.add(("splitter", type(X)))
            yield np.arange(20), np.arange(20, 40)

    ksparse.SVC(kernel=kernel).fit(X, y).predict(X)
    ksparse.LogisticRegressionCV(Cs=2, cv=Halves(), scoring=scorer).fit(X, y)
    assert seen == {
        ("kernel", sp.csr_matrix),
        ("splitter", sp.csc_matrix),
        ("scorer", sp.csc_matrix),
    }
