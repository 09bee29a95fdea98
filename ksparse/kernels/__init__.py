"""Kernels. `k(A, B)` is a Gram matrix, and every kernel model takes `kernel=k`."""

from .base import Kernel, Normalized, OnColumns, Product, Scaled, Sum
from .geometry import center_gram, feature_distances
from .graph import Graph
from .histograms import ChiSquare, Intersection
from .pyramids import PyramidMatch, SpatialPyramid
from .strings import Mismatch, Spectrum, Subsequence
from .vector import ANOVA, Gaussian, Linear, Polynomial, Sigmoid
from .walks import TreeWalk, Walk

__all__ = [
    "ANOVA",
    "ChiSquare",
    "Gaussian",
    "Graph",
    "Intersection",
    "Kernel",
    "Linear",
    "Mismatch",
    "Normalized",
    "OnColumns",
    "Polynomial",
    "Product",
    "PyramidMatch",
    "Scaled",
    "Sigmoid",
    "SpatialPyramid",
    "Spectrum",
    "Subsequence",
    "Sum",
    "TreeWalk",
    "Walk",
    "center_gram",
    "feature_distances",
]
