"""The Lasso family keeps the promise of `raw_promise.py`."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from lasso_oracle import centred
from raw_promise import Subject, check_promise, trials

import ksparse

GROUP = 3  # Columns. It divides every shape's.
RIVAL_STEPS, RIVAL_COLUMNS = 20, 100


def penalty_of(model, p):
    """The groups' size, and their weights in the norm and in the ridge."""
    alpha = getattr(model, "alpha_", None) if hasattr(model, "cv") else model.alpha
    ratio, size = getattr(model, "l1_ratio", 1), getattr(model, "groups", 1)
    weights = getattr(model, "penalty_weights", getattr(model, "weights", None))
    weights = np.ones(p // size) if weights is None else weights
    ridge = alpha * (1 - ratio) + getattr(model, "ridge", 0)
    return size, alpha * ratio * weights, ridge * weights


def group_norms(W, size):
    return np.sqrt(np.square(W).reshape(len(W), -1, size).sum(axis=(0, 2)))


def objective_at(model, data, W, b=None):
    """In extended precision, since raw columns cancel. The best intercept if b is None."""
    W, shares = np.array(W, np.longdouble, ndmin=2), data.w.astype(np.longdouble)
    used, shares = W.any(axis=0), shares / shares.sum()
    R = data.y.reshape(len(shares), -1) - data.X[:, used] @ W[:, used].T
    R -= shares @ R * model.fit_intercept if b is None else b
    size, l1, l2 = penalty_of(model, W.shape[1])
    norms = group_norms(W, size)
    return float((shares @ R**2).sum() / 2 + l1 @ norms + l2 @ norms**2 / 2)


def objective(model, data):
    return objective_at(model, data, model.coef_, model.intercept_)


def reweighted_ridge(model, data):
    """Ridge regressions that majorise the objective, from near the model's answer."""
    p = data.X.shape[1]
    if p > RIVAL_COLUMNS or getattr(model, "positive", False):
        return np.inf
    targets = data.y.reshape(len(data.X), -1).T
    pairs = [centred(data.X, y, data.w, model.fit_intercept) for y in targets]
    X, Y = pairs[0][0], np.array([y for _, y in pairs]).T
    size, l1, l2 = penalty_of(model, p)
    W = np.array(model.coef_, float, ndmin=2)
    floor = 1e-3 * np.linalg.norm(Y - X @ W.T) / group_norms(X, size)
    best = np.inf
    for step in range(RIVAL_STEPS):
        ridge = l1 / (group_norms(W, size) + floor / 3**step + 1e-100) + l2
        A = np.r_[X, np.diag(np.sqrt(ridge).repeat(size))]
        lengths = np.linalg.norm(A, axis=0)
        Q, R = np.linalg.qr(A / lengths)
        W = np.linalg.solve(R + 1e-16 * np.eye(p), Q[: len(X)].T @ Y).T / lengths
        best = min(best, objective_at(model, data, W))
    return best


def rounding(model, data):
    """What the last bit of each stored number can do to the objective."""
    W, eps = np.abs(np.atleast_2d(model.coef_)), np.finfo(model.coef_.dtype).eps
    terms = np.abs(data.X) @ W.T.astype(float) + np.abs(model.intercept_)
    error = 4 * np.finfo(float).eps * np.sqrt(data.w @ (terms**2).sum(1) / data.w.sum())
    return error * (error + np.sqrt(2 * model.objective_)) + eps * model.objective_


def may_warn(model, data, faults):
    """float32 cannot hold an intercept that is a million times the residuals."""
    return {"float32", "offsets"} <= set(faults)


def some_alpha(data, rng, fit_intercept):
    """A share of the largest, or one that ignores the data's units, or none."""
    y = data.y.reshape(len(data.X), -1)[:, 0]
    X, y = centred(data.X, y, data.w, fit_intercept)
    share = np.abs(X.T @ y).max() * 10 ** rng.uniform(-4, -0.3)
    is_tall = len(X) > X.shape[1]
    return rng.choice([share, share, 0.1, 0 if is_tall else share])


def maker(kind, **fixed):
    """Each option that the estimator has comes up now and then."""

    def make(data, rng):
        model, p = kind(**fixed), data.X.shape[1]
        weights = rng.choice([1.0, 2.0], p // fixed.get("groups", 1))
        weights[1] = rng.choice([0, 1])
        options = {
            "fit_intercept": False,
            "positive": True,
            "penalty_weights": weights,
            "weights": weights,
            "ridge": 0.01,
        }
        chosen = {name: each for name, each in options.items() if rng.random() < 0.25}
        chosen["alpha"] = some_alpha(data, rng, "fit_intercept" not in chosen)
        known = chosen.keys() & model.get_params().keys()
        return model.set_params(**{name: chosen[name] for name in known})

    return make


def thinned(X):
    """Every third column stays full, and the others keep a tenth of their entries."""
    kept = np.random.default_rng(0).random(X.shape) < 0.1
    kept[:, ::3] = kept[:2] = True
    return X * kept


def on_sparse(subject, kind, **fixed):
    """The same subject, for an estimator that sees a thinned X as a sparse matrix."""

    class Sparse(kind):
        def fit(self, X, y, sample_weight=None):
            X = sp.csc_matrix(thinned(X))
            return super().fit(X, y, sample_weight=sample_weight)

    def thin(function):
        return lambda model, data, *rest: function(
            model, replace(data, X=thinned(data.X)), *rest
        )

    make = maker(Sparse, **fixed)
    return replace(
        subject,
        name=f"{subject.name}-sparse",
        make=lambda data, rng: make(replace(data, X=thinned(data.X)), rng),
        objective=thin(subject.objective),
        rival=thin(subject.rival),
        rounding=thin(subject.rounding),
        large=((150, 600),),
    )


def subjects(name, large, target="real", sparse=False, **fixed):
    kind = getattr(ksparse, name)
    subject = Subject(
        name,
        maker(kind, **fixed),
        objective,
        target,
        large=large,
        rival=reweighted_ridge,
        rounding=rounding,
        may_warn=may_warn,
    )
    return [subject, on_sparse(subject, kind, **fixed)] if sparse else [subject]


# These reach working sets, X'X for many columns, and the sketch within a search.
WIDE, TALL, SKETCHED = (100, 900), (1500, 150), (100, 21_000)
SUBJECTS = [
    *subjects("Lasso", (WIDE, TALL), sparse=True),
    *subjects("ElasticNet", (WIDE, TALL), sparse=True),
    *subjects("LassoLars", (WIDE, TALL), sparse=True, max_iter=None),
    *subjects("GroupLasso", (WIDE, TALL), sparse=True, groups=GROUP),
    *subjects("MultiTaskLasso", (WIDE, TALL), "tasks", sparse=True),
    *subjects("LassoCV", (WIDE, SKETCHED), cv=2, alphas=40),
    *subjects("ElasticNetCV", (WIDE,), cv=2, alphas=20),
    *subjects("GroupLassoCV", (WIDE,), groups=GROUP, cv=2, alphas=10),
]


@trials(SUBJECTS)
def test_a_fit_is_right_or_says_that_it_is_not(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
