"""The state of public objects, as pickles and archives hold it.

An object is stored as its public name and its attributes, so attribute names,
private ones included, are part of the format. They hold only plain containers,
arrays and other public objects. `migrations.py` brings older formats up to date.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, SupportsIndex, TypeVar

from .dispatch import ROOT
from .docstrings import documented
from .migrations import FORMAT_VERSION, steps_since

PUBLIC_NAMES: dict[type, str] = {}
"""Each imported class's name below the package, such as "kernels.Gaussian"."""

_C = TypeVar("_C", bound=type["Stored"])


def public(module: str = "") -> Callable[[_C], _C]:
    """Store a class under its public name, which leaves its file free to move."""

    def register(cls: _C) -> _C:
        PUBLIC_NAMES[cls] = f"{module}.{cls.__name__}".lstrip(".")
        return documented(cls)

    return register


class UnknownFormatError(ValueError):
    """What is stored may be whole, but this version cannot read it."""


def check_format(version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise UnknownFormatError(
            f"the model is stored in format {version!r}, and this ksparse reads formats "
            f"up to {FORMAT_VERSION}: upgrade ksparse"
        )


def blank(name: str) -> "Stored":
    """An instance, with no state yet, of the class that has this public name."""
    found: Any = import_module(ROOT)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not isinstance(found, type) or found not in PUBLIC_NAMES:
        raise UnknownFormatError(f"there is no class {name!r}: upgrade ksparse")
    return object.__new__(found)


def _unpickle(module: str, name: str) -> "Stored":
    return blank(f"{module}.{name}".removeprefix(f"{ROOT}."))


# Pickles call it as `ksparse._unpickle`, so that they name no file that could move.
_unpickle.__module__ = ROOT


class Stored:
    """An object whose pickled state carries a format version."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if type(self) not in PUBLIC_NAMES:
            return super().__reduce_ex__(protocol)
        module, _, name = f"{ROOT}.{PUBLIC_NAMES[type(self)]}".rpartition(".")
        return _unpickle, (module, name), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, "attributes": dict(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state.get("format"))
        vars(self).update(state["attributes"])
        if state["format"] < FORMAT_VERSION:
            # A user's subclass holds the state of the public classes that it extends.
            names = {PUBLIC_NAMES[c] for c in type(self).__mro__ if c in PUBLIC_NAMES}
            for step in steps_since(state["format"], names):
                step(vars(self))
