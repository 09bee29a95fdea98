"""Structured norms: proximal operators and fits against SPAMS, and group Lasso paths.

python benchmarks/structured.py [prox | fits | paths ...]

adelie needs NumPy 1, so ADELIE_PYTHON names the interpreter of its own environment.
"""

import os
import sys

import data
import lasso
import numpy as np
import scipy.sparse as sp
from harness import (
    Verdicts,
    best_time,
    geometric_mean,
    isolated,
    print_setting,
    time_at_accuracy,
)
from results import Table, headline

ACCURACY = 1e-6  # Of every objective, relative to the one at zero.
GROUP_SIZE = 10


def tree_parents(n, arity):
    """A balanced tree's, with the nodes in depth-first order as SPAMS requires."""
    parents, stack = [], [(0, -1)]
    while stack:
        node, parent = stack.pop()
        children = range(arity * node + 1, min(arity * node + arity + 1, n))
        stack += [(child, len(parents)) for child in children]
        parents.append(parent)
    return np.array(parents)


def squares(side):
    """The pixels of each 3 x 3 square of a grid."""
    pixels = np.arange(side * side).reshape(side, side)
    return np.lib.stride_tricks.sliding_window_view(pixels, (3, 3)).reshape(-1, 9)


def our_penalty(structure, norm, p):
    from ksparse.penalties import DAG, Group

    if structure == "tree":
        return DAG(np.c_[tree_parents(p, 4)[1:], np.arange(1, p)], norm=norm)
    return Group(
        GROUP_SIZE if structure == "group" else squares(round(p**0.5)), norm=norm
    )


