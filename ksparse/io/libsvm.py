"""Fitted SVMs to and from LIBSVM's model files.

A file lists its classes in any order, and signs each pair for the class listed
first. An estimator sorts them, and signs a lone pair for the second.
"""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import Array, Floats, Indices
from .._core.arguments import check_flags, check_integer
from .._core.docstrings import documented
from .._core.estimator import Estimator
from .._core.exceptions import warn
from .._core.sparse_arrays import as_array
from .._core.validation import take
from ..kernels import Gaussian, Linear, Polynomial, Sigmoid
from ..kernels.gram import Gram
from ..models.common.kernel_model import is_precomputed
from ..models.svm.classifier_base import SVMClassifier
from ..models.svm.classifiers import SVC, NuSVC
from ..models.svm.one_class import OneClassSVM
from ..models.svm.regressors import SVR, NuSVR, SVMRegressor
from ..models.svm.voting import reorder_pairs
from .files import FilePath
from .libsvm_format import (
    KERNEL_FIELDS,
    KERNEL_TYPES,
    SVM_TYPES,
    ModelFile,
    read_model,
    write_model,
)

ESTIMATORS: dict[str, Any] = dict(
    zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True)
)
KERNEL_NAMES = dict(
    zip(KERNEL_TYPES, ("linear", "poly", "rbf", "sigmoid", "precomputed"), strict=True)
)
_KERNELS: dict[type, str] = {
    Linear: "linear",
    Polynomial: "polynomial",
    Gaussian: "rbf",
    Sigmoid: "sigmoid",
}
_N_PROBES = 32  # Support vectors at which a file's decision values are tried.
_LARGEST_ERROR = 1e-4  # Of the margin: a tenth of what the default `tol` leaves.


def _reorder_classes(
    coefficients: Floats, counts: Array, order: Indices
) -> tuple[Floats, Indices]:
    """The coefficients with the classes listed in `order`, and each column's origin."""
    ends, places = np.cumsum(counts), np.arange(len(order))
    blocks, origins = [], []
    for place, own in enumerate(order):
        other_places = np.delete(places, place)
        others = order[other_places]
        columns = np.arange(ends[own] - counts[own], ends[own])
        signs = np.where((own < others) == (place < other_places), 1.0, -1.0)
        blocks.append(
            signs[:, None] * coefficients[np.ix_(others - (others > own), columns)]
        )
        origins.append(columns)
    return np.hstack(blocks), np.concatenate(origins)


def _integer_labels(classes: Array) -> list[int]:
    if classes.dtype.kind not in "biuf" or np.abs(classes.astype(float)).max() >= 2**31:
        raise ValueError(
            f"LIBSVM's labels are 32-bit integers, and model has {classes[:3].tolist()}: "
            "use io.save"
        )
    return classes.astype(int).tolist()


