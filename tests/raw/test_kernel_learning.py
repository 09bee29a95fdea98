"""The standing promise, for multiple and hierarchical kernel learning."""

from itertools import combinations

import numpy as np
from raw_promise import Subject, check_promise, trials

import ksparse
from ksparse.kernels import Gaussian, Linear

EPSILON = np.finfo(float).eps


def make_mkl(model, linear=False, **options):
    def make(data, rng):
        columns = range(data.X.shape[1])
        kernels = [*(Linear().on(j) for j in columns), Gaussian()] if linear else None
        return model(kernels, rng.choice([0.1, 1, 10]), **options)

    return make


def mixed_kernel(model, data):
    X, factors = data.X.astype(float), model.kernel_weights_ * model.kernel_scales_
    if not len(model.support_):
        return np.zeros((len(X), 0))
    return sum(
        factors[j] * model.kernels_[j](X, X[model.support_])
        for j in np.flatnonzero(factors)
    )


def mkl(model, data):
    assert np.linalg.norm(model.kernel_weights_, model.p) <= 1 + 1e-12
    scores = mixed_kernel(model, data) @ model.dual_coef_.T
    norms = np.vdot(model.dual_coef_.T, scores[model.support_])
    scores += model.intercept_
    if isinstance(model, ksparse.MKLRegressor):
        errors = np.abs(data.y - scores[:, 0])
        square = model.loss == "square"
        losses = errors**2 / 2 if square else np.maximum(errors - model.epsilon, 0)
    else:
        pairs = list(combinations(model.classes_, 2))
        losses = 0
        for f, (first, second) in zip(scores.T, pairs, strict=True):
            signs = 1 * (data.y == first) - 1 * (data.y == second)
            signs *= -1 if len(pairs) == 1 else 1
            losses += np.abs(signs) * np.maximum(1 - signs * f, 0)
    return norms / 2 + model.C * data.w @ losses


def mkl_rounding(model, data):
    """A score is a sum whose terms cancel."""
    sizes = np.abs(model.dual_coef_.T)
    noise = 4 * EPSILON * np.abs(mixed_kernel(model, data)) @ sizes
    slopes = model.C * data.w
    if getattr(model, "loss", None) == "square":
        slopes = slopes * (np.abs(data.y - model.predict(data.X)) + noise[:, 0])
    return np.vdot(sizes, noise[model.support_]) + (slopes @ noise).sum()


def make_hkl(model, **options):
    """A small grid with a steep beta, on which the whole certificate closes."""

    def make(data, rng):
        alpha = {"alpha": rng.choice([1e-3, 1e-2])}
        search = {"alphas": 6, "eps": 1e-3}
        chosen = search if model.__name__.endswith("CV") else alpha
        return model(degree=2, beta=4, certify=True, **chosen | options)

    return make


def hkl(model, data):
    if hasattr(model, "classes_"):
        scores = model.decision_function(data.X).reshape(len(data.X), -1)
        signs = 2 * (data.y[:, None] == model.classes_[-scores.shape[1] :]) - 1
        losses = np.logaddexp(0, -signs * scores).sum(axis=1)
    else:
        losses = (data.y - model.predict(data.X)) ** 2 / 2
    levels = np.zeros((len(model.terms_), data.X.shape[1]), int)
    for row, term in zip(levels, model.terms_, strict=True):
        row[list(term["variables"])] = term["degrees"]
    squares = np.array([np.square(term["coef"]).sum(-1) for term in model.terms_])
    penalty = 0.0
    for node in np.ndindex(*levels.max(axis=0, initial=0) + 1):
        weight = model.beta ** sum(node) if any(node) else 0.1
        below = squares[(levels >= node).all(axis=1)]
        penalty += weight * np.sqrt(below.sum(axis=0)).sum()
    alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    return np.average(losses, weights=data.w) + alpha * penalty


def hkl_rounding(model, data):
    return 10 * EPSILON * np.abs(data.y).max() * np.sqrt(model.objective_)


def mkl_subject(name, make, target="real", large=()):
    shapes = (80, 5), (25, 14)
    return Subject(name, make, mkl, target, shapes, large, rounding=mkl_rounding)


def hkl_subject(name, target="real", **options):
    make = make_hkl(getattr(ksparse, name.partition("_")[0]), **options)
    return Subject(name, make, hkl, target, ((90, 3), (20, 3)), rounding=hkl_rounding)


MKLC, MKLR = ksparse.MKLClassifier, ksparse.MKLRegressor
FACTORED = ((450, 4),)  # With this many rows, kernels of low rank are held as factors.
SUBJECTS = [
    mkl_subject("MKLClassifier", make_mkl(MKLC), 2, FACTORED),
    mkl_subject("MKLClassifier_linear", make_mkl(MKLC, linear=True, p=1.5), 3),
    mkl_subject("MKLRegressor", make_mkl(MKLR), large=FACTORED),
    mkl_subject("MKLRegressor_linear", make_mkl(MKLR, linear=True)),
    mkl_subject("MKLRegressor_tube", make_mkl(MKLR, loss="epsilon_insensitive")),
    hkl_subject("HKLRegressor"),
    hkl_subject("HKLRegressor_spline", basis="spline"),
    hkl_subject("HKLRegressorCV"),
    hkl_subject("HKLClassifier", 3),
    hkl_subject("HKLClassifierCV", 2),
]


@trials(SUBJECTS)
def test_a_fit_is_right_or_says_that_it_is_not(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
