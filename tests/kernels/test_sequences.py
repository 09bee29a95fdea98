from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse import SVC, SVCCV, SVR
from ksparse.kernels import GappedKmer, Mismatch, Spectrum, WeightedDegree, gapped


def random_dna(n, low, high, seed=0, letters="ACGT"):
    rng = np.random.default_rng(seed)
    return [
        "".join(rng.choice(list(letters), rng.integers(low, high + 1)))
        for _ in range(n)
    ]


def other_strand(s):
    return s.translate(str.maketrans("ACGTN", "TGCAN"))[::-1]


def gapped_words(s, length, k):
    return Counter(
        "".join(s[i + j] if j in kept else "." for j in range(length))
        for i in range(len(s) - length + 1)
        for kept in combinations(range(length), k)
    )


def gapped_gram(X, length, k, both):
    own = [gapped_words(s, length, k) for s in X]
    others = [gapped_words(other_strand(s) * both, length, k) for s in X]
    return np.array(
        [
            [
                sum(a[u] * (b[u] + c[u]) for u in a)
                for b, c in zip(own, others, strict=True)
            ]
            for a in own
        ]
    )


def degree_value(s, t, degree, shifts):
    return sum(
        2
        * (degree - k + 1)
        / (degree * (degree + 1))
        / (1 if i == j else 2 * (abs(i - j) + 1))
        for k in range(1, degree + 1)
        for i in range(len(s) - k + 1)
        for j in range(len(s) - k + 1)
        if abs(i - j) <= shifts and s[i : i + k] == t[j : j + k]
    )


def assert_gram(kernel, X, K):
    assert_allclose(kernel(X), K)
    assert_allclose(kernel(X[:1], X), K[:1])
    assert_allclose(kernel(X, X[-1:]), K[:, -1:])
    assert_allclose(kernel.diag(X), K.diagonal())
    fitted = kernel.fit(X[:2])
    assert_allclose((fitted.features(X) @ fitted.features(X[:2]).T).toarray(), K[:, :2])


@pytest.mark.parametrize("by_map", [False, True])
@given(
    st.lists(st.text("ACGTN", max_size=10), min_size=2, max_size=6),
    st.integers(1, 4),
    st.integers(0, 2),
    st.booleans(),
)
def test_gapped_words_equal_enumeration(by_map, X, k, n_gaps, both):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gapped, "map_pays", lambda *_: by_map)
        assert_gram(
            GappedKmer(k + n_gaps, k, both), X, gapped_gram(X, k + n_gaps, k, both)
        )


@pytest.mark.parametrize(
    ("length", "k", "letters", "longest"),
    [
        (10, 6, "ACGT", 20),
        (23, 16, "AAAAC", 50),
        (2, 2, "AC", 9),
        (13, 6, "AC", 40),
        (20, 2, "AAAC", 40),
        (100, 60, "AAAC", 130),
        (12, 5, "A", 600),
        (3, 2, [*map(chr, range(300, 900))], 90),
    ],
)
def test_gapped_words_on_strips_of_uneven_strings(
    length, k, letters, longest, monkeypatch
):
    monkeypatch.setattr(gapped, "map_pays", lambda *_: False)
    X = random_dna(
        300 if longest < 30 else 30 if longest < 100 else 8, 0, longest, letters=letters
    ) + [letters[0] * longest]
    windows = [
        np.array(
            [list(s[i : i + length]) for i in range(len(s) - length + 1)], "U1"
        ).reshape(-1, length)
        for s in X
    ]
    weights = np.array([comb(agree, k) for agree in range(length + 1)], float)
    K = np.array(
        [
            [weights[(a[:, None] == b).sum(axis=2)].sum() for b in windows]
            for a in windows
        ]
    )
    assert_allclose(GappedKmer(length, k)(X), K, rtol=1e-13)
    assert_allclose(GappedKmer(length, k)(X, X[-2:]), K[:, -2:], rtol=1e-13)


def test_counts_of_windows_do_not_wrap_on_long_repeats(monkeypatch):
    monkeypatch.setattr(gapped, "map_pays", lambda *_: False)
    X = ["A" * 600] * 12
    assert_array_equal(GappedKmer(20, 13)(X[:1], X), [[581**2 * comb(20, 13)] * 12])


def test_both_strands_are_one_sample():
    X, kernel = random_dna(9, 20, 30), GappedKmer(6, 4, reverse_complement=True)
    assert_array_equal(kernel(X, [*map(other_strand, X)]), kernel(X))


def test_gapped_features_are_named_by_their_words():
    (s,) = random_dna(1, 30, 30)
    F = GappedKmer(5, 3).features([s])
    assert dict(zip(F.feature_names, F.toarray()[0], strict=True)) == gapped_words(
        s, 5, 3
    )


@given(st.data(), st.integers(0, 9), st.integers(1, 6), st.integers(0, 10))
def test_weighted_degree_equals_enumeration(data, length, degree, shifts):
    X = data.draw(
        st.lists(
            st.text("AC😀", min_size=length, max_size=length), min_size=2, max_size=4
        )
    )
    K = np.array([[degree_value(s, t, degree, shifts) for t in X] for s in X], float)
    assert_gram(WeightedDegree(degree, shifts=shifts), X, K)


