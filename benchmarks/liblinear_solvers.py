"""LIBLINEAR's twelve solvers, through both Python interfaces, at equal objectives.

python benchmarks/liblinear_solvers.py

LIBLINEAR runs with its defaults. ksparse starts from its own, and tightens `-e` until its
objective is no higher, within a millionth. Rows are converted before the clock starts.
"""

import importlib

import data
import numpy as np
from harness import (
    Verdicts,
    best_time,
    geometric_mean,
    isolated,
    print_setting,
    time_at_accuracy,
)
from results import Table, headline

SOLVERS = 0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 21
SETS = {
    "a9a": lambda: data.svmlight("a9a"),
    "ijcnn1": lambda: data.svmlight("ijcnn1"),
    "news20": data.news20,
}


def objective(solver, model, X, y):
    n_scores = model.nr_class if solver == 4 or model.nr_class > 2 else 1
    W = np.reshape(model.w[: X.shape[1] * n_scores], (-1, n_scores))
    Z, penalty = X @ W, np.abs(W).sum() if solver in (5, 6) else (W**2).sum() / 2
    if solver == 21:
        return penalty - np.clip(len(y) / 2 - np.arange(len(y)), 0, 1) @ np.sort(
            Z[:, 0]
        )
    power = 1 if solver in (3, 13) else 2
    if solver > 10:
        return penalty + (np.maximum(np.abs(Z[:, 0] - y) - 0.1, 0) ** power).sum()
    own = y[:, None] == model.get_labels()[:n_scores]
    if solver == 4:
        return penalty + ((Z + ~own).max(axis=1) - Z[own]).sum()
    margins = np.where(own, Z, -Z)
    if solver in (0, 6, 7):
        return penalty + np.logaddexp(0, -margins).sum()
    return penalty + (np.maximum(1 - margins, 0) ** power).sum()


def prepared(package, name):
    module, (X, y) = importlib.import_module(f"{package}.liblinearutil"), SETS[name]()
    return module, module.problem(y, X), X, y


def theirs(name):
    """For each solver, the seconds and the objective."""
    module, problem, X, y = prepared("liblinear", name)
    runs = [
        best_time(lambda s=s: module.train(problem, f"-q -s {s}"), 2) for s in SOLVERS
    ]
    return [
        (t, objective(s, model, X, y))
        for s, (t, model) in zip(SOLVERS, runs, strict=True)
    ]


def ours(name, goals):
    module, problem, X, y = prepared("ksparse.compat", name)
    return [
        time_at_accuracy(
            lambda eps, s=s: module.train(problem, f"-q -s {s} -e {eps}"),
            lambda model, s=s, goal=goal: (
                objective(s, model, X, y) <= goal + 1e-6 * abs(goal)
            ),
            module.parameter(f"-s {s}").eps,
        )
        for s, goal in zip(SOLVERS, goals, strict=True)
    ]


def main():
    print_setting("liblinear-official")
    columns, ratios = [], {}
    for name in SETS:
        seconds, goals = np.transpose(isolated(theirs, name))
        mine = np.array(isolated(ours, name, goals))
        ratios[name] = seconds / mine
        columns += [1e3 * mine, ratios[name]]
    titles = [f"{name}, {unit}" for name in SETS for unit in ("ms", "ratio")]
    table, verdicts = Table("solvers", "`-s`", *titles), Verdicts()
    for row in zip(SOLVERS, *columns, strict=True):
        table.add(*row)
    table.add(
        "Geometric mean",
        *(x for each in ratios.values() for x in ("", geometric_mean(each))),
    )
    mean = geometric_mean(np.concatenate([*ratios.values()]))
    headline(("LIBLINEAR's 12 solvers", "LIBLINEAR", mean, "LIBLINEAR", mean))
    verdicts.at_least("Against LIBLINEAR", mean, 2)
    verdicts.exit()


if __name__ == "__main__":
    main()
