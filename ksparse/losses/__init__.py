"""Losses of a target y and a score z, each with its derivative and its conjugate."""

from .base import Loss
from .smooth import Logistic, Softmax, Square

__all__ = ["Logistic", "Loss", "Softmax", "Square"]
