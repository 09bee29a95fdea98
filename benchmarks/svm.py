"""Kernel SVMs against LIBSVM, scikit-learn and scikit-learn-intelex.

python benchmarks/svm.py [WORKLOAD ...]
"""

import sys
from itertools import combinations

import data
import numpy as np
import scipy.sparse as sp
from harness import (
    Verdicts,
    best_time,
    geometric_mean,
    isolated,
    print_setting,
)
from results import Table, headline

CACHE_MB, TOL, EPSILON, N_PREDICTED = 2000, 1e-3, 0.1, 4000


def letter():
    X, y = data.table("letter")
    return data.standardised(X), y


def california():
    return tuple(map(data.standardised, data.table("california_housing")))


def easy():
    """Two Gaussian classes that barely overlap: a few hundred support vectors."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=50_000).astype(float)
    return rng.normal(size=(len(y), 20)) + 1.4 * y[:, None], y


# The data, C and gamma. The first seven make the geometric means.
WORKLOADS = {
    "a9a": (lambda: data.svmlight("a9a"), 1, 0.05),
    "w8a": (lambda: data.svmlight("w8a"), 10, 0.05),
    "fashion": (lambda: data.fashion(10_000), 10, 0.01),
    "letter": (letter, 10, 0.2),
    "california": (california, 10, 0.5),
    "ijcnn1": (lambda: data.svmlight("ijcnn1"), 32, 2.0),
    "flights": (lambda: data.flights(50_000), 1, 0.2),
    "news20": (data.news20, 10, 1.0),
    "easy": (easy, 1, 0.02),
}
MAIN = list(WORKLOADS)[:7]
PEERS = ("LIBSVM", "scikit-learn", "intelex")


def run_libsvm(X, y, C, gamma, regression):
    from libsvm.svmutil import svm_predict, svm_train

    flags = (
        f"-s {3 * regression} -c {C} -g {gamma} -p {EPSILON} -e {TOL} -m {CACHE_MB} -q"
    )
    fit, model = best_time(lambda: svm_train(y, X, flags))
    predict, _ = best_time(lambda: svm_predict([], X[:N_PREDICTED], model, "-q"))
    support = np.array(model.get_sv_indices()) - 1
    counts = None if regression else model.nSV[: model.nr_class]
    return fit, predict, (support, np.array(model.get_sv_coef()).T, counts)


def run_estimator(module, X, y, C, gamma, regression):
    kind = getattr(__import__(module, fromlist=["SVC"]), "SVR" if regression else "SVC")
    model = kind(C=C, gamma=gamma, tol=TOL, cache_size=CACHE_MB)
    fit, _ = best_time(lambda: model.fit(X, y))
    predict, _ = best_time(lambda: model.predict(X[:N_PREDICTED]))
    coefficients = sp.csr_matrix(model.dual_coef_).toarray()
    return (
        fit,
        predict,
        (model.support_, coefficients, None if regression else model.n_support_),
    )


def run(engine, name, densify=False):
    """Seconds to fit and to predict, and the dual solution."""
    load, C, gamma = WORKLOADS[name]
    X, y = load()
    problem = (X.toarray() if densify else X, y, C, gamma, name == "california")
    if engine == "LIBSVM":
        return run_libsvm(*problem)
    modules = {"scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}
    return run_estimator(modules.get(engine, engine), *problem)


def machines(support, coefficients, counts):
    """The rows and the coefficients of each machine."""
    if counts is None:
        yield support, coefficients[0]
        return
    runs = np.split(np.arange(len(support)), np.cumsum(counts)[:-1])
    for i, j in combinations(range(len(runs)), 2):
        beta = np.r_[coefficients[j - 1, runs[i]], coefficients[i, runs[j]]]
        yield support[np.r_[runs[i], runs[j]]][beta != 0], beta[beta != 0]


def dual_objective(X, y, gamma, solution):
    from sklearn.metrics.pairwise import rbf_kernel

    total = 0.0
    for rows, beta in machines(*solution):
        size = np.abs(beta).sum()
        total += y[rows] @ beta - EPSILON * size if solution[2] is None else size
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // 1000):
            total -= (
                beta[part] @ rbf_kernel(X[rows[part]], X[rows], gamma=gamma) @ beta / 2
            )
    return total


def gemm_seconds(X, y, solution):
    """One dense float32 product for support vectors x rows of every machine."""
    entries = sum(
        len(rows) * (len(y) if solution[2] is None else np.isin(y, y[rows]).sum())
        for rows, _ in machines(*solution)
    )
    A, B = np.ones((512, X.shape[1]), "f4"), np.ones((X.shape[1], 1024), "f4")
    out = np.empty((512, 1024), "f4")
    seconds, _ = best_time(lambda: np.matmul(A, B, out=out), budget=1, most=200)
    return seconds * entries / out.size


def measure(name):
    load, _, gamma = WORKLOADS[name]
    X, y = load()
    results = {engine: isolated(run, engine, name) for engine in ("ksparse", *PEERS)}
    if results["intelex"] and sp.issparse(X) and X.shape[1] < 1000:
        # Give it its better layout.
        dense = isolated(run, "intelex", name, True)
        results["intelex"] = [min(results["intelex"][k], dense[k]) for k in (0, 1)]
    ours, theirs = (
        dual_objective(X, y, gamma, results[e][2]) for e in ("ksparse", "LIBSVM")
    )
    fit, predict = ({e: r and r[k] for e, r in results.items()} for k in (0, 1))
    return fit, predict, ours / theirs - 1, gemm_seconds(X, y, results["ksparse"][2])


def ratios_of(seconds):
    """To LIBSVM, and to the fastest peer."""
    fastest = min(filter(None, (seconds[peer] for peer in PEERS)))
    return seconds["LIBSVM"] / seconds["ksparse"], fastest / seconds["ksparse"]


def tabulate(name, seconds, more_titles, more):
    """Returns the ratios, by workload and for the geometric mean."""
    titles = "Workload", "ksparse", *PEERS, "x LIBSVM", "x fastest"
    table = Table(name, *titles, *more_titles)
    ratios = {workload: ratios_of(each) for workload, each in seconds.items()}
    for workload, each in seconds.items():
        table.add(workload, *each.values(), *ratios[workload], *more.get(workload, ()))
    if ratios.keys() >= set(MAIN):
        ratios["mean"] = [geometric_mean([ratios[w][k] for w in MAIN]) for k in (0, 1)]
        blanks = [None] * (1 + len(PEERS)), [None] * len(more_titles)
        table.add("Mean of the first seven", *blanks[0], *ratios["mean"], *blanks[1])
    return ratios


def main(names):
    print_setting("libsvm-official", "scikit-learn", "scikit-learn-intelex")
    fits, predictions, excesses, more = {}, {}, [], {}
    for name in names:
        fits[name], predictions[name], excess, gemm = measure(name)
        excesses.append(abs(excess))
        more[name] = gemm, f"{excess:.0e}"
    fit = tabulate("fit", fits, ("Dense GEMM", "Dual / LIBSVM's - 1"), more)
    predict, verdicts = tabulate("predict", predictions, (), {}), Verdicts()
    if "mean" in fit:
        headline(
            *(
                (job, "LIBSVM", ratios["mean"][0], "best of three", ratios["mean"][1])
                for job, ratios in (("SVM fit", fit), ("SVM prediction", predict))
            )
        )
        verdicts.at_least("fit against LIBSVM", fit["mean"][0], 40)
        verdicts.at_least("fit against the fastest", fit["mean"][1], 15)
        verdicts.at_least("predict against LIBSVM", predict["mean"][0], 8)
    for name, k, target in ("letter", 0, 25), ("news20", 1, 6):
        if name in fit:
            against = "the fastest" if k else "LIBSVM"
            verdicts.at_least(f"{name} against {against}", fit[name][k], target)
    verdicts.at_most("objectives apart", max(excesses), 1e-4)
    verdicts.at_least("fit, worst ratio to a peer", min(r[1] for r in fit.values()), 1)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
