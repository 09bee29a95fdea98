"""Fits that are cut short at every stage, on a clock that ticks when it is read."""

from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import blobs

from ksparse import (
    ConvergenceWarning,
    HKLClassifier,
    HKLRegressor,
    MKLClassifier,
    MKLRegressor,
    mkl_path,
)
from ksparse._core import deadline
from ksparse.kernels import Gaussian, Linear

KERNELS = [Linear(), *(Gaussian(0.5).on(j) for j in range(4))]


def start_clock(monkeypatch):
    ticks = count()
    monkeypatch.setattr(deadline, "now", lambda: float(next(ticks)))
    return ticks


def cut_fits(model, X, y, monkeypatch):
    """The whole fit, and fits that had shares of its time."""
    ticks = start_clock(monkeypatch)
    whole = clone(model).set_params(max_time=1e9, n_jobs=1).fit(X, y)
    cut = []
    for max_time in np.linspace(0, 0.9, 7) * next(ticks):
        with pytest.warns(ConvergenceWarning, match="max_time"):
            cut.append(clone(whole).set_params(max_time=max_time).fit(X, y))
    return whole, cut


@pytest.mark.parametrize("n", [60, 600], ids=["whole", "sampled"])
@pytest.mark.parametrize("loss", ["hinge", "square", "epsilon_insensitive"])
def test_a_cut_mkl_fit_reports_its_own_objective_and_a_true_gap(loss, n, monkeypatch):
    X, labels, t = blobs(n)
    y, model = t, MKLRegressor(KERNELS, loss=loss)
    if loss == "hinge":
        y, model = 2.0 * labels - 1, MKLClassifier(KERNELS)
    whole, cut = cut_fits(model, X, y, monkeypatch)
    for each in cut:
        f = getattr(each, "decision_function", each.predict)(X)
        losses = {
            "hinge": np.maximum(0, 1 - y * f),
            "square": (y - f) ** 2 / 2,
            "epsilon_insensitive": np.maximum(0, abs(y - f) - 0.1),
        }[loss]
        square = each.dual_coef_[0] @ (f - each.intercept_)[each.support_]
        assert each.objective_ == pytest.approx(square / 2 + losses.sum())
        assert each.objective_ - each.dual_gap_ <= whole.objective_
        assert each.kernel_weights_.sum() == pytest.approx(1)
        assert each.score(X, y) > 0.8 * whole.score(X, y)
    assert len(cut[0].support_) <= 512


def test_a_sample_that_lacks_a_class_still_gives_a_model():
    X, y, _ = blobs(1200)
    y[:3] = 2, 3, 4
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = MKLClassifier(KERNELS, max_time=0).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) > 0.7


def test_a_path_repeats_its_last_model_once_the_time_is_up(small):
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        Cs, _, models = mkl_path(small.X, small.y, Cs=3, max_time=0)
    assert len(caught) == 1
    assert_allclose(Cs, [0.01, 1, 100])
    assert [model.C for model in models] == Cs.tolist()
    assert np.isfinite([model.dual_gap_ for model in models]).tolist() == [1, 0, 0]
    assert_array_equal(models[2].predict(small.X), models[0].predict(small.X))


@pytest.mark.parametrize("kind", [HKLRegressor, HKLClassifier])
@pytest.mark.parametrize("basis", ["polynomial", KERNELS], ids=["named", "listed"])
def test_a_cut_hkl_fit_claims_no_false_certificate(kind, basis, monkeypatch):
    X, y, _ = blobs(60)
    whole, cut = cut_fits(kind(basis, beta=4, certify=True), X, y, monkeypatch)
    for each in cut:
        assert each.objective_ - each.dual_gap_ <= whole.objective_
        assert np.isfinite(each.predict(X)).all()
    assert not cut[0].terms_


def test_a_warm_start_without_time_keeps_its_terms(small):
    model = HKLRegressor(warm_start=True).fit(small.X, small.t)
    expected = model.predict(small.X)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=0).fit(small.X, small.t)
    assert_allclose(model.predict(small.X), expected)
