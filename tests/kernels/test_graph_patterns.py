from collections import Counter
from itertools import pairwise, permutations, product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from ksparse import SVC
from ksparse.kernels import (
    Graph,
    ShortestPath,
    TreeWalk,
    Walk,
    WeisfeilerLehman,
    shortest_paths,
)

LABEL = "label"
PAIR, PATH = 1 - np.eye(2), np.eye(3, k=1) + np.eye(3, k=-1)


def random_graphs(seed, n=5, largest=8, node_labels="CNO", edge_labels="-="):
    """Some are empty, some directed, and some have loops."""
    rng, graphs = np.random.default_rng(seed), []
    for _ in range(n):
        size, density = rng.integers(largest + 1), rng.random()
        graph = nx.gnp_random_graph(
            size, density, int(rng.integers(1000)), directed=seed % 2
        )
        graph.add_edges_from((r, r) for r in range(size) if rng.random() < 0.1)
        for _, data in graph.nodes(data=True) if node_labels else ():
            data["label"] = node_labels[rng.integers(len(node_labels))]
        for *_, data in graph.edges(data=True) if edge_labels else ():
            data["label"] = edge_labels[rng.integers(len(edge_labels))]
        graphs.append(graph)
    return graphs


def subtrees(graph, n_iter):
    """For each node, its tree of each depth."""
    trees = {r: repr(data.get("label")) for r, data in graph.nodes(data=True)}
    rounds = [trees]
    for _ in range(n_iter):
        trees = {
            r: f"({trees[r]}|{sorted(f'{e.get(LABEL)}{trees[s]}' for s, e in graph[r].items())})"
            for r in graph
        }
        rounds.append(trees)
    return [list(enumerate(each[r] for each in rounds)) for r in graph]


def path_kinds(graph):
    return Counter(
        kind
        for r, s in permutations(graph, 2)
        if nx.has_path(graph, r, s)
        for kind in {
            tuple(
                repr(each.get(LABEL))
                for each in (
                    graph.nodes[r],
                    graph.edges[p[:2]],
                    graph.edges[p[-2:]],
                    graph.nodes[s],
                )
            )
            + (len(p),)
            for p in map(tuple, nx.all_shortest_paths(graph, r, s))
        }
    )


def walk_kinds(graph, n_steps):
    return Counter(
        (
            *(graph.nodes[r].get(LABEL) for r in walk),
            *(graph.edges[e].get(LABEL) for e in pairwise(walk)),
        )
        for walk in product(graph, repeat=n_steps + 1)
        if all(graph.has_edge(*e) for e in pairwise(walk))
    )


def products(counts):
    return np.array(
        [[sum(a[u] * b[u] for u in a) for b in counts] for a in counts], float
    )


def assert_gram(kernel, X, K):
    """Every split into known and new graphs gives the same values."""
    assert_allclose(kernel(X), K)
    assert_allclose(kernel.diag(X), K.diagonal())
    norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    for i in range(len(X)):
        assert_allclose(kernel(X[i : i + 1], X), K[i : i + 1])
        assert_allclose(kernel(X, X[i : i + 1]), K[:, i : i + 1])
    fitted = kernel.normalized().fit(X[:2])
    assert_allclose(
        (fitted.features(X) @ fitted.features(X[:2]).T).toarray(),
        (K / np.outer(norms, norms))[:, :2],
    )


LABELS = st.sampled_from(
    [None, "CO", [-1, 2**62, 2**62 + 1], [0.0, -0.0, 0.5], [(0, 1), (1, 0)]]
)
collections = st.builds(
    random_graphs, st.integers(0, 10**6), st.just(4), st.just(8), LABELS, LABELS
)


def canonical(X):
    """0 and -0 are one label."""
    X = [graph.copy() for graph in X]
    for graph in X:
        for *_, data in (*graph.nodes(data=True), *graph.edges(data=True)):
            data.update({key: value or 0.0 for key, value in data.items()})
    return X


@given(collections, st.integers(0, 3))
def test_subtrees_equal_enumeration(X, n_iter):
    counts = [
        Counter(tree for node in subtrees(g, n_iter) for tree in node)
        for g in canonical(X)
    ]
    assert_gram(WeisfeilerLehman(n_iter), [*map(Graph, X)], products(counts))


