import cvxpy as cp
import numpy as np
import pytest
import sklearn.decomposition
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import ConvergenceWarning, DictionaryLearning, penalties, sparse_encode
from ksparse.solvers.matrices.factor_rules import Ball


def planted(n=1500, k=20, p=16, size=3, positive=False):
    rng = np.random.default_rng(0)
    D = rng.normal(size=(k, p))
    D = D.clip(0) if positive else D
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    codes = rng.uniform(0.5, 1.5, (n, k)) * (rng.random((n, k)).argsort(axis=1) < size)
    codes *= 1 if positive else rng.choice([-1, 1], (n, k))
    return codes @ D + 0.01 * rng.normal(size=(n, p)), D


def share_found(model, D, level=0.98):
    return np.mean(np.abs(D @ model.components_.T).max(axis=1) > level)


X, ATOMS = planted()
SMALL = X[:60, :8]
TREE = [(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)]


@pytest.mark.parametrize("batch_size", [None, 200])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.2},
        {"max_norm": 2.2},
        {"max_residual": 0.2},
        {"penalty": "l0", "alpha": 0.08},
        {"penalty": "l0", "max_norm": 3},
        {"penalty": "l0", "max_residual": 0.3},
    ],
    ids=str,
)
def test_every_form_recovers_a_planted_dictionary(options, batch_size):
    model = DictionaryLearning(
        20,
        batch_size=batch_size,
        max_iter=80 if batch_size else 40,
        forgetting=30,
        tol=1e-4,
        **options,
    )
    assert share_found(model.fit(X), ATOMS) >= 0.85


def test_missing_entries_are_ignored():
    mask = np.random.default_rng(1).random(X.shape) < 0.8
    model = DictionaryLearning(20, alpha=0.15, max_iter=60, tol=1e-4)
    codes = model.fit_transform(np.where(mask, X, np.nan), mask=mask)
    assert share_found(model, ATOMS) >= 0.85
    assert_array_equal(codes, model.transform(np.where(mask, X, 1e6), mask=mask))


def test_non_negative_factors_are_recovered():
    signals, atoms = planted(800, k=8, size=2, positive=True)
    model = DictionaryLearning(
        8, alpha=0.1, positive_code=True, positive_dict=True, tol=1e-5
    )
    assert model.fit_transform(signals).min() == model.components_.min() == 0
    assert share_found(model, atoms) == 1


def test_a_full_batch_fit_is_stationary_and_reports_its_objective():
    model = DictionaryLearning(10, alpha=0.2, ridge=0.1, tol=1e-13).fit(SMALL)
    D, codes = model.components_, model.transform(SMALL)
    residuals = SMALL - codes @ D
    objective = (
        (residuals**2).sum() / 2 + 0.2 * np.abs(codes).sum() + 0.05 * (codes**2).sum()
    )
    assert model.objective_ == pytest.approx(objective, rel=1e-9)
    assert (np.diff(model.error_) <= 1e-12).all()
    pull = codes.T @ residuals  # It must point along each atom, out of the ball.
    assert_allclose(pull, np.linalg.norm(pull, axis=1)[:, None] * D, atol=1e-5)


def test_the_default_codes_are_scikit_learns():
    model = DictionaryLearning(20, alpha=0.2, max_iter=3, split_sign=True).fit(X)
    theirs = sklearn.decomposition.SparseCoder(model.components_, split_sign=True)
    codes = model.transform(X[:50])
    assert_allclose(codes, theirs.transform(X[:50]), atol=1e-10)
    assert_allclose(
        model.inverse_transform(codes),
        (codes[:, :20] - codes[:, 20:]) @ model.components_,
    )


@settings(max_examples=25)
@given(
    st.integers(0, 1000),
    st.sampled_from([(0, 1), (0.3, 1), (0.6, 0.4), (1, 0)]),
    st.sampled_from([0, 0.5]),
    st.booleans(),
    st.sampled_from([0.05, 1, 20]),
)
def test_atoms_are_projected_as_cvxpy_would(seed, weights, variation, positive, scale):
    u, (l1, l2) = scale * np.random.default_rng(seed).normal(size=9), weights
    d = cp.Variable(9, nonneg=positive)
    size = l1 * cp.norm1(d) + l2 * cp.sum_squares(d) + variation * cp.tv(d)
    best = cp.Problem(cp.Minimize(cp.norm(d - u)), [size <= 1]).solve(cp.CLARABEL)
    d.value = Ball(l1, l2, positive, variation).projected(u[None])[0]
    assert size.value <= 1 + 1e-9
    assert np.linalg.norm(d.value - u) <= best + 1e-6


def test_atom_constraints_give_sparse_and_piecewise_constant_atoms():
    options = {"n_components": 5, "alpha": 0.1, "max_iter": 8}
    D = DictionaryLearning(atom_l1=2, **options).fit(X[:100]).components_
    assert_allclose((D**2 + 2 * np.abs(D)).sum(axis=1), 1)
    assert np.mean(D == 0) > 0.5
    D = DictionaryLearning(atom_variation=2, **options).fit(X[:100]).components_
    assert_allclose((D**2).sum(axis=1) + 2 * np.abs(np.diff(D)).sum(axis=1), 1)
    assert np.mean(np.diff(D) == 0) > 0.5


class Doubled(penalties.Penalty):
    def value(self, w):
        return 2 * np.abs(w).sum()

    def prox(self, w, step):
        return w - w.clip(-2 * step, 2 * step)