def _sums_cancel(model: Any) -> bool:
    """Whether LIBSVM's sums over a linear model's support vectors would lose its values.

    The model itself predicts from its weights, which it found from centred rows.
    """
    vectors = as_array(model.support_vectors_)
    probes = vectors[:: 1 + len(model.support_) // _N_PROBES].copy()
    gram, rows = Gram(model.kernel_, vectors, probes), np.arange(len(model.support_))
    sums = model._kernel_expansion(gram, rows)
    everything = slice(0, probes.shape[0])
    right = model._expansion(probes)(everything)
    # Where there is no margin, the spread of the values stands for it.
    margin = 1.0 if isinstance(model, SVMClassifier) else np.ptp(right) or np.inf
    return bool(np.abs(sums(everything) - right).max() > _LARGEST_ERROR * margin)


def _with_weights_for_vectors(model: Any) -> Any:
    """The same linear functions, each with its weight vector as its only support vector."""
    twin, n_machines = copy(model), len(model.intercept_)
    twin.support_vectors_, twin.support_ = model.coef_, np.full(n_machines, -1)
    twin._dual_coef, twin._on_centres = np.ones((1, 1)), False
    if isinstance(model, SVMClassifier):
        n_classes = len(model.classes_)
        first, second = np.triu_indices(n_classes, 1)
        twin.n_support_ = np.bincount(first, minlength=n_classes)
        twin._dual_coef = np.eye(n_classes - 1)[:, second - 1]
    return twin


def _with_centres_by_class(model: Any) -> Any:
    """The same functions, where each class but the last has a copy of all the centres."""
    twin, k, m = copy(model), len(model.classes_), len(model.support_)
    copies = np.tile(np.arange(m), k - 1)
    twin.support_, twin.n_support_ = model.support_[copies], np.r_[np.full(k - 1, m), 0]
    if not is_precomputed(model.kernel_):
        twin.support_vectors_ = take(model.support_vectors_, copies)
    coefficients, (first, second) = np.zeros((k - 1, k - 1, m)), np.triu_indices(k, 1)
    coefficients[second - 1, first] = model._dual_coef
    twin._dual_coef, twin._on_centres = coefficients.reshape(k - 1, -1), False
    return twin


def to_file(model: Any) -> ModelFile:
    svm_type = next(
        (name for name, cls in ESTIMATORS.items() if isinstance(model, cls)), None
    )
    if svm_type is None:
        hint = ": save its best_estimator_" if hasattr(model, "best_estimator_") else ""
        raise ValueError(
            f"model must be a ksparse kernel SVM, got {type(model).__name__}{hint}"
        )
    model._check_fitted()
    if isinstance(model, SVMClassifier) and model._scheme != "ovo":
        raise ValueError("LIBSVM's files hold only one-vs-one models: use io.save")
    if isinstance(model, SVMClassifier) and model._on_centres:
        model = _with_centres_by_class(model)
    if type(model.kernel_) is Linear and len(model.support_) and _sums_cancel(model):
        model = _with_weights_for_vectors(model)
    kernel, vectors = model.kernel_, model.support_vectors_
    if is_precomputed(kernel):
        vectors = model.support_[:, None] + 1.0
    elif type(kernel) not in _KERNELS:
        raise ValueError(f"LIBSVM has no kernel like {kernel!r}: use io.save")
    kernel_type = _KERNELS.get(type(kernel), "precomputed")
    header: dict[str, list[Any]] = {
        "svm_type": [svm_type],
        "kernel_type": [kernel_type],
        **{key: [getattr(kernel, key)] for key in KERNEL_FIELDS.get(kernel_type, ())},
        "nr_class": [2],
        "total_sv": [len(model.support_)],
        "rho": list(-model.intercept_),
    }
    if isinstance(model, SVMRegressor) and model._noise_scale is not None:
        header["probA"] = [model._noise_scale]
    if isinstance(model, OneClassSVM) and model._density_marks is not None:
        header["prob_density_marks"] = list(model._density_marks)
    if not isinstance(model, SVMClassifier):
        return ModelFile(header, model._dual_coef, vectors, model.support_)

    if model.break_ties and not model._is_binary:
        warn(
            "LIBSVM's files do not hold break_ties, so tied votes will differ: use io.save"
        )
    order, flip = model._order, -1 if model._is_binary else 1
    pair, sign = reorder_pairs(order)
    coefficients, origin = _reorder_classes(
        flip * model._dual_coef, model.n_support_, order
    )
    header |= {
        "nr_class": [len(order)],
        "rho": list(-flip * sign * model.intercept_[pair]),
        "label": _integer_labels(model.classes_[order]),
        "nr_sv": model.n_support_[order].tolist(),
    }
    if model.probA_.size:
        header |= {
            "probA": list(model.probA_[pair]),
            "probB": list(sign * model.probB_[pair]),
        }
    return ModelFile(
        header, coefficients, as_array(vectors)[origin], model.support_[origin]
    )


def _set_classes(model: SVMClassifier, stored: ModelFile) -> Indices:
    """Fill in what classifiers have. Returns the file's row of each support vector."""
    header = stored.header
    labels, counts = np.array(header["label"]), np.array(header["nr_sv"], np.int32)
    ascending = np.argsort(labels)
    model.classes_, model.n_support_ = labels[ascending], counts[ascending]
    model.class_weight_ = np.ones(len(labels))
    model._scheme, model._order = "ovo", np.argsort(ascending)
    flip = -1 if model._is_binary else 1
    pair, sign = reorder_pairs(ascending)
    coefficients, origin = _reorder_classes(stored.coefficients, counts, ascending)
    model._dual_coef = flip * coefficients
    model.intercept_ = flip * sign * model.intercept_[pair]
    model.n_iter_ = np.zeros(len(pair), int)
    model.probability = "probA" in header
    model.probA_ = model.probB_ = np.zeros(0)
    if model.probability:
        model.probA_ = np.array(header["probA"])[pair]
        model.probB_ = sign * np.array(header["probB"])[pair]
    return origin


def from_file(stored: ModelFile) -> Any:
    header, vectors = stored.header, stored.vectors
    (kernel_type,), (total,) = header["kernel_type"], header["total_sv"]
    estimator = ESTIMATORS[header["svm_type"][0]]
    model = estimator(kernel=KERNEL_NAMES[kernel_type], **stored.kernel_parameters)
    model.kernel_, model._centre = model._chosen_kernel(), None
    model._on_centres = False
    model._dual_coef, model.intercept_ = stored.coefficients, -np.array(header["rho"])
    model.n_support_, model.n_iter_ = np.array([total], np.int32), 0
    model.objective_, model.dual_gap_, model.fit_status_ = np.nan, np.inf, 0
    if isinstance(model, SVMClassifier):
        vectors = vectors[_set_classes(model, stored)]
    elif isinstance(model, OneClassSVM):
        marks = header.get("prob_density_marks")
        model._density_marks = None if marks is None else np.array(marks)
    else:
        model._noise_scale = header.get("probA", [None])[0]
    model.support_, model.support_vectors_ = np.arange(total, dtype=np.int32), vectors
    if kernel_type == "precomputed":
        model.support_ = vectors[:, 0].astype(np.int32) - 1
        model.support_vectors_ = np.empty((0, 0))
    model._any_width = sp.issparse(model.support_vectors_)
    return model


@documented
def save_libsvm(model: Estimator, path: FilePath, *, zero_based: bool = False) -> None:
    """Write a fitted SVM as a LIBSVM model file.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        With one of LIBSVM's kernels.

    References
    ----------
    Chang and Lin (2011), LIBSVM: a library for support vector machines, ACM Trans. Intell.
    Syst. Technol. 2(3).

    Examples
    --------
    >>> import ksparse
    >>> ksparse.io.save_libsvm(ksparse.SVC().fit([[0], [1]], [3, 7]), "my.model")
    >>> from pathlib import Path
    >>> print(Path("my.model").read_text().splitlines()[0])
    svm_type c_svc
    """
    check_flags(zero_based=zero_based)
    write_model(path, to_file(model), 0 if zero_based else 1)


@documented
def load_libsvm(
    path: FilePath, n_features: int | None = None, *, zero_based: bool = False
) -> Any:
    """Read a LIBSVM model file as a fitted SVM that predicts as LIBSVM does.

    Parameters
    ----------
    n_features : int or None
        The file does not say how many features there are. With None, the model takes X of
        any width, and missing columns count as zero.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM

    References
    ----------
    Chang and Lin (2011), LIBSVM: a library for support vector machines, ACM Trans. Intell.
    Syst. Technol. 2(3).

    Examples
    --------
    >>> import ksparse
    >>> ksparse.io.save_libsvm(ksparse.SVC().fit([[0], [1]], [3, 7]), "my.model")
    >>> print(ksparse.io.load_libsvm("my.model").predict([[0.9]]))
    [7]
    """
    check_flags(zero_based=zero_based)
    if n_features is not None:
        n_features = check_integer("n_features", n_features, 1)
    model = from_file(read_model(path, n_features, 0 if zero_based else 1))
    if n_features is not None:
        model.n_features_in_, model._any_width = n_features, False
    return model
