"""Kernel models with `rank=` on hundreds of thousands to millions of rows.

python benchmarks/large.py

The peers need 10 GB of memory, and the memory map 1.6 GB of disk.
"""

import resource
import tempfile
from pathlib import Path

import data
import numpy as np
from harness import Verdicts, isolated, print_setting, time_and_memory
from results import Table

import ksparse as ks

HELD_OUT, RBF = 50_000, {"kernel": "rbf", "gamma": 0.2}
N_COLUMNS, ROWS_AT_ONCE, CAP = 20, 100_000, 1 << 30


def nystroem(name):
    from sklearn import kernel_approximation, linear_model, pipeline, svm

    features = kernel_approximation.Nystroem(n_components=2000, random_state=0, **RBF)
    last = linear_model.Ridge() if name == "Ridge" else svm.LinearSVC()
    return pipeline.make_pipeline(features, last)


def boosted(name):
    import lightgbm

    return getattr(lightgbm, name)(n_estimators=500, verbose=-1)


def ridge(rank):
    return ks.KernelRidge(rank=rank, fit_intercept=True, random_state=0, **RBF)


REGRESSORS = {
    "`KernelRidge(rank=2000)`": lambda: ridge(2000),
    "`KernelRidge(rank=10_000)`": lambda: ridge(10_000),
    "`Nystroem(2000)` and `Ridge`": lambda: nystroem("Ridge"),
    "LightGBM, 500 trees": lambda: boosted("LGBMRegressor"),
}
CLASSIFIERS = {
    "`SVC(rank=2000)`": lambda: ks.SVC(rank=2000, random_state=0, **RBF),
    "`SVC`, exact, on 50,000 rows": lambda: ks.SVC(**RBF),
    "`KernelLogisticRegression(rank=2000)`": lambda: ks.KernelLogisticRegression(
        rank=2000, random_state=0, **RBF
    ),
    "`Nystroem(2000)` and `LinearSVC`": lambda: nystroem("LinearSVC"),
    "LightGBM classifier, 500 trees": lambda: boosted("LGBMClassifier"),
}


def on_flights(name):
    """Seconds, MB above the data, and the test R^2 or AUC."""
    from sklearn.metrics import roc_auc_score

    X, minutes = data.flight_delays()
    y = (
        minutes > 15
        if name in CLASSIFIERS
        else data.standardised(np.arcsinh(minutes / 15))
    )
    model = (REGRESSORS | CLASSIFIERS)[name]()
    train, test = (
        slice(HELD_OUT, 2 * HELD_OUT if "exact" in name else None),
        slice(HELD_OUT),
    )
    seconds, megabytes, _ = time_and_memory(lambda: model.fit(X[train], y[train]))
    if name in REGRESSORS:
        return seconds, megabytes, float(model.score(X[test], y[test]))
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X[test])
    else:
        scores = model.predict_proba(X[test])[:, 1]
    return seconds, megabytes, float(roc_auc_score(y[test], scores))


def fill(X):
    """With Gaussian columns. Returns a noisy target."""
    rng, y = np.random.default_rng(0), np.empty(len(X))
    for start in range(0, len(X), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        X[rows] = some = rng.normal(size=X[rows].shape)
        y[rows] = (
            some[:, 0] * some[:, 1] + np.sin(some[:, 2]) + rng.normal(size=len(some))
        )
    return y


def generated(n_rows, is_mapped):
    """The cap is on private memory. A file's pages are the system's to drop."""
    model, shape = ridge(2000).set_params(gamma=1 / N_COLUMNS), (n_rows, N_COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        if is_mapped:
            y = fill(np.memmap(path := Path(folder) / "X", float, "w+", shape=shape))
            X = np.memmap(path, float, "r", shape=shape)
            resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
        else:
            y = fill(X := np.empty(shape))
        seconds, megabytes, _ = time_and_memory(lambda: model.fit(X, y))
        return X.nbytes / 2**20, seconds, None if is_mapped else megabytes


def exact_ridge():
    table = np.loadtxt(data.DATA / "tables/kin40k.csv.xz", delimiter=",", skiprows=1)
    X, y = data.standardised(table[:, :-1]), data.standardised(table[:, -1])
    model = ks.KernelRidge(0.1, **RBF)
    seconds, megabytes, _ = time_and_memory(lambda: model.fit(X, y))
    residual = model.predict(X) + model.alpha * model.dual_coef_ - y
    return seconds, megabytes, float(np.linalg.norm(residual) / np.linalg.norm(y))


def judge_flights(verdicts):
    table = Table(
        "flights",
        "Fit on 277,346 flights",
        "Seconds",
        "MB above the data",
        "Test R² or AUC",
    )
    found = {}
    for name in REGRESSORS | CLASSIFIERS:
        found[name] = isolated(on_flights, name)
        table.add(name, *(found[name] or [None] * 3))
    small, large, peer, _, svc, exact, *_ = found.values()
    verdicts.at_least("Ridge against Nystroem", peer[0] / small[0], 6)
    verdicts.at_least("Its R² over Nystroem's", small[2] / peer[2], 1)
    verdicts.at_most("Ridge on 2000 centres, MB", small[1], 512)
    verdicts.at_most("Ridge on 10,000 centres over Nystroem", large[0] / peer[0], 1.5)
    verdicts.at_most("Ridge on 10,000 centres, MB", large[1], 2048)
    verdicts.at_least("SVC's AUC over the exact fit's", svc[2] / exact[2], 1)
    verdicts.at_most("SVC's time over the exact fit's", svc[0] / exact[0], 1)


def judge_growth(verdicts):
    table = Table("growth", "Rows", "X", "X, MB", "Seconds", "MB above the data")
    found = []
    for n_rows, is_mapped in (10**6, False), (10**7, False), (10**7, True):
        found.append(isolated(generated, n_rows, is_mapped))
        where = "mapped, under a cap of 1024 MB" if is_mapped else "in memory"
        table.add(f"{n_rows:,}", where, *found[-1])
    verdicts.at_most("Time for ten times the rows", found[1][1] / found[0][1], 12)


def judge_exact(verdicts):
    seconds, megabytes, residual = isolated(exact_ridge)
    table = Table("exact", "Fit", "Seconds", "MB above the data", "Relative residual")
    table.add("`KernelRidge`, 40,000 rows of kin40k", seconds, megabytes, residual)
    verdicts.at_most("Exact ridge, MB", megabytes, 1024)
    verdicts.at_most("Exact ridge, residual", residual, 1e-4)


if __name__ == "__main__":
    print_setting("scikit-learn", "lightgbm")
    verdicts = Verdicts()
    for judge in judge_exact, judge_flights, judge_growth:
        judge(verdicts)
    verdicts.exit()
