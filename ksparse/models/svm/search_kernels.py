"""The kernels of a search, stored if they fit. Exponential ones share their distances."""

from functools import partial

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import Team, checkpoint, slices
from ...kernels import ChiSquare, Gaussian
from ...kernels.gram import Gram
from ...kernels.precomputed import stored

_WIDEST_RATIO = 1e6
"""Of two gammas that share distances. The ratio multiplies the rounding of the first
kernel's logarithm, and this one leaves ten digits."""

_ROWS_A_TASK = 16
"""Few enough to stay in cache between the product and the exponential."""


def _logarithm(K: Floats, out: Floats, rows: slice) -> None:
    checkpoint()
    with np.errstate(divide="ignore"):
        np.log(K[rows], out=out[rows])


def _exponentiate(logs: Floats, factor: float, out: Floats, rows: slice) -> None:
    checkpoint()
    np.exp(np.multiply(logs[rows], factor, out=out[rows]), out=out[rows])


class KernelStore:
    """Holds one kernel matrix at a time. Give it the gammas in rising order."""

    def __init__(self) -> None:
        self._kind: type | None = None  # Of the kernel, if it is exp(-gamma distance).
        self._gamma = 0.0  # At which `_logs` is taken.
        self._K: Floats = np.empty((0, 0))
        self._logs: Floats = np.empty((0, 0))

    def hold(self, gram: Gram, team: Team) -> Gram:
        """`gram` in stored form, which the next call overwrites."""
        kernel, parts = gram.kernel, slices(gram.shape[0], _ROWS_A_TASK)
        gamma = 0.0
        if type(kernel) is Gaussian or type(kernel) is ChiSquare:
            gamma = float(kernel.gamma)
        if type(kernel) is self._kind and 1 <= gamma / self._gamma <= _WIDEST_RATIO:
            if not self._logs.size:
                logs = np.empty_like(self._K)
                team.map(partial(_logarithm, self._K, logs), parts)
                self._logs = logs
            factor = gamma / self._gamma
            team.map(partial(_exponentiate, self._logs, factor, self._K), parts)
        else:
            # Free the old ones before the next is made.
            self._kind, self._K, self._logs = None, np.empty((0, 0)), np.empty((0, 0))
            self._K = gram.toarray(team)
            self._kind, self._gamma = type(kernel) if gamma else None, gamma
        return stored(gram, self._K)
