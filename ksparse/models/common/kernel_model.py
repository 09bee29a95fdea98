"""What every model with a `kernel` argument shares."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from ..._core.aliases import Floats, Indices, Items, Matrix
from ..._core.arguments import check_choice, check_integer, check_real
from ..._core.estimator import Estimator
from ..._core.exceptions import InputTypeError
from ..._core.threads import team_of
from ..._core.validation import check_matrix, count, take
from ...kernels import ChiSquare, Gaussian, Laplacian, Linear, Polynomial, Sigmoid
from ...kernels.base import as_compiled, fit_kernel
from ...kernels.gram import Gram
from ...kernels.numbering import Numbering
from ...kernels.precomputed import (
    Precomputed,
    check_kernel_values,
    check_square,
    check_symmetric,
)

_T = TypeVar("_T")
NAMES = (
    *("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed"),
    *("polynomial", "cosine", "chi2"),
)
_DEFINITENESS_SAMPLE = 256
"""Points. A larger sample finds more indefinite kernels, at a cost that grows as its cube."""

_FEW_MAPPED = 8
"""Samples. For more, weights on the features cost less than the kernel's values do."""

_MOST_MAPPED_OUTPUTS = 32
"""Each has a dense vector of weights, so more would take far more memory than the features."""


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def named_kernel(name: Any, gamma: Any, degree: Any, coef0: Any) -> Any:
    check_choice("kernel", name, NAMES)
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    else:
        check_real("gamma", gamma, at_least=0)
    is_whole = isinstance(degree, float) and degree.is_integer()
    degree = check_integer("degree", int(degree) if is_whole else degree, 0)
    check_real("coef0", coef0)
    match name:
        case "linear":
            return Linear()
        case "cosine":
            return Linear().normalized()
        case "chi2":
            return ChiSquare(gamma)
        case "poly" | "polynomial":
            return Polynomial(degree, gamma, coef0)
        case "rbf":
            return Gaussian(gamma)
        case "laplacian":
            return Laplacian(gamma)
        case "sigmoid":
            return Sigmoid(gamma, coef0)
    return name


def _as_table(rows: list[Any]) -> Items:
    """Rows of numbers as a matrix. Other lists stay as they are."""
    try:
        return check_matrix(rows)
    except InputTypeError:
        return rows


