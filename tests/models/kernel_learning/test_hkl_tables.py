"""Hierarchical kernel learning on raw tables, and what it says of its fit."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from raw_frames import raw_frame
from sklearn.datasets import make_friedman1

import ksparse
from ksparse import (
    HKLClassifier,
    HKLClassifierCV,
    HKLRegressor,
    HKLRegressorCV,
    kernels,
)

(X, T), (NEW, NEW_T) = raw_frame(800), raw_frame(500, 1)
Y = T + np.random.default_rng(5).normal(size=800) / 5


def test_the_default_search_reads_a_raw_table():
    model = HKLRegressorCV(one_standard_error=True).fit(X, Y)
    assert model.basis_ in ("local", "local-fine")
    assert model.score(NEW, NEW_T) > 0.98
    sets = [effect["variables"] for effect in model.effects_]
    assert set(sets[:3]) == {("age",), ("colour",), ("colour", "size")}
    assert set().union(*sets) == {"age", "colour", "size"}
    unseen = model.contributions(NEW.assign(colour="pink"))
    assert_allclose(unseen[:, sets.index(("colour",))], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "data", "y", "output"),
    [
        (HKLRegressor("local"), X, Y, "predict"),
        (HKLRegressor("gauss-hermite"), X[["noise", "same"]], X.noise**2, "predict"),
        (
            HKLRegressor([kernels.Linear(), kernels.Gaussian()]),
            X[["noise"]],
            X.noise**2,
            "predict",
        ),
        (HKLClassifier("local"), X, Y > 1, "decision_function"),
        (
            HKLClassifier("local", loss="softmax"),
            X,
            np.digitize(Y, [1, 2]),
            "decision_function",
        ),
    ],
)
def test_contributions_sum_to_the_prediction_and_have_the_stated_shares(
    model, data, y, output
):
    parts = model.fit(data, y).contributions(data)
    assert_allclose(parts.sum(axis=1), getattr(model, output)(data), atol=1e-10)
    assert_allclose(parts[:, :-1].mean(axis=0), 0, atol=1e-10)
    variances = parts.var(axis=0).reshape(len(model.effects_), -1).sum(axis=1)
    assert_allclose(
        [e["share"] for e in model.effects_], variances / variances.sum(), atol=1e-9
    )
    sets = [effect["variables"] for effect in model.effects_]
    assert len(set(sets)) == len(sets)
    assert sets[-1] == ()


def test_an_additive_model_has_no_products():
    model = HKLRegressorCV(max_order=1).fit(X, Y)
    assert max(len(term["variables"]) for term in model.terms_) == 1


@pytest.mark.parametrize(("n", "noise"), [(300, 1), (500, 0), (2000, 1)])
def test_one_standard_error_finds_friedmans_five_variables(n, noise):
    model = HKLRegressorCV(one_standard_error=True).fit(
        *make_friedman1(n, noise=noise, random_state=1)
    )
    assert set().union(*(effect["variables"] for effect in model.effects_)) == set(
        range(5)
    )


def test_rare_flags_do_not_fill_the_model():
    g = np.random.default_rng(0)
    Z, F = g.normal(size=(500, 5)), np.zeros((500, 6))
    z = Z[:, 0] * Z[:, 1] + np.sin(2 * Z[:, 2]) + Z[:, 3] + 0.3 * g.normal(size=500)
    F[::100] = 1
    plain, flagged = (len(HKLRegressorCV().fit(A, z).terms_) for A in (Z, np.c_[Z, F]))
    assert flagged <= 1.2 * plain < 60


def test_log_normal_columns():
    g = np.random.default_rng(0)
    G = 1.5 * g.normal(size=(3000, 5))
    z = G[:, 0] + G[:, 1] * G[:, 2] / 2 + 0.3 * g.normal(size=3000)
    assert (
        HKLRegressorCV()
        .fit(np.exp(G[:1000]), z[:1000])
        .score(np.exp(G[1000:]), z[1000:])
        > 0.95
    )


@pytest.mark.parametrize("size", [100, 1e6])
def test_hubers_loss_ignores_gross_outliers(size):
    Z, y = make_friedman1(1000, noise=1, random_state=0)
    y[::100] += size
    assert (
        HKLRegressorCV(loss="huber").fit(Z, y).score(*make_friedman1(random_state=1))
        > 0.99
    )


def test_poisson_predicts_the_mean():
    model = HKLRegressorCV(loss="poisson").fit(
        X, np.random.default_rng(0).poisson(np.exp(T))
    )
    assert model.score(NEW, np.exp(NEW_T)) > 0.9
    assert_allclose(np.exp(model.contributions(NEW).sum(axis=1)), model.predict(NEW))
    assert model.loss_path_.shape == (26, 3)


def test_sorted_rows_and_a_class_of_one():
    order = np.argsort(Y)
    labels = np.r_[2, Y[order][1:] > 1.5]
    assert (
        HKLClassifierCV().fit(X.iloc[order], labels).score(NEW, 1 * (NEW_T > 1.5)) > 0.9
    )


def test_the_search_ends_before_the_cap_without_a_warning():
    model = HKLRegressorCV(max_nodes=12).fit(*make_friedman1(500, random_state=0))
    assert 5 <= len(model.terms_) < 12


def test_arguments_of_the_polynomial_basis_keep_it():
    assert (
        HKLRegressorCV(degree=2, alphas=3).fit(X[["noise"]], Y).basis_ == "polynomial"
    )


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (HKLRegressor("local", loss="poisson"), Y - 9, "at least 0"),
        (HKLRegressor("local", loss="poisson"), 0 * Y, "y is 0"),
        (HKLRegressor("local", loss=ksparse.losses.Hinge()), Y, "loss must be a name"),
        (HKLClassifier("local", loss="hinge"), Y > 1, "loss must be one of"),
        (HKLRegressor("local", max_order=0), Y, "max_order"),
        (HKLRegressor("local", 11), Y, "degree"),
    ],
)
def test_bad_arguments(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_a_model_from_before_effects_says_so():
    old = ksparse.io.load(
        Path(__file__).parents[2] / "fixtures/format-1/HKLRegressor.ksparse"
    )
    with pytest.raises(ValueError, match="fit it again"):
        old.contributions(np.zeros((1, 4)))
