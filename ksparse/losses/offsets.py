"""A loss whose scores have a fixed part added."""

import numpy as np

from .._core.aliases import Array, Floats
from .base import Loss


class WithOffset(Loss):
    """`inner` at z + offset, for arrays of all the samples."""

    def __init__(self, inner: Loss, offset: Floats) -> None:
        self.inner, self.offset = inner, offset
        self.target, self.smooth = inner.target, inner.smooth
        self._log_link = inner._log_link

    @property
    def _has_dual(self) -> bool:
        return self.inner._has_dual

    def value(self, y: Array, z: Floats) -> Floats:
        return self.inner.value(y, z + self.offset)

    def derivative(self, y: Array, z: Floats) -> Floats:
        return self.inner.derivative(y, z + self.offset)

    def conjugate(self, y: Array, u: Floats) -> Floats:
        overlap = np.multiply(u, self.offset)
        overlap = overlap.sum(axis=1) if self.target == "class" else overlap
        return self.inner.conjugate(y, u) - overlap

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        return self.inner.dual_step(y, z + self.offset, u, width)

    def _hessians(self, y: Array, slopes: Floats, width: float) -> Floats | None:
        return self.inner._hessians(y, slopes, width)
