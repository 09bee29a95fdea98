"""Losses of a target y and a score z, each with its derivative and its conjugate."""

from .._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__)
