"""How late a long fit returns after `max_time`, and how long Ctrl-C can wait.

python benchmarks/limits.py [WORD ...] runs the cases whose names hold a word.

The closing pass is the time of a fit with `max_time=0`. The wait is the longest that
the fit kept Python from running a signal handler, or took to unwind from one.
"""

import signal
import sys
import time
import warnings
from functools import partial

import numpy as np
from harness import Verdicts, print_setting
from results import Table

import ksparse as ks

N_LONGEST = 4
MAX_TIMES = 0.5, 2.0
INTERRUPT_AFTER = 4.0
TICK = 0.02


def table(n, p):
    """Correlated columns, and a noisy target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 8)) @ rng.normal(size=(8, p))
    X /= X.std()
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=n)


def classes(n, p, k=2):
    X, t = table(n, p)
    return X, t.argsort().argsort() * k // n


def tasks(n, p, k):
    X = table(n, p)[0]
    return X, X[:, :5] @ X[:5, np.arange(k) % p] + np.random.default_rng(1).random(
        (n, k)
    )


def survival(n, p):
    X, t = table(n, p)
    return X, np.c_[t, np.arange(n) % 4 < 3]


def unlabelled(n, p):
    return (np.abs(table(n, p)[0]),)


def with_holes(n, p):
    X = table(n, p)[0]
    return (np.where(np.random.default_rng(1).random(X.shape) < 0.5, np.nan, X),)


def strings(n, length):
    letters = np.random.default_rng(0).choice(list("acgt"), (n, length))
    return ["".join(row) for row in letters], np.arange(n) % 2


def graphs(n, n_nodes):
    edges = np.triu(np.random.default_rng(0).random((n, n_nodes, n_nodes)) < 0.1, 1)
    return [ks.kernels.Graph(1.0 * (A | A.T)) for A in edges], np.arange(n) % 2


rbf = {"kernel": "rbf"}
CASES = {
    "SVC": (ks.SVC, classes, 60_000, 30),
    "SVC, 300 classes": (ks.SVC, classes, 15_000, 30, 300),
    "SVC, probabilities": (partial(ks.SVC, probability=True), classes, 30_000, 30, 10),
    "SVC, strings": (
        partial(ks.SVC, kernel=ks.kernels.Subsequence(5)),
        strings,
        900,
        300,
    ),
    "SVC, many strings": (
        partial(ks.SVC, kernel=ks.kernels.Subsequence(5)),
        strings,
        3000,
        300,
    ),
    "SVC, graphs": (partial(ks.SVC, kernel=ks.kernels.Walk(6)), graphs, 900, 80),
    "SVC, gapped words": (
        partial(ks.SVC, kernel=ks.kernels.GappedKmer()),
        strings,
        8000,
        300,
    ),
    "HKLClassifier, substrings": (
        partial(ks.HKLClassifier, "substrings", alpha=1e-3, max_nodes=3000),
        strings,
        20_000,
        100,
    ),
    "NuSVC": (ks.NuSVC, classes, 40_000, 30),
    "SVR": (ks.SVR, table, 60_000, 30),
    "SVR, active set": (partial(ks.SVR, solver="simplesvm"), table, 20_000, 30),
    "NuSVR": (ks.NuSVR, table, 40_000, 30),
    "OneClassSVM": (ks.OneClassSVM, unlabelled, 60_000, 30),
    "SVCCV": (ks.SVCCV, classes, 8000, 30, 3),
    "SVRCV": (ks.SVRCV, table, 8000, 30),
    "JointSVC": (ks.JointSVC, classes, 20_000, 30, 5),
    "RankSVM": (partial(ks.RankSVM, **rbf), table, 4000, 30),
    "LinearSVC": (partial(ks.LinearSVC, loss="hinge"), classes, 100_000, 200, 20),
    "SGDClassifier": (ks.SGDClassifier, classes, 100_000, 200, 20),
    "KernelRidge": (partial(ks.KernelRidge, **rbf), table, 14_000, 30),
    "KernelRidgeCV": (partial(ks.KernelRidgeCV, **rbf), table, 5000, 30),
    "KernelLogisticRegression": (ks.KernelLogisticRegression, classes, 6000, 30, 5),
    "KernelRidge, streamed": (
        partial(ks.KernelRidge, rank=4000, **rbf),
        table,
        500_000,
        30,
    ),
    "SVC, streamed": (partial(ks.SVC, rank=2000), classes, 300_000, 30, 3),
    "KernelLogisticRegressionCV": (
        partial(ks.KernelLogisticRegressionCV, rank=500),
        classes,
        100_000,
        30,
        3,
    ),
    "KernelPCA, streamed": (
        partial(ks.KernelPCA, 20, rank=2000, **rbf),
        unlabelled,
        500_000,
        30,
    ),
    "KernelPCA": (partial(ks.KernelPCA, 50, **rbf), unlabelled, 20_000, 30),
    "KernelPCA, all": (partial(ks.KernelPCA, **rbf), unlabelled, 4000, 30),
    "KernelKMeans": (partial(ks.KernelKMeans, 30), unlabelled, 20_000, 30),
    "KernelNearestMean": (ks.KernelNearestMean, classes, 100_000, 30),
    "IncompleteCholesky": (
        partial(ks.IncompleteCholesky, rank=3000),
        unlabelled,
        40_000,
        30,
    ),
    "CoxRegressor": (partial(ks.CoxRegressor, alpha=1e-4), survival, 6000, 3000),
    "CoxRegressorCV": (ks.CoxRegressorCV, survival, 4000, 4000),
    "PenalizedClassifierCV": (ks.PenalizedClassifierCV, classes, 20_000, 500, 10),
    "StabilitySelection": (ks.StabilitySelection, table, 4000, 8000),
    "LinearSVR": (ks.LinearSVR, table, 200_000, 200),
    "Lasso": (partial(ks.Lasso, 1e-4), table, 4000, 8000),
    "Lasso, tall": (partial(ks.Lasso, 1e-4), table, 50_000, 1000),
    "Lasso, many targets": (partial(ks.Lasso, 1e-3), tasks, 2000, 3000, 300),
    "LassoCV": (ks.LassoCV, table, 2000, 8000),
    "LassoLars": (partial(ks.LassoLars, 1e-5, max_iter=10**6), table, 3000, 6000),
    "GreedyRegressor": (
        partial(ks.GreedyRegressor, n_nonzero_coefs=2000),
        table,
        3000,
        6000,
    ),
    "GroupLasso": (partial(ks.GroupLasso, 5, 1e-4), table, 2000, 8000),
    "GroupLassoCV": (partial(ks.GroupLassoCV, 5), table, 2000, 5000),
    "MultiTaskLasso": (partial(ks.MultiTaskLasso, 1e-3), tasks, 2000, 3000, 50),
    "LogisticRegression": (
        partial(ks.LogisticRegression, l1_ratio=1),
        classes,
        10_000,
        2000,
        10,
    ),
    "LogisticRegressionCV": (ks.LogisticRegressionCV, classes, 20_000, 500, 5),
    "GraphicalLasso": (ks.GraphicalLasso, unlabelled, 1000, 800),
    "GraphicalLasso, neighbours": (
        partial(ks.GraphicalLasso, 1e-3, method="neighborhood"),
        unlabelled,
        1000,
        800,
    ),
    "PenalizedRegressor, trace norm": (
        partial(ks.PenalizedRegressor, penalty="trace_norm", alpha=0.01),
        tasks,
        500,
        2000,
        1500,
    ),
    "PenalizedClassifier": (
        partial(ks.PenalizedClassifier, "hinge", alpha=1e-4),
        classes,
        20_000,
        500,
    ),
    "MKLRegressor": (ks.MKLRegressor, table, 4000, 20),
    "MKLClassifier": (ks.MKLClassifier, classes, 4000, 20),
    "LearnedKernelRegressor": (ks.LearnedKernelRegressor, table, 40_000, 30),
    "HKLRegressorCV": (ks.HKLRegressorCV, table, 200_000, 20),
    "HKLRegressor": (partial(ks.HKLRegressor, alpha=1e-5), table, 20_000, 60),
    "HKLClassifierCV": (ks.HKLClassifierCV, classes, 10_000, 30, 3),
    "NMF": (partial(ks.NMF, 100), unlabelled, 10_000, 2000),
    "DictionaryLearning": (
        partial(ks.DictionaryLearning, 256, alpha=0.2),
        unlabelled,
        20_000,
        64,
    ),
    "SparsePCA": (partial(ks.SparsePCA, 100), unlabelled, 5000, 2000),
    "MatrixCompletion": (ks.MatrixCompletion, with_holes, 4000, 2000),
    "RobustPCA": (ks.RobustPCA, unlabelled, 2000, 1500),
}


def seconds_to_fit(model, data):
    start = time.perf_counter()
    model.fit(*data)
    return time.perf_counter() - start


def longest_wait(model, data):
    moments = [time.perf_counter()]

    def tick(*_):
        moments.append(time.perf_counter())
        if moments[-1] - moments[0] > INTERRUPT_AFTER:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
    try:
        model.fit(*data)
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*moments, time.perf_counter()]).max()


def main(words):
    warnings.simplefilter("ignore", ks.ConvergenceWarning)
    print_setting()
    table = Table(
        None, "Case", "Closing pass, s", "Beyond `max_time`, s", "Ctrl-C waits, s"
    )
    closings, overruns, waits = {}, [], []
    for name, (kind, make_data, *sizes) in CASES.items():
        if words and not any(word in name for word in words):
            continue
        data = make_data(*sizes)
        closings[name] = closing = seconds_to_fit(kind(max_time=0), data)
        late = max(seconds_to_fit(kind(max_time=t), data) - t for t in MAX_TIMES)
        overruns.append(late - closing)
        waits.append(longest_wait(kind(), data))
        table.add(name, *(f"{seconds:.2f}" for seconds in (closing, late, waits[-1])))
    table = Table("closing", "The longest closing passes", "Seconds")
    for name in sorted(closings, key=closings.get, reverse=True)[:N_LONGEST]:
        table.add(name, closings[name])
    table, verdicts = Table("worst", "Worst case", "Measured"), Verdicts()
    for what, worst, most in [
        ("Seconds beyond the closing pass", max(overruns), 0.5),
        ("Seconds that Ctrl-C waits", max(waits), 1),
    ]:
        table.add(what, worst)
        verdicts.at_most(what, worst, most)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
