"""Data files in the text format of LIBSVM and SVMlight."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from .._core.aliases import ArrayLike, Floats, SamplesLike, TargetsLike
from .._core.arguments import check_flags, check_integer
from .._core.docstrings import documented
from .._core.sparse_arrays import as_matrix
from .._core.targets import check_labels, check_real_target
from .._core.validation import check_matrix
from .files import FilePath, read_text, write_text
from .lines import Lines, format_number, parse_lines, write_lines


def read_data(path: FilePath, base: int) -> Lines:
    lines = parse_lines(path, read_text(path), base)
    if lines.X.shape[0] == 0:
        raise ValueError(f"{path}: the file has no samples")
    return lines


def read_from_one(path: FilePath) -> Lines:
    """For a command, whose user cannot ask for another base."""
    try:
        return read_data(path, base=1)
    except ValueError as error:
        raise ValueError(str(error).removesuffix(": pass zero_based=True")) from None


def labels_if_any(lines: Lines) -> Floats | None:
    """A label for every row, or None if no row has one."""
    return single_labels(lines) if len(lines.labels) else None


def single_labels(lines: Lines) -> Floats:
    counts = np.diff(lines.label_starts)
    if (counts != 1).any():
        row = int(np.argmax(counts != 1))
        if counts[row] == 0:
            raise lines.error(
                row, "no label, which only io.load_svmlight(multilabel=True) allows"
            )
        raise lines.error(
            row,
            "a comma in the label: a CSV file, a decimal comma, or several labels, "
            "which need io.load_svmlight(multilabel=True)",
        )
    return lines.labels


def set_width(lines: Lines, n_features: int, base: int) -> None:
    X = lines.X
    if X.nnz and X.shape[1] > n_features:
        entry = int(np.argmax(X.indices >= n_features))
        cause = f"index {X.indices[entry] + base} is beyond n_features={n_features}"
        raise lines.error(lines.row_of(entry), cause)
    X.resize(X.shape[0], n_features)


@documented
def load_svmlight(
    path: FilePath,
    n_features: int | None = None,
    zero_based: bool = False,
    *,
    multilabel: bool = False,
    query_id: bool = False,
) -> tuple[Any, ...]:
    """Read a data file in LIBSVM's format.

    Parameters
    ----------
    n_features : int or None
        The width of X. None is the largest index, so give a test file the training file's.
    zero_based
        Whether indices start at 0, and not at 1. The base is never guessed.
    multilabel : bool
        Whether a row may have several labels.
    query_id : bool
        Whether to return the queries too.

    Returns
    -------
    X : csr_matrix of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        With `multilabel`, a list of tuples.
    queries : ndarray of shape (n_samples,)
        Only with `query_id`: each row's `qid:`, or -1.

    Examples
    --------
    >>> from ksparse import io
    >>> io.dump_svmlight([[0, 2.5]], [1], "data.txt.gz")
    >>> X, y = io.load_svmlight("data.txt.gz")
    >>> print(X.toarray(), y)
    [[0.  2.5]] [1.]
    """
    check_flags(zero_based=zero_based, multilabel=multilabel, query_id=query_id)
    base = 0 if zero_based else 1
    lines = read_data(path, base)
    if n_features is not None:
        set_width(lines, check_integer("n_features", n_features, 1), base)
    y: Any
    if multilabel:
        labels = lines.labels.tolist()
        y = [tuple(labels[start:stop]) for start, stop in pairwise(lines.label_starts)]
    else:
        y = single_labels(lines)
    X = as_matrix(lines.X)
    return (X, y, lines.queries.copy()) if query_id else (X, y)


def _label_fields(y: Any, n_rows: int) -> list[str]:
    if isinstance(y, list) and y and all(isinstance(labels, tuple) for labels in y):
        lists = [check_real_target(labels, len(labels)) for labels in y]
        check_real_target(np.zeros(len(y)), n_rows)
    elif np.ndim(y) == 2 and np.shape(y)[1] > 1:
        marks = check_labels(y, n_rows, multi_label=True)
        lists = [np.flatnonzero(row).astype(float) for row in marks]
    else:
        return [format_number(label) for label in check_real_target(y, n_rows).tolist()]
    return [",".join(map(format_number, labels)) for labels in lists]


@documented
def dump_svmlight(
    X: SamplesLike,
    y: TargetsLike,
    path: FilePath,
    *,
    zero_based: bool = False,
    query_id: ArrayLike | None = None,
) -> None:
    """Write a data file that reads back exactly, compressed if its suffix says so.

    Parameters
    ----------
    y : array-like of shape (n_samples,), or several labels
        A number for each row. For several labels, a list of tuples, or a 0/1 matrix whose
        column numbers are the labels.
    query_id : array-like of int or None
        Each row's `qid:`.

    Examples
    --------
    >>> from ksparse import io
    >>> io.dump_svmlight([[0, 2.5], [1, 0]], [1, -1], "data.txt")
    >>> from pathlib import Path
    >>> print(Path("data.txt").read_text(), end="")
    1 2:2.5
    -1 1:1
    """
    check_flags(zero_based=zero_based)
    X, base = check_matrix(X), 0 if zero_based else 1
    heads = _label_fields(y, X.shape[0])
    if query_id is not None:
        queries = np.asarray(query_id)
        if queries.shape != (len(heads),) or queries.dtype.kind not in "iu":
            raise ValueError("query_id must hold an integer for each row of X")
        heads = with_queries(heads, queries.tolist())
    if "" in heads:
        # A row with no label and no feature would be a blank line, which is skipped.
        empty = np.asarray((X != 0).sum(axis=1)).ravel() == 0
        heads = [
            head or (f"{base}:0" if empty[i] else "") for i, head in enumerate(heads)
        ]
    with write_text(path) as file:
        write_lines(file, heads, X, base)


def with_queries(heads: list[str], queries: list[int]) -> list[str]:
    return [
        f"{head} qid:{q}" if q >= 0 else head
        for head, q in zip(heads, queries, strict=True)
    ]
