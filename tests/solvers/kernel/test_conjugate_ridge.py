import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import blobs, gaussian

import ksparse as ks
from ksparse.models.kernel import ridge
from ksparse.solvers.kernel import conjugate_ridge

X, _, T = blobs(900)
WEIGHTS = np.arange(900.0) % 3


@pytest.fixture
def iterating(monkeypatch):
    monkeypatch.setattr(ridge, "suits_iteration", lambda *_: True)
    monkeypatch.setattr(conjugate_ridge, "_direct_fits", lambda *_: False)
    monkeypatch.setattr(ridge.DualRidge, "_factor", lambda *_: pytest.fail("factored"))


@pytest.mark.usefixtures("iterating")
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("y", [T, np.c_[T, 1e6 * T**2, 0 * T]], ids=np.ndim)
def test_the_residual_is_within_tol(y, intercept, tol):
    model = ks.KernelRidge(
        0.1, kernel="rbf", gamma=0.2, fit_intercept=intercept, tol=tol
    )
    A = model.fit(X, y, WEIGHTS).dual_coef_.reshape(900, -1)
    K, s, Y = gaussian(X, X, 0.2), WEIGHTS[:, None], y.reshape(900, -1)
    errors = Y - K @ A - model.intercept_
    residuals = (s * errors - 0.1 * A)[WEIGHTS > 0] / np.sqrt(s[WEIGHTS > 0])
    assert (
        np.linalg.norm(residuals, axis=0) <= 2 * tol * np.sqrt(WEIGHTS @ Y**2)
    ).all()
    assert model.objective_ == pytest.approx((s * errors**2 + 0.1 * A * (K @ A)).sum())
    assert model.dual_gap_ >= 0.99 * np.square(residuals).sum()


@pytest.mark.usefixtures("iterating")
def test_steps_that_run_out_warn(monkeypatch):
    monkeypatch.setattr(conjugate_ridge, "_MOST_STEPS", 2)
    with pytest.warns(ks.ConvergenceWarning) as caught:
        ks.KernelRidge(1e-3, kernel="rbf", gamma=1).fit(X, T)
    assert "raise alpha or tol" in str(caught[0].message)


def test_a_crawl_gives_way_to_the_direct_solver(monkeypatch):
    model = ks.KernelRidge(1e-6, kernel="rbf", gamma=1)
    expected = model.fit(X, T).dual_coef_
    monkeypatch.setattr(ridge, "suits_iteration", lambda *_: True)
    assert_allclose(model.fit(X, T).dual_coef_, expected)


def test_a_matrix_that_would_not_fit_is_never_made(monkeypatch):
    monkeypatch.setattr("ksparse._core.machine._system_memory", lambda: 7 * 10**7)
    X, _, t = blobs(7000)
    model = ks.KernelRidge(kernel="rbf").fit(X, t)
    assert np.linalg.norm(
        t - model.predict(X) - model.dual_coef_
    ) <= 1e-4 * np.linalg.norm(t)
