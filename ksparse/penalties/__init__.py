"""Penalties, each with its value, its proximal operator and what a duality gap needs."""

from .._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__)
