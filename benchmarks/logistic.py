"""Single logistic fits: l1 against LIBLINEAR, celer and skglm, and l2 against scikit-learn.

python benchmarks/logistic.py
"""

import data
import numpy as np
from harness import (
    Verdicts,
    best_time,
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


def letter():
    X, y = data.table("letter")
    return data.standardised(X), y


def blobs(n, p, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    return rng.normal(size=(n, p)) + 3 * rng.normal(size=(n_classes, p))[y] / p**0.5, y


SMOOTH = {
    "letter": (letter, 1),
    "200 classes, 4000 x 30": (lambda: blobs(4000, 30, 200), 1),
    "a9a, no penalty": (lambda: data.svmlight("a9a"), np.inf),
    "10,000 x 500": (lambda: blobs(10_000, 500, 2), 1),
}


def run_smooth(module, name, goal=None):
    """scikit-learn's time and objective at its defaults; or our time to reach that goal."""
    from sklearn.metrics import log_loss

    kind = __import__(module, fromlist=["LogisticRegression"]).LogisticRegression
    (X, y), C = SMOOTH[name][0](), SMOOTH[name][1]

    def value(model):
        return log_loss(y, model.predict_proba(X), normalize=False) + np.sum(
            model.coef_**2
        ) / (2 * C)

    if goal is None:
        seconds, model = best_time(lambda: kind(C=C).fit(X, y))
        return seconds, value(model)
    return time_at_accuracy(
        lambda tol: kind(C=C, tol=tol).fit(X, y), lambda m: value(m) <= goal, 1e-4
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
    table = Table("l2", "Workload", "ksparse", "scikit-learn", "Ratio")
    for name in SMOOTH:
        theirs, goal = isolated(run_smooth, "sklearn.linear_model", name)
        ours = isolated(run_smooth, "ksparse", name, goal)
        ratios.append(theirs / ours)
        table.add(name, ours, theirs, ratios[-1])
    verdicts = Verdicts()
    verdicts.at_least("worst ratio to a peer", min(ratios), 1)
    verdicts.exit()
