"""l1-penalised logistic regression on news20 against LIBLINEAR, celer and skglm.

python benchmarks/logistic.py
"""

import data
import numpy as np
from harness import (
    Verdicts,
    isolated,
    print_setting,
    time_at_accuracy,
)
from results import Table

ACCURACY = 1e-6  # Of the objective, relative to the one at zero.
ENGINES = ("ksparse", "LIBLINEAR", "celer", "skglm")


def problem():
    X, labels = data.news20()
    return X, np.where(labels <= 10, 1.0, -1.0)


def objective(X, y, C, w):
    return np.logaddexp(0, -y * (X @ w)).sum() + np.abs(w).sum() / C


def solver(engine, X, y, C):
    """A function from a tolerance to the weights. There is no intercept."""
    if engine == "LIBLINEAR":
        from liblinear.liblinearutil import train

        def solve(tol):
            model = train(y, X, f"-s 6 -c {C} -e {tol} -q")
            return np.ctypeslib.as_array(model.w, X.shape[1:]) * model.label[0]

        return solve
    X = X.tocsc()
    if engine == "ksparse":
        from ksparse import LogisticRegression as Model

        options = {"C": C, "l1_ratio": 1}
    elif engine == "celer":
        from celer import LogisticRegression as Model

        options = {"C": C, "max_iter": 200}
    else:
        from skglm import SparseLogisticRegression as Model

        options = {"alpha": 1 / (C * len(y)), "max_iter": 200}
    return lambda tol: (
        Model(tol=tol, fit_intercept=False, **options).fit(X, y).coef_.ravel()
    )


def optimum(C):
    X, y = problem()
    w = solver("LIBLINEAR", X, y, C)(1e-7)
    return objective(X, y, C, w), np.count_nonzero(w)


def run(engine, C, best):
    X, y = problem()
    goal = best + ACCURACY * len(y) * np.log(2)
    return time_at_accuracy(
        solver(engine, X, y, C), lambda w: objective(X, y, C, w) <= goal, 1e-2
    )


if __name__ == "__main__":
    print_setting("liblinear-official", "celer", "skglm")
    table = Table("l1", "C", "Non-zeros", *ENGINES, "x fastest peer")
    ratios = []
    for C in (1, 10):
        best, n_nonzero = isolated(optimum, C)
        ours, *theirs = (isolated(run, engine, C, best) for engine in ENGINES)
        ratios.append(min(filter(None, theirs)) / ours)
        table.add(C, n_nonzero, ours, *theirs, ratios[-1])
    verdicts = Verdicts()
    verdicts.at_least("worst ratio to a peer", min(ratios), 1)
    verdicts.exit()
