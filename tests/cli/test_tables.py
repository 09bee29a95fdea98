"""fit, predict, tune and lasso on tables; predict on any archive; and inpaint."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimators import CLASSES, fitted, table
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import ksparse
from ksparse import io
from ksparse.compat import liblinearutil, svmutil

rng = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "owner": [f"owner {k}" for k in range(150)],
        "area": rng.uniform(2000, 9000, 150).round(1),
        "town": rng.choice(["Ayr", "Ely", "7"], 150),
        "lucky": np.where(rng.random(150) < 0.1, np.nan, rng.random(150)),
        "sold": np.datetime64("2024-01-01") + rng.integers(0, 300, 150).astype("m8[D]"),
    }
)
PRICE = 0.01 * HOUSES.area + 30 * (HOUSES.town == "Ely") + rng.normal(size=150)
BAND = np.where(PRICE.median() < PRICE, "=HIGH()", "-low")
pytestmark = pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")


@pytest.fixture(autouse=True)
def files(tmp_path):
    HOUSES.assign(Price=PRICE)[:120].to_csv(tmp_path / "train.csv", index=False)
    HOUSES.assign(band=BAND)[:120].to_csv(tmp_path / "bands.csv", sep=";", decimal=",")
    new = HOUSES[120:].iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    new.to_csv(tmp_path / "new.tsv", sep="\t", index=False)


@pytest.mark.parametrize(
    "flag", ["", *(f"--model {m}" for m in ("svm", "lasso", "hkl", "learned-kernel"))]
)
def test_a_whole_job_on_numbers(cli, flag):
    done = cli(f"fit train.csv --target price -o m -v 3 {flag}")
    assert "leaving out 'owner'" in done.err
    assert float(re.search(r"Cross-validated R\^2 (\S+),", done.out)[1]) > 0.9
    assert re.findall(r"(?m)^  (\w+) +\d", done.out)[:2] == ["area", "town"]
    assert not cli("predict new.tsv m out.csv").out
    predicted = pd.read_csv("out.csv").Price
    assert (predicted - PRICE[120:].to_numpy()).std() < 4
    assert_allclose(io.load("m").predict(HOUSES[120:]), predicted)
    assert "Mean squared error" in cli("predict train.csv m out.csv").out


@pytest.mark.parametrize("model", ["svm", "lasso", "hkl", "learned-kernel"])
def test_classes_get_probabilities_and_never_become_formulas(cli, model):
    out = cli(f"fit bands.csv --target band -o m -v 2 --model {model} --plot p.png").out
    assert "(2 classes)" in out
    assert Path("p.png").stat().st_size > 10_000
    cli("predict -b 1 new.tsv m out.csv")
    found = pd.read_csv("out.csv")
    assert list(found) == ["band", "P(-low)", "P(=HIGH())"]
    assert np.mean(found.band == "'" + BAND[120:].astype(object)) > 0.8
    assert_array_equal(found.band == "'-low", found["P(-low)"] > 0.5)


def test_the_score_is_not_flattered_by_tuning(cli):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 40))).add_prefix("x")
    noise.to_csv("noise.csv", index=False)
    assert (
        float(
            re.search(
                r"Cross-validated R\^2 (\S+),", cli("fit noise.csv --target x0").out
            )[1]
        )
        < 0.15
    )


def test_one_row_keeps_the_kinds_of_the_fit(cli):
    cli("fit -q train.csv --target Price -o m --model lasso")
    Path("one.csv").write_text("area,town,lucky,sold\n5000,7,,2024-03-03\n")
    assert not cli("predict one.csv m out.csv").err
    assert pd.read_csv("out.csv").Price[0] == pytest.approx(50, abs=2)
    Path("one.csv").write_text("area,town,lucky,sold\n5000,Rye,,2024-03-03\n")
    assert "never saw, such as 'Rye'" in cli("predict one.csv m out.csv").err
    Path("one.csv").write_text("area,lucky,sold\n5000,,2024-03-03\n")
    assert "no column 'town'" in cli("predict one.csv m out.csv", 1).err
    assert "no probabilities" in cli("predict -b 1 new.tsv m out.csv", 1).err
    assert "would be lost" in cli("predict new.tsv m new.tsv", 1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "as in --target 'Price'"),
        ("--target cost", "no column 'cost'"),
        ("--target owner", "too many to be classes"),
        ("--target town --task numbers", "must hold numbers"),
        ("--target sold", "holds dates"),
        ("--target price --model trees", "svm, lasso, hkl or learned-kernel"),
        ("--target price --ignore area,town,lucky,sold", "no column to predict"),
        ("--target price -o train.csv", "would be lost"),
    ],
)
def test_what_is_wrong_is_named(cli, flags, message):
    assert message in cli(f"fit train.csv {flags}", 1).err


def test_tune_and_lasso_take_tables(cli):
    out = cli("lasso train.csv m --target price --one-se --plot p.png").out
    found = dict(re.findall(r"(?m)^(\S+):(\S+)$", out))
    assert float(found["area"]) == pytest.approx(0.01, rel=0.05)
    assert float(found["town=Ely"]) == pytest.approx(30, rel=0.1)
    cli("predict new.tsv m out.csv")
    assert_allclose(pd.read_csv("out.csv").Price, PRICE[120:], atol=5)
    assert (
        "Accuracy = " in cli("tune bands.csv m --target band -b 1 --test bands.csv").out
    )
    cli("predict -b 1 new.tsv m out.csv")
    assert "mse=" in cli("tune train.csv m --target price").out


@pytest.mark.parametrize("name", sorted(CLASSES.keys() - {"RobustPCA"}))
def test_predict_takes_any_archive(cli, name):
    """On this table, robust PCA has rank 0, and so no features to write."""
    io.save(model := fitted(name), "m")
    io.dump_svmlight(X := table(), np.zeros(40), "rows")
    Path("rows").write_text(
        re.sub(r"(?m)^0$", "1:0", Path("rows").read_text()).replace("\n0 ", "\n")[2:]
    )
    pd.DataFrame(X).add_prefix("x").to_csv("rows.csv", index=False)
    if not (method := getattr(model, "predict", getattr(model, "transform", None))):
        assert "predicts nothing" in cli("predict rows m out", 1).err
        return
    expected = np.reshape(method(X), (40, -1))
    cli("predict rows.csv m out.csv")
    assert_allclose(pd.read_csv("out.csv"), expected, atol=1e-6)
    if name not in ("MatrixCompletion", "NMF"):
        # To these, absent entries are not quite zeros.
        assert not cli("predict rows m out").out
        assert_allclose(np.loadtxt("out", ndmin=2), expected, atol=1e-5)


def test_the_other_tools_models_read_tables_and_rows(cli):
    X, y = table(), np.arange(40) % 3
    io.dump_svmlight(X, y, "rows")
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("rows.csv", index=False)
    kernel, linear = (
        svmutil.svm_train(y, X, "-q -b 1"),
        liblinearutil.train(y, X, "-q -s 0"),
    )
    io.save(kernel, "kernel")
    io.save(linear, "linear")
    svmutil.svm_save_model("text", kernel)
    by_kernel = svmutil.svm_predict(y, X, kernel, "-q")[0]
    for name, expected in {
        "kernel": by_kernel,
        "linear": liblinearutil.predict(y, X, linear, "-q")[0],
    }.items():
        assert (
            cli(f"predict rows {name} out").out.splitlines()[-1]
            in cli(f"predict rows.csv {name} out.csv --target y").out
        )
        assert_array_equal(np.loadtxt("out"), expected)
        assert_array_equal(pd.read_csv("out.csv").prediction, expected)
    cli("predict -b 1 rows.csv text out.csv --target y")
    assert_allclose(
        pd.read_csv("out.csv").iloc[:, 1:],
        svmutil.svm_predict(y, X, kernel, "-q -b 1")[2],
        atol=1e-6,
    )
    assert "name it with --target" in cli("predict rows.csv text out.csv").err


def test_a_model_from_python_finds_its_columns_by_name(cli):
    io.save(
        model := ksparse.LearnedKernelRegressor().fit(HOUSES.iloc[:, 1:], PRICE), "m"
    )
    cli("predict new.tsv m out.tsv")
    assert_allclose(
        pd.read_csv("out.tsv").prediction, model.predict(HOUSES.iloc[120:, 1:])
    )


def test_inpaint_fills_what_the_mask_marks(cli):
    clean = np.dstack(
        [np.add.outer(np.arange(32), k * np.arange(40)) for k in (1, 2, 3)]
    ).astype(np.uint8)
    holes = np.zeros((32, 40), bool)
    holes[10:12, 5:35] = True
    Image.fromarray(np.where(holes[..., None], 255, clean).astype(np.uint8)).save(
        "in.png"
    )
    strokes = np.dstack([0 * clean, 255 * holes]).astype(np.uint8)
    for mask, flag in (
        (holes, ""),
        (np.uint8(holes), ""),
        (strokes, ""),
        (~holes, "--invert"),
    ):
        Image.fromarray(mask).save("mask.png")
        cli(f"inpaint in.png mask.png out.png {flag}")
        errors = np.abs(np.array(Image.open("out.png"), int) - clean)
        assert errors[~holes].max() == 0
        assert errors.max() <= 3
    Image.fromarray(holes.T).save("mask.png")
    assert (
        "32 x 40 pixels, and the picture 40 x 32"
        in cli("inpaint in.png mask.png out.png", 1).err
    )
