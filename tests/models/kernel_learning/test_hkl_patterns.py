from collections import Counter
from functools import partial

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import ksparse
from ksparse import (
    ConvergenceWarning,
    HKLClassifier,
    HKLClassifierCV,
    HKLRegressor,
    HKLRegressorCV,
)
from ksparse._core.deadline import Deadline
from ksparse._core.threads import team_of
from ksparse.kernels import Graph, WeisfeilerLehman
from ksparse.solvers.kernel_learning.node_set import NodeSet

GROWTH, BETA = 3.75, 3


def other_strand(s):
    return s.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def random_strings(n, longest, letters, seed=0, shortest=0):
    rng = np.random.default_rng(seed)
    return [
        "".join(rng.choice(list(letters), rng.integers(shortest, longest + 1)))
        for _ in range(n)
    ]


def planted(n, share, motif="GATTACAG", seed=0):
    X, y, rng = (
        random_strings(n, 100, "ACGT", seed, 100),
        np.arange(n) % 2,
        np.random.default_rng(seed + 1),
    )
    for i in np.flatnonzero(y * (rng.random(n) < share)):
        at = rng.integers(100 - len(motif))
        X[i] = X[i][:at] + motif + X[i][at + len(motif) :]
    return X, y


def random_graphs(n, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Graph(
            nx.gnm_random_graph(size, size, int(rng.integers(1000))),
            rng.choice(list("CCO"), size),
        )
        for size in rng.integers(2, 6, n)
    ]


def substring_dag(X, degree, both):
    """Each substring's counts, and its ancestors with their depths."""

    def words(s):
        return [
            s[i : i + k] for k in range(1, degree + 1) for i in range(len(s) - k + 1)
        ]

    def node(word):
        return min(word, other_strand(word)) if both else word

    found = [Counter(words(s) + words(other_strand(s) * both)) for s in X]
    names = sorted({node(word) for each in found for word in each})
    return {u: np.array([each[u] for each in found]) for u in names}, {
        u: {node(v): len(v) for v in words(u)} for u in names
    }


def subtree_dag(X, degree):
    found, above = [Counter() for _ in X], {}
    for graph, counts in zip(X, found, strict=True):
        A, chains = graph.adjacency.toarray(), [[str(label)] for label in graph.labels]
        for _ in range(degree):
            chains = [
                [*own, f"{own[-1]}{sorted(chains[s][-1] for s in np.flatnonzero(row))}"]
                for own, row in zip(chains, A, strict=True)
            ]
        for chain in chains:
            counts.update(chain)
            above |= {
                u: {v: j + 1 for j, v in enumerate(chain[: k + 1])}
                for k, u in enumerate(chain)
            }
    return {u: np.array([each[u] for each in found]) for u in above}, above


def optimum(counts, above, y, alpha, is_logistic):
    names = list(counts)
    scales = np.array([GROWTH ** above[u][u] for u in names])
    coef, b = cp.Variable(len(names)), cp.Variable()
    scores, w = np.sqrt([counts[u] for u in names]).T @ coef + b, coef / scales
    loss = (
        cp.sum(cp.logistic(cp.multiply(1 - 2 * y, scores)))
        if is_logistic
        else cp.sum_squares(y - scores) / 2
    )
    norm = 0.1 * cp.norm(w) + sum(
        BETA ** above[v][v]
        * cp.norm(w[[k for k, u in enumerate(names) if v in above[u]]])
        for v in names
    )
    return cp.Problem(cp.Minimize(loss / len(y) + alpha * norm)).solve("CLARABEL")


