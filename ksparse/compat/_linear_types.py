"""The objects of LIBLINEAR's Python interface."""

import copy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Floats, Matrix
from .._core.arguments import check_real
from .._core.command import Options
from .._core.docstrings import documented
from .._core.sparse_arrays import csr
from .._core.stored import Stored, public
from .._core.targets import check_real_target
from .._core.validation import check_matrix
from ..io.liblinear_format import REGRESSORS, LinearFile, solver_names
from ._aliases import Labels, Row, Rows, Words
from ._flags import Printing, parse_flags, shown
from ._linear_training import FLAGS, LOGISTIC, settle_defaults
from ._rows import NodeRows, from_index_one, gen_svm_nodearray, rows_of

_SAME = "solver_type", "eps", "C", "nu", "p", "bias"  # Among attributes and flags.


def features_of(x: Rows) -> Matrix:
    """Rows in any of the interface's forms, with index 1 in column 0."""
    if sp.issparse(x) or (isinstance(x, np.ndarray) and x.dtype != object):
        return check_matrix(x, "x", keep_float32=False)
    return from_index_one(rows_of(x, False))


@documented
def gen_feature_nodearray(xi: Row, feature_max: int | None = None) -> tuple[Any, int]:
    """Make one row's nodes, for the calls of `liblinear`.

    Parameters
    ----------
    xi : dict, list, array, or tuple of arrays of indices and values
        The row.
    feature_max : int or None
        Larger indices are dropped.

    Returns
    -------
    nodes : array of feature_node
        The last two have the index -1. LIBLINEAR keeps the first of them for the bias.
    largest_index : int

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import gen_feature_nodearray
    >>> nodes, largest = gen_feature_nodearray({3: 2})
    >>> [node.index for node in nodes], largest
    ([3, -1, -1], 3)
    """
    nodes, largest = gen_svm_nodearray(xi, feature_max)
    return (type(nodes[0]) * (len(nodes) + 1))(*nodes, nodes[-1]), largest


@public("compat.liblinearutil")
class problem(Stored):
    """Labels and rows, converted once for several calls of `train`.

    Parameters
    ----------
    y : list or array of shape (l,)
        The labels or the targets.
    x : list of dicts or of lists, array or sparse matrix
        The rows. Indices start at 1, and so does an array's first column.
    bias : float
        A feature of this value is added, if it is 0 or more.

    Attributes
    ----------
    l, n : int
        The number of rows, and the largest index, the bias's included.
    y : ndarray of shape (l,)
        The labels, which may be replaced.
    x : sequence of arrays of feature_node
        The rows.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import problem
    >>> prob = problem([1, -1], [{1: 1, 3: 1}, {1: -1}], bias=1)
    >>> prob.l, prob.n
    (2, 4)
    """

    def __init__(self, y: Labels, x: Rows, bias: float = -1) -> None:
        self._X = features_of(x)
        self.l = self._X.shape[0]
        self.y: Any = check_real_target(y, self.l).copy()
        self.set_bias(bias)

    def set_bias(self, bias: float) -> None:
        """Change the constant feature, or remove it with a value below 0."""
        self.bias = check_real("bias", bias)
        self.n = self._X.shape[1] + (self.bias >= 0)

    def copy(self) -> Self:
        """Return a problem that shares these rows, to give it other labels."""
        return copy.copy(self)

    @property
    def x(self) -> NodeRows:
        constant = np.full((self.l, int(self.bias >= 0)), self.bias)
        return NodeRows(sp.hstack([csr(self._X), constant], "csr"), first=1)


@public("compat.liblinearutil")
class parameter(Printing, Stored):
    """The flags of `train` as attributes, under LIBLINEAR's names.

    Parameters
    ----------
    options : str, list or None
        As for ``ksparse linear-train``.

    Attributes
    ----------
    solver_type : int
        ``-s``.
    C, p, nu, eps, bias : float
        ``-c``, ``-p``, ``-n``, ``-e`` and ``-B``.
    regularize_bias : int
        0 after ``-R``.
    nr_weight, weight_label, weight : int, list and list
        The ``-w`` flags.
    flag_cross_validation, nr_fold : bool and int
        ``-v``.
    flag_find_parameters : bool
        ``-C``.
    print_func : callable or None
        It gets the report, as bytes.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import parameter
    >>> parameter("-s 0 -c 4").C
    4.0
    """

    solver_type: int
    bias: float

    def __init__(self, options: Words = None) -> None:
        self.parse_options(options)

    def set_to_default_values(self) -> None:
        """Forget every flag."""
        self.parse_options("")

    def parse_options(self, options: Words) -> None:
        """Set the attributes from these flags, and the defaults."""
        parsed = settle_defaults(parse_flags("linear-train", FLAGS, options))
        vars(self).update({name: parsed[name] for name in _SAME})
        self.weight_label = [label for label, _ in parsed["weights"]]
        self.weight = [weight for _, weight in parsed["weights"]]
        self.nr_weight = len(self.weight)
        self.regularize_bias = int(not parsed["free_bias"])
        self.nr_fold = parsed["folds"] or 0
        self.flag_cross_validation = parsed["folds"] is not None
        self.flag_find_parameters = bool(parsed["search"])
        self.flag_C_specified = parsed["start_C"] is not None
        self.flag_p_specified = parsed["start_p"] is not None
        self.print_func, self._quiet = None, bool(parsed["quiet"])

    def _options(self) -> Options:
        options = {name: getattr(self, name) for name in _SAME}
        return options | {
            "weights": [
                (self.weight_label[k], self.weight[k]) for k in range(self.nr_weight)
            ],
            "free_bias": not self.regularize_bias,
            "folds": self.nr_fold,
            "search": self.flag_find_parameters,
            "start_C": options["C"] if self.flag_C_specified else None,
            "start_p": options["p"] if self.flag_p_specified else None,
            "quiet": self._quiet or bool(self.print_func),
        }

    __str__ = shown


