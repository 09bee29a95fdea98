"""Kernel ridge, kernel PCA and linear SVMs against their peers, and ridge at scale.

python benchmarks/toolbox.py [ridge] [pca] [linear] [large]
"""

import sys

import data
import numpy as np
from harness import (
    Verdicts,
    best_time,
    isolated,
    print_setting,
    time_and_memory,
    time_at_accuracy,
)
from results import Table

GAMMA = 0.05
ACCURACY = 1e-4  # Of a linear SVM's objective, relative to the optimum.


def cpusmall():
    return map(data.standardised, data.table("cpusmall"))


def measure(call):
    """The best time, the first run's peak growth of memory in MB, and the result."""
    first, megabytes, result = time_and_memory(call)
    return min(first, best_time(call)[0]) if first < 4 else first, megabytes, result


def run_ridge(engine, alpha):
    if engine == "ksparse":
        from ksparse import KernelRidge
    else:
        from sklearn.kernel_ridge import KernelRidge
    X, y = cpusmall()
    return measure(
        lambda: KernelRidge(alpha, kernel="rbf", gamma=GAMMA).fit(X, y).dual_coef_
    )


def ridge(verdicts):
    table = Table(
        "ridge", "alpha", "ksparse", "MB", "scikit-learn", "MB", "Ratio", "Difference"
    )
    rows = []
    for alpha in (1.0, 1e-4):
        ours, theirs = (
            isolated(run_ridge, e, alpha) for e in ("ksparse", "scikit-learn")
        )
        difference = float(np.abs(ours[2] - theirs[2]).max() / np.abs(theirs[2]).max())
        rows.append((alpha, *ours[:2], *theirs[:2], theirs[0] / ours[0], difference))
        table.add(*rows[-1])
    verdicts.at_least("KernelRidge, times scikit-learn", min(row[5] for row in rows), 2)
    verdicts.check(
        "at most one n x n matrix", max(row[2] for row in rows) <= 8 * 8192**2 / 2**20
    )
    verdicts.check("the same coefficients", max(row[6] for row in rows) < 1e-6)


def run_pca(solver):
    if solver == "ksparse":
        from ksparse import KernelPCA
    else:
        from sklearn.decomposition import KernelPCA
    X, _ = cpusmall()
    options = {"eigen_solver": solver.replace("ksparse", "auto"), "random_state": 0}
    return measure(
        lambda: KernelPCA(20, kernel="rbf", gamma=GAMMA, **options).fit_transform(X)
    )


def pca(verdicts):
    runs = {
        s: isolated(run_pca, s) for s in ("ksparse", "auto", "arpack", "randomized")
    }
    table = Table("pca", "Solver", "Seconds", "MB", "Difference from auto")
    differences = {
        s: float(np.abs(run[2] - runs["auto"][2]).max()) for s, run in runs.items()
    }
    for solver, run in runs.items():
        table.add(solver, *run[:2], differences[solver])
    ours, *theirs = (run[0] for run in runs.values())
    verdicts.at_least("KernelPCA, times the default solver", theirs[0] / ours, 10)
    verdicts.at_least("KernelPCA, times the best solver", min(theirs) / ours, 1)
    verdicts.check("the same components", differences["ksparse"] < 1e-6)


def linear_problem(name):
    X, y = data.svmlight("a9a") if name == "a9a" else data.news20()
    return X, np.where(y <= 10, 1.0, -1.0) if name == "news20" else y


def linear_objective(X, y, loss, W):
    """At C = 1. A row of W ends with its intercept."""
    signs = np.where(y[:, None] == np.unique(y)[-len(W) :], 1, -1)
    hinges = np.maximum(0, 1 - signs * (X @ W[:, :-1].T + W[:, -1]))
    return (W**2).sum() / 2 + (hinges if loss == "hinge" else hinges**2).sum()


def linear_solver(engine, X, y, loss):
    """A function from a tolerance to W. `engine` is "ksparse" or a LIBLINEAR solver."""
    if engine == "ksparse":
        from ksparse import LinearSVC

        def solve(tol):
            model = LinearSVC(loss=loss, tol=tol).fit(X, y)
            return np.c_[model.coef_, model.intercept_]

        return solve
    from liblinear.liblinearutil import train

    def solve(tol):
        model = train(y, X, f"-s {engine} -B 1 -e {tol} -q")
        labels = np.array(model.get_labels())
        n_machines = len(labels) if len(labels) > 2 else 1
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, n_machines)).T
        return W[np.argsort(labels)] if n_machines > 1 else W * labels[0]

    return solve


def linear_floor(name, loss):
    """A lower bound on the optimum, within a hundredth of the accuracy."""
    from ksparse import LinearSVC

    model = LinearSVC(loss=loss, tol=1e-6, max_iter=10**5).fit(*linear_problem(name))
    assert model.dual_gap_ < ACCURACY / 100 * model.objective_
    return model.objective_ - model.dual_gap_


def run_linear(engine, name, loss, floor):
    X, y = linear_problem(name)
    return time_at_accuracy(
        linear_solver(engine, X, y, loss),
        lambda W: linear_objective(X, y, loss, W) <= floor * (1 + ACCURACY),
        loosest=1.0,
    )


def linear(verdicts):
    table = Table(
        "linear",
        "Workload",
        "Loss",
        "ksparse",
        "LIBLINEAR dual",
        "LIBLINEAR primal",
        "Ratio",
    )
    ratios = []
    for name in ("a9a", "news20", "news20, 20 classes"):
        for loss, peers in (("squared_hinge", (1, 2)), ("hinge", (3, None))):
            floor = isolated(linear_floor, name, loss)
            ours, *theirs = (
                e and isolated(run_linear, e, name, loss, floor)
                for e in ("ksparse", *peers)
            )
            ratios.append(min(filter(None, theirs), default=np.inf) / ours)
            table.add(name, loss, ours, *theirs, ratios[-1])
    verdicts.at_least("LinearSVC, worst ratio to LIBLINEAR", min(ratios), 1)


def run_large(n):
    import resource

    from ksparse import KernelRidge

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 10_000, 20))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=len(X))
    model = KernelRidge(0.01, kernel="rbf", gamma=0.01, rank=500, fit_intercept=True)
    seconds = best_time(lambda: model.fit(X[:n], y[:n]), most=1)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds, peak, model.score(X[n:], y[n:])


def large(verdicts):
    table = Table("large", "Rows", "Seconds", "Peak GB", "Test R2")
    for n in (100_000, 1_000_000):
        table.add(n, *(result := isolated(run_large, n)))
    verdicts.check("a million rows within 6 GB", result[1] <= 6)


if __name__ == "__main__":
    print_setting("scikit-learn", "liblinear-official")
    outcome = Verdicts()
    for part in (ridge, pca, linear, large):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(outcome)
    outcome.exit()
