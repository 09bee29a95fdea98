"""Every estimator keeps to `max_time` and answers Ctrl-C, on a clock that counts calls.

`benchmarks/limits.py` measures the same in seconds, on large inputs.
"""

import math
import sys
import threading
import warnings

import numpy as np
import pytest
from estimators import CLASSES, NEED_Y, make, output
from stream_oracle import always_stream

import ksparse
from ksparse import kernels, penalties
from ksparse._core import deadline, threads
from ksparse._core.estimator import Classifier

rng = np.random.default_rng(0)
X = np.abs(rng.normal(size=(240, 16)) + 2 * rng.normal(size=(240, 1)))
T = np.sin(X[:, 0]) + X[:, 1:9] @ rng.normal(size=8) + rng.normal(size=240)
WORDS = ["".join(rng.choice(list("acgt"), 30)) for _ in T]

DEMANDING = {
    "tol": 1e-7,
    "alpha": 0.003,
    "n_components": 6,
    "n_clusters": 12,
    "max_nodes": 20,
}
# Their fits only store the samples.
NOTHING_TO_CUT = {"KernelNeighborsClassifier", "KernelNeighborsRegressor"}
UNTIMED = {"Nystroem", "SparseCoder"}  # Their fits do not grow with the data.
VARIANTS = {
    "GraphicalLasso by neighbours": {"method": "neighborhood"},
    "SVC on strings": {"kernel": kernels.Subsequence(3)},
    "SVC on many classes": {},
    "SVC with probabilities": {"probability": True},
    "SVR by the active set": {"solver": "simplesvm"},
    "KernelRidge of low rank": {"rank": 200},
    "SVC on a factor": {"rank": 100},
    **{
        f"{name} streamed": {"rank": 40}
        for name in (
            "KernelRidge",
            "KernelLogisticRegression",
            "SVC",
            "SVR",
            "SVCCV",
        )
    },
    "KernelPCA streamed": {"rank": 400, "n_components": 2},
    "KernelRidgeCV on folds": {"cv": 4},
    "NMF by a divergence": {
        "solver": "mu",
        "beta_loss": "kullback-leibler",
        "tol": 1e-4,
    },
    "DictionaryLearning in batches": {"batch_size": 16},
    "PenalizedClassifier of low rank": {"penalty": penalties.TraceNorm()},
}
every_case = pytest.mark.parametrize(
    "case", [*sorted(CLASSES.keys() - UNTIMED), *VARIANTS]
)


def model_for(case, **limits):
    name = case.split()[0]
    model = make(name)
    given = model.get_params()
    model.set_params(**{key: DEMANDING[key] for key in DEMANDING.keys() & given})
    if given.get("kernel") == "linear":
        model.set_params(kernel="rbf")
    return model.set_params(**VARIANTS.get(case, {}), **limits)


def data_for(case, model):
    samples = WORDS if "strings" in case else X
    if isinstance(model, ksparse.GraphicalLasso):  # Its work grows with the columns.
        return X.reshape(-1, 160 if "neighbours" in case else 80), None
    if case.startswith("MultiTask"):
        return samples, np.c_[T, T**2]
    if hasattr(model, "predict_survival"):
        return samples, np.c_[T, np.arange(len(T)) % 4 < 3]
    if isinstance(model, Classifier):
        return samples, T.argsort().argsort() * (24 if "many" in case else 3) // len(T)
    return samples, T if isinstance(model, NEED_Y) else None


class Work:
    """Counts the calls that one fit makes, of Python and of C, and stands in for time."""

    def __init__(self, case, monkeypatch, max_time=None, interrupt_at=math.inf):
        self.calls, self.interrupt_at = 0, interrupt_at
        self.model = model_for(case, max_time=max_time)
        self.data = data_for(case, self.model)
        if "streamed" in case:
            always_stream(monkeypatch)
        monkeypatch.setattr(deadline, "now", lambda: float(self.calls))

    def _count(self, frame, event, _):
        self.calls += event in ("call", "c_call")
        # Compiled loops and worker threads can stop only there.
        at_checkpoint = event == "call" and frame.f_code is threads.checkpoint.__code__
        if at_checkpoint and self.calls >= self.interrupt_at:
            raise KeyboardInterrupt

    def run(self):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ksparse.ConvergenceWarning)
            sys.setprofile(self._count)
            try:
                self.model.fit(*self.data)
            finally:
                sys.setprofile(None)
        self.was_late = any("max_time" in str(each.message) for each in caught)
        return self


@pytest.fixture
def measured(case, monkeypatch):
    """On one thread: a fit with no time at all, and one with no limit."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    Work(case, monkeypatch, max_time=0).run()  # The first call imports and caches.
    return Work(case, monkeypatch, max_time=0).run(), Work(case, monkeypatch).run()


@every_case
def test_max_time_is_passed_by_a_closing_pass_at_most(case, measured, monkeypatch):
    least, whole = measured
    assert not whole.was_late
    assert least.was_late == (case not in NOTHING_TO_CUT)
    assert "max_time" in type(least.model).__doc__
    for cut in [least] + [
        Work(case, monkeypatch, share * whole.calls).run() for share in (0.3, 0.7)
    ]:
        assert cut.calls <= cut.model.max_time + 1.5 * least.calls
        result = output(cut.model, cut.data[0])
        assert np.isfinite(result).all()
        if not cut.was_late:  # It met its goal, and may only lack the polish beyond it.
            expected = output(whole.model, cut.data[0])
            np.testing.assert_allclose(result, expected, atol=1e-5)


def compiled_work(model):
    """What a solver did within one call: its steps, or the rows that it solved for."""
    if hasattr(model, "n_iter_"):
        return np.sum(model.n_iter_)
    if hasattr(model, "_factors"):
        return np.count_nonzero(model._factors.any(axis=1))
    return getattr(model, "rank_", 1)


@every_case
def test_max_time_cuts_the_work_that_grows(case, measured):
    least, whole = measured
    steps = [compiled_work(work.model) for work in measured]
    cut = least.calls < whole.calls / 2 or steps[0] < steps[1] / 2
    assert cut == (case not in NOTHING_TO_CUT)


@pytest.mark.parametrize(
    "case", sorted({*CLASSES, *VARIANTS} - NOTHING_TO_CUT - UNTIMED)
)
def test_ctrl_c_acts_at_once_and_leaves_nothing_behind(case, measured, monkeypatch):
    least, whole = measured
    n_threads = threading.active_count()
    for share in (0.0, 0.3):
        work = Work(case, monkeypatch, interrupt_at=share * whole.calls)
        with pytest.raises(KeyboardInterrupt):
            work.run()
        assert work.calls <= work.interrupt_at + least.calls
        assert not work.model.__sklearn_is_fitted__()
        assert threading.active_count() == n_threads
