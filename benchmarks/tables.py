"""The learned kernel and HKL on raw tables, beside LightGBM, EBM and xRFM.

python benchmarks/tables.py [FOLDER]

The peers take half an hour. Their results are kept in FOLDER, and are not run again.
"""

import contextlib
import io
import time
import warnings

import data
import numpy as np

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


def measured(engine, name):
    """The error, the seconds of the fit, and the predictions."""
    X, y, X_test, y_test, classes = split(name)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        predict = engine(X, y, classes)
        seconds = time.perf_counter() - start
        predicted = predict(X_test)
    return error_of(predicted, y_test, classes), seconds, predicted
