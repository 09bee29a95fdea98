"""Cross-validated accuracy of the structured kernels, each beside a histogram baseline.

python benchmarks/kernel_accuracy.py [mutag] [enzymes] [splice] [points] [regions]
"""

import sys

import data
import numpy as np
from results import Table
from sklearn.model_selection import StratifiedKFold

from ksparse import SVC, io, kernels as k, vision

N_IMAGES = 1000
CS = (1, 10, 100, 1000)


def folds(y, n):
    return StratifiedKFold(n, shuffle=True, random_state=0).split(y, y)


def score(K, C, y, train, test):
    model = SVC(kernel="precomputed", C=C).fit(K[np.ix_(train, train)], y[train])
    return model.score(K[np.ix_(test, train)], y[test])


def accuracies(kernels, X, y, n_folds=5):
    """On each fold, with the kernel and C chosen on 3 folds of its training part."""
    choices = [
        (K, C) for K in (kernel.normalized()(X) for kernel in kernels) for C in CS
    ]
    for train, test in folds(y, n_folds):
        inner = [(train[a], train[b]) for a, b in folds(y[train], 3)]
        means = [
            sum(score(*choice, y, *split) for split in inner) for choice in choices
        ]
        yield score(*choices[np.argmax(means)], y, train, test)


def on_histograms(H):
    gamma = k.ChiSquare("scale").fit(H).gamma
    return [k.Intersection(), k.ChiSquare(gamma / 10), k.ChiSquare(gamma)], H


def label_counts(graphs):
    n_labels = 1 + max(g.labels.max() for g in graphs)
    return on_histograms([np.bincount(g.labels, minlength=n_labels) for g in graphs])


def mutag():
    X, y = io.load_tu(data.DATA / "MUTAG")
    yield "Counts of labels", *label_counts(X), y
    yield "Walk", [k.Walk(n, edge_labels=False) for n in (2, 4, 8, 12)], X, y
    yield (
        "TreeWalk",
        [
            k.TreeWalk(n, branch_weight=w, edge_labels=False)
            for n in (2, 3, 4)
            for w in (0.1, 1)
        ],
        X,
        y,
    )


def enzymes():
    X, y = io.load_tu(data.DATA / "ENZYMES")
    yield "Counts of labels", *label_counts(X), y
    yield "Walk on labels", [k.Walk(n) for n in (2, 5)], X, y
    X, _ = io.load_tu(data.DATA / "ENZYMES", attributes=True)
    rows = data.standardised(np.concatenate([g.labels for g in X]))
    parts = np.split(rows, np.cumsum([g.n_nodes for g in X]))
    X = [k.Graph(g.adjacency, labels) for g, labels in zip(X, parts, strict=False)]
    words = vision.VisualWords(100).fit(rows)
    H = [np.bincount(words.predict(g.labels), minlength=100) for g in X]
    yield "Counts of 100 clusters of attributes", *on_histograms(H), y
    yield "Walk on attributes", [k.Walk(n, None, k.Gaussian()) for n in (1, 2, 3)], X, y


def splice():
    with np.load(data.DATA / "splice.npz") as arrays:
        X, y = arrays["X"], arrays["y"]
    yield (
        "Counts of letters",
        *on_histograms([[s.count(c) for c in "ACGT"] for s in X]),
        y,
    )
    yield "Spectrum", [k.Spectrum(n) for n in (4, 6)], X, y
    yield "Mismatch", [k.Mismatch(n, alphabet_size=4) for n in (5, 7)], X, y
    yield "Subsequence", [k.Subsequence(4, decay) for decay in (0.2, 0.5)], X, y


def points():
    pixels, y = data.fashion(N_IMAGES)
    images = pixels.reshape(-1, 28, 28)
    H = [np.histogram(image, 16, (0, 1))[0] for image in images]
    yield "Histogram of grey levels", *on_histograms(H), y
    X = [np.c_[np.argwhere(image), image[image > 0]] for image in images]
    yield "PyramidMatch on weighted pixels", [k.PyramidMatch(6, weighted=True)], X, y
    patches = [vision.dense_descriptors(image, 8, 2, n_cells=2) for image in images]
    X = vision.VisualWords(100).fit_transform(patches)
    H = [np.bincount(each[:, -1].astype(int), minlength=100) for each in X]
    yield "Histogram of 100 visual words", *on_histograms(H), y
    yield "SpatialPyramid on those words", [k.SpatialPyramid()], X, y


def regions():
    pixels, y = data.fashion(N_IMAGES)
    X = [vision.segmentation_graph(image, 12) for image in pixels.reshape(-1, 28, 28)]
    yield (
        "Sum of the regions' histograms",
        *on_histograms([g.node_weights @ g.labels for g in X]),
        y,
    )
    # Areas are tempered, or the background would outweigh all else.
    X = [
        k.Graph(g.adjacency, g.labels, g.node_weights**0.25, g.neighbor_order)
        for g in X
    ]
    nodes = k.ChiSquare()
    yield "Walk on 12 regions", [k.Walk(n, None, nodes) for n in (1, 2, 3)], X, y
    yield (
        "TreeWalk on 12 regions",
        [k.TreeWalk(n, node_kernel=nodes) for n in (1, 2)],
        X,
        y,
    )


if __name__ == "__main__":
    table = Table("accuracy", "Data", "Kernel", "Accuracy, %", "Standard error")
    titles = {mutag: "MUTAG", enzymes: "ENZYMES", splice: "splice"}
    for study, title in (titles | dict.fromkeys((points, regions), "Images")).items():
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            for name, *problem in study():
                scores = 100 * np.fromiter(accuracies(*problem), float)
                table.add(
                    title,
                    name,
                    f"{scores.mean():.1f}",
                    f"{scores.std() / 2:.1f}",
                )
