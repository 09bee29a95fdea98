import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ksparse.io import dump_svmlight

DATA = "1 1:2 2:7 4:-1\n3 1:4 2:7\n2 1:3 2:7 4:3\n"


def test_ranges_count_absent_entries_and_skip_constant_features(cli):
    Path("data").write_text(DATA)
    assert (
        cli("scale -y 0 1 -s ranges data").out
        == "0 1:-1 4:-1 \n1 1:1 4:-0.5 \n0.5 4:1 \n"
    )
    assert Path("ranges").read_text() == "y\n0 1\n1 3\nx\n-1 1\n1 2 4\n4 -1 3\n"


def test_restored_ranges_override_flags_and_do_not_clip(cli):
    Path("data").write_text(DATA)
    cli("scale -l 0 -s ranges data")
    Path("test").write_text("5 qid:3 1:8 9:1\n6 qid:3 9:2\n")
    result = cli("scale -u 9 -r ranges test")
    assert result.out == "5 qid:3 1:3 4:0.25 \n6 qid:3 1:-1 4:0.25 \n"
    assert "from index 9" in result.err


@pytest.mark.skipif(not shutil.which("svm-scale"), reason="needs LIBSVM's svm-scale")
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -2 -u 5 -y -1 1"])
def test_output_and_ranges_equal_svm_scale_byte_for_byte(cli, small, flags):
    dump_svmlight(
        np.c_[small.X * (small.X > -0.3), np.ones(60), small.X + 9], small.t, "data"
    )
    theirs = subprocess.check_output(
        f"svm-scale {flags} -s theirs data".split(), text=True
    )
    assert cli(f"scale {flags} -s ours data").out == theirs
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert cli("scale -r theirs data").out == theirs


@pytest.mark.parametrize(
    ("flags", "ranges", "message"),
    [
        ("-l 1 -u 1", "", "lower limit"),
        ("-r ranges -s other", "", "cannot be used together"),
        ("-r ranges", "x\n", "incomplete"),
        ("-r ranges", "-1 1\n", "line 1: expected `x`"),
        ("-r ranges", "x\n-1 1\n1 2\n", "line 3: expected `INDEX MIN MAX`"),
        ("-r ranges", "x\n-1 1\n1 0 nan\n", "line 3"),
        ("-r ranges", "x\n-1 1\n1 0 1\n1 0 2\n", "line 4: index 1 is repeated"),
    ],
)
def test_bad_input_is_named(cli, flags, ranges, message):
    Path("data").write_text(DATA)
    Path("ranges").write_text(ranges)
    assert message in cli(f"scale {flags} data", status=1).err


def test_an_absent_index_zero_is_left_alone(cli):
    Path("data").write_text("1 0:2 1:1\n2 1:3\n3 0:4\n")
    done = cli("scale data")
    assert done.out == "1 0:-1 1:-0.333333 \n2 1:1 \n3 0:1 1:-1 \n"
    assert "index 0 is absent from 1 rows" in done.err
