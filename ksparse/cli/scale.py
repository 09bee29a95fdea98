"""Scale a data file's features to a range, as svm-scale does."""

import sys
from dataclasses import replace

import numpy as np

from .._core.command import Command, Flag, Options, number
from .._core.exceptions import warn
from .._core.progress import Progress
from ..io.lines import format_lines, row_batches
from ..io.ranges import Ranges, read_ranges, write_ranges
from ..io.svmlight import read_data, single_labels, with_queries

COMMAND = Command(
    "scale",
    "DATA",
    [
        Flag("-l LOWER", "lower", "the features' lower limit (-1)", number, -1.0),
        Flag("-u UPPER", "upper", "the features' upper limit (1)", number, 1.0),
        Flag("-y LOWER UPPER", "y", "scale the labels too", number),
        Flag("-s FILE", "save", "save the ranges"),
        Flag("-r FILE", "restore", "use saved ranges, and their limits"),
    ],
    "-l 0 -s ranges.txt train.txt > train.scaled",
)


def run(options: Options) -> None:
    limits = options["lower"], options["upper"]
    y_limits = options["y"] and tuple(options["y"])
    if any(lower >= upper for lower, upper in filter(None, [limits, y_limits])):
        raise ValueError("a lower limit must be below its upper limit")
    if options["save"] and options["restore"]:
        raise ValueError("-s and -r cannot be used together")
    lines = read_data(options["data"], base=0)
    X, y = lines.X, single_labels(lines)
    ranges = Ranges.measure(X, y, limits, y_limits, first_filled=1)
    if options["restore"]:
        measured, ranges = (
            ranges,
            replace(read_ranges(options["restore"]), first_filled=1),
        )
        if ranges.y_limits is None:
            ranges = replace(ranges, y_limits=y_limits, y_range=measured.y_range)
        unseen = np.setdiff1d(measured.features, ranges.features)
        if unseen.size:
            warn(
                f"{unseen.size} features, from index {unseen[0]} on, are not in "
                f"{options['restore']} and are dropped"
            )
    if 0 in ranges.features and (n_absent := len(y) - np.count_nonzero(X.indices == 0)):
        warn(
            f"index 0 is absent from {n_absent} rows, and stays 0 there, as in svm-scale. "
            "`predict -r` would scale it: use `scale -r`, or number the features from 1"
        )
    if options["save"]:
        write_ranges(options["save"], ranges)

    heads = [f"{label:.17g}" for label in ranges.scale_labels(y).tolist()]
    heads = with_queries(heads, lines.queries.tolist())
    most_entries = X.nnz + len(y) * int(np.count_nonzero(ranges.scaled_zeros))
    verbose, n_written = sys.stderr.isatty() and not sys.stdout.isatty(), 0
    with Progress("rows", len(y), verbose) as progress:
        for part in row_batches(len(y), most_entries):
            scaled = ranges.scale(X[part])
            text = format_lines(heads[part], scaled, base=0, n_digits=6)
            sys.stdout.buffer.write(text.replace(b"\n", b" \n"))  # As svm-scale does.
            n_written += scaled.nnz
            progress.advance(scaled.shape[0])
    if n_written > X.nnz:
        warn(
            f"scaling made {n_written} non-zeros of {X.nnz}. "
            "Use -l 0 to keep non-negative data sparse"
        )
