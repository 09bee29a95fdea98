import os
import platform
from pathlib import Path

import pytest
from support import run_python

WHICH = "from ksparse.kernels.compiled import _dot_products as m; print(m.__name__)"
AVX2 = {"avx2", "fma"}
AVX512 = AVX2 | {"avx512f", "avx512vl", "avx512dq", "avx512bw"}


def build_for(choice):
    name = run_python(WHICH, env=os.environ | {"KSPARSE_SIMD": choice})
    return name.rpartition("._dot_products")[2]


def test_the_environment_forces_the_baseline():
    assert build_for("baseline") == ""


@pytest.mark.skipif(platform.system() != "Linux", reason="reads /proc")
def test_the_widest_build_that_runs_is_chosen():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    narrower = "_avx2" if flags >= AVX2 else ""
    assert build_for("avx2") == narrower
    assert build_for("auto") == ("_avx512" if flags >= AVX512 else narrower)


def test_importing_from_the_clone_finds_the_build():
    code = "import ksparse.kernels as k; print(k.Linear()([[3]]))"
    assert run_python(code, cwd=Path(__file__).parents[2]) == "[[9.]]"
