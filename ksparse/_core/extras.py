"""Packages that only some features need."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """The imported module, or an ImportError that names the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]} ({error}): "
            f'in a clone of ksparse, run `pip install ".[{extra}]"`'
        ) from None
