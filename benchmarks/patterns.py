"""The kernels that count patterns in graphs and sequences, and HKL over such patterns.

python benchmarks/patterns.py [speed] [growth] [accuracy] [sites] [motifs]
"""

import sys
import time
from itertools import product

import data
import numpy as np
from harness import Verdicts, best_time, isolated, print_setting, time_and_memory
from kernel_accuracy import accuracies, folds
from results import Table

import ksparse as ks
from ksparse import io, kernels as k

# The window, and the test AUC of exact gapped 6-mers in Blakely et al. (2020), FastSK.
SITES = {"CTCF": (13, 0.9696), "EP300": (10, 0.9907), "ZZZ3": (10, 0.9629)}


def sites(name, part):
    X, headers = io.load_fasta(data.DATA / f"dna/{name}.{part}.fasta")
    return X, np.array(headers, int)


def auc_of(model, X, y):
    return ks.metrics.auc(*ks.metrics.roc_curve(y, model.decision_function(X))[:2])


def on_graphs(ours, kind, is_converted=False):
    """Each side starts from what its own loader gives, or GraKeL from its own graph objects."""
    graphs = io.load_tu(data.DATA / "NCI1")[0]
    if ours:
        return best_time(lambda: getattr(k, kind)()(graphs))
    import grakel

    X = [
        [
            set(zip(*(each.tolist() for each in g.adjacency.nonzero()), strict=True)),
            dict(enumerate(g.labels.tolist())),
        ]
        for g in graphs
    ]
    if is_converted:
        form = "adjacency" if kind == "ShortestPath" else "dictionary"
        X = [
            grakel.Graph(g.adjacency.toarray(), labels, graph_format=form)
            for g, (_, labels) in zip(graphs, X, strict=True)
        ]
    return best_time(lambda: getattr(grakel, kind)().fit_transform(X), budget=10)


def on_dna(ours, length, n_kept, both):
    X = sites("CTCF", "train")[0]
    if ours:
        return best_time(lambda: k.GappedKmer(length, n_kept, both)(X))
    from gkmsvm.codec import encode_batch
    from gkmsvm.gram import compute_gram
    from gkmsvm.kernels.direct import DirectGkmKernel

    kernel, encoded = (
        DirectGkmKernel(length, n_kept, normalize=False, include_rc=both),
        encode_batch(X)[0],
    )
    compute_gram(kernel, encoded[:200])  # It compiles on first use.
    return best_time(lambda: compute_gram(kernel, encoded), budget=10)


def speed(verdicts):
    table = Table("speed", "Gram matrix", "ksparse", "Peer", "Ratio")
    for name, target, *call in [
        ("Weisfeiler-Lehman, 5 rounds, NCI1", 50, on_graphs, "WeisfeilerLehman"),
        (
            "The same, GraKeL's graphs converted beforehand",
            50,
            on_graphs,
            "WeisfeilerLehman",
            True,
        ),
        ("Shortest paths, likewise", 1, on_graphs, "ShortestPath", True),
        ("Gapped (10, 6), CTCF", 10, on_dna, 10, 6, False),
        ("Gapped (13, 6), CTCF", 10, on_dna, 13, 6, False),
        ("Gapped (11, 7), both strands, CTCF", 10, on_dna, 11, 7, True),
    ]:
        ours, theirs = (isolated(call[0], side, *call[1:]) for side in (True, False))
        table.add(name, ours[0], theirs[0], theirs[0] / ours[0])
        verdicts.check(f"{name}: equal values", np.array_equal(ours[1], theirs[1]))
        verdicts.at_least(name, theirs[0] / ours[0], target)


def molecules(n):
    """NCI1's graphs over and over. Each copy has two labels swapped, so that patterns are new."""
    (graphs, y), rng = io.load_tu(data.DATA / "NCI1"), np.random.default_rng(0)
    rows, X = rng.integers(len(y), size=n), []
    for graph in (graphs[i] for i in rows):
        labels, pair = graph.labels, rng.integers(graph.n_nodes, size=2)
        labels[pair] = labels[pair[::-1]]
        X.append(k.Graph(graph.adjacency, labels))
    return X, y[rows]


def reads(n):
    """Random DNA of 100 letters. A quarter have one motif, and are all in the second class."""
    letters = np.random.default_rng(0).choice(
        np.frombuffer(b"ACGT", np.uint8), (n, 100)
    )
    letters[1::4, 40:48] = list(b"GATTACAG")
    return [row.tobytes().decode() for row in letters], np.arange(n) % 2


def linear_on(kernel):
    return lambda X, y: ks.LinearSVC().fit(kernel.normalized().features(X), y)


