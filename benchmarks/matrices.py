"""Dictionary learning, sparse PCA, NMF and matrix completion.

python benchmarks/matrices.py [dictionary | sparse_pca | nmf | divergences | jester | large]...

A peer runs with its defaults. ksparse then gets the fewest iterations, from a geometric
series, that reach the peer's objective, which is computed here for both.
"""

import sys
import warnings

import data
import numpy as np
import scipy.sparse as sp
from harness import (
    Verdicts,
    best_time,
    isolated,
    print_setting,
    time_and_memory,
)
from results import Table, headline

SLACK = 1e-6  # Of an objective that counts as equal.


def race(fit, objective, target, first=1):
    """Seconds, objective and iterations of the shortest `fit(n)` that reaches `target`."""
    warnings.simplefilter("ignore")
    for n in np.unique(np.geomspace(first, 1000, 24).round().astype(int)):
        if (value := objective(fit(n))) <= target * (1 + SLACK):
            return best_time(lambda n=n: fit(n), budget=2)[0], value, n
    return None, value, n


def timed(fit, objective):
    warnings.simplefilter("ignore")
    seconds, result = best_time(fit, budget=3)
    return seconds, objective(result)


def run_dictionary(engine, target=None):
    import spams

    X, alpha = data.patches(100_000), 0.15

    def objective(D):
        codes = spams.lasso(X.T, np.asfortranarray(D.T), lambda1=alpha).T
        return (np.sum((X - codes @ D) ** 2) / 2 + alpha * abs(codes).sum()) / len(X)

    if engine == "scikit-learn":
        from sklearn.decomposition import MiniBatchDictionaryLearning

        # One pass is 196 batches. Descent is the faster of its two coders.
        options = {"batch_size": 512, "max_iter": 1, "fit_algorithm": "cd"}
        options |= {"tol": 0, "max_no_improvement": None, "random_state": 0}
        model = MiniBatchDictionaryLearning(256, alpha=alpha, **options)
        return timed(lambda: model.fit(X).components_, objective)
    if engine == "SPAMS":
        options = {"K": 256, "iter": 200, "batchsize": 512, "verbose": False}
        return timed(lambda: spams.trainDL(X.T, lambda1=alpha, **options).T, objective)
    from ksparse import DictionaryLearning

    def fit(n):
        return (
            DictionaryLearning(256, alpha=alpha, batch_size=512, max_iter=n)
            .fit(X)
            .components_
        )

    return race(fit, objective, target, first=80)


def table(name):
    if name == "news20":
        return data.news20()[0]
    if name == "leukemia":
        return data.standardised(data.table(name)[0][:, :1000])
    if name == "satimage":
        return data.table(name)[0]
    return data.fashion(int(name.removeprefix("fashion-")))[0]


def run_sparse_pca(name, k, alpha, method=None, target=None):
    X = table(name)
    if target is None:
        from sklearn.decomposition import SparsePCA

        model = SparsePCA(k, alpha=alpha, method=method, random_state=0)
        return timed(lambda: model.fit(X), lambda model: model.error_[-1])
    from ksparse import SparsePCA

    # Neither keeps its unnormalised factors. The tests check `error_` independently.
    return race(
        lambda n: SparsePCA(k, alpha=alpha, max_iter=n).fit(X),
        lambda m: m.error_[-1],
        target,
        5,
    )


def run_nmf(name, k, loss, target=None):
    X = table(name)
    X = X + 0.01 if loss == "itakura-saito" else X

    def objective(factors):
        from sklearn.decomposition._nmf import _beta_divergence

        return _beta_divergence(X, *factors, loss)

    def factors(model):
        return model.fit_transform(X), model.components_

    if target is None:
        from sklearn.decomposition import NMF

        solver = "cd" if loss == "frobenius" else "mu"
        return timed(
            lambda: factors(NMF(k, beta_loss=loss, solver=solver, random_state=0)),
            objective,
        )
    from ksparse import NMF

    return race(
        lambda n: factors(NMF(k, beta_loss=loss, max_iter=n, tol=0)),
        objective,
        target,
        10,
    )


def comparison(name, peer):
    times = f"{peer}, s", "ksparse, s", "Ratio"
    return Table(name, "Workload", *times, "Its objective", "Ours", "Iterations")


def compare(figures, label, theirs, ours):
    """Returns the label and the ratio."""
    ratio = theirs[0] / ours[0] if ours[0] else 0.0
    objectives = f"{theirs[1]:.7g}", f"{ours[1]:.7g}"
    figures.add(label, theirs[0], ours[0], ratio, *objectives, ours[2])
    return label, ratio


