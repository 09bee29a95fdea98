"""Models with `rank=`, whose rows may be streamed past some centres, with no factor held.

`streamed_fit.py` does that. It is imported on first use, so that an exact SVM never loads it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.aliases import Floats, Items
from ..._core.arguments import check_integer
from ..._core.cluster import is_dask_array
from ..._core.machine import memory_budget
from ..._core.validation import count
from ...kernels import Linear
from ...kernels.base import as_compiled, fit_kernel
from ...kernels.gram import FLOP_COST, Gram
from ...solvers.stopping import Limits, Outcome
from .kernel_model import KernelModel, is_precomputed

if TYPE_CHECKING:
    from ..._core.blocks import RowBlock
    from ...solvers.kernel.centres import Centres
    from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
    from ...solvers.kernel.stream import RowStream
    from .training_rows import TargetKind, TrainingRows

_SMALL_FACTOR = 1 << 22  # Entries. One of 32 MB is always stored.
_ROWS_A_CENTRE = (
    8  # With fewer, the factor's chosen pivots are better than random centres.
)
_N_PROBED = 64  # Rows from which the kernel's cost is judged.


class StreamedModel(KernelModel):
    """A subclass poses its machines, and keeps their functions."""

    rank: int | None
    _TARGETS: TargetKind
    _TYPICAL_PASSES: float

    @property
    def _reads_blocks(self) -> bool:  # type: ignore[override]
        return getattr(self, "rank", None) is not None and not is_precomputed(
            self.kernel
        )

    def _problems(
        self, rows: TrainingRows, sample: RowBlock, rank: int
    ) -> list[StreamedProblem]:
        """`sample` is some of the rows. It may set what depends on the targets alone."""
        raise NotImplementedError

    def _keep_streamed(
        self, rows: TrainingRows, centres: Centres, A: Floats, fits: list[StreamedFit]
    ) -> None:
        """A has the coefficients on the centres, in a row for each score."""
        raise NotImplementedError

    def _extra_costs(self, n_rows: int, rank: int, y: Any) -> tuple[float, float]:
        """Of the solver on a stored factor and of the streamed one, beside the usual costs."""
        return 2 * FLOP_COST * n_rows * rank**2, 0.0

    def _streams(self, given: Any, y: Any = None) -> bool:
        """Whether streaming is needed, or would be faster than a stored factor."""
        if self.rank is None:
            return False
        rank, kernel = check_integer("rank", self.rank, 1), self._chosen_kernel()
        if is_precomputed(kernel) or is_dask_array(given):
            return not is_precomputed(kernel)
        shape = getattr(given, "shape", None) or (
            len(given) if type(given) is list else 0,
        )
        n, is_linear = shape[0], type(kernel) is Linear
        entries = n * min(rank, shape[-1] if is_linear else n)
        if not entries > _SMALL_FACTOR:
            return False
        is_mapped = isinstance(given, np.memmap)  # It must not be copied.
        if n > 2 * rank and (is_mapped or memory_budget(16 * entries) < 16 * entries):
            return not (is_linear and hasattr(given, "nnz"))
        if is_linear or n < _ROWS_A_CENTRE * rank:
            return False
        first = given.tocsr() if hasattr(given, "tocsr") else given
        X = as_compiled(kernel)._check(first[:_N_PROBED], "X")
        cost = Gram(as_compiled(fit_kernel(kernel, X, np.ones(count(X)))), X).cost
        if_stored, if_streamed = self._extra_costs(n, rank, y)
        if_stored += entries * (2 * cost + 2 * FLOP_COST * rank)
        return bool(if_streamed + self._TYPICAL_PASSES * entries * cost < if_stored)

    def _fit_streamed(
        self, given: Any, y: Any, sample_weight: Any, limits: Limits
    ) -> Outcome:
        from .streamed_fit import fit_together, streaming

        with streaming(self, given, y, sample_weight, limits) as working:
            return fit_together([self], *working)

    def _calibrate(
        self,
        rows: TrainingRows,
        stream: RowStream,
        problems: list[StreamedProblem],
        fits: list[StreamedFit],
        limits: Limits,
    ) -> Outcome:
        """Whatever needs held-out rows, once the functions are kept."""
        return Outcome()

    def _own_limits(self, limits: Limits) -> Limits:
        """With this model's `tol` and steps."""
        raise NotImplementedError

    def _centre_samples(self, centres: Centres) -> Items:
        return self._samples_to_keep(centres.block.X, np.arange(len(centres)))
