"""Optimality of a fitted SVM, recomputed in float64 NumPy from its public attributes."""

from itertools import combinations

import numpy as np
from support import dense

import ksparse


def coefficients_by_row(model, n):
    beta = np.zeros(n)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def pair_violation(slope, beta, lower, upper):
    """The steepest ascent of the dual along any feasible pair."""
    slack = 1e-9 * np.abs(beta).max(initial=0)
    assert np.all((lower - slack <= beta) & (beta <= upper + slack))
    top = slope[beta < upper - slack].max(initial=-np.inf)
    return max(0, top - slope[beta > lower + slack].min(initial=np.inf))


def hinge_machine(K, sign, bound, beta, b):
    f = K @ beta
    assert abs(beta.sum()) <= 1e-9 * max(1, np.abs(beta).sum())
    limit = sign * bound
    violation = pair_violation(
        sign - f, beta, np.minimum(limit, 0), np.maximum(limit, 0)
    )
    primal = beta @ f / 2 + bound @ np.maximum(0, 1 - sign * (f + b))
    return violation, primal, sign @ beta - beta @ f / 2


def tube_machine(K, y, bound, beta, b, epsilon):
    f, n = K @ beta, len(y)
    assert abs(beta.sum()) <= 1e-9 * max(1, np.abs(beta).sum())
    violation = pair_violation(
        np.r_[y - f - epsilon, y - f + epsilon],
        np.r_[np.maximum(beta, 0), np.minimum(beta, 0)],
        np.r_[np.zeros(n), -bound],
        np.r_[bound, np.zeros(n)],
    )
    primal = beta @ f / 2 + bound @ np.maximum(0, np.abs(y - f - b) - epsilon)
    return violation, primal, y @ beta - epsilon * np.abs(beta).sum() - beta @ f / 2


def one_class_machine(K, bound, beta, rho, nu):
    f = K @ beta
    np.testing.assert_allclose(beta.sum(), nu * bound.sum(), rtol=1e-9)
    primal = beta @ f / 2 - nu * bound.sum() * rho + bound @ np.maximum(0, rho - f)
    return pair_violation(-f, beta, 0 * bound, bound), primal, -beta @ f / 2


def audit(model, K, y, weights=None):
    """The worst violation, the primal and the dual of an SVC, SVR or OneClassSVM."""
    n, b = len(K), model.intercept_
    weights = np.ones(n) if weights is None else weights
    if isinstance(model, ksparse.OneClassSVM):
        return one_class_machine(
            K, weights, coefficients_by_row(model, n), -b[0], model.nu
        )
    bound = model.C * weights
    if isinstance(model, ksparse.SVR):
        return tube_machine(
            K, y, bound, coefficients_by_row(model, n), b[0], model.epsilon
        )
    table = np.zeros((len(model.classes_) - 1, n))
    table[:, model.support_] = dense(model.dual_coef_)
    results = []
    for pair, (i, j) in enumerate(combinations(range(len(model.classes_)), 2)):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]))
        first = y[rows] == model.classes_[i]
        beta = np.where(first, table[j - 1, rows], table[i, rows])
        sign = np.where(first, 1, -1) * (-1 if len(b) == 1 else 1)
        results.append(
            hinge_machine(K[np.ix_(rows, rows)], sign, bound[rows], beta, b[pair])
        )
    violations, primals, duals = np.transpose(results)
    return violations.max(), primals.sum(), duals.sum()


def assert_optimal(model, K, y, weights=None, rtol=1e-9):
    violation, primal, dual = audit(model, K, y, weights)
    assert violation <= model.tol * 1.001
    allowance = rtol * (abs(primal) + abs(dual)) + 1e-10
    assert abs(model.objective_ - primal) <= allowance
    assert abs(model.dual_gap_ - (primal - dual)) <= allowance
    assert model.dual_gap_ >= primal - dual - 1e-9 * (abs(primal) + 1)


def awkward_problem(seed):
    """Two classes with weights and a kernel; mostly on a small grid, where points repeat
    and contradict each other."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 70), rng.integers(1, 4)
    X = (
        rng.integers(-2, 3, (n, d)) * 1.0
        if rng.random() < 0.7
        else rng.normal(size=(n, d))
    )
    y = (
        np.arange(n) % 2
        if rng.random() < 0.3
        else 1 * (X[:, 0] + rng.normal(size=n) > rng.normal())
    )
    y[:2] = 0, 1
    weights = [np.ones(n), rng.integers(1, 4, n) * 1.0, rng.uniform(0.1, 2, n)][
        rng.integers(3)
    ]
    kernels = ksparse.kernels
    choices = [
        kernels.Linear(),
        kernels.Gaussian(0.5),
        kernels.Gaussian(0.02),
        kernels.Polynomial(2, 0.5, 1),
    ]
    return X, y, weights, choices[rng.integers(4)]
