"""Import a package's public names on first use.

They are listed once, as the imports of the package's `__init__.pyi`, which is also what
type checkers read.
"""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from .families import held_families, left_out

_ROOT = __name__.removesuffix("._core.lazy")  # `dispatch.py` needs a build.


def lazy_names(
    package: str,
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` of a package that is being imported."""
    namespace = vars(sys.modules[package])
    with open(f"{namespace['__file__']}i", "rb") as stub:
        statements = ast.parse(stub.read()).body
    homes = {
        alias.name: statement.module
        for statement in statements
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def is_here(name: str) -> bool:
        if not held_families():
            return True
        parts = (homes[name] or name).split(".")
        place = Path(namespace["__file__"]).parent.joinpath(*parts)
        return place.is_dir() or place.with_suffix(".py").exists()

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = f"{package}.{homes[name] or name}"
        if not is_here(name):
            raise left_out(name, home.removeprefix(f"{_ROOT}."))
        module = import_module(home)
        namespace[name] = getattr(module, name) if homes[name] else module
        return namespace[name]

    public = sorted(name for name in homes if name[0] != "_" and is_here(name))
    return find, lambda: sorted({*namespace, *public}), public
