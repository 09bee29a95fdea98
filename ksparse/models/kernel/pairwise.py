"""The kernel arguments of scikit-learn's `KernelRidge` and `KernelPCA`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..._core.arguments import check_choice
from ..._core.exceptions import InputTypeError
from ..._core.parameters import shared_fields
from ...kernels import ChiSquare, Kernel, Linear
from ..common.kernel_model import NAMES, KernelModel, named_kernel


@shared_fields
class PairwiseArguments:
    kernel: Any = "linear"
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 1
    kernel_params: Any = None
    rank: int | None = None
    random_state: Any = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class PairwiseModel(KernelModel, PairwiseArguments):
    """Adds `kernel_params`, more names of kernels, and None for `gamma`."""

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
        name = check_choice("kernel", kernel, (*NAMES, "polynomial", "cosine", "chi2"))
        gamma = "auto" if self.gamma is None else self.gamma
        if name == "cosine":
            return Linear().normalized()
        if name == "chi2":
            return ChiSquare(gamma)
        name = "poly" if name == "polynomial" else name
        return named_kernel(name, gamma, self.degree, self.coef0)
