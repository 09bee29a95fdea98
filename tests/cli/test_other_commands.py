import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import blobs

import ksparse
from ksparse import cli as commands, io

X, y, t = blobs(200, 3)


def test_tune_scales_searches_and_writes_what_predict_needs(cli):
    # A sorted file, whose features have very different scales.
    order = np.argsort(y[:150])
    io.dump_svmlight(X[order] * [1e4, 1, 1, 1e-3, 1], y[order], "train")
    io.dump_svmlight(X[150:] * [1e4, 1, 1, 1e-3, 1], y[150:], "test")
    *grid, best, accuracy, _ = cli(
        "tune -b 1 -log2c -1,3,2 -log2g 1,-3,-2 train --test test"
    ).out.splitlines()
    assert [line.split()[:2] for line in grid[:2]] == [
        ["c=0.5", "g=2"],
        ["c=0.5", "g=0.5"],
    ]
    assert len(grid) == 9
    assert best.removeprefix("Best ") == max(
        grid, key=lambda line: float(line.split("=")[-1])
    )
    assert float(accuracy.split()[2][:-1]) > 80
    assert cli("predict -r train.range test train.model out").out.endswith(
        accuracy + "\n"
    )
    Path("scaled").write_text(cli("scale -r train.range test").out)
    assert cli("predict scaled train.model out").out.endswith(accuracy + "\n")


def test_tune_for_regression_and_bad_flags(cli):
    io.dump_svmlight(X, 100 * t, "train")
    assert float(cli("tune -q -s 3 train best").out.split("mse=")[1]) < 0.2 * np.var(
        100 * t
    )
    assert Path("best.range").exists()
    assert "use -s 3" in cli("tune train", 1).err
    assert "BEGIN,END,STEP" in cli("tune -log2c 1,5,-1 train", 1).err


@pytest.mark.parametrize("zero_based", [False, True])
def test_lasso_selects_features_and_predict_keeps_their_columns(cli, zero_based):
    io.dump_svmlight(X * [1e-3, 1, 1, 1, 1], t, "train", zero_based=zero_based)
    selected = cli("lasso --standardize --one-se train").out.splitlines()[3:]
    assert [int(line.split(":")[0]) + zero_based for line in selected] == [1, 5]
    model = io.load("train.ksparse")
    for data, seen in [(np.c_[X, X], X), (X[:, :2], X * [1, 1, 0, 0, 0])]:
        io.dump_svmlight(data, t, "test", zero_based=zero_based)
        assert "Mean squared error" in cli("predict test train.ksparse out").out
        assert_allclose(np.loadtxt("out"), model.predict(seen))


def test_libsvms_names_are_installed_on_request_and_replace_nothing(cli):
    io.dump_svmlight(X, y, "train")
    cli("link bin")
    printed = subprocess.run(
        ["bin/svm-train", "-v", "2", "train"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert printed.stdout == cli("train -v 2 train").out
    cli("link --remove bin")
    assert not any(Path("bin").iterdir())
    Path("bin/svm-scale").write_text("theirs")
    assert "another program" in cli("link bin", 1).err
    assert [path.read_text() for path in Path("bin").iterdir()] == ["theirs"]


def test_vendor_copies_the_source_and_guards_what_is_there(cli):
    assert "subdir('host/_vendor/ksparse')" in cli("vendor host/_vendor").out
    copy = Path("host/_vendor/ksparse")
    assert (copy / "VERSION").read_text().strip() == ksparse.__version__
    assert "Redistribution" in (copy / "LICENSE").read_text()
    assert not list(copy.rglob("*.so"))
    (copy / "patch").touch()
    assert "--force" in cli("vendor host/_vendor", 1).err
    cli("vendor --force host/_vendor/ksparse")
    assert not (copy / "patch").exists()
    (copy / "VERSION").unlink()
    assert "not a vendored" in cli("vendor --force host/_vendor", 1).err


@pytest.mark.parametrize("name", commands._COMMANDS)
def test_every_command_has_help_with_an_example(cli, name):
    assert name in cli("--help").out
    assert name in cli("help").out
    assert f"Example: ksparse {name}" in cli(f"{name} --help").out


@pytest.mark.parametrize(
    "line",
    ["train data", "tune data", "lasso data", "scale data", "predict data m out"],
)
def test_progress_shows_on_a_terminal_only(cli, line, monkeypatch):
    io.dump_svmlight(np.abs(X), y, "data")
    cli("train data m")
    assert "%" not in cli(line).err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "100%" in cli(line).err


@pytest.mark.parametrize("name", ["tune", "lasso"])
def test_a_search_can_be_drawn(cli, name):
    io.dump_svmlight(X, y, "data")
    assert ".png" in cli(f"{name} data --plot figure.txt", 1).err
    cli(f"{name} data --plot figure.svg")
    assert ("gamma" if name == "tune" else "coefficient") in Path(
        "figure.svg"
    ).read_text()


def test_tune_checks_its_test_file_first_and_quotes_its_advice(cli, capfd):
    io.dump_svmlight(X, y, "train")
    Path("test").write_text("1,2 1:1\n")
    assert "a comma in the label" in cli("tune train --test test", 1).err
    assert not Path("train.model").exists()
    assert commands.main(["tune", "-t", "0", "-log2c", "0,0,1", "train", "a b"]) == 0
    assert "-r 'a b.range' DATA 'a b' OUTPUT" in capfd.readouterr().out


def test_standardizing_weighs_by_spread_and_passes_over_constant_columns(cli):
    data = np.c_[X * (X > 0), np.full(len(X), 0.1)]
    io.dump_svmlight(data, t, "train")
    cli("lasso --standardize train --plot figure.svg")
    assert_allclose(
        io.load("train.ksparse").penalty_weights, [*data.std(axis=0)[:-1], 1]
    )
    assert "standardised coefficient" in Path("figure.svg").read_text()


def test_predict_says_that_an_archive_is_cut_short(cli):
    io.dump_svmlight(X, t, "train")
    cli("lasso train model")
    Path("model").write_bytes(Path("model").read_bytes()[:500])
    assert "incomplete or damaged" in cli("predict train model out", 1).err
