"""The loop over many targets, against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from penalty_oracle import make_penalty, minimum

from ksparse.penalties import DAG, L1, Group, TotalVariation
from ksparse.penalties.modified import Modified
from ksparse.solvers.proximal.targets import solve_targets, suits_one_loop
from ksparse.solvers.stopping import Limits

P, ALPHA = 7, 0.4


def penalty_and_cost(name, rng):
    if name == "l1":
        return L1(), lambda W: (cp.sum(cp.abs(W)), [])
    if name == "groups":
        return Group(4), lambda W: (cp.norm(W[:4]) + cp.norm(W[4:]), [])
    if name == "chain":
        chain = DAG([(j, j + 1) for j in range(P - 1)], norm="linf")
        return chain, lambda W: (sum(cp.max(cp.abs(W[j:])) for j in range(P)), [])
    return make_penalty(name, rng, P)


@pytest.mark.parametrize(
    "name",
    ["l1", "l2", "elastic_net", "ball", "fused", "groups", "chain", "sparse_linf"],
)
@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_every_gap_is_true_and_the_last_is_small(name, logistic, seed):
    rng, positive, free_last = np.random.default_rng(seed), seed == 3, seed in (1, 2)
    n = 5 if seed == 2 else 30
    X = np.c_[rng.normal(size=(n, P)), np.ones((n, int(free_last)))]
    Y = rng.normal(size=(4, X.shape[1])) @ X.T + rng.normal(size=(4, n))
    if logistic:
        Y = np.where(np.median(Y, axis=1, keepdims=True) < Y, 1.0, -1.0)
    weights = rng.uniform(0.1, 2, Y.shape) if seed == 2 else np.ones((1, n))
    inner, cost_of = penalty_and_cost(name, rng)
    penalty = Modified(inner, 0, positive, free_last).prepare((X.shape[1],))
    assert suits_one_loop(X, penalty._recipe(), ALPHA)

    w = cp.Variable((X.shape[1], 1))
    z, (cost, constraints) = X @ w[:, 0], cost_of(w[:P])
    terms = (
        cp.logistic(-cp.multiply(Y[-1], z)) if logistic else cp.square(z - Y[-1]) / 2
    )
    objective = weights[-1] @ terms + ALPHA * cost
    best = minimum(objective, [*constraints, *[w[:P] >= 0] * positive])
    for max_steps in (1, 3, 10, 1000):
        W, limits = np.zeros((4, X.shape[1])), Limits(1e-6, max_steps)
        report = solve_targets(
            X, Y, weights, logistic, penalty._recipe(), ALPHA, W, limits, 1
        )
        w.value, (value, gap, _) = W[-1:].T, report[-1]
        assert value == pytest.approx(objective.value, rel=1e-9)
        assert -1e-7 <= value - best <= gap + 1e-7
    assert (report[:, 1] <= 1e-6 * report[:, 0]).all()


def test_threads_do_not_change_the_result():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(20, 30)), rng.normal(size=(401, 20))
    found = np.zeros((2, 401, 30))
    for n_threads, W in enumerate(found, 1):
        problems = X, Y, np.ones((1, 20)), False
        solve_targets(*problems, L1()._recipe(), 2.0, W, Limits(1e-6, 500), n_threads)
    assert found.any(axis=2).all()
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("penalty", [TotalVariation(), Group(4, [1, 0]), L1(0.0)])
def test_a_penalty_with_free_directions_is_left_to_the_general_solver(penalty):
    assert not suits_one_loop(np.ones((3, P)), penalty.prepare((P,))._recipe(), ALPHA)
