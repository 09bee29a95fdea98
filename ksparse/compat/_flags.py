"""Flags and printing, as the Python interfaces of LIBSVM and LIBLINEAR both have them."""

import ctypes
from typing import Any, TypeVar

from .._core.command import Command, Flag, Options
from .._core.exceptions import InputTypeError

_Model = TypeVar("_Model")

PRINT_STRING_FUN = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


def print_null(s: Any) -> None:
    """Discards a message."""


def toPyModel(model_ptr: _Model) -> _Model:
    """Return the model itself, since the low-level calls give no pointers here."""
    return model_ptr


def parse_flags(command: str, flags: list[Flag], options: Any) -> Options:
    if not isinstance(options, str | list | None):
        raise InputTypeError(f"options must be a string or a list, got {options!r}")
    words = options.split() if isinstance(options, str) else map(str, options or [])
    return Command(command, "", flags, "").parse(list(words))


def shown(parameters: Any) -> str:
    public = (item for item in vars(parameters).items() if item[0][0] != "_")
    return "".join(f" {name}: {value}\n" for name, value in public)


class Printing:
    print_func: Any
    _quiet: bool

    def _print(self, report: str, otherwise: Any = None) -> None:
        """`otherwise` stands in for a missing `print_func`."""
        if function := self.print_func or otherwise:
            # A null function pointer is false.
            function(f"{report}\n".encode())
        elif not self._quiet:
            print(report)
