"""The learned kernel and HKL on raw tables, beside LightGBM, EBM and xRFM.

python benchmarks/tables.py [FOLDER]

The peers take about ten minutes. Their results are kept in FOLDER, and are not run again.
"""

import contextlib
import io
import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import data
import numpy as np
import table_peers
from harness import Verdicts, isolated, print_setting, time_and_memory
from results import Table

import ksparse as ks

# The defaults were chosen on the first of each two lists.
REGRESSION = (
    "airfoil boston california_housing flights kin40k pol pumadyn-32fh pumadyn-32nm",
    "abalone claims concrete cpusmall parkinsons protein pumadyn-32fm pumadyn-32nh",
)
CLASSIFICATION = (
    "a9a credit_g hypothyroid leukemia satimage",
    "heart_scale ijcnn1 letter spambase w8a",
)
MOST_TRAINING, MOST_TESTING, MOST_SHARE = 2500, 3000, 0.75
TOO_WIDE_FOR_EBM = ("leukemia",)  # It had not finished after six minutes.
LARGER = "california_housing", "kin40k", "pol", "protein", "ijcnn1"
WHOLE = (
    ("Learned kernel", "LearnedKernelRegressor", "protein", 120),
    ("HKL with CV", "HKLRegressorCV", "flights", 180),
)


def split(name, most=MOST_TRAINING):
    """Training and test rows, with classes as codes and other targets standardised."""
    X, y = data.frame(name)
    classes = name in " ".join(CLASSIFICATION).split()
    order = np.random.default_rng(0).permutation(len(y))
    n = min(most, int(MOST_SHARE * len(y)))
    train, test = order[:n], order[n : n + MOST_TESTING]
    if classes:  # One that only the test rows have gets a code that no model predicts.
        codes = {label: k for k, label in enumerate(np.unique(y[train]))}
        y = np.array([codes.get(label, -1) for label in y])
    else:
        y = data.standardised(y.astype(float))
    return X.iloc[train], y[train], X.iloc[test], y[test], classes


def error_of(predicted, y, classes):
    """The share of wrong classes, or the mean squared error; times 100."""
    if classes:
        return 100 * float(np.mean(predicted.argmax(axis=1) != y))
    return 100 * float(np.mean((predicted.ravel() - y) ** 2))


def learned_kernel(X, y, classes):
    kind = ks.LearnedKernelClassifier if classes else ks.LearnedKernelRegressor
    return table_peers.predictor(kind().fit(X, y), classes)


def hkl(X, y, classes):
    kind = ks.HKLClassifierCV if classes else ks.HKLRegressorCV
    return table_peers.predictor(kind().fit(X, y), classes)


def measured(engine, name, most=MOST_TRAINING):
    """The error, and the seconds of the fit. A warning that ours stopped short is an error."""
    X, y, X_test, y_test, classes = split(name, most)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", ks.ConvergenceWarning)
        start = time.perf_counter()
        predict = engine(X, y, classes)
        seconds = time.perf_counter() - start
        return error_of(predict(X_test), y_test, classes), seconds


def kept(folder, engine, name, *size):
    """A peer's result."""
    if engine is table_peers.ebm and name in TOO_WIDE_FOR_EBM:
        return np.nan, np.nan
    path = folder / f"{'-'.join([engine.__name__, name, *map(str, size)])}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(measured(engine, name, *size)))
    return pickle.loads(path.read_bytes())[:2]


def ratios(ours, theirs):
    """Two errors of 0 are equal."""
    return (ours + 1e-9) / (theirs + 1e-9)


def judge_small(folder, verdicts):
    table = Table("errors", "Table", "Learned kernel", "LightGBM", "xRFM", "HKL", "EBM")
    names, found = " ".join(REGRESSION + CLASSIFICATION).split(), []
    is_seen = np.isin(names, f"{REGRESSION[0]} {CLASSIFICATION[0]}".split())
    for name, seen in zip(names, is_seen, strict=True):
        row = [measured(learned_kernel, name)]
        row += [
            kept(folder, peer, name)
            for peer in (table_peers.lightgbm, table_peers.xrfm)
        ]
        found.append([*row, measured(hkl, name), kept(folder, table_peers.ebm, name)])
        cells = (f"{e:.3g} ({s:.2g} s)" if s > 0 else None for e, s in found[-1])
        table.add(name + " †" * int(seen), *cells)
    (ours, boosted, xrfm, readable, ebm), seconds = np.transpose(found)
    bags = table_peers.EBM_DEFAULT_BAGS / table_peers.EBM_BAGS
    figures = {
        "Learned kernel: share of tables at or below LightGBM": (
            ours <= boosted,
            np.mean,
            0.75,
        ),
        "Its median error over LightGBM's": (ratios(ours, boosted), np.median, -0.9),
        "Its median error over xRFM's": (ratios(ours, xrfm), np.median, -1.02),
        "Its median speed over xRFM's": (seconds[2] / seconds[0], np.median, 3),
        "HKL: median error over EBM's": (ratios(readable, ebm), np.nanmedian, -1),
        "Its worst error over EBM's": (ratios(readable, ebm), np.nanmax, -1.5),
        "Its median speed over EBM's 14 bags": (
            bags * seconds[4] / seconds[3],
            np.nanmedian,
            10,
        ),
    }
    table = Table("summary", "Measure", "All tables", "Those without †")
    for what, (values, summary, _) in figures.items():
        table.add(what, float(summary(values)), float(summary(values[~is_seen])))
    for what, (values, summary, aim) in figures.items():  # A negative aim is a ceiling.
        (verdicts.at_least if aim > 0 else verdicts.at_most)(
            what, summary(values), abs(aim)
        )


def judge_larger(folder, verdicts):
    table = Table(
        "larger", "10,000 rows of", "Learned kernel", "Seconds", "xRFM", "Seconds"
    )
    speeds = []
    for name in LARGER:
        ours, theirs = (
            measured(learned_kernel, name, 10_000),
            kept(folder, table_peers.xrfm, name, 10_000),
        )
        table.add(name, *ours, *theirs)
        speeds.append(theirs[1] / ours[1])
    verdicts.at_least("Median speed over xRFM's at 10,000 rows", np.median(speeds), 3)


def whole(kind, name):
    X, y = data.frame(name)
    warnings.simplefilter("error", ks.ConvergenceWarning)
    return len(y), *time_and_memory(lambda: getattr(ks, kind)().fit(X, y))[:2]


def judge_whole(verdicts):
    table = Table("whole", "Fit", "Rows", "Seconds", "MB above the data")
    for title, kind, name, most in WHOLE:
        n_rows, seconds, megabytes = isolated(whole, kind, name)
        table.add(f"{title}, {name}", f"{n_rows:,}", seconds, megabytes)
        verdicts.at_most(f"{title} on {name}, seconds", seconds, most)
        verdicts.at_most(f"{title} on {name}, MB", megabytes, 2048)


if __name__ == "__main__":
    print_setting("lightgbm", "interpret-core", "xrfm")
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as spare:
        (folder := Path(sys.argv[1] if sys.argv[1:] else spare)).mkdir(exist_ok=True)
        judge_small(folder, verdicts)
        judge_larger(folder, verdicts)
    judge_whole(verdicts)
    verdicts.exit()
