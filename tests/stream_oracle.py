"""Low-rank objectives from public attributes alone, and their minima by cvxpy."""

from itertools import combinations

import cvxpy as cp
import numpy as np
from penalty_oracle import minimum
from scipy.special import logsumexp

import ksparse as ks
from ksparse.models.common.streaming import StreamedModel


def always_stream(monkeypatch):
    monkeypatch.setattr(
        StreamedModel, "_streams", lambda self, *_: self.rank is not None
    )


def _hinges(model, y, s):
    """For each machine: its rows' signs and costs."""
    if y.ndim == 2:
        return [(2.0 * column - 1, s) for column in y.T]
    classes = model.classes_
    s = s * model.class_weight_[classes.searchsorted(y)]
    if len(classes) > 2 and model.multi_class == "ovr":
        return [(np.where(y == c, 1.0, -1.0), s) for c in classes]
    pairs = [classes[::-1]] if len(classes) == 2 else combinations(classes, 2)
    return [(1.0 * (y == a) - (y == b), s * np.isin(y, (a, b))) for a, b in pairs]


def _objective(model, y, s, F, norms, b):
    """F has a column of scores for each function, without the intercepts b."""
    Z = F + np.ones((len(s), 1)) @ cp.reshape(b, (1, F.shape[1]), "C")
    if isinstance(model, ks.KernelRidge):
        errors = s @ cp.square(y.reshape(F.shape) - Z)
        return cp.sum(
            errors + cp.multiply(np.broadcast_to(model.alpha, F.shape[1]), norms)
        )
    if isinstance(model, ks.KernelLogisticRegression):
        Z = cp.hstack([0 * Z, Z]) if F.shape[1] == 1 else Z
        own = cp.sum(cp.multiply(Z, y[:, None] == model.classes_), axis=1)
        losses = s @ (cp.log_sum_exp(Z, axis=1) - own)
        return (losses + cp.sum(norms) / (2 * model.C)) / s.sum()
    if isinstance(model, ks.OneClassSVM):
        risk = s @ cp.pos(-Z[:, 0]) + model.nu * s.sum() * b[0]
    elif isinstance(model, ks.SVR):
        risk = model.C * s @ cp.pos(cp.abs(y - Z[:, 0]) - model.epsilon)
    else:
        risk = model.C * sum(
            costs @ cp.pos(1 - cp.multiply(signs, Z[:, k]))
            for k, (signs, costs) in enumerate(_hinges(model, y, s))
        )
    return risk + cp.sum(norms) / 2


def _functions(model):
    """The kernel's centres, a column of coefficients for each function, and the intercepts."""
    b = np.atleast_1d(model.intercept_)
    if isinstance(model, ks.KernelRidge):
        return model.X_fit_, model.dual_coef_.reshape(-1, len(b)), b
    A = model.dual_coef_
    centres = model.X_fit_ if hasattr(model, "X_fit_") else model.support_vectors_
    return centres, (A.toarray() if hasattr(A, "toarray") else A).T, b


def recomputed(model, X, y, s):
    centres, A, b = _functions(model)
    norms = np.einsum("ij,ij->j", A, model.kernel_(centres, centres) @ A)
    F = model.kernel_(X, centres) @ A
    if isinstance(model, ks.KernelLogisticRegression):  # cvxpy's own would overflow.
        Z = np.c_[np.zeros(len(s)), F + b][:, -len(model.classes_) :]
        losses = logsumexp(Z, axis=1) - Z[y[:, None] == model.classes_]
        return (s @ losses + norms.sum() / (2 * model.C)) / s.sum()
    return float(_objective(model, y, s, cp.Constant(F), norms, b).value)


def least(model, X, y, s):
    """Over the span of the model's centres."""
    centres, A, _ = _functions(model)
    values, V = np.linalg.eigh(model.kernel_(centres, centres))
    features = model.kernel_(X, centres) @ V / np.sqrt(values)
    W, b = cp.Variable(A.shape), cp.Variable(A.shape[1])
    b = b if getattr(model, "fit_intercept", True) else 0 * b
    norms = cp.hstack([cp.sum_squares(W[:, k]) for k in range(A.shape[1])])
    return minimum(_objective(model, y, s, features @ W, norms, b))
