"""Raw inputs on which a kernel SVM could be wrong without a word."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import gaussian
from svm_oracle import audit

import ksparse as ks
from ksparse import kernels
from ksparse.cli import main
from ksparse.kernels.base import as_compiled
from ksparse.kernels.gram import Gram
from ksparse.solvers.svm import smo

R = np.random.default_rng
r = R(0)
X = r.normal(size=(100, 9))
t = X[:, :3] @ [2, -1, 1] + r.normal(size=100)


def heavy_cluster(weight):
    """Ten heavy rows that nearly agree, and whose targets do not."""
    g = R(1)
    Z = g.normal(size=(1000, 5))
    z = Z[:, 0] + 0.5 * g.normal(size=1000) > 0
    Z[1:11] = 5 + 0.001 * g.normal(size=(10, 5))
    s = np.ones(1000)
    s[1:11] = weight
    return Z, z, s


def assert_brackets(model, K, y, weights=None):
    _, primal, dual = audit(model, K, y, weights)
    rounding = 1e-8 * abs(primal)
    assert model.objective_ - model.dual_gap_ - rounding <= dual
    assert primal <= model.objective_ + rounding
    assert model.dual_gap_ <= 0.01 * abs(primal)


def test_38_heavy_rows_reach_the_optimum():
    model = ks.SVC(gamma=0.2).fit(*heavy_cluster(1e6))
    assert model.objective_ == pytest.approx(6_937_305, rel=1e-4)
    assert model.objective_ - model.dual_gap_ <= 6_937_305.5


@pytest.mark.parametrize("forced", [False, True], ids=["chosen", "float32"])
@pytest.mark.parametrize("weight", [1e3, 1e6])
@pytest.mark.parametrize("kind", [ks.SVC, ks.SVR, ks.OneClassSVM])
def test_38_the_bracket_holds_in_either_precision(kind, weight, forced, monkeypatch):
    if forced:
        monkeypatch.setattr(smo, "_SINGLE_ERROR", 0)
    Z, z, s = heavy_cluster(weight)
    K, y = gaussian(Z, Z, 0.2), 1.0 * z
    assert_brackets(kind(gamma=0.2).fit(Z, y, s), K, y, s)
    assert_brackets(kind(kernel="precomputed").fit(K, y, s), K, y, s)


def test_38_a_heavy_rare_class_is_as_heavy_rows():
    Z, _, s = heavy_cluster(1e4)
    z = (s > 1) & (np.arange(1000) % 2 == 0)
    model = ks.SVC(gamma=0.2, class_weight={0: 1, 1: 1e6}).fit(Z, z, s)
    assert_brackets(model, gaussian(Z, Z, 0.2), z, s * np.where(z, 1e6, 1))


def test_38_a_search_scores_heavy_rows_as_exact_fits_do():
    Z, z, s = heavy_cluster(5e3)
    folds = [(np.arange(800), np.arange(800, 1000))]

    def score(model, X, y, sample_weight):
        return model.decision_function(np.full((1, 5), 5.0))[0]

    search = ks.SVCCV([1], [0.2], folds, scoring=score).fit(Z, z, s)
    exact = ks.SVC(gamma=0.2, solver="simplesvm").fit(Z[:800], z[:800], s[:800])
    assert search.best_score_ == pytest.approx(score(exact, Z, z, s), abs=2e-3)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("width", [1, 8, 300])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Linear(),
        kernels.Gaussian(),
        kernels.Gaussian(0.5),
        kernels.Polynomial(5, coef0=1),
        kernels.Polynomial().normalized(),
        3 * kernels.Gaussian() * kernels.Linear() + kernels.ANOVA().normalized(),
    ],
    ids=repr,
)
def test_38_float32_entries_are_within_their_bound(kernel, width, layout):
    g = R(width)
    A = g.normal(size=(120, width)) * 10 ** g.uniform(-2, 1.3, (120, 1))
    A[:40] = A[40:80] * (1 + 1e-3 * g.normal(size=(40, width)))
    A = layout(A * (g.random(width) < 0.5) if width > 1 else A)
    gram, rows = Gram(as_compiled(kernel.fit(A)), A), np.arange(120)
    rough = [gram.combine(rows[[i]], np.ones(1), rows, single=True) for i in rows]
    errors = np.abs(rough - gram.block(rows, rows))
    units, sizes = 2.0**-24 * gram.rounding(True), np.sqrt(gram.diagonal)
    assert errors.any()
    assert (errors <= np.add.outer(units, units) * np.outer(sizes, sizes)).all()


@pytest.mark.parametrize("n_threads", [1, 3])
def test_38_the_objective_rests_on_float64_alone(n_threads):
    A, z = R(0).normal(size=(3500, 12)), R(1).integers(0, 2, 3500)
    model = ks.SVC(gamma=0.3, n_jobs=n_threads).fit(A, z)
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    dual = np.abs(beta).sum() - beta @ gaussian(vectors, vectors, 0.3) @ beta / 2
    assert model.objective_ - model.dual_gap_ == pytest.approx(dual, rel=1e-11)


def test_40_tiny_targets_are_fitted_as_in_unit_scale():
    model = ks.SVR(C=1e-3, epsilon=1e-6).fit(X, t * 1e-4)
    assert model.score(X, t * 1e-4) == pytest.approx(0.991, abs=1e-3)
    assert model.dual_gap_ < 0.01 * model.objective_


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", [ks.SVR, ks.NuSVR])
@pytest.mark.parametrize(
    ("unit", "offset", "first"),
    [(1e-4, 0, 0), (1e-12, 0, 0), (1e-4, 1e6, 0), (1e-4, 0, 1e7), (1, 0, 1e15)],
)
def test_40_neither_an_offset_nor_an_outlier_hides_them(
    unit, offset, first, kind, kernel
):
    y = np.r_[first, t[1:]]

    def fitted(unit, offset):
        tube = {"epsilon": 0.01 * unit} if kind is ks.SVR else {}
        return kind(C=10 * unit, kernel=kernel, **tube).fit(X, offset + unit * y)

    found = (fitted(unit, offset).predict(X) - offset) / unit
    assert_allclose(found, fitted(1, 0).predict(X), atol=0.03)


@pytest.mark.parametrize("kind", [ks.OneClassSVM, partial(ks.NuSVC, nu=0.7)])
def test_40_a_tiny_kernel_is_fitted_as_in_unit_scale(kind):
    small, plain = (kind(kernel="linear").fit(c * (X + 1), t > 0) for c in (1e-4, 1))
    assert small.objective_ == pytest.approx(1e-8 * plain.objective_, rel=0.01)


@pytest.mark.parametrize("C", [1e6, 1e15])
def test_40_a_large_cost_does_not_magnify_the_tolerance(C):
    model = ks.SVC(C=C).fit(X, t > 0)
    hard = ks.SVC(C=np.inf, tol=1e-9).fit(X, t > 0)
    assert model.objective_ == pytest.approx(
        np.abs(hard.dual_coef_).sum() / 2, rel=0.01
    )
    assert_brackets(model, gaussian(X, X, model.kernel_.gamma), t > 0)


@pytest.mark.parametrize("unit", [1e-2, 1e-8])
def test_41_the_default_tube_follows_small_targets(unit):
    Z = R(0).normal(size=(300, 3))
    y = unit * np.sin(Z[:, 0])
    search = ks.SVRCV().fit(Z, y)
    assert search.score(Z, y) > 0.99
    assert search.best_estimator_.epsilon == pytest.approx(0.1 * y.std())


def test_41_the_tube_is_otherwise_as_asked():
    def tube(y, **options):
        return ks.SVRCV(1, 1, 2, **options).fit(X, y).best_estimator_.epsilon

    assert tube(t) == tube(1e3 * t) == tube(0 * t) == tube(t / 1e3, epsilon=0.1) == 0.1
    assert tube(np.r_[1e3, t[1:] / 1e3]) < t.std() / 1e3 / 5
    with pytest.raises(ValueError, match="epsilon"):
        tube(t, epsilon="wide")


def test_41_the_tune_command_follows(tmp_path, capsys):
    Z = R(0).normal(size=(100, 2))
    y, data = 0.01 * np.sin(Z[:, 0]), str(tmp_path / "data")
    ks.io.dump_svmlight(Z, y, data)
    main(["tune", "-s", "3", data, str(tmp_path / "model")])
    printed = capsys.readouterr().out
    assert f"p={0.1 * y.std():.6g}" in printed
    assert float(printed.split("Best")[1].split("mse=")[1].split()[0]) < 0.05 * y.var()


@pytest.mark.parametrize("solver", ["smo", "simplesvm"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.01, 0.05, 0.5])
@pytest.mark.parametrize("shape", [(400, 2), (1500, 7)])
def test_59_at_most_nu_of_the_rows_are_outliers(shape, nu, kernel, solver):
    Q = R(0).integers(1, 4, shape)
    model = ks.OneClassSVM(nu=nu, kernel=kernel, solver=solver)
    assert (model.fit_predict(Q) == -1).mean() <= nu
    weights = 10 ** R(1).uniform(-3, 3, len(Q))
    outside = model.fit_predict(sp.csr_matrix(Q), sample_weight=weights) == -1
    assert np.average(outside, weights=weights) <= nu


def test_59_and_nearly_nu_where_no_rows_tie():
    Z = R(0).normal(size=(2000, 2))
    assert 0.19 <= (ks.OneClassSVM(nu=0.2).fit_predict(Z) == -1).mean() <= 0.2
