"""
Interactions with their parents
===============================

Select interactions only together with their main effects.

Each product x_i x_j is a child of x_i and of x_j in a DAG. The Lasso is free to take a
product without its parents. Both are shown at their best alpha on held-out rows.

Run ``python examples/dag_interactions.py``.
"""

from itertools import combinations

import numpy as np

import ksparse

N_VARIABLES = 15
PAIRS = list(combinations(range(N_VARIABLES), 2))
NAMES = [f"x{i}" for i in range(N_VARIABLES)] + [f"x{i}*x{j}" for i, j in PAIRS]
EDGES = [(parent, N_VARIABLES + k) for k, pair in enumerate(PAIRS) for parent in pair]
rng = np.random.default_rng(0)


def sample(n):
    x = rng.normal(size=(n, N_VARIABLES))
    x0, x1, x2 = x.T[:3]
    y = x0 + x1 * (0.5 + x0) + x2 * (0.5 - x1) + rng.normal(size=n)
    return np.column_stack([x, *(x[:, i] * x[:, j] for i, j in PAIRS)]), y


(X, y), (X_held, y_held) = sample(80), sample(2000)
for name, penalty in {"Lasso": "l1", "DAG": ksparse.penalties.DAG(EDGES)}.items():
    _, coefs, intercepts, _ = ksparse.penalized_path(
        X, y, penalty=penalty, alphas=25, eps=0.05
    )
    errors = np.mean((X_held @ coefs + intercepts - y_held[:, None]) ** 2, axis=0)
    w = coefs[:, errors.argmin()]
    orphans = {child for parent, child in EDGES if w[child] and not w[parent]}
    print(
        f"{name}: error {errors.min():.2f}, {np.count_nonzero(w)} terms, "
        f"{len(orphans)} without a parent"
    )
    print("  largest:", *(NAMES[j] for j in np.argsort(-np.abs(w))[:5]))
