"""What all of SPAMS's calls take."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Matrix
from ..._core.machine import thread_count
from ..._core.validation import check_matrix


def columns(given: Any, name: str, sparse: bool = False, finite: bool = True) -> Matrix:
    """A float64 matrix in any order. A vector is one column."""
    given = (
        np.asarray(given)[:, None]
        if np.ndim(given) == 1 and not sp.issparse(given)
        else given
    )
    given = given.toarray() if sp.issparse(given) and not sparse else given
    return check_matrix(
        given, name, sparse="csc", order="A", keep_float32=False, finite=finite
    )


def check_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(f"{name} must have shape {expected}, got {shape}")


def threads(numThreads: int) -> int:
    return thread_count(None if numThreads == -1 else numThreads)


def refuse(options: dict[str, Any], hints: str, lacking: str) -> None:
    """`hints` only tune SPAMS's own algorithm. `lacking` must be off."""
    for name, value in options.items():
        if name in lacking.split() and value:
            raise ValueError(f"ksparse lacks SPAMS's option {name}")
        if name not in f"{hints} {lacking}".split():
            raise TypeError(f"unexpected keyword argument {name!r}")
