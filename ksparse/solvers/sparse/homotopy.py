"""The exact Lasso path, knot by knot (see `homotopy.pxi`).

With many columns, the path is followed on a working set for some knots, which are
then checked against all of X in one matrix product. Correlations are linear between
knots, so checking the knots checks the path.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..._core.threads import checkpoint
from ..linalg.design import Design, GramDesign
from .compiled import _pursuit
from .working_set import Solutions, Weighting, WorkingSet, carry_over

_ROUNDING = 64 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Course:
    """Which path to follow, and how far."""

    ridge: float = 0.0
    may_leave: bool = True  # False for least-angle regression.
    min_level: float = 0.0
    max_norm: float = np.inf
    max_rss: float = 0.0
    max_steps: int = 2**62
    deadline: Deadline = field(default_factory=Deadline)
    progress: Progress | None = None


@dataclass(frozen=True)
class Points:
    """Solutions along a path."""

    columns: Indices
    W: Floats  # A row on `columns` for each point.
    levels: Floats
    rss: Floats
    outcome: str  # "finished", or what ran out: "steps" or "time".

    def entry_order(self) -> Indices:
        """The last solution's columns, in the order in which they last entered."""
        used = np.flatnonzero(self.W[-1])
        absent = np.vstack([self.W[::-1, used] == 0, np.ones(len(used), bool)])
        return self.columns[used[np.argsort(-absent.argmax(axis=0), kind="stable")]]


def read_points(
    records: tuple[Floats, Indices, Indices, Floats, Floats], outcome: str
) -> Points:
    values, indices, starts, levels, rss = records
    columns, position = np.unique(indices, return_inverse=True)
    W = np.zeros((len(levels), len(columns)))
    W[np.repeat(np.arange(len(levels)), np.diff(starts)), position] = values
    return Points(columns, W, levels, rss, outcome)


def first_knot(
    design: GramDesign, weighting: Weighting
) -> tuple[Floats, Floats, float, float]:
    """Where the path starts: the best w on the unpenalised columns, X'r, r'r, the level."""
    w, usable = np.zeros(design.n_columns), design.norms > 0
    free = np.flatnonzero(usable & (weighting.weights == 0))
    if free.size:
        # Penalties in proportion to the norms make this path blind to their scales.
        by_norm = Weighting(design.norms[free], weighting.positive)
        least_squares = follow_path(design.subset(free), by_norm, Course())
        w[free[least_squares.columns]] = least_squares.W[-1]
    c, rss = design.evaluate(w)
    pull = weighting.pull(c)
    counts = (
        usable
        & (weighting.weights > 0)
        & (pull > _ROUNDING * design.yy**0.5 * design.norms)
    )
    return w, c, rss, float(np.max(pull[counts] / weighting.weights[counts], initial=0))


def _follow(
    G: Floats,
    design: GramDesign,
    weighting: Weighting,
    course: Course,
    columns: Indices,
    w: Floats,
    c: Floats,
    rss: float,
    level: float,
) -> Points:
    """The path on `columns`, whose Gram matrix is G, from the knot (w, c, rss, level)."""
    weights, norms = weighting.weights[columns], design.norms[columns]
    solver = _pursuit.Homotopy(
        _pursuit.GramMatrix(G),
        design.rank,
        weights,
        course.ridge,
        weighting.positive,
        course.may_leave,
    )
    solver.min_level, solver.max_norm = course.min_level, course.max_norm
    solver.max_rss, solver.max_steps = course.max_rss, course.max_steps
    diagonal, seconds = G.diagonal() * (norms > 0), course.deadline.seconds_left
    knot = w, c[columns], rss, level, design.yy**0.5
    return read_points(*solver.path(*knot, diagonal, norms, seconds, checkpoint))


def follow_path(design: GramDesign, weighting: Weighting, course: Course) -> Points:
    w, c, rss, level = first_knot(design, weighting)
    if level <= course.min_level:
        support = np.flatnonzero(w)
        return Points(
            support,
            w[None, support],
            np.array([course.min_level]),
            np.array([rss]),
            "finished",
        )
    if isinstance(design, Design) and not design.suits_whole_gram(
        min(100, course.max_steps)
    ):
        return _follow_on_working_sets(design, weighting, course, w, c, rss, level)
    everything = np.arange(design.n_columns)
    points = _follow(
        design.whole_gram(), design, weighting, course, everything, w, c, rss, level
    )
    if course.progress:
        course.progress.advance(len(points.levels) - 1)
    return points


def _follow_on_working_sets(
    design: Design,
    weighting: Weighting,
    course: Course,
    w: Floats,
    c: Floats,
    rss: float,
    level: float,
) -> Points:
    working, solutions = WorkingSet(design, weighting), Solutions()
    working.replace(np.zeros(0, bool), np.flatnonzero(w))
    last, levels, residuals = w[None, working.columns], [level], [rss]
    solutions.append(working.columns, last)
    now = working.pressure(c, level * (1 - 1e-9))
    soon = working.pressure(c, 0.8 * level)
    keep, span = last[0] != 0, 12
    while True:
        checkpoint()
        stays, _ = working.renew(keep, now, soon)
        last = carry_over(last, stays, len(working.columns))
        steps_left = course.max_steps - len(levels) + 1
        leg = replace(course, max_steps=min(span, steps_left))
        points = _follow(
            working.gram(),
            design,
            weighting,
            leg,
            working.columns,
            last[0],
            c,
            residuals[-1],
            levels[-1],
        )
        W = np.zeros((len(points.W) - 1, len(working.columns)))
        W[:, points.columns] = points.W[1:]
        R = working.residuals(W)
        C = design.correlate(R)
        noise = _ROUNDING * (design.yy**0.5 + np.abs(W) @ design.norms[working.columns])
        n_good = working.count_clear(C, points.levels[1:], noise)
        solutions.append(working.columns, W[:n_good])
        levels.extend(points.levels[1 : n_good + 1])
        residuals.extend(points.rss[1 : n_good + 1])
        if course.progress:
            course.progress.advance(n_good, f"{len(working.columns)} columns")
        ran_out = points.outcome == "steps" and n_good == steps_left
        if points.outcome == "time" or (
            n_good == len(W) and (points.outcome == "finished" or ran_out)
        ):
            return Points(
                *solutions.compact(),
                np.array(levels),
                np.array(residuals),
                points.outcome,
            )
        row = min(n_good, len(W) - 1)
        now = working.pressure(C[row], points.levels[row + 1])
        # Foresee the columns that a leg of the same length would meet next.
        ahead = n_good / len(W)
        fall = points.levels[-1] / points.levels[0]
        trend = (C[-1] - c) * ahead * fall
        soon = working.pressure(
            C[-1] + trend, points.levels[-1] * (1 - ahead * (1 - fall))
        )
        if n_good:
            last, c = W[n_good - 1 : n_good], C[n_good - 1]
        # Dropping columns is safe only after progress; else two sets could alternate.
        keep = W[max(0, n_good - 1) :].any(axis=0) | (last[0] != 0) | (n_good == 0)
        # In dozens, which fill the vectors of `correlate`.
        span = min(48, span + 12) if n_good == len(W) else 12 * (1 + n_good // 16)