def dictionary(results):
    figures, ratios = comparison("dictionary", "Peer"), {}
    for peer in "SPAMS", "scikit-learn":
        theirs = isolated(run_dictionary, peer)
        ours = isolated(run_dictionary, "ksparse", theirs[1])
        label, ratios[peer] = compare(figures, f"Against {peer}", theirs, ours)
        results.append((label, ratios[peer], 2))
    fastest = min(ratios, key=ratios.get)
    headline(
        ("Dictionary learning", "SPAMS", ratios["SPAMS"], fastest, ratios[fastest])
    )


def sparse_pca(results):
    figures = comparison("sparse-pca", "scikit-learn")
    for case in ("fashion-500", 10, 1), ("satimage", 6, 50), ("leukemia", 5, 3):
        theirs = isolated(run_sparse_pca, *case, "cd")  # The faster of its two methods.
        ours = isolated(run_sparse_pca, *case, None, theirs[1])
        label = "{}, {} components, alpha {}".format(*case)
        results.append((*compare(figures, label, theirs, ours), 5))


def compare_nmf(results, name, cases):
    figures = comparison(name, "scikit-learn")
    for case in cases:
        theirs = isolated(run_nmf, *case)
        ours = isolated(run_nmf, *case, theirs[1])
        label = "{}, {} components, {}".format(*case)
        results.append((*compare(figures, label, theirs, ours), 1))


def nmf(results):
    cases = ("fashion-10000", 20), ("satimage", 6), ("news20", 20)
    compare_nmf(results, "nmf", [(*case, "frobenius") for case in cases])


def divergences(results):
    cases = [
        ("fashion-2000", 20, "kullback-leibler"),
        ("news20", 10, "kullback-leibler"),
        ("fashion-2000", 10, "itakura-saito"),
    ]
    compare_nmf(results, "divergences", cases)


def rmse(errors):
    return float(np.sqrt(np.mean(errors**2)))


def run_jester():
    from ksparse import MatrixCompletion

    with np.load(data.DATA / "jester5k.npz") as arrays:
        X = arrays["X"].astype(float)
    held = ~np.isnan(X) & (np.random.default_rng(0).random(X.shape) < 0.2)
    seen, cells = np.where(held, np.nan, X), np.nonzero(held)
    by_column = np.nanmean(seen, axis=0)
    means = by_column + np.nanmean(seen - by_column, axis=1, keepdims=True)
    seconds, model = best_time(lambda: MatrixCompletion().fit(seen), most=1)
    return (
        seconds,
        model.rank_,
        rmse(model.predict_entries(*cells) - X[held]),
        rmse((means - X)[held]),
    )


def jester(results):
    seconds, rank, ours, baseline = isolated(run_jester)
    figures = Table(
        "jester",
        "Workload",
        "Seconds",
        "Rank",
        "Held-out RMSE",
        "Of row and column means",
    )
    figures.add("jester5k", seconds, rank, f"{ours:.3f}", f"{baseline:.3f}")
    results.append(("jester5k, the baseline's RMSE over ours", baseline / ours, 1))


def run_large(alpha, n=100_000, p=20_000, n_entries=5_000_000):
    """Rank 10 plus noise of deviation 0.5."""
    from ksparse import MatrixCompletion

    rng = np.random.default_rng(0)
    U, V = rng.normal(size=(10, n)), rng.normal(size=(10, p))

    def draw(count):
        cells = np.divmod(rng.choice(n * p, count, replace=False), p)
        return sum(u[cells[0]] * v[cells[1]] for u, v in zip(U, V, strict=True)), cells

    values, cells = draw(n_entries)
    X = sp.csr_matrix((values + 0.5 * rng.normal(size=n_entries), cells), (n, p))
    seconds, megabytes, model = time_and_memory(lambda: MatrixCompletion(alpha).fit(X))
    values, cells = draw(100_000)
    error = rmse(model.predict_entries(*cells) - values) / rmse(values)
    return seconds, megabytes, model.alpha_, model.rank_, error


def large(results):
    figures = Table(
        "large", "100,000 x 20,000", "Seconds", "MB", "Alpha", "Rank", "Relative error"
    )
    for label, alpha in ("alpha given", 20), ("alpha chosen", None):
        row = isolated(run_large, alpha)
        figures.add(label, *row)
        results.append((f"{label}, 2 GB over the memory used", 2000 / row[1], 1))


if __name__ == "__main__":
    print_setting("spams-bin", "scikit-learn")
    everything, measured = (dictionary, sparse_pca, nmf, divergences, jester, large), []
    for part in everything:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(measured)
    verdicts = Verdicts()
    for result in measured:
        verdicts.at_least(*result)
    verdicts.exit()
