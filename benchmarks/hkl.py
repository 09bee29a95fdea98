"""The time of `HKLRegressorCV`: against a search of kernel ridge, and as variables grow.

python benchmarks/hkl.py
"""

import warnings

import data
import numpy as np
from harness import Verdicts, best_time, isolated, print_setting
from results import Table

N = 4096


def problem(name, n_variables=32):
    """Further variables are shuffled copies of the first 32, and so are noise."""
    X, y = data.table(name)
    rng = np.random.default_rng(0)
    noise = [rng.permuted(X, axis=0) for _ in range(n_variables // 32 - 1)]
    X, y = data.standardised(np.hstack([X, *noise])), data.standardised(y)
    return X[:N], y[:N], X[N:], y[N:]


def run(engine, *setting):
    """Seconds, and 100 times the test error."""
    if engine == "ksparse":
        from ksparse import HKLRegressorCV

        model = HKLRegressorCV("polynomial")
    else:
        from sklearn.kernel_ridge import KernelRidge
        from sklearn.model_selection import GridSearchCV

        grid = {"alpha": np.geomspace(1e-3, 10, 5)}
        model = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3)
    X, y, X_test, y_test = problem(*setting)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*max_nodes")
        seconds, _ = best_time(lambda: model.fit(X, y), budget=3)
    return seconds, 100 * float(np.mean((model.predict(X_test) - y_test) ** 2))


if __name__ == "__main__":
    print_setting("scikit-learn")
    table = Table(
        "search",
        "Data",
        "HKLRegressorCV",
        "Error",
        "KernelRidge search",
        "Error",
        "Ratio",
    )
    ratios = []
    for name in ("pumadyn-32nm", "pumadyn-32fh"):
        ours, theirs = (isolated(run, each, name) for each in ("ksparse", "sklearn"))
        ratios.append(theirs[0] / ours[0])
        table.add(name, *ours, *theirs, ratios[-1])
    table = Table("variables", "Variables", "Kernels", "Seconds", "Error")
    for p in (32, 64, 160, 320):
        found = isolated(run, "ksparse", "pumadyn-32nm", p)
        table.add(p, f"10^{p * np.log10(5):.0f}", *found)
    verdicts = Verdicts()
    verdicts.at_least("worst ratio to the search", min(ratios), 1)
    verdicts.exit()
