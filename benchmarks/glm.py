"""Paths for other losses, against glmnet, adelie, glum, skglm and scikit-survival.

python benchmarks/glm.py [WORKLOAD ... | quantiles | growth]

100 alphas down to a hundredth of the largest, with an intercept. Every objective must be
within 1e-6 of a bound on the optimum, relative to the objective at zero. A peer whose try
outlasts `PATIENCE` before it gets there counts as taking just that long.
"""

import os
import sys
from dataclasses import dataclass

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
from scipy.special import logsumexp, xlogy

ACCURACY = 1e-6  # Of the objective at zero.
PATIENCE = 12  # Seconds.
PEERS = "glmnet", "adelie", "glum", "skglm", "scikit-survival"


@dataclass
class Problem:
    X: object
    y: np.ndarray
    loss: str
    group_size: int = 1


def leukemia(group_size=1):
    X, y = data.table("leukemia")
    X = X[:, : X.shape[1] // group_size * group_size]
    return Problem(np.asfortranarray(data.standardised(X)), y, "logistic", group_size)


def news20():
    X, labels = data.news20()
    return Problem(X.tocsc(), 1.0 * (labels <= 10), "logistic")


def satimage():
    X, y = data.table("satimage")
    return Problem(np.asfortranarray(data.standardised(X)), y, "softmax")


def dlbcl():
    X, y = data.dlbcl()
    return Problem(np.asfortranarray(data.standardised(X)), y, "cox")


def flchain():
    X, y = data.flchain()
    y[:, 0] += 1  # glmnet refuses a time of 0.
    return Problem(np.asfortranarray(data.standardised(X)), y, "cox")


# The problem, and the peers that have its loss and its penalty.
WORKLOADS = {
    "logistic, leukemia": (leukemia, PEERS[:4]),
    "logistic, news20": (news20, ("glmnet", "adelie", "skglm")),
    "logistic, groups of 10, leukemia": (lambda: leukemia(10), ("adelie", "skglm")),
    "softmax, satimage": (satimage, PEERS[:1]),
    "Poisson, claims": (lambda: Problem(*data.claims(), "poisson"), PEERS[:4]),
    "Cox, dlbcl": (dlbcl, ("glmnet", "adelie", "scikit-survival")),
    "Cox, flchain": (flchain, ("glmnet", "adelie", "scikit-survival")),
}


def mean_loss(problem, Z):
    """Of scores with a column for each output. Cox's ties are Breslow's."""
    y, z = problem.y, Z[:, 0]
    if problem.loss == "logistic":
        return np.mean(np.logaddexp(0, z) - y * z)
    if problem.loss == "softmax":
        return np.mean(logsumexp(Z, axis=1) - Z[np.arange(len(y)), y.astype(int)])
    if problem.loss == "poisson":
        return np.mean(np.exp(z) - y * z + xlogy(y, y) - y)
    order = np.argsort(-y[:, 0])
    times, events, z = -y[order, 0], y[order, 1], z[order]
    at_risk = np.logaddexp.accumulate(z)[times.searchsorted(times, "right") - 1]
    return np.mean(events * (at_risk - z))


def objectives(problem, alphas, W, b):
    """W is by alpha, output and feature, and b by alpha and output."""
    used, size = np.flatnonzero(W.any(axis=(0, 1))), problem.group_size
    X, sizes = problem.X[:, used], np.linalg.norm(W.reshape(len(W), -1, size), axis=2)
    losses = [
        mean_loss(problem, X @ w[:, used].T + c) for w, c in zip(W, b, strict=True)
    ]
    return losses + alphas * sizes.sum(axis=1)


def our_path(problem, alphas, tol):
    """The alphas, W and b as `objectives` takes them, and the gaps."""
    from ksparse import CoxRegressor, penalized_path, penalties

    X, y = problem.X, problem.y
    if problem.loss == "cox":
        alphas, W, gaps = CoxRegressor(ties="breslow", tol=tol).path(X, y, alphas)
        return alphas, W.T[:, None], np.zeros((len(alphas), 1)), gaps
    penalty = "l1" if problem.group_size == 1 else penalties.Group(problem.group_size)
    options = {"loss": problem.loss, "penalty": penalty, "alphas": alphas, "tol": tol}
    alphas, W, b, gaps = penalized_path(X, y, **options)
    W, b = W.reshape(-1, *W.shape[-2:]), b.reshape(-1, len(alphas))
    return alphas, W.transpose(2, 0, 1), b.T, gaps


def reference(name):
    """The alphas, and the highest objectives that count as accurate."""
    problem = WORKLOADS[name][0]()
    alphas, W, b, gaps = our_path(problem, 100, 1e-9)
    values = objectives(problem, alphas, W, b)
    return alphas.tolist(), (values - gaps + ACCURACY * values[0]).tolist()


def by_glmnet(problem, alphas):
    families = {"logistic": "binomial", "softmax": "multinomial"}
    family, n = families.get(problem.loss, problem.loss), len(alphas)
    peer = Glmnet(problem.X, problem.y, alphas, family, intercept=True)

    def read(fit):
        W, b = fit.solutions()
        if W.shape[1] % n:  # It gave up before the end.
            return None
        b = b if b.size else np.zeros(n)
        return W.reshape(len(W), -1, n).transpose(2, 1, 0), b.reshape(-1, n).T

    return lambda tol: peer(tol * 1e-4), read


def by_adelie(problem, alphas):
    import adelie

    X, y, n = problem.X, problem.y, len(alphas)
    options = {
        "early_exit": False,
        "progress_bar": False,
        "n_threads": 2,
        "lmda_path": alphas,
    }
    options["intercept"] = problem.loss != "cox"
    if problem.group_size > 1:
        groups = np.arange(0, X.shape[1], problem.group_size)
        options |= {"groups": groups, "penalty": np.ones(len(groups))}

    def solve(tol):
        glm = {
            "logistic": lambda: adelie.glm.binomial(y),
            "poisson": lambda: adelie.glm.poisson(y),
            "cox": lambda: adelie.glm.cox(
                np.full(len(y), -1.0),
                y[:, 0].copy(),
                y[:, 1].copy(),
                tie_method="breslow",
            ),
        }[problem.loss]()
        matrix = (adelie.matrix.sparse if sp.issparse(X) else adelie.matrix.dense)(
            X, n_threads=2
        )
        return adelie.grpnet(
            matrix, glm, tol=tol * 1e-4, irls_tol=tol * 1e-4, **options
        )

    def read(fit):
        if fit.betas.shape[0] < n:
            return None
        return fit.betas.toarray()[:, None], fit.intercepts[:, None]

    return solve, read


def by_glum(problem, alphas):
    from glum import GeneralizedLinearRegressor

    family = "binomial" if problem.loss == "logistic" else problem.loss
    options = {
        "family": family,
        "l1_ratio": 1,
        "alpha": list(alphas),
        "alpha_search": True,
    }

    def solve(tol):
        model = GeneralizedLinearRegressor(gradient_tol=tol / 10, **options)
        return model.fit(problem.X, problem.y)

    return solve, lambda fit: (fit.coef_path_[:, None], np.c_[fit.intercept_path_])


def by_skglm(problem, alphas):
    from skglm import datafits, penalties, solvers

    X, size = problem.X, problem.group_size
    y, p = 2 * problem.y - 1 if problem.loss == "logistic" else problem.y, X.shape[1]
    groups = np.arange(0, p + 1, size, dtype=np.int32), np.arange(p, dtype=np.int32)
    datafit = datafits.Poisson() if problem.loss == "poisson" else datafits.Logistic()
    datafit = datafits.LogisticGroup(*groups) if size > 1 else datafit

    def solve(tol):
        kind = solvers.GroupProxNewton if size > 1 else solvers.ProxNewton
        solver, path = kind(tol=tol / 10, fit_intercept=True), [np.zeros(p + 1)]
        for alpha in alphas:
            penalty = penalties.L1(alpha)
            if size > 1:
                penalty = penalties.WeightedGroupL2(alpha, np.ones(p // size), *groups)
            w = path[-1].copy()
            path.append(solver.solve(X, y, datafit, penalty, w, X @ w[:-1] + w[-1])[0])
        return np.array(path[1:])

    return solve, lambda path: (path[:, None, :-1], path[:, -1:])


def by_scikit_survival(problem, alphas):
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    y = Surv.from_arrays(problem.y[:, 1] > 0, problem.y[:, 0])

    def solve(tol):
        model = CoxnetSurvivalAnalysis(
            l1_ratio=1, alphas=alphas, tol=tol * 1e-4, max_iter=10**7
        )
        return model.fit(problem.X, y).coef_

    def read(W):
        return (
            None
            if W.shape[1] < len(alphas)
            else (W.T[:, None], np.zeros((len(alphas), 1)))
        )

    return solve, read


def by_ksparse(problem, alphas):
    return lambda tol: our_path(problem, alphas, tol), lambda found: found[1:3]


def run(engine, name, alphas, bounds):
    """Seconds at matched accuracy, or None if the engine does not get there."""
    problem, alphas = WORKLOADS[name][0](), np.array(alphas)
    solve, read = globals()[f"by_{engine.replace('-', '_')}"](problem, alphas)

    def is_accurate(result):
        found = read(result)
        return (
            found is not None and (objectives(problem, alphas, *found) <= bounds).all()
        )

    return time_at_accuracy(solve, is_accurate, 1e-2, PATIENCE)


def paths(names, verdicts):
    table, ratios = (
        Table("paths", "Workload", "ksparse", *PEERS, "x glmnet", "x fastest"),
        [],
    )
    for name in names:
        setting, seconds = isolated(reference, name), dict.fromkeys(PEERS)
        ours = isolated(run, "ksparse", name, *setting)
        for peer in WORKLOADS[name][1]:
            python = os.environ.get(
                f"{peer.upper()}_PYTHON".replace("-", "_"), sys.executable
            )
            seconds[peer] = isolated(run, peer, name, *setting, python=python)
        shown = [
            f"over {PATIENCE}" if each == np.inf else each for each in seconds.values()
        ]
        seconds = {peer: each and min(each, PATIENCE) for peer, each in seconds.items()}
        fastest = min(filter(None, seconds.values()), default=None)
        ratios.append([each and each / ours for each in (seconds["glmnet"], fastest)])
        table.add(name, ours, *shown, *ratios[-1])
    classic, fastest = (
        list(filter(None, column)) for column in zip(*ratios, strict=True)
    )
    verdicts.at_least("the worst ratio to a peer", min(fastest), 1)
    if len(names) == len(WORKLOADS):
        means = geometric_mean(classic), geometric_mean(fastest)
        table.add("Geometric mean", *[None] * (1 + len(PEERS)), *means)
        headline(
            ("Paths for other losses", "glmnet", means[0], "best of five", means[1])
        )
        verdicts.at_least("paths against the fastest peer", means[1], 3)


def run_growth(n, p):
    from ksparse import penalized_path

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = rng.poisson(np.exp(X[:, :10].sum(axis=1) / 5))

    def fit():
        return penalized_path(
            X, y, loss="poisson", alphas=100, eps=0.1, standardize=True
        )

    _, megabytes, _ = time_and_memory(fit)
    return best_time(fit)[0], X.nbytes / 2**20, megabytes


def run_stability():
    from ksparse import LogisticRegression, StabilitySelection

    X, y = data.table("leukemia")
    model = StabilitySelection(
        LogisticRegression(l1_ratio=1, standardize=True), random_state=0
    )
    return best_time(lambda: model.fit(X, y))[0]


def run_quantile(quantile, alphas):
    """By the simplex method on bands of rows, and by FISTA on them all."""
    from ksparse import losses, penalized_path

    (X, y), loss = data.flight_delays(), losses.Quantile(quantile)
    return [
        best_time(
            lambda s=solver: penalized_path(X, y, loss=loss, alphas=alphas, solver=s)
        )[0]
        for solver in ("auto", "fista")
    ]


def quantiles():
    table = Table("quantiles", "Quantile", "Alphas", "Seconds", 'With `solver="fista"`')
    for quantile, alphas in (0.5, [0.001]), (0.9, [0.001]), (0.9, 20):
        shown = f"a path of {alphas}" if alphas == 20 else alphas[0]
        table.add(quantile, shown, *isolated(run_quantile, quantile, alphas))


def growth(verdicts):
    table = Table("growth", "Rows", "Columns", "Seconds", "X, MB", "Peak above X, MB")
    for shape in (2000, 2000), (20_000, 2000), (2000, 20_000):
        table.add(*shape, *isolated(run_growth, *shape))
    seconds = isolated(run_stability)
    Table("stability", "Job", "Seconds").add(
        "100 subsamples of leukemia, logistic", seconds
    )
    verdicts.at_most("seconds for stability selection", seconds, 2)


if __name__ == "__main__":
    print_setting("glum", "skglm")
    words, all_verdicts = sys.argv[1:], Verdicts()
    if chosen := [
        name for name in WORKLOADS if not words or any(w in name for w in words)
    ]:
        paths(chosen, all_verdicts)
    if not words or "quantiles" in words:
        quantiles()
    if not words or "growth" in words:
        growth(all_verdicts)
    all_verdicts.exit()
