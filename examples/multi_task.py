"""
Several tasks at once
=====================

Fourteen regressions at once, against fourteen separate ones.

The water quality data of Dzeroski, Demsar and Grbovic (2000) gives the abundance of 14
river species from 16 measurements. Each model sees 150 rows, takes its alpha from 150
more, and is scored on the rest, over 10 splits.

Run ``python examples/multi_task.py water_quality.npz``. The file has arrays X and y.
"""

import sys

import numpy as np

import ksparse
from ksparse.penalties import L1, Group, TraceNorm

# The l1 norm does not couple the tasks, so it gives a Lasso for each.
PENALTIES = {
    "Separate Lassos": L1(),
    "Same features": Group(1),
    "Shared subspace": TraceNorm(),
}

with np.load(sys.argv[1]) as arrays:
    X, Y = ((A - A.mean(axis=0)) / A.std(axis=0) for A in (arrays["X"], arrays["y"]))

for name, penalty in PENALTIES.items():
    errors = []
    for seed in range(10):
        train, tune, test = np.split(
            np.random.default_rng(seed).permutation(len(X)), [150, 300]
        )
        _, coefs, intercepts, _ = ksparse.penalized_path(
            X[train], Y[train], penalty=penalty, alphas=15, eps=0.1
        )
        squares = (np.einsum("ij,kja->ika", X, coefs) + intercepts - Y[..., None]) ** 2
        errors.append(squares[test, :, squares[tune].mean(axis=(0, 1)).argmin()].mean())
    print(f"{name}: mean squared error {np.mean(errors):.3f}")
