"""Other losses, local bases, a limit on the order, and streamed rows, against CVXPY."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hkl_oracle import enumerate_grid, orthonormal
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from raw_frames import raw_frame
from scipy.special import xlogy

from ksparse import HKLClassifier, HKLRegressor, losses
from ksparse._core.encoding import learn_encoding
from ksparse.solvers.kernel_learning import local_basis

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
T = X[:, 0] * X[:, 2] + np.sin(X[:, 1]) + 0.3 * rng.normal(size=60)
WEIGHTS, ALPHA = 1 + rng.random(60), 0.01
COUNTS, CLASSES = rng.poisson(np.exp(T / 2)), np.digitize(T, [-0.5, 0.5])
WILD = T + 1e3 * (np.arange(60) < 2)


def softmax(F):
    return cp.log_sum_exp(F, axis=1) - cp.sum(
        cp.multiply(np.eye(3)[CLASSES], F), axis=1
    )


def poisson(F):
    return (
        cp.exp(F[:, 0]) - cp.multiply(COUNTS, F[:, 0]) + xlogy(COUNTS, COUNTS) - COUNTS
    )


def gamma(F):
    return cp.exp(T / 2 - F[:, 0]) + F[:, 0] - T / 2 - 1


CASES = {
    "square": (HKLRegressor, "square", T, lambda F: (T - F[:, 0]) ** 2 / 2),
    "huber": (
        HKLRegressor,
        losses.Huber(0.4),
        WILD,
        lambda F: cp.huber(WILD - F[:, 0], 0.4) / 2,
    ),
    "poisson": (HKLRegressor, "poisson", COUNTS, poisson),
    "gamma": (HKLRegressor, losses.Tweedie(2), np.exp(T / 2), gamma),
    "softmax": (HKLClassifier, "softmax", CLASSES, softmax),
}


def least(blocks, ancestry, d, loss, n_outputs, weights):
    node_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    W, b = cp.Variable((len(node_of), n_outputs)), cp.Variable((1, n_outputs))
    F = np.hstack(blocks) @ W + np.ones((len(blocks[0]), 1)) @ b
    norms = [cp.norm(W[np.flatnonzero(below[node_of])], "fro") for below in ancestry]
    objective = weights / weights.sum() @ loss(F) + ALPHA * d @ cp.hstack(norms)
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)


def check(model, best):
    assert model.objective_ == pytest.approx(best, 1e-6)
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-7)
    assert model.dual_gap_ <= 1e-6 * best


@pytest.mark.parametrize("max_order", [1, 2, None])
@pytest.mark.parametrize("case", CASES)
def test_every_loss_and_order_equals_cvxpy(case, max_order):
    kind, loss, y, formula = CASES[case]
    nodes, blocks, ancestry, d = enumerate_grid([orthonormal(x, 2) for x in X.T], 1.5)
    kept = np.flatnonzero((nodes > 0).sum(axis=1) <= (max_order or 3))
    dag = [blocks[k] for k in kept], ancestry[np.ix_(kept, kept)], d[kept]
    model = kind(
        degree=2,
        alpha=ALPHA,
        beta=1.5,
        loss=loss,
        max_order=max_order,
        certify=True,
        tol=1e-7,
    )
    check(
        model.fit(X, y),
        least(*dag, formula, 3 if case == "softmax" else 1, np.ones(60)),
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("case", ["square", "poisson", "softmax"])
def test_a_local_basis_equals_cvxpy_held_or_streamed(case, streamed, monkeypatch):
    if streamed:
        for name, value in (
            ("_MOST_HELD", 0),
            ("_HELD_RUN", 9),
            ("_MADE_RUN", 7),
            ("_FACTORS_RUN", 16),
        ):
            monkeypatch.setattr(
                f"ksparse.solvers.kernel_learning.node_set.{name}", value
            )
        monkeypatch.setattr("ksparse.solvers.kernel_learning.grid._MOST_HELD", 0)
    kind, loss, y, formula = CASES[case]
    frame = pd.DataFrame(
        {"a": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "b": pd.cut(X[:, 2], 3)}
    )
    cells, shares = learn_encoding(frame)[0], WEIGHTS / WEIGHTS.sum()
    states = (
        local_basis.fit_number(cells[:, 0], shares, 4),
        local_basis.fit_category(cells[:, 1], 3, shares),
    )
    levels = [
        [
            np.ones((60, 1)),
            *(
                B[:, local_basis.cells_of(state, x)].T
                for B in local_basis.levels_of(state)
            ),
        ]
        for state, x in zip(states, cells.T, strict=True)
    ]
    nodes, blocks, ancestry, _ = enumerate_grid(levels, 2)
    d = np.r_[0.1, np.where(nodes, 2 * 1.7 ** (nodes - 1.0), 1).prod(axis=1)[1:]]
    model = kind("local", 4, ALPHA, loss=loss, certify=True, tol=1e-7).fit(
        frame, y, WEIGHTS
    )
    check(
        model,
        least(blocks, ancestry, d, formula, 3 if case == "softmax" else 1, WEIGHTS),
    )


def test_a_large_newton_system_in_float32_reaches_the_same_optimum(monkeypatch):
    frame, y = raw_frame(600)
    model = HKLRegressor("local", alpha=2e-4, tol=1e-9)
    monkeypatch.setattr(
        "ksparse.solvers.kernel_learning.dag_newton._LEAST_FOR_FLOAT32", 10**6
    )
    expected = model.fit(frame[["colour", "size", "age"]], y).objective_
    monkeypatch.setattr(
        "ksparse.solvers.kernel_learning.dag_newton._LEAST_FOR_FLOAT32", 0
    )
    assert model.fit(frame[["colour", "size", "age"]], y).objective_ == pytest.approx(
        expected, 1e-8
    )


@given(
    st.integers(0, 99),
    st.sampled_from([2, 5, 10**6]),
    st.sampled_from([0, 0.99]),
    st.sampled_from([1, 40]),
)
def test_local_features_are_centred_orthogonal_and_bounded(
    seed, n_values, zeros, power
):
    rng = np.random.default_rng(seed)
    x = (rng.integers(n_values, size=900) / n_values) ** power * (
        rng.random(900) >= zeros
    )
    x[:2] = 0, 1
    state = local_basis.fit_number(x, np.full(900, 1 / 900), 8)
    F = state["table"][:, local_basis.cells_of(state, x)]
    products = F @ F.T / 900
    assert_allclose(F.mean(axis=1), 0, atol=1e-6)
    assert_allclose(products, np.diag(products.diagonal()), atol=1e-5)
    assert products.max() <= 1 + 1e-6
    assert np.square(state["table"]).mean(axis=1).max() <= 4
    if (n_values, zeros, power) == (10**6, 0, 1):
        assert np.diff([0, *state["ends"]]).tolist() == [1, 1, 1, 2, 4, 8, 16, 32]