@public("compat.liblinearutil")
class model(Stored):
    """What `train` and `load_model` return. It can be pickled.

    Attributes
    ----------
    param : parameter
        The flags.
    nr_class, nr_feature : int
        The number of classes, and the largest index without the bias.
    label : list of int
        The classes.
    w : ndarray
        Feature by feature, with a weight for each score.
    bias, rho : float
        The value of the constant feature, and what a one-class model takes from its score.

    Examples
    --------
    >>> from ksparse.compat.liblinearutil import train
    >>> weights, constant = train([1, -1], [{1: 1}, {1: -1}], "-q").get_decfun()
    >>> round(weights[0], 2), constant
    (0.8, 0.0)
    """

    param: parameter
    label: list[int]
    bias: float
    rho: float
    _W: Floats

    @classmethod
    def _of(cls, stored: LinearFile, param: parameter) -> Self:
        made = cls()
        made.param, made._W = copy.copy(param), np.ascontiguousarray(stored.W)
        made.param.solver_type = stored.solver
        made.param.print_func = None  # A callback cannot be stored.
        made.label, made.bias, made.rho = stored.labels, stored.bias, stored.rho
        return made

    @property
    def _file(self) -> LinearFile:
        return LinearFile(
            self.param.solver_type, self.label, self._W, self.bias, self.rho
        )

    nr_class = property(lambda self: self._file.n_classes)
    nr_feature = property(lambda self: self._file.n_features)
    w = property(lambda self: self._W.reshape(-1))
    # The calls of `liblinear` return it as a pointer.
    contents = property(lambda self: self)

    def get_nr_feature(self) -> int:
        """Return the largest index, without the bias."""
        return self.nr_feature

    def get_nr_class(self) -> int:
        """Return the number of classes, or 2 if there are none."""
        return self.nr_class

    def get_labels(self) -> list[int]:
        """Return the classes, in the order of the scores."""
        return list(self.label or [0, 0])

    def _weights(self, rows: Any, label_idx: int) -> Any:
        if not self.label:
            return self._W[rows, 0]
        if not 0 <= label_idx < self.nr_class:
            return 0 * self._W[rows, 0]
        if self._W.shape[1] == 1:
            return self._W[rows, 0] * (-1 if label_idx else 1)
        return self._W[rows, label_idx]

    def get_decfun_coef(self, feat_idx: int, label_idx: int = 0) -> float:
        """Return the weight of a feature, from 1, in a class's score. Out of range, it is 0."""
        is_known = 1 <= feat_idx <= self.nr_feature
        return float(self._weights(feat_idx - 1, label_idx)) if is_known else 0.0

    def get_decfun_bias(self, label_idx: int = 0) -> float:
        """Return the constant in a class's score. For one class, see `get_decfun_rho`."""
        return self.bias * float(self._weights(-1, label_idx)) if self.bias > 0 else 0.0

    def get_decfun_rho(self) -> float:
        """Return what a one-class model takes from its score."""
        return self.rho

    def get_decfun(self, label_idx: int = 0) -> tuple[list[float], float]:
        """Return the weights and the constant of a class's score."""
        weights = self._weights(slice(self.nr_feature), label_idx)
        return weights.tolist(), self.get_decfun_bias(label_idx) - self.rho

    def is_probability_model(self) -> bool:
        """Return whether it is a logistic regression."""
        return self.param.solver_type in LOGISTIC

    def is_regression_model(self) -> bool:
        """Return whether it predicts numbers."""
        return self.param.solver_type in REGRESSORS

    def is_oneclass_model(self) -> bool:
        """Return whether it finds outliers."""
        return self.param.solver_type == solver_names.ONECLASS_SVM
