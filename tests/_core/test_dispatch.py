import os
import platform
from pathlib import Path

import pytest
from support import run_python

WHICH = "from ksparse.solvers.compiled import _smo; print(_smo.__name__)"


def test_the_environment_forces_the_baseline():
    assert run_python(WHICH, env=os.environ | {"KSPARSE_SIMD": "baseline"}).endswith(
        "._smo"
    )


@pytest.mark.skipif(platform.system() != "Linux", reason="reads /proc")
def test_avx2_is_chosen_exactly_where_it_runs():
    supported = {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split())
    chosen = run_python(WHICH, env=os.environ | {"KSPARSE_SIMD": "auto"})
    assert chosen.endswith("_avx2") == supported


def test_importing_from_the_clone_finds_the_build():
    code = "import ksparse.kernels as k; print(k.Linear()([[3]]))"
    assert run_python(code, cwd=Path(__file__).parents[2]) == "[[9.]]"
