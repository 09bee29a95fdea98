"""Checks of a list of kernels, and of the samples that they all read."""

from typing import Any

from ..._core.aliases import Indices, Items
from ..._core.exceptions import InputTypeError
from ...kernels import OnColumns
from ...kernels.base import as_compiled
from ...kernels.gram import Gram
from ...kernels.precomputed import Precomputed
from ..common.kernel_model import looks_definite


def check_kernels(kernels: Any, name: str) -> list[Any]:
    if not isinstance(kernels, list | tuple) or not kernels:
        raise InputTypeError(
            f"{name} must be a non-empty list of kernel objects, got {kernels!r:.80}"
        )
    for k, kernel in enumerate(kernels):
        if not callable(kernel) or isinstance(kernel, type):
            raise InputTypeError(
                f"{name}[{k}] must be a kernel object or callable, got {kernel!r:.80}"
            )
    return list(kernels)


def check_samples(kernels: list[Any], X: Any) -> Items:
    # There may be a kernel on each column, and all of those check X alike.
    on_columns = [kernel for kernel in kernels if type(kernel) is OnColumns]
    others = [kernel for kernel in kernels if type(kernel) is not OnColumns]
    for kernel in on_columns[:1] + others:
        X = as_compiled(kernel)._check(X, "X")
    return X


def indefinite(name: str, kernel: Any) -> ValueError:
    shown = "" if isinstance(kernel, Precomputed) else f", {kernel!r:.200},"
    return ValueError(
        f"{name}{shown} is indefinite, and learning a kernel needs positive "
        "semi-definite ones"
    )


def refuse_indefinite(gram: Gram, points: Indices, name: str) -> None:
    if not looks_definite(gram, points):
        raise indefinite(name, gram.kernel)
