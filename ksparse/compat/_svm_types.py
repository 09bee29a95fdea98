"""The objects of LIBSVM's Python interface."""

import ctypes
from copy import copy
from enum import IntEnum
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Matrix
from .._core.arguments import check_integer
from .._core.command import Options
from .._core.sparse_arrays import csr
from .._core.stored import Stored, public
from .._core.targets import check_real_target
from ..io.libsvm import KERNEL_NAMES, from_file
from ..io.libsvm_format import KERNEL_TYPES, SVM_TYPES, ModelFile
from ..models.svm.regressors import SVMRegressor
from . import _prediction, _training
from ._aliases import Labels, Rows, Words
from ._flags import Printing, parse_flags, shown
from ._rows import NodeRows, Pointer, dicts_of, rows_of

_KERNELS = tuple(KERNEL_NAMES.values())
# The key in `_training.FLAGS` of each attribute of an `svm_parameter`.
_SAME = "degree", "gamma", "coef0", "cache_size", "C", "nu", "shrinking", "probability"
_OPTION_OF = {name: name for name in _SAME} | {"eps": "tol", "p": "epsilon"}
# Scripts index `sv_coef` once for each entry. The lists are no part of a model's stored state.
_coefficient_lists: WeakKeyDictionary[Any, list[list[float]]] = WeakKeyDictionary()


class svm_forms(IntEnum):
    """The values of ``-s``, and of `svm_parameter.svm_type`."""

    C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = range(5)


class kernel_names(IntEnum):
    """The values of ``-t``, and of `svm_parameter.kernel_type`."""

    LINEAR, POLY, RBF, SIGMOID, PRECOMPUTED = range(5)


@public("compat.svmutil")
class svm_problem(Stored):
    """Labels and rows, converted once for several calls of `svm_train`.

    Parameters
    ----------
    y : list or array of shape (l,)
        The labels or the targets.
    x : list of dicts or of lists, array or sparse matrix
        The rows. A dict gives its own indices, and the others start at 1.
    isKernel : bool
        Whether they are rows of a precomputed kernel, with a serial number at index 0.

    Attributes
    ----------
    l, n : int
        The number of rows, and the largest index.
    y : list of float
        The labels.
    x : sequence of arrays of svm_node
        The rows.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_problem
    >>> prob = svm_problem([1, -1], [{1: 1, 3: 1}, {1: -1}])
    >>> prob.l, prob.n
    (2, 3)
    """

    def __init__(self, y: Labels, x: Rows, isKernel: bool = False) -> None:
        self._X = rows_of(x, isKernel)
        self._y = check_real_target(y, self._X.shape[0])
        self.l, self.y = len(self._y), self._y.tolist()
        if sp.issparse(x) or isKernel:
            self.n = self._X.shape[1] - 1
        else:
            self.n = int(self._X.indices[self._X.data != 0].max(initial=0))

    @property
    def x(self) -> NodeRows:
        return NodeRows(self._X)


@public("compat.svmutil")
class svm_parameter(Printing, Stored):
    """The flags of `svm_train` as attributes, under LIBSVM's names.

    Parameters
    ----------
    options : str, list or None
        As for ``ksparse train``.

    Attributes
    ----------
    svm_type, kernel_type, degree : int
        ``-s``, ``-t`` and ``-d``.
    gamma, coef0, C, nu, p, eps : float
        ``-g``, ``-r``, ``-c``, ``-n``, ``-p`` and ``-e``.
    cache_size, shrinking, probability : number
        ``-m``, ``-h`` and ``-b``.
    nr_weight, weight_label, weight : int, list and list
        The ``-w`` flags.
    cross_validation, nr_fold : bool and int
        ``-v``.
    print_func : callable or None
        It gets the report, as bytes.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_parameter
    >>> svm_parameter("-c 4 -t 0").C
    4.0
    """

    gamma: float
    cache_size: Any

    def __init__(self, options: Words = None) -> None:
        self.parse_options(options)

    def set_to_default_values(self) -> None:
        """Forget every flag."""
        self.parse_options("")

    def parse_options(self, options: Words) -> None:
        """Set the attributes from these flags, and the defaults."""
        parsed = parse_flags("train", _training.FLAGS, options)
        vars(self).update({name: parsed[key] for name, key in _OPTION_OF.items()})
        self.svm_type = SVM_TYPES.index(parsed["type"])
        self.kernel_type = _KERNELS.index(parsed["kernel"])
        self.weight_label = [label for label, _ in parsed["weights"]]
        self.weight = [weight for _, weight in parsed["weights"]]
        self.nr_weight = len(self.weight)
        self.nr_fold = parsed["folds"] or 0
        self.cross_validation = parsed["folds"] is not None
        self.print_func = None
        self._quiet = bool(parsed["quiet"])

    def _options(self) -> Options:
        return {key: getattr(self, name) for name, key in _OPTION_OF.items()} | {
            "type": SVM_TYPES[check_integer("svm_type", self.svm_type, 0, 4)],
            "kernel": _KERNELS[check_integer("kernel_type", self.kernel_type, 0, 4)],
            "weights": [
                (self.weight_label[k], self.weight[k]) for k in range(self.nr_weight)
            ],
            "folds": self.nr_fold,
            "quiet": self._quiet or bool(self.print_func),  # No progress bar either.
        }

    __str__ = shown


