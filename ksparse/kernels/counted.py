"""Kernels whose Gram matrices are computed from their own feature maps."""

from dataclasses import dataclass
from typing import Any

from .._core.aliases import Floats, Items
from .._core.caching import cached_property
from .._core.threads import checkpoint
from .base import Kernel
from .bins import split_bins
from .compiled import Source, _structured
from .maps import FeatureMap
from .numbering import Numbering


@dataclass
class Counts:
    """One side of a Gram matrix. New samples may never need columns of their own."""

    kernel: Kernel
    samples: Items

    @cached_property
    def own(self) -> tuple[FeatureMap, list[Any]]:
        numbering = Numbering()
        return self.kernel._features(self.samples, numbering), numbering.record

    def source(self, other: "Counts") -> Source:
        features, record = self.own
        A = B = features.matrix.tocsr()
        if other is not self:
            B = self.kernel._features(other.samples, Numbering(record)).matrix.tocsr()
        return _structured.BinSource(checkpoint, "product", *split_bins(A, B))


class Counted(Kernel):
    _NEEDS_SAMPLES = True

    def _prepare(self, X: Items) -> Counts:
        return Counts(self, X)

    def _source(self, a: Counts, b: Counts) -> Source:
        return a.source(b)

    def _diagonal(self, a: Counts) -> Floats:
        return a.own[0].squared_norms

    def _features_pay(self, A: Items, n_new: int) -> bool:
        return True

    def _is_definite(self) -> bool:
        return True
