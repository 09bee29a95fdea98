import numpy as np
from penalty_oracle import make_penalty
from raw_promise import Subject, check_promise, trials
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import ksparse as ks
from ksparse import losses, penalties

EPSILON = np.finfo(float).eps


class Euclidean(penalties.Penalty):
    """A user's, which the solver knows only by these three methods."""

    def value(self, w):
        return np.linalg.norm(w)

    def prox(self, w, step):
        return w * max(0, 1 - step / (np.linalg.norm(w) or 1))

    def dual_norm(self, v):
        return np.linalg.norm(v)


class Expectile(losses.Loss):
    """A user's, which costs three times as much above the target."""

    def value(self, y, z):
        return np.where(z > y, 3, 1) * (z - y) ** 2 / 2

    def derivative(self, y, z):
        return np.where(z > y, 3, 1) * (z - y)

    def conjugate(self, y, u):
        return u * y + u**2 / np.where(u > 0, 6, 2)


# Of the scores less the targets, of the margins, and of each class's lead on the right one.
BY_ERROR = {
    "square": lambda e: e**2 / 2,
    "huber": lambda e: np.where(abs(e) < 1, e**2 / 2, abs(e) - 0.5),
    "epsilon_insensitive": lambda e: np.maximum(abs(e) - 0.1, 0),
    "quantile": lambda e: abs(e) / 2,
    "expectile": lambda e: (2 + np.sign(e)) * e**2 / 2,
}
BY_MARGIN = {
    "logistic": lambda m: np.logaddexp(0, -m),
    "hinge": lambda m: np.maximum(1 - m, 0),
    "squared_hinge": lambda m: np.maximum(1 - m, 0) ** 2,
}
BY_LEAD = {"weston_watkins": np.sum, "crammer_singer": np.max}


def mean_loss(name, Z, doubt, data):
    """With each score moved by `doubt` the way that costs more."""
    if name in BY_ERROR:
        errors = Z - data.y.reshape(Z.shape)
        by_row = BY_ERROR[name](errors + np.copysign(doubt, errors)).sum(axis=1)
        return np.average(by_row, weights=data.w)
    right = (data.y[:, None] == np.unique(data.y))[:, -Z.shape[1] :]
    Z = Z + np.where(right, -doubt, doubt)
    if name in BY_MARGIN:
        by_row = BY_MARGIN[name](np.where(right, Z, -Z)).sum(axis=1)
    elif name in BY_LEAD:
        by_row = BY_LEAD[name](np.maximum(1 + Z - Z[right, None], 0) * ~right, axis=1)
    else:
        leads = np.where(right, -np.inf, Z - Z[right, None])
        by_row = np.logaddexp(0, logsumexp(leads, axis=1))
    return np.average(by_row, weights=data.w)


def subject(loss, penalty, target, large=()):
    """The penalties' own values are checked against cvxpy in `tests/penalties`."""
    kind = ks.PenalizedRegressor if loss in BY_ERROR else ks.PenalizedClassifier

    def make(data, rng):
        options = {"alpha": 10 ** rng.uniform(-3, -1), "n_jobs": 1}
        options["fit_intercept"] = bool(rng.random() < 0.8)
        if penalty == "kernel":
            return kind(loss, "l2", kernel="rbf", **options)
        p = data.X.shape[1]
        given = Euclidean() if penalty == "own" else make_penalty(penalty, rng, p)[0]
        return kind(Expectile() if loss == "expectile" else loss, given, **options)

    def objective(model, data, nudge=0.0):
        X, b = data.X.astype(float), model.intercept_
        if penalty == "kernel":
            W, rows = np.atleast_2d(model.dual_coef_).T, model.support_
            X = np.exp(-model.kernel_.gamma * cdist(X, X[rows], "sqeuclidean"))
            nudge *= 25  # The kernel's values are known to a few digits less than all.
            cost = np.vdot(W, X[rows] @ W) / 2 + nudge * np.abs(W).sum() ** 2
        else:
            W = np.atleast_2d(model.coef_).T
            cost = model.penalty.value(W) + nudge * np.abs(W).sum()
        doubt = nudge * (np.abs(X) @ np.abs(W) + np.abs(b))
        return mean_loss(loss, X @ W + b, doubt, data) + model.alpha * cost

    def rounding(model, data):
        value = objective(model, data)
        # Unpenalised features may separate the classes, and a latent norm is iterative.
        blur = 1e-13 * (loss not in BY_ERROR) + 1e-6 * value * (penalty == "latent")
        return objective(model, data, 4 * EPSILON) - value + blur

    return Subject(
        f"{loss} with {penalty}",
        make,
        objective,
        target,
        shapes=((120, 6), (20, 30)),
        large=large,
        rounding=rounding,
    )


SUBJECTS = [
    subject("square", "variation", "real"),
    subject("square", "trace", "tasks"),
    subject("square", "latent", "real"),
    subject("huber", "overlap_l2", "real"),
    subject("huber", "ball", "real"),
    subject("huber", "kernel", "real"),
    subject("epsilon_insensitive", "l1", "real", large=((60, 1800),)),
    subject("quantile", "l1", "real", large=((14000, 4),) * 3),
    subject("expectile", "own", "real"),
    subject("logistic", "dag_linf", 2),
    subject("hinge", "elastic_net", 2),
    subject("squared_hinge", "sparse_l2", 3),
    subject("softmax", "blocks_l2", 3),
    subject("weston_watkins", "l2", 3),
    subject("crammer_singer", "forest_l2", 3),
]


@trials(SUBJECTS)
def test_penalized_fits_are_right_or_say_so(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
