import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from penalty_oracle import (
    CONVEX,
    descendants,
    make_penalty,
    minimum,
    random_edges,
    random_lists,
)
from spams_peer import graph_of, random_tree, tree_of

from ksparse import penalties
from ksparse.penalties import DAG, Group


def without_free_part(penalty, v):
    free = penalty.unpenalized(len(v))
    if free is None:
        return v
    free = free @ np.eye(free.shape[1])
    return v - free @ np.linalg.lstsq(free, v, rcond=None)[0]


@pytest.mark.parametrize("name", CONVEX)
@pytest.mark.parametrize("seed", range(4))
def test_the_prox_and_the_value_agree_with_cvxpy(name, seed):
    rng, shape = np.random.default_rng(seed), (12,) if seed % 2 else (7, 2)
    penalty, expression = make_penalty(name, rng, shape[0])
    u, step = 2 * rng.normal(size=shape), rng.uniform(0.2, 1.5)
    W = cp.Variable(u.reshape(len(u), -1).shape)
    cost, constraints = expression(W)
    best = minimum(
        cp.sum_squares(W - u.reshape(W.shape)) / 2 + step * cost, constraints
    )

    w = penalty.prox(u, step)

    assert_allclose(w, W.value.reshape(shape), atol=2e-4)
    assert np.sum((w - u) ** 2) / 2 + step * penalty.value(w) == pytest.approx(
        best, abs=1e-6
    )
    if name != "trace":
        assert not w[np.abs(W.value).reshape(shape) < 1e-9].any()


@pytest.mark.parametrize(
    "name", [n for n in CONVEX if n not in ("l2", "elastic_net", "ball")]
)
@pytest.mark.parametrize("seed", range(2))
def test_the_dual_norm_is_a_tight_bound(name, seed):
    rng = np.random.default_rng(seed)
    penalty, expression = make_penalty(name, rng, 9)
    v = without_free_part(penalty, rng.normal(size=(9, 1 + seed)))
    W = cp.Variable((9, 1 + seed))
    cost, constraints = expression(W)
    exact = -minimum(
        -cp.sum(cp.multiply(v, W)), [cost <= 1, *constraints, cp.abs(W) <= 1e3]
    )
    assert exact * (1 - 1e-6) <= penalty.dual_norm(v) <= exact * (1 + 1e-3)


@given(
    st.sampled_from(CONVEX), st.integers(0, 10**6), st.integers(2, 40), st.booleans()
)
def test_warm_starts_change_nothing_and_the_prox_meets_its_conjugate(
    name, seed, p, ties
):
    rng = np.random.default_rng(seed)
    penalty = make_penalty(name, rng, p)[0]
    prepared = penalty.prepare((p,))
    for step in rng.choice([0.01, 0.25, 1, 30], 3):
        u = rng.integers(-3, 4, p) * 1.0 if ties else rng.normal(size=p)
        w = prepared.prox(u, step)
        assert_allclose(w, penalty.prox(u, step), atol=1e-4)
        v = (u - w) / step
        assert_allclose(without_free_part(penalty, v), v, atol=1e-9)
        if name in ("l2", "elastic_net", "ball"):
            assert penalty.value(w) + penalty.conjugate(v) == pytest.approx(
                v @ w, abs=1e-9
            )
        else:
            assert penalty.value(w) == pytest.approx(v @ w, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    "name", [n for n in CONVEX if n not in ("l2", "elastic_net", "ball")]
)
@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e30, 1e200])
def test_norms_ignore_the_scale(name, scale):
    rng = np.random.default_rng(0)
    penalty, u = make_penalty(name, rng, 15)[0], rng.normal(size=15)
    assert_allclose(
        penalty.prox(u * scale, 0.3 * scale) / scale, penalty.prox(u, 0.3), atol=1e-5
    )
    assert penalty.value(u * scale) / scale == pytest.approx(penalty.value(u))
    v = without_free_part(penalty, u)
    assert penalty.dual_norm(v * scale) / scale == pytest.approx(
        penalty.dual_norm(v), rel=1e-3
    )


@given(st.integers(0, 10**6), st.sampled_from(["l2", "linf"]), st.integers(1, 3))
def test_zeros_are_whole_descendant_sets(seed, norm, most_parents):
    rng = np.random.default_rng(seed)
    edges = random_edges(rng, 40, most_parents)
    w = DAG(edges, norm=norm).prox(rng.normal(size=40), rng.uniform(0.2, 0.8))
    assert all(w[parent] != 0 for parent, child in edges if w[child] != 0)


@pytest.mark.parametrize("seed", range(20))
def test_l0_on_a_tree_is_the_best_of_all_supports(seed):
    rng = np.random.default_rng(seed)
    edges, weights, u = random_edges(rng, 8, 1), rng.random(8), rng.normal(size=8)
    penalty, sets = DAG(edges, weights, "l0"), descendants(edges, 8)

    def objective(w):
        return np.sum((w - u) ** 2) / 2 + 0.7 * weights @ [
            w[nodes].any() for nodes in sets
        ]

    w = penalty.prox(u, 0.7)
    assert objective(w) == pytest.approx(
        min(objective(u * kept) for kept in itertools.product([0, 1], repeat=8))
    )
    assert objective(w) == pytest.approx(
        np.sum((w - u) ** 2) / 2 + 0.7 * penalty.value(w)
    )


def test_l0_and_rank_keep_what_pays_for_itself():
    assert_array_equal(penalties.L0().prox([3, -1.9, -2.1, 0], 2), [3, 0, -2.1, 0])
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 3)))[0]
    w = penalties.Rank().prox(Q * [3, 1.9, 2.1], 2)
    assert_allclose(w, Q * [3, 0, 2.1], atol=1e-12)
    assert penalties.Rank().value(w) == 2


