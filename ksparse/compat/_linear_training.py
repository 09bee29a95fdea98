"""LIBLINEAR's flags, its training and its predictions, for the commands and for Python."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, softmax

from .._core.aliases import Array, Floats, Matrix
from .._core.arguments import check_real
from .._core.command import Flag, Options, integer, number
from .._core.exceptions import warn
from ..io.liblinear_format import CLASSIFIERS, REGRESSORS, LinearFile, solver_names
from ..models.common.convergence import warn_if_short
from ..models.linear.liblinear import LinearMachines, LinearObjective, linear_scores
from ..models.linear.liblinear_search import cross_predict, search_C
from ..solvers.stopping import Limits, Stop
from ._labels import RowError, check_folds, class_factors, class_labels, libsvm_order
from ._scores import report_folds

FLAGS = [
    Flag("-s SOLVER", "solver_type", "see below (1)", integer),
    Flag("-c COST", "C", "the weight of the losses (1)", number),
    Flag("-p EPSILON", "p", "half the width of a regression's tube (0.1)", number),
    Flag("-n NU", "nu", "the share of outliers, for solver 21 (0.5)", number, 0.5),
    Flag("-e TOL", "eps", "stopping tolerance (LIBLINEAR's, by solver)", number),
    Flag(
        "-B BIAS",
        "bias",
        "add a feature of this value, if it is 0 or more (-1)",
        number,
        -1.0,
    ),
    Flag(
        "-R", "free_bias", "with -B 1, do not penalise it (solvers 0, 2, 5, 6 and 11)"
    ),
    Flag(
        "-wLABEL WEIGHT",
        "weights",
        "multiply a class's cost (1)",
        number,
        labelled=True,
    ),
    Flag("-v FOLDS", "folds", "cross-validate, and write no model", integer),
    Flag("-C", "search", "find the best C (solvers 0 and 2), or C and p (11)"),
    Flag("-q", "quiet", "print only the result of -v or -C"),
]
SOLVERS_HELP = """Solvers
  0, 7    logistic regression         6       the same, with an l1 penalty
  1, 2    SVM, squared hinge          5       the same, with an l1 penalty
  3       SVM, hinge                  4       all classes at once (Crammer and Singer)
  11, 12  regression, squared loss    13      regression, absolute loss
  21      one class"""

# By solver: its loss, LIBLINEAR's default for -e, and the `tol` that is then as accurate.
_SOLVERS = {
    0: ("log_loss", 0.01, 1e-3),
    1: ("squared_hinge", 0.1, 0.01),
    2: ("squared_hinge", 0.01, 0.01),
    3: ("hinge", 0.1, 0.1),
    4: ("crammer_singer", 0.1, 0.1),
    5: ("squared_hinge", 0.01, 0.01),
    6: ("log_loss", 0.01, 0.01),
    7: ("log_loss", 0.1, 1e-3),
    11: ("squared_epsilon_insensitive", 1e-4, 1e-3),
    12: ("squared_epsilon_insensitive", 0.1, 0.01),
    13: ("epsilon_insensitive", 0.1, 0.1),
    21: ("one_class", 0.01, 0.01),
}
LOGISTIC, _WITH_L1, _MAY_FREE_BIAS, _SEARCHED = (
    (0, 6, 7),
    (5, 6),
    (0, 2, 5, 6, 11),
    (0, 2, 11),
)
_MOST_STEPS = 10_000  # There is no flag for it, so it only ends a fit that is hopeless.
_SEARCH_FOLDS, _N_TUBES = 5, 20  # As in LIBLINEAR.
_ADVICE = dict.fromkeys(
    [Stop.STEPS, Stop.ROUNDING], "scale the data, lower -c, or raise -e"
)


def settle_defaults(options: Options) -> Options:
    """With the defaults that depend on other flags. `start_C` and `start_p` are for -C."""
    given, solver = (
        {key: value for key, value in options.items() if value is not None},
        1,
    )
    if options["search"]:
        solver, given = 2, {"folds": _SEARCH_FOLDS} | given
    solver = given.setdefault("solver_type", solver)
    if solver not in _SOLVERS:
        raise ValueError(
            f"-s needs one of {', '.join(map(str, _SOLVERS))}, got {solver}"
        )
    starts = {"start_C": options["C"], "start_p": options["p"]}
    return options | {"C": 1.0, "p": 0.1, "eps": _SOLVERS[solver][1]} | starts | given


def check_options(options: Options) -> None:
    solver = options["solver_type"]
    if solver not in _SOLVERS:
        raise ValueError(f"unknown solver type {solver}")
    check_real("-e", options["eps"], above=0)
    check_real("-c", options["C"], above=0)
    if solver in REGRESSORS:
        check_real("-p", options["p"], at_least=0)
    if solver == solver_names.ONECLASS_SVM:
        check_real("-n", options["nu"], above=0, at_most=1)
        if options["bias"] >= 0:
            raise ValueError("solver 21 has its own offset, rho: leave out -B")
    if options["free_bias"] and (options["bias"] != 1 or solver not in _MAY_FREE_BIAS):
        raise ValueError("-R needs -B 1, and one of the solvers 0, 2, 5, 6 and 11")
    if options["search"] and solver not in _SEARCHED:
        raise ValueError("-C needs one of the solvers 0, 2 and 11")


class LinearTraining:
    """One run of LIBLINEAR's `train`. Column 0 of X holds index 1."""

    def __init__(self, options: Options, X: Matrix, y: Floats, error: RowError) -> None:
        check_options(options)
        self.options, self.solver, self.y = options, int(options["solver_type"]), y
        loss, usual_eps, usual_tol = _SOLVERS[self.solver]
        self.limits = Limits(usual_tol * options["eps"] / usual_eps, _MOST_STEPS)
        self.labels: Array = np.empty(0, int)
        targets: Array = y
        by_class = None
        if self.solver in CLASSIFIERS:
            classes = np.unique(class_labels(y, error, "-s 11"))
            order = libsvm_order(classes, y)
            self.labels = classes[order]
            # Of two classes, LIBLINEAR's first scores above 0, and our second.
            self._classes = self.labels[::-1] if self._has_one_score else self.labels
            targets = np.argsort(self._classes)[classes.searchsorted(y)]
            factors = class_factors(options["weights"], classes)
            by_class = np.array(
                [check_real("-w", factors[k], above=0) for k in self._classes]
            )
        terms = options["C"], options["p"], options["nu"], float(options["bias"])
        objective = LinearObjective(
            loss, self.solver in _WITH_L1, *terms, bool(options["free_bias"]), by_class
        )
        self.machines = LinearMachines(X, targets, objective)

    @property
    def _has_one_score(self) -> bool:
        return len(self.labels) == 2 and self.solver != solver_names.MCSVM_CS

    def fit(self) -> tuple[LinearFile, str]:
        """The model, and the lines to print about it."""
        if len(self.labels) == 1:
            warn("the training data has only one class")
        verbose = sys.stderr.isatty() and not self.options["quiet"]
        W, outcome = self.machines.fit(self.limits, None, verbose)
        warn_if_short(solver_names(self.solver).name, outcome, _ADVICE)
        rho, lines = 0.0, []
        if self.solver == solver_names.ONECLASS_SVM:
            W, rho = W[:-1], -float(W[-1, 0])
        for fit in self.machines.fits:
            lines.append(f"optimization finished, #iter = {fit.outcome.n_steps}")
            lines.append(f"Objective value = {fit.objective:f}, gap = {fit.gap:g}")
        if self.solver in _WITH_L1:
            lines.append(f"#nonzeros/#features = {np.count_nonzero(W)}/{W.size}")
        bias = self.machines.objective.bias
        return LinearFile(self.solver, self.labels.tolist(), W, bias, rho), "\n".join(
            lines
        )

    def cross_predict(self, n_folds: int) -> Floats:
        found = cross_predict(self.machines, check_folds(n_folds, self.y), self.limits)
        return (
            self._classes[found.astype(int)].astype(float)
            if self.labels.size
            else found
        )

    def cross_validate(self) -> float:
        """Prints and returns the accuracy in percent, or the mean squared error."""
        predicted = self.cross_predict(self.options["folds"])
        return report_folds(self.y, predicted, self.solver in REGRESSORS)

    def _tubes(self) -> list[float]:
        step, start = (
            float(np.abs(self.y).max()) / _N_TUBES,
            self.options["start_p"] or 0,
        )
        n_steps = (
            min(_N_TUBES - 1, int(start / step)) if start > 0 < step else _N_TUBES - 1
        )
        return [k * step for k in range(n_steps if step else 0, -1, -1)]

    def search(self, say: Callable[[str], None]) -> tuple[float, float, float]:
        """The best C and p, or -1; and their accuracy from 0 to 1, or mean squared error."""
        n_folds, regresses = (
            check_folds(self.options["folds"], self.y),
            self.solver in REGRESSORS,
        )
        best = math.inf, 0.0, -1.0
        for p in self._tubes() if regresses else [-1.0]:
            self.machines.objective = replace(
                self.machines.objective, epsilon=max(0, p)
            )
            first = self.options["start_C"]
            Cs, errors, is_cut = search_C(self.machines, n_folds, first, self.limits)
            for C, error in zip(Cs.tolist(), errors.tolist(), strict=True):
                score = f"rate={100 * (1 - error):g}"
                score = (
                    f"p={p:7.2f}\tMean squared error={error:g}" if regresses else score
                )
                say(f"log2c={math.log2(C):7.2f}\t{score}")
                best = (error, C, p) if error < best[0] else best
            if is_cut:
                say("WARNING: maximum C reached.")
        error, C, p = best
        return C, p, error if regresses else 1 - error

    def report_search(self, say: Callable[[str], None]) -> tuple[float, float, float]:
        """`search`, with its result printed."""
        print(
            f"Doing parameter search with {self.options['folds']}-fold cross validation."
        )
        C, p, score = self.search(say)
        if self.solver in REGRESSORS:
            print(f"Best C = {C:g} Best p = {p:g}  CV MSE = {score:g}")
        else:
            print(f"Best C = {C:g}  CV accuracy = {100 * score:g}%")
        return C, p, score


def linear_predictions(
    model: LinearFile, X: Matrix, probability: bool
) -> tuple[Floats, Floats]:
    """The labels, and the decision values or the probabilities. X may have any width."""
    if probability and model.solver not in LOGISTIC:
        raise ValueError(
            "probabilities need logistic regression: train with -s 0, 6 or 7"
        )
    scores = linear_scores(X, model.W, max(0, model.bias), model.n_features) - model.rho
    if model.solver in REGRESSORS:
        return scores[:, 0], scores
    # LIBLINEAR reads only the first score of two classes, even if there are two.
    best = (
        (scores[:, 0] <= 0).astype(int)
        if model.n_classes == 2
        else scores.argmax(axis=1)
    )
    labels = np.array(model.labels or [1, -1], float)[best]
    if not probability:
        return labels, scores
    if model.n_classes == 2:
        return labels, expit(np.hstack([scores, -scores]))
    return labels, softmax(log_expit(scores), axis=1)
