from decimal import MAX_EMAX, Decimal, localcontext
from functools import cache
from itertools import combinations, permutations, product
from math import prod

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import SVC
from ksparse.kernels import (
    Gaussian,
    Graph,
    Intersection,
    Linear,
    Spectrum,
    TreeWalk,
    Walk,
)

NODE_KERNELS = {
    "none": (None, lambda a, b: 1),
    "discrete": (None, lambda a, b: a == b),
    "gaussian": (Gaussian(0.5), lambda a, b: np.exp(-0.5 * np.sum((a - b) ** 2))),
    "signed": (Linear(), np.dot),
    "callable": (lambda A, B: (A @ B.T) ** 2, lambda a, b: np.dot(a, b) ** 2),
}
cases = st.tuples(
    st.integers(0, 999), st.sampled_from(list(NODE_KERNELS)), st.booleans()
)


def random_graphs(seed, labels, directed, sizes=(4, 0, 3), ordered=False):
    rng, graphs = np.random.default_rng(seed), []
    for n in sizes:
        A = rng.uniform(0.5, 1.5, (n, n)) * (rng.random((n, n)) < 0.7)
        A = A if directed else np.triu(A) + np.triu(A, 1).T
        values = {"none": None, "discrete": rng.integers(2, size=n)}.get(
            labels, rng.normal(size=(n, 2))
        )
        order = [rng.permutation(np.flatnonzero(row)) for row in A] if ordered else None
        graphs.append(Graph(A, values, rng.uniform(0.5, 1, n), order))
    return graphs


def node_matrix(g, h, labels):
    a, b = (range(x.n_nodes) if x.labels is None else x.labels for x in (g, h))
    K = np.array([[NODE_KERNELS[labels][1](x, y) for y in b] for x in a], float)
    return K.reshape(len(a), len(b)) * np.outer(g.node_weights, h.node_weights)


def walks(graph, n_steps):
    A = graph.adjacency.toarray()
    every = product(range(len(A)), repeat=n_steps + 1)
    return [(w, weight) for w in every if (weight := A[w[:-1], w[1:]].prod())]


def tree_walks(g, h, K, n_steps, arity, branch_weight=1, number=float):
    """Enumerates every way to match the children of each pair of nodes."""
    A, B = g.adjacency.toarray(), h.adjacency.toarray()

    def children(graph, node, size, choose):
        if graph.neighbor_order is None:
            return choose(graph.adjacency[node].indices, size)
        ring = graph.neighbor_order[node]
        return [np.roll(ring, -i)[:size] for i in range(len(ring)) if size <= len(ring)]

    @cache
    def matchings(r, s):
        return [
            list(zip(left, right, strict=True))
            for size in range(1, arity + 1)
            for left in children(g, r, size, combinations)
            for right in children(h, s, size, permutations)
        ]

    V = {(r, s): number(K[r, s]) for r, s in np.ndindex(K.shape)}
    for _ in range(n_steps):
        V = {
            (r, s): number(K[r, s])
            * sum(
                number(branch_weight) ** (len(pairs) - 1)
                * prod(number(A[r, x] * B[s, y]) * V[x, y] for x, y in pairs)
                for pairs in matchings(r, s)
            )
            for r, s in V
        }
    return sum(V.values())


def assert_gram(kernel, X, value):
    K = np.array([[value(g, h) for h in X] for g in X], float)
    norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    assert_allclose(kernel(X, X), K, rtol=1e-9, atol=1e-13 * K.max())
    assert_allclose(kernel.diag(X), K.diagonal(), rtol=1e-9)
    assert_allclose(kernel.normalized()(X), K / np.outer(norms, norms), atol=1e-9)


@given(cases, st.integers(0, 2), st.sampled_from([None, 0, 0.3]))
def test_walks_equal_enumeration(case, n_steps, decay):
    def value(g, h):
        K = node_matrix(g, h, case[1])
        return sum(
            (1 if decay is None else decay**j) * a * b * K[u, v].prod()
            for j in ([n_steps] if decay is None else range(n_steps + 1))
            for (u, a), (v, b) in product(walks(g, j), walks(h, j))
        )

    X, nodes = random_graphs(*case, (3, 0, 2)), NODE_KERNELS[case[1]][0]
    assert_gram(Walk(n_steps, decay, nodes), X, value)
    tree = TreeWalk(n_steps, 1, decay=decay, node_kernel=nodes)
    assert_array_equal(tree(X), Walk(n_steps, decay, nodes)(X))


