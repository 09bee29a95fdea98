"""What every estimator must survive."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from estimators import CLASSES, fit, fitted, make, output, table
from numpy.testing import assert_allclose, assert_array_equal

import ksparse

pytestmark = [
    pytest.mark.parametrize("name", CLASSES),
    pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning"),
]
X = table()


@cache
def expected(name):
    return output(fitted(name), X)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "layout",
    [
        read_only,
        np.asfortranarray,
        lambda X: X.repeat(2, 1)[:, ::2],
        sp.csr_array,
        sp.coo_matrix,
    ],
    ids=["read-only", "fortran", "strided", "csr", "coo"],
)
def test_the_layout_changes_nothing(name, layout):
    given = layout(X)
    # There a stored zero is observed.
    if sp.issparse(given) and name == "MatrixCompletion":
        given = sp.coo_matrix((X.ravel(), np.divmod(np.arange(X.size), 4))).asformat(
            given.format
        )
    if sp.issparse(given) and "dense_only" in make(name)._all_traits():
        with pytest.raises(ValueError, match="sparse"):
            fitted(name, given)
        return
    # SGD moves the intercept at a rate that follows the data's density.
    assert_allclose(output(fitted(name, given), given), expected(name), atol=2e-2)
    assert_array_equal(sp.coo_matrix(given).toarray(), X)


@pytest.mark.parametrize(
    "odd",
    [X[:1], 0 * X, 0 * X + 3, X * 1e100, X * 1e300, X * 1e-100, X * 1e-300],
    ids=["one row", "zero", "constant", "huge", "overflowing", "tiny", "underflowing"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_odd_data_gives_finite_results_or_a_clear_error(name, odd):
    model = make(name)
    if "max_time" in model.get_params():
        model.set_params(max_time=0.3)
    try:
        result = output(fit(model, odd), odd)
    except ValueError as error:
        assert type(error) is not np.linalg.LinAlgError
        assert any(
            word in str(error) for word in ("sample", "class", "scale", "X", "kernel")
        ), error
    else:
        assert np.isfinite(result).all()


def test_a_failed_refit_names_its_cause_and_leaves_the_model_whole(name):
    model = fitted(name)
    bad = [(X[:0], "no samples"), (np.where(X > 0.9, np.inf, X), "X contains infinity")]
    bad += [(np.where(X > 0.9, np.nan, X), "X contains NaN")] * (
        not {"allow_nan", "reads_tables"} & model._all_traits()
    )
    for given, message in bad:
        with pytest.raises(ValueError, match=message):
            fit(model, given[:, :3])
        assert_array_equal(output(model, X), expected(name))


def test_stored_copies_give_identical_outputs(name, tmp_path):
    ksparse.io.save(model := fitted(name), tmp_path / "model")
    for twin in (
        ksparse.io.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(output(twin, X), expected(name))


def test_fits_from_several_threads_equal_a_lone_one(name):
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda _: output(fit(make(name), X), X), range(2)):
            assert_allclose(result, expected(name), atol=1e-12)