def norms(a, groups, weights=None, order=2):
    return sum(
        w * cp.norm(a[g], order)
        for g, w in zip(groups, weights or [1] * len(groups), strict=True)
    )


DESCENDANTS = [[0, 1, 2, 3, 4, 5], [1, 3, 4], [2, 5], [3], [4], [5]]
OVERLAPPING, WEIGHTS = [[0, 1, 2], [2, 3], [3, 4, 5]], [1, 2, 0.5]


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    ("penalty", "formula"),
    [
        (penalties.DAG(TREE), lambda a: norms(a, DESCENDANTS)),
        (
            penalties.Group(OVERLAPPING, WEIGHTS, "linf"),
            lambda a: norms(a, OVERLAPPING, WEIGHTS, "inf"),
        ),
        (
            penalties.SparseGroup([1, 0, 1, 2, 2, 0]),
            lambda a: (cp.norm1(a) + norms(a, [[1, 5], [0, 2], [3, 4]])) / 2,
        ),
        (penalties.ElasticNet(0.5), lambda a: cp.norm1(a) / 2 + cp.sum_squares(a) / 4),
        (penalties.TotalVariation(l1=0.5), lambda a: cp.tv(a) + cp.norm1(a) / 2),
        (Doubled(), lambda a: 2 * cp.norm1(a)),
    ],
)
def test_codes_under_any_penalty_equal_cvxpy(penalty, formula, positive):
    signals, mask = SMALL[:3], np.arange(24).reshape(3, 8) % 7 > 0
    model = DictionaryLearning(
        6, alpha=0.05, ridge=0.05, penalty=penalty, positive_code=positive, max_iter=1
    )
    D = model.fit(SMALL[:10]).components_
    for x, seen, code in zip(
        signals, mask, model.transform(signals, mask), strict=True
    ):
        a = cp.Variable(6, nonneg=positive)
        objective = cp.sum_squares((x - a @ D)[seen]) / 2 + 0.05 * (
            formula(a) + cp.sum_squares(a) / 2
        )
        best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
        a.value = code
        assert objective.value <= best + 1e-7


def test_a_dag_gives_a_hierarchical_dictionary():
    model = DictionaryLearning(6, alpha=0.2, penalty=penalties.DAG(TREE), max_iter=15)
    used = model.fit_transform(SMALL) != 0
    assert model.error_[-1] < 0.99 * model.error_[0]
    for parent, child in TREE:
        assert used[used[:, child], parent].all()
    assert 0 < used[:, 3:].mean() < used[:, 0].mean()


@pytest.mark.parametrize("batch_size", [None, 100])
def test_dead_atoms_are_replaced_unless_that_is_refused(batch_size):
    start = np.vstack([ATOMS[:17], np.zeros((3, 16))])
    model = DictionaryLearning(
        alpha=0.2, dict_init=start, max_iter=30, batch_size=batch_size
    )
    assert share_found(model.fit(X), ATOMS) == 1
    assert not model.set_params(replace_atoms=False).fit(X).components_[17:].any()


def test_a_stream_can_be_stopped_and_taken_up_by_another_model():
    options, parts = {"n_components": 20, "alpha": 0.2}, np.split(X, 15)
    first = DictionaryLearning(dict_init=ATOMS[::-1], **options)
    whole = DictionaryLearning(
        batch_size=100, dict_init=ATOMS[::-1], **options
    ).partial_fit(X)
    for part in parts[:7]:
        first.partial_fit(part)
    second = DictionaryLearning(
        dict_init=first.components_, statistics_init=first.statistics_, **options
    )
    for part in parts[7:]:
        second.partial_fit(part)
    assert second.statistics_[2] == 15
    assert_allclose(second.components_, whole.components_, atol=1e-10)


def test_the_statistics_are_the_weighted_sums():
    model = DictionaryLearning(
        alpha=0.2, dict_init=ATOMS, forgetting=2, replace_atoms=False
    )
    old = sparse_encode(X[:50], ATOMS, alpha=0.2)
    new = sparse_encode(X[50:80], model.partial_fit(X[:50]).components_, alpha=0.2)
    A, B, _ = model.partial_fit(X[50:80]).statistics_
    assert_allclose(A, old.T @ old / 4 + new.T @ new, atol=1e-10)
    assert_allclose(B, old.T @ X[:50] / 4 + new.T @ X[50:80], atol=1e-10)


def test_max_time_ends_an_endless_stream_and_the_callback_sees_each_update():
    seen = []
    model = DictionaryLearning(
        batch_size=10, max_iter=10**15, max_time=0.05, callback=seen.append
    )
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(SMALL)
    assert len(seen) == model.n_iter_
    assert_array_equal(seen[-1]["dictionary"], model.components_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "l2"}, "penalty"),
        ({"penalty": "l0", "positive_code": True}, "L0"),
        ({"penalty": penalties.L2(), "max_norm": 1}, "max_norm"),
        ({"penalty": penalties.Group([[0, 8]])}, "index 8, out of range for 8"),
        ({"atom_l2": 0}, "bound the atoms"),
        ({"dict_init": np.ones((3, 5))}, "dict_init must have shape"),
        ({"statistics_init": (0, 0, 0)}, "needs the dict_init"),
        ({"batch_size": 0}, "batch_size"),
        ({"callback": 3}, "callback must be callable"),
        ({"transform_alpha": -1, "max_iter": 1}, "transform_alpha must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        DictionaryLearning(**options).fit_transform(SMALL)
