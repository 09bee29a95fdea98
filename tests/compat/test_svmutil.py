"""The same calls on `libsvm.svmutil` and on ours."""

import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil as real
from libsvm_peer import libsvm_predict
from numpy.testing import assert_allclose
from support import blobs

import ksparse
from ksparse.compat import svmutil as ours

X, classes, t = blobs(90, 3)
X, LABELS = np.round(X * (X > -0.5), 3), np.array([7, -2, 3])[classes]
FORMS = {
    "dicts": [{j + 1: v for j, v in enumerate(row) if v} for row in X.tolist()],
    "index 0": [dict(enumerate(row)) for row in X.tolist()],
    "lists": X.tolist(),
    "array": X,
    "sparse": sp.csr_matrix(X),
}


def by_row(model):
    """Coefficients by training row, since the order within a class is free."""
    table = np.zeros((len(X) + 1, model.get_nr_class() - 1))
    table[model.get_sv_indices()] = model.get_sv_coef()
    return table


@pytest.mark.parametrize(
    "flags", ["", "-w7 3 -c 5", "-s 1 -n 0.3", "-s 2", "-s 3 -t 1 -r 1 -d 2", "-s 4"]
)
@pytest.mark.parametrize(
    "y", [LABELS, np.sign(t), 1.0 * (t < 0)], ids=["three", "signs", "bits"]
)
@pytest.mark.filterwarnings("ignore:class label")
def test_models_agree(flags, y):
    x = FORMS["dicts"]
    a, b = (
        module.svm_train(y.tolist(), x, f"-q -e 1e-7 {flags}")
        for module in (ours, real)
    )
    for name in ("get_labels", "get_nr_class", "get_svm_type", "is_probability_model"):
        assert getattr(a, name)() == getattr(b, name)()
    assert a.param.gamma == b.param.gamma
    assert_allclose(a.rho, [b.rho[k] for k in range(len(a.rho))], atol=1e-3)
    assert a.get_SV() == [x[i - 1] for i in a.get_sv_indices()]
    if "-t 1" not in flags:
        assert_allclose(by_row(a), by_row(b), atol=2e-2)
    # One unseen index.
    shifted = [{j: v + 0.1 for j, v in row.items()} | {9: 0.3} for row in x]
    labels, _, values = ours.svm_predict([], shifted, a, "-q")
    expected = libsvm_predict(b, shifted)
    assert_allclose(labels, expected[0], atol=1e-3)
    assert_allclose(values, expected[1], atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_same_results_and_lines(form, capfd):
    def script(module):
        model = module.svm_train(
            module.svm_problem(LABELS, FORMS[form]), module.svm_parameter("-q -e 1e-7")
        )
        return *module.svm_predict(LABELS, FORMS[form], model), capfd.readouterr().out

    (labels, scores, values, printed), expected = script(ours), script(real)
    assert (labels, printed) == expected[::3]
    assert (type(labels), type(values[0]), type(labels[0])) == (list, list, float)
    assert_allclose(scores, expected[1])
    assert_allclose(values, expected[2], atol=1e-4)


@pytest.mark.parametrize(
    "container",
    [np.ndarray.tolist, np.asarray, lambda K: [dict(enumerate(r)) for r in K]],
)
def test_a_precomputed_kernel_follows_its_serial_numbers(container):
    rows = np.arange(90)[::-2]
    K = container(np.c_[rows + 1, X[rows] @ X.T])
    a, b = (
        m.svm_train(m.svm_problem(LABELS[rows], K, isKernel=True), "-t 4 -q -e 1e-7")
        for m in (ours, real)
    )
    assert_allclose(
        ours.svm_predict([], K, a, "-q")[2],
        real.svm_predict([], K, b, "-q")[2],
        atol=1e-3,
    )


@pytest.mark.parametrize("flags", ["-s 0", "-s 2", "-s 3"])
def test_probability_models_pass_both_ways_and_pickle(flags, tmp_path):
    path, x = str(tmp_path / "model"), FORMS["dicts"]
    for writer in (real, ours):
        writer.svm_save_model(path, writer.svm_train(LABELS, x, f"-q -b 1 {flags}"))
        a = pickle.loads(pickle.dumps(ours.svm_load_model(path)))
        b = real.svm_load_model(path)
        for mine, theirs in zip(
            *(
                m.svm_predict(LABELS, x, model, "-q -b 1")
                for m, model in ((ours, a), (real, b))
            ),
            strict=True,
        ):
            assert_allclose(mine, theirs, atol=1e-9)
        assert a.get_sv_indices() == [0] * b.get_nr_sv()
        assert flags != "-s 3" or a.get_svr_probability() == b.get_svr_probability()
    ksparse.io.save(a, path)
    assert ksparse.io.load(path).get_sv_coef() == a.get_sv_coef()


def test_an_image_quality_scorer_can_call_the_c_functions():
    results = []
    for module in (ours, real):
        model = module.svm_train(t, X, "-q -s 3 -e 1e-7")
        nodes, largest = module.gen_svm_nodearray(
            [0.5, 0, 2, 1],
            isKernel=model.param.kernel_type == module.kernel_names.PRECOMPUTED,
        )
        nodes[2].index = -1
        results.append(
            [
                largest,
                module.libsvm.svm_predict_probability(
                    model, nodes, (module.c_double * 1)()
                ),
            ]
        )
    assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize(
    "text", ["1 1:0.5 3:2\n-1 2:0 4:1e-3\n2\n", "1 0:1 2:3\n-1 0:2 1:4\n"]
)
def test_files_and_scaling_agree(text, tmp_path):
    (path := tmp_path / "data").write_text(text)
    assert (
        ours.svm_read_problem(path)
        == ours.svm_read_problem(io.StringIO(text))
        == real.svm_read_problem(str(path))
    )
    (y, a), (expected, b) = (
        m.svm_read_problem(str(path), return_scipy=True) for m in (ours, real)
    )
    assert (y.tolist(), a.toarray().tolist()) == (
        expected.tolist(),
        b.toarray().tolist(),
    )
    scaled = (
        m.csr_scale(b, m.csr_find_scale_param(b, lower=0)).toarray()
        for m in (ours, real)
    )
    assert_allclose(*scaled)


def test_cross_validation_and_changed_parameters(capsys):
    param = ours.svm_parameter(["-v", "3", "-q"])
    param.kernel_type, param.C = ours.LINEAR, 2
    accuracy = ours.svm_train(ours.svm_problem(LABELS, X), param)
    assert capsys.readouterr().out == f"Cross Validation Accuracy = {accuracy:g}%\n"
    assert accuracy == pytest.approx(
        real.svm_train(LABELS, X, "-q -v 3 -t 0 -c 2"), abs=10
    )


def test_one_class_gives_a_constant_model(tmp_path):
    with pytest.warns(UserWarning, match="one class"):
        ours.svm_save_model(
            tmp_path / "model", model := ours.svm_train([4, 4], X[:2], "-q")
        )
    theirs = real.svm_load_model(str(tmp_path / "model"))
    assert (
        ours.svm_predict([], X[:3], model, "-q")[::2]
        == real.svm_predict([], X[:3], theirs, "-q")[::2]
    )


def test_bad_input_is_named(tmp_path, capsys):
    for y, x, flags, message in [
        (LABELS, X, "-z", "unknown flag -z"),
        (t, X, "", "not a 32-bit integer"),
        (LABELS[1:], X, "", "90 samples but y has 89"),
        ([1, 2], [{1: np.nan}, {1: 2}], "", "x contains NaN"),
        ([1, 2], [{-1: 1}, {1: 2}], "", "indices"),
        ([1, 2], [[1, 1], [5, 1]], "-t 4", "serial"),
    ]:
        with pytest.raises(ValueError, match=message):
            ours.svm_train(y, x, flags)
    assert ours.svm_load_model(tmp_path / "absent") is None
    assert "absent" in capsys.readouterr().out
    with pytest.raises(ValueError, match="must be an svm_model, got NoneType"):
        ours.svm_save_model(tmp_path / "model", None)
    with pytest.raises(ValueError, match="ty has 2 values but pv has 3"):
        ours.evaluations([1, 2], [1, 2, 3])


def test_a_print_function_gets_the_report(capfd):
    for module in (ours, real):
        pieces, param = [], module.svm_parameter()
        param.print_func = module.PRINT_STRING_FUN(pieces.append)
        model = module.svm_train(module.svm_problem(LABELS, X), param)
        assert b"".join(pieces).endswith(b"Total nSV = %d\n" % model.get_nr_sv())
        assert capfd.readouterr().out == ""
        if module is ours:
            assert pickle.loads(pickle.dumps(model)).rho == model.rho
    real.svm_parameter()  # LIBSVM would go on calling the function, once it is freed.


@pytest.mark.parametrize("row", [[], [0.5], [1, -2, 0.5], [1, 2, 3, 4, 5]], ids=len)
def test_one_list_of_any_length_is_predicted_as_libsvm_does(row, tmp_path):
    rng = np.random.default_rng(0)
    model = real.svm_train([2, 0, 1] * 10, rng.normal(size=(30, 3)), "-q")
    real.svm_save_model(str(tmp_path / "model"), model)
    theirs, mine = (
        each.svm_predict([1], [row], each.svm_load_model(str(tmp_path / "model")), "-q")
        for each in (real, ours)
    )
    assert mine[0] == theirs[0]
    assert_allclose(mine[1], theirs[1])
    assert_allclose(mine[2], theirs[2], atol=1e-12)
