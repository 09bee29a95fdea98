"""Every estimator, with its defaults, on every raw table that suits it. None may stop short.

python benchmarks/raw_tables.py [ESTIMATOR ...] [TABLE ...]

Columns keep their units. Categories are one-hot, and a missing number is its column's median,
except for `MatrixCompletion`. A model whose cost grows faster than the rows gets a sample.
"""

import sys
import time
import warnings

import data
import numpy as np
import pandas as pd
from harness import Verdicts, print_setting
from results import Table

import ksparse as ks

REAL = ["abalone", "boston", "california_housing", "cpusmall", "pumadyn-32nm"]
REAL += ["airfoil", "claims", "concrete", "flights", "kin40k", "parkinsons", "pol"]
REAL += ["flchain", "protein"]
CLASSES = ["credit_g", "hypothyroid", "leukemia", "letter", "satimage", "spambase"]
TASKS = ["emotions", "water_quality", "yeast"]
ANY = REAL + CLASSES + TASKS

# The tables, the most rows, and the estimators.
FAMILIES = [
    (REAL, None, "Lasso ElasticNet LassoCV ElasticNetCV LassoLars GreedyRegressor"),
    (REAL, None, "GroupLasso GroupLassoCV PenalizedRegressor PenalizedRegressorCV"),
    (REAL, None, "LinearSVR StabilitySelection"),
    (REAL, 5000, "SVR NuSVR KernelRidge KernelNeighborsRegressor"),
    (REAL, 1000, "SVRCV KernelRidgeCV MKLRegressor HKLRegressor RankSVM"),
    (REAL, 500, "HKLRegressorCV LearnedKernelRegressor"),
    (TASKS, None, "MultiTaskLasso"),
    (CLASSES, None, "LogisticRegression LogisticRegressionCV LinearSVC SGDClassifier"),
    (CLASSES, None, "PenalizedClassifier PenalizedClassifierCV"),
    (CLASSES, 5000, "SVC NuSVC KernelNearestMean KernelNeighborsClassifier"),
    (CLASSES, 1000, "SVCCV JointSVC KernelLogisticRegression MKLClassifier"),
    (CLASSES, 500, "LearnedKernelClassifier"),
    (CLASSES, 500, "HKLClassifier HKLClassifierCV KernelLogisticRegressionCV"),
    (ANY, 5000, "OneClassSVM GraphicalLasso NMF MatrixCompletion RobustPCA"),
    (
        ANY,
        1000,
        "KernelPCA KernelKMeans IncompleteCholesky SparsePCA DictionaryLearning",
    ),
]
# These cost a power of the number of columns, and are not meant for thousands.
NARROW = ("GraphicalLasso", "HKL", "SparsePCA", "DictionaryLearning", "NMF")
MOST_COLUMNS = 200


def load(name):
    """X, with its holes, and y."""
    path = data.DATA / "tables" / f"{name}.csv.xz"
    if not path.exists():
        return data.table(name)
    frame = pd.read_csv(path).dropna(axis=1, how="all")
    y = frame.pop(frame.columns[-1]).to_numpy()
    return pd.get_dummies(frame).to_numpy(float), y


def suits(name, X, y):
    if name.startswith(NARROW) and X.shape[1] > MOST_COLUMNS:
        return False
    if name == "NuSVC":
        counts = np.unique(y, return_counts=True)[1]
        return counts.max() < 3 * counts.min()  # Or its default nu is infeasible.
    if name == "GraphicalLasso":
        return np.ptp(X, axis=0).all()
    return name != "NMF" or X.min() >= 0


def complaint_of(name, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            getattr(ks, name)().fit(X, y)
        except ValueError as error:
            return f"ValueError: {error}"
    short = [w for w in caught if issubclass(w.category, ks.ConvergenceWarning)]
    return str(short[0].message) if short else ""


def cases(name, tables, most_rows):
    for table in tables:
        X, y = load(table)
        rows = np.sort(np.random.default_rng(0).permutation(len(X))[:most_rows])
        X, y = X[rows], y[rows]
        if name != "MatrixCompletion":
            X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
        if suits(name, X, y):
            yield table, X, y


def main(words):
    print_setting()
    figures = Table(None, "Estimator", "Tables", "Stopped short", "Slowest, s", "On")
    names = set(words) - set(ANY)
    short = []
    for tables, most_rows, family in FAMILIES:
        chosen = [each for each in tables if each in words or names == set(words)]
        for name in (each for each in family.split() if each in names or not names):
            seconds, complaints = {}, {}
            for table, X, y in cases(name, chosen, most_rows):
                start = time.perf_counter()
                if complaint := complaint_of(name, X, None if tables is ANY else y):
                    complaints[table] = complaint
                seconds[table] = time.perf_counter() - start
            for table, complaint in complaints.items():
                print(f"{table}: {complaint}", file=sys.stderr)
            if complaints:
                short.append((f"`{name}`", len(seconds), len(complaints)))
            if slowest := max(seconds, key=seconds.get, default=None):
                figures.add(
                    name, len(seconds), len(complaints), seconds[slowest], slowest
                )
    figures = Table("short", "Estimator", "Tables", "Fits that stop short")
    for row in short:
        figures.add(*row)
    verdicts = Verdicts()
    verdicts.at_most("fits that stop short", sum(row[2] for row in short), 0)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