@settings(max_examples=40)
@given(cases, st.integers(2, 4), st.booleans(), st.sampled_from([None, 0.3]))
def test_tree_walks_equal_enumeration(case, arity, ordered, decay):
    def value(g, h):
        K = node_matrix(g, h, case[1])
        weights = {2: 1} if decay is None else {0: 1, 1: decay, 2: decay**2}
        return sum(w * tree_walks(g, h, K, j, arity, 0.7) for j, w in weights.items())

    nodes = NODE_KERNELS[case[1]][0]
    kernel = TreeWalk(2, arity, decay=decay, node_kernel=nodes, branch_weight=0.7)
    assert_gram(kernel, random_graphs(*case, ordered=ordered), value)


@given(cases, st.sampled_from([0.2, 0.99]))
def test_the_series_equals_a_solve_on_the_product_graph(case, nearness):
    X, nodes = random_graphs(*case), NODE_KERNELS[case[1]][0]

    def step(g, h):
        K = node_matrix(g, h, case[1]).ravel()
        return K, K[:, None] * np.kron(g.adjacency.toarray(), h.adjacency.toarray())

    def value(g, h):
        K, W = step(g, h)
        return np.linalg.solve(np.eye(len(K)) - nearness / rate * W, K).sum()

    rate = max(
        np.abs(np.linalg.eigvals(np.abs(step(g, g)[1]))).max(initial=1e-3) for g in X
    )
    assert_gram(Walk(None, nearness / rate, nodes), X, value)
    if rate > 1e-3:
        with pytest.raises(ValueError, match=f"below {1 / rate:.6g}"):
            Walk(None, 1.001 / rate, nodes)(X)


def test_a_divergent_series_is_refused_with_its_bound():
    G = Graph(1 - np.eye(6))
    assert_allclose(Walk(None, 0.02)([G]), 72)
    for decay in (0.04, 0.1):
        with pytest.raises(ValueError, match=r"graph 1 .* below 0\.04,"):
            Walk(None, decay)([1 - np.eye(5), G])
    model = SVC(kernel=Walk(None, 0.1)).fit([1 - np.eye(2), 1 - np.eye(3)], [0, 1])
    with pytest.raises(ValueError, match=r"below 0\.04,"):
        model.predict([G])
    assert model.kernel_.decay == 0.1


def test_the_series_ends_on_a_directed_path():
    G = [np.eye(3, k=1)]
    assert Walk(None, 0.5)(G) == Walk(2, 0.5)(G) == 11.25
    assert Walk(None, 10)(G) == 9 + 40 + 100


def test_large_graphs():
    ring, star = nx.cycle_graph(600), nx.star_graph(450)
    assert Walk(3)([ring], [star]) == 600 * 8 * 2 * 450**2
    assert_allclose(Walk(None, 0.2)([ring], [nx.cycle_graph(5)]), 3000 / (1 - 0.8))
    with pytest.raises(ValueError, match=r"below 0\.00222222"):
        Walk(None, 0.01)([star])
    assert TreeWalk(1)([star]) == 900**2 + (450 * 449) ** 2 / 2
    with pytest.raises(ValueError, match="450 neighbours has too many subsets"):
        TreeWalk(1, 3)([star])


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    ("n_steps", "arity", "ordered"),
    [(400, 1, False), (14, 2, False), (9, 3, False), (9, 3, True)],
)
def test_long_walks_are_exact_once_normalised(n_steps, arity, ordered, scale):
    (g,) = random_graphs(3, "none", True, [4], ordered)
    near = 1 + np.arange(4) / max(n_steps, arity**n_steps)
    g, h = (Graph(g.adjacency, None, scale * w, g.neighbor_order) for w in (1, near))
    with localcontext(Emax=MAX_EMAX, Emin=-MAX_EMAX):
        gh, gg, hh = (
            tree_walks(a, b, node_matrix(a, b, "none"), n_steps, arity, number=Decimal)
            for a, b in ((g, h), (g, g), (h, h))
        )
        expected = float(gh / (gg * hh).sqrt())
    K = TreeWalk(n_steps, arity).normalized()([g, h])
    assert_allclose(K, [[1, expected], [expected, 1]], rtol=1e-9)


def test_overflow_and_lost_precision_are_refused():
    X = random_graphs(0, "discrete", False, (5, 6, 7))
    assert_allclose(TreeWalk(200).normalized()(X), np.eye(3))
    with pytest.raises(ValueError, match="normalized"):
        TreeWalk(200)(X)
    twins = [Graph(X[2].adjacency, None, w) for w in (1, 1 + 2e-16)]
    with pytest.raises(ValueError, match="lower n_steps"):
        TreeWalk(60).normalized()(twins)


def test_a_cyclic_order_has_no_first_neighbour():
    X = random_graphs(0, "discrete", False, (6, 7), ordered=True)
    turned = [
        Graph(
            g.adjacency,
            g.labels,
            g.node_weights,
            [np.roll(ring, 1) for ring in g.neighbor_order],
        )
        for g in X
    ]
    assert_allclose(TreeWalk(2, 3)(turned, X), TreeWalk(2, 3)(X))


