"""The decomposition in pieces agrees with LAPACK's whole one, and can be stopped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ksparse import RobustPCA
from ksparse.penalties import Rank, TraceNorm, decomposition

SHAPES = [(150, 140), (140, 150), (129, 129), (400, 70), (33, 400), (300, 1), (2, 2)]


@pytest.fixture
def in_pieces(monkeypatch):
    """Small matrices take the way of large ones."""
    monkeypatch.setattr(decomposition, "_DIRECT_WORK", 0)
    monkeypatch.setattr(decomposition, "_WORK_A_CALL", 1)


def graded(shape):
    """A matrix with singular values from 1 down to 1e-12, and its factors."""
    rng, k = np.random.default_rng(0), min(shape)
    U, V = (np.linalg.qr(rng.normal(size=(n, k)))[0] for n in shape)
    s = np.geomspace(1, 1e-12, k)
    return U * s @ V.T, U, s, V.T


@pytest.mark.usefixtures("in_pieces")
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_trace_norm_is_accurate_to_rounding(shape, unit):
    W, U, s, V = graded(shape)
    W *= unit
    before, norm = W.copy(), TraceNorm()
    assert_allclose(decomposition.singular_values(W) / unit, s, rtol=0, atol=1e-14)
    assert norm.value(W) / unit == pytest.approx(s.sum(), rel=1e-13)
    assert norm.dual_norm(W) / unit == pytest.approx(1, rel=1e-13)
    for step in 0, 1e-10, 0.1, 2:
        expected = U * (s - step).clip(0) @ V
        assert_allclose(norm.prox(W, step * unit) / unit, expected, rtol=0, atol=1e-14)
    assert np.array_equal(W, before)


@pytest.mark.usefixtures("in_pieces")
@pytest.mark.parametrize("shape", SHAPES)
def test_zero_and_tied_singular_values(shape):
    ones, tied = np.ones(shape), np.eye(*shape)
    assert (Rank().value(0 * ones), Rank().value(ones)) == (0, 1)
    assert not TraceNorm().prox(0 * ones, 1).any()
    assert_allclose(Rank().prox(ones, 0.1), ones)
    assert_allclose(TraceNorm().prox(tied, 0.25), 0.75 * tied, atol=1e-14)


@pytest.mark.usefixtures("in_pieces")
@pytest.mark.parametrize("shape", [(150, 140), (400, 70)])
def test_there_is_a_checkpoint_before_each_panel(shape, monkeypatch):
    calls = []
    monkeypatch.setattr(decomposition, "checkpoint", lambda: calls.append(1))
    TraceNorm().dual_norm(graded(shape)[0])
    assert len(calls) >= max(shape) // 32


@pytest.mark.parametrize("outlier", [10, 1e9])
def test_robust_pca_finds_the_same_in_pieces(outlier, request, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 110))
    X[rng.random(X.shape) < 0.03] = outlier
    whole = RobustPCA().fit(X)
    request.getfixturevalue("in_pieces")
    monkeypatch.setattr("ksparse.solvers.matrices.table.DIRECT_SIDE", 0)
    monkeypatch.setattr("ksparse.solvers.matrices.robust.DIRECT_SIDE", 0)
    assert_allclose(RobustPCA().fit(X).low_rank_, whole.low_rank_, atol=1e-6)
