"""The kernel arguments of scikit-learn's `KernelRidge`, `KernelPCA` and `Nystroem`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Items, Seed
from ..._core.dispatch import ROOT
from ..._core.exceptions import InputTypeError
from ..._core.parameters import shared_fields
from ..._core.validation import take
from ...kernels import Kernel
from ..common.kernel_model import KernelModel, named_kernel

if TYPE_CHECKING:
    from ...kernels.base import KernelLike


@shared_fields
class PairwiseArguments:
    kernel: KernelLike = "linear"
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 1
    kernel_params: Mapping[str, Any] | None = None
    rank: int | None = None
    random_state: Seed = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


def _by_pairs(function: Callable[[Any, Any], float], A: Items, B: Items) -> Floats:
    return np.array([[function(a, b) for b in B] for a in A], float)


# Pickles call it as `ksparse._by_pairs`, so that they name no file that could move.
_by_pairs.__module__ = ROOT


def _takes_single_rows(function: Callable[[Any, Any], Any], X: Items) -> bool:
    """Whether it is scikit-learn's kind of callable, which gives the kernel of two vectors."""
    with suppress(Exception):
        # As many rows as columns would let a product of vectors pass for one of matrices.
        others = take(X, np.zeros(3 if np.size(X[0]) == 2 else 2, int))
        if np.shape(function(X[:1], others)) == (1, len(others)):
            return False
    with suppress(Exception):
        return np.ndim(function(X[0], X[0])) == 0
    return False  # Its own error will say what is wrong.


class PairwiseKernel(KernelModel):
    """Adds `kernel_params`, callables of two rows, and None for `gamma`."""

    kernel_params: Any

    def _kernel_arguments(self) -> tuple[Any, Any, Any]:
        return "auto" if self.gamma is None else self.gamma, self.degree, self.coef0

    def _fit_kernel(self, X: Items, weights: Floats) -> None:
        super()._fit_kernel(X, weights)
        is_plain = callable(self.kernel_) and not isinstance(self.kernel_, Kernel)
        if is_plain and not sp.issparse(X) and _takes_single_rows(self.kernel_, X):
            self.kernel_ = partial(_by_pairs, self.kernel_)

    def _chosen_kernel(self) -> Any:
        kernel, params = self.kernel, self.kernel_params
        if not isinstance(params, Mapping | None):
            raise InputTypeError(
                f"kernel_params must be a dict or None, got {params!r}"
            )
        if params and isinstance(kernel, Kernel):
            raise ValueError(
                "kernel_params is for callables: set the kernel's own parameters"
            )
        if callable(kernel):
            return partial(kernel, **params) if params else kernel
        return named_kernel(kernel, *self._kernel_arguments())


class PairwiseModel(PairwiseKernel, PairwiseArguments):
    """With scikit-learn's defaults for those arguments."""
