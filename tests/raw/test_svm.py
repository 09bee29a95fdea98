"""The kernel SVMs on raw data: right, or they say that they are not."""

import warnings
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from raw_data import Sample
from raw_promise import USEFUL_GAP, Subject, check_promise, trials
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import BaseEstimator
from support import dense

import ksparse as ks

EPSILON = np.finfo(float).eps
SHAPES, LARGE = ((120, 6), (40, 90), (270, 4)), ((560, 5), (530, 50))


def kernel_matrix(model, X):
    """In long doubles, where products may cancel."""
    X = X.astype(float)
    if model.kernel == "rbf":
        return np.exp(-model.kernel_.gamma * cdist(X, X, "sqeuclidean"))
    if model.kernel == "linear" and not isinstance(model, ks.OneClassSVM):
        X = X - np.median(X, axis=0)
    products = np.dot(X.astype(np.longdouble), X.T)
    if model.kernel == "linear":
        return products
    return (model.kernel_.gamma * products + model.coef0) ** model.degree


def machines(fitted, data):
    """For each one: its rows, their targets, its coefficients and its intercept."""
    n, coefficients = len(data.X), dense(fitted.dual_coef_)
    table = np.zeros((len(coefficients), n))
    table[:, fitted.support_] = coefficients
    if not hasattr(fitted, "classes_"):
        yield np.arange(n), data.y, table[0], fitted.intercept_[0]
    elif len(fitted.classes_) == 2:
        yield np.arange(n), 2 * data.y - 1, table[0], fitted.intercept_[0]
    else:
        pairs = zip(*np.triu_indices(len(fitted.classes_), 1), strict=True)
        for (i, j), b in zip(pairs, fitted.intercept_, strict=True):
            rows = np.flatnonzero(np.isin(data.y, [i, j]))
            first = data.y[rows] == i
            beta = np.where(first, table[j - 1, rows], table[i, rows])
            yield rows, 2 * first - 1, beta, b


