"""Losses of a target y and a score z, each with its derivative and its conjugate."""

from .base import Loss
from .kinked import CrammerSinger, EpsilonInsensitive, Hinge, WestonWatkins
from .smooth import Huber, Logistic, Softmax, Square, SquaredHinge

__all__ = [
    "CrammerSinger",
    "EpsilonInsensitive",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "Softmax",
    "Square",
    "SquaredHinge",
    "WestonWatkins",
]
