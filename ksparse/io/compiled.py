"""This layer's extensions."""

from typing import TYPE_CHECKING

from .._core.dispatch import load_extension

if TYPE_CHECKING:
    from . import _text as _text
else:
    _text = load_extension("io._text")
