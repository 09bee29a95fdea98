"""Train an SVM on a data file, as svm-train does."""

from pathlib import Path

from .._core.command import Command, Options
from ..compat._training import FLAGS, cross_validate, estimator, fit, report
from ..io.files import check_writable
from ..io.libsvm import save_libsvm
from ..io.svmlight import read_data, single_labels
from .svm_data import class_labels, training_kernel

COMMAND = Command(
    "train", "DATA [MODEL]", FLAGS, "-c 10 -g 0.05 -w-1 2 train.txt my.model"
)


def run(options: Options) -> None:
    target = options["model"] or f"{Path(options['data']).name}.model"
    if options["folds"] is None:
        check_writable(target)
    lines = read_data(options["data"], base=0)
    y = class_labels(lines) if options["type"].endswith("svc") else single_labels(lines)
    model = estimator(options, y, lines.X.shape[1] - 1)
    X, columns = (
        training_kernel(lines) if model.kernel == "precomputed" else (lines.X, None)
    )
    del lines  # It holds the file's text.
    if options["folds"] is not None:
        cross_validate(options, model, X, y)
        return
    machines = fit(options, model, X, y)
    if columns is not None:
        model.support_ = columns[model.support_]
    save_libsvm(model, target, zero_based=True)
    if not options["quiet"]:
        print("\n".join(report(options, model, machines, y)))
