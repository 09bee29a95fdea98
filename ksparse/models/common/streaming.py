"""Models with `rank=`, when their rows are streamed past some centres and no factor is held."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Items
from ..._core.arguments import check_integer
from ..._core.blocks import Block
from ..._core.dask_blocks import is_dask_array
from ..._core.machine import memory_budget, require_memory
from ..._core.threads import Team
from ..._core.validation import count
from ...kernels import Linear
from ...kernels.base import as_compiled, fit_kernel
from ...kernels.gram import Gram
from ...solvers.kernel.centres import Centres, choose_centres
from ...solvers.kernel.quasi_newton import Fit, Problem
from ...solvers.kernel.stream import Stream
from ...solvers.kernel.streamed import solve_streamed, solver_bytes
from ...solvers.linalg.panels import FLOP_COST
from ...solvers.stopping import Limits, Outcome, worst
from .convergence import warn_if_short
from .kernel_model import KernelModel, is_precomputed, require_definite
from .margins import draw_seed
from .training_rows import TargetKind, TrainingRows, is_out_of_memory

_SMALL_FACTOR = 1 << 22  # Entries. One of 32 MB is always stored.
_ROWS_A_CENTRE = (
    8  # With fewer, the factor's chosen pivots are better than random centres.
)
_N_PROBED = 64  # Rows from which the kernel's cost is judged.
_CANDIDATES_A_CENTRE, _SPARE_CANDIDATES = (
    2,
    100,
)  # Some repeat, or depend on the others.
_ROWS_FOR_THE_KERNEL, _MOST_SAMPLED_ENTRIES = 10_000, 1 << 24
_CENTRES_SHARE = 0.5  # Of the time left, the most that goes to choosing them.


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

    def _problems(self, rows: TrainingRows, sample: Block, rank: int) -> list[Problem]:
        """`sample` is some of the rows. It may set what depends on the targets alone."""
        raise NotImplementedError

    def _keep_streamed(
        self, rows: TrainingRows, centres: Centres, A: Floats, fits: list[Fit]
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
        if n > 2 * rank and memory_budget(16 * entries) < 16 * entries:
            return not (is_linear and hasattr(given, "nnz"))
        if is_linear or n < _ROWS_A_CENTRE * rank:
            return False
        first = given.tocsr() if hasattr(given, "tocsr") else given
        X = as_compiled(kernel)._check(first[:_N_PROBED], "X")
        cost = Gram(as_compiled(fit_kernel(kernel, X, np.ones(count(X)))), X).cost
        if_stored, if_streamed = self._extra_costs(n, rank, y)
        if_stored += entries * (2 * cost + 2 * FLOP_COST * rank)
        return bool(if_streamed + self._TYPICAL_PASSES * entries * cost < if_stored)

    def _open(self, given: Any, y: Any, sample_weight: Any, team: Team) -> TrainingRows:
        check = partial(as_compiled(self._chosen_kernel())._check, name="X")
        X = given if is_out_of_memory(given) else self._check_training_data(given)
        class_weight = getattr(self, "class_weight", None)
        rows = TrainingRows.open(
            X, y, sample_weight, self._TARGETS, check, team, class_weight
        )
        self._record_features(given, rows.blocks.X)
        return rows

    def _sample(self, rows: TrainingRows, seed: int) -> Block:
        """Candidates for the centres, which are also the rows that the kernel is fitted on."""
        rank = min(check_integer("rank", self.rank, 1), rows.n_weighted)
        require_memory(solver_bytes(rank), f"a fit on {rank} centres", "lower rank=")
        width = getattr(rows.blocks.X, "size", 0) / rows.blocks.n_rows + 1
        for_kernel = min(_ROWS_FOR_THE_KERNEL, _MOST_SAMPLED_ENTRIES / width)
        return rows.sample(
            max(_CANDIDATES_A_CENTRE * rank + _SPARE_CANDIDATES, for_kernel), seed
        )

    def _stream(
        self, rows: TrainingRows, limits: Limits, team: Team
    ) -> tuple[Stream, Block]:
        """Fit the kernel and choose the centres. Also returns the sample that they are from."""
        seed, rank = draw_seed(self.random_state), check_integer("rank", self.rank, 1)
        sample = self._sample(rows, seed)
        weights = sample.weights if rows.by_class is None else rows.as_given(sample)[1]
        self._fit_kernel(sample.X, weights)
        kernel = as_compiled(self.kernel_)
        first = np.arange(
            min(len(sample), _CANDIDATES_A_CENTRE * rank + _SPARE_CANDIDATES)
        )
        candidates = sample.taken(first)
        require_definite(Gram(kernel, candidates.X), first, "rank=")
        share = replace(limits, deadline=limits.deadline.share(_CENTRES_SHARE))
        centres = choose_centres(kernel, candidates, rank, team, share)
        where = f"at rank {len(centres)} of the kernel"
        warn_if_short(type(self).__name__, centres.outcome, where=where)
        return Stream(rows.blocks, centres, seed, team), sample

    @contextmanager
    def _streaming(
        self, given: Any, y: Any, sample_weight: Any, limits: Limits
    ) -> Iterator[tuple[TrainingRows, Limits, Team]]:
        with (
            self._team() as team,
            limits.reporting(type(self).__name__, 1, self.verbose) as limits,
        ):
            yield self._open(given, y, sample_weight, team), limits, team
            limits.progress.advance()

    def _fit_streamed(
        self, given: Any, y: Any, sample_weight: Any, limits: Limits
    ) -> Outcome:
        with self._streaming(given, y, sample_weight, limits) as working:
            return fit_together([self], *working)

    def _calibrate(
        self,
        rows: TrainingRows,
        stream: Stream,
        problems: list[Problem],
        fits: list[Fit],
        limits: Limits,
    ) -> Outcome:
        """Whatever needs held-out rows, once the functions are kept."""
        return Outcome()

    def _own_limits(self, limits: Limits) -> Limits:
        """With this model's `tol` and steps."""
        raise NotImplementedError

    def _centre_samples(self, centres: Centres) -> Items:
        return self._samples_to_keep(centres.block.X, np.arange(len(centres)))


def fit_together(
    models: Sequence[StreamedModel], rows: TrainingRows, limits: Limits, team: Team
) -> Outcome:
    """Fit models that differ only in their penalties, on the same tiles of the kernel."""
    limits = models[0]._own_limits(limits)
    stream, sample = models[0]._stream(rows, limits, team)
    centres, outcomes = stream.centres, []
    posed = [model._problems(rows, sample, len(centres)) for model in models]
    problems = [problem for some in posed for problem in some]
    found = iter(solve_streamed(stream, problems, sample.X, limits))
    for model, some in zip(models, posed, strict=True):
        fits, model.kernel_ = [next(found) for _ in some], models[0].kernel_
        A = centres.coefficients(np.vstack([fit.point[:, 1:] for fit in fits]))
        # No bound is known if time ran out before the centres were complete.
        if not centres.outcome.converged:
            fits = [replace(fit, gap=np.inf) for fit in fits]
        model._keep_streamed(rows, centres, A, fits)
        outcomes += [
            *(fit.outcome for fit in fits),
            model._calibrate(rows, stream, some, fits, limits),
        ]
    return worst(outcomes)
