"""Apply a linear model to a data file, as LIBLINEAR's predict does."""

from .._core.command import Command, Options
from ..compat._linear_training import linear_predictions
from ..compat._scores import PREDICT_FLAGS, prediction_lines, summary
from ..io.files import check_writable, write_text
from ..io.liblinear_format import REGRESSORS, read_linear_model
from ..io.svmlight import labels_if_any, read_from_one

COMMAND = Command(
    "linear-predict",
    "DATA MODEL OUTPUT",
    PREDICT_FLAGS,
    "test.txt my.model predictions.txt",
)


def run(options: Options) -> None:
    check_writable(options["output"], keep=[options["model"]])
    model, lines = read_linear_model(options["model"]), read_from_one(options["data"])
    y, by_probability = labels_if_any(lines), options["probability"]
    labels, values = linear_predictions(model, lines.X, by_probability)
    output = [" ".join(["labels", *map(str, model.labels)])] if by_probability else []
    output += prediction_lines(labels, values if by_probability else None)
    with write_text(options["output"]) as file:
        file.write("\n".join([*output, ""]).encode())
    if y is not None and not options["quiet"]:
        for line in summary(model.solver in REGRESSORS, y, labels):
            print(line.removesuffix(" (classification)"))
