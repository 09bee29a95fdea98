"""Kernels. `k(A, B)` is a Gram matrix, and every kernel model takes `kernel=k`."""

from .._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__)
