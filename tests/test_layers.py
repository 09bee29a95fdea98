"""Imports are relative, run down the layers, keep to their rooms and never circle."""

import ast
import re
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "ksparse"
LAYERS = [
    "cli",
    "compat",
    "io vision plot datasets",
    "models",
    "solvers",
    "kernels penalties losses metrics",
    "_core capi",
]
DEPTH = {
    folder: depth for depth, layer in enumerate(LAYERS) for folder in layer.split()
}
# Beside `linalg` and `stopping`, which every room may use.
DOORS = {
    ("hinge", "proximal"),
    ("matrices", "proximal"),
    ("matrices", "sparse"),
    ("sparse", "proximal"),
}
SOURCES = [path for path in PACKAGE.rglob("*.p[yx]*") if path.suffix != ".pyc"]
REQUIRED = {
    "numpy",
    "scipy",
    "threadpoolctl",
    "cython",
    "cpython",
    "libc",
    *sys.stdlib_module_names,
}


def imports(path):
    """The dots and the dotted name of each, and whether it runs on import."""
    text = path.read_text("utf-8")
    if path.suffix in (".py", ".pyi"):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            for alias in (
                node.names if isinstance(node, ast.Import | ast.ImportFrom) else ()
            ):
                name = ".".join(
                    filter(None, [getattr(node, "module", None), alias.name])
                )
                yield getattr(node, "level", 0), name, node in tree.body
        return
    for dots, name in re.findall(r"(?m)^(?:from|c?import) (\.*)([\w.]+)", text):
        yield len(dots), name, True
    for ups, name in re.findall(r'(?m)^include "((?:\.\./)+)([\w/]+)', text):
        yield 1 + ups.count("/"), name.replace("/", "."), True


@pytest.mark.parametrize(
    "folder",
    [path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()],
)
def test_imports_run_down_and_need_nothing_optional(folder):
    n_checked = 0
    for path in (PACKAGE / folder).rglob("*.p[yx]*"):
        for dots, name, eager in imports(path) if path.suffix != ".pyc" else ():
            n_checked += 1
            if not dots:
                assert name.split(".")[0] != "ksparse", path
                assert name.split(".")[0] in REQUIRED or not eager, (path, name)
                continue
            target = (
                *path.parents[dots - 1].relative_to(PACKAGE).parts,
                *name.split("."),
            )[0]
            assert target == "__version__" or DEPTH[target] >= DEPTH[folder], (
                path,
                name,
            )
    assert n_checked


def parts_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts


def own_imports(paths):
    """Pairs of a file and what it imports from the package, each as the parts of a name."""
    for path in paths:
        for dots, name, _ in imports(path):
            if dots:
                folder = path.parents[dots - 1].relative_to(PACKAGE).parts
                yield parts_of(path), (*folder, *name.split("."))


def rooms_crossed(layer):
    return {
        (source[1], target[1])
        for source, target in own_imports(SOURCES)
        if source[0] == target[0] == layer and source[1] != target[1]
    }


def assert_acyclic(pairs):
    order = TopologicalSorter()
    for source, target in pairs:
        order.add(source, target)
    assert len(list(order.static_order())) > 3  # A cycle raises, and is named.


def test_solvers_keep_to_their_rooms():
    crossed = rooms_crossed("solvers")
    assert {pair for pair in crossed if pair[1] not in ("linalg", "stopping")} == DOORS
    loose = {path.name for path in SOURCES if path.parent.name == "solvers"}
    assert loose == {"__init__.py", "stopping.py"}


def test_the_families_of_models_form_no_cycle():
    assert_acyclic(rooms_crossed("models"))


def test_no_modules_import_each_other_even_for_types():
    paths = [path for path in SOURCES if path.suffix == ".py"]
    modules = set(map(parts_of, paths))
    assert_acyclic(
        (source, target[:k])
        for source, target in own_imports(paths)
        for k in range(1, len(target) + 1)
        if target[:k] in modules
    )


@pytest.mark.parametrize(
    "room",
    [path.parent for path in PACKAGE.glob("solvers/*/__init__.py")],
    ids=lambda room: room.name,
)
def test_a_room_opens_with_a_map_of_its_files(room):
    named = set(re.findall(r"\w+\.p[yx]\w?\b", (room / "__init__.py").read_text()))
    files = {path.name for path in room.iterdir()}
    algorithms = {name for name in files if name.endswith(".py")}
    assert algorithms - named <= {"__init__.py", "compiled.py"}
    assert not {
        name for name in named - files if name[0] != "_" and name.endswith(".py")
    }


def test_no_two_classes_share_a_name():
    names = Counter(
        name
        for path in SOURCES
        if path.suffix != ".pyi"
        for name in re.findall(
            r"(?m)^(?:cdef )?(?:class|struct) (\w+)", path.read_text("utf-8")
        )
    )
    # The model and its penalty are both public.
    assert [name for name, count in names.items() if count > 1] == ["ElasticNet"]


def test_one_place_words_the_convergence_warning():
    users = {
        path.name
        for path in SOURCES
        if re.search(r"(?<!`)ConvergenceWarning", path.read_text("utf-8"))
    }
    assert users == {"exceptions.py", "__init__.pyi"}


def test_no_module_uses_the_cached_property_that_threads_cannot_share():
    pattern = r"from functools import .*cached_property"
    assert not [path for path in SOURCES if re.search(pattern, path.read_text("utf-8"))]
