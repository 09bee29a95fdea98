from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ksparse.kernels import Mismatch, Spectrum, Subsequence

LETTERS = "a\0é😀"
texts = st.lists(st.text(LETTERS, max_size=9), min_size=2, max_size=4)


def assert_features(kernel, X, features):
    K = np.array(
        [[sum(a[u] * b[u] for u in a) for b in features] for a in features], float
    )
    assert_allclose(kernel(X), K)
    assert_allclose(kernel(X[:1], X), K[:1])
    assert_allclose(kernel.diag(X), K.diagonal())
    norms = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    assert_allclose(kernel.normalized()(X), K / np.outer(norms, norms))


def substrings(text, k):
    return [text[i : i + k] for i in range(len(text) - k + 1)]


def subsequences(text, k, decay):
    weights = Counter()
    for at in combinations(range(len(text)), k):
        weights[tuple(text[i] for i in at)] += decay ** (at[-1] - at[0] + 1)
    return weights


def random_strings(n, letters, lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [
        "".join(rng.choice(list(letters), rng.integers(*lengths))) for _ in range(n)
    ]


@given(texts, st.integers(1, 5))
def test_spectrum_equals_enumeration(X, k):
    assert_features(Spectrum(k), X, [Counter(substrings(s, k)) for s in X])


def test_long_words_over_many_letters_do_not_collide():
    (text,) = random_strings(1, [*map(chr, range(0x4E00, 0x4F00))], (3000, 3001))
    X = [text, "x" + text[1:], text[:1500] + "\ud800" + text[1501:]]
    assert_features(Spectrum(40), X, [Counter(substrings(s, 40)) for s in X])


class PairwiseMismatch(Mismatch):
    def _spectra(self, text):
        return None


@given(
    texts,
    st.integers(1, 4),
    st.integers(0, 3),
    st.sampled_from([Mismatch, PairwiseMismatch]),
)
def test_mismatch_equals_enumeration(X, k, m, kind):
    m, words = min(m, k), list(product(LETTERS, repeat=k))
    features = [
        Counter(
            w
            for u in substrings(s, k)
            for w in words
            if sum(map(str.__ne__, u, w)) <= m
        )
        for s in X
    ]
    assert_features(kind(k, m, alphabet_size=4), X, features)


def test_mismatch_keeps_the_training_alphabet():
    kernel = Mismatch(2, 1).fit(["ab", "bc", "xyz"], [1, 1, 0])
    assert kernel.alphabet_size == 3
    assert_array_equal(kernel(["ab"], ["ab", "aq", "qq"]), [[5, 3, 2]])


class PairwiseSubsequence(Subsequence):
    def _features(self, text):
        return None


@given(
    texts,
    st.integers(1, 4),
    st.sampled_from([0.01, 0.6, 1]),
    st.sampled_from([Subsequence, PairwiseSubsequence]),
)
def test_subsequence_equals_enumeration(X, k, decay, kind):
    assert_features(kind(k, decay), X, [subsequences(s, k, decay) for s in X])


def test_the_published_example():
    assert_allclose(
        Subsequence(2, 0.5).normalized()(["car"], ["cat"]), 1 / (2 + 0.5**2)
    )


def test_both_methods_agree_on_many_strings_of_many_lengths():
    X = random_strings(70, "ACGT", (0, 120))
    assert_allclose(Subsequence(4)(X), PairwiseSubsequence(4)(X))
    assert_array_equal(Mismatch(6, 2)(X), PairwiseMismatch(6, 2)(X))


def test_a_tiny_decay_does_not_underflow_once_normalised():
    X = random_strings(3, "ab", (60, 61))
    assert_allclose(Subsequence(50, 1e-9).normalized()(X), np.eye(3), atol=1e-12)


@pytest.mark.parametrize("kernel", [Spectrum(2), Mismatch(3), Subsequence(2)], ids=repr)
def test_any_sequences_of_tokens_are_strings(kernel):
    X = ["abcab", "", "cabbc"]
    for other in (
        np.array(X),
        pd.Series(X),
        [s.encode() for s in X],
        [[c * 3 for c in s] for s in X],
        [np.array([ord(c) << 40 for c in s]) for s in X],
        [X[0], [], tuple(X[2])],
    ):
        assert_array_equal(kernel(other), kernel(X))


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (Spectrum(), "abc", "A must be a list of strings"),
        (Spectrum(), pd.DataFrame({"text": ["a"]}), "A must be a list of strings"),
        (Spectrum(), pd.Series(["a", None]), r"A\[1\] must be a string"),
        (Spectrum(), [[0.5]], r"A\[0\] must hold strings or integers"),
        (Spectrum(0), ["a"], "k must be"),
        (Mismatch(2, 3), ["a"], "m must be at most 2"),
        (Subsequence(decay=2), ["a"], "decay must be"),
        (Subsequence("3"), ["a"], "k must be"),
        (Subsequence(270, 1), ["a" * 540], "overflows"),
    ],
)
def test_bad_input_is_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        kernel(X)
