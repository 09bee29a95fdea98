"""Errors and warnings. Each is also scikit-learn's where that package is loaded."""

import sys
import warnings
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from .dispatch import ROOT

_E = TypeVar("_E", bound=Exception)
_PACKAGE_FOLDER = Path(__file__).parent.parent

held_warnings: ContextVar[list[tuple[str, type[Warning]]] | None] = ContextVar(
    "held_warnings", default=None
)
"""Where a task on a cluster collects its warnings, to send them home."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached its tolerance."""

    __module__ = ROOT


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""

    __module__ = ROOT


class DataConversionWarning(UserWarning):
    """An input had to be reshaped."""


class InputTypeError(ValueError, TypeError):
    """Bad input is a ValueError here; scikit-learn expects a TypeError of some."""


@cache
def _joined(ours: type, theirs: type) -> type:
    def reduce(self: Exception) -> tuple[Any, ...]:
        return compatible, (ours, *self.args)

    body = {"__reduce__": reduce, "__module__": ours.__module__}
    return type(ours.__name__, (ours, theirs), body)


def compatible(kind: type[_E], *args: object) -> _E:
    """An instance of `kind` that handlers written for scikit-learn also catch."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    ours: type = kind
    return (ours if theirs is None else _joined(ours, theirs))(*args)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    if (held := held_warnings.get()) is not None:
        held.append((message, kind))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(compatible(kind, message), stacklevel=level)


def warn_stopped_short(who: str, where: str, cause: str, left: str = "") -> None:
    """The one `ConvergenceWarning`. Models reach it through `common/convergence.py`.

    `where` says how far it came, and `left` what error remains. Either may be empty.
    """
    message = f"{who} stopped short {where}".rstrip()
    if left:
        message += f", with {left}"
    warn(f"{message}: {cause}", ConvergenceWarning)
