"""The linear, joint and ranking SVMs and the kernel models keep the promise on raw data."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from raw_promise import Subject, check_promise, trials
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import ksparse as ks

EPSILON = np.finfo(float).eps
FAR = 2.0**200


def functions(model):
    """A column of coefficients for each function: on the features, or on `X_fit_`."""
    if isinstance(model, ks.KernelRidge | ks.KernelRidgeCV):
        if model.kernel == "linear":  # Far along each axis, only its weight shows.
            far = model.predict(FAR * np.eye(model.n_features_in_)) / FAR
            return far.reshape(len(far), -1)
        return model.dual_coef_.reshape(len(model.X_fit_), -1)
    return np.atleast_2d(model.coef_ if hasattr(model, "coef_") else model.dual_coef_).T


def features(model, X):
    """What the coefficients multiply, in extended precision where that is cheap."""
    kernel = getattr(model, "kernel", "linear")
    if kernel == "rbf":
        return np.exp(-model.kernel_.gamma * cdist(X, model.X_fit_, "sqeuclidean"))
    X = X.astype(np.longdouble)
    if kernel == "poly":
        return (model.kernel_.gamma * X @ model.X_fit_.T + model.coef0) ** model.degree
    return X


def scores_and_norm(model, data):
    """A column of scores for each function, and the sum of their squared norms."""
    A = functions(model).astype(np.longdouble)
    linear = getattr(model, "kernel", "linear") == "linear"
    images = A if linear else features(model, model.X_fit_) @ A
    return features(model, data.X) @ A + model.intercept_, (A * images).sum()


def hinges(model, margins):
    return np.maximum(1 - margins, 0) ** (2 if model.loss == "squared_hinge" else 1)


def against_rest(model, data):
    scores, norm = scores_and_norm(model, data)
    signs = np.where(data.y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
    penalty = (norm + np.sum(model.intercept_**2)) / 2
    if model.penalty == "l1":
        penalty = np.abs(model.coef_).sum() + np.abs(model.intercept_).sum()
    return float(penalty + model.C * data.w @ hinges(model, signs * scores).sum(axis=1))


def joint(model, data):
    scores, norm = scores_and_norm(model, data)
    own = data.y[:, None] == model.classes_
    wrong = np.maximum(1 + scores - scores[own][:, None], 0) * ~own
    losses = wrong.sum(axis=1) if model.loss == "weston_watkins" else wrong.max(axis=1)
    return float((norm + np.sum(model.intercept_**2)) / 2 + model.C * data.w @ losses)


def ranking(model, data):
    scores, norm = scores_and_norm(model, data)
    i, j = np.nonzero(data.y[:, None] > data.y)
    losses = hinges(model, scores[i, 0] - scores[j, 0])
    return float(norm / 2 + model.C * (data.w[i] * data.w[j]) @ losses)


def logistic(model, data):
    scores, norm = scores_and_norm(model, data)
    scores = np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores
    leads = scores - scores[data.y[:, None] == model.classes_][:, None]
    losses = logsumexp(leads.astype(float), axis=1)
    return float((data.w @ losses + norm / (2 * model.C)) / data.w.sum())


def alpha_of(model):
    return getattr(model, "alpha_", None) or model.alpha


def ridge(model, data):
    scores, norm = scores_and_norm(model, data)
    errors = (scores - data.y.reshape(scores.shape)) ** 2
    return float(data.w @ errors.sum(axis=1) + alpha_of(model) * norm)


def ridge_by_lstsq(model, data):
    """The objective at LAPACK's least-squares solution, for the linear kernel."""
    X, Y = data.X.astype(float), data.y.reshape(len(data.y), -1)
    roots, alpha, d = np.sqrt(data.w)[:, None], alpha_of(model), X.shape[1]
    if model.fit_intercept:
        X, Y = (np.c_[X - X[1], np.ones(len(X))], Y - Y[1])
    A = np.r_[roots * X, np.sqrt(alpha) * np.eye(d, X.shape[1])]
    B, lengths = np.r_[roots * Y, np.zeros((d, Y.shape[1]))], np.linalg.norm(A, axis=0)
    W = np.linalg.lstsq(A / lengths, B, rcond=1e-16)[0] / lengths[:, None]
    return float(((A.astype(np.longdouble) @ W - B) ** 2).sum())