JOBS = {
    "Weisfeiler-Lehman, Gram matrix": (
        molecules,
        4110,
        lambda X, y: k.WeisfeilerLehman()(X),
    ),
    "Weisfeiler-Lehman, `features` and `LinearSVC`": (
        molecules,
        10_000,
        linear_on(k.WeisfeilerLehman()),
    ),
    "Shortest paths, `features` and `LinearSVC`": (
        molecules,
        10_000,
        linear_on(k.ShortestPath()),
    ),
    "Gapped (10, 6), Gram matrix": (reads, 2000, lambda X, y: k.GappedKmer()(X)),
    "Gapped (5, 4), `features` and `LinearSVC`": (
        reads,
        10_000,
        linear_on(k.GappedKmer(5, 4)),
    ),
    "Weighted degree 5, `features` and `LinearSVC`": (
        reads,
        10_000,
        linear_on(k.WeightedDegree()),
    ),
    "`Spectrum(8)`, `features` and `Lasso`": (
        reads,
        10_000,
        lambda X, y: ks.Lasso(1e-3).fit(k.Spectrum(8).features(X), y),
    ),
    "`HKLClassifierCV` on substrings": (
        reads,
        10_000,
        ks.HKLClassifierCV("substrings").fit,
    ),
}


def job(name, factor):
    make, n, call = JOBS[name]
    X, y = make(factor * n)
    call(X[:100], y[:100])  # The imports are not what grows.
    return time_and_memory(lambda: call(X, y))[:2]


def growth(_):
    table = Table(
        "growth",
        "Job",
        "Samples",
        "Seconds",
        "MB",
        "Seconds at 10 times",
        "MB at 10 times",
    )
    for name, (_, n, _) in JOBS.items():
        table.add(name, f"{n:,}", *isolated(job, name, 1), *isolated(job, name, 10))


def accuracy(verdicts):
    table = Table("accuracy", "Data", "Model", "Accuracy, %", "Standard error")

    def report(title, name, scores):
        scores = 100 * np.fromiter(scores, float)
        table.add(title, name, f"{scores.mean():.1f}", f"{scores.std() / 3:.1f}")
        return scores.mean()

    for title, target in ("NCI1", 85), ("ENZYMES", 56):
        X, y = io.load_tu(data.DATA / title)
        report(title, "Shortest paths", accuracies([k.ShortestPath()], X, y, 10))
        plain, matched = (
            [k.WeisfeilerLehman(n, each) for n in range(1, 8)] for each in (False, True)
        )
        report(title, "Weisfeiler-Lehman", accuracies(plain, X, y, 10))
        best = report(title, "Its optimal assignment", accuracies(matched, X, y, 10))
        verdicts.at_least(title, best, target)
        X = np.array(X)
        for cap in 400, 1500:
            model = ks.HKLClassifierCV("subtrees", max_nodes=cap)
            scores = (model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds(y, 10))
            report(title, f"HKL on subtrees, `max_nodes={cap}`", scores)
    with np.load(data.DATA / "splice.npz") as arrays:
        kernels = [
            k.WeightedDegree(n, shifts=shifts) for n in (2, 5, 10) for shifts in (0, 2)
        ]
        found = report(
            "splice",
            "Weighted degree",
            accuracies(kernels, arrays["X"], arrays["y"], 10),
        )
    verdicts.at_least("splice", found, 96)


def binding_sites(verdicts):
    table = Table(
        "sites", "Data", "Window", "Strands", "C", "Seconds", "Test AUC", "Published"
    )
    for (name, (length, published)), both in product(SITES.items(), (False, True)):
        kernel, start = k.GappedKmer(length, 6, both).normalized(), time.perf_counter()
        model = ks.SVCCV(kernel=kernel, Cs=[0.1, 0.3, 1, 3, 10], scoring="roc_auc").fit(
            *sites(name, "train")
        )
        seconds, found = (
            time.perf_counter() - start,
            auc_of(model, *sites(name, "test")),
        )
        table.add(
            name,
            length,
            1 + both,
            model.best_params_["C"],
            seconds,
            f"{found:.4f}",
            "" if both else str(published),
        )
        if not both:  # The published kernel reads one strand.
            verdicts.check(
                f"{name}: {found:.4f} (target {published - 0.003:.4f})",
                found >= published - 0.003,
            )


def motifs(verdicts):
    table = Table(
        "motifs", "Strands", "`max_nodes`", "Terms", "Motifs", "Seconds", "Test AUC"
    )
    reached = []
    for both, cap in (
        (False, 400),
        (False, 1000),
        (True, 200),
        (True, 400),
        (True, 1000),
    ):
        model, start = (
            ks.HKLClassifierCV("substrings", reverse_complement=both, max_nodes=cap),
            time.perf_counter(),
        )
        terms = model.fit(*sites("CTCF", "train")).terms_
        seconds, found = (
            time.perf_counter() - start,
            auc_of(model, *sites("CTCF", "test")),
        )
        longest = {term["pattern"] for term in terms}.difference(
            *(term["parents"] for term in terms)
        )
        table.add(1 + both, cap, len(terms), len(longest), seconds, f"{found:.3f}")
        reached.append((found, len(longest), len(terms)))
    for what, column in ("motifs", 1), ("terms, with every part of a motif", 2):
        best = max(row[0] for row in reached if row[column] <= 200)
        verdicts.at_most(
            f"AUC below the published, with up to 200 {what}",
            SITES["CTCF"][1] - best,
            0.03,
        )


if __name__ == "__main__":
    print_setting("grakel", "gkmsvm-lite")
    parts = {
        "speed": speed,
        "growth": growth,
        "accuracy": accuracy,
        "sites": binding_sites,
        "motifs": motifs,
    }
    verdicts = Verdicts()
    for part in sys.argv[1:] or parts:
        parts[part](verdicts)
    verdicts.exit()
