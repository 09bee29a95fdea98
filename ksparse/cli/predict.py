"""Apply any model to a table; or to a data file, as svm-predict does."""

from .._core.command import Command, Flag, Options
from ..compat._scores import PREDICT_FLAGS
from ..io.archive import is_archive, load
from ..io.files import check_writable
from ..io.libsvm import load_libsvm
from .predict_rows import as_svm_predict
from .table_flags import READING, TARGET, is_table

COMMAND = Command(
    "predict",
    "DATA MODEL OUTPUT",
    [
        *PREDICT_FLAGS,
        Flag("-r FILE", "ranges", "scale LIBSVM's rows by this range file first"),
        Flag(
            TARGET.usage,
            TARGET.key,
            "a table's column of true values, to score against",
        ),
        *READING,
    ],
    "-b 1 new.csv my.ksparse predictions.csv",
    "MODEL is a LIBSVM model file or any archive. Rows need no labels, and tables no target.",
)


def run(options: Options) -> None:
    check_writable(
        options["output"],
        keep=[options["model"]] + [options["data"]] * is_table(options),
    )
    path, is_stored = options["model"], is_archive(options["model"])
    if is_stored or is_table(options):
        from .predict_any import predict_any  # LIBSVM's own files should start quickly.

        model = load(path) if is_stored else load_libsvm(path)
        lines = predict_any(model, options)
    else:
        lines = as_svm_predict(load_libsvm(path, zero_based=True), options)
    if lines and not options["quiet"]:
        print(*lines, sep="\n")
