"""Stalled SVMs against LIBSVM; paths and searches against scikit-learn.

python benchmarks/svm_exact.py [stalls | paths | search ...]
"""

import sys
from importlib import import_module

import data
import numpy as np
from harness import Verdicts, best_time, geometric_mean, isolated, print_setting
from results import Table, headline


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
    table = Table(
        "stalls", "Workload", "ksparse", "LIBSVM", "x LIBSVM", "Objective", "LIBSVM's"
    )
    rows = []
    for name in ("california, raw, linear", "satimage, Gaussian, C = 1e6"):
        (ours, value), (theirs, reference) = (
            isolated(run_stall, e, name) for e in ("ksparse", "LIBSVM")
        )
        table.add(name, ours, theirs, theirs / ours, f"{value:.7g}", f"{reference:.7g}")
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
    table = Table(
        "paths",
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
        table.add(name, *ours, theirs, ratios[-1])
    verdicts.at_least("paths, worst ratio to 50 fits", min(ratios), 1)


def search_data(name):
    if name == "satimage":
        return data.table(name)
    X, y = data.table("letter")
    return X[y < 10][:4000], y[y < 10][:4000]


def run_search(engine, name):
    X, y = search_data(name)
    X, Cs = data.standardised(X), np.geomspace(1e-2, 1e4, 7)
    gammas = np.geomspace(1e-3, 1, 5)
    if engine == "ksparse":
        from ksparse import SVCCV

        search = SVCCV(Cs, gammas, 5)
    else:
        from sklearn.model_selection import GridSearchCV

        model = import_module(f"{engine}.svm").SVC()
        search = GridSearchCV(model, {"C": Cs, "gamma": gammas}, cv=5, n_jobs=2)
    seconds, _ = best_time(lambda: search.fit(X, y), 8)
    return seconds, search.cv_results_["mean_test_score"]


def searches(verdicts):
    titles = "`SVCCV`", "`GridSearchCV`", "With intelex", "Ratio", "x fastest"
    table = Table("search", "Data", *titles, "Largest difference in accuracy")
    rows = {}
    for name in "satimage", "ten letters":
        (ours, scores), (theirs, reference), intelex = (
            isolated(run_search, e, name) for e in ("ksparse", "sklearn", "sklearnex")
        )
        seconds = intelex and intelex[0]
        ratios = theirs / ours, min(theirs, seconds or theirs) / ours
        rows[name] = *ratios, float(np.abs(scores - reference).max())
        table.add(name, ours, theirs, seconds, *rows[name])
    means = [geometric_mean([row[k] for row in rows.values()]) for k in (0, 1)]
    job = "Search over C and gamma"
    headline((job, "`GridSearchCV`", means[0], "best of two", means[1]))
    for name, (ratio, _, difference) in rows.items():
        verdicts.at_least(f"SVCCV against GridSearchCV on {name}", ratio, 15)
        verdicts.at_most("scores apart", difference, 2e-3)


if __name__ == "__main__":
    print_setting("libsvm-official", "scikit-learn")
    all_verdicts = Verdicts()
    parts = {"stalls": stalls, "paths": paths, "search": searches}
    for part in sys.argv[1:] or parts:
        parts[part](all_verdicts)
    all_verdicts.exit()
