"""A host package carries ksparse as `host._vendor.ksparse`."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import run_python

import ksparse
from ksparse._core.families import FAMILIES
from ksparse.cli import main

PUBLIC = ksparse.__all__ + [
    f"{package}.{name}"
    for package in ("compat", "io", "kernels", "losses", "penalties", "plot", "vision")
    for name in getattr(ksparse, package).__all__
]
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


FORMS = ["moved binaries", "built by the host"]


@pytest.fixture(scope="module", params=FORMS)
def site(request, tmp_path_factory):
    return install(request.param, tmp_path_factory)


def install(form, tmp_path_factory, *flags):
    """A folder from which `host` can be imported."""
    folder = tmp_path_factory.mktemp("site")
    project = tmp_path_factory.mktemp("project")
    if form == "moved binaries":
        if not any(Path(ksparse.__file__).parent.glob("_core/_cpu*.so")):
            pytest.skip("an editable install has no built folder to move")
        make_host(folder, "--built", *flags)
        return folder
    make_host(project, *flags)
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


@pytest.mark.parametrize("form", FORMS)
def test_a_lasso_alone(form, tmp_path_factory):
    site = install(form, tmp_path_factory, "--only", "lasso")
    built = {path.name.partition(".")[0] for path in site.rglob("*.so")}
    assert "_lasso" in built
    assert not [name for name in built if name.startswith(("_smo", "_newton", "_dot"))]
    X, y = ksparse.datasets.load_digits()
    ksparse.io.save(ksparse.SparseCoder(X[:5]), site / "coder")
    code = """
    import sys
    sys.modules["ksparse"] = None
    from host._vendor import ksparse
    X, y = ksparse.datasets.load_digits()
    ksparse.io.save(ksparse.LassoCV().fit(X, y), "lasso")
    print(ksparse.io.load("lasso").alpha_)
    for line in "from host._vendor.ksparse import SVC", "ksparse.io.load('coder')":
        try:
            exec(line)
        except ImportError as error:
            print(error)
    """
    alpha, *errors = run_python(code, cwd=site).splitlines()
    assert float(alpha) == pytest.approx(ksparse.LassoCV().fit(X, y).alpha_)
    assert "SVC needs the svm family" in errors[0] and "--only lasso,svm" in errors[0]
    assert "SparseCoder needs the matrices family" in errors[1]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_name_of_a_partial_copy_loads_or_names_a_family(family, tmp_path_factory):
    site = install("moved binaries", tmp_path_factory, "--only", family)
    code = f"""
    import pkgutil, sys
    sys.modules["ksparse"] = None
    from host._vendor import ksparse
    for module in pkgutil.walk_packages(ksparse.__path__, ksparse.__name__ + "."):
        if not module.name.rpartition(".")[2].startswith("_"):
            __import__(module.name)
    for name in {PUBLIC}:
        try:
            eval("ksparse." + name)
        except ImportError as error:
            print(str(error).split()[3])
    """
    needed = set(run_python(code, cwd=site).split())
    assert needed and needed <= FAMILIES.keys() - {family}


def test_an_unknown_family_is_refused(tmp_path, capsys):
    assert main(["vendor", "--only", "svm,trees", str(tmp_path)]) == 1
    assert "one or more of lasso, sparse" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