def looks_definite(gram: Gram, points: Indices) -> bool:
    """Whether the kernel is known to be semi-definite, or is so on some `points`."""
    known = gram.kernel._is_definite()
    if known is not None:
        return known
    sample = points[:: 1 + len(points) // _DEFINITENESS_SAMPLE]
    K = gram.block(sample, sample)
    # The allowance covers values that were rounded to float32.
    allowance = 1e-5 * np.abs(K).max(initial=0) + np.finfo(float).tiny
    try:
        with team_of(1):  # On a busy machine, BLAS's threads take long to wake.
            np.linalg.cholesky(K + allowance * np.eye(len(K)))
    except np.linalg.LinAlgError:
        return False
    return True


def require_definite(gram: Gram, rows: Indices, what: str) -> None:
    if not looks_definite(gram, rows):
        raise ValueError(
            f"the kernel is indefinite, and {what} needs a positive semi-definite one"
        )


class KernelModel(Estimator):
    """Reads `kernel`, `gamma`, `degree` and `coef0`, and sets `kernel_`."""

    # Outside `vars`, so that it is neither stored nor copied.
    __slots__ = ("_derived",)

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    kernel_: Any

    def _chosen_kernel(self) -> Any:
        """A kernel object, a callable or "precomputed"."""
        if callable(self.kernel):
            return self.kernel
        return named_kernel(self.kernel, self.gamma, self.degree, self.coef0)

    def _check_training_data(self, given: Any) -> Items:
        kernel = self._chosen_kernel()
        if is_precomputed(kernel):
            X = check_square(given, "X")
        else:
            try:
                X = as_compiled(kernel)._check(given, "X")
            except InputTypeError as error:
                if not isinstance(self.kernel, str):
                    raise
                raise InputTypeError(
                    f"{error}. kernel={self.kernel!r} reads rows of numbers: for strings, "
                    "point sets or graphs, pass a kernel from ksparse.kernels"
                ) from None
        self._record_features(given, X)
        return X

    def _check_new_data(self, given: Any) -> Items:
        self._check_fitted()
        if is_precomputed(self.kernel_):
            X = check_kernel_values(given, "X")
        else:
            X = as_compiled(self.kernel_)._check(given, "X")
            if isinstance(X, list) and hasattr(self, "n_features_in_"):
                X = _as_table(X)  # A callable gets what it was fitted on.
        self._check_features(given, X)
        return X

    def _fit_kernel(self, X: Items, weights: Floats) -> None:
        self.kernel_ = fit_kernel(self._chosen_kernel(), X, weights)

    def _training_gram(self, X: Items) -> Gram:
        if is_precomputed(self.kernel_):
            return Gram(Precomputed(check_symmetric(X, "X")), np.arange(len(X)))
        return Gram(as_compiled(self.kernel_), X)

    def _samples_to_keep(self, X: Items, rows: Indices) -> Items:
        """What prediction needs of these training rows."""
        if is_precomputed(self.kernel_):
            return np.empty((0, 0))
        kept = take(X, rows)
        return kept.astype(np.float64) if getattr(kept, "dtype", None) == "f4" else kept

    def _kept(self, derive: Callable[[], _T], *sources: Any) -> _T:
        """What prediction derives from some fitted attributes, made again if one is replaced."""
        known, derived = getattr(self, "_derived", ((), None))
        if len(known) != len(sources) or not all(map(operator.is_, known, sources)):
            derived = derive()
            self._derived = sources, derived
        return cast(_T, derived)

    def _to_few(self, kept: Items, X: Items) -> Floats | None:
        """k(X, kept), if there is a short way for so few samples."""
        if isinstance(self.kernel_, str):
            return None
        if count(X) <= _FEW_MAPPED and (maps := self._mapped(kept, X)):
            return np.asarray((maps[1] @ maps[0]).toarray())
        return as_compiled(self.kernel_)._to_few(kept, X)

    def _mapped(self, kept: Items, X: Items) -> tuple[Matrix, Matrix] | None:
        """The features of `kept`, transposed, and of X; if they beat the kernel's values."""
        if not isinstance(kept, list):
            return None
        kernel = as_compiled(self.kernel_)
        if not kernel._features_pay(kept, count(X)):
            return None

        def derive() -> tuple[Matrix, list[Any]]:
            numbering = Numbering()
            return kernel._features(kept, numbering).matrix.T.tocsr(), numbering.record

        # The last source tells this from what `_gram_with` keeps for the same two.
        by_feature, record = self._kept(derive, self.kernel_, kept, Numbering)
        return by_feature, kernel._features(X, Numbering(record)).matrix.tocsr()

    def _as_linear(
        self, kept: Items, X: Items, n_outputs: int, factors: Callable[[], Floats]
    ) -> tuple[Matrix, Floats] | None:
        """Features and weights whose product is k(X, kept) @ factors(), if that is faster."""
        if n_outputs > _MOST_MAPPED_OUTPUTS or not (maps := self._mapped(kept, X)):
            return None
        return maps[1], maps[0] @ factors()

    def _gram_with(self, kept: Items, rows: Indices, X: Items) -> tuple[Gram, Indices]:
        """The kernel from training samples to X, and the rows that `kept` has in it."""
        if is_precomputed(self.kernel_):
            sides = np.arange(X.shape[1]), np.arange(X.shape[0])
            return Gram(Precomputed(X.T), *sides), rows.astype(np.intp)
        kernel = as_compiled(self.kernel_)
        prepared = None
        if isinstance(kept, list):  # Strings, sets and graphs are costly to prepare.
            prepared = self._kept(partial(kernel._prepare, kept), self.kernel_, kept)
        return Gram(kernel, kept, X, prepared), np.arange(count(kept))

    def _all_traits(self) -> set[str]:
        own = {"pairwise"} if is_precomputed(self.kernel) else set()
        return super()._all_traits() | own
