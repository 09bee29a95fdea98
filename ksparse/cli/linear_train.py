"""Train a linear model on a data file, as LIBLINEAR's train does."""

from pathlib import Path

from .._core.command import Command, Options
from ..compat._linear_training import (
    FLAGS,
    SOLVERS_HELP,
    LinearTraining,
    check_options,
    settle_defaults,
)
from ..io.files import check_writable
from ..io.liblinear_format import write_linear_model
from ..io.svmlight import read_from_one, single_labels

COMMAND = Command(
    "linear-train",
    "DATA [MODEL]",
    FLAGS,
    "-s 0 -c 4 -B 1 train.txt my.model",
    SOLVERS_HELP,
)


def run(given: Options) -> None:
    check_options(options := settle_defaults(given))
    target = options["model"] or f"{Path(options['data']).name}.model"
    if options["folds"] is None:
        check_writable(target)
    lines = read_from_one(options["data"])
    training = LinearTraining(options, lines.X, single_labels(lines), lines.error)
    del lines  # The file's text.

    def say(text: str) -> None:
        if not options["quiet"]:
            print(text)

    if options["search"]:
        training.report_search(say)
    elif options["folds"] is not None:
        training.cross_validate()
    else:
        stored, report = training.fit()
        write_linear_model(target, stored)
        say(report)
