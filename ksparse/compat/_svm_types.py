"""The objects of LIBSVM's Python interface. Column j of a matrix here holds index j."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from enum import IntEnum
from itertools import chain, pairwise, takewhile
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.arguments import check_integer
from .._core.command import Command, Options
from .._core.estimator import Regressor
from .._core.exceptions import InputTypeError
from .._core.stored import Stored, public
from .._core.targets import check_real_target
from .._core.validation import as_floats, check_matrix
from ..io.libsvm import KERNEL_NAMES, from_file
from ..io.libsvm_format import KERNEL_FIELDS, KERNEL_TYPES, SVM_TYPES, ModelFile
from . import _prediction, _training

_KERNELS = tuple(KERNEL_NAMES.values())
_SAME = {
    name: name
    for name in (
        "degree",
        "gamma",
        "coef0",
        "cache_size",
        "C",
        "nu",
        "shrinking",
        "probability",
    )
}
_OPTION_OF = _SAME | {"eps": "tol", "p": "epsilon"}


class svm_forms(IntEnum):
    C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = range(5)


class kernel_names(IntEnum):
    LINEAR, POLY, RBF, SIGMOID, PRECOMPUTED = range(5)


class svm_node(ctypes.Structure):
    _fields_ = (("index", ctypes.c_int), ("value", ctypes.c_double))

    def __init__(self, index: int = -1, value: float = 0) -> None:
        super().__init__(index, value)


def print_null(s: Any) -> None:
    """Discards a message."""


def words_of(options: Any) -> list[str]:
    if not isinstance(options, str | list | None):
        raise InputTypeError(f"options must be a string or a list, got {options!r}")
    return (
        options.split() if isinstance(options, str) else list(map(str, options or []))
    )


def _entries(row: Any, first: int) -> tuple[Any, Any]:
    if isinstance(row, Mapping):
        return row.keys(), row.values()
    if (
        isinstance(row, tuple)
        and len(row) == 2
        and all(isinstance(part, np.ndarray) for part in row)
    ):
        return (row[0] + first).tolist(), row[1].tolist()
    if not isinstance(row, list | tuple | np.ndarray):
        raise InputTypeError(
            f"a row of x must be a dict, a list or an array, got {row!r}"
        )
    return range(first, first + len(row)), row


def rows_of(x: Any, is_kernel: bool) -> Matrix:
    """A dict gives its own indices. Others start at 1; or at 0, with a kernel's serial."""
    first = int(not is_kernel)
    if sp.issparse(x) or (isinstance(x, np.ndarray) and x.dtype != object):
        X = sp.csr_matrix(check_matrix(x, "x", keep_float32=False))
        return sp.csr_matrix(
            (X.data, X.indices + first, X.indptr), (X.shape[0], X.shape[1] + first)
        )
    if not isinstance(x, list | tuple | np.ndarray):
        raise InputTypeError(
            f"x must be a list, an array or a sparse matrix, got {type(x).__name__}"
        )
    rows = [_entries(row, first) for row in x]
    indices = np.array(
        list(chain.from_iterable(keys for keys, _ in rows)) or np.arange(0)
    )
    if indices.dtype.kind not in "iu" or indices.min(initial=0) < 0:
        raise ValueError("x's indices must be whole numbers from 0 on")
    values = as_floats(list(chain.from_iterable(values for _, values in rows)), "x")
    if values.shape != indices.shape:
        raise ValueError("a row of x must hold one number for each index")
    starts = np.cumsum([0] + [len(keys) for keys, _ in rows])
    return check_matrix(
        sp.csr_matrix(
            (values, indices, starts), (len(rows), int(indices.max(initial=0)) + 1)
        ),
        "x",
    )


def dicts_of(X: sp.csr_matrix) -> list[dict[int, float]]:
    """Each row as {index: value}, with every stored entry, zeros too."""
    indices, values = X.indices.tolist(), X.data.tolist()
    return [
        dict(zip(indices[a:b], values[a:b], strict=True))
        for a, b in pairwise(X.indptr.tolist())
    ]


def gen_svm_nodearray(
    xi: Any, feature_max: int | None = None, isKernel: bool = False
) -> tuple[Any, int]:
    """One row as nodes that end with index -1, and its largest index."""
    row = rows_of([xi], isKernel)
    kept = ((row.data != 0) | isKernel) & (row.indices <= (feature_max or np.inf))
    pairs = list(zip(row.indices[kept].tolist(), row.data[kept].tolist(), strict=True))
    return (svm_node * (len(pairs) + 1))(
        *(svm_node(*pair) for pair in pairs), svm_node()
    ), pairs[-1][0] if pairs else 0


@public("compat.svmutil")
class svm_problem(Stored):
    """Labels and rows. `l` counts the rows, and `n` is the largest index."""

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self._X = rows_of(x, isKernel)
        self._y = check_real_target(y, self._X.shape[0])
        self.l, self.y = len(self._y), self._y.tolist()
        self.n = (
            self._X.shape[1] - 1
            if sp.issparse(x) or isKernel
            else int(self._X.indices[self._X.data != 0].max(initial=0))
        )


