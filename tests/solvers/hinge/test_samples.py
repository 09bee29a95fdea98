"""The compiled Newton solver, against optimality conditions that are recomputed here."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st

import ksparse as ks
from ksparse.solvers.hinge import handover, samples
from ksparse.solvers.hinge.handover import GradientTest
from ksparse.solvers.hinge.samples import Multipliers, Samples
from ksparse.solvers.stopping import Limits


@st.composite
def problems(draw, squared):
    rng = np.random.default_rng(draw(st.integers(0, 2**30)))
    n, d = draw(st.integers(2, 300)), draw(st.integers(1, 25))
    Z = rng.normal(size=(n, d)) * (rng.random((n, d)) < draw(st.sampled_from([0.3, 1])))
    Z = Z.round() if draw(st.booleans()) else Z * 10 ** rng.uniform(-1, 1, d)
    epsilon = draw(st.sampled_from([None, 0.0, 0.5]))
    y = Z[:, 0] + rng.normal(size=n).round(1)
    y = np.where(y > 0, 1.0, -1.0) if epsilon is None else y
    costs = draw(st.sampled_from([0.01, 1.0, 30.0])) * rng.integers(1, 4, n)
    layout = draw(st.sampled_from([np.array, sp.csr_matrix]))
    return Z, Samples(layout(Z), y, costs, squared, epsilon)


def losses_and_sides(problem, z):
    y = problem.targets
    if problem.epsilon is None:
        return np.maximum(1 - y * z, 0), y
    return np.maximum(np.abs(y - z) - problem.epsilon, 0), np.sign(y - z)


@pytest.mark.parametrize("allowance", [-np.inf, np.inf], ids=["rough", "exact"])
@given(problems(squared=True))
def test_newton_ends_where_the_gradient_vanishes(allowance, drawn):
    Z, problem = drawn
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_TRIFLING_WORK", allowance)
        fit = problem.by_newton(Limits(1e-12, 500), GradientTest(0), None, np.inf)
    losses, sides = losses_and_sides(problem, Z @ fit.w)
    gradient = fit.w - 2 * (problem.costs * losses * sides) @ Z
    assert fit.outcome.converged
    assert fit.objective == pytest.approx(fit.w @ fit.w / 2 + problem.costs @ losses**2)
    assert gradient @ gradient / 2 <= 1e-10 * fit.objective


@pytest.mark.parametrize("exact", [False, True])
@given(problems(squared=False))
def test_multipliers_close_a_gap_that_is_recomputed(exact, drawn):
    (Z, problem), y = drawn, drawn[1].targets
    method = Multipliers(problem, np.zeros(Z.shape[1]), np.zeros(len(Z)), exact, np.inf)
    fit = method.descend(Limits(1e-7 if exact else 1e-5, 2000))
    pulls = problem.costs * method._solver.shares
    assert fit.outcome.converged
    assert (np.abs(pulls) <= problem.costs).all()
    assert problem.epsilon is not None or (pulls * y >= 0).all()
    dual = pulls @ y - (problem.epsilon or 0) * np.abs(pulls).sum()
    dual -= np.square(pulls @ Z).sum() / 2
    primal = fit.w @ fit.w / 2 + problem.costs @ losses_and_sides(problem, Z @ fit.w)[0]
    assert fit.objective == pytest.approx(primal)
    assert fit.gap == pytest.approx(primal - dual, abs=1e-10 * primal)
    assert primal - dual <= 1e-4 * primal


@pytest.fixture
def no_interior_point(monkeypatch):
    monkeypatch.setattr(
        handover, "interior_point", lambda *_: pytest.fail("handed over")
    )


@pytest.mark.usefixtures("no_interior_point")
@pytest.mark.parametrize(
    "model", [ks.LinearSVR(), ks.LinearSVC(loss="hinge")], ids=repr
)
def test_a_tall_raw_table_needs_only_some_dozens_of_steps(model):
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, (20_000, 6)) * 10.0 ** np.arange(-2, 4)
    y = X[:, 2] + X[:, 5] / 1000 + rng.normal(size=len(X))
    model.fit(X, y if isinstance(model, ks.LinearSVR) else y > 4)
    assert model.n_iter_ < 100
    assert model.dual_gap_ <= 1e-5 * model.objective_


@pytest.mark.usefixtures("no_interior_point")
def test_copies_of_a_text_with_other_targets_do_not_hold_descent_up():
    rng = np.random.default_rng(0)
    X = sp.random(2500, 20_000, 1e-3, "csr", random_state=rng)
    y = rng.normal(size=2500)
    model = ks.LinearSVR(C=0.5).fit(sp.vstack([X, X]), np.r_[y, y + 5e-4 * y**2])
    assert model.n_iter_ < 900
    assert model.dual_gap_ <= 1e-4 * model.objective_
