"""Lasso paths against SPAMS, scikit-learn, celer, skglm, adelie and glmnet.

python benchmarks/lasso.py [WORKLOAD ...]

adelie needs NumPy 1, so ADELIE_PYTHON names the interpreter of its own environment.
"""

import os
import sys

import data
import numpy as np
import scipy.sparse as sp
from glmnet import Glmnet
from harness import (
    Verdicts,
    best_time,
    geometric_mean,
    isolated,
    print_setting,
    time_and_memory,
    time_at_accuracy,
)
from results import Table, headline

ACCURACY = 1e-6  # Of every objective, relative to the one at zero.


def leukemia():
    return tuple(map(data.standardised, data.table("leukemia")))


def fashion_tall():
    X, labels = data.fashion(20_000)
    return data.standardised(X), data.standardised(1.0 * (labels < 5))


def news20():
    X, labels = data.news20()
    return X.tocsc(), data.standardised(1.0 * (labels <= 10))


def news4():
    """The four groups on science, with the words that two of their messages have."""
    X, labels = data.news20()
    rows = (labels >= 12) & (labels <= 15)
    X = X[rows].tocsc()
    return X[:, np.diff(X.indptr) > 1], data.standardised(1.0 * (labels[rows] <= 13))


HOMOTOPIES = ("ksparse LARS", "SPAMS", "scikit-learn LARS")
DESCENTS = ("scikit-learn", "celer", "skglm", "adelie", "glmnet")
# The data, the last alpha over the first, and the engines that would take minutes.
WORKLOADS = {
    "leukemia": (leukemia, 1e-2, ()),
    "fashion-wide": (data.fashion_wide, 1e-2, ("scikit-learn", "skglm")),
    "fashion-tall": (fashion_tall, 1e-3, ("celer", "skglm", "adelie")),
    "news20": (news20, 1e-2, HOMOTOPIES),
    "news4": (news4, 1e-2, HOMOTOPIES),
}


def problem(name):
    load, eps, _ = WORKLOADS[name]
    X, y = load()
    return X, y, np.abs(X.T @ y).max() / len(y) * np.geomspace(1, eps, 100)


def objectives(X, y, alphas, coefs):
    used = np.flatnonzero(coefs.any(axis=1))
    residuals = y[:, None] - X[:, used] @ coefs[used]
    return (residuals**2).mean(axis=0) / 2 + alphas * np.abs(coefs[used]).sum(axis=0)


def lower_bounds(name):
    """Dual objectives, computed here from a tight solve. No engine can go below them."""
    import ksparse

    X, y, alphas = problem(name)
    R = y[:, None] - X @ ksparse.lasso_path(X, y, alphas=alphas, tol=1e-11)[1]
    R /= np.maximum(1, np.abs(X.T @ R).max(axis=0) / (len(y) * alphas))
    return (y @ R - (R**2).sum(axis=0) / 2) / len(y)


def descent(engine, X, y, alphas):
    """A function from a tolerance to the coefficients, with a column for each alpha."""
    if engine == "ksparse":
        from ksparse import lasso_path

        return lambda tol: lasso_path(X, y, alphas=alphas, tol=tol)[1]
    if engine == "scikit-learn":
        from sklearn.linear_model import lasso_path

        return lambda tol: lasso_path(X, y, alphas=alphas, tol=tol, max_iter=10**5)[1]
    if engine == "celer":
        from celer import celer_path

        return lambda tol: celer_path(
            X, y, "lasso", alphas=alphas, tol=tol, max_iter=100
        )[1]
    if engine == "skglm":
        from skglm import Lasso

        return lambda tol: Lasso(tol=tol / 10, fit_intercept=False).path(X, y, alphas)[
            1
        ]
    if engine == "glmnet":
        peer = Glmnet(X, y, alphas)
        return lambda tol: peer(tol * 1e-4)
    import adelie

    def solve(tol):
        design = X if sp.issparse(X) else np.asfortranarray(X)
        matrix = (adelie.matrix.sparse if sp.issparse(X) else adelie.matrix.dense)(
            design, n_threads=2
        )
        options = {
            "intercept": False,
            "early_exit": False,
            "progress_bar": False,
            "n_threads": 2,
        }
        fit = adelie.grpnet(
            matrix, adelie.glm.gaussian(y), lmda_path=alphas, tol=tol * 1e-4, **options
        )
        return fit.betas.T

    return solve


def homotopy(engine, X, y, last_alpha):
    """A function that gives the coefficients, with a column for each knot."""
    if engine == "SPAMS":
        import spams

        options = {
            "lambda1": len(y) * last_alpha,
            "return_reg_path": True,
            "max_length_path": 1000,
        }
        return lambda: spams.lasso(
            np.asfortranarray(y[:, None]), np.asfortranarray(X), **options
        )[1]
    if engine == "ksparse LARS":
        from ksparse import lars_path

        return lambda: lars_path(X, y, alpha_min=last_alpha)[2]
    from sklearn.linear_model import lars_path

    options = {"method": "lasso", "max_iter": 10**5, "Gram": "auto"}
    return lambda: lars_path(X, y, alpha_min=last_alpha, **options)[2]