@pytest.mark.parametrize("kind", [HKLRegressor, HKLClassifier])
@pytest.mark.parametrize("alpha", [0.1, 0.02])
@pytest.mark.parametrize("case", ["one strand", "both strands", "subtrees"])
def test_the_objective_is_the_optimum_of_the_enumerated_dag(kind, alpha, case):
    if case == "subtrees":
        X, options = random_graphs(40), {"basis": "subtrees", "degree": 2}
        counts, above = subtree_dag(X, 2)
    else:
        X = random_strings(40, 14, "ACG")
        options = {
            "basis": "substrings",
            "degree": 4,
            "reverse_complement": case == "both strands",
        }
        counts, above = substring_dag(X, 4, case == "both strands")
    signal = max(
        (u for u in counts if above[u][u] == 3),
        key=lambda u: np.count_nonzero(counts[u]),
    )
    y = 1 * (counts[signal] + np.random.default_rng(0).normal(size=40) / 2 > 0.5)
    best = optimum(counts, above, y, alpha, kind is HKLClassifier)
    certified = kind(alpha=alpha, certify=True, tol=1e-7, **options).fit(X, y)
    assert (
        certified.objective_ == pytest.approx(best, rel=1e-6)
        and certified.dual_gap_ < 1e-6
    )
    plain = kind(alpha=alpha, **options).fit(X, y)
    assert (
        plain.objective_ == pytest.approx(best, rel=2e-3) and plain.dual_gap_ == np.inf
    )
    with pytest.warns(ConvergenceWarning, match="max_nodes"):
        short = kind(alpha=alpha / 10, certify=True, max_nodes=6, **options).fit(X, y)
    assert (
        short.objective_ - short.dual_gap_
        <= optimum(counts, above, y, alpha / 10, kind is HKLClassifier)
        < short.objective_
    )


@given(st.integers(0, 10**6), st.booleans(), st.integers(1, 3), st.floats(0.05, 0.95))
def test_the_search_finds_exactly_the_violators(seed, both, n_outputs, share):
    X, rng = random_strings(12, 12, "AACT", seed, 2), np.random.default_rng(seed)
    problem = HKLRegressor("substrings", 6, reverse_complement=both)._problem(
        X, np.arange(12), None
    )
    dag, (counts, above) = problem.expand(Deadline())[1], substring_dag(X, 6, both)
    r, name = rng.normal(size=(n_outputs, 12)), dag.features.name
    with team_of(1) as team:
        W = NodeSet(dag, team)
        everything = [node for _, node in dag.necessary(W, r, 1e-300, team)]
        W.add(dag.ancestors(everything[rng.integers(len(everything))])[1:])
        known = set(map(name, W.nodes))
        scores = {
            u: GROWTH ** len(u)
            * np.linalg.norm(r @ np.sqrt(counts[u]))
            / sum(BETA**k for v, k in above[u].items() if v not in known)
            for u in counts.keys() - known
        }
        floor = share * max(scores.values(), default=1)
        found = {name(node): score for score, node in dag.necessary(W, r, floor, team)}
        assert found == pytest.approx(
            {u: score for u, score in scores.items() if score > floor}
        )
        assert next(dag.necessary(W, r, 0, team), [0])[0] == pytest.approx(
            max(scores.values(), default=0)
        )


@pytest.mark.parametrize("share", [1, 0.2])
@pytest.mark.parametrize(
    "kind", [partial(HKLClassifier, alpha=0.03), HKLClassifierCV, HKLRegressorCV]
)
def test_a_planted_motif_is_the_first_term(kind, share):
    model = kind("substrings").fit(*planted(2000, share))
    assert model.terms_[0]["pattern"] == "GATTACAG" and model.effects_[0][
        "variables"
    ] == ("GATTACAG",)
    assert model.terms_[0]["parents"] == ("ATTACAG", "GATTACA") and model.terms_[0][
        "degrees"
    ] == (8,)
    assert {p for term in model.terms_ for p in term["parents"]} <= {
        term["pattern"] for term in model.terms_
    }


def test_a_motif_is_found_on_either_strand():
    X, y = planted(600, 1)
    X = [other_strand(s) if i % 4 == 1 else s for i, s in enumerate(X)]
    model = HKLClassifierCV("substrings", reverse_complement=True).fit(X, y)
    assert model.terms_[0]["pattern"] == "CTGTAATC"
    assert_allclose(
        model.decision_function([*map(other_strand, X)]), model.decision_function(X)
    )
    with pytest.raises(ValueError, match=r"X\[9000\] has 'E'"):
        model.predict(["A"] * 9000 + ["E"])


