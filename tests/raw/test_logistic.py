import numpy as np
from raw_promise import Subject, check_promise, trials
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import ksparse as ks

EPSILON = np.finfo(float).eps


def log_losses(scores, y):
    if scores.shape[1] == 1:
        scores = np.c_[np.zeros(len(y)), scores]
    leads = scores - scores[np.arange(len(y)), y, None]
    leads[np.arange(len(y)), y] = -np.inf
    return np.logaddexp(0, logsumexp(leads, axis=1))


def setting(model):
    if hasattr(model, "C_"):
        return model.C_[0], model.l1_ratio_[0]
    return model.C, model.l1_ratio


def linear_objective(model, data, nudge=0.0):
    """With each score moved against its row's class by `nudge` of its terms' sizes."""
    (C, ratio), W = setting(model), model.coef_.astype(float)
    X, b = data.X.astype(float), model.intercept_.astype(float)
    right = data.y[:, None] == model.classes_[-len(W) :]
    moves = nudge * (np.abs(X) @ np.abs(W).T + np.abs(b)) * (1 - 2 * right)
    cost = (1 + nudge) * (ratio * np.abs(W).sum() + (1 - ratio) * np.vdot(W, W) / 2)
    return (data.w @ log_losses(X @ W.T + b + moves, data.y) + cost / C) / data.w.sum()


def rounding(model, data):
    nudge = 4 * np.finfo(model.coef_.dtype).eps
    return linear_objective(model, data, nudge) - linear_objective(model, data)


def kernel_objective(model, data):
    X, A = data.X.astype(float), model.dual_coef_
    K = np.exp(-model.kernel_.gamma * cdist(X, X[model.support_], "sqeuclidean"))
    squared_norm = np.vdot(A @ K[model.support_], A)
    losses = log_losses(K @ A.T + model.intercept_, data.y)
    return (data.w @ losses + squared_norm / (2 * model.C)) / data.w.sum()


def kernel_rounding(model, data):
    """The kernel's values are known to a few digits less than all."""
    size = np.abs(model.dual_coef_).sum()
    return 100 * EPSILON * size * (1 + size / (model.C * data.w.sum()))


def linear(ratio, n_classes, large):
    def make(data, rng):
        return ks.LogisticRegression(C=10 ** rng.uniform(-1, 2), l1_ratio=ratio)

    name = f"ratio {ratio}, {n_classes} classes"
    return Subject(
        name, make, linear_objective, n_classes, large=large, rounding=rounding
    )


SUBJECTS = [
    linear(0, 2, large=((60, 600), (700, 420))),
    linear(1, 2, large=((60, 600), (700, 420))),
    linear(0, 3, large=((60, 300), (400, 140))),
    linear(1, 3, large=((60, 300), (400, 140))),
    linear(0.5, 4, large=((60, 300),)),
    Subject(
        "search",
        lambda data, rng: ks.LogisticRegressionCV(
            Cs=5, cv=3, l1_ratios=[rng.choice([0, 1])], n_jobs=1
        ),
        linear_objective,
        2,
        rounding=rounding,
    ),
    *(
        Subject(
            f"kernel, {n_classes} classes",
            lambda data, rng: ks.KernelLogisticRegression(C=10 ** rng.uniform(-1, 3)),
            kernel_objective,
            n_classes,
            large=((450, 6),),
            rounding=kernel_rounding,
        )
        for n_classes in (2, 3)
    ),
]


@trials(SUBJECTS)
def test_logistic_fits_are_right_or_say_so(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
