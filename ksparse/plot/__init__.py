"""Figures, by matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from .atoms import dictionary
from .boundaries import decision_boundary
from .hierarchies import hierarchy
from .paths import path
from .roc_curves import roc
from .searches import cv_results
from .weights import kernel_weights

__all__ = [
    "cv_results",
    "decision_boundary",
    "dictionary",
    "hierarchy",
    "kernel_weights",
    "path",
    "roc",
]
