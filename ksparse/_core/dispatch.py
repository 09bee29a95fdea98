"""Import compiled modules, in the build that suits this processor."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

ROOT = __name__.removesuffix("._core.dispatch")
"""The package's import name, which is longer than "ksparse" when vendored."""


def _import(name: str) -> ModuleType:
    module = import_module(f"{ROOT}.{name}")
    # Cython also registers a moved module under the name that it was built with,
    # where an installed ksparse would later find it.
    built_as = f"ksparse.{name}"
    if ROOT != "ksparse" and sys.modules.get(built_as) is module:
        del sys.modules[built_as]
    return module


def _twins() -> list[str]:
    """The suffixes of the builds to try, best first."""
    choices = ("baseline", "avx2", "auto")
    choice = os.environ.get("KSPARSE_SIMD") or "auto"
    if choice not in choices:
        raise ValueError(f"KSPARSE_SIMD must be one of {choices}, got {choice!r}")
    usable = _import("_core._cpu").instruction_sets()[1 : 1 + choices.index(choice)]
    return [f"_{name}" for name in reversed(usable)]


_TWINS = _twins()


def load_extension(name: str) -> ModuleType:
    """The extension `name`, such as "solvers._smo", or its twin with wider vectors."""
    built = (name + twin for twin in _TWINS if find_spec(f"{ROOT}.{name}{twin}"))
    return _import(next(built, name))
