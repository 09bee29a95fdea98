"""Kernels. `k(A, B)` is a Gram matrix, and every kernel model takes `kernel=k`."""

from .base import Kernel, Normalized, OnColumns, Product, Scaled, Sum
from .vector import Gaussian, Linear, Polynomial, Sigmoid

__all__ = [
    "Gaussian",
    "Kernel",
    "Linear",
    "Normalized",
    "OnColumns",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
]