def their_penalty(structure, norm, p):
    """The end of the function's name, its arguments, and its options."""
    if structure == "group":
        # `size_group` is faster, but would leave a last, smaller group unpenalised.
        labels = (1 + np.arange(p) // GROUP_SIZE).astype(np.int32)
        given = {"groups": labels} if p % GROUP_SIZE else {"size_group": GROUP_SIZE}
        return "Flat", (), {"regul": f"group-lasso-{norm}"} | given
    if structure == "tree":
        children = np.ones(p - 1, bool), (np.arange(1, p), tree_parents(p, 4)[1:])
        tree = {
            "eta_g": np.ones(p),
            "groups": sp.csc_matrix(children, (p, p)),
            "own_variables": np.arange(p, dtype=np.int32),
            "N_own_variables": np.ones(p, np.int32),
        }
        return "Tree", (tree,), {"regul": f"tree-{norm}"}
    members = np.sort(squares(round(p**0.5)), axis=1)
    n = len(members)
    graph = {
        "eta_g": np.ones(n),
        "groups": sp.csc_matrix((n, n), dtype=bool),
        "groups_var": sp.csc_matrix(
            (np.ones(9 * n, bool), members.ravel(), 9 * np.arange(n + 1)), (p, n)
        ),
    }
    return "Graph", (graph,), {"regul": "graph"}


# The structure, the norm, the variables and the step.
PROXES = [
    ("group", "l2", 10**6, 3.0),
    ("group", "linf", 10**6, 5.0),
    ("tree", "l2", 10**6, 0.5),
    ("tree", "linf", 10**6, 0.5),
    ("grid", "linf", 10**4, 0.2),
    ("grid", "linf", 10**4, 0.7),
]


def run_prox(engine, structure, norm, p, step):
    """Seconds, with the structure's checks and set-up, and the objective."""
    u = np.random.default_rng(0).normal(size=p)
    penalty = our_penalty(structure, norm, p)
    if engine == "ksparse":
        seconds, w = best_time(lambda: penalty.prox(u, step))
    else:
        import spams

        name, given, options = their_penalty(structure, norm, p)
        prox, U = getattr(spams, f"proximal{name}"), np.asfortranarray(u[:, None])
        seconds, w = best_time(lambda: prox(U, *given, lambda1=step, **options)[:, 0])
    return seconds, np.sum((w - u) ** 2) / 2 + step * penalty.value(w)


def proxes(verdicts):
    table = Table("proxes", "Prox", "Variables", "Step", "ksparse", "SPAMS", "Ratio")
    ratios, excesses = [], []
    for case in PROXES:
        (ours, value), (theirs, reference) = (
            isolated(run_prox, e, *case) for e in ("ksparse", "SPAMS")
        )
        ratios.append(theirs / ours)
        excesses.append(value / reference - 1)
        table.add(
            " ".join(case[:2]),
            *case[2:],
            ours,
            theirs,
            ratios[-1],
        )
    verdicts.at_least("prox, worst ratio to SPAMS", min(ratios), 1)
    verdicts.check("prox objectives match", max(excesses) < 1e-9)


def wide():
    return data.fashion_wide(5000)


def tall():
    X, labels = data.fashion(5000)
    return data.standardised(X), 2.0 * (labels < 5) - 1


# The data, the loss, the structure and the norm. Alpha is a tenth of its largest value.
FITS = {
    "Groups l2, wide, square": (wide, "square", "group", "l2"),
    "Groups l2, tall, logistic": (tall, "logistic", "group", "l2"),
    "Tree l2, wide, square": (wide, "square", "tree", "l2"),
    "Tree linf, tall, logistic": (tall, "logistic", "tree", "linf"),
    "Grid linf, tall, square": (tall, "square", "grid", "linf"),
    "Grid linf, tall, logistic": (tall, "logistic", "grid", "linf"),
}


def our_fit(name, X, y, alpha, tol):
    from ksparse import PenalizedClassifier, PenalizedRegressor

    _, loss, structure, norm = FITS[name]
    kind = PenalizedRegressor if loss == "square" else PenalizedClassifier
    return kind(
        loss,
        our_penalty(structure, norm, X.shape[1]),
        alpha,
        fit_intercept=False,
        tol=tol,
    ).fit(X, y)


def alpha_and_bound(name):
    load, loss, structure, norm = FITS[name]
    X, y = load()
    pull = X.T @ y / len(y) / (1 if loss == "square" else 2)
    alpha = our_penalty(structure, norm, X.shape[1]).dual_norm(pull) / 10
    model = our_fit(name, X, y, alpha, 1e-9)
    return alpha, model.objective_ - model.dual_gap_


def run_fit(engine, name, alpha, bound):
    load, loss, structure, norm = FITS[name]
    X, y = load()
    penalty = our_penalty(structure, norm, X.shape[1])

    def objective(w):
        by_row = (
            (y - X @ w) ** 2 / 2 if loss == "square" else np.logaddexp(0, -y * (X @ w))
        )
        return by_row.mean() + alpha * penalty.value(w)

    def is_accurate(w):
        return objective(w) - bound <= ACCURACY * objective(0 * w)

    if engine == "ksparse":
        return time_at_accuracy(
            lambda tol: our_fit(name, X, y, alpha, tol).coef_.ravel(), is_accurate
        )
    import spams

    suffix, given, options = their_penalty(structure, norm, X.shape[1])
    options |= {
        "loss": loss,
        "lambda1": alpha * (len(y) if loss == "square" else 1),
        "tol": 0,
        "it0": 10**6,
    }
    options["compute_gram"] = loss == "square" and X.shape[0] > X.shape[1]

    def solve(max_it):
        arrays = y[:, None], X, np.zeros((X.shape[1], 1))
        return getattr(spams, f"fista{suffix}")(
            *map(np.asfortranarray, arrays), *given, max_it=max_it, **options
        )[:, 0]

    # SPAMS is told how many iterations it needs, and spends nothing on checks.
    for max_it in (round(25 * 2 ** (k / 2)) for k in range(15)):
        seconds, w = best_time(lambda max_it=max_it: solve(max_it), most=1)
        if is_accurate(w):
            return (
                min(seconds, best_time(lambda max_it=max_it: solve(max_it), 2)[0])
                if seconds < 2
                else seconds
            )
    return None


def fits(verdicts):
    table = Table("fits", "Fit", "ksparse", "SPAMS", "x SPAMS")
    ratios = []
    for name in FITS:
        setting = isolated(alpha_and_bound, name)
        ours, theirs = (
            isolated(run_fit, e, name, *setting) for e in ("ksparse", "SPAMS")
        )
        ratios.append(theirs / ours)
        table.add(name, ours, theirs, ratios[-1])
    table.add("Geometric mean", None, None, geometric_mean(ratios))
    overlapping = geometric_mean(ratios[2:])  # No other peer has these.
    headline(("Tree and graph norms", "SPAMS", overlapping, "SPAMS", overlapping))
    verdicts.at_least("fits against SPAMS", geometric_mean(ratios), 3)


def group_norms(W):
    """For each column."""
    return np.sqrt(np.add.reduceat(W**2, np.arange(0, len(W), GROUP_SIZE)))


def path_problem(name):
    X, y = lasso.WORKLOADS[name][0]()
    return X, y, group_norms(X.T @ y).max() / len(y) * np.geomspace(1, 1e-2, 100)


def path_bounds(name):
    """Dual objectives, computed here from a tight solve."""
    X, y, alphas = path_problem(name)
    R = y[:, None] - X @ group_path("ksparse", X, y, alphas)(1e-10)
    R /= np.maximum(1, group_norms(X.T @ R).max(axis=0) / (len(y) * alphas))
    return ((y @ R - (R**2).sum(axis=0) / 2) / len(y)).tolist()


def group_path(engine, X, y, alphas):
    """A function from a tolerance to the coefficients, with a column for each alpha."""
    starts = np.arange(0, X.shape[1], GROUP_SIZE)
    lists = [part.tolist() for part in np.split(np.arange(X.shape[1]), starts[1:])]
    if engine == "ksparse":
        from ksparse import GroupLasso

        return lambda tol: GroupLasso(GROUP_SIZE, fit_intercept=False, tol=tol).path(
            X, y, alphas
        )[1]
    if engine == "celer":
        from celer import celer_path

        return lambda tol: celer_path(
            X, y, "grouplasso", alphas=alphas, groups=lists, tol=tol, max_iter=100
        )[1]
    if engine == "skglm":
        from skglm import GroupLasso

        def refit(tol):
            model = GroupLasso(
                lists, tol=tol / 10, fit_intercept=False, warm_start=True
            )
            design = np.asfortranarray(X)
            return np.array(
                [model.set_params(alpha=a).fit(design, y).coef_.copy() for a in alphas]
            ).T

        return refit
    import adelie

    options = {
        "intercept": False,
        "early_exit": False,
        "progress_bar": False,
        "n_threads": 2,
    }
    return lambda tol: adelie.grpnet(
        adelie.matrix.dense(np.asfortranarray(X), n_threads=2),
        adelie.glm.gaussian(y),
        groups=starts,
        penalty=np.ones(len(starts)),
        lmda_path=alphas,
        tol=tol * 1e-4,
        **options,
    ).betas.T.toarray()


def run_path(engine, name, bounds):
    X, y, alphas = path_problem(name)

    def is_accurate(W):
        values = ((y[:, None] - X @ W) ** 2).mean(axis=0) / 2 + alphas * group_norms(
            W
        ).sum(axis=0)
        return (values - bounds).max() <= ACCURACY * np.mean(y**2) / 2

    return time_at_accuracy(group_path(engine, X, y, alphas), is_accurate, 1e-2)


def paths(verdicts):
    engines = ("ksparse", "adelie", "celer", "skglm")
    table = Table("paths", "Group Lasso path", *engines, "x fastest peer")
    ratios = []
    for name in ("leukemia", "fashion-wide"):
        bounds = isolated(path_bounds, name)
        pythons = {"adelie": os.environ.get("ADELIE_PYTHON")}
        ours, *theirs = (
            isolated(run_path, e, name, bounds, python=pythons.get(e) or sys.executable)
            for e in engines
        )
        ratios.append(min(filter(None, theirs)) / ours)
        table.add(name, ours, *theirs, ratios[-1])
    verdicts.at_least("group Lasso path, worst ratio to a peer", min(ratios), 1.5)


if __name__ == "__main__":
    print_setting("spams-bin", "celer", "skglm")
    all_verdicts, parts = Verdicts(), {"prox": proxes, "fits": fits, "paths": paths}
    for part in sys.argv[1:] or parts:
        parts[part](all_verdicts)
    all_verdicts.exit()
