import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.special import kl_div

from ksparse import NMF, ConvergenceWarning

rng = np.random.default_rng(0)
PARTS = np.c_[np.eye(3), rng.random((3, 9))]
EXACT = np.r_[np.eye(3), rng.random((37, 3))] @ PARTS
X = 5 * EXACT * rng.gamma(20, 1 / 20, EXACT.shape) + 0.1
LOSSES = {
    2: lambda x, y: (x - y) ** 2 / 2,
    1: kl_div,
    0: lambda x, y: x / y - np.log(x / y) - 1,
    0.5: lambda x, y: 2 * (x**0.5 - y**0.5) ** 2 / y**0.5,
}


@pytest.mark.parametrize("alpha", [0, 0.005])
@pytest.mark.parametrize("beta", LOSSES)
def test_the_factors_are_stationary_and_the_objective_is_theirs(beta, alpha):
    model = NMF(
        3,
        beta_loss=beta,
        alpha_W=alpha,
        alpha_H=2 * alpha,
        l1_ratio=0.7,
        tol=1e-11,
        max_iter=20_000,
    )
    W, H = model.fit_transform(X), model.components_
    loss, slope = LOSSES[beta](X, W @ H).sum(), (W @ H - X) * (W @ H) ** (beta - 2)
    objective = loss
    for F, gradient, weight in (
        (W, slope @ H.T, 12 * alpha),
        (H, W.T @ slope, 80 * alpha),
    ):
        objective += weight * (0.7 * F + 0.15 * F**2).sum()
        assert F.min() >= 0
        assert np.abs(np.minimum(F, gradient + weight * (0.7 + 0.3 * F))).max() < 5e-3
    assert model.objective_ == pytest.approx(objective)
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(2 * loss))
    assert_allclose(model.transform(X), W, atol=5e-3)


@pytest.mark.parametrize("init", ["random", "nndsvd", "nndsvda", "nndsvdar"])
def test_planted_parts_are_recovered(init):
    H = NMF(3, init=init, max_iter=1000).fit(EXACT).components_
    cosines = (
        PARTS @ H.T / np.outer(np.linalg.norm(PARTS, axis=1), np.linalg.norm(H, axis=1))
    )
    assert cosines.max(axis=1).min() > 0.9999


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler", "itakura-saito"])
def test_the_defaults_fit_as_well_as_scikit_learns(loss):
    options = {
        "beta_loss": loss,
        "solver": "cd" if loss == "frobenius" else "mu",
        "random_state": 0,
    }
    ours, theirs = (
        kind(3, **options).fit(X) for kind in (NMF, sklearn.decomposition.NMF)
    )
    assert ours.reconstruction_err_ <= 1.002 * theirs.reconstruction_err_


def test_transform_is_non_negative_least_squares():
    model, new = NMF(3).fit(X), np.random.default_rng(1).random((20, 12)) ** 4
    assert_allclose(
        model.transform(new), [nnls(model.components_.T, x)[0] for x in new], atol=1e-10
    )


@pytest.mark.parametrize("beta", [1, 0, -1])
def test_transform_ignores_a_feature_that_no_component_has(beta):
    model = NMF(3, beta_loss=beta, tol=1e-3).fit(X)
    expected = model.transform(X)
    model.components_ = np.pad(model.components_, ((0, 0), (0, 1)))
    model.n_features_in_ += 1
    assert_allclose(model.transform(np.c_[X, X[:, 0]]), expected)


def test_transform_warns_when_it_stops_short():
    model = NMF(3, beta_loss=1).fit(X).set_params(max_iter=2)
    with pytest.warns(ConvergenceWarning, match="transform stopped.*max_iter"):
        model.transform(X)


def test_an_l1_penalty_makes_zeros():
    plain, sparse = (
        NMF(6, alpha_W=a, l1_ratio=1, tol=1e-3).fit_transform(X) for a in (0, 0.05)
    )
    assert np.mean(sparse == 0) > 2 * np.mean(plain == 0)


@pytest.mark.parametrize("beta", [2, 1, 0.5])
def test_sparse_input_with_empty_rows_and_columns_equals_dense(beta):
    table = np.pad(X * (X > 2), (0, 1))
    fits = [
        NMF(3, beta_loss=beta, max_iter=20, tol=0).fit(form)
        for form in (table, sp.csc_array(table))
    ]
    assert_allclose(fits[0].components_, fits[1].components_, atol=1e-6)
    assert fits[0].objective_ == pytest.approx(fits[1].objective_)
    assert not fits[0].components_[:, -1].any()
    unseen = table + 9 * (np.arange(13) == 12)
    assert_allclose(
        fits[1].transform(sp.csr_array(unseen)), fits[0].transform(table), atol=1e-5
    )


@pytest.mark.parametrize(
    ("table", "options", "start", "message"),
    [
        (X - 1, {}, {}, "Negative values"),
        (sp.csr_matrix(-X), {}, {}, "Negative values"),
        (EXACT, {"beta_loss": "itakura-saito"}, {}, "zeros"),
        (X, {"init": "custom"}, {}, "W and H"),
        (X, {"init": "custom"}, {"W": X, "H": 1}, "H must be 2-D"),
        (X, {"init": "custom"}, {"W": X, "H": sp.eye(12)}, "H must be dense"),
        (X, {"init": "custom"}, {"W": X, "H": PARTS}, r"W must have shape \(40, 3\)"),
        (X, {"init": "custom"}, {"W": -X[:, :3], "H": PARTS}, "W goes down"),
        (X, {"init": "nndsvd", "n_components": 13}, {}, "n_components <= 12"),
    ],
)
def test_bad_input_is_named(table, options, start, message):
    with pytest.raises(ValueError, match=message):
        NMF(**options).fit(table, **start)


def test_the_example_separates_two_sources(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[3] / "examples/source_separation.py"))
    before, after = (
        np.reshape(re.findall(r"(\S+) dB", capsys.readouterr().out), (2, 2))
        .astype(float)
        .T
    )
    assert (after > before + 5).all()
    assert len(list(tmp_path.glob("*.wav"))) == 3