def ridge_rounding(model, data):
    """What an error of one unit in the last place of each score can do."""
    sizes = np.abs(features(model, data.X)) @ np.abs(functions(model))
    blur = float((data.w @ (EPSILON * (sizes + np.abs(model.intercept_))) ** 2).sum())
    slack = 2 * np.sqrt(blur * abs(model.objective_)) + blur
    if model.kernel == "poly":  # Its huge values interpolate, and leave only rounding.
        slack += 1e-14 * data.w @ (data.y - model.fit_intercept * data.y.mean()) ** 2
    return slack


def swamped(model, data, faults):
    """Whether alpha is near the rounding error of the kernel's values."""
    X = data.X.astype(float)
    diagonal = (model.kernel_.gamma * (X**2).sum(axis=1) + model.coef0) ** model.degree
    return EPSILON * (data.w @ diagonal) > 1e-3 * model.alpha


def has_heavy_pairs(model, data, faults):
    """Whether one pair's cost makes the rounding of its margin count."""
    return EPSILON * model.C * data.w.max() ** 2 > 1e-4


def on_sparse(Model):
    class Sparse(Model):
        def fit(self, X, y, sample_weight=None):
            return super().fit(sp.csr_matrix(X), y, sample_weight=sample_weight)

    return Sparse


def machine(name, objective, target, Model, **options):
    def make(data, rng):
        model = Model(C=10 ** rng.uniform(-1, 1), random_state=0, **options)
        if "fit_intercept" in model.get_params():
            model.set_params(fit_intercept=bool(rng.random() < 0.75))
        return model

    return Subject(name, make, objective, target)


def regression(name, target, Model, kernel):
    def make(data, rng):
        model = Model(kernel=kernel, fit_intercept=bool(rng.random() < 0.5))
        if "alpha" in model.get_params():
            model.set_params(alpha=10 ** rng.uniform(-2, 1))
        return model

    rival = ridge_by_lstsq if kernel == "linear" else None
    return Subject(name, make, ridge, target, rival=rival, rounding=ridge_rounding)


SMALL = ((60, 5), (24, 40))
SVC, Joint, Rank = ks.LinearSVC, ks.JointSVC, ks.RankSVM
SUBJECTS = [
    replace(machine("squared_hinge", against_rest, 2, SVC), large=((1500, 320),)),
    machine("squared_hinge_dual", against_rest, 2, on_sparse(SVC), dual=True),
    replace(machine("hinge", against_rest, 3, SVC, loss="hinge"), large=((3000, 10),)),
    machine("l1", against_rest, 2, SVC, penalty="l1"),
    machine("crammer_singer", joint, 3, SVC, multi_class="crammer_singer"),
    machine("weston_watkins", joint, 3, Joint, kernel="linear", loss="weston_watkins"),
    replace(machine("joint_rbf", joint, 3, Joint), large=((600, 4),)),
    replace(machine("rank", ranking, "real", Rank), shapes=SMALL),
    machine("rank_squared", ranking, 3, Rank, loss="squared_hinge"),
    replace(
        machine("rank_rbf", ranking, 4, Rank, kernel="rbf"),
        shapes=SMALL,
        may_warn=has_heavy_pairs,
    ),
    machine("logistic_rbf", logistic, 3, ks.KernelLogisticRegression),
    machine(
        "logistic_linear", logistic, 2, ks.KernelLogisticRegression, kernel="linear"
    ),
    regression("ridge_linear", "tasks", ks.KernelRidge, "linear"),
    regression("ridge_sparse", "real", on_sparse(ks.KernelRidge), "linear"),
    replace(regression("ridge_rbf", "real", ks.KernelRidge, "rbf"), large=((2000, 4),)),
    replace(regression("ridge_poly", "real", ks.KernelRidge, "poly"), may_warn=swamped),
    regression("ridge_cv_linear", "real", ks.KernelRidgeCV, "linear"),
    regression("ridge_cv_rbf", "real", ks.KernelRidgeCV, "rbf"),
]


@trials(SUBJECTS)
def test_a_fit_is_right_and_says_so(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
