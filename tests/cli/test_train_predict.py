import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from libsvm_peer import libsvm_predict
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

from ksparse.io import dump_svmlight

X, codes, t = blobs(150, 3)
X, LABELS = X.round(3), np.array([7, -2, 3])[(codes - codes[0]) % 3]
NUMBER = r"-?\d+\.?\d*"


def target(flags):
    return t if "-s 3" in flags or "-s 4" in flags else LABELS


def report(text):
    lines = re.findall(r"^(?:nu|C|epsilon|obj|nSV|Total nSV) = .*", text, re.MULTILINE)
    return re.sub(NUMBER, "#", "\n".join(lines)), np.array(
        re.findall(NUMBER, " ".join(lines)), float
    )


@pytest.mark.parametrize(
    "flags",
    [
        *(
            "",
            "-t 0 -c 0.5 -h 0 -m 10",
            "-t 1 -d 2 -r -1e-3 -g 0.1",
            "-w-2 3 -w7 0.5 -w-2 2",
        ),
        *("-s 1 -n 0.4", "-s 2 -n 0.2", "-s 3 -p 0.3 -c 2", "-s 4 -n 0.3"),
    ],
)
def test_train_prints_what_libsvm_prints(cli, capfd, flags):
    dump_svmlight(X, target(flags), "data")
    ours = cli(f"train -e 1e-8 {flags} data").out
    svmutil.svm_train(target(flags), X, f"-e 1e-8 {flags}")
    ctypes.CDLL(None).fflush(None)
    theirs = capfd.readouterr().out
    assert ours.count("optimization finished, #iter = ") == theirs.count("finished") > 0
    assert report(ours)[0] == report(theirs)[0]
    assert_allclose(report(ours)[1], report(theirs)[1], rtol=1e-4, atol=1e-4)
    assert Path("data.model").exists()


@pytest.mark.parametrize("b", [0, 1])
@pytest.mark.parametrize("svm_type", range(5))
def test_predict_writes_what_libsvm_predicts(cli, svm_type, b):
    y = target(f"-s {svm_type}")
    dump_svmlight(X[:100], y[:100], "train")
    dump_svmlight(X[100:], y[100:], "test")
    assert cli(f"train -q -b 1 -s {svm_type} train model").out == ""
    printed = cli(f"predict -b {b} test model out").out
    model = svmutil.svm_load_model("model")
    table = b and svm_type < 3
    labels, values = libsvm_predict(model, X[100:], table)
    accuracy, error, r2 = svmutil.evaluations(y[100:], labels)
    output = np.loadtxt("out", skiprows=int(table), ndmin=2)
    assert_allclose(output[:, 0], labels, atol=1e-12)
    if table:
        assert_allclose(output[:, 1:], values, rtol=1e-5)
        title = "label normal outlier" if svm_type == 2 else "labels 7 "
        assert Path("out").read_text().startswith(title)
    if svm_type < 3:
        assert (
            f"Accuracy = {accuracy:g}% ({round(accuracy / 2)}/50) (classification)\n"
            in printed
        )
    else:
        assert f"Mean squared error = {error:g} (regression)\n" in printed
        assert f"Squared correlation coefficient = {r2:g} (regression)\n" in printed


def test_the_noise_scale_and_density_marks_agree_with_libsvm(cli):
    dump_svmlight(X, t, "data")
    cli("train -q -b 1 -s 3 data model")
    theirs = svmutil.svm_train(t, X, "-q -b 1 -s 3").get_svr_probability()
    assert_allclose(
        svmutil.svm_load_model("model").get_svr_probability(), theirs, rtol=0.15
    )
    cli("train -q -b 1 -s 2 data model")
    models = svmutil.svm_load_model("model"), svmutil.svm_train(t, X, "-q -b 1 -s 2")
    assert_allclose(*(model.prob_density_marks[:10] for model in models), atol=0.1)


def test_minus_one_and_one_are_listed_as_libsvm_lists_them(cli):
    Path("data").write_text("-1 1:1\n+1 1:2\n")
    cli("train data model")
    assert "label 1 -1\n" in Path("model").read_text()


@pytest.mark.parametrize("flags", ["", "-s 3"])
def test_leave_one_out_equals_libsvm(cli, flags):
    y = t[:40] if flags else np.sign(LABELS[:40])  # Two classes leave no tied vote.
    dump_svmlight(X[:40], y, "data")
    result = cli(f"train -q -v 99 -e 1e-8 {flags} data")
    first = result.out.splitlines()[0]
    assert first.startswith(
        "Cross Validation Mean squared error = "
        if flags
        else "Cross Validation Accuracy = "
    )
    expected = svmutil.svm_train(y, X[:40], f"-q -v 40 -e 1e-8 {flags}")
    assert_allclose(float(first.split()[-1].rstrip("%")), expected, rtol=1e-4)
    assert "leaving one out" in result.err
    assert not Path("data.model").exists()


