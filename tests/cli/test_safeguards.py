"""A command that cannot be right says so, and one that is ended leaves nothing behind."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import blobs

from ksparse.io import dump_svmlight

TUNE = "tune -q -log2c 0,0,1 -log2g 0,0,1 raw my.model"


def write_raw(scale=100, offset=1000):
    X, y, _ = blobs(200, spread=2)
    dump_svmlight(offset + scale * X, y, "raw")


@pytest.mark.parametrize(
    ("scale", "offset"), [(100, 1000), (1e-3, 0), (0.1, 0.5), (1, 0)]
)
def test_a_forgotten_range_file_is_named(cli, scale, offset):
    write_raw(scale, offset)
    cli(TUNE)
    assert "pass -r my.range" in cli("predict raw my.model out").err
    assert not cli("predict -r my.range raw my.model out").err
    Path("scaled").write_text(cli("scale -r my.range raw").out)
    assert not cli("predict scaled my.model out").err
    assert "scaled already" in cli("predict -r my.range scaled my.model out").err


def test_so_is_the_need_for_one_that_lies_elsewhere(cli):
    write_raw()
    cli(f"{TUNE} --range other")
    assert "my.model was trained on values" in cli("predict raw my.model out").err


def test_a_range_file_that_is_not_the_models_causes_no_alarm(cli):
    write_raw()
    cli(TUNE)
    cli("train -q raw my.model")
    assert not cli("predict raw my.model out").err
    Path("my.range").write_text("notes\n")
    assert not cli("predict raw my.model out").err


def test_a_range_file_that_lacks_features_is_named(cli):
    write_raw()
    cli(TUNE)
    lines = Path("my.range").read_text().splitlines(keepends=True)
    Path("cut").write_text("".join(lines[:-2]))
    assert "cut lacks 2 of the model's" in cli("predict -r cut raw my.model out").err
    Path("narrow").write_text("1 1:1000\n")
    assert "my.range" in cli("predict narrow my.model out").err


def test_a_linear_model_on_time_stamps_predicts_as_it_was_trained(cli):
    g = np.random.default_rng(0)
    Z = g.normal(size=(300, 4))
    z = 1 * (Z[:, 0] + 0.5 * g.normal(size=300) > 0)
    Z[:, 3] = 1.7e9 + g.integers(0, 1000, 300)
    dump_svmlight(Z, z, "data")
    cli("train -q -t 0 data model")
    assert "83.3333%" in cli("predict data model out").out


@pytest.mark.parametrize("command", ["train", "tune"])
def test_an_index_that_no_model_file_holds_is_refused_at_once(cli, command):
    Path("data").write_text("1 1:1\n-1 5000000000:1\n")
    assert "indices up to 2147483647" in cli(f"{command} data model", 1).err
    assert not Path("model").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_that_is_ended_while_it_writes_leaves_no_draft(tmp_path, number):
    (tmp_path / "data").write_text("1 1:1\n-1 2:1\n")
    (tmp_path / "model").write_text("old")
    code = (
        "import os, signal, ksparse.cli\n"
        f"signal.signal({int(number)}, signal.SIG_DFL)\n"
        f"os.fsync = lambda _: signal.raise_signal({int(number)})\n"
        "ksparse.cli.main(['train', 'data', 'model'])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -number
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "model"]
    assert (tmp_path / "model").read_text() == "old"