@public("compat.svmutil")
class svm_model(Stored):
    """What `svm_train` and `svm_load_model` return. It can be pickled.

    Attributes
    ----------
    param : svm_parameter
        The flags.
    nr_class, l : int
        The number of classes, and of support vectors.
    label, nSV : list of int
        The classes, and how many support vectors each has.
    SV : sequence of arrays of svm_node
        The support vectors.
    sv_coef : list of nr_class - 1 lists
        Their coefficients.
    sv_indices : list of int
        Their training rows, from 1.
    rho : list of float
        What is taken from each decision value.
    probA, probB, prob_density_marks : list of float
        What turns those values into probabilities.

    Examples
    --------
    >>> from ksparse.compat.svmutil import svm_train
    >>> svm_train([1, -1], [{1: 1}, {1: -1}], "-t 0 -q").get_SV()
    [{1: 1.0}, {1: -1.0}]
    """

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
        model._rows = np.zeros(model.l, int) if stored.rows is None else stored.rows + 1
        model._estimator = from_file(stored)
        model.param = copy(param)
        vars(model.param).update(
            stored.kernel_parameters,
            svm_type=SVM_TYPES.index(header["svm_type"][0]),
            kernel_type=KERNEL_TYPES.index(header["kernel_type"][0]),
            print_func=None,  # A callback cannot be stored.
        )
        return model

    def _predict(self, x: Any, probability: bool) -> tuple[Floats, Floats]:
        model, is_kernel = (
            self._estimator,
            self.param.kernel_type == kernel_names.PRECOMPUTED,
        )
        X = rows_of(x, is_kernel, 0 if is_kernel else self._vectors.shape[1])
        if self.nr_class == 1:
            return np.full(X.shape[0], float(self.label[0])), np.ones((X.shape[0], 1))
        X = _prediction.model_input(model, X)
        if probability and not isinstance(model, SVMRegressor):
            labels, values = _prediction.probabilities(model, X)
        else:
            labels, values = _prediction.decision_values(model, X)
        return labels.astype(float), values

    nr_class = property(lambda self: self._header["nr_class"][0])
    l = property(lambda self: self._header["total_sv"][0])  # noqa: E741
    rho = property(lambda self: Pointer(map(float, self._header["rho"])))
    label = property(lambda self: Pointer(self._header.get("label", []), ctypes.c_int))
    nSV = property(lambda self: Pointer(self._header.get("nr_sv", []), ctypes.c_int))
    probA = property(lambda self: Pointer(self._header.get("probA", [])))
    probB = property(lambda self: Pointer(self._header.get("probB", [])))
    prob_density_marks = property(
        lambda self: Pointer(self._header.get("prob_density_marks", []))
    )
    sv_indices = property(lambda self: self._rows.tolist())
    # The calls of `libsvm` return it as a pointer.
    contents = property(lambda self: self)

    @property
    def sv_coef(self) -> list[list[float]]:
        if self not in _coefficient_lists:
            _coefficient_lists[self] = self._coefficients.tolist()
        return _coefficient_lists[self]

    @property
    def SV(self) -> NodeRows:
        return NodeRows(self._vectors)

    def get_svm_type(self) -> int:
        """Return the value of ``-s``."""
        return self.param.svm_type

    def get_nr_class(self) -> int:
        """Return the number of classes, or 2 if there are none."""
        return self.nr_class

    def get_nr_sv(self) -> int:
        """Return the number of support vectors."""
        return self.l

    def get_labels(self) -> list[int]:
        """Return the classes, in the order of the decision values."""
        return list(self.label or [0, 0])

    def get_sv_indices(self) -> list[int]:
        """Return the support vectors' training rows, from 1. A loaded model has zeros."""
        return self.sv_indices

    def get_sv_coef(self) -> list[tuple[float, ...]]:
        """Return each support vector's coefficients."""
        return list(map(tuple, self._coefficients.T.tolist()))

    def get_SV(self) -> list[dict[int, float]]:
        """Return each support vector, as a dict."""
        X = csr(self._vectors, copy=True)
        X.eliminate_zeros()
        return dicts_of(X)

    def get_svr_probability(self) -> float:
        """Return the scale of a regression's Laplace noise, or 0 without ``-b 1``."""
        model = self._estimator
        return (
            float(model._noise_scale or 0) if isinstance(model, SVMRegressor) else 0.0
        )

    def is_probability_model(self) -> bool:
        """Return whether it was trained with ``-b 1``."""
        return _prediction.has_probabilities(self._estimator)
