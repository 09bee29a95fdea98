"""Each call that docs/choosing.md recommends does its job, exactly as it is written."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ksparse
from ksparse import kernels

PAGE = (Path(__file__).parents[1] / "docs/choosing.md").read_text("utf-8")
CALLS = re.findall(r"`([A-Z]\w+\(.*?\))`", PAGE)
N = 300
rng = np.random.default_rng(0)
X, WIDE, COIN = rng.normal(size=(N, 3)), rng.normal(size=(N, 40)), np.arange(N) % 2
CURVE = np.cos(X[:, 0]) + X[:, 1] ** 2 / 2
LINE = 2 * WIDE[:, 0] - 2 * WIDE[:, 1] + rng.normal(size=N)
FRAME = pd.DataFrame(
    {"a": np.where(X[:, 2] > 2, np.nan, X[:, 0]), "b": X[:, 1], "c": "x"}
)
PARTS = rng.random((N, 3)) * (rng.random((N, 3)) < 0.5) @ np.kron(np.eye(3), [9] * 8)
NAMES = {
    name: getattr(each, name) for each in (kernels, ksparse) for name in each.__all__
}
NAMES |= {"groups": 2, "kernels": [kernels.Gaussian().on(j) for j in range(3)]}


def dna(n):
    return "".join(rng.choice(list("ACGT"), n))


STRINGS = [dna(10) + ("GATTACAGATTA" if has else dna(12)) + dna(10) for has in COIN]
GRAPHS = [kernels.Graph(np.eye(5, k=1) + np.eye(5, k=-1 - has)) for has in COIN]


def predicts(samples, y):
    return lambda m: m.fit(samples[:200], y[:200]).score(samples[200:], y[200:]) > 0.8


def selects(y, most=25):
    def check(model):
        kept = np.atleast_2d(model.fit(WIDE, y).coef_).any(axis=0)
        return kept[:2].all() and kept.sum() < most

    return check


def finds_parts(model):
    V = model.fit(PARTS).components_
    truth = np.kron(np.eye(3), [8**-0.5] * 8)
    return (abs(truth @ V.T) / np.linalg.norm(V, axis=1)).max(axis=1).min() > 0.9


def completes(model):
    hidden = np.random.default_rng(1).random(PARTS.shape) < 0.2
    return (
        abs(model.fit_transform(np.where(hidden, np.nan, PARTS)) - PARTS).mean() < 0.1
    )


def finds_steps(model):
    truth = np.repeat([0, 2], 20)
    return abs(model.fit(WIDE[:30], WIDE[:30] @ truth).coef_ - truth).max() < 0.3


BLOBS = X + 8 * np.eye(3)[np.arange(N) % 3]
# The first key that a call contains says what it is for.
JOBS = {
    "Gapped|Degree|substrings": predicts(STRINGS, COIN),
    "Weisfeiler": predicts(GRAPHS, COIN),
    "ChiSquare": predicts(rng.poisson(np.where(COIN[:, None], [9, 2], [2, 9])), COIN),
    "Pyramid": predicts([rng.normal(3 * c, 1, (9, 2)) for c in COIN], COIN),
    "^SVCCV|KernelLogistic|MKL": predicts(X, np.median(CURVE) < CURVE),
    "SVRCV|HKLRegressor": predicts(X, CURVE),
    "LearnedKernelRegressor": predicts(FRAME, CURVE),
    "LearnedKernelClassifier": predicts(FRAME, np.median(CURVE) < CURVE),
    "LinearSVC|SGD": predicts(WIDE[:, :9], WIDE[:, 0] > 0),
    "MultiTask": selects(np.c_[LINE, -LINE + WIDE[::-1, 5]], most=35),
    "LassoCV": selects(LINE),
    "Logistic": selects(LINE > 0),
    "poisson": selects(rng.poisson(np.exp(LINE / 3))),
    "Cox": selects(np.c_[np.exp(-LINE), np.ones(N)]),
    "total_variation": finds_steps,
    "Stability": lambda m: m.fit(WIDE, LINE).get_support(True).tolist() == [0, 1],
    "OneClass": lambda m: m.fit(X).predict([[0, 0, 0], [5, 5, 5]]).tolist() == [1, -1],
    "KernelPCA": lambda m: predicts(m.fit_transform(BLOBS), np.arange(N) % 3)(
        ksparse.SVC()
    ),
    "KMeans": lambda m: len(set(map(tuple, m.fit_predict(BLOBS).reshape(-1, 3)))) == 1,
    "Dictionary|NMF|SparsePCA": finds_parts,
    "Completion": completes,
    "Robust": lambda m: (
        m.fit(PARTS + 99 * np.eye(*PARTS.shape)).sparse_.diagonal().min() > 80
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_recommendation(call):
    job = next(job for key, job in JOBS.items() if re.search(key, call))
    assert job(eval(call, NAMES))


def test_every_job_has_a_recommendation():
    assert all(any(re.search(key, call) for call in CALLS) for key in JOBS)
