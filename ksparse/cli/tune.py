"""Scale a data file, choose C and gamma, and write the best SVM, as easy.py does."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import plot
from .._core.aliases import Array
from .._core.command import Command, Flag, Options, integer, number, switch
from ..compat._prediction import summary, votes
from ..compat._training import libsvm_order
from ..io.files import check_writable
from ..io.libsvm import save_libsvm
from ..io.ranges import Ranges, write_ranges
from ..io.svmlight import read_data, single_labels
from ..models.svm.tuning import SVCCV, SVRCV
from .figures import PLOT, check_plot, save_plot
from .svm_data import class_labels, shuffled_folds


def powers_of_two(text: str) -> list[float]:
    """exponents as BEGIN,END,STEP, with at most 1000 steps from BEGIN to END"""
    begin, end, step = map(number, text.split(","))
    if (
        not step
        or not 0 <= (end - begin) / step < 1000
        or max(abs(begin), abs(end)) > 1000
    ):
        raise ValueError
    return (
        2 ** (begin + step * np.arange(int((end - begin) / step + 1e-9) + 1))
    ).tolist()


def is_regression(text: str) -> bool:
    """0 or 3"""
    return bool(["0", "3"].index(text))


def kernel_name(text: str) -> str:
    """a number from 0 to 3"""
    return ["linear", "poly", "rbf", "sigmoid"][["0", "1", "2", "3"].index(text)]


COMMAND = Command(
    "tune",
    "DATA [MODEL]",
    [
        Flag("-s TYPE", "regression", "0 C-SVC (default), 3 SVR", is_regression, False),
        Flag(
            "-t KERNEL",
            "kernel",
            "0 linear, 1 poly, 2 Gaussian (default), 3 tanh",
            kernel_name,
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
            "-p EPSILON", "epsilon", "half the width of SVR's tube (0.1)", number, 0.1
        ),
        Flag("-v FOLDS", "folds", "for cross-validation (5)", integer, 5),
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
        Flag("-q", "quiet", "print only the choice"),
    ],
    "train.txt my.model --test test.txt",
)


def _line(options: Options, parameters: dict[str, float], score: float) -> str:
    chosen = " ".join(
        f"{name[0].lower()}={value:.6g}" for name, value in parameters.items()
    )
    return (
        f"{chosen} mse={-score:g}"
        if options["regression"]
        else f"{chosen} rate={100 * score:g}"
    )


def run(options: Options) -> None:
    target = options["model"] or f"{Path(options['data']).name}.model"
    range_file = options["range"] or f"{target.removesuffix('.model')}.range"
    if Path(target).resolve() == Path(range_file).resolve():
        raise ValueError("the model and the range file need different names")
    check_plot(options["plot"])
    for path in (target, range_file):
        check_writable(path)
    lines = read_data(options["data"], base=0)
    test = options["test"] and read_data(options["test"], base=0)
    y: Array = single_labels(lines) if options["regression"] else class_labels(lines)
    # From 0, mostly empty columns stay so.
    sparse = lines.X.nnz < len(y) * len(np.unique(lines.X.indices)) / 2
    ranges = Ranges.measure(lines.X, y, (0.0 if sparse else -1.0, 1.0))
    X = ranges.scale(lines.X)

    shared = {key: options[key] for key in ("Cs", "gammas", "kernel")}
    shared["cv"] = shuffled_folds(options["folds"], X, y, not options["regression"])
    shared["verbose"] = sys.stderr.isatty() and not options["quiet"]
    search: Any = (
        SVRCV(epsilon=options["epsilon"], scoring="neg_mean_squared_error", **shared)
        if options["regression"]
        else SVCCV(**shared)
    )
    model = search.fit(X, y).best_estimator_
    if not options["regression"]:
        if options["probability"]:
            model.set_params(probability=True).fit(X, y)
        model._order = libsvm_order(model.classes_, y)
    save_libsvm(model, target, zero_based=True)
    write_ranges(range_file, ranges)

    if options["plot"]:
        save_plot(options["plot"], partial(plot.cv_results, search))

    results = search.cv_results_
    for parameters, score in zip(
        results["params"], results["mean_test_score"], strict=True
    ):
        if not options["quiet"]:
            print(_line(options, parameters, score))
    print("Best", _line(options, search.best_params_, search.best_score_))
    if test:
        print(
            *summary(model, single_labels(test), votes(model, ranges.scale(test.X))),
            sep="\n",
        )
    if not options["quiet"]:
        print(f"Predict with: ksparse predict -r {range_file} DATA {target} OUTPUT")
