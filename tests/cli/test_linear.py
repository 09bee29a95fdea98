"""linear-train and linear-predict, beside LIBLINEAR's Python interface."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ksparse.io import dump_svmlight

real = pytest.importorskip("liblinear.liblinearutil")
X = np.random.default_rng(0).normal(size=(60, 4))
Y = X[:, :3].argmax(axis=1) + 1


@pytest.fixture(autouse=True)
def data(tmp_path):
    dump_svmlight(X, Y, tmp_path / "data")


def test_probabilities_are_those_that_liblinear_gives_for_the_file(cli):
    assert "Objective value" in cli("linear-train -s 0 -B 1 data").out
    printed = cli("linear-predict -b 1 data data.model out").out
    model = real.load_model("data.model")
    labels, scores, table = real.predict(Y, X, model, "-q -b 1")
    assert printed == f"Accuracy = {scores[0]:g}% ({(labels == Y).sum()}/60)\n"
    assert Path("out").read_text().split("\n")[0].split()[1:] == [
        *map(str, model.get_labels())
    ]
    assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, table], rtol=1e-5)


def test_rows_need_no_labels(cli):
    cli("linear-train -q -s 11 data m")
    assert "Mean squared error" in cli("linear-predict data m expected").out
    Path("bare").write_text(re.sub(r"(?m)^\d ", "", Path("data").read_text()))
    assert not cli("linear-predict bare m out").out
    assert Path("out").read_text() == Path("expected").read_text()


def test_folds_and_searches_print_what_scripts_parse_and_write_nothing(cli):
    assert re.fullmatch(
        r"Cross Validation Accuracy = [\d.]+%\n", cli("linear-train -v 3 data").out
    )
    assert re.search(
        r"rate=.*\nBest C = \S+  CV accuracy = \S+%\n$",
        cli("linear-train -C data").out,
        re.S,
    )
    assert not Path("data.model").exists()


def test_a_file_of_the_other_tool_is_named(cli):
    cli("train -q data kernel")
    cli("linear-train -q data linear")
    assert "LIBSVM model" in cli("linear-predict data kernel out", 1).err
    assert "linear-predict" in cli("predict data linear out", 1).err
    assert "-s 0, 6 or 7" in cli("linear-predict -b 1 data linear out", 1).err
    Path("zero").write_text("1 0:1\n")
    assert cli("linear-train zero", 1).err.endswith("indices start at 1\n")