@given(collections, st.integers(0, 2))
def test_the_assignment_is_the_best_matching(X, n_iter):
    def best(a, b):
        gains = np.array([[len(set(r) & set(s)) for s in b] for r in a]).reshape(
            len(a), len(b)
        )
        return gains[linear_sum_assignment(gains, maximize=True)].sum()

    trees = [subtrees(g, n_iter) for g in canonical(X)]
    assert_gram(
        WeisfeilerLehman(n_iter, True),
        [*map(Graph, X)],
        np.array([[best(a, b) for b in trees] for a in trees]),
    )


@given(collections)
def test_shortest_paths_equal_enumeration(X):
    assert_gram(
        ShortestPath(), [*map(Graph, X)], products([*map(path_kinds, canonical(X))])
    )


def test_paths_are_counted_across_batches(monkeypatch):
    X = random_graphs(2, 12)
    monkeypatch.setattr(shortest_paths, "_PATHS_AT_ONCE", 3)
    assert_array_equal(ShortestPath()(X), products([*map(path_kinds, X)]))


def test_hubs_that_differ_in_one_neighbour_are_told_apart():
    def star(labels):
        return Graph(
            nx.to_scipy_sparse_array(nx.star_graph(len(labels))), [-1, *labels]
        )

    leaves = list(range(3000))
    X = [
        star(leaves),
        star(leaves[::-1]),
        star([*leaves[:-1], 0]),
        star([*leaves, 0]),
        star(leaves[:4]),
    ]
    first = WeisfeilerLehman(1)(X[:1], X) - WeisfeilerLehman(0)(X[:1], X)
    assert_array_equal(first, [[3001, 3001, 3000, 3001, 4]])
    assert_array_equal(WeisfeilerLehman(1)(X[-1:], X), WeisfeilerLehman(1)(X)[-1:])


@pytest.mark.parametrize("seed", range(6))
def test_walks_match_edge_labels_on_request(seed):
    X = random_graphs(seed, largest=5)
    grams = [products([walk_kinds(g, j) for g in X]) for j in range(4)]
    assert_gram(Walk(3, edge_labels=True), X, grams[3])
    assert_gram(
        Walk(3, 0.5, edge_labels=True), X, sum(0.5**j * K for j, K in enumerate(grams))
    )
    assert_allclose(TreeWalk(3, branch_weight=0, edge_labels=True)(X), grams[3])
    assert_allclose(
        Walk(None, 0.02, edge_labels=True)(X), Walk(80, 0.02, edge_labels=True)(X)
    )


def test_tree_walks_branch_only_along_equal_edges():
    X = [Graph(PATH, edge_labels=labels) for labels in ("aaaa", "aabb")]
    assert_array_equal(TreeWalk(1, edge_labels=True)(X), [[16 + 2, 8], [8, 8 + 1]])


def test_the_bound_on_decay_allows_for_edge_labels():
    square = nx.cycle_graph(4)
    graph = Graph(square, edge_labels={edge: sum(edge) % 4 for edge in square.edges})
    assert_allclose(Walk(None, 0.4, edge_labels=True)([graph]), 16 / (1 - 0.8))
    with pytest.raises(ValueError, match="below 0.5,"):
        Walk(None, 0.6, edge_labels=True)([graph])


@pytest.mark.parametrize("kind", [Walk, TreeWalk, WeisfeilerLehman, ShortestPath])
def test_edge_labels_can_be_left_out(kind):
    X = random_graphs(0)
    bare = [Graph(Graph(g).adjacency, Graph(g).labels) for g in X]
    assert_array_equal(kind(edge_labels=False)(X, bare), kind()(bare))
    with pytest.raises(
        ValueError, match="cannot compare graphs that have no labels on the edges"
    ):
        kind(edge_labels=True)(X, bare)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (
            Walk(),
            [Graph(PAIR, edge_labels="ab")],
            "Walk ignores the graphs' edge labels",
        ),
        (TreeWalk().normalized(), [Graph(PAIR, edge_labels="ab")], "TreeWalk ignores"),
        (ShortestPath(), [PAIR, 2 * PAIR], "ignores their weights"),
        (
            WeisfeilerLehman(),
            [Graph(np.eye(30), np.linspace(0, 1, 30))],
            "look like measurements",
        ),
    ],
)
def test_a_kernel_says_what_it_ignores(kernel, X, message):
    with pytest.warns(UserWarning, match=message):
        SVC(kernel=kernel).fit(X * 2, [0] * len(X) + [1] * len(X))


