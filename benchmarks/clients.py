"""Calls that real programs make, in which Python's work for each item would be the whole cost.

python benchmarks/clients.py
"""

import warnings
from functools import partial

import data
import numpy as np
import skimage.data
from harness import Verdicts, best_time, isolated, print_setting
from results import Table
from shape_peers import namesake, spams_module, svmutil
from structured import their_penalty

F = np.asfortranarray


def many_classes(is_ours, rng):
    y = np.arange(1000) % 100
    X = rng.normal(size=(100, 20))[y] + rng.normal(size=(1000, 20))
    return lambda: namesake("SVC", is_ours)().fit(X, y)


def letters(n_rows):
    X, y = data.table("letter")
    return data.standardised(X)[:n_rows], y[:n_rows]


def probabilities(is_ours, rng):
    return partial(namesake("SVC", is_ours)(probability=True).fit, *letters(1000))


def one_row(load, is_ours, rng, **options):
    X, y = load()
    return partial(namesake("SVC", is_ours)(**options).fit(X, y).predict, X[:1])


def texts():
    X, y = data.news20()
    return X[::8], y[::8] <= 10


def libsvm_row(is_ours, rng):
    (X, y), module = letters(4000), svmutil(is_ours)
    model = module.svm_train(y, X, "-q")
    return partial(module.svm_predict, [y[0]], X[:1].tolist(), model, "-q")


def weighted_codes(is_ours, rng):
    spams = spams_module(is_ours)
    D, X = spams.normalize(F(rng.normal(size=(162, 324)))), rng.normal(size=(162, 500))
    return partial(spams.lassoWeighted, F(X), D, F(np.ones((324, 500))), lambda1=2.5)


def prox(is_ours, rng):
    U = F(rng.normal(size=(10, 20_000)))
    return partial(spams_module(is_ours).proximalFlat, U, regul="l1", lambda1=0.3)


def fista(on_tree, is_ours, rng):
    suffix, tree, options = "Flat", (), {"regul": "l1"}
    if on_tree:
        suffix, tree, options = their_penalty("tree", "l2", 10)
    arrays = (
        rng.normal(size=(100, 200)),
        rng.normal(size=(100, 10)),
        np.zeros((10, 200)),
    )
    fit = getattr(spams_module(is_ours), f"fista{suffix}")
    return partial(fit, *map(F, arrays), *tree, loss="square", lambda1=5.0, **options)


def patches():
    spams = spams_module(True)
    X = spams.im2col_sliding(skimage.data.camera() / 255, 8, 8)[:, ::25]
    return spams.normalize(X - X.mean(axis=0))


def simplex_codes(is_ours, rng):
    X = patches()
    return partial(
        spams_module(is_ours).decompSimplex, X, F(X[:, ::40]), computeXtX=True
    )


def archetypes(is_ours, rng):
    steps = {"stepsFISTA": 0, "stepsAS": 10}
    return partial(spams_module(is_ours).archetypalAnalysis, patches(), p=64, **steps)


def shared_atoms(size, is_ours, rng):
    spams, X = spams_module(is_ours), patches()
    D = spams.normalize(F(rng.normal(size=(64, 200))))
    return partial(spams.somp, X, D, np.arange(0, X.shape[1], size, np.int32), L=10)


# How to make the call, and the ratio to reach.
CALLS = {
    "`SVC`, 100 classes": (many_classes, 5),
    "`SVC` with probabilities, 1000 letters": (probabilities, 5),
    "One row: letter": (partial(one_row, partial(letters, 16_000)), 3),
    "One row: 784 features": (partial(one_row, partial(data.fashion, 3000)), 3),
    "One row: linear, on text": (partial(one_row, texts, kernel="linear"), 3),
    "One row: `svm_predict`": (libsvm_row, 1),
    "`lassoWeighted`, 500 signals": (weighted_codes, 2),
    "`proximalFlat`, 20,000 columns": (prox, 2),
    "`fistaFlat`, 200 targets": (partial(fista, False), 2),
    "`fistaTree`, 200 targets": (partial(fista, True), 2),
    "`decompSimplex`, 10,000 patches": (simplex_codes, 1),
    "`archetypalAnalysis`, 64 archetypes": (archetypes, 1),
    "`somp`, groups of 10": (partial(shared_atoms, 10), 1),
    "`somp`, groups of 1000": (partial(shared_atoms, 1000), 1),
}


def seconds(name, is_ours):
    warnings.simplefilter("ignore")
    call = CALLS[name][0](is_ours, np.random.default_rng(0))
    return best_time(call, 1.0, 200)[0]


def main():
    print_setting("scikit-learn", "libsvm-official", "spams-bin")
    table, ratios = (
        Table("calls", "Call", "ksparse, ms", "Peer, ms", "Ratio"),
        {},
    )
    for name in CALLS:
        ours, theirs = (isolated(seconds, name, is_ours) for is_ours in (True, False))
        ratios[name] = theirs / ours
        table.add(name, 1e3 * ours, 1e3 * theirs, ratios[name])
    verdicts = Verdicts()
    for name, ratio in ratios.items():
        verdicts.at_least(name, ratio, CALLS[name][1])
    verdicts.exit()


if __name__ == "__main__":
    main()