def primal(model, y, weights, beta, norm, f, b):
    """One machine's objective, where |w|^2 is `norm` and its values are f + b."""
    if isinstance(model, ks.OneClassSVM):
        return norm / 2 + weights @ (model.nu * b + np.maximum(0, -f - b))
    if isinstance(model, ks.NuSVC):  # Its values have been divided by the margin.
        margin = model.nu * weights.sum() / np.abs(beta).sum()
        loss = weights @ (np.maximum(0, 1 - y * (f + b)) - model.nu)
        return margin**2 * norm / 2 + margin * loss
    if isinstance(model, ks.SVC):
        factors = model.class_weight_[(y + 1) // 2] if model.class_weight else 1
        return norm / 2 + model.C * (factors * weights) @ np.maximum(0, 1 - y * (f + b))
    errors = np.abs(y - b - f).astype(float)
    if isinstance(model, ks.SVR):
        return norm / 2 + model.C * weights @ np.maximum(0, errors - model.epsilon)
    tubes = errors[:, None]  # The best one has a row on its edge.
    losses = (np.maximum(0, errors - tubes) + model.nu * tubes) @ weights
    return norm / 2 + model.C * losses.min()


def objective_by_kernel(model, fitted, K, data):
    """The objective of `model`, at the coefficients of `fitted`."""
    total = 0
    for rows, y, beta, b in machines(fitted, data):
        f = K[np.ix_(rows, rows)] @ beta
        total += primal(model, y, data.w[rows], beta, beta @ f, f, b)
    return float(total)


def of_the_machine(function):
    """Looks through a search, or any other wrapper."""
    return lambda model, *rest: function(
        getattr(model, "best_estimator_", model), *rest
    )


@of_the_machine
def objective(model, data):
    if model.kernel != "linear":
        return objective_by_kernel(model, model, kernel_matrix(model, data.X), data)
    total, X = 0, data.X.astype(np.longdouble)
    pairs = zip(machines(model, data), dense(model.coef_), strict=True)
    for (rows, y, beta, b), w in pairs:
        total += primal(model, y, data.w[rows], beta, w @ w, X[rows] @ w, b)
    return float(total)


@of_the_machine
def rival(model, data):
    """LIBSVM's answer, cut short where it crawls."""
    K, peer = kernel_matrix(model, data.X), getattr(svm, type(model).__name__)()
    names = {"C", "nu", "epsilon", "class_weight"} & peer.get_params().keys()
    peer.set_params(**{name: getattr(model, name) for name in names})
    peer.set_params(kernel="precomputed", tol=1e-6, max_iter=3000)
    with warnings.catch_warnings(action="ignore"):
        try:
            peer.fit(K.astype(float), data.y, data.weights)
        except ValueError:  # It overflowed, or found nu infeasible.
            return np.inf
        return objective_by_kernel(model, peer, K, data)


def margin_of(model, data):
    """What the coefficients have been divided by."""
    if isinstance(model, ks.NuSVC):
        return model.nu * data.w.sum() / np.abs(model.dual_coef_).sum()
    return 1


def largest_sum(model, data):
    """A bound on any score, were its terms not to cancel."""
    sizes = np.sqrt(kernel_matrix(model, data.X).diagonal().astype(float))
    masses = np.abs(dense(model.dual_coef_)).sum(axis=0)
    reach = masses @ sizes[model.support_]
    if isinstance(model, ks.NuSVR):  # A fit that stops early has yet to use its mass.
        reach = max(reach, model.C * model.nu * len(sizes) * np.median(sizes))
    return reach * sizes.max()


@of_the_machine
def rounding(model, data):
    """The intercept is rounded, and so is this file's Gaussian kernel."""
    size = np.abs(model.intercept_).max()
    if model.kernel == "linear":
        size += (np.abs(data.X) @ np.abs(dense(model.coef_)).T).max()
    elif model.kernel == "rbf":
        size += np.abs(model.dual_coef_).sum()
    if isinstance(model, ks.OneClassSVM):  # Its optimum may be 0, by cancelling.
        size += data.X.shape[1] * largest_sum(model, data)
    size *= margin_of(model, data)
    return 8 * EPSILON * size * getattr(model, "C", 1) * data.w.sum()


@of_the_machine
def beyond_float64(model, data, faults):
    """Whether rounding `dual_coef_` moves a score by about as much as may be left."""
    noise = 100 * EPSILON * largest_sum(model, data) * margin_of(model, data)
    if noise > model.tol:
        return True
    # Elsewhere a wider margin keeps the bounds from multiplying the noise.
    if isinstance(model, ks.NuSVR) or getattr(model, "epsilon", None) == 0:
        mass = model.C * data.w.sum()
    else:
        mass = abs(model.dual_coef_).sum() * margin_of(model, data)
    return noise * mass > USEFUL_GAP * abs(model.objective_)


def tube(data, rng):
    """C and epsilon in the unit of the targets, as a user would set them."""
    unit = np.median(np.abs(data.y - np.median(data.y)))
    return {
        "C": unit * 10 ** rng.uniform(-1, 2),
        "epsilon": unit * rng.choice([0, 0.1]),
    }


class NuSVC(ks.NuSVC):
    """At about the nu that gives `SVC` at C = 1, which has a margin unless w is 0."""

    def fit(self, X, y, sample_weight=None):
        names = "kernel", "gamma", "degree", "coef0"
        twin = ks.SVC(**{name: getattr(self, name) for name in names})
        with warnings.catch_warnings(action="ignore"):
            twin.fit(X, y, sample_weight)
        data = Sample(X, y, y, sample_weight)
        most = 2 * np.bincount(y, data.w).min() / data.w.sum()
        self.nu = min(most, max(0.01, np.abs(twin.dual_coef_).sum() / data.w.sum()))
        try:
            return super().fit(X, y, sample_weight)
        except ValueError as error:
            is_flat = np.ptp(twin.decision_function(X)) < 0.01
            if "no margin" in str(error) and (
                is_flat or beyond_float64(twin, data, ())
            ):
                pytest.skip("rightly refused")
            raise


def make(kind, kernel, data, rng):
    options = {"kernel": kernel, "degree": 2, "coef0": 1.0}
    options["solver"] = str(rng.choice(["auto", "auto", "simplesvm"]))
    if kernel == "rbf" and rng.random() < 0.5:  # What "scale" gives on clean data.
        options["gamma"] = 1 / data.X.shape[1]
    if kind is ks.SVC:
        return kind(C=10 ** rng.uniform(-1, 2), **options)
    if kind is ks.NuSVC:
        return NuSVC(**options)
    if kind is ks.SVR:
        return kind(**tube(data, rng), **options)
    if kind is ks.NuSVR:
        options["C"] = tube(data, rng)["C"]
    return kind(nu=rng.uniform(0.05, 0.9), **options)


class Wrapper(BaseEstimator):
    """Gives `check_promise` the `SVC` that `build` makes."""

    def __init__(self, build, tol=1e-3):
        self.build, self.tol = build, tol

    def fit(self, X, y, sample_weight=None):
        self.best_estimator_ = model = self.build(X, y, sample_weight, self.tol)
        self.objective_, self.dual_gap_ = model.objective_, model.dual_gap_
        return self


def on_sparse_rows(X, y, weights, tol):
    """Enough empty columns keep the matrix from being made dense."""
    wide = sp.hstack([sp.csr_matrix(X), sp.csr_matrix(X.shape)], "csr")
    return ks.SVC(C=3, tol=tol).fit(wide, y, weights)


def on_the_path(X, y, weights, tol):
    return ks.svm_path(X, y, C_max=3, sample_weight=weights, tol=tol).at(2)


def on_the_asymmetry_path(X, y, weights, tol):
    return ks.asymmetry_path(X, y, sample_weight=weights, tol=tol).at(0.3)


def subject(name, make, target, shapes=SHAPES, large=LARGE):
    checks = {"rival": rival, "rounding": rounding, "may_warn": beyond_float64}
    return Subject(name, make, objective, target, shapes, large, **checks)


TARGETS = {
    ks.SVC: 2,
    ks.NuSVC: 2,
    ks.SVR: "real",
    ks.NuSVR: "real",
    ks.OneClassSVM: None,
}
SMALL = ((80, 5),)
SUBJECTS = [
    subject(f"{kind.__name__}-{kernel}", partial(make, kind, kernel), target)
    for kind, target in TARGETS.items()
    for kernel in ("rbf", "linear", "poly")
] + [
    subject("SVC-classes", partial(make, ks.SVC, "rbf"), 3, large=((840, 5),)),
    subject("SVC-sparse", lambda *_: Wrapper(on_sparse_rows), 2),
    subject("SVCCV", lambda *_: ks.SVCCV(3, 2, 3), 2, SMALL, LARGE[:1]),
    subject("SVRCV", lambda *_: ks.SVRCV(3, 2, 3), "real", SMALL, LARGE[:1]),
    subject("svm_path", lambda *_: Wrapper(on_the_path), 2, SMALL, ()),
    subject("asymmetry_path", lambda *_: Wrapper(on_the_asymmetry_path), 2, SMALL, ()),
]


@trials(SUBJECTS)
def test_a_fit_is_right_or_says_that_it_is_not(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
