import pickle
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import ksparse
from ksparse import kernels as k
from ksparse.kernels.numbering import UNKNOWN, Numbered, Numbering

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(30, 5)) * (RNG.random((30, 5)) < 0.6)
TEXTS = ["".join(RNG.choice(list("abc"), RNG.integers(12))) for _ in range(30)]
SENTENCES = [
    RNG.choice(["to", "be", "or", "not"], 6).tolist() + [i % 3] for i in range(30)
]
ALIGNED = ["".join(RNG.choice(list("ACGT"), 9)) for _ in range(30)]
SETS = [
    np.c_[RNG.random((n, 2)), RNG.integers(2, size=n)] for n in RNG.integers(9, size=30)
]
GRAPHS = [
    k.Graph(
        RNG.random((n, n)) * (RNG.random((n, n)) < 0.4),
        RNG.integers(3, size=n),
        RNG.random(n),
    )
    for n in RNG.integers(7, size=30)
]
PLAIN = [k.Graph(g.adjacency > 0, g.labels) for g in GRAPHS]

CASES = [
    (k.Linear(), ROWS),
    (k.Polynomial(0), ROWS),
    (k.Polynomial(3), sp.csr_matrix(ROWS)),
    (k.Polynomial(4, 0.3, 2).normalized(), ROWS),
    (k.Linear().on([3, 1]) * k.Polynomial(2, coef0=1) + k.Linear() / 3, ROWS),
    (k.Spectrum(3).normalized(), TEXTS),
    (k.Spectrum(40), [s * 30 for s in TEXTS]),
    (k.Spectrum(2), SENTENCES),
    (k.Spectrum(1) * k.Spectrum(2) + 2 * k.Subsequence(3).normalized(), TEXTS),
    (k.Subsequence(2), SENTENCES),
    (k.Mismatch(4, 2).normalized(), TEXTS),
    (k.Mismatch(3, 1, alphabet_size=5), TEXTS),
    (k.GappedKmer(4, 2), SENTENCES),
    (k.GappedKmer(4, 2, True) + k.WeightedDegree(3, shifts=1), ALIGNED),
    (k.PyramidMatch(4, shifts=2, random_state=0).normalized(), SETS),
    (k.SpatialPyramid(), SETS),
    (k.Walk(3).normalized(), GRAPHS),
    (k.Walk(2, 0.3), GRAPHS),
    (k.WeisfeilerLehman(2, True).normalized() + k.ShortestPath(), PLAIN),
]


@pytest.mark.parametrize(
    ("kernel", "X"),
    CASES,
    ids=lambda each: repr(each)[:60] if isinstance(each, k.Kernel) else "",
)
def test_products_of_features_are_the_kernel(kernel, X):
    F = kernel.features(X)
    assert type(F) is sp.csr_matrix and F.dtype == float and F.has_canonical_format
    assert_allclose((F @ F.T).toarray(), kernel(X), atol=1e-12)
    assert len(F.feature_names) == F.shape[1] and all(
        type(name) is str for name in F.feature_names
    )
    fitted = kernel.fit(X[:10])
    new, known = fitted.features(X[10:]), fitted.features(X[:10])
    assert_allclose((new @ known.T).toarray(), fitted(X[10:], X[:10]), atol=1e-12)
    assert list(new.feature_names) == list(known.feature_names)
    assert (fitted.features(X[12:13]) != new[2]).nnz == 0
    assert (pickle.loads(pickle.dumps(fitted)).features(X[10:]) != new).nnz == 0


def test_columns_do_not_depend_on_the_order_of_the_samples():
    for kernel, X in (k.Spectrum(2), SENTENCES), (k.WeisfeilerLehman(2), GRAPHS):
        assert (kernel.features(X[::-1])[::-1] != kernel.features(X)).nnz == 0


def test_monomials_are_named():
    F = k.Polynomial(2, 1, 1).on([2, 0]).features([[3.0, 0, 5]])
    named = dict(zip(F.feature_names, F.toarray()[0] ** 2, strict=True))
    assert named == pytest.approx(
        {"1": 1, "x2": 50, "x0": 18, "x2^2": 625, "x2 x0": 450, "x0^2": 81}
    )


