import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from penalty_oracle import CONVEX, make_penalty
from scipy.optimize import nnls

import ksparse

rng = np.random.default_rng(0)
X, D = rng.normal(size=(30, 12)), rng.normal(size=(20, 12))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Built from the installed .pxd alone, and linked to nothing."""
    folder, site = tmp_path_factory.mktemp("client"), Path(ksparse.__file__).parents[1]
    (folder / "client.pyx").write_bytes(
        Path(__file__).with_name("client.pyx").read_bytes()
    )
    subprocess.run(
        [sys.executable, "-m", "cython", "-3", "-I", site, "client.pyx"],
        cwd=folder,
        check=True,
    )
    link = [
        *shlex.split(sysconfig.get_config_var("LDSHARED")),
        "-fPIC",
        "-I",
        sysconfig.get_path("include"),
    ]
    subprocess.run([*link, "client.c", "-o", "client.so"], cwd=folder, check=True)
    spec = spec_from_file_location("client", folder / "client.so")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_lasso_codes_meet_their_kkt_conditions_from_several_threads(client, ridge):
    with ThreadPoolExecutor(3) as pool:
        codes = np.vstack(
            list(
                pool.map(
                    lambda part: client.encode(part, D, 0.3, ridge), np.split(X, 3)
                )
            )
        )
    pulls = (X - codes @ D) @ D.T - ridge * codes
    assert_allclose(pulls[codes != 0], 0.3 * np.sign(codes[codes != 0]), atol=1e-10)
    assert np.abs(pulls[codes == 0]).max() <= 0.3 + 1e-10


def test_nnls_equals_scipys(client):
    assert_allclose(
        client.encode(X, D[:8], -1, 0), [nnls(D[:8].T, x)[0] for x in X], atol=1e-10
    )


@pytest.mark.parametrize("name", [*sorted(set(CONVEX) - {"trace", "latent"}), "l0"])
@pytest.mark.parametrize("step", [0, 0.4, 1e3])
def test_every_prox_equals_its_penaltys(client, name, step):
    penalty = (
        ksparse.penalties.L0()
        if name == "l0"
        else make_penalty(name, np.random.default_rng(1), 12)[0]
    )
    assert_allclose(
        client.prox(penalty, X, step), [penalty.prox(u, step) for u in X], atol=1e-5
    )


def test_errors_reach_the_caller(client):
    with pytest.raises(ValueError, match="x has NaN"):
        client.encode(X * np.nan, D, 1, 0)
    with pytest.raises(ValueError, match="step must be"):
        client.prox(ksparse.penalties.L1(), X, -1)
    with pytest.raises(ValueError, match="no prox for TraceNorm"):
        client.prox(ksparse.penalties.TraceNorm(), X, 1)
