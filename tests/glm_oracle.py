"""The smooth losses from their definitions, and seeded problems for them."""

import cvxpy as cp
import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

import ksparse as ks
from ksparse import penalties

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
FOR_CLASSES = "logistic", "squared_hinge", "softmax"
LOSSES = ("square", "huber", *POWERS, *FOR_CLASSES, "breslow", "efron")
PENALTIES = "l1", "l2", "elastic_net", "group", "sparse_group"


def targets(loss, z, rng):
    """That follow the scores z. Times are rounded, so that some tie."""
    if loss in ("breslow", "efron"):
        events = (rng.random(len(z)) < 0.7) | (np.arange(len(z)) < 3)
        return np.c_[np.ceil(8 * rng.exponential(np.exp(-z))), events]
    if loss in POWERS:
        counts = rng.poisson(np.exp(z)) + (np.arange(len(z)) < 3)
        amounts = rng.gamma(2, 0.5, len(z))
        return {1: counts, 1.5: counts * amounts, 2: np.exp(z) * amounts}[POWERS[loss]]
    y = z + rng.standard_t(4, len(z))
    if loss in FOR_CLASSES:
        return y.argsort().argsort() * (3 if loss == "softmax" else 2) // len(y)
    return y


def cox_terms(y, weights, efron, strata=None):
    """Each term's weight, and each sample's weight in that term's risk set."""
    (times, events), factors, shares = y.T, [], []
    strata = np.zeros(len(y)) if strata is None else strata
    events = (events > 0) & (weights > 0)
    for stratum, time in sorted({*zip(strata[events], times[events], strict=True)}):
        at_risk = (strata == stratum) & (times >= time)
        tied = at_risk & events & (times == time)
        for k in range(d := tied.sum()):
            factors.append(weights[tied].sum() / d)
            shares.append(weights * (at_risk - efron * tied * k / d))
    return np.array(factors), np.array(shares)


def mean_loss(loss, y, Z, weights, strata=None):
    """The weighted mean at scores with a column for each output, and its gradient."""
    z, shares = Z[:, 0], weights / weights.sum()
    if loss in ("breslow", "efron"):
        factors, sets = cox_terms(y, weights, loss == "efron", strata)
        with np.errstate(divide="ignore"):
            logs = np.log(sets) + z
        value = factors @ logsumexp(logs, axis=1) / weights.sum() - shares * y[:, 1] @ z
        slopes = factors @ softmax(logs, axis=1) / weights.sum() - shares * y[:, 1]
        return value, slopes[:, None]
    if loss == "softmax":
        marks = np.eye(Z.shape[1])[y]
        values = logsumexp(Z - Z[marks > 0, None], axis=1)
        return shares @ values, shares[:, None] * (softmax(Z, axis=1) - marks)
    if loss == "logistic":
        values, slopes = np.logaddexp(0, (1 - 2 * y) * z), expit(z) - y
    elif loss == "squared_hinge":
        short = np.maximum(1 - (2 * y - 1) * z, 0)
        values, slopes = short**2, 2 * (1 - 2 * y) * short
    elif loss in POWERS:
        mean = np.exp(z)
        slopes = (mean - y) * mean ** (1 - POWERS[loss])
        if loss == "poisson":
            values = xlogy(y, y) - y * z + mean - y
        elif loss == "gamma":
            values = z - np.log(y) + y / mean - 1
        else:
            values = 2 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean)
    else:
        slopes = np.clip(z - y, -1, 1) if loss == "huber" else z - y
        values = slopes * (z - y - slopes / 2)
    return shares @ values, (shares * slopes)[:, None]


def loss_expression(loss, y, Z, weights):
    """The same for cvxpy, up to a constant."""
    z, shares = Z[:, 0], weights / weights.sum()
    if loss in ("breslow", "efron"):
        total = -(weights * y[:, 1]) @ z
        for factor, row in zip(*cox_terms(y, weights, loss == "efron"), strict=True):
            total += factor * cp.log_sum_exp(z[row > 0] + np.log(row[row > 0]))
        return total / weights.sum()
    values = {
        "square": lambda: cp.square(z - y) / 2,
        "huber": lambda: cp.huber(z - y) / 2,
        "poisson": lambda: cp.exp(z) - cp.multiply(y, z),
        "tweedie": lambda: 2 * cp.exp(z / 2) + 2 * cp.multiply(y, cp.exp(-z / 2)),
        "gamma": lambda: z + cp.multiply(y, cp.exp(-z)),
        "logistic": lambda: cp.logistic(z) - cp.multiply(y, z),
        "squared_hinge": lambda: cp.square(cp.pos(1 - cp.multiply(2 * y - 1, z))),
        "softmax": lambda: cp.log_sum_exp(Z, axis=1) - Z[np.arange(len(y)), y],
    }
    return shares @ values[loss]()


class Norm:
    """l1 |W|_1 + ridge |W|^2 / 2, weighted by feature, plus weighted norms of groups."""

    def __init__(self, name, rng, p):
        self.labels, self.weights = rng.integers(1 + p // 3, size=p), np.ones(p)
        self.labels = np.unique(self.labels, return_inverse=True)[1]
        self.radii = np.zeros(self.labels.max() + 1)
        ratios = {"l1": 1, "l2": 0, "elastic_net": 0.6, "group": 0, "sparse_group": 0.4}
        self.l1, self.ridge = ratios[name], 0
        if "group" in name:
            weights = rng.choice([0.5, 1, 2], len(self.radii))
            self.radii = (1 - self.l1) * weights
            self.penalty = penalties.Group(self.labels, weights)
            if self.l1:
                self.penalty = penalties.SparseGroup(self.labels, weights, l1_ratio=0.4)
        else:
            self.weights, self.ridge = rng.choice([0.5, 1, 2], p), 1 - self.l1
            self.weights[0] *= rng.random() < 0.5
            self.penalty = penalties.ElasticNet(self.l1, self.weights)

    def expression(self, W):
        total = self.weights @ cp.sum(
            self.l1 * cp.abs(W) + self.ridge * W**2 / 2, axis=1
        )
        for g in np.flatnonzero(self.radii):
            total += self.radii[g] * cp.norm(W[self.labels == g], "fro")
        return total

    def value(self, W):
        return self.expression(cp.Constant(W)).value

    def prox(self, V, step):
        weights = step * self.weights[:, None]
        V = np.sign(V) * np.maximum(np.abs(V) - self.l1 * weights, 0)
        sizes = np.sqrt(np.bincount(self.labels, (V**2).sum(axis=1)))
        kept = np.maximum(1 - step * self.radii / np.maximum(sizes, 1e-300), 0)
        return V * kept[self.labels, None] / (1 + self.ridge * weights)


def model_for(loss, penalty, search=False, **options):
    ending = "CV" * search
    if loss in ("breslow", "efron"):
        return getattr(ks, f"CoxRegressor{ending}")(penalty, ties=loss, **options)
    kind = "PenalizedClassifier" if loss in FOR_CLASSES else "PenalizedRegressor"
    return getattr(ks, kind + ending)(loss, penalty, **options)


def problem(loss, rng, n=60, p=8, density=1.0):
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2 + 0.3) * rng.uniform(
        0.5, 2, p
    )
    X *= rng.random((n, p)) < density
    return X, targets(loss, X[:, :3] @ rng.uniform(-0.6, 0.6, min(p, 3)), rng)
