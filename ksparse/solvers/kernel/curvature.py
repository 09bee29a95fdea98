"""Preconditioners for the streamed solver: its Hessian, as a sample of the rows has it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.blocks import RowBlock
from ..._core.threads import Team, checkpoint, slices
from ..._core.validation import take
from ..linalg.panels import Panels
from .centres import Centres

_ROWS_AT_ONCE = 1536  # Enough for BLAS to run at speed, and few enough for Ctrl-C.
_DAMPINGS = {True: (2e-5,), False: (1e-13, 1e-9, 1e-5, 1e-1)}
"""Shares by which the diagonal is raised, in float32 and in float64, until it has a factor."""

Inverse = Callable[[Floats], Floats]
"""Of each row of a point."""


def _runs(
    centres: Centres, sample: RowBlock, dtype: type, team: Team
) -> Iterator[tuple[Floats, Indices]]:
    """Features and their places in the sample. A centre's are its row of L, and end early."""
    numbers = centres.block.numbers
    places = sample.numbers.searchsorted(numbers).clip(max=len(sample) - 1)
    is_drawn = sample.numbers[places] == numbers
    for part, panel in zip(centres.parts, centres.panels, strict=True):
        own = is_drawn[part]
        F: Floats = np.ones((np.count_nonzero(own), 1 + part.stop), dtype)
        F[:, 1:] = np.where(
            np.abs(panel[own]) > 1e-12 * np.abs(panel).max(), panel[own], 0
        )
        yield F, places[part][own]
    rest = np.setdiff1d(np.arange(len(sample)), places[is_drawn])
    for part in slices(len(rest), _ROWS_AT_ONCE):
        X = take(sample.X, rest[part])
        yield centres.features(X, dtype is np.float32, team), rest[part]


def _sums(centres: Centres, sample: RowBlock, dtype: type, team: Team) -> list[Panels]:
    """For each column of the sample's y, the sum of it times the features' outer products."""

    def zeros(part: slice) -> Floats:
        return np.zeros((part.stop - part.start, part.stop), dtype)

    def add(task: tuple[Floats, slice, Floats]) -> None:
        checkpoint()
        F, part, panel = task
        F = F[:, : part.stop]
        panel[: F.shape[1] - part.start, : F.shape[1]] += F[:, part].T @ F

    sums = [Panels(1 + len(centres), zeros, team) for _ in range(sample.y.shape[1])]
    for F, places in _runs(centres, sample, dtype, team) if len(sample) else ():
        for H, stakes in zip(sums, sample.y[places].T, strict=True):
            used = np.flatnonzero(stakes)
            scaled = F[used] * np.sqrt(stakes[used]).astype(dtype)[:, None]
            tasks = [
                (scaled, part, panel)
                for part, panel in zip(H.parts, H.panels, strict=True)
                if len(used) and part.start < F.shape[1]
            ]
            team.map(add, tasks[::-1])
    return sums


def _inverse(H: Panels, diagonal: Floats, free: bool, damping: float) -> Inverse | None:
    """Of H plus a diagonal, which is used up. Unless it is `free`, the intercept stays."""
    for part, panel in zip(H.parts, H.panels, strict=True):
        if not free:
            panel[:, 0] = 0
        own = np.einsum("ii->i", panel[:, part])
        own += diagonal[part] + damping * own
    if not H.factor():
        return None
    return lambda G: H.solve(G.T).T


def preconditioners(
    centres: Centres,
    sample: RowBlock,
    penalties: Sequence[tuple[float, float, bool]],
    single: bool,
    team: Team,
) -> list[Inverse]:
    """One for each column of the sample's y, which weighs its rows.

    A penalty is the curvature that it adds to the intercept and to each weight, and whether the
    intercept is free.
    """
    found: dict[int, Inverse] = {}
    attempts = [(np.float32, each) for each in _DAMPINGS[True] if single]
    for dtype, damping in attempts + [(float, each) for each in _DAMPINGS[False]]:
        left = [k for k in range(len(penalties)) if k not in found]
        if not left:
            break
        some = RowBlock(sample.X, sample.y[:, left], sample.weights, sample.numbers)
        for k, H in zip(left, _sums(centres, some, dtype, team), strict=True):
            first, strength, free = penalties[k]
            diagonal = np.r_[first, np.full(len(centres), strength)]
            if inverse := _inverse(H, diagonal, free, damping):
                found[k] = inverse
    if len(found) < len(penalties):
        raise ValueError("the solver overflowed: scale X and y, or regularise more")
    return [found[k] for k in range(len(penalties))]


def by_class(inverses: Sequence[Inverse]) -> Inverse:
    """Of a softmax, from one for each class. Moving all classes alike gains nothing."""

    def inverse(G: Floats) -> Floats:
        rows = zip(inverses, G - G.mean(axis=0), strict=True)
        solved = np.vstack([each(row[None]) for each, row in rows])
        return solved - solved.mean(axis=0)

    return inverse
