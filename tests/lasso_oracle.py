"""Optimality of Lasso solutions, recomputed in NumPy."""

import numpy as np
from support import dense


def centred(X, y, sample_weight=None, fit_intercept=False):
    """The plain least-squares problem, over n, that these options stand for."""
    X, y = dense(X).astype(float), np.asarray(y, float)
    shares = (
        np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    )
    shares = shares / shares.sum()
    if fit_intercept:
        X, y = X - shares @ X, y - shares @ y
    return X * np.sqrt(shares)[:, None], y * np.sqrt(shares)


def kkt_error(X, y, w, l1, l2=0, weights=1, positive=False):
    """Relative to |x| |y|, for |y - X w|^2 / 2 + sum weights (l1 |w| + l2 w^2 / 2)."""
    assert not positive or w.min() >= 0
    c = X.T @ (y - X @ w) - l2 * weights * w
    slack = np.maximum((c if positive else np.abs(c)) - l1 * weights, 0)
    error = np.where(w != 0, np.abs(c - l1 * weights * np.sign(w)), slack)
    return error.max() / (np.linalg.norm(X, axis=0).max() * np.linalg.norm(y) or 1)


def objective(X, y, w, l1, l2=0, weights=1):
    return np.sum((y - X @ w) ** 2) / 2 + np.sum(
        weights * (l1 * np.abs(w) + l2 * w**2 / 2)
    )


def tied_design(rng, most_rows=9, most_columns=12):
    """Small integers, so that ties, duplicates and dependent columns abound."""
    n, p = rng.integers(1, most_rows), rng.integers(1, most_columns)
    X = (rng.random((n, p)) < rng.choice([0.3, 0.5, 0.8])).astype(float)
    return X * rng.choice([-1, 1], p) ** rng.integers(2), rng.integers(-2, 3, n).astype(
        float
    )


def random_options(rng, n, p):
    """Each option half of the time."""
    sample_weight = rng.integers(0, 3, n) + (np.arange(n) == 0)
    options = {
        "positive": True,
        "fit_intercept": True,
        "penalty_weights": rng.choice([0, 1, 1, 2], p),
        "sample_weight": sample_weight,
    }
    return {name: value for name, value in options.items() if rng.random() < 0.4}


def path_kkt_error(X, y, alphas, coefs, l1_ratio=1, ridge=0, **options):
    Z, z = centred(X, y, options.get("sample_weight"), options.get("fit_intercept"))
    rest = options.get("penalty_weights", 1), options.get("positive", False)
    # Centring a constant leaves rounding, which must not set the scale.
    Z, z = Z * (np.abs(Z) > 1e-14), z * (np.abs(z) > 1e-14)
    return max(
        kkt_error(Z, z, w, alpha * l1_ratio, alpha * (1 - l1_ratio) + ridge, *rest)
        for alpha, w in zip(alphas, coefs.T, strict=True)
    )


def correlated(n, p, seed=0, density=1.0, correlation=0.9):
    """Neighbouring columns are correlated, and ten of them make the target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    X = (X + 0.5) * (rng.random((n, p)) < density)
    return X, X[:, rng.choice(p, 10)] @ rng.normal(size=10) + 0.3 * rng.normal(
        size=n
    ) + 1