def test_every_way_to_give_edge_labels():
    table, by_edge, path = (
        np.array([[0, 0, 9], [0, 9, 2], [9, 2, 9]]),
        {(0, 1): 0, (2, 1): 2},
        nx.path_graph("xyz"),
    )
    nx.set_edge_attributes(path, {("x", "y"): 0, ("y", "z"): 2}, "bond")
    for graph in [
        *(
            Graph(PATH, edge_labels=each)
            for each in (
                table,
                table.tolist(),
                sp.coo_array(table),
                by_edge,
                [0, 0, 2, 2],
            )
        ),
        Graph(PATH, neighbor_order=[[1], [2, 0], [1]], edge_labels=by_edge),
        Graph(path, edge_labels="bond"),
        Graph(path, edge_labels={("y", "x"): 0, ("y", "z"): 2}),
    ]:
        assert graph.edge_labels.tolist() == [0, 0, 2, 2]
        assert (
            "1(0:0,2:2)"
            in WeisfeilerLehman(1)
            .features(
                [Graph(graph.adjacency, [0, 1, 2], edge_labels=graph.edge_labels)]
            )
            .feature_names
        )
    assert Graph(PATH).edge_labels is None


def test_flawed_labels_that_nobody_asked_for_do_not_stop_a_graph():
    graph = nx.Graph([(0, 1, {"label": "a"}), (1, 2)])
    with pytest.warns(
        UserWarning, match=r"left out: attribute 'label' is missing for edge \(1, 2\)"
    ):
        assert Graph(graph).edge_labels is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph(PATH, edge_labels=[1, 2]), "each of 4 edges"),
        (lambda: Graph(PATH, edge_labels={(0, 1): 1}), r"missing for edge \(1, 2\)"),
        (lambda: Graph(PAIR, edge_labels=["a", 1]), "edge_labels mixes"),
        (lambda: Graph(PAIR, edge_labels=[1, np.nan]), "edge_labels"),
        (lambda: Graph(PAIR, edge_labels=sp.eye(3)), "shape of adjacency"),
        (
            lambda: Graph(
                nx.MultiGraph([(0, 1, {"b": 1}), (0, 1, {"b": 2})]), edge_labels="b"
            ),
            "parallel edges",
        ),
        (
            lambda: WeisfeilerLehman()([Graph(PAIR, edge_labels="aa"), PAIR]),
            r"A\[1\] has no labels on the edges",
        ),
        (
            lambda: ShortestPath()([Graph(PAIR, "ab")], [Graph(PAIR, [0, 1])]),
            "cannot compare",
        ),
        (lambda: WeisfeilerLehman(-1)([PAIR]), "n_iter"),
        (lambda: WeisfeilerLehman(1, "yes")([PAIR]), "assignment"),
        (lambda: WeisfeilerLehman()(Graph(PAIR)), "got one graph"),
        (lambda: Walk(edge_labels="yes")([PAIR]), "edge_labels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_features_are_named_by_their_patterns():
    def named(kernel, graph):
        F = kernel.features([graph])
        return dict(zip(F.feature_names, F.toarray()[0], strict=True))

    water, bonded = Graph(PATH, "HOH"), Graph(PAIR, "CO", edge_labels="22")
    assert named(WeisfeilerLehman(2), water) == {
        "H": 2,
        "O": 1,
        "H(O)": 2,
        "O(H,H)": 1,
        "H(O(H,H))": 2,
        "O(H(O),H(O))": 1,
    }
    assert "C(4*H)" in named(
        WeisfeilerLehman(1), Graph(nx.star_graph(4), list("CHHHH"))
    )
    assert named(WeisfeilerLehman(0, True), water) == {
        "H >= 1": 1,
        "H >= 2": 1,
        "O >= 1": 1,
    }
    assert named(ShortestPath(), water) == {"H -1- O": 2, "O -1- H": 2, "H -2- H": 2}
    assert named(ShortestPath(), bonded) == {"C:2 -1- 2:O": 1, "O:2 -1- 2:C": 1}
    assert named(Walk(1, edge_labels=True), bonded) == {"C-2-O": 1, "O-2-C": 1}


def test_deep_patterns_have_short_and_distinct_names():
    names = list(WeisfeilerLehman(50).features(random_graphs(4, 8)).feature_names)
    assert len(set(names)) == len(names) and max(map(len, names)) < 200