def test_the_terms_as_printed_are_the_model(tmp_path):
    X, new = random_strings(80, 20, "abé"), random_strings(9000, 9, "abéz", 1)
    model = HKLRegressor("substrings", alpha=10).fit(
        X, [100 * s.count("abé") + len(s) for s in X]
    )
    counts = [
        [
            sum(s.startswith(term["pattern"], i) for i in range(len(s)))
            for term in model.terms_
        ]
        for s in new
    ]
    expected = model.intercept_ + np.sqrt(counts) @ [
        term["coef"].item() for term in model.terms_
    ]
    ksparse.io.save(model, tmp_path / "model")
    assert_allclose(ksparse.io.load(tmp_path / "model").predict(new), expected)
    assert_allclose(model.contributions(new).sum(axis=1), expected)
    assert_allclose(model.predict([""]), model.intercept_)
    assert not hasattr(model, "feature_importances_")


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_subtrees_are_the_features_of_the_kernel(loss, tmp_path):
    X, new = (
        random_graphs(120),
        [*random_graphs(30, 1), Graph(1 - np.eye(9), "CCCCOOOZZ")],
    )
    F = WeisfeilerLehman(3).fit(X).features(X + new)
    counts = dict(zip(F.feature_names, F.toarray().T, strict=True))
    y = (counts["O(C)"] > 0) + 1 * (counts["C(C,O)"] > 0)
    model = HKLClassifierCV("subtrees", loss=loss).fit(X, y[:120])
    assert {term["pattern"] for term in model.terms_[:2]} == {"O(C)", "C(C,O)"}
    expected = model.intercept_ + sum(
        np.sqrt(counts[term["pattern"]][120:, None]) * term["coef"].T
        for term in model.terms_
    )
    ksparse.io.save(model, tmp_path / "model")
    assert_allclose(
        ksparse.io.load(tmp_path / "model").decision_function(new), expected
    )


def test_words_and_large_alphabets():
    rng = np.random.default_rng(0)
    X = [
        rng.integers(300, size=10).tolist() + ["not", "good"][:: (-1) ** i]
        for i in range(200)
    ]
    model = HKLClassifier("substrings").fit(X, np.arange(200) % 2)
    assert {term["pattern"] for term in model.terms_[:2]} == {"not good", "good not"}


def test_weights_act_as_repeats_and_a_warm_start_changes_nothing():
    X, y = planted(60, 0.5, "GGG")
    weights, model = (
        np.arange(60) % 3,
        HKLClassifier("substrings", 3, 0.02, tol=1e-8, certify=True, warm_start=True),
    )
    expected = model.fit(np.repeat(X, weights), y.repeat(weights)).decision_function(X)
    model.set_params(basis="polynomial").fit(np.eye(60)[:, :3], y)
    model.set_params(basis="substrings", degree=5, certify=False).fit(
        random_strings(60, 30, "abcdefg"), y
    )
    assert_allclose(
        model.set_params(degree=3, certify=True)
        .fit(X, y, weights)
        .decision_function(X),
        expected,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("basis", "X"),
    [
        ("substrings", [""] * 9),
        ("substrings", ["aa"] * 9),
        ("subtrees", [np.zeros((0, 0))] * 9),
        ("subtrees", [np.zeros((2, 2))] * 9),
    ],
)
def test_samples_that_are_all_alike_give_a_constant(basis, X):
    model = HKLRegressorCV(basis).fit(X, np.arange(9))
    assert model.terms_ == [] and model.predict(X[:1]) == pytest.approx(4)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"basis": "substrings"}, np.eye(2), r"X\[0\] must hold strings"),
        ({"basis": "subtrees"}, ["a", "b"], r"X\[0\]"),
        ({"basis": "substrings", "degree": 21}, ["a", "b"], "degree"),
        ({"basis": "substrings", "max_order": 1}, ["a", "b"], "degree limits"),
        (
            {"basis": "substrings", "reverse_complement": True},
            ["A", "E"],
            r"X\[1\] has 'E'",
        ),
        ({"reverse_complement": True}, np.eye(2), "needs basis"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(ValueError, match=message):
        HKLRegressor(**options).fit(X, [0, 1])


def test_figures_show_the_patterns():
    plt = pytest.importorskip("matplotlib.pyplot")
    model = HKLClassifier("substrings").fit(*planted(300, 1))
    assert "GATTACAG" in [
        text.get_text() for text in ksparse.plot.hierarchy(model).texts
    ]
    assert ksparse.plot.effects(model)[0].get_yticklabels()[0].get_text() == "GATTACAG"
    plt.close("all")


def test_rare_patterns_keep_their_curvature_in_the_folds(public_data):
    X, y = ksparse.io.load_tu(public_data / "NCI1")
    model = HKLClassifierCV("subtrees", 5, max_nodes=1500).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.77
