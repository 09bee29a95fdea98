"""Imports are relative, and run down the layers."""

import ast
import re
import sys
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
    for name in re.findall(r'(?m)^include "\.\./(\w+)', text):
        yield 2, name, True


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
