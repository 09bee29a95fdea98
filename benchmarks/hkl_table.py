"""The table of Bach (2009), "Convex sparse methods for feature hierarchies".

python benchmarks/hkl_table.py [FILE]

Finished cells are appended to FILE, if it is given, and a later run resumes from it.
docs/benchmarks/kernel-learning.md states the protocol.
"""

import json
import sys
import warnings
from itertools import product
from pathlib import Path

import data
import hkl_baselines
import numpy as np
from harness import Verdicts
from results import Table

from ksparse import ConvergenceWarning, HKLRegressorCV
from ksparse._core.deadline import Deadline
from ksparse.models.kernel_learning.bases import make_basis

SEEDS = range(10, 20)
METHODS = ("L2", "greedy", "MKL", "HKL")
BASES = {"pol4": "polynomial", "rbf": "gaussian-eigen"}
PUBLISHED = {  # The mean and standard deviation of each method.
    ("abalone", "pol4"): "44.2±1.3 43.9±1.4 44.5±1.1 43.3±1.0",
    ("abalone", "rbf"): "43.0±0.9 45.0±1.7 43.7±1.0 43.0±1.1",
    ("boston", "pol4"): "17.1±3.6 24.7±10.8 22.2±2.2 18.1±3.8",
    ("boston", "rbf"): "16.4±4.0 32.4±8.2 20.7±2.1 17.1±4.7",
    ("pumadyn-32fh", "pol4"): "57.3±0.7 56.4±0.8 56.4±0.7 56.4±0.8",
    ("pumadyn-32fh", "rbf"): "57.7±0.6 72.2±22.5 56.5±0.8 55.7±0.7",
    ("pumadyn-32fm", "pol4"): "6.9±0.1 6.4±1.6 7.0±0.1 3.1±0.0",
    ("pumadyn-32fm", "rbf"): "5.0±0.1 46.2±51.6 7.1±0.1 3.4±0.0",
    ("pumadyn-32nh", "pol4"): "84.2±1.3 73.3±25.4 83.6±1.3 36.7±0.4",
    ("pumadyn-32nh", "rbf"): "56.5±1.1 81.3±25.0 83.7±1.3 35.5±0.5",
    ("pumadyn-32nm", "pol4"): "60.1±1.9 69.9±32.8 77.5±0.9 5.5±0.1",
    ("pumadyn-32nm", "rbf"): "15.7±0.4 67.3±42.4 77.6±0.9 7.2±0.1",
}


def halves(name, seed):
    X, y = data.table(name)
    if name == "abalone":
        X = np.c_[X[:, :1] == [1, 2, 3], X[:, 1:]]
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    y = data.standardised(y)
    return X[train], y[train], X[test], y[test]


def run(method, name, kernel, seed):
    """100 times the mean squared test error, and whether the node cap ended the fit."""
    X, y, X_test, y_test = halves(name, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        if method == "HKL":
            predicted = HKLRegressorCV(BASES[kernel]).fit(X, y).predict(X_test)
        else:
            basis = make_basis(BASES[kernel], None, None, None)
            states, _ = basis.fit(
                X, np.full(len(y), 1 / len(y)), basis.shape, Deadline()
            )
            sides = (basis.features(states, Z, range(len(states))) for Z in (X, X_test))
            train, test = ([np.vstack(b) for b in side.blocks if b] for side in sides)
            predicted = getattr(hkl_baselines, method.lower())(train, test, y)
    capped = any("max_nodes" in str(warning.message) for warning in caught)
    return 100 * float(np.mean((predicted - y_test) ** 2)), capped


def all_cells(path):
    cells = {}
    if path and path.exists():
        lines = map(json.loads, path.read_text().splitlines())
        cells = {tuple(key): result for key, result in lines}
    for method, row, seed in product(METHODS[::-1], PUBLISHED, SEEDS):
        if (key := (method, *row, seed)) not in cells:
            cells[key] = run(*key)
            if path:
                with path.open("a") as file:
                    print(json.dumps([key, cells[key]]), file=file)
    return cells


if __name__ == "__main__":
    cells = all_cells(Path(sys.argv[1]) if sys.argv[1:] else None)
    print(
        "100 x the test error on a standardised target, over 10 half splits, with the"
    )
    print("published figure in brackets. Everything is tuned within the training half;")
    print(
        "HKL's default bases and beta were chosen on other splits of these same sets.\n"
    )
    table = Table("errors", "Data", "Kernel", *METHODS, "HKL fits at the cap")
    ours, excess = {}, []
    for row, published in PUBLISHED.items():
        shown = []
        for method, theirs in zip(METHODS, published.split(), strict=True):
            errors, capped = np.transpose([cells[method, *row, seed] for seed in SEEDS])
            digits = 1 + int(errors.mean() < 10)
            mean, spread = errors.mean(), errors.std(ddof=1)
            shown.append(f"{mean:.{digits}f}±{spread:.{digits}f} ({theirs})")
        table.add(*row, *shown, int(capped.sum()))
        their_mean, their_spread = map(float, theirs.split("±"))
        ours[row] = mean
        excess.append([mean > their_mean + k * their_spread for k in (0, 1, 2)])
    within = len(PUBLISHED) - np.sum(excess, axis=0)
    print(f"\nHKL is at or below the published mean in {within[0]} rows.")
    verdicts = Verdicts()
    verdicts.at_least("rows within one published standard deviation", within[1], 11)
    verdicts.at_least("rows within two", within[2], 12)
    worst = max(ours["pumadyn-32nm", kernel] for kernel in BASES)
    verdicts.check(f"pumadyn-32nm: {worst:.2f} (target 4.5 at most)", worst <= 4.5)
    verdicts.exit()
