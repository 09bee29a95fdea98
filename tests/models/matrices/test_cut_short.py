"""What a fit holds when `max_time` cuts it, on a clock that ticks when it is read."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import (
    NMF,
    ConvergenceWarning,
    DictionaryLearning,
    MatrixCompletion,
    RobustPCA,
    SparsePCA,
    penalties,
)
from ksparse._core import deadline
from ksparse.vision import VisualWords

rng = np.random.default_rng(0)
X = np.abs(rng.normal(size=(90, 3)) @ rng.normal(size=(3, 12))) + rng.random((90, 12))
HOLES = np.where(rng.random(X.shape) < 0.3, np.nan, X)


@pytest.fixture(autouse=True)
def ticking(monkeypatch):
    monkeypatch.setattr(deadline, "now", itertools.count().__next__)


def cut(model, max_time, data=X):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        return model.set_params(max_time=max_time).fit(data)


@pytest.mark.parametrize("penalty", ["l1", penalties.Group(2)], ids=["l1", "group"])
def test_a_dictionary_keeps_its_last_whole_update(penalty):
    model = cut(
        DictionaryLearning(4, penalty=penalty, tol=0), 20 if penalty == "l1" else 300
    )
    whole = DictionaryLearning(4, penalty=penalty, max_iter=model.n_iter_).fit(X)
    assert_array_equal(model.components_, whole.components_)


def test_a_dictionary_with_no_time_for_an_update_keeps_what_it_had():
    model = DictionaryLearning(4, max_iter=3, warm_start=True).fit(X)
    atoms, sums = model.components_, model.statistics_
    cut(model, 0)
    assert (model.n_iter_, model.objective_) == (0, np.inf)
    assert_allclose(model.components_, atoms)
    assert_array_equal(model.statistics_[0], sums[0])


@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler"])
@pytest.mark.parametrize("warm", [False, True])
def test_nmf_returns_the_weights_that_its_error_is_for(loss, warm):
    model = NMF(3, beta_loss=loss, warm_start=warm).fit(X).set_params(max_time=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        Y = model.fit_transform(X) @ model.components_
    terms = (X - Y) ** 2 / 2 if loss == "frobenius" else X * np.log(X / Y) - X + Y
    assert model.objective_ == pytest.approx(terms.sum())


def test_sparse_components_keep_their_constraints():
    assert cut(SparsePCA(3, positive=True), 0).components_.min() == 0
    V = cut(SparsePCA(3, n_nonzero_coefs=4), 0).components_
    assert np.count_nonzero(V, axis=1).tolist() == [4, 0, 0]


@pytest.mark.parametrize("max_time", [0, 10, 40, 80])
def test_the_gaps_of_cut_fits_are_bounds(max_time):
    for model, data in (MatrixCompletion(1, tol=1e-8), HOLES), (RobustPCA(tol=1e-6), X):
        best = model.fit(data).objective_
        cut(model, max_time, data)
        assert 0 < model.objective_ - best <= model.dual_gap_ <= model.objective_


@pytest.mark.parametrize("max_time", [0, 50, 200])
def test_a_cut_search_for_alpha_always_warns(max_time):
    model = cut(MatrixCompletion(), max_time, HOLES)
    assert model.alpha_ == model.alphas_[model.rmse_path_.argmin()]


def test_visual_words_keep_their_last_whole_iteration():
    model = cut(VisualWords(10), 3)
    whole = VisualWords(10, max_iter=model.n_iter_).fit(X)
    assert_array_equal(model.cluster_centers_, whole.cluster_centers_)
