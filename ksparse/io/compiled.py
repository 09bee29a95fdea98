"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

__all__ = ["_text"]

if TYPE_CHECKING:
    from . import _text
else:
    _text = load_extension("io._text")
