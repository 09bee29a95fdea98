"""Train an SVM on a data file, as svm-train does."""

from pathlib import Path

from .._core.command import Command, Options
from ..compat._training import FLAGS, Training
from ..io.files import check_writable
from ..io.libsvm_format import check_index, write_model
from ..io.svmlight import read_data, single_labels
from .folds import RANK

COMMAND = Command(
    "train", "DATA [MODEL]", [*FLAGS, RANK], "-c 10 -g 0.05 -w-1 2 train.txt my.model"
)


def run(options: Options) -> None:
    target = options["model"] or f"{Path(options['data']).name}.model"
    if options["folds"] is None:
        check_writable(target)
    lines = read_data(options["data"], base=0)
    X, y = lines.X, single_labels(lines)
    if options["folds"] is None:
        check_index(X.shape[1] - 1)
    training = Training(options, X, y, X.shape[1] - 1, lines.error)
    del lines, X  # The file's text, and a precomputed kernel's sparse form.
    if options["folds"] is not None:
        training.cross_validate()
        return
    stored, report = training.fit()
    write_model(target, stored, base=0)
    if not options["quiet"]:
        print(report)