def test_a_mismatch_column_counts_the_words_near_its_name():
    F = k.Mismatch(3, 1).fit(TEXTS).features(["abzca"])
    for word, value in zip(F.feature_names, F.toarray()[0], strict=True):
        assert value == sum(
            sum(map(str.__ne__, word, own)) <= 1 for own in ("abz", "bzc", "zca")
        )
    assert list(F.feature_names) == [*map("".join, product("abc", repeat=3))]


def test_names_are_indexed_like_an_array_and_pickle_as_a_list():
    F = k.Spectrum(2).features([["to", "be", "or", 2]])
    names = F.feature_names
    assert names[-1] == "to be" and names[1:] == names[[1, 2]] == names[
        np.array([False, True, True])
    ] == ["or 2", "to be"]
    assert (
        names[np.arange(0)] == []
        and repr(names) == "<3 feature names: be or, or 2, to be>"
    )
    assert pickle.loads(pickle.dumps(F)).feature_names == list(names)


def test_a_fitted_kernel_follows_new_arguments_and_weights():
    fitted = k.Spectrum(1).fit(["ab", "cd"], [1, 0])
    assert list(fitted.features(["c"]).feature_names) == ["a", "b"]
    assert list(fitted.set_params(k=2).features(["c"]).feature_names) == ["ab"]
    assert ksparse.SVC(kernel=fitted).fit(["ab", "cd"], [0, 1]).kernel_._samples is None


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (k.Gaussian() + k.Linear(), ROWS),
        (k.Polynomial(coef0=-1), ROWS),
        (k.Polynomial(4), sp.csr_matrix((1, 10_000))),
        (k.Mismatch(alphabet_size=2), TEXTS),
        (k.PyramidMatch(weighted=True), SETS),
        (k.Walk(None, 0.01), GRAPHS),
        (k.Walk(node_kernel=k.Gaussian()), GRAPHS),
        (k.TreeWalk(), GRAPHS),
    ],
)
def test_a_kernel_without_a_map_says_so(kernel, X):
    with pytest.raises(ValueError, match="feature map"):
        kernel.features(X)


@pytest.mark.parametrize(
    "kernel", [k.Mismatch(30, 10), k.Subsequence(40), k.GappedKmer(19, 9)]
)
def test_a_huge_map_is_refused_at_once(kernel):
    with pytest.raises(MemoryError, match="feature map needs"):
        kernel.fit(X := ["ACGT" * 1000] * 1000).features(X)


@pytest.mark.parametrize(
    "kind",
    [ksparse.SVC, ksparse.SVR, ksparse.KernelRidge, ksparse.KernelLogisticRegression],
)
@pytest.mark.parametrize(
    ("kernel", "X"),
    [(k.Spectrum(2).normalized(), TEXTS), CASES[-1]],
    ids=["strings", "graphs"],
)
def test_models_predict_from_features_what_the_kernel_gives(
    kind, kernel, X, monkeypatch
):
    y = np.arange(18) % 3
    model = kind(kernel=kernel, tol=1e-9).fit(X[:18], y)
    twin = kind(kernel="precomputed", tol=1e-9).fit(kernel(X[:18]), y)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    expected = getattr(twin, method)(kernel(X[18:], X[:18]))
    monkeypatch.setattr(kind, "_gram_with", None)
    assert_allclose(getattr(model, method)(X[18:]), expected, atol=1e-5)
    assert_allclose(getattr(model, method)(X[20:21]), expected[2:3], atol=1e-5)


runs = st.lists(
    st.lists(st.sampled_from([0, 1, 2**31 - 2]), max_size=20), min_size=1, max_size=8
)


@given(runs, runs)
def test_runs_share_a_number_only_if_they_are_equal(known, new):
    def numbered(some, numbering):
        items = Numbered(
            np.array([item for run in some for item in run], np.intp), 2**31 - 1, int
        )
        return numbering.tuples(
            numbering.run_columns(items, np.cumsum([0, *map(len, some)]))
        )

    first = numbered(known, learning := Numbering())
    assert [list(sum(first.decode(code), ())) for code in first.codes] == known
    assert first.size == len(set(map(tuple, known)))
    expected = [
        first.codes[known.index(run)] if run in known else UNKNOWN
        for run in new + known
    ]
    assert numbered(new + known, Numbering(learning.record)).codes.tolist() == expected
