"""Raw tables on which the models of a whole matrix once failed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

import ksparse as ks

B = load_breast_cancer().data
HOLES = np.random.default_rng(0).random(B.shape) < 0.1
GAPPY = np.where(HOLES, np.nan, B)
INDEFINITE = [[1, 0.9, 0.2], [0.9, 1, 0.9], [0.2, 0.9, 1]]


def test_pairwise_correlations_need_not_be_definite():
    model = ks.GraphicalLasso(0.2, covariance="precomputed").fit(INDEFINITE)
    assert model.objective_ == pytest.approx(1.62167, abs=1e-4)
    assert np.linalg.eigvalsh(model.precision_).min() > 0


def test_an_unbounded_likelihood_is_refused():
    with pytest.raises(ValueError, match="alpha"):
        ks.GraphicalLasso(0.01, covariance="precomputed").fit(INDEFINITE)


def test_standardized_columns_are_filled_in_well():
    model = ks.MatrixCompletion(standardize=True)
    filled = model.fit_transform(GAPPY)
    assert np.sqrt(np.mean(((filled - B) / B.std(axis=0))[HOLES] ** 2)) < 0.46
    assert_allclose(filled[~HOLES], B[~HOLES], rtol=0)
    by_cell = model.predict_entries(*np.nonzero(HOLES))
    assert (
        np.abs((by_cell - filled[HOLES]) / B.std(axis=0)[HOLES.nonzero()[1]]).max()
        < 0.1
    )


def test_drowned_columns_are_named_with_the_cure():
    frame = pd.DataFrame(GAPPY, columns=load_breast_cancer().feature_names.tolist())
    with pytest.warns(UserWarning, match="'mean radius'.*standardize=True"):
        ks.MatrixCompletion().fit(frame)


def test_a_constant_column_keeps_its_constant():
    table = np.c_[GAPPY[:, :5], np.where(HOLES[:, 5], np.nan, 0.1)]
    filled = ks.MatrixCompletion(1, standardize=True).fit_transform(table)
    assert (filled[:, 5] == 0.1).all()


def test_an_infinite_entry_is_traced_to_its_column():
    frame = pd.DataFrame({"age": [1, np.nan, 3], "ratio": [1, np.inf, np.nan]})
    with pytest.raises(ValueError, match="ratio"):
        ks.MatrixCompletion(1).fit(frame)


def test_a_component_for_each_raw_column_is_exact():
    nmf = ks.NMF()
    assert_allclose(nmf.fit_transform(B) @ nmf.components_, B, atol=1e-9)
    components = ks.SparsePCA().fit(B).components_
    assert np.count_nonzero(components, axis=1).max() == 1
