"""Flags and printing, as the Python interfaces of LIBSVM and LIBLINEAR both have them."""

import ctypes
from typing import Any, TypeVar

from .._core.command import Command, Flag, Options
from .._core.docstrings import documented
from .._core.exceptions import InputTypeError
from ._aliases import Words

_Model = TypeVar("_Model")

PRINT_STRING_FUN = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


@documented
def print_null(s: bytes) -> None:
    """Discard a message.

    Parameters
    ----------
    s : bytes
        The message.

    Examples
    --------
    >>> from ksparse.compat.svmutil import print_null, svm_parameter
    >>> param = svm_parameter()
    >>> param.print_func = print_null
    """


@documented
def toPyModel(model_ptr: _Model) -> _Model:
    """Return the model itself, since the low-level calls give no pointers here.

    Parameters
    ----------
    model_ptr : svm_model or model
        What a low-level call returned.

    Returns
    -------
    svm_model or model

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_train, toPyModel
    >>> model = svm_train([1, -1], [{1: 1}, {1: -1}], "-q")
    >>> toPyModel(model) is model
    True
    """
    return model_ptr


def parse_flags(command: str, flags: list[Flag], options: Words) -> Options:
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
