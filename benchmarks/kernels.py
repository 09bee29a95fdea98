"""Gram matrices of histograms, graphs and strings against peers, and the pyramid's growth.

python benchmarks/kernels.py [histograms] [walks] [strings] [pyramid]
"""

import sys

import data
import numpy as np
from harness import (
    Verdicts,
    best_time,
    isolated,
    print_setting,
    time_and_memory,
)
from results import Table

DECAY = 0.1


def chi_square(ours):
    X, _ = data.fashion(2000)
    if ours:
        from ksparse.kernels import ChiSquare

        return best_time(lambda: ChiSquare(0.01)(X))
    from sklearn.metrics.pairwise import chi2_kernel

    return best_time(lambda: chi2_kernel(X, gamma=0.01))


def labelled_walks(ours):
    from ksparse import io, kernels

    graphs = io.load_tu(data.DATA / "MUTAG")[0][:60]
    X = [(g.adjacency.toarray(), g.labels) for g in graphs]
    if ours:
        walk = kernels.Walk(4, DECAY)
        seconds, K = best_time(lambda: walk([kernels.Graph(*each) for each in X]))
        # GraKeL counts every pair of nodes at step 0, whatever their labels.
        sizes = [g.n_nodes for g in graphs]
        return seconds, K - kernels.Walk(0, edge_labels=False)(graphs) + np.outer(
            sizes, sizes
        )
    from grakel import RandomWalkLabeled

    X = [[A, dict(enumerate(labels))] for A, labels in X]
    return best_time(lambda: RandomWalkLabeled(lamda=DECAY, p=4).fit_transform(X))


def strings(ours, kind, k, source, n):
    """strkernels adds the lengths from 1 to k, so ksparse is timed on that sum."""
    if source == "splice":
        with np.load(data.DATA / "splice.npz") as arrays:
            X = [str(s) for s in arrays["X"] if set(s) <= set("ACGT")][:n]
    else:
        rng, acids = np.random.default_rng(0), list("ACDEFGHIKLMNPQRSTVWY")
        X = ["".join(rng.choice(acids, rng.integers(50, 250))) for _ in range(n)]
    if ours:
        from ksparse import kernels

        kernel = sum(getattr(kernels, kind)(length) for length in range(1, k + 1))
        return best_time(lambda: kernel(X))
    import strkernels

    if kind == "Spectrum":
        kernel = strkernels.SpectrumStringKernel(
            None, order=k, alphabet=int(source != "splice")
        )
    else:
        kernel = strkernels.SubsequenceStringKernel(None, maxlen=k, ssk_lambda=0.5)
    return best_time(lambda: kernel(X, X))


def pyramid(n_points, d):
    """Seconds and peak MB for 20 sets, drawn around 50 shared centres."""
    from ksparse.kernels import PyramidMatch

    rng = np.random.default_rng(0)
    centres = rng.random((50, d))
    X = [
        rng.normal(centres[rng.integers(50, size=n_points)], 0.1 / d) for _ in range(20)
    ]
    _, megabytes, _ = time_and_memory(lambda: PyramidMatch()(X))
    return best_time(lambda: PyramidMatch()(X))[0], megabytes


WORKLOADS = {
    "histograms": [("Chi-square, 2000 images", 10, chi_square)],
    "walks": [("Labelled walks, 60 MUTAG graphs", 100, labelled_walks)],
    "strings": [
        (f"{kind} up to {k}, {n} {source} strings", 1, strings, kind, k, source, n)
        for kind, k, source, n in [
            ("Spectrum", 3, "splice", 500),
            ("Spectrum", 2, "protein-like", 100),
            ("Subsequence", 3, "splice", 500),
            ("Subsequence", 5, "protein-like", 100),
        ]
    ],
}

if __name__ == "__main__":
    chosen, verdicts, results = sys.argv[1:] or [*WORKLOADS, "pyramid"], Verdicts(), []
    print_setting("scikit-learn", "grakel", "strkernels")
    table = Table("speed", "Gram matrix", "ksparse", "Peer", "Ratio")
    for name, target, *call in (w for part in chosen for w in WORKLOADS.get(part, ())):
        ours, theirs = (isolated(call[0], side, *call[1:]) for side in (True, False))
        difference = np.abs(ours[1] / theirs[1] - 1).max()
        results.append((name, theirs[0] / ours[0], target, difference))
        table.add(name, ours[0], theirs[0], theirs[0] / ours[0])
    growth = []
    if "pyramid" in chosen:
        table = Table("pyramid", "Dimensions", "Points a set", "Seconds", "Peak MB")
        for d, n in ((2, 10_000), (128, 1000)):
            small, large = (isolated(pyramid, size, d) for size in (n, 10 * n))
            table.add(d, n, *small)
            table.add(d, 10 * n, *large)
            for what, ratio in zip(
                ("time", "memory"), np.divide(large, small), strict=True
            ):
                growth.append((f"{what} in {d} dimensions", ratio))
    for name, ratio, target, difference in results:
        verdicts.check(f"{name}: equal within 1e-9", difference <= 1e-9)
        verdicts.at_least(name, ratio, target)
    for name, ratio in growth:  # Linear, with an allowance for caches and for noise.
        verdicts.check(
            f"{name} at 10 times the points: {ratio:.1f} (at most 15)", ratio <= 15
        )
    verdicts.exit()
