from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from lasso_oracle import correlated
from numpy.testing import assert_allclose

from ksparse import LassoLars
from ksparse.metrics import irrepresentable_condition


def test_it_predicts_whether_a_noiseless_lasso_finds_the_signs():
    outcomes = set()
    for seed in range(40):
        X = correlated(25, 12, seed, correlation=0.6)[0]
        w = np.r_[1, 0, 1, 0, -1, np.zeros(7)]
        found = LassoLars(1e-6, fit_intercept=False).fit(X, X @ w).coef_
        holds = irrepresentable_condition(X, w != 0, [1, 1, -1]) < 1
        assert holds == np.array_equal(np.sign(found), w)
        outcomes.add(holds)
    assert outcomes == {False, True}


def test_without_signs_it_is_the_worst_case(small):
    worst = max(
        irrepresentable_condition(small.X, [2, 0], s)
        for s in product([-1, 1], repeat=2)
    )
    assert_allclose(irrepresentable_condition(sp.csr_array(small.X), [0, 2]), worst)


@pytest.mark.parametrize(
    ("support", "message"),
    [([0, 0], "repeated"), ([4], "from 0 to 3"), ([0.5], "mask or a list")],
)
def test_a_bad_support_is_named(small, support, message):
    with pytest.raises(ValueError, match=message):
        irrepresentable_condition(small.X, support)