@pytest.mark.parametrize("norm", ["l2", "linf", "l0"])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_chain_of_a_million_nodes(norm, backwards):
    n, flip = 10**6, slice(None, None, -1 if backwards else 1)
    nodes, u = np.arange(n)[flip], np.zeros(n)
    u[nodes[-1]] = 3  # Every node is an ancestor of it, and takes its share.
    w = DAG(np.c_[nodes[:-1], nodes[1:]], norm=norm).prox(u, 1 / n)
    assert_allclose(w, u if norm == "l0" else u * 2 / 3)


@pytest.mark.parametrize("seed", range(10))
def test_spams_agrees_where_it_has_the_norm(seed):
    spams, rng = pytest.importorskip("spams"), np.random.default_rng(seed)
    parents = random_tree(rng, 60)
    weights = rng.uniform(0.2, 2, 60)
    sizes = rng.integers(1, 4, 60)
    p, edges = sizes.sum(), np.c_[parents[1:], np.arange(1, 60)]
    u, sets = np.asfortranarray(rng.normal(size=(p, 1))), random_lists(rng, p, 60)
    for norm in ("l2", "linf", "l0"):
        theirs = spams.proximalTree(
            u, tree_of(parents, weights, sizes), regul=f"tree-{norm}", lambda1=0.4
        )
        assert_allclose(
            DAG(edges, weights, norm, np.arange(60).repeat(sizes)).prox(u, 0.4),
            theirs,
            atol=1e-9,
        )
    theirs = spams.proximalGraph(
        u, graph_of(sets, weights, p), regul="graph", lambda1=0.4
    )
    assert_allclose(Group(sets, weights, "linf").prox(u, 0.4), theirs, atol=1e-5)
    u = np.asfortranarray(u[:60])
    for regul, penalty in {
        "l0": penalties.L0(),
        "l1": penalties.L1(),
        "l2": penalties.L2(),
        "fused-lasso": penalties.TotalVariation(),
        "group-lasso-l2": Group(4),
        "group-lasso-linf": Group(4, norm="linf"),
    }.items():
        assert_allclose(
            penalty.prox(u, 0.9),
            spams.proximalFlat(u, regul=regul, lambda1=0.9, size_group=4),
            atol=1e-9,
        )


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (DAG([(0, 1), (1, 2), (2, 1)]), r"cycle through the nodes \[1, 2\]"),
        (DAG([(3, 3)]), r"cycle through the nodes \[3\]"),
        (DAG([(0, 4)]), "edges has the index 4, out of range"),
        (DAG([(-1, 2)]), "edges has the index -1"),
        (DAG([(0, 1.5)]), "edges must hold integers"),
        (DAG([0, 1, 2]), "pairs"),
        (DAG(itertools.pairwise(range(4))), "got an iterator"),
        (DAG([(0, 1)], [1, 1, -2, 1]), "weights must not be negative: entry 2"),
        (DAG([(0, 2), (1, 2)], norm="l0"), "forest"),
        (Group([[0, 1], [2, 7]]), "groups has the index 7"),
        (Group([[0, 1, 1]]), "lists feature 1 twice"),
        (Group([0, 0, 1]), "3 labels for 4 features"),
        (Group(0), "groups"),
        (Group(np.array(2)), "must be a block size"),
        (Group({0: [1, 2]}), "must be a block size"),
        (Group(2, [1, 2, 3]), "one entry per group"),
        (Group(2, norm="l3"), "norm"),
        (penalties.LatentGroup([[0, 1], [1, 2]]), "miss 3"),
        (penalties.L1([1, 1, np.nan, 1]), "weights contains NaN"),
        (penalties.L1Ball(-1), "radius"),
    ],
)
def test_a_bad_structure_is_named(penalty, message):
    with pytest.raises(ValueError, match=message):
        penalty.prox(np.ones(4), 1)


@pytest.mark.parametrize(
    "penalty",
    [
        penalties.L1(np.zeros(4)),
        penalties.LatentGroup([[0, 1, 2], [2, 3]], [0, 0]),
        penalties.LatentGroup([[0, 1, 2, 3], [2, 3]], [0, 1]),
        Group(2, [0, 0]),
        Group([[0, 1, 2], [2, 3]], [0, 0]),
        Group([[0, 1, 2], [2, 3]], [0, 0], norm="linf"),
        DAG([(0, 1), (0, 2)], np.zeros(4)),
        DAG([(0, 2), (1, 2)], np.zeros(4)),
    ],
    ids=repr,
)
def test_every_feature_may_be_free(penalty):
    u = np.array([1.0, -2, 3, 4])
    assert_array_equal(penalty.prox(u, 1), u)
    assert penalty.value(u) == penalty.dual_norm(np.zeros(4)) == 0


@pytest.mark.parametrize("name", CONVEX)
def test_bad_points_are_named_and_good_ones_left_alone(name):
    penalty = make_penalty(name, np.random.default_rng(0), 6)[0]
    u = np.arange(12.0)[::2]
    u.flags.writeable = False
    assert_allclose(penalty.prox(u, 0.5), penalty.prox(u.astype(int).tolist(), 0.5))
    assert not penalty.prox(0 * u, 1).any()
    for w, step, message in [
        (u * np.nan, 1, "w contains NaN"),
        (u, -1, "step"),
        ([], 1, "non-empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            penalty.prox(w, step)


def test_a_count_has_no_dual_norm():
    with pytest.raises(NotImplementedError, match="DAG has no dual norm"):
        DAG([(0, 1)], norm="l0").dual_norm(np.ones(2))
