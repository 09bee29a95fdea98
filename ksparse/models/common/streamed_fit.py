"""The fit of a `streaming.StreamedModel`: its rows, its centres, and its machines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.arguments import check_integer
from ..._core.blocks import RowBlock
from ..._core.machine import require_memory
from ..._core.threads import Team
from ...kernels.base import as_compiled
from ...kernels.gram import Gram
from ...solvers.kernel.centres import choose_centres
from ...solvers.kernel.stream import RowStream
from ...solvers.kernel.streamed import solve_streamed, solver_bytes
from ...solvers.stopping import Limits, Outcome, worst
from .convergence import warn_if_short
from .kernel_model import require_definite
from .margins import draw_seed
from .training_rows import TrainingRows, is_out_of_memory

# Some repeat, or depend on the others.
_CANDIDATES_A_CENTRE, _SPARE_CANDIDATES = 2, 100
_ROWS_FOR_THE_KERNEL = 10_000
_CENTRES_SHARE = 0.5  # Of the time left, the most that goes to choosing them.


def open_rows(
    model: Any, given: Any, y: Any, sample_weight: Any, team: Team
) -> TrainingRows:
    check = partial(as_compiled(model._chosen_kernel())._check, name="X")
    X = given if is_out_of_memory(given) else model._check_training_data(given)
    class_weight = getattr(model, "class_weight", None)
    rows = TrainingRows.open(
        X, y, sample_weight, model._TARGETS, check, team, class_weight
    )
    model._record_features(given, rows.blocks.X)
    return rows


def _n_candidates(model: Any) -> int:
    return (
        _CANDIDATES_A_CENTRE * check_integer("rank", model.rank, 1) + _SPARE_CANDIDATES
    )


def first_sample(model: Any, rows: TrainingRows, seed: int) -> RowBlock:
    """The rows that the kernel is fitted on. The first are the candidates for the centres."""
    size = max(_n_candidates(model), rows.affordable(_ROWS_FOR_THE_KERNEL))
    rank = min(model.rank, rows.n_weighted)
    require_memory(solver_bytes(rank), f"a fit on {rank} centres", "lower rank=")
    return rows.sample(size, seed)


def open_stream(
    model: Any, rows: TrainingRows, limits: Limits, team: Team
) -> tuple[RowStream, RowBlock]:
    """Fit the kernel and choose the centres. Also returns the sample that they are from."""
    sample = first_sample(model, rows, seed := draw_seed(model.random_state))
    model._fit_kernel(sample.X, rows.as_given(sample)[1])
    kernel, first = (
        as_compiled(model.kernel_),
        np.arange(min(len(sample), _n_candidates(model))),
    )
    candidates = sample.taken(first)
    require_definite(Gram(kernel, candidates.X), first, "rank=")
    share = replace(limits, deadline=limits.deadline.share(_CENTRES_SHARE))
    centres = choose_centres(kernel, candidates, model.rank, team, share)
    where = f"at rank {len(centres)} of the kernel"
    warn_if_short(type(model).__name__, centres.outcome, where=where)
    return RowStream(rows.blocks, centres, seed, team), sample


@contextmanager
def streaming(
    model: Any, given: Any, y: Any, sample_weight: Any, limits: Limits
) -> Iterator[tuple[TrainingRows, Limits, Team]]:
    """The rows, the limits with a progress display, and threads."""
    name = type(model).__name__
    with model._team() as team, limits.reporting(name, 1, model.verbose) as limits:
        yield open_rows(model, given, y, sample_weight, team), limits, team
        limits.progress.advance()


def fit_together(
    models: Sequence[Any], rows: TrainingRows, limits: Limits, team: Team
) -> Outcome:
    """Fit models that differ only in their penalties, on the same tiles of the kernel."""
    limits = models[0]._own_limits(limits)
    stream, sample = open_stream(models[0], rows, limits, team)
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
        outcomes += [fit.outcome for fit in fits]
        outcomes.append(model._calibrate(rows, stream, some, fits, limits))
    return worst(outcomes)
