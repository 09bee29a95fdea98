"""Seeded random problems with the faults of raw tables."""

from dataclasses import dataclass, replace

import numpy as np

FAULTS = {}


@dataclass(frozen=True)
class Sample:
    """`t` is the real target, and `y` is what the estimator is to learn of it."""

    X: np.ndarray
    t: np.ndarray
    y: np.ndarray | None = None
    weights: np.ndarray | None = None
    rare: bool = False

    @property
    def w(self):
        """The weights, with ones for None."""
        return np.ones(len(self.X)) if self.weights is None else self.weights


def fault(function):
    FAULTS[function.__name__] = function
    return function


# They act in this order, so that a later one leaves its mark on the earlier ones.


@fault
def heavy_tails(data, rng):
    X = data.X * np.exp(1.5 * rng.normal(size=data.X.shape))
    return replace(data, X=X, t=data.t + X[:, 0] + rng.standard_t(1.5, len(X)) / 5)


@fault
def collinear(data, rng):
    """Neighbouring columns nearly agree, as in a spectrum or a time series."""
    X = data.X.copy()
    X[:, 1:] *= 10 ** rng.uniform(-4, -1)
    return replace(data, X=X.cumsum(axis=1))


@fault
def near_duplicates(data, rng):
    """A cluster of rows that nearly agree, and whose targets do not."""
    X, rows = data.X.copy(), slice(1, 2 + len(data.X) // 20)
    noise = 10 ** rng.uniform(-9, -3) * rng.normal(size=X[rows].shape)
    X[rows] = rng.choice([1, 5]) * X[0] + noise
    return replace(data, X=X)


@fault
def dominant_feature(data, rng):
    """It explains nearly all of a real target, and separates the classes."""
    return replace(data, t=data.t + 10 ** rng.uniform(2, 4) * data.X[:, -1])


@fault
def outlier(data, rng):
    X, t, size = data.X.copy(), data.t.copy(), 10 ** rng.uniform(3, 7)
    if rng.random() < 0.5:
        X[0, rng.integers(X.shape[1])] = size
    else:
        t[0] = size
    return replace(data, X=X, t=t)


@fault
def offsets(data, rng):
    shift = 10 ** rng.uniform(1, 6, data.X.shape[1])
    return replace(data, X=data.X + shift, t=data.t + 10 ** rng.uniform(0, 6))


@fault
def column_scales(data, rng):
    return replace(data, X=data.X * 10 ** rng.uniform(-6, 6, data.X.shape[1]))


@fault
def target_scale(data, rng):
    power = rng.choice([-1, 1]) * rng.uniform(3, 6)
    return replace(data, t=data.t * 10**power)


@fault
def weights(data, rng):
    """Spread over six decades, or all of that on a few rows."""
    spread = 10 ** rng.uniform(-3, 3, len(data.X))
    few = np.where(np.arange(len(data.X)) < 2 + len(data.X) // 100, 1e6, 1)
    return replace(data, weights=spread if rng.random() < 0.5 else few)


@fault
def rare_class(data, rng):
    return replace(data, rare=True)


@fault
def float32(data, rng):
    return replace(data, X=data.X.astype(np.float32))


def draw(rng, shape, target, faults=()):
    """`target` is "real", "tasks" (three real ones), a number of classes, or None."""
    n, p = shape
    X = rng.normal(size=shape) + rng.normal(size=(n, 1)) / 2
    useful = X[:, : min(p, 5)]
    t = useful @ rng.uniform(-2, 2, useful.shape[1]) + np.sin(2 * X[:, 0])
    data = Sample(X, t + rng.normal(size=n) / 2)
    for name, spoil in FAULTS.items():
        if name in faults:
            data = spoil(data, rng)
    t, ranks = data.t, data.t.argsort().argsort()
    if target in ("real", None):
        return replace(data, y=t if target else None)
    if target == "tasks":
        return replace(data, y=np.c_[t, t + np.roll(t, 1) / 3, t.mean() - t / 2])
    if data.rare:
        common = ranks * (target - 1) // n
        return replace(data, y=np.where(ranks >= n - 5, target - 1, common))
    return replace(data, y=ranks * target // n)
