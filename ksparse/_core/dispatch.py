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


def _use_avx2() -> bool:
    choice = os.environ.get("KSPARSE_SIMD") or "auto"
    if choice not in ("auto", "baseline"):
        raise ValueError(f"KSPARSE_SIMD must be 'auto' or 'baseline', got {choice!r}")
    return bool(_import("_core._cpu").has_avx2()) and choice == "auto"


AVX2 = _use_avx2()


def load_extension(name: str) -> ModuleType:
    """The extension `name`, such as "solvers._smo", or its AVX2 twin."""
    if AVX2 and find_spec(f"{ROOT}.{name}_avx2"):
        name += "_avx2"
    return _import(name)
