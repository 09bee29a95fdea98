"""How far the scores f = K beta can be from the truth (`score_errors.pxi`)."""

import numpy as np

from ..._core.aliases import Floats
from ..._core.caching import cached_property
from ...kernels.gram import Gram
from .compiled import _smo
from .dual import Dual

_SINGLE_ROUNDOFF, _DOUBLE_ROUNDOFF = 2.0**-24, 2.0**-53

_SUMMING = 3
"""Roundings for each of an entry's two points, as `add_rows` weights and sums it."""


class Rounding:
    """A computed k(a, b) is within (units[a] + units[b]) sizes[a] sizes[b] of the truth."""

    def __init__(self, gram: Gram) -> None:
        self._gram, self.sizes = gram, np.sqrt(np.abs(gram.diagonal))
        self.double_units = _DOUBLE_ROUNDOFF * (gram.rounding(False) + _SUMMING)

    @cached_property
    def single_units(self) -> Floats:
        return _SINGLE_ROUNDOFF * (self._gram.rounding(True) + _SUMMING)

    def doubt(
        self, problem: Dual, beta: Floats, travel: Floats | None = None
    ) -> Floats:
        """The error of each score in float64, `travel` after it was computed afresh."""
        return _smo.score_doubt(problem, beta, travel, self.sizes, self.double_units)

    def noise(self, problem: Dual, beta: Floats) -> float:
        """The usual size of the largest such error, which no violation can go below."""
        return _smo.slope_noise(problem, beta, self.sizes)
