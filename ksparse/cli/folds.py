"""Data files as LIBSVM's commands see them: column j holds index j, from 0 on."""

import numpy as np

from .._core.aliases import Array, Floats, Indices, Matrix
from .._core.machine import require_memory
from ..io.lines import Lines
from ..io.svmlight import single_labels
from ..models.folds import Fold, make_folds


def class_labels(lines: Lines) -> Indices:
    y = single_labels(lines)
    bad = np.flatnonzero((y != np.floor(y)) | (np.abs(y) >= 2**31))
    if bad.size:
        cause = (
            f"the class {y[bad[0]]} is not a 32-bit integer. For regression use -s 3"
        )
        raise lines.error(int(bad[0]), cause)
    return y.astype(np.intp)


def kernel_values(lines: Lines) -> Floats:
    """The rows of a precomputed kernel, without their serial numbers."""
    n, width = lines.X.shape
    require_memory(16 * n * width, f"{lines.path} as a kernel matrix", "is -t 4 right?")
    return lines.X[:, 1:].toarray()


def training_kernel(lines: Lines) -> tuple[Floats, Indices]:
    """The kernel between the file's rows, and each row's column in the file."""
    serials = lines.X[:, :1].toarray().ravel()
    bad = np.flatnonzero(
        (serials < 1) | (serials >= lines.X.shape[1]) | (serials % 1 != 0)
    )
    if bad.size:
        cause = (
            f"-t 4 needs 0:SERIAL first, with SERIAL from 1 to {lines.X.shape[1] - 1}"
        )
        raise lines.error(int(bad[0]), cause)
    columns = serials.astype(np.intp) - 1
    return kernel_values(lines)[:, columns], columns


def shuffled_folds(n_folds: int, X: Matrix, y: Array, stratify: bool) -> list[Fold]:
    """Files are often sorted. The seed is fixed, so that a command repeats."""
    if not 2 <= n_folds <= len(y):
        raise ValueError(f"-v needs from 2 to {len(y)} folds, got {n_folds}")
    order = np.random.default_rng(0).permutation(len(y))
    folds = make_folds(n_folds, X, y[order], None, np.ones(len(y)), stratify)
    return [(order[train], order[test]) for train, test in folds]
