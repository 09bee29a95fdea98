"""A name costs its import only when it is used."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import ksparse
from ksparse import cli

FIXTURE = Path(__file__).parent / "fixtures/format-1/on-graphs"
NAMES = [getattr(ksparse, name) for name in ksparse.__all__]
LAZY = [ksparse, *filter(inspect.ismodule, NAMES)]


def loaded_by(code, **options):
    listing = "\nimport sys; print('|', *sys.modules)"
    return set(run_python(code + listing, **options).rpartition("|")[2].split())


@pytest.mark.parametrize(
    "code",
    [
        "import ksparse; dir(ksparse); ksparse.__all__",
        "from ksparse.cli import main; main(['--version']); main(['--help'])",
    ],
)
def test_the_import_and_the_version_load_neither_numpy_nor_scipy(code):
    assert not {"numpy", "scipy"} & loaded_by(code)


def test_training_an_svm_loads_no_other_family(tmp_path):
    (tmp_path / "data").write_text("1 1:1\n-1 1:-1\n")
    code = "from ksparse.cli import main; assert not main(['train', '-q', 'data'])"
    loaded = loaded_by(code, cwd=tmp_path)
    rooms = {name.split(".")[2] for name in loaded if "ksparse.solvers." in name}
    assert rooms == {"svm", "linalg", "stopping"}
    more = loaded - loaded_by("import scipy.linalg, scipy.sparse")
    assert not [name for name in more if name.startswith("scipy")]


@pytest.mark.parametrize(
    "load",
    [
        f"import ksparse; model = ksparse.io.load(r'{FIXTURE}.ksparse')",
        pytest.param(
            f"import pickle; model = pickle.load(open(r'{FIXTURE}.pickle', 'rb'))",
            marks=pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 wrote it"),
        ),
    ],
    ids=["archive", "pickle"],
)
def test_a_stored_model_imports_its_own_classes(load):
    assert run_python(f"{load}; print(type(model.kernel.right).__name__)") == "TreeWalk"


def test_a_new_pickle_loads_in_a_fresh_interpreter():
    data = pickle.dumps(ksparse.SVC(kernel=ksparse.kernels.Spectrum(2)))
    shown = run_python(f"import pickle; print(pickle.loads({data!r}))")
    assert shown == "SVC(kernel=Spectrum(k=2))"


@pytest.mark.parametrize("package", LAZY, ids=lambda package: package.__name__)
def test_dir_and_a_star_import_give_every_public_name(package):
    names = {}
    exec(f"from {package.__name__} import *", names)
    assert names.keys() - {"__builtins__"} == set(package.__all__) <= set(dir(package))
    with pytest.raises(AttributeError, match="has no attribute 'Missing'"):
        _ = package.Missing


@pytest.mark.parametrize("name", cli._COMMANDS)
def test_each_listed_command_has_its_help(name, capsys):
    assert cli.main([name, "--help"]) == 0
    assert f"ksparse {name}" in capsys.readouterr().out
