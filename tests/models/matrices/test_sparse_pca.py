from itertools import combinations

import numpy as np
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal
from support import needs_recent_sklearn

from ksparse import SparsePCA, penalties

rng = np.random.default_rng(0)
LOADINGS = np.kron(np.eye(3, 5), np.ones(6)) * rng.uniform(0.7, 1.3, 30)
X = (
    7
    + (rng.normal(size=(100, 3)) * [3, 2.2, 1.5]) @ LOADINGS
    + 0.3 * rng.normal(size=(100, 30))
)
CORRELATED = rng.normal(size=(40, 9)) @ rng.normal(size=(9, 9))


@pytest.mark.parametrize("n", [100, 25], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 2},
        {"alpha": 2, "positive": True},
        {"alpha": 4, "penalty": penalties.Group(6)},
        {"alpha": 3, "penalty": penalties.L0()},
        {"n_nonzero_coefs": 6},
        {"n_nonzero_coefs": 6, "positive": True},
    ],
    ids=str,
)
def test_planted_supports_are_recovered(options, n):
    rows = X if n == 100 else decorrelated(n)
    assert_array_equal(
        SparsePCA(3, **options).fit(rows).components_ != 0, LOADINGS != 0
    )


def decorrelated(n):
    """So few samples would otherwise tie the planted components together."""
    generator = np.random.default_rng(1)
    scores = np.linalg.qr(np.c_[np.ones(n), generator.normal(size=(n, 3))])[0][:, 1:]
    return (scores * [30, 22, 15]) @ LOADINGS + 0.3 * generator.normal(size=(n, 30))


def test_synthesis_is_stationary_and_reports_its_objective():
    model = SparsePCA(4, alpha=3, tol=1e-14).fit(CORRELATED)
    centred = CORRELATED - CORRELATED.mean(axis=0)
    V, U = model.components_ * model._lengths[:, None], np.zeros((40, 4))
    for j in np.arange(2000) % 4:  # The best scores for these components.
        u = U[:, j] + (centred - U @ V) @ V[j] / (V[j] @ V[j])
        U[:, j] = u / max(1, np.linalg.norm(u))
    pull = U.T @ (centred - U @ V)
    assert 0 < np.count_nonzero(V) < V.size
    assert_allclose(pull[V != 0], 3 * np.sign(V[V != 0]), atol=1e-4)
    assert np.abs(pull).max() < 3 + 1e-4
    assert model.objective_ == pytest.approx(
        ((centred - U @ V) ** 2).sum() / 2 + 3 * np.abs(V).sum()
    )


@needs_recent_sklearn
def test_it_matches_scikit_learn():
    ours, theirs = (
        kind(3, alpha=2).fit(X) for kind in (SparsePCA, sklearn.decomposition.SparsePCA)
    )
    assert ours.error_[-1] == pytest.approx(theirs.error_[-1], rel=1e-6)
    assert_allclose(ours.components_, theirs.components_, atol=1e-4)
    scores = ours.transform(X)
    assert_allclose(scores, theirs.transform(X), atol=1e-2)
    assert_allclose(
        ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-2
    )


def test_a_penalty_object_takes_the_same_steps_as_the_built_in_one():
    fits = [
        SparsePCA(3, alpha=2, penalty=penalty).fit(X)
        for penalty in (None, penalties.L1())
    ]
    assert_allclose(fits[0].components_, fits[1].components_, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_analysis_finds_the_best_support_of_a_small_problem(seed):
    generator = np.random.default_rng(seed)
    table = generator.normal(size=(40, 9)) @ generator.normal(size=(9, 9))
    S = np.cov(table.T)
    best = max(
        np.linalg.eigvalsh(S[np.ix_(s, s)])[-1] for s in combinations(range(9), 3)
    )
    assert SparsePCA(1, n_nonzero_coefs=3).fit(table).explained_variance_[
        0
    ] == pytest.approx(best, rel=1e-6)


@needs_recent_sklearn
def test_analysis_without_sparsity_is_pca():
    ours = SparsePCA(4, n_nonzero_coefs=9).fit(CORRELATED)
    theirs = sklearn.decomposition.PCA(4).fit(CORRELATED)
    assert_allclose(ours.components_, theirs.components_, atol=1e-6)
    assert_allclose(ours.explained_variance_, theirs.explained_variance_)


@pytest.mark.parametrize(
    "options", [{"n_components": 5, "alpha": 2}, {"n_nonzero_coefs": [6, 5, 5, 4, 7]}]
)
def test_explained_variance_counts_nothing_twice(options):
    model = SparsePCA(**options).fit(CORRELATED)
    centred = CORRELATED - CORRELATED.mean(axis=0)
    V, total = model.components_, (centred**2).sum()
    assert np.abs(V @ V.T - np.eye(5)).max() > 0.05
    errors = [
        np.linalg.lstsq(V[:j].T, centred.T, rcond=None)[1].sum() for j in range(1, 6)
    ]
    assert_allclose(
        model.explained_variance_ratio_.cumsum(), 1 - np.array(errors) / total
    )


def test_a_fit_goes_on_from_a_given_start():
    model = SparsePCA(4, alpha=3, warm_start=True).fit(CORRELATED)
    objective, n_iter, V = model.objective_, model.n_iter_, model.components_
    assert model.fit(CORRELATED).n_iter_ < n_iter
    assert model.objective_ == pytest.approx(objective, rel=1e-6)
    for start in (
        {"V_init": 20 * V[::-1]},
        {"U_init": model.transform(CORRELATED)[:, ::-1]},
    ):
        assert_allclose(
            SparsePCA(4, alpha=3, **start).fit(CORRELATED).components_,
            V[::-1],
            atol=0.01,
        )


def test_a_large_alpha_leaves_nothing():
    model = SparsePCA(2, alpha=1e4).fit(X)
    assert not model.components_.any() and not model.explained_variance_.any()
