"""Figures, by matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from .boundaries import decision_boundary
from .curves import cv_results, path, roc
from .structure import dictionary, hierarchy, kernel_weights

__all__ = [
    "cv_results",
    "decision_boundary",
    "dictionary",
    "hierarchy",
    "kernel_weights",
    "path",
    "roc",
]
