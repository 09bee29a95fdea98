"""Import compiled modules, in the build that suits this processor."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

ROOT = __name__.removesuffix("._core.dispatch")
"""The package's import name, which is longer than "ksparse" when vendored."""


def _import(name: str, twin: str = "") -> ModuleType:
    module = import_module(f"{ROOT}.{name}{twin}")
    # Cython also registers a twin or a moved module under the name that it was built
    # with, where an import of that name would later find it.
    built_as = f"ksparse.{name}"
    if module.__name__ != built_as and sys.modules.get(built_as) is module:
        del sys.modules[built_as]
    return module


_cpu = _import("_core._cpu")
# The extensions import Cython's support code by this bare name, wherever they live.
sys.modules.setdefault(_cpu.SHARED_MODULE, _import(f"_core.{_cpu.SHARED_MODULE}"))


def _twins() -> list[str]:
    """The suffixes of the builds to try, best first."""
    choices = ("baseline", "avx2", "auto")
    choice = os.environ.get("KSPARSE_SIMD") or "auto"
    if choice not in choices:
        raise ValueError(f"KSPARSE_SIMD must be one of {choices}, got {choice!r}")
    usable = _cpu.instruction_sets()[1 : 1 + choices.index(choice)]
    return [f"_{name}" for name in reversed(usable)]


_TWINS = _twins()


def load_extension(name: str) -> ModuleType:
    """The extension `name`, such as "solvers.svm._smo", or its twin with wider vectors."""
    built = (twin for twin in _TWINS if find_spec(f"{ROOT}.{name}{twin}"))
    return _import(name, next(built, ""))


def extensions_beside(module: str) -> Callable[[str], ModuleType]:
    """The `__getattr__` of a folder's `compiled.py`.

    Each extension loads when it is first imported, so a vendored copy may leave others out.
    """
    folder = module.removeprefix(f"{ROOT}.").rpartition(".")[0]

    def find(name: str) -> ModuleType:
        if name.startswith("__") or not find_spec(f"{ROOT}.{folder}.{name}"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return load_extension(f"{folder}.{name}")

    return find
