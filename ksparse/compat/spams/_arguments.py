"""What all of SPAMS's calls take."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.exceptions import InputTypeError
from ..._core.validation import as_floats, check_finite, check_matrix


def columns(given: Any, name: str, sparse: bool = False, finite: bool = True) -> Matrix:
    """A float64 matrix in any order. A vector is one column."""
    if type(given) is np.ndarray:
        given = given[:, None] if given.ndim == 1 else given
    elif sp.issparse(given):
        given = given if sparse else given.toarray()
    elif np.ndim(given) == 1:
        given = np.asarray(given)[:, None]
    return check_matrix(
        given, name, sparse="csc", order="A", keep_float32=False, finite=finite
    )


def is_empty(given: Any) -> bool:
    """Whether it is a matrix with no columns, as when a script's selection is empty."""
    return getattr(given, "shape", ())[1:] == (0,)


def vector(given: Any, name: str) -> Floats:
    values = as_floats(given, name).ravel()
    check_finite(values, name)
    return values


def signals_and_atoms(
    X: Any, D: Any, name: str = "D", finite: bool = True, empty: bool = True
) -> tuple[Floats, Floats]:
    """X may have no signals, if `empty`."""
    signals = (
        np.empty(X.shape) if empty and is_empty(X) else columns(X, "X", finite=finite)
    )
    atoms = columns(D, name)
    check_shape(name, atoms.shape, (len(signals), atoms.shape[1]))
    return signals, atoms


def check_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(f"{name} must have shape {expected}, got {shape}")


def check_keys(name: str, given: Any, keys: Sequence[str]) -> None:
    if not isinstance(given, Mapping):
        raise InputTypeError(f"{name} must be a dict, got {type(given).__name__}")
    if missing := [key for key in keys if key not in given]:
        raise ValueError(f"{name} lacks the key {missing[0]!r}")


def refuse(options: dict[str, Any], hints: str, lacking: str) -> None:
    """`hints` only tune SPAMS's own algorithm. `lacking` must be off."""
    for name, value in options.items():
        if name in lacking.split() and value:
            raise ValueError(f"ksparse lacks SPAMS's option {name}")
        if name not in f"{hints} {lacking}".split():
            raise TypeError(f"unexpected keyword argument {name!r}")
