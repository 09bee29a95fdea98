"""Stalled SVMs against LIBSVM; paths and searches against scikit-learn.

python benchmarks/svm_exact.py [stalls | paths | search ...]
"""

import sys

import data
import numpy as np
from harness import Verdicts, best_time, isolated, print_head, print_row, print_setting


def soil():
    """satimage, with its hardest class, damp grey soil, as the positive one."""
    X, labels = data.table("satimage")
    classes, sizes = np.unique(labels, return_counts=True)
    return X, 2.0 * (labels == classes[sizes.argmin()]) - 1


def stall(name):
    """X, y, C, and gamma or None for a linear kernel."""
    if name == "california, raw, linear":
        X, prices = data.table("california_housing")
        return X[::10], 2.0 * (prices[::10] > np.median(prices)) - 1, 1, None
    X, y = soil()
    return data.standardised(X), y, 1e6, 0.002


def run_stall(engine, name):
    """Seconds, and the primal objective recomputed from the model."""
    from sklearn.metrics.pairwise import pairwise_kernels

    X, y, C, gamma = stall(name)
    kernel = {"metric": "rbf", "gamma": gamma} if gamma else {"metric": "linear"}
    if engine == "ksparse":
        from ksparse import SVC

        seconds, model = best_time(
            lambda: SVC(C=C, kernel=kernel["metric"], gamma=gamma or 1).fit(X, y)
        )
        support, beta, b = model.support_, model.dual_coef_[0], model.intercept_[0]
    else:
        from libsvm.svmutil import svm_train

        seconds, model = best_time(
            lambda: svm_train(
                y, X, f"-q -m 2000 -c {C} -t {2 if gamma else 0} -g {gamma or 1}"
            )
        )
        support = np.array(model.get_sv_indices()) - 1
        beta = np.ravel(model.get_sv_coef())
        b = -model.rho[0]
    f = pairwise_kernels(X, X[support], **kernel) @ beta
    return seconds, float(
        beta @ f[support] / 2 + C * np.maximum(0, 1 - y * (f + b)).sum()
    )


def stalls(verdicts):
    print_head("Workload", "ksparse", "LIBSVM", "x LIBSVM", "Objective", "LIBSVM's")
    rows = []
    for name in ("california, raw, linear", "satimage, Gaussian, C = 1e6"):
        (ours, value), (theirs, reference) = (
            isolated(run_stall, e, name) for e in ("ksparse", "LIBSVM")
        )
        print_row(name, ours, theirs, theirs / ours, f"{value:.7g}", f"{reference:.7g}")
        rows.append((name, theirs / ours, value <= reference))
    for name, ratio, as_good in rows:
        verdicts.at_least(f"{name} against LIBSVM", ratio, 20)
        verdicts.check("at an equal or better objective", as_good)


def path_problem(name):
    if name == "a9a":
        X, y = data.svmlight("a9a")
        return X[:2000].toarray(), y[:2000], 0.05
    X, y = soil()
    rows = np.random.default_rng(0).permutation(len(y))[:2000]
    return data.standardised(X[rows]), y[rows], 1 / X.shape[1]


def run_path(name):
    import pickle

    from ksparse import svm_path

    X, y, gamma = path_problem(name)
    seconds, path = best_time(lambda: svm_path(X, y, gamma=gamma, C_max=100))
    megabytes = (len(pickle.dumps(path)) - X.nbytes) / 2**20
    return (
        seconds,
        len(path.knots),
        megabytes,
        best_time(lambda: path.validation_error(X, y), 2)[0],
    )


def run_fits(name):
    from sklearn.svm import SVC

    X, y, gamma = path_problem(name)
    return best_time(
        lambda: [SVC(C=C, gamma=gamma).fit(X, y) for C in np.geomspace(0.01, 100, 50)]
    )[0]


def paths(verdicts):
    print_head(
        "Path",
        "ksparse",
        "Knots",
        "MB beside X",
        "Errors on 2000 rows",
        "50 scikit-learn fits",
        "Ratio",
    )
    ratios = []
    for name in ("a9a", "satimage"):
        ours, theirs = isolated(run_path, name), isolated(run_fits, name)
        ratios.append(theirs / ours[0])
        print_row(name, *ours, theirs, ratios[-1])
    verdicts.at_least("paths, worst ratio to 50 fits", min(ratios), 1)


def run_search(engine):
    X, y = data.table("satimage")
    X = data.standardised(X)
    Cs = np.geomspace(1e-2, 1e4, 7)
    gammas = np.geomspace(1e-3, 1, 5)
    if engine == "ksparse":
        from ksparse import SVCCV

        search = SVCCV(Cs, gammas, 5)
    else:
        from sklearn.model_selection import GridSearchCV
        from sklearn.svm import SVC

        search = GridSearchCV(SVC(), {"C": Cs, "gamma": gammas}, cv=5, n_jobs=2)
    seconds, _ = best_time(lambda: search.fit(X, y), 8)
    return seconds, search.cv_results_["mean_test_score"]


def searches(verdicts):
    print_head(
        "Search", "SVCCV", "GridSearchCV", "Ratio", "Largest difference in accuracy"
    )
    (ours, scores), (theirs, reference) = (
        isolated(run_search, e) for e in ("ksparse", "scikit-learn")
    )
    difference = float(np.abs(scores - reference).max())
    print_row("satimage", ours, theirs, theirs / ours, difference)
    verdicts.at_least("SVCCV against GridSearchCV", theirs / ours, 10)
    verdicts.check("the scores match", difference < 2e-3)


if __name__ == "__main__":
    print_setting("libsvm-official", "scikit-learn")
    all_verdicts = Verdicts()
    parts = {"stalls": stalls, "paths": paths, "search": searches}
    for part in sys.argv[1:] or parts:
        parts[part](all_verdicts)
        print()
    all_verdicts.exit()
