"""Losses with a Lipschitz derivative."""

import numpy as np
from scipy.special import expit

from .._core.aliases import Array, Floats
from .._core.stored import public
from .base import Loss

SLACK = 1e-12  # How far rounding may put a dual point outside its domain.


def _x_log_x(p: Floats) -> Floats:
    return p * np.log(np.maximum(p, 1e-300))


@public("losses")
class Square(Loss):
    """(y - z)^2 / 2."""

    def value(self, y: Array, z: Floats) -> Floats:
        return np.square(np.subtract(y, z)) / 2

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.subtract(z, y)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        return np.multiply(u, y) + np.square(u) / 2


@public("losses")
class Logistic(Loss):
    """log(1 + exp(-y z)), for y of -1 or 1."""

    def value(self, y: Array, z: Floats) -> Floats:
        margin = np.multiply(y, z)
        return np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return np.multiply(y, -expit(-np.multiply(y, z)))

    def conjugate(self, y: Array, u: Floats) -> Floats:
        p = -np.multiply(y, u)
        inside, p = (p >= -SLACK) & (p <= 1 + SLACK), np.clip(p, 0, 1)
        return np.where(inside, _x_log_x(p) + _x_log_x(1 - p), np.inf)


@public("losses")
class Softmax(Loss):
    """log(sum_k exp(z_k)) - z_y."""

    def value(self, y: Array, z: Floats) -> Floats:
        z = np.asarray(z, float)
        rows, best = np.arange(len(z)), z.argmax(axis=1)
        shifted = z - z[rows, best, None]
        others = np.exp(shifted)
        others[rows, best] = 0  # So that a tiny loss keeps its digits.
        return np.log1p(others.sum(axis=1)) - shifted[rows, y]

    def derivative(self, y: Array, z: Floats) -> Floats:
        z = np.asarray(z, float)
        rows, P = np.arange(len(z)), np.exp(z - z.max(axis=1, keepdims=True))
        P /= P.sum(axis=1, keepdims=True)
        P[rows, y] = 0
        P[rows, y] = -P.sum(axis=1)
        return P

    def conjugate(self, y: Array, u: Floats) -> Floats:
        P = np.array(u, float)
        P[np.arange(len(P)), y] += 1
        inside = (P.min(axis=1) >= -SLACK) & (
            np.abs(P.sum(axis=1) - 1) <= SLACK * P.shape[1]
        )
        return np.where(inside, _x_log_x(np.maximum(P, 0)).sum(axis=1), np.inf)
