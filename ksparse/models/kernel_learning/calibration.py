"""Probabilities and intervals, from a ridge's predictions on rows that it did not see."""

import numpy as np
from scipy.special import log_softmax

from ..._core.aliases import Floats, Indices

_SOFTNESSES = 0.01, 0.03, 0.1, 0.3, 1.0
_LEAST_POWER, _MOST_POWER, _N_HALVINGS = 0.05, 50.0, 10


def _log_shares(scores: Floats, softness: float) -> Floats:
    """The logarithm of a smooth max(score, 0), but for a constant."""
    return np.arcsinh(scores / softness)


def log_probabilities(scores: Floats, link: tuple[float, float]) -> Floats:
    """A ridge's scores estimate them, but may be negative. The link keeps their order."""
    softness, power = link
    return log_softmax(power * _log_shares(scores, softness), axis=1)


def fit_link(scores: Floats, codes: Indices, weights: Floats) -> tuple[float, float]:
    """The softness and the power with the least log loss.

    One more row, with every class in equal parts, keeps a few right answers from proving
    certainty.
    """
    (n, k), found = scores.shape, []
    shares = weights / weights.sum()
    targets = ((codes[:, None] == np.arange(k)) * n + 1 / k) / (n + 1)
    for softness in _SOFTNESSES:
        logs, low, high = _log_shares(scores, softness), _LEAST_POWER, _MOST_POWER
        for _ in range(_N_HALVINGS):  # The loss is convex in the power.
            power = (low * high) ** 0.5
            fitted = log_softmax(power * logs, axis=1)
            slope = shares @ ((np.exp(fitted) - targets) * logs).sum(axis=1)
            low, high = (low, power) if slope > 0 else (power, high)
        found.append((-shares @ (targets * fitted).sum(axis=1), softness, power))
    return min(found)[1:]


def error_quantiles(errors: Floats, weights: Floats) -> Floats:
    """In two rows: their sizes in order, and the chance that a new one is within each.

    The new row counts as one more, as in split conformal prediction.
    """
    order = np.abs(errors).argsort(kind="stable")
    chances = weights[order].cumsum() / (weights.sum() + weights.mean())
    return np.array([np.abs(errors)[order], chances])