def test_weighted_degree_on_many_strings_and_on_long_runs():
    X = random_dna(70, 12, 12)
    assert_allclose(
        WeightedDegree(3, shifts=2)(X),
        [[degree_value(s, t, 3, 2) for t in X] for s in X],
    )
    n, k = 20_000, np.arange(1, 1001)
    assert_allclose(
        WeightedDegree(1000)(["A" * n]), (1001 - k) @ (n - k + 1) / comb(1001, 2)
    )
    assert list(WeightedDegree(2).features(["GT"]).feature_names) == [
        "G@0",
        "T@1",
        "GT@0",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: WeightedDegree()(["AC", "ACG", "ACT"]),
            r"A\[0\] has 2 letters and A\[1\] has 3",
        ),
        (
            lambda: (
                SVC(kernel=WeightedDegree()).fit(["AC", "GT"], [0, 1]).predict(["A"])
            ),
            "item 0 has 1 letters.* have 2",
        ),
        (
            lambda: WeightedDegree().fit(["AC"]).features(["ACG"]),
            "item 0 has 3 letters",
        ),
        (lambda: WeightedDegree(0)(["A"]), "degree"),
        (lambda: WeightedDegree(shifts=-1)(["A"]), "shifts"),
        (lambda: GappedKmer(3, 4)(["A"]), "k must"),
        (lambda: GappedKmer(3, 2, "no")(["A"]), "reverse_complement"),
        (
            lambda: GappedKmer(3, 2, True)(["ACG", "ACGU"]),
            r"A\[1\] has 'U' at position 3",
        ),
        (lambda: GappedKmer(3, 2, True)([[1, 2]]), "list of tokens"),
        (lambda: GappedKmer(40, 20).features(["A"]), "too many to list"),
        (
            lambda: SVC().fit([[0], [1]], [0, 1]).contributions([[0]]),
            "kernel on sequences",
        ),
        (
            lambda: (
                SVC(kernel=Mismatch(2))
                .fit(["ACA", "GTG"], [0, 1])
                .contributions(["AC"])
            ),
            "not Mismatch",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


POSITIONAL = [
    Spectrum(3),
    GappedKmer(5, 3, reverse_complement=True).normalized(),
    WeightedDegree(4, shifts=2),
    2 * WeightedDegree(2).normalized() + GappedKmer(4, 2),
]


@pytest.mark.parametrize("kernel", POSITIONAL, ids=repr)
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [(2, {}), (4, {}), (3, {"multi_class": "ovr"}), (3, {"rank": 20})],
)
def test_contributions_sum_to_the_decision_values(kernel, n_classes, options):
    X, new = random_dna(40, 15, 15), random_dna(12, 15, 15, 1, "ACGTN")
    shape = "ovr" if "multi_class" in options else "ovo"
    model = SVC(kernel=kernel, decision_function_shape=shape, **options).fit(
        X, np.arange(40) % n_classes
    )
    assert_allclose(
        model.contributions(new).sum(axis=1) + model.intercept_,
        model.decision_function(new),
        atol=1e-9,
    )


def test_a_words_term_is_divided_equally_among_its_letters():
    X, new = random_dna(20, 6, 12), random_dna(5, 2, 12, 1)
    model = SVR(kernel=GappedKmer(4, 2, True)).fit(X, np.arange(20.0))
    weights, expected = Counter(), np.zeros((5, max(map(len, new))))
    for s, factor in zip(model.support_vectors_, model.dual_coef_[0], strict=True):
        for word, n in (
            gapped_words(s, 4, 2) + gapped_words(other_strand(s), 4, 2)
        ).items():
            weights[word] += factor * n
    for s, row in zip(new, expected, strict=True):
        for i in range(len(s) - 3):
            for word in gapped_words(s[i : i + 4], 4, 2):
                row[[i + j for j in range(4) if word[j] != "."]] += weights[word] / 2
    assert_allclose(model.contributions(new), expected, atol=1e-12)


def test_contributions_point_at_a_planted_site():
    X = [
        s[:20] + "GATTACA" + s[27:] if i % 2 else s
        for i, s in enumerate(random_dna(300, 50, 50))
    ]
    model = SVCCV(kernel=WeightedDegree().normalized()).fit(X, np.arange(300) % 2)
    assert set(model.contributions(X[1::2]).mean(axis=0).argsort()[-7:]) == set(
        range(20, 27)
    )


def test_a_gapped_kernel_reaches_the_published_auc(public_data):
    from ksparse import io, metrics

    (X, y), (new, truth) = (
        io.load_fasta(public_data / f"dna/CTCF.{part}.fasta")
        for part in ("train", "test")
    )
    scores = SVC(kernel=GappedKmer(13, 6).normalized()).fit(X, y).decision_function(new)
    assert (
        metrics.auc(*metrics.roc_curve(np.array(truth, int), scores)[:2])
        > 0.9696 - 0.003
    )
