"""The syntax of LIBLINEAR's model files."""

import io
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from .._core.aliases import Floats
from .._core.threads import slices
from .files import FilePath, read_text, write_text
from .libsvm_format import read_values
from .lines import format_number

_FIELDS: dict[str, type] = {
    "solver_type": str,
    "nr_class": int,
    "label": int,
    "nr_feature": int,
    "bias": float,
    "rho": float,
}
_LAST_OF_HEADER = re.compile(rb"(?:^|[\r\n])[ \t]*w[ \t]*[\r\n]")
_WEIGHTS_A_WRITE = 1 << 18


class solver_names(IntEnum):
    """The numbers of LIBLINEAR's solvers, as `-s` takes them."""

    L2R_LR, L2R_L2LOSS_SVC_DUAL, L2R_L2LOSS_SVC, L2R_L1LOSS_SVC_DUAL = range(4)
    MCSVM_CS, L1R_L2LOSS_SVC, L1R_LR, L2R_LR_DUAL = range(4, 8)
    L2R_L2LOSS_SVR, L2R_L2LOSS_SVR_DUAL, L2R_L1LOSS_SVR_DUAL = range(11, 14)
    ONECLASS_SVM = 21


CLASSIFIERS, REGRESSORS = range(8), range(11, 14)


@dataclass(frozen=True)
class LinearFile:
    solver: int
    labels: list[int]  # Empty unless it classifies.
    W: Floats  # A row for each feature and then for any bias, and a column for each score.
    bias: float  # The constant feature. Below 0, there is none.
    rho: float = 0.0

    @property
    def n_features(self) -> int:
        return len(self.W) - (self.bias >= 0)

    @property
    def n_classes(self) -> int:
        return len(self.labels) or 2


def _read_header(path: FilePath, text: bytes) -> dict[str, list[Any]]:
    header: dict[str, list[Any]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        key, *words = line.decode(errors="replace").split() or [""]
        where = f"{path}, line {number}"
        if key == "svm_type":
            raise ValueError(f"{where}: this is a LIBSVM model, not a LIBLINEAR one")
        if key in header:
            raise ValueError(f"{where}: {key} is repeated")
        if key in _FIELDS:
            header[key] = read_values(f"{where}: {key}", _FIELDS[key], words)
        elif key:
            raise ValueError(
                f"{where}: {key[:40]!r} is not a field of a LIBLINEAR model"
            )
    return header


def _read_weights(path: FilePath, text: bytes, shape: tuple[int, int]) -> Floats:
    # LIBLINEAR ends every line, so a last line that is open may have lost its tail.
    if text.rstrip(b" \t")[-1:] not in b"\r\n":
        raise ValueError(f"{path}: the file may be cut short: its last line has no end")
    try:
        stream = io.TextIOWrapper(io.BytesIO(text), "ascii")
        W = np.loadtxt(stream, ndmin=2) if text.strip() else np.empty((0, shape[1]))
    except ValueError as error:
        raise ValueError(f"{path}: the weights are malformed ({error})") from None
    if W.shape != shape:
        raise ValueError(
            f"{path}: the file is incomplete or inconsistent: it needs {shape[0]} lines of "
            f"{shape[1]} weights, and has {W.shape[0]} of {W.shape[1]}"
        )
    if not np.isfinite(W).all():
        raise ValueError(f"{path}: a weight is not finite")
    return W


def read_linear_model(path: FilePath) -> LinearFile:
    text = read_text(path)
    found = _LAST_OF_HEADER.search(text)
    header = _read_header(path, text[: found.start()] if found else text)
    if not found:
        raise ValueError(f"{path}: the file is incomplete: it ends before the line `w`")

    def field(key: str, length: int = 1) -> list[Any]:
        if len(header.get(key, ())) != length:
            raise ValueError(f"{path}: the model needs {key}, with {length} value(s)")
        return header[key]

    (name,), (k,), (n,), (bias,) = map(
        field, ("solver_type", "nr_class", "nr_feature", "bias")
    )
    if name not in solver_names.__members__:
        raise ValueError(f"{path}: {name!r} is not one of LIBLINEAR's solvers")
    solver = solver_names[name].value
    if k < 1 or not (solver in CLASSIFIERS or k == 2):
        raise ValueError(f"{path}: nr_class {k} is impossible for {name}")
    labels = field("label", k) if solver in CLASSIFIERS else []
    n_scores = 1 if k == 2 and solver != solver_names.MCSVM_CS else k
    W = _read_weights(path, text[found.end() :], (n + (bias >= 0), n_scores))
    rho = field("rho")[0] if solver == solver_names.ONECLASS_SVM else 0.0
    return LinearFile(solver, labels, W, bias, rho)


def write_linear_model(path: FilePath, model: LinearFile) -> None:
    lines = [
        f"solver_type {solver_names(model.solver).name}",
        f"nr_class {model.n_classes}",
    ]
    if model.labels:
        lines.append(" ".join(["label", *map(str, model.labels)]))
    lines += [f"nr_feature {model.n_features}", f"bias {format_number(model.bias)}"]
    if model.solver == solver_names.ONECLASS_SVM:
        lines.append(f"rho {format_number(model.rho)}")
    n_rows, width = model.W.shape
    with write_text(path) as file:
        file.write("\n".join([*lines, "w\n"]).encode())
        for part in slices(n_rows, 1 + _WEIGHTS_A_WRITE // width):
            form = (b"%.17g " * width + b"\n") * (part.stop - part.start)
            file.write(form % tuple(model.W[part].ravel().tolist()))
