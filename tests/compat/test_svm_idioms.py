"""What scripts do with LIBSVM beyond `svmutil`'s functions."""

from ctypes import c_double, c_int

import numpy as np
import pytest
from libsvm import commonutil as real_common, svm as real_svm, svmutil as real
from numpy.testing import assert_allclose

from ksparse.compat import commonutil, svm, svmutil as ours

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3)).round(2) * (rng.random((40, 3)) < 0.8)
Y = np.where(X[:, 0] + X[:, 1] > 0, 1, -1)


def test_the_three_modules_have_their_names():
    for mine, theirs in ((svm, real_svm), (commonutil, real_common), (ours, real)):
        assert set(mine.__all__) >= set(theirs.__all__)


def nodes_of(row):
    found = []
    while row[len(found)].index != -1:
        found.append(str(row[len(found)]))
    return found


def test_fields_read_as_pointers(tmp_path):
    path = str(tmp_path / "model")
    real.svm_save_model(path, real.svm_train(Y, X, "-q"))
    mine, theirs = ours.svm_load_model(path), real.svm_load_model(path)
    for name in ("rho", "label", "nSV"):
        assert (
            getattr(mine, name).contents.value == getattr(theirs, name).contents.value
        )
    for i in range(theirs.l):
        assert nodes_of(mine.SV[i]) == nodes_of(theirs.SV[i])
        assert mine.sv_coef[0][i] == theirs.sv_coef[0][i]
    mine, theirs = (module.svm_problem(Y, X) for module in (ours, real))
    assert [*map(nodes_of, mine.x)] == [nodes_of(theirs.x[i]) for i in range(40)]


def test_the_low_level_calls_give_their_results(capfd):
    results = []
    for module in (svm, real_svm):
        calls, said = module.libsvm, []
        prob, param = (
            module.svm_problem(Y, X),
            module.svm_parameter("-c 4 -g 0.5 -e 1e-8"),
        )
        listen = module.PRINT_STRING_FUN(said.append)
        calls.svm_set_print_string_function(listen)
        try:
            pointer, target = calls.svm_train(prob, param), (c_double * 40)()
            calls.svm_cross_validation(prob, param, 40, target)
        finally:
            calls.svm_set_print_string_function(module.PRINT_STRING_FUN())
        assert b"Total nSV" in b"".join(said)
        labels, value = (c_int * 2)(), (c_double * 1)()
        calls.svm_get_labels(pointer, labels)
        calls.svm_predict_values(
            pointer, module.gen_svm_nodearray({1: 1, 3: 1})[0], value
        )
        sizes = pointer.contents.l, module.toPyModel(pointer).get_nr_sv()
        results.append([*target, *labels, *value, *sizes])
    assert_allclose(*results, atol=1e-5)
    assert not capfd.readouterr().out


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-c 0",
        "-s 1 -n 0.99",
        "-s 2 -n 2",
        "-s 3 -p -1",
        "-g -1",
        "-t 0 -g -1",
        "-e 0",
    ],
)
def test_parameters_are_checked_as_theirs_are(flags):
    y = np.where(np.arange(40) < 10, 1, -1)
    mine, theirs = (
        module.libsvm.svm_check_parameter(
            module.svm_problem(y, X), module.svm_parameter(flags)
        )
        for module in (svm, real_svm)
    )
    assert type(mine) is type(theirs)


def test_whole_numbers_may_have_a_point():
    loose, plain = "-q -t 1.0 -d 2.0 -w1.0 2 -v 5.0", "-q -t 1 -d 2 -w1 2 -v 5"
    assert str(ours.svm_parameter(loose)) == str(ours.svm_parameter(plain))
    with pytest.raises(ValueError, match="-d needs a whole number"):
        ours.svm_parameter("-d 2.5")


def test_a_regressions_noise_is_printed(capfd):
    model = ours.svm_train(X[:, 0], X, "-s 3 -b 1")
    assert (
        f"(2sigma),sigma= {model.get_svr_probability():g}\n" in capfd.readouterr().out
    )


def test_their_one_class_model_at_nu_one_loads(tmp_path):
    real.svm_save_model(
        path := str(tmp_path / "m"), real.svm_train(Y, X, "-q -s 2 -n 1")
    )
    mine, theirs = (
        m.svm_predict(Y, X, m.svm_load_model(path), "-q") for m in (ours, real)
    )
    assert mine[::2] == theirs[::2] == ([-1] * 40, [[-np.inf]] * 40)
