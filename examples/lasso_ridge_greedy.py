"""
Lasso, ridge and greedy selection
=================================

When does sparsity pay? The simulation from Francis Bach's 2012 lecture.

64 samples of p Gaussian variables, of which 4 make the signal, at a signal-to-noise
ratio of 1. In the second panel the variables are rotated, which spreads the same
signal over all of them. Ridge cannot tell the two apart. Each method is shown at the
best point of its path.

Run ``python examples/lasso_ridge_greedy.py [N_REPEATS]``.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import ksparse

N_SAMPLES, N_RELEVANT, SIZES = 64, 4, 2 ** np.arange(1, 9)


def paths(X, y):
    """Each method's coefficients, with a column for each point of its path."""
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    shrinkage = s[:, None] / (s[:, None] ** 2 + np.geomspace(1e-2, 1e5, 100))
    return {
        "Lasso": ksparse.lasso_path(X, y)[1],
        "Ridge": Vt.T @ (shrinkage * (U.T @ y)[:, None]),
        "Greedy": ksparse.GreedyRegressor(20, fit_intercept=False).fit(X, y).coef_path_,
    }


def errors(p, rotate, rng):
    """Excess test error over the signal's variance: |estimate - w|^2, as |w| = 1."""
    w = np.zeros(p)
    w[:N_RELEVANT] = rng.choice([-1, 1], min(p, N_RELEVANT))
    if rotate:
        w = rng.normal(size=p)  # A random rotation of any vector.
    w /= np.linalg.norm(w)
    X = rng.normal(size=(N_SAMPLES, p))
    estimates = paths(X, X @ w + rng.normal(size=N_SAMPLES))
    return {
        name: ((W - w[:, None]) ** 2).sum(axis=0).min() for name, W in estimates.items()
    }


n_repeats, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 50, np.random.default_rng(0)
figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for panel, title in zip(panels, ("Sparse", "Rotated, not sparse"), strict=True):
    runs = [
        [errors(p, title != "Sparse", rng) for p in SIZES] for _ in range(n_repeats)
    ]
    for name in runs[0][0]:
        table = np.array([[result[name] for result in run] for run in runs])
        panel.errorbar(
            SIZES, table.mean(axis=0), table.std(axis=0), label=name, capsize=3
        )
        print(f"{title}, p = {SIZES[-1]}: {name} {table[:, -1].mean():.2f}")
    panel.set_xscale("log", base=2)
    panel.set(title=title, xlabel="Variables, p", xticks=SIZES, xticklabels=SIZES)
panels[0].set_ylabel("Excess test error (mean and s.d.)")
panels[0].legend()
figure.savefig("lasso_ridge_greedy.png", dpi=120)
