"""Multiple kernel learning, 100 kernels on 2000 rows, against a loop around SVC.

python benchmarks/mkl.py [WORKLOAD...]
"""

import sys
import time

import data
import numpy as np
from harness import (
    Verdicts,
    best_time,
    isolated,
    print_setting,
    time_and_memory,
)
from results import Table

N, C, GAP = 2000, 1.0, 1e-3
PATIENCE = 80  # Seconds for the loop, whose time is then a lower bound.


def additive():
    """A Gaussian kernel on each of 100 variables, of which 5 matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 100))
    t = (
        X[:, 0]
        + np.sin(2 * X[:, 1])
        + abs(X[:, 2])
        + np.tanh(X[:, 3])
        - X[:, 4] ** 2 / 2
    )
    return X, t + rng.normal(size=N) / 2, [([j], 1.0) for j in range(100)]


def pumadyn():
    """Three widths on each of 32 variables, and four on all of them."""
    X, t = data.table("pumadyn-32nm")
    single = [([j], gamma) for j in range(32) for gamma in (0.1, 0.5, 2.5)]
    joint = [(list(range(32)), gamma) for gamma in (0.003, 0.01, 0.03, 0.1)]
    return data.standardised(X[:N]), t[:N], single + joint


def subsets():
    """Kernels of full rank, each on 6 of 36 variables."""
    X, labels = data.table("satimage")
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(X))[:N]
    kernels = [(rng.choice(36, 6, replace=False).tolist(), 0.5) for _ in range(100)]
    return data.standardised(X[rows]), labels[rows], kernels


WORKLOADS = {"additive": additive, "pumadyn": pumadyn, "subsets": subsets}


def problem(name):
    X, t, kernels = WORKLOADS[name]()
    return X, np.where(t > np.median(t), 1.0, -1.0), kernels


def matrices(X, kernels):
    from sklearn.metrics.pairwise import rbf_kernel

    K = np.empty((len(kernels), N, N))
    for out, (columns, gamma) in zip(K, kernels, strict=True):
        out[:] = rbf_kernel(X[:, columns], gamma=gamma)
    return K


def relative_gap(products, y, eta, beta, b):
    """`products` has a row K_j beta for each kernel."""
    q = products @ beta
    primal = eta @ q / 2 + C * np.maximum(0, 1 - y * (eta @ products + b)).sum()
    return (primal - (y @ beta - q.max() / 2)) / primal


def ours(name):
    from ksparse import MKLClassifier
    from ksparse.kernels import Gaussian

    X, y, kernels = problem(name)
    objects = [Gaussian(gamma).on(columns) for columns, gamma in kernels]
    model = MKLClassifier(objects, C, tol=GAP)
    _, megabytes, _ = time_and_memory(lambda: model.fit(X, y))
    seconds, _ = best_time(lambda: model.fit(X, y))
    beta = np.bincount(model.support_, model.dual_coef_[0], N)
    products = np.array([kernel(X) @ beta for kernel in objects])
    eta = model.kernel_weights_
    gap = relative_gap(products, y, eta, beta, model.intercept_[0])
    return seconds, megabytes, np.count_nonzero(eta), gap


def alternating(name):
    """Fit an SVC, set each weight in proportion to its function's norm, and repeat."""
    from sklearn.svm import SVC

    X, y, kernels = problem(name)
    start = time.perf_counter()
    K, eta, n_rounds = matrices(X, kernels), np.full(len(kernels), 1 / len(kernels)), 0
    while True:
        svc = SVC(C=C, kernel="precomputed").fit(np.tensordot(eta, K, 1), y)
        beta = np.bincount(svc.support_, svc.dual_coef_[0], N)
        products, n_rounds = K @ beta, n_rounds + 1
        gap = relative_gap(products, y, eta, beta, svc.intercept_[0])
        seconds = time.perf_counter() - start
        if gap <= GAP or seconds > PATIENCE:
            return seconds, n_rounds, gap
        eta = eta * np.sqrt(products @ beta)
        eta /= eta.sum()


if __name__ == "__main__":
    print_setting("scikit-learn")
    table = Table(
        "loop",
        *("Workload", "ksparse", "Peak MB", "Kernels", "Gap"),
        *("Loop", "Rounds", "Loop's gap", "x loop"),
    )
    ratios, gaps = [], []
    for name in sys.argv[1:] or WORKLOADS:
        found, theirs = isolated(ours, name), isolated(alternating, name)
        ratios.append(theirs[0] / found[0])
        gaps.append(found[-1])
        table.add(name, *found, *theirs, ratios[-1])
    verdicts = Verdicts()
    verdicts.check(f"every recomputed gap is at most {GAP}", max(gaps) <= GAP)
    verdicts.at_least("worst ratio to the loop", min(ratios), 10)
    verdicts.exit()
