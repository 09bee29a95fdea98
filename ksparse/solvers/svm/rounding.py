"""How far the scores f = K beta can be from the truth, by `Gram.rounding`."""

import numpy as np

from ..._core.aliases import Floats
from ...kernels.gram import Gram
from .compiled import _smo
from .dual import Dual

_ROUNDOFF = {True: 2.0**-24, False: 2.0**-53}
"""Of float32 and of float64."""

_SUMMING = 3
"""Roundings for each of an entry's two points, as `add_rows` weights and sums it."""

_FIRST_ORDER = 0.01
"""The relative error of an entry up to which products of errors can be ignored."""


class Rounding:
    """Errors in the scores at a problem's points."""

    def __init__(self, gram: Gram, problem: Dual) -> None:
        self._gram, self._problem = gram, problem
        self.diagonal = np.abs(gram.diagonal[problem.points])
        self._sizes = np.sqrt(self.diagonal)
        self._double_units = self._units(False)

    def _units(self, single: bool) -> Floats:
        units = self._gram.rounding(single)[self._problem.points]
        return _ROUNDOFF[single] * (units + _SUMMING)

    @property
    def bounds_float32(self) -> bool:
        return bool(self._units(True).max() < _FIRST_ORDER)

    def drift(self, travel: Floats, single: bool) -> Floats:
        """The most that a score can lose while each point's coefficient travels so far."""
        units = self._units(True) if single else self._double_units
        mass = travel * self._sizes
        return self._sizes * (units * mass.sum() + units @ mass)

    def doubt(self, beta: Floats) -> Floats:
        """The error of each score, when it is freshly computed in float64.

        Every entry is taken at its worst, and their errors add as squares.
        """
        return _smo.score_doubt(self._problem, beta, self._sizes, self._double_units)

    def noise(self, beta: Floats) -> float:
        """The usual size of the largest such error, which no violation can go below."""
        return _smo.slope_noise(self._problem, beta, self.diagonal)