def test_a_precomputed_subset_in_any_order_equals_the_linear_kernel(cli):
    rows = np.random.default_rng(0).permutation(150)[:90]
    table = np.c_[np.arange(1, 151), X @ X.T]
    outputs = []
    for kernel, data in ((4, table), (0, X)):
        dump_svmlight(data[rows], LABELS[rows], "train", zero_based=True)
        dump_svmlight(data, LABELS, "test", zero_based=True)
        cli(f"train -t {kernel} -e 1e-8 train model")
        outputs.append([cli("predict test model out").out, Path("out").read_text()])
        outputs[-1].append(cli(f"train -t {kernel} -e 1e-8 -v 3 train").out)
    assert outputs[0] == outputs[1]


def test_a_precomputed_model_needs_its_kernel_values(cli):
    Path("train").write_text("1 0:1 1:1 2:0.5\n2 0:2 1:0.5 2:1\n")
    Path("test").write_text("1 0:1 1:1\n")
    cli("train -t 4 train model")
    assert (
        "up to index 2, and the data ends at 1" in cli("predict test model out", 1).err
    )


@pytest.mark.parametrize("width", [2, 7])
def test_index_zero_and_other_widths_behave_as_in_libsvm(cli, width):
    Z = np.random.default_rng(1).normal(size=(30, width))
    dump_svmlight(X, t, "train", zero_based=True)
    dump_svmlight(Z, t[:30], "test", zero_based=True)
    cli("train -s 3 train model")
    cli("predict test model out")
    assert "gamma 0.25\n" in Path("model").read_text()
    expected = svmutil.svm_predict(
        [], [dict(enumerate(z)) for z in Z], svmutil.svm_load_model("model"), "-q"
    )[0]
    assert_allclose(np.loadtxt("out"), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train bad model", "bad: Wrong input format at line 2"),
        ("train real model", "real: Wrong input format at line 1: the class 0.5"),
        ("train absent model", "absent: No such file"),
        ("train data absent/model", "cannot write absent/model"),
        ("train -c 0 data model", "C must be"),
        ("train -c x data model", "-c needs a finite number"),
        ("train -s 5 data model", "-s needs a number from 0 to 4"),
        ("train -z 1 data", "unknown flag -z"),
        ("train data -g", "-g lacks a value"),
        ("train -v 1 data", "at least 2 folds"),
        ("train -t 4 data model", "needs 0:SERIAL"),
        ("train", "usage: ksparse train"),
        ("predict -b 1 data model out", "no probability model"),
        ("predict data data out", "data, line 1"),
        ("fly", "unknown command"),
    ],
)
def test_bad_input_prints_one_line_and_keeps_the_model(cli, line, message):
    dump_svmlight(X, LABELS, "data")
    Path("bad").write_text("1 1:1\n2 1:x\n")
    Path("real").write_text("0.5 1:1\n")
    cli("train data model")
    before = Path("model").read_bytes()
    result = cli(line, status=1)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert message in result.err
    assert Path("model").read_bytes() == before


def test_a9a_gives_libsvms_accuracy(cli, public_data):
    cli(f"train -c 1 -g 0.05 {public_data}/a9a.xz model")
    accuracy = cli(f"predict {public_data}/a9a.t.xz model out").out
    assert abs(int(re.search(r"\((\d+)/16281", accuracy)[1]) - 13853) <= 3
    assert_array_equal(np.unique(np.loadtxt("out")), [-1, 1])


def test_the_demo_runs_as_a_program():
    printed = subprocess.check_output(
        [sys.executable, "-m", "ksparse", "demo"], text=True
    )
    assert float(re.search(r"test accuracy (.*)%", printed)[1]) > 97


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="needs /dev/stdout")
def test_output_to_a_redirected_stream_is_appended(cli):
    Path("data").write_text("-1 1:1\n1 1:2\n")
    cli("train data model")
    Path("log").write_text("earlier\n")
    command = [
        sys.executable,
        "-m",
        "ksparse",
        "predict",
        "data",
        "model",
        "/dev/stdout",
    ]
    with open("log", "a") as log:
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\n-1\n1\nAccuracy = 100%")
