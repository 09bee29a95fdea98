"""Lines of `label index:value ...`, which data files and model files share."""

import re
from dataclasses import dataclass
from typing import IO

import numpy as np

from .._core.aliases import Array, Floats, Matrix
from .._core.sparse_arrays import as_array, csr
from .._core.threads import slices
from .compiled import _text
from .files import FilePath, line_number

_LABEL_LISTS = -1  # In place of a count of leading numbers.
_FIELD = re.compile(rb"[^\s:]*(:[ \t]*[^\s]*)?")
_LONGEST_FIELD = 60  # Bytes that a message quotes.
_COUNTS = re.compile(rb"\s*\d+([ \t]+\d+){1,2}[ \t]*[\r\n]")
_SVMLIGHT_FIELDS = {
    "cost:": "remove it, and pass the costs to fit as sample_weight",
    "sid:": "no model here shares a slack between rows, so remove it",
}
_ENTRIES_A_WRITE = 1 << 18


@dataclass(frozen=True)
class Lines:
    path: FilePath
    text: bytes
    X: Matrix
    labels: Floats
    label_starts: Array  # Row i has labels[label_starts[i] : label_starts[i + 1]].
    queries: Array  # -1 for a row without `qid:`.
    offsets: Array  # Where each row starts in the text.

    def error(self, row: int, cause: str) -> ValueError:
        return _error(self.path, self.text, int(self.offsets[row]), cause)

    def row_of(self, entry: int) -> int:
        return int(np.searchsorted(self.X.indptr, entry, side="right")) - 1


def _error(path: FilePath, text: bytes, offset: int, cause: str) -> ValueError:
    return ValueError(
        f"{path}: Wrong input format at line {line_number(text, offset)}: {cause}"
    )


def _explain(kind: str, text: bytes, offset: int) -> str:
    """Why the parser stopped at `offset`."""
    match = _FIELD.match(text[offset : offset + _LONGEST_FIELD])
    field = match[0].decode(errors="replace") if match else ""
    if kind == "binary" or "\0" in field or "\ufffd" in field:
        return "this is not text. A compressed file must end in .gz, .bz2 or .xz"
    if kind == "zero":
        return "index 0, but indices start at 1: pass zero_based=True"
    if field in ("svm_type", "solver_type"):
        return "this is a model file, not data"
    if (counts := _COUNTS.match(text)) and offset < counts.end():
        return (
            "a first line of counts (of rows, features and perhaps labels), as in the "
            "extreme classification format: remove that header, and pass multilabel=True "
            "and zero_based=True if they apply"
        )
    if field.startswith(tuple(_SVMLIGHT_FIELDS)):
        key = field.partition(":")[0] + ":"
        return f"SVMlight's {key} field is not read: {_SVMLIGHT_FIELDS[key]}"
    if re.fullmatch(r"(\d+:\s*)?[+-]?(nan|inf|infinity)", field, re.IGNORECASE):
        return f"{field!r} is not finite"
    if kind == "value" and re.fullmatch(r"\d+:\s*[+-]?\d*,\d+([eE][+-]?\d+)?", field):
        return f"{field!r} has a decimal comma: write a point"
    if kind in ("label", "index") and re.search("[,;]", field):
        return f"{field!r} looks like CSV, not `label index:value ...`"
    expected = {
        "label": "a finite number",
        "query": "qid: and a whole number",
        "index": "index:value, with a whole index from 0 to 2**63 - 2",
        "value": "a finite number after the colon",
    }[kind]
    return f"expected {expected}, got {field!r}"


def parse_lines(
    path: FilePath,
    text: bytes,
    base: int,
    n_leading: int = _LABEL_LISTS,
    start: int = 0,
) -> Lines:
    """Read `text[start:]`, whose lines begin with `n_leading` numbers or with labels.

    X is canonical CSR, and as wide as its largest index needs.
    """
    n_lines, n_colons, n_commas = _text.count_fields(text)
    most_labels = (
        n_lines + n_commas if n_leading == _LABEL_LISTS else n_lines * n_leading
    )
    labels, values = np.empty(min(most_labels, len(text))), np.empty(n_colons)
    label_starts, starts, queries, offsets = np.empty((4, n_lines + 1), np.int64)
    for index_type in (np.int32, np.int64):
        indices = np.empty(n_colons, index_type)
        try:
            n, ascending, largest = _text.parse(
                text,
                start,
                n_leading,
                base,
                labels,
                label_starts,
                values,
                indices,
                starts,
                queries,
                offsets,
            )
            break
        except OverflowError:  # An index needs 64 bits.
            continue
        except _text.BadLine as error:
            kind, offset = error.args
            cause = _explain(kind, text, offset)
            raise _error(path, text, offset, cause) from None
    arrays = values[: starts[n]], indices[: starts[n]], starts[: n + 1]
    X = csr(arrays, shape=(n, max(1, largest + 1)))
    lines = Lines(
        path,
        text,
        X,
        labels[: label_starts[n]],
        label_starts[: n + 1],
        queries[:n],
        offsets[:n],
    )
    if not ascending:
        X.sort_indices()
        repeats = np.flatnonzero(X.indices[1:] == X.indices[:-1]) + 1
        repeats = repeats[~np.isin(repeats, X.indptr)]
        if repeats.size:
            index = X.indices[repeats[0]] + base
            raise lines.error(lines.row_of(repeats[0]), f"index {index} is repeated")
    return lines


def format_number(value: float) -> str:
    """The shortest text that reads back as `value`."""
    return repr(float(value)).removesuffix(".0")


def format_lines(heads: list[str], X: Matrix, base: int, n_digits: int = 0) -> bytes:
    """Each head, then the non-zeros of that row of X; exactly, if `n_digits` is 0."""
    X = csr(X, dtype=np.float64, copy=True)
    X.eliminate_zeros()
    indices, starts = X.indices.astype(np.int64) + base, X.indptr.astype(np.int64)
    return _text.format_rows(
        [head.encode() for head in heads], X.data, indices, starts, n_digits
    )


def row_batches(n_rows: int, n_entries: int) -> list[slice]:
    """Runs of rows whose text is small enough to hold at once."""
    return slices(n_rows, 1 + _ENTRIES_A_WRITE * n_rows // (n_entries + n_rows + 1))


def write_lines(file: IO[bytes], heads: list[str], X: Matrix, base: int) -> None:
    for part in row_batches(len(heads), X.size):
        file.write(format_lines(heads[part], as_array(X)[part], base))
