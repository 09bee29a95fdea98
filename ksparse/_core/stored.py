"""The state of public objects, as pickles and archives hold it.

An object is stored as its public name and its attributes, so attribute names,
private ones included, are part of the format. They hold only plain containers,
arrays and other public objects.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from .dispatch import ROOT

FORMAT_VERSION = 1

PUBLIC_CLASSES: dict[str, type["Stored"]] = {}
"""Classes by their name below the package, such as "kernels.Gaussian"."""

_C = TypeVar("_C", bound=type["Stored"])


def public(module: str = "") -> Callable[[_C], _C]:
    """Store a class under its public name, which leaves its file free to move."""

    def register(cls: _C) -> _C:
        cls.__module__ = f"{ROOT}.{module}".rstrip(".")
        PUBLIC_CLASSES[f"{module}.{cls.__name__}".lstrip(".")] = cls
        return cls

    return register


class UnknownFormatError(ValueError):
    """What is stored may be whole, but this version cannot read it."""


def check_format(version: object) -> None:
    if version != FORMAT_VERSION:
        raise UnknownFormatError(
            f"the model is stored in format {version!r}, and this ksparse reads format "
            f"{FORMAT_VERSION}: upgrade ksparse"
        )


class Stored:
    """An object whose pickled state carries a format version."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, "attributes": dict(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state.get("format"))
        vars(self).update(state["attributes"])
