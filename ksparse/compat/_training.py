"""svm-train's flags, its training and its report, for the command and for `svmutil`."""

import sys
import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.command import Flag, Options, integer, number, one_of, switch
from .._core.exceptions import warn
from ..io.libsvm import ESTIMATORS, KERNEL_NAMES, to_file
from ..io.libsvm_format import ModelFile
from ..models.svm.libsvm_extras import cross_predict, density_marks, laplace_scale
from ..models.svm.machine import Machines
from ..models.svm.voting import reorder_pairs
from ._labels import RowError, check_folds, class_factors, class_labels, libsvm_order
from ._prediction import NOISE_MODEL, kernel_values
from ._scores import report_folds

FLAGS = [
    Flag(
        "-s TYPE",
        "type",
        "0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 SVR, 4 nu-SVR",
        one_of(*ESTIMATORS),
        "c_svc",
    ),
    Flag(
        "-t KERNEL",
        "kernel",
        "0 linear, 1 poly, 2 Gaussian (default), 3 tanh, 4 precomputed",
        one_of(*KERNEL_NAMES.values()),
        "rbf",
    ),
    Flag("-d DEGREE", "degree", "of the polynomial (3)", integer, 3),
    Flag("-g GAMMA", "gamma", "of the kernel (1 / the largest index)", number, 0),
    Flag("-r COEF0", "coef0", "of the polynomial and of tanh (0)", number, 0),
    Flag("-c COST", "C", "for types 0, 3 and 4 (1)", number, 1),
    Flag("-n NU", "nu", "for types 1, 2 and 4 (0.5)", number, 0.5),
    Flag("-p EPSILON", "epsilon", "half the width of type 3's tube (0.1)", number, 0.1),
    Flag("-m MEGABYTES", "cache_size", "of cache (by free memory)", number, "auto"),
    Flag("-e TOL", "tol", "stopping tolerance (0.001)", number, 1e-3),
    Flag("-h 0|1", "shrinking", "shrink the problem (1)", switch, True),
    Flag("-b 0|1", "probability", "fit a probability model (0)", switch, False),
    Flag(
        "-wLABEL WEIGHT",
        "weights",
        "multiply a class's cost (1)",
        number,
        labelled=True,
    ),
    Flag("-v FOLDS", "folds", "cross-validate, and write no model", integer),
    Flag("-q", "quiet", "print only the result of -v"),
]


def _serial_numbers(X: Matrix, error: RowError) -> Indices:
    """The index at which each row of a precomputed kernel has its own column."""
    serials, last = X[:, :1].toarray().ravel(), X.shape[1] - 1
    bad = np.flatnonzero((serials < 1) | (serials > last) | (serials % 1 != 0))
    if bad.size:
        cause = f"-t 4 needs 0:SERIAL first, a serial number from 1 to {last}"
        raise error(int(bad[0]), cause)
    return serials.astype(np.intp)


def _estimator(options: Options, y: Array, largest_index: int) -> Any:
    model = ESTIMATORS[options["type"]]()
    if options.get("rank") is not None and "rank" not in model.get_params():
        raise ValueError("--rank is for the types 0, 2 and 3")
    shared = options.keys() & model.get_params()
    model.set_params(**{key: options[key] for key in shared})
    is_unused = options["kernel"] in ("linear", "precomputed")
    model.gamma = (0 if is_unused else options["gamma"]) or 1 / max(1, largest_index)
    model.verbose = sys.stderr.isatty() and not options["quiet"]
    if options["type"].endswith("svc"):
        model.class_weight = class_factors(options["weights"], y)
    return model


