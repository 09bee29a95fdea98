import numpy as np
import pytest

import ksparse
from ksparse.models.common.grids import build_grid


@pytest.mark.parametrize(
    "pair", [(0, 1), ([0], [1], [2]), ([[0, 1]], [2]), ([0], [99]), ([0], []), 3]
)
def test_a_malformed_fold_is_named(small, pair):
    with pytest.raises(ValueError, match="cv must give pairs"):
        ksparse.KernelRidgeCV(cv=[pair]).fit(small.X, small.t)


@pytest.mark.parametrize(
    "values", [[], [[1, 2]], [1, [2, 3]], [1, 0], [np.nan], "a", None]
)
def test_a_bad_grid_is_named(values):
    with pytest.raises(ValueError, match="alphas must be"):
        build_grid("alphas", values, above=0)


@pytest.mark.parametrize("values", [(2, 0.5), np.array([2, 0.5], np.float32)])
def test_a_grid_keeps_its_order(values):
    assert build_grid("alphas", values, above=0).tolist() == [2, 0.5]


def test_an_empty_scoring_name_is_refused(small):
    with pytest.raises(ValueError, match="scoring"):
        ksparse.LogisticRegressionCV(Cs=2, scoring="").fit(small.X, small.y)
