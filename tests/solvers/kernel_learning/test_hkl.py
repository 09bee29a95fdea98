from itertools import product

import numpy as np
import pytest
from hkl_oracle import enumerate_grid, optimum, orthonormal
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

from ksparse import ConvergenceWarning, HKLClassifier, HKLRegressor
from ksparse._core.deadline import Deadline
from ksparse._core.threads import Team
from ksparse.kernels import Gaussian, Linear
from ksparse.models.kernel_learning.bases import make_basis
from ksparse.solvers.kernel_learning.grid import GridShape
from ksparse.solvers.kernel_learning.node_set import NodeSet


def sample(n=50, p=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 1] += X[:, 0]
    return X, X[:, 0] * X[:, -1] + np.sin(X[:, 1]) + 0.3 * rng.normal(size=n)


def grid_of(X, basis, degree, beta):
    """Our hierarchy, and its levels in the oracle's form."""
    weights = np.full(len(X), 1 / len(X))
    grid = make_basis(basis, degree, None, None).fit(
        X, weights, GridShape(beta, beta), Deadline()
    )[1]
    levels = [
        [np.ones((len(X), 1)), *(block.T for block in blocks)]
        for blocks in grid.features.blocks
    ]
    levels[0] = [grid.features.root[:, None] * block for block in levels[0]]
    return grid, levels


@pytest.mark.parametrize("logistic", [False, True], ids=["square", "logistic"])
@pytest.mark.parametrize(
    ("basis", "degree", "n"),
    [
        ("polynomial", 3, 50),
        ("gaussian-eigen", 2, 50),
        ("hermite", 2, 50),
        ("gauss-hermite", 2, 50),
        ("anova", 2, 50),
        ("anova", 5, 20),  # More columns than samples.
        ("spline", 2, 50),
    ],
)
def test_it_equals_cvxpy_on_an_enumerated_grid(basis, degree, n, logistic):
    X, y = sample(n)
    y, kind = (1 * (y > 0), HKLClassifier) if logistic else (y, HKLRegressor)
    levels = grid_of(X, basis, degree, 1.5)[1]
    best, scores, _ = optimum(*enumerate_grid(levels, 1.5)[1:], y, 0.004, logistic)

    model = kind(basis, degree, 0.004, beta=1.5, certify=True, tol=1e-8).fit(X, y)

    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.dual_gap_ <= 1e-8 * model.objective_
    ours = model.decision_function(X) if logistic else model.predict(X)
    assert_allclose(ours, scores, atol=5e-3)


def test_the_terms_are_the_model_and_have_cvxpys_support():
    X, y = sample()
    X[:, 2] = X[:, 2] > 0
    nodes, blocks, ancestry, d = enumerate_grid([orthonormal(x, 3) for x in X.T], 2)
    best, _, norms = optimum(blocks, ancestry, d, y, 0.01)

    model = HKLRegressor(degree=3, certify=True, tol=1e-10).fit(X, y)

    w = np.zeros(len(nodes))
    for term in model.terms_:
        node = np.zeros(3)
        node[list(term["variables"])] = term["degrees"]
        w[(nodes == node).all(axis=1)] = term["coef"]
        assert term["weight"] == pytest.approx(abs(term["coef"][0]))
    f = np.hstack(blocks) @ w + model.intercept_
    assert_allclose(model.predict(X), f, atol=1e-10)
    objective = np.mean((y - f) ** 2) / 2 + 0.01 * d @ np.sqrt(ancestry @ w**2)
    assert objective == pytest.approx(model.objective_, rel=1e-10)
    assert objective == pytest.approx(best, rel=1e-6)
    assert 3 < len(model.terms_) < len(nodes) - 3
    assert ((w != 0) == (norms > 1e-6))[1:].all()


@pytest.mark.parametrize("kind", [HKLRegressor, HKLClassifier])
def test_the_certificate_bounds_the_error_of_a_capped_fit(kind):
    X, y = sample()
    y = 1 * (y > 0)
    best = kind(alpha=0.002, certify=True, tol=1e-9).fit(X, y).objective_
    for cap in (2, 3, 4):
        with pytest.warns(ConvergenceWarning, match=f"max_nodes={cap}"):
            model = kind(alpha=0.002, certify=True, max_nodes=cap).fit(X, y)
        assert len(model.terms_) < cap
        assert model.restricted_gap_ < model.objective_ - best <= model.dual_gap_ < 1