def _machine_reports(
    svm_type: str, machines: Machines, order: Indices, rhos: Floats, capacities: Floats
) -> Iterator[str]:
    """A capacity is C times the number of rows, or 0 unless they all have one C."""
    n, owners = len(machines.indices), machines.owners
    masses = np.bincount(owners, np.abs(machines.coefficients), n)
    objectives = -machines.duals / machines.margins**2
    n_support = np.bincount(owners, minlength=n)
    for k, rho, capacity in zip(order, rhos, capacities, strict=True):
        yield f"optimization finished, #iter = {machines.n_steps[k]}"
        if svm_type == "nu_svc":
            yield f"C = {1 / machines.margins[k]:f}"
        elif svm_type == "nu_svr":
            yield f"epsilon = {machines.epsilons[k]:f}"
        elif svm_type != "one_class" and capacity:
            yield f"nu = {masses[k] / capacity:f}"
        yield f"obj = {objectives[k]:f}, rho = {rho:f}"
        yield f"nSV = {n_support[k]}, nBSV = {machines.n_bounded[k]}"


class Training:
    """One run of svm-train, on a CSR matrix whose column j holds index j."""

    def __init__(
        self,
        options: Options,
        X: Matrix,
        y: Floats,
        largest_index: int,
        error: RowError,
    ) -> None:
        self.options, self.X = options, X
        self.classifies = options["type"].endswith("svc")
        self.regresses = options["type"].endswith("svr")
        self.y: Array = class_labels(y, error) if self.classifies else y
        self.model = _estimator(options, self.y, largest_index)
        self._serials: Indices | None = None
        if self.model.kernel == "precomputed":
            self._serials = _serial_numbers(X, error)
            self.X = kernel_values(X, self._serials)

    def check(self) -> None:
        """Refuse parameters as a fit would. One step of one is enough to meet every check."""
        if not self.classifies or np.ptp(self.y):
            trial = copy(self.model).set_params(max_iter=1, verbose=False)
            trial.set_params(**{"probability": False} if self.classifies else {})
            with warnings.catch_warnings(action="ignore"):
                trial._fit(self.X, self.y, None)

    def cross_predict(self, n_folds: int) -> Floats:
        return cross_predict(self.model, self.X, self.y, check_folds(n_folds, self.y))

    def cross_validate(self) -> float:
        """Prints and returns the accuracy in percent, or the mean squared error."""
        predicted = self.cross_predict(self.options["folds"])
        return report_folds(self.y, predicted, self.regresses)

    def fit(self) -> tuple[ModelFile, str]:
        """The model, and the lines that svm-train prints about it."""
        model, X, y, noise_scale = self.model, self.X, self.y, None
        if self.regresses and self.options["probability"]:
            noise_scale = laplace_scale(y - cross_predict(model, X, y, 5))
        machines = model._fit(X, y, None)
        if self.classifies:
            model._order = libsvm_order(model.classes_, y)
        elif self.regresses:
            model._noise_scale = noise_scale
        elif self.options["probability"]:
            model._density_marks = density_marks(model.decision_function(X), model.tol)
            if model._density_marks is None:
                warn(
                    "no probability model: it needs 5 samples on each side of the boundary"
                )
        stored = to_file(model)
        if self._serials is not None:
            stored.vectors[:, 0] = self._serials[stored.rows]
        if machines is None:
            summary = f"obj = {model.objective_:f}, gap = {model.dual_gap_:f}"
            return stored, f"{summary}\nTotal centres = {len(model.support_)}"
        return stored, "\n".join(self._report(machines))

    def _report(self, machines: Machines) -> Iterator[str]:
        model, svm_type, C = self.model, self.options["type"], self.options["C"]
        if not self.classifies:
            if getattr(model, "_noise_scale", None) is not None:
                yield f"{NOISE_MODEL} {model._noise_scale:g}"
            rho, capacity = -model.intercept_, np.array([C * len(self.y)])
            yield from _machine_reports(svm_type, machines, np.arange(1), rho, capacity)
            return
        sizes = np.array(
            [np.count_nonzero(self.y == label) for label in model.classes_]
        )
        order, signs = reorder_pairs(model._order)
        i, j = (side[order] for side in np.triu_indices(len(sizes), 1))
        costs, flip = C * model.class_weight_, -1 if model._is_binary else 1
        capacities = np.where(costs[i] == costs[j], costs[i] * (sizes[i] + sizes[j]), 0)
        rhos = -flip * signs * model.intercept_[order]
        yield from _machine_reports(svm_type, machines, order, rhos, capacities)
        yield f"Total nSV = {len(model.support_)}"
