"""Scale a data file, choose C and gamma, and write the best SVM, as easy.py does."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import plot
from .._core.aliases import Array, Matrix
from .._core.command import Command, Flag, Options, number, one_of, switch
from ..compat._labels import class_labels, libsvm_order
from ..compat._prediction import votes
from ..compat._scores import summary
from ..io.archive import save
from ..io.files import check_writable
from ..io.libsvm import save_libsvm
from ..io.libsvm_format import check_index
from ..io.ranges import Ranges, write_ranges
from ..io.svmlight import read_data, single_labels
from ..models.svm.regressors import SVR
from ..models.svm.tuning import SVCCV, SVRCV
from ..models.tables.features import features_of, learn_features
from .figures import PLOT, check_plot, save_plot
from .folds import FOLDS, RANK, shuffled_folds
from .predict_table import read_for, table_summary
from .scaling import range_file_of
from .table_flags import TRAINING, is_table
from .tables import read_problem


def powers_of_two(text: str) -> list[float]:
    """exponents as BEGIN,END,STEP, with at most 1000 steps from BEGIN to END"""
    begin, end, step = map(number, text.split(","))
    if (
        not step
        or not 0 <= (end - begin) / step < 1000
        or max(abs(begin), abs(end)) > 1000
    ):
        raise ValueError
    n_steps = int((end - begin) / step + 1e-9)
    return [2 ** (begin + k * step) for k in range(n_steps + 1)]


def is_regression(text: str) -> bool:
    """0 or 3"""
    return bool(["0", "3"].index(text))


COMMAND = Command(
    "tune",
    "DATA [MODEL]",
    [
        Flag(
            "-s TYPE",
            "regression",
            "0 C-SVC (default), 3 SVR (default for a table's numbers)",
            is_regression,
        ),
        Flag(
            "-t KERNEL",
            "kernel",
            "0 linear, 1 poly, 2 Gaussian (default), 3 tanh",
            one_of("linear", "poly", "rbf", "sigmoid"),
            "rbf",
        ),
        Flag(
            "-log2c B,E,S",
            "Cs",
            "try C = 2^B to 2^E, in steps of S (7 values)",
            powers_of_two,
            7,
        ),
        Flag(
            "-log2g B,E,S",
            "gammas",
            "the same for gamma (5 values that suit the data)",
            powers_of_two,
            5,
        ),
        Flag(
            "-p EPSILON",
            "epsilon",
            "half the width of SVR's tube (0.1, or less for small labels)",
            number,
            "auto",
        ),
        FOLDS,
        RANK,
        Flag(
            "-b 0|1",
            "probability",
            "fit a classifier's probability model (0)",
            switch,
            False,
        ),
        Flag("--range FILE", "range", "for the scaling (MODEL with the suffix .range)"),
        Flag("--test FILE", "test", "score the best model on this file"),
        PLOT,
        *TRAINING,
        Flag("-q", "quiet", "print only the choice"),
    ],
    "train.txt my.model --test test.txt",
)


def _line(options: Options, parameters: dict[str, float], score: float) -> str:
    chosen = " ".join(
        f"{name[0].lower()}={value:.6g}" for name, value in parameters.items()
    )
    if options["regression"]:
        return f"{chosen} mse={-score:g}"
    return f"{chosen} rate={100 * score:g}"


def _measure_ranges(X: Matrix, y: Array) -> Ranges:
    """Mostly empty columns are scaled from 0, so that they stay so."""
    sparse = X.nnz < len(y) * len(np.unique(X.indices)) / 2
    return Ranges.measure(X, y, (0.0 if sparse else -1.0, 1.0))


def _search(options: Options, X: Matrix, y: Array) -> Any:
    shared = {key: options[key] for key in ("Cs", "gammas", "kernel", "rank")}
    shared["cv"] = shuffled_folds(options["folds"], X, y, not options["regression"])
    shared["verbose"] = sys.stderr.isatty() and not options["quiet"]
    if options["regression"]:
        shared |= {"epsilon": options["epsilon"], "scoring": "neg_mean_squared_error"}
        return SVRCV(**shared).fit(X, y)
    return SVCCV(**shared).fit(X, y)


def _tuned(options: Options, X: Matrix, y: Array) -> Any:
    search = _search(options, X, y)
    if options["probability"] and not options["regression"]:
        search.best_estimator_.set_params(probability=True).fit(X, y)
    return search


def _report(options: Options, search: Any) -> None:
    model = search.best_estimator_
    if options["plot"]:
        save_plot(options["plot"], partial(plot.cv_results, search))
    if not options["quiet"]:
        results = search.cv_results_
        for point in zip(results["params"], results["mean_test_score"], strict=True):
            print(_line(options, *point))
        if options["regression"] and model.epsilon < SVR().epsilon:
            print(f"The tube has p={model.epsilon:.6g}")
    print("Best", _line(options, search.best_params_, search.best_score_))


def _tune_on_table(options: Options) -> list[str]:
    """Returns the arguments for `predict`."""
    target = options["model"] or f"{Path(options['data']).name}.ksparse"
    if options["range"]:
        raise ValueError(
            "--range is not for a table, whose scaling is within the model"
        )
    check_writable(target, keep=[options["data"]])
    regresses = options["regression"]
    problem = read_problem(options, None if regresses is None else not regresses)
    options = options | {"regression": not problem.classifies}
    features = learn_features(problem.cells, problem.levels)
    if options["test"]:  # Fail before the long work.
        X_test, y_test = read_for(
            problem.wrap(None, features), options | {"data": options["test"]}
        )
    search = _tuned(options, features_of(problem.cells, features), problem.y)
    save(model := problem.wrap(search.best_estimator_, features), target)
    _report(options, search)
    if options["test"]:
        print(
            *table_summary(y_test, model.predict(X_test), options["regression"]),
            sep="\n",
        )
    return ["DATA", target, "OUTPUT"]


def _tune_on_rows(options: Options) -> list[str]:
    """Returns the arguments for `predict`."""
    target = options["model"] or f"{Path(options['data']).name}.model"
    range_file = options["range"] or range_file_of(target)
    if Path(target).resolve() == Path(range_file).resolve():
        raise ValueError("the model and the range file need different names")
    for path in (target, range_file):
        check_writable(path)
    lines = read_data(options["data"], base=0)
    check_index(lines.X.shape[1] - 1)
    y: Array = single_labels(lines)
    if not options["regression"]:
        y = class_labels(y, lines.error)
    ranges = _measure_ranges(lines.X, y)
    if options["test"]:  # Fail before the long work.
        test = read_data(options["test"], base=0)
        X_test, y_test = ranges.scale(test.X), single_labels(test)
    search = _tuned(options, ranges.scale(lines.X), y)
    model = search.best_estimator_
    if not options["regression"]:
        model._order = libsvm_order(model.classes_, y)
    save_libsvm(model, target, zero_based=True)
    write_ranges(range_file, ranges)
    _report(options, search)
    if options["test"]:
        print(*summary(options["regression"], y_test, votes(model, X_test)), sep="\n")
    return ["-r", range_file, "DATA", target, "OUTPUT"]


def run(options: Options) -> None:
    check_plot(options["plot"])
    arguments = (_tune_on_table if is_table(options) else _tune_on_rows)(options)
    if not options["quiet"]:
        print(f"Predict with: ksparse predict {shlex.join(arguments)}")