def interpolate(X, y, alphas, knots):
    used = np.flatnonzero(knots.any(axis=1))
    W = knots[used, : 1 + np.flatnonzero(knots.any(axis=0))[-1]]
    levels = np.abs(X.T @ (y[:, None] - X[:, used] @ W)).max(axis=0) / len(y)
    coefs = np.zeros((X.shape[1], len(alphas)))
    coefs[used] = [np.interp(-alphas, -levels, row) for row in W]
    return coefs


def run(engine, name, bounds):
    """Seconds at matched accuracy, or None if the engine does not get there."""
    X, y, alphas = problem(name)

    def is_accurate(coefs):
        coefs = coefs.solutions()[0] if engine == "glmnet" else coefs
        coefs = coefs.toarray() if sp.issparse(coefs) else coefs
        excess = objectives(X, y, alphas, coefs) - bounds
        return excess.max() <= ACCURACY * np.mean(y**2) / 2

    if engine not in HOMOTOPIES:
        return time_at_accuracy(descent(engine, X, y, alphas), is_accurate, 1e-2)
    seconds, knots = best_time(homotopy(engine, X, y, alphas[-1]))
    return seconds if is_accurate(interpolate(X, y, alphas, knots)) else None


def run_wide(n_columns):
    from ksparse import lasso_path

    X, y = data.fashion_wide(n_columns)
    _, megabytes, path = time_and_memory(lambda: lasso_path(X, y, eps=1e-2))
    seconds, _ = best_time(lambda: lasso_path(X, y, eps=1e-2))
    return seconds, X.nbytes / 2**20, path[1].nbytes / 2**20, megabytes


def run_gram():
    """The float64 product that no path on tall data can do without."""
    X, _ = fashion_tall()
    return best_time(lambda: X.T @ X)[0]


def measure(name):
    bounds, seconds = isolated(lower_bounds, name).tolist(), {}
    for engine in "ksparse", *HOMOTOPIES, *DESCENTS:
        python = os.environ.get("ADELIE_PYTHON") if engine == "adelie" else None
        seconds[engine] = None
        if engine not in WORKLOADS[name][2]:
            call = run, engine, name, bounds
            seconds[engine] = isolated(*call, python=python or sys.executable)
    return seconds


def tabulate(name, results, ours, shown, classic, peers):
    """By workload, and for the geometric mean: the ratios to the classic and fastest peers."""
    titles = "ksparse", *shown, f"x {classic}", "x fastest"
    table, ratios = Table(name, "Workload", *titles), {}
    for workload, seconds in results.items():
        if seconds[ours]:
            fastest = min(filter(None, (seconds[peer] for peer in peers)))
            pair = seconds[classic], fastest
            ratios[workload] = [each and each / seconds[ours] for each in pair]
            table.add(workload, *map(seconds.get, (ours, *shown)), *ratios[workload])
    if len(results) == len(WORKLOADS):
        ratios["mean"] = [
            geometric_mean(list(filter(None, column)))
            for column in zip(*ratios.values(), strict=True)
        ]
        table.add("Geometric mean", *[None] * (1 + len(shown)), *ratios["mean"])
    return ratios


def main(names):
    print_setting("spams-bin", "scikit-learn", "celer", "skglm")
    results, exact = {name: measure(name) for name in names}, HOMOTOPIES[1:]
    paths = tabulate("paths", results, "ksparse", DESCENTS, "glmnet", exact + DESCENTS)
    lars = tabulate("exact", results, HOMOTOPIES[0], exact, "SPAMS", exact)
    titles = "Seconds", "X, MB", "Output, MB", "Peak above X, MB"
    table, verdicts = Table("width", "Columns of fashion-wide", *titles), Verdicts()
    for n_columns in (5_999, 59_990):
        table.add(n_columns, *isolated(run_wide, n_columns))
    if "fashion-tall" in results:
        ours, floor = results["fashion-tall"]["ksparse"], isolated(run_gram)
        table = Table("floor", "Workload", "The path", "The product alone", "Ratio")
        table.add("fashion-tall", ours, floor, ours / floor)
        verdicts.at_most("fashion-tall over its Gram product", ours / floor, 1.2)
    if "mean" in paths:
        headline(
            (
                "Lasso path",
                "glmnet",
                paths["mean"][0],
                "best of seven",
                paths["mean"][1],
            ),
            (
                "Exact Lasso path",
                "SPAMS",
                lars["mean"][0],
                "best of two",
                lars["mean"][1],
            ),
        )
        verdicts.at_least("lars_path against SPAMS", lars["mean"][0], 3)
    for name in names:
        target = 1 if name == "fashion-tall" else 5
        verdicts.at_least(f"{name} against the fastest", paths[name][1], target)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
