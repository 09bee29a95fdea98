"""
Interactions with their parents
===============================

Select interactions only together with their main effects.

Each product x_i x_j is a child of x_i and of x_j in a DAG. The Lasso is free to take a
product without its parents. Both are shown at their best alpha on held-out rows.
The pictures have the main effects on the diagonal, and the products above it.
"""

from itertools import combinations

import matplotlib.pyplot as plt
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
penalties = {"Lasso": "l1", "DAG": ksparse.penalties.DAG(EDGES)}
_, axes = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
for ax, (name, penalty) in zip(axes, penalties.items(), strict=True):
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

    sizes = np.diag(np.abs(w[:N_VARIABLES]))
    sizes[np.triu_indices(N_VARIABLES, 1)] = np.abs(w[N_VARIABLES:])
    ax.imshow(np.ma.masked_equal(sizes, 0), cmap="Blues", vmin=-0.3, vmax=1)
    for child in orphans:
        ax.plot(*PAIRS[child - N_VARIABLES][::-1], "rx")
    ax.set(title=f"{name}: {len(orphans)} products lack a parent")
    ax.set(xticks=range(0, N_VARIABLES, 2), yticks=range(0, N_VARIABLES, 2))
plt.savefig("dag_interactions.png")
