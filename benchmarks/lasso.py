"""Lasso paths against SPAMS, scikit-learn, celer, skglm and adelie.

python benchmarks/lasso.py [WORKLOAD ...]

adelie needs NumPy 1, so ADELIE_PYTHON names the interpreter of its own environment.
"""

import os
import sys

import data
import numpy as np
import scipy.sparse as sp
from harness import (
    Verdicts,
    best_time,
    geometric_mean,
    isolated,
    print_head,
    print_row,
    print_setting,
    time_and_memory,
    time_at_accuracy,
)

ACCURACY = 1e-6  # Of every objective, relative to the one at zero.


def leukemia():
    return tuple(map(data.standardised, data.table("leukemia")))


def fashion_tall():
    X, labels = data.fashion(20_000)
    return data.standardised(X), data.standardised(1.0 * (labels < 5))


def news20():
    X, labels = data.news20()
    return X.tocsc(), data.standardised(1.0 * (labels <= 10))


HOMOTOPIES = ("ksparse LARS", "SPAMS", "scikit-learn LARS")
DESCENTS = ("scikit-learn", "celer", "skglm", "adelie")
# The data, the last alpha over the first, and the engines that would take minutes.
WORKLOADS = {
    "leukemia": (leukemia, 1e-2, ()),
    "fashion-wide": (data.fashion_wide, 1e-2, ("scikit-learn", "skglm")),
    "fashion-tall": (fashion_tall, 1e-3, ("celer", "skglm", "adelie")),
    "news20": (news20, 1e-2, HOMOTOPIES),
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


def main(names):
    print_setting("spams-bin", "scikit-learn", "celer", "skglm")
    engines = ("ksparse", *HOMOTOPIES, *DESCENTS)
    print_head("Workload", *engines, "x fastest peer", "LARS x SPAMS")
    ratios, lars_ratios = [], []
    for name in names:
        bounds, seconds = isolated(lower_bounds, name), dict.fromkeys(engines)
        for engine in [
            engine for engine in engines if engine not in WORKLOADS[name][2]
        ]:
            python = os.environ.get("ADELIE_PYTHON") if engine == "adelie" else None
            seconds[engine] = isolated(
                run, engine, name, bounds.tolist(), python=python or sys.executable
            )
        ratios.append(
            min(filter(None, list(seconds.values())[2:])) / seconds["ksparse"]
        )
        lars_ratios.append(
            seconds["SPAMS"] and seconds["SPAMS"] / seconds["ksparse LARS"]
        )
        print_row(name, *seconds.values(), ratios[-1], lars_ratios[-1])
    print()
    print_head(
        "Columns of fashion-wide", "Seconds", "X, MB", "Output, MB", "Peak above X, MB"
    )
    for n_columns in (5_999, 59_990):
        print_row(n_columns, *isolated(run_wide, n_columns))
    print()
    verdicts = Verdicts()
    verdicts.at_least("lasso_path, worst ratio to a peer", min(ratios), 1)
    if len(names) == len(WORKLOADS):
        verdicts.at_least("lasso_path against the fastest", geometric_mean(ratios), 3)
        verdicts.at_least("the same, by the higher aim", geometric_mean(ratios), 5)
        verdicts.at_least("lars_path against SPAMS", geometric_mean(lars_ratios[:3]), 3)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:] or WORKLOADS)
