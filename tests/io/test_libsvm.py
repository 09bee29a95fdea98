"""Model files cross between ksparse and LIBSVM in both directions."""

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil
from libsvm_peer import libsvm_predict
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from ksparse import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM, io
from ksparse.kernels import Linear

KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
TYPES = [
    (SVC, 2),
    (SVC, 4),
    (NuSVC, 2),
    (NuSVC, 3),
    (OneClassSVM, 1),
    (SVR, 1),
    (NuSVR, 1),
]
NUMBER = {SVC: 0, NuSVC: 1, OneClassSVM: 2, SVR: 3, NuSVR: 4}


def problem(n_classes, kernel):
    """Our X, LIBSVM's X, and labels that first appear out of order."""
    X, y, t = blobs(120, max(2, n_classes), spread=1.5)
    X = X.round(3)
    y = t if n_classes == 1 else np.array([7, -2, 30, 4])[(y - y[0]) % n_classes]
    if kernel != "precomputed":
        return X, X, y
    K = X @ X.T
    return K, [[i + 1, *row] for i, row in enumerate(K.tolist())], y


def assert_same_outputs(ours, X, theirs, their_X):
    labels, values = libsvm_predict(theirs, their_X)
    if getattr(ours, "probability", False):
        likeliest, proba = libsvm_predict(theirs, their_X, probability=True)
        assert_allclose(
            ours.predict_proba(X)[
                :, np.searchsorted(ours.classes_, theirs.get_labels())
            ],
            proba,
            atol=1e-6,
        )
        assert_array_equal(ours.predict(X), likeliest)
        ours.set_params(probability=False)
    if isinstance(ours, OneClassSVM):
        assert_allclose(ours.decision_function(X), np.ravel(values), atol=1e-9)
    else:
        assert_allclose(ours.predict(X), labels, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "n_classes"), TYPES)
def test_libsvm_reads_our_models(kind, n_classes, kernel, tmp_path):
    X, their_X, y = problem(n_classes, kernel)
    ours = kind(
        kernel=kernel,
        gamma=0.02,
        coef0=0.1,
        **{"probability": True} if n_classes > 1 else {},
    )
    io.save_libsvm(ours.fit(X, y), tmp_path / "model")
    assert_same_outputs(
        ours, X, svmutil.svm_load_model(str(tmp_path / "model")), their_X
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "n_classes"), TYPES)
def test_we_read_libsvms_models_and_write_them_back(kind, n_classes, kernel, tmp_path):
    X, their_X, y = problem(n_classes, kernel)
    flags = f"-s {NUMBER[kind]} -t {KERNELS.index(kernel)} -g 0.02 -r 0.1 -b 1 -q"
    data = svmutil.svm_problem(y, their_X, isKernel=kernel == "precomputed")
    first, second, third = (str(tmp_path / name) for name in "abc")
    svmutil.svm_save_model(first, svmutil.svm_train(data, flags))
    ours = io.load_libsvm(first)
    assert type(ours) is kind
    io.save(ours, second)
    io.save_libsvm(io.load(second), second)
    assert_same_outputs(ours, X, svmutil.svm_load_model(first), their_X)
    svmutil.svm_save_model(third, svmutil.svm_load_model(second))
    assert (tmp_path / "c").read_text().replace("-0 ", "0 ") == (
        tmp_path / "a"
    ).read_text().replace("-0 ", "0 ")


CYCLE = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 3
rho -9 9 -9
label 5 1 3
nr_sv 1 1 1
SV
1 1 1:1
-1 1 2:1
-1 -1 1:-1
"""


def load(tmp_path, text, **options):
    (tmp_path / "model").write_bytes(text.encode())
    return io.load_libsvm(tmp_path / "model", **options)


def test_tied_votes_go_to_the_first_label_of_the_file(tmp_path):
    assert load(tmp_path, CYCLE).predict([[0, 0]]).tolist() == [5]
    assert load(
        tmp_path, CYCLE.replace("\n", "\r\n").replace("5 1 3", "3 5 1")
    ).predict([[0, 0]]).tolist() == [3]


def test_a_loaded_model_takes_any_width_unless_told(tmp_path):
    model = load(tmp_path, CYCLE).set_params(decision_function_shape="ovo")
    assert_allclose(model.decision_function([[1]]), model.decision_function([[1, 0]]))
    near = model.decision_function([[1, 0]])
    far = model.decision_function(sp.csr_array([[1, 0, 2]]))
    assert_allclose(far - model.intercept_, (near - model.intercept_) * np.exp(-2))
    with pytest.raises(ValueError, match="expecting 4 features"):
        load(tmp_path, CYCLE, n_features=4).predict([[1]])


def test_a_model_with_one_class_predicts_it(tmp_path):
    text = "svm_type c_svc\nkernel_type linear\nnr_class 1\ntotal_sv 0\nrho\nlabel 4\nnr_sv 0\nSV\n"
    assert load(tmp_path, text).predict([[1], [2]]).tolist() == [4, 4]


def test_a_model_cut_anywhere_is_called_incomplete(tmp_path):
    """Within the last line that is a warning, which these tests raise."""
    for length in range(len(CYCLE)):
        with pytest.raises((ValueError, UserWarning), match="incomplete") as raised:
            load(tmp_path, CYCLE[:length])
        assert raised.type is ValueError or "\n" not in CYCLE[length:-1]


def test_a_model_without_its_last_line_break_loads_with_a_warning(tmp_path):
    text = (
        "svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n1 1:2"
    )
    with pytest.warns(UserWarning, match="may be cut"):
        assert load(tmp_path, text).predict([[3]]) == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma 0.5\n", "", "lacks the field gamma"),
        ("gamma 0.5", "gamma 0,5", "line 3: gamma is malformed"),
        ("gamma 0.5", "gamma nan", "line 3: gamma is out of range"),
        ("gamma 0.5", "sigma 1", "line 3: 'sigma' is not a field"),
        ("svm_type c_svc", "solver_type L2R_LR", "LIBLINEAR"),
        ("nr_class 3", "nr_class 2000000000", "rho has 3 values"),
        ("total_sv 3", "total_sv 2000000000", "nr_sv does not add up"),
        ("5 1 3", "5 1 1", "label is repeated"),
        ("rbf", "laplace", "kernel_type 'laplace'"),
        ("-1 1 2:1", "-1 2:1", "line 11"),
    ],
)
def test_a_damaged_model_is_refused_by_name(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, CYCLE.replace(old, new))


def test_what_libsvm_cannot_hold_is_refused(tmp_path):
    X, y, _ = blobs(30, 3)
    for model, labels in [
        (SVC(), y.astype(str)),
        (SVC(multi_class="ovr"), y),
        (SVC(kernel=2 * Linear()), y),
    ]:
        with pytest.raises(ValueError, match=r"use io\.save"):
            io.save_libsvm(model.fit(X, labels), tmp_path / "model")


def test_a_bad_width_and_a_search_are_refused_by_name(tmp_path):
    K, labels, path = np.eye(4), [0, 1, 0, 1], tmp_path / "model"
    io.save_libsvm(SVC(kernel="precomputed").fit(K, labels), path)
    with pytest.raises(ValueError, match="n_features must be an integer >= 1"):
        io.load_libsvm(path, -3)
    with pytest.raises(ValueError, match="save its best_estimator_"):
        io.save_libsvm(SVCCV(2, 2, cv=2).fit(K, labels), path)
