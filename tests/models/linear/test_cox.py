import numpy as np
import pandas as pd
import pytest
from glm_oracle import cox_terms, mean_loss, problem
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

from ksparse import CoxRegressor, CoxRegressorCV

X, Y = problem("efron", np.random.default_rng(0), 80, 5)
STRATA = np.array(["north", "south"])[np.arange(80) % 2]


@given(st.integers(0, 10**6))
def test_concordance_counts_every_comparable_pair(seed):
    rng = np.random.default_rng(seed)
    Z, y = problem("efron", rng, 30, 5)
    Z, weights, strata = (
        Z[rng.integers(12, size=30)],
        rng.random(30),
        rng.integers(2, size=30),
    )
    model = CoxRegressor().fit(X, Y)
    risks, (times, events) = Z @ model.coef_, y.T
    outlives = (times[:, None] < times) | (times[:, None] == times) & (events == 0)
    pairs = np.outer(weights * events, weights) * outlives * (strata[:, None] == strata)
    right = (np.sign((risks[:, None] - risks).round(12)) + 1) / 2
    model.predict = lambda *_: risks.round(12)  # Equal rows must tie exactly.
    assert_allclose(
        model.score(Z, y, weights, strata=strata), np.average(right, weights=pairs)
    )


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_survival_curves_sum_the_hazards_of_their_stratum(ties):
    weights, offset = 1.0 + np.arange(80) % 3, np.sin(np.arange(80))
    model = CoxRegressor(ties=ties).fit(X, Y, weights, offset=offset, strata=STRATA)
    hazards = np.exp(X @ model.coef_ + offset)
    factors, sets = cox_terms(Y, weights, ties == "efron", STRATA)
    when = np.where(sets > 0, Y[:, 0], np.inf).min(axis=1)
    where, times = STRATA[sets.argmax(axis=1)], np.array([-1, 1, 2.5, 9, 1e6])
    steps = (where == STRATA[:, None]) * factors / (sets @ hazards)
    expected = np.exp(-hazards[:, None] * (steps @ (when[:, None] <= times)))
    assert_allclose(
        model.predict_survival(X, times, offset=offset, strata=STRATA), expected
    )


def test_with_breslows_ties_a_weight_is_repeated_rows():
    counts, model = np.arange(80) % 3, CoxRegressor(ties="breslow", tol=1e-10)
    repeated = model.fit(X.repeat(counts, 0), Y.repeat(counts, 0)).coef_
    assert_allclose(model.fit(X, Y, counts).coef_, repeated, atol=1e-5)


def test_y_may_be_a_frame_or_a_structured_array():
    expected, events = CoxRegressor().fit(X, Y).coef_, Y[:, 1] > 0
    frame = pd.DataFrame({"days": Y[:, 0], "died": events})
    for y in frame, np.rec.fromarrays([events, Y[:, 0]]), frame.to_records(index=False):
        assert_allclose(CoxRegressor().fit(X, y).coef_, expected)


def test_columns_far_from_zero_do_not_overflow_the_curves():
    near, far = (
        CoxRegressor(tol=1e-10).fit(Z, Y).predict_survival(Z) for Z in (X, X + 1e5)
    )
    assert_allclose(near, far, atol=1e-5)


def test_a_search_scores_what_the_held_out_rows_add_to_the_likelihood():
    train, test = np.arange(60), np.arange(60, 80)
    search = CoxRegressorCV(alphas=[0.05], cv=[(train, test)], tol=1e-10).fit(X, Y)
    Z = X @ CoxRegressor(alpha=0.05, tol=1e-10).fit(X[train], Y[train]).coef_[:, None]
    both, alone = (
        n * mean_loss("efron", Y[:n], Z[:n], np.ones(n))[0] for n in (80, 60)
    )
    assert_allclose(search.scores_, [[(alone - both) / 20]], rtol=1e-5)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y * [1, 0], {}, "y has no events"),
        (Y, {"sample_weight": 1 - Y[:, 1]}, "y has no events"),
        (Y[:, ::-1], {}, "y must have two columns, the time and then 1"),
        (Y[:, 0], {}, "y must have two columns"),
        (Y * [np.nan, 1], {}, "y .*NaN"),
        (Y, {"offset": [1, 2]}, "offset must have one value for each of the 80"),
        (Y, {"strata": [1, 2]}, "strata must have a label for each"),
        (Y, {"strata": [None, "a"] * 40}, "strata must be"),
    ],
)
@pytest.mark.parametrize("kind", [CoxRegressor, CoxRegressorCV])
def test_bad_input_is_named(kind, y, options, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y, **options)


def test_curves_need_known_strata():
    model = CoxRegressor().fit(X, Y, strata=STRATA)
    with pytest.raises(ValueError, match="strata must be given"):
        model.predict_survival(X)
    with pytest.raises(ValueError, match="strata holds 'west'"):
        model.predict_survival(X[:1], strata=["west"])
