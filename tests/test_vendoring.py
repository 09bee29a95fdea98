"""A host package carries ksparse as `host._vendor.ksparse`."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import run_python

import ksparse
from ksparse.cli import main

SOURCE = Path(__file__).parents[1] / "ksparse"
HOST_MESON = """
project('host', 'c')
ksparse_install_dir = 'host/_vendor/ksparse'
subdir('host/_vendor/ksparse')
"""
USE = """
    import pickle, sys
    def use(package):
        X, y = package.datasets.load_digits()
        model = package.SVC(kernel=2 * package.kernels.Gaussian()).fit(X[:300], y[:300])
        data = pickle.dumps(model)
        assert type(pickle.loads(data)) is package.SVC
        assert (pickle.loads(data).predict(X) == model.predict(X)).all()
        assert model.score(X[:300], y[:300]) > 0.95
        return model
    def files(prefix):
        return {m.__file__ for name, m in sys.modules.items() if name.split(".")[0] == prefix}
"""


def make_host(folder, *flags):
    assert main(["vendor", *flags, str(folder / "host/_vendor")]) == 0
    add_init_files(folder)


def add_init_files(folder):
    (folder / "host/__init__.py").touch()
    (folder / "host/_vendor/__init__.py").touch()


@pytest.fixture(scope="module", params=["moved binaries", "built by the host"])
def site(request, tmp_path_factory):
    """A folder from which `host` can be imported."""
    folder = tmp_path_factory.mktemp("site")
    project = tmp_path_factory.mktemp("project")
    if request.param == "moved binaries":
        if Path(ksparse.__file__).parent == SOURCE:
            pytest.skip("an editable install has no built folder to move")
        make_host(folder, "--built")
        return folder
    make_host(project)
    (project / "meson.build").write_text(HOST_MESON)
    # Optimising and building every twin would take minutes; other tests cover that.
    recipe = project / "host/_vendor/ksparse/meson.build"
    recipe.write_text(recipe.read_text().replace("['avx2'],", "[],"))
    compiler = project / "cc"
    compiler.write_text('#!/bin/sh\nexec cc "$@" -O0 -g0\n')
    compiler.chmod(0o755)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    places = [f"-Dpython.{name}={folder}" for name in ("platlibdir", "purelibdir")]
    for arguments in (
        ["setup", "build", *places],
        ["install", "-C", "build", "--quiet"],
    ):
        command = [sys.executable, "-m", "mesonbuild.mesonmain", *arguments]
        subprocess.run(
            command,
            cwd=project,
            env=os.environ | {"PATH": path, "CC": str(compiler)},
            check=True,
        )
    add_init_files(folder)
    return folder


def test_it_fits_and_pickles_with_no_other_ksparse(site):
    code = """
    sys.modules["ksparse"] = None
    from host._vendor import ksparse
    use(ksparse)
    print([name for name in sys.modules if name.startswith("ksparse.")])
    """
    assert run_python(USE + code, cwd=site) == "[]"


@pytest.mark.parametrize(
    "order", ["ksparse, host._vendor.ksparse", "host._vendor.ksparse, ksparse"]
)
def test_it_stays_apart_from_an_installed_ksparse_and_shares_archives(site, order):
    code = f"""
    import {order}
    vendored = host._vendor.ksparse
    vendored.io.save(use(vendored), "model.ksparse")
    assert ksparse.io.load("model.ksparse").objective_ > 0
    assert type(ksparse.io.load("model.ksparse")) is type(use(ksparse))
    print(all("_vendor" in f for f in files("host") if "/ksparse/" in f), end=" ")
    print(any("_vendor" in f for f in files("ksparse")))
    """
    assert run_python(USE + code, cwd=site) == "True False"


def test_an_unbuilt_copy_says_how_to_build(tmp_path):
    make_host(tmp_path)
    code = """
    try:
        import host._vendor.ksparse
    except ImportError as error:
        print(error)
    """
    assert "pip install ." in run_python(code, cwd=tmp_path)
