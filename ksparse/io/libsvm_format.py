"""The syntax of LIBSVM's model files."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.exceptions import warn
from .files import FilePath, line_number, read_text, write_text
from .lines import format_number, parse_lines, write_lines
from .svmlight import set_width

SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
KERNEL_FIELDS = {
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}

# In the order of the file.
_FIELDS: dict[str, type] = {
    "svm_type": str,
    "kernel_type": str,
    "degree": int,
    "gamma": float,
    "coef0": float,
    "nr_class": int,
    "total_sv": int,
    "rho": float,
    "label": int,
    "probA": float,
    "probB": float,
    "prob_density_marks": float,
    "nr_sv": int,
}
_LARGEST_INDEX = 2**31 - 1  # LIBSVM reads an index into a C int.
_LINE = re.compile(rb"[^\r\n]+")


@dataclass(frozen=True)
class ModelFile:
    header: dict[str, list[Any]]
    coefficients: Floats  # One row for each other class, one column for each vector.
    vectors: Matrix  # For a precomputed kernel, one column of serial numbers.
    rows: Array | None = None  # Of the training data, where those are known.

    @property
    def kernel_parameters(self) -> dict[str, Any]:
        keys = KERNEL_FIELDS.get(self.header["kernel_type"][0], ())
        return {key: self.header[key][0] for key in keys}


def read_values(name: str, kind: type, words: list[str]) -> list[Any]:
    if kind is int:  # Old Java versions write whole numbers with a point.
        words = [word.removesuffix(".0") for word in words]
    try:
        values = [kind(word) for word in words]
    except ValueError as error:
        raise ValueError(f"{name} is malformed ({error})") from None
    if (kind is int and not all(-(2**31) <= value < 2**31 for value in values)) or (
        kind is float and not all(map(math.isfinite, values))
    ):
        raise ValueError(f"{name} is out of range or not finite")
    return values


def _read_header(path: FilePath, text: bytes) -> tuple[dict[str, list[Any]], int]:
    """The fields, and where the support vectors start."""
    header: dict[str, list[Any]] = {}
    for line in _LINE.finditer(text):
        key, *words = line[0].decode(errors="replace").split() or [""]
        if key == "SV":
            return header, line.end()
        if line.end() == len(text):
            break
        if not key:
            continue
        where = f"{path}, line {line_number(text, line.start())}"
        if key == "solver_type":
            raise ValueError(
                f"{where}: this is a LIBLINEAR model, for `ksparse linear-predict` or liblinearutil"
            )
        if key not in _FIELDS:
            raise ValueError(f"{where}: {key[:40]!r} is not a field of a LIBSVM model")
        if key in header:
            raise ValueError(f"{where}: {key} is repeated")
        if [key, *words] == ["rho", "inf"]:  # LIBSVM's one-class model at nu = 1.
            header[key] = [math.inf]
        else:
            header[key] = read_values(f"{where}: {key}", _FIELDS[key], words)
    raise ValueError(f"{path}: the file is incomplete: it ends before the line `SV`")


def _check_header(path: FilePath, header: dict[str, list[Any]]) -> None:
    def field(key: str, length: int = 1) -> list[Any]:
        if key not in header:
            raise ValueError(f"{path}: the model lacks the field {key}")
        if len(header[key]) != length:
            raise ValueError(
                f"{path}: {key} has {len(header[key])} values, not {length}"
            )
        return header[key]

    for key, names in (("svm_type", SVM_TYPES), ("kernel_type", KERNEL_TYPES)):
        if field(key)[0] not in names:
            raise ValueError(f"{path}: {key} {field(key)[0]!r} is not one of {names}")
    for key in ("total_sv", *KERNEL_FIELDS.get(header["kernel_type"][0], ())):
        if field(key)[0] < 0 and key != "coef0":
            raise ValueError(f"{path}: {key} is negative")
    (k,), classifies = field("nr_class"), header["svm_type"][0] in SVM_TYPES[:2]
    if k < 1 or not (classifies or k == 2):
        raise ValueError(f"{path}: nr_class {k} is impossible for this svm_type")
    n_pairs = k * (k - 1) // 2
    field("rho", n_pairs)
    if "prob_density_marks" in header:
        field("prob_density_marks", 10)
    if "probA" in header or "probB" in header:
        for key in ("probA", "probB") if classifies else ("probA",):
            field(key, n_pairs)
    if classifies and len(set(field("label", k))) != k:
        raise ValueError(f"{path}: a label is repeated")
    if classifies and (
        min(field("nr_sv", k)) < 0 or [sum(header["nr_sv"])] != header["total_sv"]
    ):
        raise ValueError(f"{path}: nr_sv does not add up to total_sv")


def read_model(path: FilePath, n_features: int | None, base: int) -> ModelFile:
    text = read_text(path)
    header, start = _read_header(path, text)
    _check_header(path, header)
    (total,), n_leading = header["total_sv"], header["nr_class"][0] - 1
    precomputed = header["kernel_type"] == ["precomputed"]
    # LIBSVM ends every line, so a last line that is open may have lost its tail.
    is_open = total and not text.rstrip(b" \t").endswith((b"\n", b"\r"))
    try:
        lines = parse_lines(path, text, 0 if precomputed else base, n_leading, start)
    except ValueError as error:
        if not is_open:
            raise
        raise ValueError(f"{error}. The file may be incomplete") from None
    vectors, found = lines.X, lines.X.shape[0]
    if found != total:
        problem = "incomplete" if found < total else "inconsistent"
        raise ValueError(
            f"{path}: the file is {problem}: total_sv is {total}, and {found} follow"
        )
    if precomputed:
        vectors = vectors[:, :1].toarray()
        bad = np.flatnonzero((vectors < 1) | (vectors >= 2**31) | (vectors % 1 != 0))
        if bad.size:
            raise lines.error(int(bad[0]), "expected 0: and a training row's number")
    elif n_features is not None:
        set_width(lines, n_features, base)
    if is_open:
        warn(
            f"{path} may be cut short or incomplete: its last line has no end. If it is "
            "whole, add a line break"
        )
    return ModelFile(header, lines.labels.reshape(total, n_leading).T.copy(), vectors)


def check_index(largest: int) -> None:
    if largest > _LARGEST_INDEX:
        raise ValueError(
            f"a LIBSVM model holds indices up to {_LARGEST_INDEX}, and the data has "
            f"{largest}: number the features anew, or use io.save"
        )


def write_model(path: FilePath, model: ModelFile, base: int) -> None:
    if sp.issparse(model.vectors) and model.vectors.nnz:
        check_index(int(model.vectors.indices.max()) + base)
    lines = [
        " ".join(
            [key, *map(format_number if kind is float else str, model.header[key])]
        )
        for key, kind in _FIELDS.items()
        if key in model.header
    ]
    heads = [" ".join(map(format_number, row)) for row in model.coefficients.T.tolist()]
    precomputed = model.header["kernel_type"] == ["precomputed"]
    with write_text(path) as file:
        file.write("\n".join([*lines, "SV\n"]).encode())
        write_lines(file, heads, model.vectors, 0 if precomputed else base)
