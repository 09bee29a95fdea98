"""The sketch may be rough only where no bound is near."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from lasso_oracle import centred, correlated, path_kkt_error
from numpy.testing import assert_allclose

from ksparse import lasso_path
from ksparse._core.threads import team_of
from ksparse.solvers.linalg.design import Design
from ksparse.solvers.linalg.sketch import Sketch


@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([2, 5, 96, 97, 250]),
    k=st.sampled_from([1, 6, 16]),
    layout=st.sampled_from(["f8 C", "f8 F", "f4 C", "f4 F"]),
    centre=st.booleans(),
    roughness=st.sampled_from([0, 0.01, 1]),
)
def test_no_violator_is_missed(seed, n, k, layout, centre, roughness):
    rng = np.random.default_rng(seed)
    p = rng.integers(2, 200)
    X = (rng.standard_t(2, (n, p)) + 3) * 10.0 ** rng.integers(-9, 9, p)
    X[:, 0] = 7
    X = X.astype(layout[:2], order=layout[-1])
    row_weights = rng.integers(0, 3, n) + (np.arange(n) < 2) + 0.0
    signals = rng.normal(size=(n, 1)) + roughness * rng.normal(size=(n, k))
    Z, R = centred(X, signals[:, 0], row_weights, centre)[0], []
    for signal in signals.T:
        R.append(centred(X, signal, row_weights, centre)[1])
    Z, R = Z * np.sqrt(row_weights.sum()), np.array(R)
    exact, scales = R @ Z, np.linalg.norm(X.astype(float), axis=0)
    # Some correlations pass their bounds by much less than the codes can tell.
    weights = np.abs(exact).max(axis=0) * rng.choice([0.5, 1 - 1e-6, 3], p)
    with team_of(2) as team:
        sketch = Sketch(Design(X, R[0], row_weights, centre, team))
        C = sketch.correlate(R, np.ones(k), weights, np.array([1]), np.empty((k, p)))
    matters = (np.abs(exact) >= weights).any(axis=0) | (np.arange(p) == 1)
    assert_allclose((C / scales)[:, matters], (exact / scales)[:, matters], atol=1e-11)
    assert (np.abs(C) <= weights + 1e-11 * scales)[:, ~matters].all()


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_wide_path_is_optimal_and_reads_x_through_the_sketch(order, monkeypatch):
    X, y = correlated(110, 20_000)
    monkeypatch.setattr(Design, "correlate", None)
    alphas, coefs, _ = lasso_path(np.asarray(X, order=order), y, eps=0.05, tol=1e-10)
    assert path_kkt_error(X, y, alphas, coefs) < 1e-7
