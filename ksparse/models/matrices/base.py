"""What the factorisations share."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Mask, Matrix, SamplesLike
from ..._core.arguments import check_integer
from ..._core.machine import require_memory
from ..._core.progress import Progress
from ..._core.transformer import Transformer
from ..._core.validation import check_matrix
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import check_limits, warn_if_short


def check_scale(X: Matrix, mask: Mask | None = None, name: str = "X") -> None:
    """Products of several entries must neither overflow nor vanish."""
    values, seen = (X.data, None) if sp.issparse(X) else (X, mask)
    where = True if seen is None else seen
    low, high = values.min(initial=0, where=where), values.max(initial=0, where=where)
    size = float(max(high, -low))
    if size and not 1e-60 < size < 1e60:
        raise ValueError(
            f"{name} is too large or too small to factor, with a largest entry of "
            f"{size:.2g}: scale it to between 1e-60 and 1e60"
        )


def check_dense(X: Any, n_copies: int) -> Floats:
    """X as an array, for a method that needs `n_copies` of it in float64."""
    X = check_matrix(X, order="A")
    check_scale(X)
    size = 8 * n_copies * X.shape[0] * X.shape[1]
    require_memory(
        size, f"a dense table of shape {X.shape}", "use fewer rows or columns"
    )
    return X.toarray() if sp.issparse(X) else X


def check_factor(
    F: Any, name: str, shape: tuple[int | None, int | None], any_scale: bool = False
) -> Floats:
    """A new float64 array. None in `shape` is any length."""
    F = check_matrix(F, name, sparse=None, keep_float32=False)
    if shape[0] not in (None, F.shape[0]) or shape[1] not in (None, F.shape[1]):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{name} must have shape ({wanted}), got {F.shape}")
    if not any_scale:
        check_scale(F, name=name)
    return F.copy()


def check_n_components(value: Any, default: int, *lengths: int) -> int:
    """`lengths` are those of the factors that are held whole."""
    k = default if value is None else check_integer("n_components", value, 1)
    require_memory(48 * k * (k + sum(lengths)), f"{k} components", "lower n_components")
    return k


def limits_of(model: Any, least_iter: int = 1) -> Limits:
    """Start the clock of a fit. The `progress` is yet to be entered."""
    progress = Progress(type(model).__name__, None, model.verbose)
    limits = check_limits(model.tol, model.max_iter, model.max_time, least_iter)
    return replace(limits, progress=progress)


def warn_unsettled(who: str, outcome: Outcome, tol: float) -> None:
    """tol=0 asks for every iteration, so the last one is no surprise."""
    if tol or outcome.stop is Stop.TIME:
        warn_if_short(who, outcome)


class FactorModel(Transformer):
    """X is near `transform(X) @ components_`."""

    components_: Floats
    _traits = ("keeps_float32",)

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _check_codes(self, X: Any) -> Matrix:
        self._check_fitted()
        if not self._n_features_out and np.ndim(X) == 2 and not np.shape(X)[1]:
            return np.asarray(X)
        codes = check_matrix(X)
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, but {type(self).__name__}'s codes "
                f"have {self._n_features_out}"
            )
        return codes

    def inverse_transform(self, X: SamplesLike) -> Floats:
        """The signals that the codes X stand for."""
        return self._check_codes(X) @ self.components_


class SignedCodes(FactorModel):
    """Its codes may be split into their positive parts and their negative."""

    split_sign: bool

    def _split(self, codes: Floats) -> Floats:
        return np.hstack([codes, -codes]).clip(0) if self.split_sign else codes

    def inverse_transform(self, X: SamplesLike) -> Floats:
        codes, k = self._check_codes(X), self.n_components_
        signed = codes[:, :k] - codes[:, k:] if self.split_sign else codes
        return signed @ self.components_

    @property
    def _n_features_out(self) -> int:
        return self.n_components_ * (2 if self.split_sign else 1)
