"""Figures, by matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from .._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__)
