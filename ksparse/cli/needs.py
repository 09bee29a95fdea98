"""The source files that some families stand on, by what each file imports."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._core.families import FAMILIES, is_within

_SUFFIXES = (".py", ".pyi", ".pyx", ".pxd")
# These are small, and need no other extension.
_ALWAYS = ["_core", "_bootstrap", "datasets", "io.archive", "metrics"]


def _dotted(path: Path, package: Path) -> str:
    return ".".join(path.relative_to(package).with_suffix("").parts)


def _python_imports(path: Path) -> Iterator[Path]:
    """Places without suffixes. Each imported name is tried as a module too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            place = path.parents[node.level - 1].joinpath(
                *(node.module or "").split(".")
            )
            yield place
            folder = place.parent if place.name == "compiled" else place
            for alias in node.names:
                yield folder / alias.name
                yield from _lazy_homes(place, alias.name)
                yield from _lazy_homes(place / alias.name)


def _lazy_homes(folder: Path, name: str | None = None) -> Iterator[Path]:
    """Where a package has that public name, or else all of them."""
    if (stub := folder / "__init__.pyi").exists():
        for node in ast.parse(stub.read_bytes()).body:
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if name in (None, alias.name):
                    module = getattr(node, "module", None) or alias.name
                    yield folder.joinpath(*module.split("."))


def _cython_imports(path: Path) -> Iterator[Path]:
    text = path.read_text("utf-8")
    for dots, module in re.findall(r"(?m)^from (\.+)([\w.]*) c?import", text):
        yield path.parents[len(dots) - 1].joinpath(*module.split("."))
    for name in re.findall(r'(?m)^\s*include "(.+)"', text):
        yield (path.parent / name).resolve()


def _needs_of(path: Path) -> Iterator[Path]:
    yield from (path.parent, path.parent.parent)  # Their `__init__` files.
    if path.suffix in (".pyx", ".pxd", ".pxi"):
        yield from _cython_imports(path)
    elif path.suffix == ".py" and path.stem != "compiled":  # That one loads on demand.
        yield from _python_imports(path)


def _files_at(place: Path) -> list[Path]:
    stem = place / "__init__" if place.is_dir() else place
    candidates = [place, *(stem.with_name(stem.name + each) for each in _SUFFIXES)]
    return [each for each in candidates if each.is_file()]


def needed_sources(package: Path, families: Iterable[str]) -> set[Path]:
    """The files of those families, and all that they import."""
    homes = _ALWAYS + " ".join(FAMILIES[family] for family in families).split()
    # Every list of public names stays, to say which family a missing one needs.
    waiting = [
        path
        for path in package.rglob("*")
        if path.name == "__init__.pyi"
        or (path.suffix in _SUFFIXES and is_within(_dotted(path, package), homes))
    ]
    found: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in found and path.is_relative_to(package):
            found.add(path)
            waiting += [each for place in _needs_of(path) for each in _files_at(place)]
    return found
