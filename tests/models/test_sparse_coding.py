import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from lasso_oracle import kkt_error, tied_design
from numpy.testing import assert_allclose, assert_array_equal
from support import needs_recent_sklearn

from ksparse import ConvergenceWarning, GreedyRegressor, sparse_encode

rng = np.random.default_rng(0)
X, D = rng.normal(size=(70, 20)), rng.normal(size=(45, 20))
D /= np.linalg.norm(D, axis=1, keepdims=True)
ALGORITHMS = ["lasso_lars", "lars", "omp", "forward", "threshold"]
OPTIONS = {"alpha": 0.3, "n_nonzero_coefs": 4}


@pytest.mark.parametrize(
    "algorithm", ["lasso_lars", "lasso_cd", "lars", "omp", "threshold"]
)
@needs_recent_sklearn
def test_codes_equal_scikit_learn(algorithm):
    expected = sklearn.decomposition.sparse_encode(X, D, algorithm=algorithm, **OPTIONS)
    assert_allclose(
        sparse_encode(X, D, algorithm=algorithm, **OPTIONS), expected, atol=1e-4
    )


@pytest.mark.parametrize("algorithm", ["omp", "forward"])
def test_an_atom_cost_stops_at_the_first_step_that_does_not_pay(algorithm):
    path = np.array(
        [0 * X @ D.T]
        + [
            sparse_encode(X, D, algorithm=algorithm, n_nonzero_coefs=s)
            for s in range(1, 21)
        ]
    )
    gains = -np.diff(((X - path @ D) ** 2).sum(axis=2) / 2, axis=0)
    sizes = (gains <= 0.8).argmax(axis=0)
    codes = sparse_encode(X, D, algorithm=algorithm, atom_cost=0.8)
    assert len(set(sizes)) > 3
    assert_allclose(codes, path[sizes, np.arange(len(X))], atol=1e-12)


def test_forward_codes_equal_one_fit_a_signal():
    expected = [GreedyRegressor(6, fit_intercept=False).fit(D.T, x).coef_ for x in X]
    assert_allclose(
        sparse_encode(X, D, algorithm="forward", n_nonzero_coefs=6),
        expected,
        atol=1e-12,
    )


@pytest.mark.parametrize("positive", [False, True])
def test_kkt_holds_for_tied_dictionaries(positive):
    for seed in range(100):
        generator = np.random.default_rng(seed)
        atoms, _ = tied_design(generator, 10, 30)
        signals = generator.integers(-2, 3, (20, len(atoms)))
        alphas = generator.choice([0, 0.5, 1], 20)
        codes = sparse_encode(
            signals, atoms.T, alpha=alphas, positive=positive, ridge=seed % 2
        )
        for x, code, alpha in zip(signals, codes, alphas, strict=True):
            assert kkt_error(atoms, x, code, alpha, seed % 2, positive=positive) < 1e-10


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_mask_is_the_same_as_removing_features(algorithm):
    mask = np.random.default_rng(1).random(X.shape) < 0.6
    mask[0] = False
    codes = sparse_encode(
        np.where(mask, X, np.nan), D, mask=mask, algorithm=algorithm, **OPTIONS
    )
    assert not codes[0].any()
    for x, seen, code in zip(X[1:], mask[1:], codes[1:], strict=True):
        assert_allclose(
            code,
            sparse_encode(x[None, seen], D[:, seen], algorithm=algorithm, **OPTIONS)[0],
            atol=1e-10,
        )


def test_constraints_are_met_for_each_signal():
    limits = np.linspace(0.5, 3, len(X))
    assert_allclose(np.abs(sparse_encode(X, D, max_norm=limits)).sum(axis=1), limits)
    assert_allclose(
        ((X - sparse_encode(X, D, max_residual=limits) @ D) ** 2).sum(axis=1), limits
    )
    greedy = sparse_encode(X, D, algorithm="forward", max_residual=limits)
    assert np.all(((X - greedy @ D) ** 2).sum(axis=1) <= limits)
    assert np.count_nonzero(greedy, axis=1).max() < 20


@pytest.mark.parametrize("algorithm", ["omp", "forward"])
@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1e100])
def test_a_sparse_signal_is_its_own_code_at_any_scale(algorithm, scale):
    signal = np.array([[3, 0, 2, 0]]) * scale
    for n_atoms in (2, 4):
        assert_array_equal(
            sparse_encode(
                signal, np.eye(4), algorithm=algorithm, n_nonzero_coefs=n_atoms
            ),
            signal,
        )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_layouts_threads_and_sparse_output_agree(algorithm):
    Z, atoms = (X * 10).astype(int), (D * 10).astype(int)
    options = {"algorithm": algorithm, "alpha": 50, "n_nonzero_coefs": 4}
    expected = sparse_encode(Z.astype(float), atoms.astype(float), n_jobs=1, **options)
    for signals in (Z, np.asfortranarray(Z), sp.csr_array(Z)):
        codes = sparse_encode(
            signals, np.asfortranarray(atoms), sparse_output=True, n_jobs=3, **options
        )
        assert codes.has_canonical_format
        assert_allclose(codes.toarray(), expected, atol=1e-12)
    assert (
        sparse_encode(Z.astype("f4"), atoms.astype("f4"), **options).dtype == np.float32
    )


def test_a_large_dictionary_needs_no_gram_matrix():
    atoms = np.random.default_rng(2).normal(size=(100_000, 20))
    for x, code in zip(X, sparse_encode(X[:2], atoms, alpha=1), strict=False):
        assert kkt_error(atoms.T, x, code, 1) < 1e-10


def test_sparse_thresholded_codes_are_never_all_dense():
    generator = np.random.default_rng(3)
    signals, atoms = generator.normal(size=(2, 4000, 3))
    alphas, mask = generator.uniform(8, 9, 4000), generator.random((4000, 3)) < 0.9
    options = {"algorithm": "threshold", "sparse_output": True}
    tracemalloc.start()
    codes = sparse_encode(signals, atoms, alpha=alphas, mask=mask, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 3
    c, levels = (signals * mask)[-500:] @ atoms.T, alphas[-500:, None]
    assert codes[-500:].nnz
    assert_allclose(codes[-500:].toarray(), c - c.clip(-levels, levels), atol=1e-12)


def test_running_out_of_knots_warns():
    with pytest.warns(ConvergenceWarning, match="70 signals"):
        sparse_encode(X, D, alpha=0.01, max_iter=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:0]}, "no samples"),
        ({"X": X * np.nan, "mask": X > 0}, "X contains NaN"),
        ({"dictionary": D + np.inf}, "dictionary contains infinity"),
        ({"dictionary": D[:, 1:]}, "20 features but dictionary has 19"),
        ({"X": X * 1e200}, "too large"),
        (
            {"X": X * 1e300, "dictionary": D * 1e100, "algorithm": "threshold"},
            "too large",
        ),
        ({"mask": X}, "mask must hold"),
        ({"alpha": -1}, "alpha must not be negative"),
        ({"algorithm": "omp", "positive": True}, "positive is not supported"),
        ({"algorithm": "omp", "max_norm": 1}, "max_norm needs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sparse_encode(**{"X": X, "dictionary": D} | arguments)