def test_without_the_certificate_only_the_restricted_gap_is_claimed():
    model = HKLRegressor().fit(*sample())
    assert model.dual_gap_ == np.inf
    assert model.restricted_gap_ <= 1e-4 * model.objective_


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from(["polynomial", "gauss-hermite", "spline"]),
    st.sampled_from([1, 1.5, 4]),
)
def test_both_conditions_equal_brute_force(seed, basis, beta):
    rng = np.random.default_rng(seed)
    X, r = sample(60, 4, seed)
    X[:, 2] = X[:, 2] > 0
    grid, levels = grid_of(X, basis, 2, beta)
    nodes, blocks, ancestry, d = enumerate_grid(levels, beta)
    names = [tuple((i, j) for i, j in enumerate(v) if j) for v in nodes.tolist()]
    shallow = np.flatnonzero(nodes.sum(axis=1) <= 4)
    held = ancestry[:, rng.choice(shallow, 3)].any(axis=1)
    W = NodeSet(grid, Team(1))
    W.add([names[k] for k in np.flatnonzero(held)[1:]])
    sizes = np.array([np.linalg.norm(r @ block) for block in blocks])

    sources = np.flatnonzero(~held & (1 * ~held @ ancestry == 1))
    expected = {}
    for t in sources:
        between = (d * ancestry[t]) @ ancestry
        expected[names[t]] = np.linalg.norm(sizes[ancestry[t]] / between[ancestry[t]])
    found = {t: bound for bound, t in grid.sufficient(W, r[None], Team(1))}
    assert found == pytest.approx(expected)

    ranking = list(grid.necessary(W, r[None], 0, Team(1)))
    assert (np.diff([score for score, _ in ranking]) <= 0).all()
    tried = {u: score for score, u in ranking[::-1]}
    assert tried.keys() >= expected.keys()
    for u, score in tried.items():
        k = names.index(u)
        assert not held[k]
        assert score == pytest.approx(sizes[k] / (d * ~held @ ancestry[:, k]))


@pytest.mark.parametrize("logistic", [False, True], ids=["square", "logistic"])
def test_a_dag_of_kernels_equals_cvxpy(logistic):
    X, y = sample(70)
    y, kind = (1 * (y > 0), HKLClassifier) if logistic else (y, HKLRegressor)
    kernels = [Gaussian(1.0), Linear().on(0), Gaussian(0.5).on([0, 2]), Linear().on(2)]
    kernels += [Gaussian(30.0)]
    edges = [(1, 2), (3, 2), (2, 0), (0, 4)]
    blocks = [np.zeros((70, 1))]
    for kernel in kernels:
        values, vectors = np.linalg.eigh(kernel(X))
        block = vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9])
        blocks.append(block / np.sqrt(block.var(axis=0).sum()))
    ancestry = np.eye(6, dtype=bool)
    ancestry[0] = ancestry[[2, 4], 3] = ancestry[2:5, 1] = ancestry[:, 5] = True
    d = np.r_[0.1, 1.5 ** np.array([3, 1, 2, 1, 4])]
    best, scores, norms = optimum(blocks, ancestry, d, y, 0.006, logistic)

    model = kind(kernels, alpha=0.006, beta=1.5, edges=edges, tol=1e-8).fit(X, y)

    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.dual_gap_ <= 1e-8 * model.objective_
    ours = model.decision_function(X) if logistic else model.predict(X)
    assert_allclose(ours, scores, atol=5e-3)
    weights = {term["variables"][0]: term["weight"] for term in model.terms_}
    expected = {k: norm for k, norm in enumerate(norms[1:]) if norm > 1e-5}
    assert weights == pytest.approx(expected, abs=5e-3)


@settings(max_examples=12)
@given(st.integers(0, 999), st.floats(-2.3, -1), st.booleans())
def test_the_selected_set_is_closed_under_ancestors(seed, log_alpha, logistic):
    X, y = sample(80, 6, seed)
    y, kind = (y > 0, HKLClassifier) if logistic else (y, HKLRegressor)
    model = kind(alpha=10**log_alpha).fit(X, y)
    selected = {
        tuple(zip(term["variables"], term["degrees"], strict=True))
        for term in model.terms_
    }
    assert all(term["weight"] > 0 for term in model.terms_)
    for node in selected:
        for above in product(*([(i, k) for k in range(j + 1)] for i, j in node)):
            assert tuple(pair for pair in above if pair[1]) in selected | {()}


@pytest.mark.parametrize(
    ("kind", "alpha"), [(HKLRegressor, 0.03), (HKLClassifier, 0.018)]
)
def test_a_planted_interactions_hull_is_recovered_among_100_variables(kind, alpha):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.7, 1.7, size=(2500, 100))
    y = X[:, 17] * (X[:, 62] ** 2 - 1) + 0.1 * rng.normal(size=2500)
    model = kind(alpha=alpha).fit(X, y > 0 if kind is HKLClassifier else y)
    assert {(term["variables"], term["degrees"]) for term in model.terms_} == {
        *(((17,), (1,)), ((62,), (1,)), ((62,), (2,))),
        *(((17, 62), (1, 1)), ((17, 62), (1, 2))),
    }
    assert (1, 2) in [term["degrees"] for term in model.terms_[:2]]
    assert np.flatnonzero(model.feature_importances_).tolist() == [17, 62]


def test_a_product_of_three_is_found_though_no_part_of_it_has_an_effect():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (600, 30))
    model = HKLRegressor(alpha=0.025).fit(X, X[:, 3] * X[:, 11] * X[:, 29])
    assert model.terms_[0]["variables"] == (3, 11, 29)


def test_among_many_variables_it_is_found_if_one_of_the_three_has_an_effect():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (600, 200))
    model = HKLRegressor(alpha=0.04).fit(X, X[:, 90] * (1 + 2 * X[:, 3] * X[:, 150]))
    assert (3, 90, 150) in [term["variables"] for term in model.terms_[:2]]