def test_many_graphs_equal_their_pairs():
    X = random_graphs(0, "gaussian", True, np.arange(90) % 23)
    kernel = Walk(2, 0.5).set_params(node_kernel=Gaussian()).fit(X)
    assert_allclose(kernel(X)[7], [kernel(X[7:8], [g])[0, 0] for g in X])


def test_labels_of_every_kind():
    A = 1 - np.eye(2)
    for a, b in (("C", "Cl"), (2**60, 2**60 + 1), (0.5, -0.0), ([1, 2], [1, 3])):
        assert_array_equal(
            Walk(1)([Graph(A, [a, b])], [Graph(A, [b, a]), Graph(A, [b, b])]), [[2, 0]]
        )
    assert Walk(0, node_kernel=Spectrum(1))([Graph(A, ["ab", "b"])]) == 5
    assert Walk(0, node_kernel=Linear())([Graph(A, [1, 2])]) == 9
    assert Walk()([np.empty((0, 0))], [Graph(A, "ab")]) == 0


def test_every_form_of_a_graph_is_read_alike():
    A = np.array([[0, 2, 1], [0, 0, 0], [1, 0, 0]])
    network = nx.relabel_nodes(nx.DiGraph(A), dict(enumerate("zyx")))
    nx.set_node_attributes(network, dict(zip("zyx", "CCN", strict=True)), "label")
    stored_zero = sp.coo_array(([1, 1, 1, 0, 1], ([0, 0, 0, 1, 2], [1, 2, 1, 1, 0])))
    for graph in (
        Graph(A.tolist(), "CCN"),
        Graph(stored_zero, np.array(list("CCN"), object)),
        Graph(network),
        Graph(
            network,
            {"x": "N", "y": "C", "z": "C"},
            None,
            {"z": "xy", "y": "", "x": "z"},
        ),
    ):
        assert_array_equal(graph.adjacency.toarray(), A)
        assert graph.adjacency.nnz == 3
        assert graph.labels.tolist() == list("CCN")
    assert [ring.tolist() for ring in graph.neighbor_order] == [[2, 1], [], [0]]


EDGE = 1 - np.eye(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: Walk()([EDGE, np.ones((2, 3))]),
            r"A\[1\]: adjacency must be a square",
        ),
        (lambda: Graph(sp.eye(2, 3)), r"square matrix, got shape \(2, 3\)"),
        (lambda: Walk()([EDGE * np.nan]), r"A\[0\]: adjacency contains NaN"),
        (lambda: Graph(-EDGE), r"adjacency\[0, 1\] is negative"),
        (lambda: Graph(EDGE, [1]), "each of 2 nodes"),
        (lambda: Graph(EDGE, [1, np.nan]), "labels contains NaN"),
        (lambda: Graph(EDGE, [2**70, 2**70 + 1]), "would be rounded"),
        (lambda: Graph(EDGE, ["1", 1]), "mixes strings"),
        (lambda: Graph(EDGE, [[1], [1, 2]]), "different lengths"),
        (lambda: Graph(EDGE, None, [1, -1]), "node_weights must not be negative"),
        (lambda: Graph(EDGE, None, None, [[1], [1]]), r"neighbor_order\[1\]"),
        (lambda: Graph(nx.path_graph(2), "atom"), "'atom' is missing for node 0"),
        (lambda: Walk()(Graph(EDGE)), "must be a list of graphs"),
        (lambda: Walk()(nx.path_graph(2)), "must be a list of graphs"),
        (
            lambda: Walk()([Graph(EDGE, EDGE), Graph(EDGE, [[1], [2]])]),
            r"A\[1\] has labels of 1 dim",
        ),
        (
            lambda: Walk()([EDGE], [Graph(EDGE, "ab")]),
            "string labels with ones that have no",
        ),
        (
            lambda: TreeWalk()([EDGE, Graph(EDGE, None, None, [[1], [0]])]),
            r"A\[1\] .* neighbor_order",
        ),
        (lambda: Walk(node_kernel=Linear())([EDGE]), "needs labels"),
        (
            lambda: Walk(node_kernel=Intersection())(
                [Graph(EDGE, EDGE), Graph(EDGE, -EDGE)]
            ),
            r"graph 1: .*labels\[0\]",
        ),
        (lambda: Walk(None)([EDGE]), "needs a decay"),
        (lambda: Walk(-1)([EDGE]), "n_steps must be"),
        (lambda: TreeWalk(None, decay=0.1)([EDGE]), "n_steps must be"),
        (lambda: TreeWalk(arity=0)([EDGE]), "arity must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_bytes_labels_are_read_as_latin_1():
    assert Graph(EDGE, [b"\xe9", b"a"]).labels.tolist() == ["é", "a"]
