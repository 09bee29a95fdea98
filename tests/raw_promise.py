"""The promise that a fit is right or says that it is not, as a check on any convex model.

`tests/raw/` lists the estimators. Each meets every fault of `raw_data.py` alone, and then
some mixtures. `KSPARSE_RAW_ROUNDS=50 pytest tests/raw` is the long run.
"""

import inspect
import os
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from raw_data import FAULTS, draw
from sklearn.base import clone

import ksparse

ROUNDS = int(os.environ.get("KSPARSE_RAW_ROUNDS", 1))
USEFUL_GAP = 1e-2  # The share of the objective that a quiet fit may leave in doubt.
KINDS = (*FAULTS, "warm_start")


@dataclass(frozen=True)
class Subject:
    """One convex model, and what is needed to judge it without trusting it."""

    name: str
    make: Callable  # (data, rng) -> an estimator, at its default `tol` and `max_iter`
    objective: Callable  # (model, data) -> its objective, from the public attributes
    target: object = "real"  # As in `draw`.
    shapes: tuple = ((120, 6), (40, 90))
    large: tuple = ()  # Shapes that reach the float32 and sketch paths. Each is met once.
    # (model, data) -> the objective at some other solver's answer. Any feasible point
    # bounds the minimum from above, so that solver need not be trusted either.
    rival: Callable | None = None
    # (model, data) -> how far rounding the model's numbers can move its objective.
    rounding: Callable | None = None
    # (model, data, faults) -> whether the problem is beyond float64, so a warning is due.
    may_warn: Callable | None = None
    # data -> the same, with y as this model takes it.
    recast: Callable = lambda data: data


def trials(subjects):
    """Parametrises a test with `subject`, `faults`, `shape` and `seed`."""
    found = []
    for subject in subjects:
        for round_ in range(ROUNDS):
            rng = np.random.default_rng([zlib.crc32(subject.name.encode()), round_])
            singles = [(kind,) for kind in KINDS]
            shapes = [rng.choice(subject.shapes) for _ in range(len(singles) + 2)]
            shapes += subject.large
            for k, shape in enumerate(shapes):
                mixture = tuple(rng.choice(KINDS, 3, replace=False).tolist())
                faults = singles[k] if k < len(singles) else mixture
                shape, seed = tuple(map(int, shape)), int(rng.integers(10**6))
                label = (
                    f"{subject.name}-{'+'.join(faults)}-{shape[0]}x{shape[1]}-{seed}"
                )
                found.append(pytest.param(subject, faults, shape, seed, id=label))
    return pytest.mark.parametrize(("subject", "faults", "shape", "seed"), found)


def fit_and_listen(model, data):
    """Fits it, and returns the texts of its ConvergenceWarnings."""
    options = {} if data.weights is None else {"sample_weight": data.weights}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ksparse.ConvergenceWarning)
        model.fit(data.X, data.y, **options)
    return [str(warning.message) for warning in caught]


def check_promise(subject, faults, shape, seed):
    rng = np.random.default_rng(seed)
    data = subject.recast(draw(rng, shape, subject.target, faults))
    model = subject.make(data, rng)
    if "sample_weight" not in inspect.signature(model.fit).parameters:
        data = type(data)(data.X, data.t, data.y)
    cold = clone(model)
    if "warm_start" in faults and "warm_start" in model.get_params():
        other = draw(rng, shape, subject.target, rng.choice(list(FAULTS), 2))
        fit_and_listen(model.set_params(warm_start=True), subject.recast(other))
    complaints = fit_and_listen(model, data)

    value = subject.objective(model, data)
    claimed, gap = np.sum(model.objective_), np.sum(model.dual_gap_)
    slack = 1e-9 * abs(value) + (
        subject.rounding(model, data) if subject.rounding else 0
    )
    assert gap >= 0
    assert claimed - gap - slack <= value <= claimed + gap + slack

    # A finer fit of a search might choose another setting, and so solve another problem.
    best = [value]
    if "tol" in cold.get_params() and "cv" not in cold.get_params():
        fit_and_listen(cold.set_params(tol=cold.tol / 1000), data)
        best.append(subject.objective(cold, data))
    if subject.rival:
        best.append(subject.rival(model, data))
    assert claimed - gap <= min(best) + slack, "the certificate is false"

    if complaints:
        assert subject.may_warn and subject.may_warn(model, data, faults), complaints
    else:
        assert value - min(best) <= gap + slack, "the gap does not cover the model"
        assert gap <= USEFUL_GAP * abs(value) + slack, "a quiet fit is of no use"