@public("compat.svmutil")
class svm_parameter(Stored):
    """svm-train's flags as attributes, under LIBSVM's names."""

    gamma: float
    cache_size: Any

    def __init__(self, options: Any = None) -> None:
        self.parse_options(options)

    def set_to_default_values(self) -> None:
        self.parse_options("")

    def parse_options(self, options: Any) -> None:
        parsed = Command("train", "", _training.FLAGS, "").parse(words_of(options))
        vars(self).update({name: parsed[key] for name, key in _OPTION_OF.items()})
        self.svm_type = SVM_TYPES.index(parsed["type"])
        self.kernel_type = _KERNELS.index(parsed["kernel"])
        self.weight_label, self.weight = (
            [pair[k] for pair in parsed["weights"]] for k in (0, 1)
        )
        self.nr_weight, self.nr_fold = len(self.weight), parsed["folds"] or 0
        self.cross_validation, self.print_func = parsed["folds"] is not None, None
        self._quiet = bool(parsed["quiet"])

    def _options(self) -> Options:
        return {key: getattr(self, name) for name, key in _OPTION_OF.items()} | {
            "type": SVM_TYPES[check_integer("svm_type", self.svm_type, 0, 4)],
            "kernel": _KERNELS[check_integer("kernel_type", self.kernel_type, 0, 4)],
            "weights": [
                (self.weight_label[k], self.weight[k]) for k in range(self.nr_weight)
            ],
            "folds": self.nr_fold,
            "quiet": self._quiet or self.print_func is print_null,
        }

    def __str__(self) -> str:
        return "".join(
            f" {name}: {value}\n"
            for name, value in vars(self).items()
            if name[0] != "_"
        )


@public("compat.svmutil")
class svm_model(Stored):
    """What `svm_train` and `svm_load_model` return. It can be pickled."""

    param: svm_parameter
    _header: dict[str, list[Any]]
    _coefficients: Floats
    _vectors: Matrix
    _rows: Array
    _estimator: Any

    @classmethod
    def _of(cls, stored: ModelFile, param: svm_parameter) -> Self:
        model, header = cls(), stored.header
        model._header = header
        model._coefficients = stored.coefficients
        model._vectors = stored.vectors
        model._rows = (
            np.zeros(header["total_sv"][0], int)
            if stored.rows is None
            else stored.rows + 1
        )
        model._estimator, model.param = from_file(stored), svm_parameter()
        vars(model.param).update(
            vars(param)
            | {
                key: header[key][0]
                for key in KERNEL_FIELDS.get(header["kernel_type"][0], ())
            },
            svm_type=SVM_TYPES.index(header["svm_type"][0]),
            kernel_type=KERNEL_TYPES.index(header["kernel_type"][0]),
            print_func=None,
        )
        return model

    def _predict(self, X: Matrix, probability: bool) -> tuple[Floats, Floats]:
        model = self._estimator
        if self.nr_class == 1:
            return np.full(X.shape[0], float(self.label[0])), np.ones((X.shape[0], 1))
        if self.param.kernel_type == kernel_names.PRECOMPUTED:
            if X.shape[1] <= (needed := model.support_.max(initial=0) + 1):
                raise ValueError(f"the model needs kernel values up to index {needed}")
            X = X[:, 1 : needed + 1].toarray()
        by_probability = probability and not isinstance(model, Regressor)
        labels, values = (
            _prediction.probabilities if by_probability else _prediction.decision_values
        )(model, X)
        return labels.astype(float), values

    nr_class = property(lambda self: self._header["nr_class"][0])
    l = property(lambda self: self._header["total_sv"][0])  # noqa: E741
    rho = property(lambda self: [float(value) for value in self._header["rho"]])
    label = property(lambda self: self._header.get("label", []))
    nSV = property(lambda self: self._header.get("nr_sv", []))
    probA = property(lambda self: self._header.get("probA", []))
    probB = property(lambda self: self._header.get("probB", []))
    prob_density_marks = property(
        lambda self: self._header.get("prob_density_marks", [])
    )
    sv_coef = property(lambda self: self._coefficients.tolist())
    sv_indices = property(lambda self: self._rows.tolist())

    def get_svm_type(self) -> int:
        return self.param.svm_type

    def get_nr_class(self) -> int:
        return self.nr_class

    def get_nr_sv(self) -> int:
        return self.l

    def get_labels(self) -> list[int]:
        return list(self.label or [0, 0])

    def get_sv_indices(self) -> list[int]:
        """Training rows, from 1. A loaded model has zeros."""
        return self.sv_indices

    def get_sv_coef(self) -> list[tuple[float, ...]]:
        return list(map(tuple, self._coefficients.T.tolist()))

    def get_SV(self) -> list[dict[int, float]]:
        X = sp.csr_matrix(self._vectors, copy=True)
        X.eliminate_zeros()
        return dicts_of(X)

    def get_svr_probability(self) -> float:
        return float(getattr(self._estimator, "_noise_scale", None) or 0)

    def is_probability_model(self) -> bool:
        return bool(_prediction.has_probabilities(self._estimator))


def toPyModel(model_ptr: svm_model) -> svm_model:
    return model_ptr


class libsvm:
    """The C library's three ways to predict one row of nodes."""

    @staticmethod
    def _predict(model: svm_model, nodes: Any, out: Any, probability: bool) -> float:
        row = {
            node.index: node.value
            for node in takewhile(lambda node: node.index != -1, nodes)
        }
        labels, values = model._predict(rows_of([row], False), probability)
        for k, value in enumerate(values[0].tolist() if out is not None else ()):
            out[k] = value
        return float(labels[0])

    @staticmethod
    def svm_predict(model: svm_model, nodes: Any) -> float:
        return libsvm._predict(model, nodes, None, False)

    @staticmethod
    def svm_predict_values(model: svm_model, nodes: Any, dec_values: Any) -> float:
        return libsvm._predict(model, nodes, dec_values, False)

    @staticmethod
    def svm_predict_probability(
        model: svm_model, nodes: Any, prob_estimates: Any
    ) -> float:
        """As `svm_predict`, for a model without class probabilities."""
        able = model.is_probability_model() and not isinstance(
            model._estimator, Regressor
        )
        return libsvm._predict(model, nodes, prob_estimates if able else None, able)
