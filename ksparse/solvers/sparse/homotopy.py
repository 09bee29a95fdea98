"""The exact Lasso path, knot by knot (see `homotopy.pxi`).

With many columns, the path is followed on a working set for some knots, which are
then checked against all of X in one matrix product. Correlations are linear between
knots, so checking the knots checks the path.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint
from ..linalg.design import Design, GramDesign
from ..linalg.least_squares import root_fits, root_of_columns
from ..stopping import Limits, Outcome, Stop
from .compiled import _pursuit
from .working_set import Solutions, Weighting, WorkingSet, carry_over

_ROUNDING = 64 * float(np.finfo(float).eps)
_STOPS = {"finished": Stop.CONVERGED, "steps": Stop.STEPS, "time": Stop.TIME}
# Knots in a leg. They come in dozens, which fill the vectors of `correlate`. A longer leg
# saves passes over X, and wastes more when a column was missed.
_DOZEN, _LONGEST_LEG = 12, 48
_KEPT_SHARE = 0.75  # Of the knots that held, for the leg after one that failed.
_FIRST_FALL = 0.8  # Of the level: where the first leg is expected to end.


@dataclass(frozen=True)
class Course:
    """Which path to follow, and how far."""

    ridge: float = 0.0
    may_leave: bool = True  # False for least-angle regression.
    min_level: float = 0.0
    max_norm: float = np.inf
    max_rss: float = 0.0
    limits: Limits = field(default_factory=Limits)  # A step is a knot.

    def solver(
        self, gram: _pursuit.GramMatrix, rank: int, weighting: Weighting
    ) -> _pursuit.Homotopy:
        solver = _pursuit.Homotopy(
            gram,
            rank,
            weighting.weights,
            self.ridge,
            weighting.positive,
            self.may_leave,
        )
        solver.min_level, solver.max_norm = self.min_level, self.max_norm
        solver.max_rss, solver.max_steps = self.max_rss, self.limits.max_steps
        return solver


@dataclass(frozen=True)
class Points:
    """Solutions along a path."""

    columns: Indices
    W: Floats  # A row on `columns` for each point.
    levels: Floats
    rss: Floats
    outcome: Outcome
    n_doubts: int = 0  # See `Pursuit`.

    def ending_at(self, columns: Indices, w: Floats) -> Self:
        """With another last solution."""
        solutions = Solutions()
        solutions.append(self.columns, self.W[:-1])
        solutions.append(columns, w[None])
        columns, W = solutions.compact()
        return replace(self, columns=columns, W=W)

    def entry_order(self) -> Indices:
        """The last solution's columns, in the order in which they last entered."""
        used = np.flatnonzero(self.W[-1])
        absent = np.vstack([self.W[::-1, used] == 0, np.ones(len(used), bool)])
        return self.columns[used[np.argsort(-absent.argmax(axis=0), kind="stable")]]


def read_points(
    records: tuple[Floats, Indices, Indices, Floats, Floats], ending: str, n_doubts: int
) -> Points:
    values, indices, starts, levels, rss = records
    columns, position = np.unique(indices, return_inverse=True)
    W = np.zeros((len(levels), len(columns)))
    W[np.repeat(np.arange(len(levels)), np.diff(starts)), position] = values
    return Points(
        columns, W, levels, rss, Outcome(_STOPS[ending], len(W) - 1), n_doubts
    )


def resolve_doubts(
    points: Points,
    design: GramDesign,
    limits: Limits,
    ridged: bool,
    retrace: Callable[[_pursuit.ExactAtoms, Floats, Floats, Indices], Points],
) -> Points:
    """A path that X'X may have spoiled is traced again, on orthogonal factors.

    `retrace(atoms, D, y, columns)` does that, where D and y are `root_of_columns`.
    """
    if not points.n_doubts:
        return points
    columns = np.flatnonzero(design.norms)
    stop = Stop.ROUNDING if points.n_doubts > 1 else Stop.CONVERGED
    if isinstance(design, Design) and root_fits(design, len(columns), ridged):
        stop = Stop.TIME
        with abandoned_at(limits.deadline):
            D, Y = root_of_columns(design, columns, design.y[None])
            atoms = _pursuit.ExactAtoms(D, design.sizes[columns], ridged)
            again = retrace(atoms, D, Y[0], columns)
            points = replace(again, columns=columns[again.columns])
            stop = Stop.ROUNDING if points.n_doubts > 1 else Stop.CONVERGED
    if points.outcome.converged:
        return replace(points, outcome=replace(points.outcome, stop=stop))
    return points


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
    norms = design.norms[columns]
    solver = course.solver(
        _pursuit.GramMatrix(G), design.rank, weighting.subset(columns)
    )
    diagonal, seconds = G.diagonal() * (norms > 0), course.limits.deadline.seconds_left
    knot = w, c[columns], rss, level, design.yy**0.5
    return read_points(
        *solver.path(*knot, diagonal, norms, seconds, checkpoint), solver.n_doubts
    )


def follow_path(design: GramDesign, weighting: Weighting, course: Course) -> Points:
    w, c, rss, level = first_knot(design, weighting)
    if level <= course.min_level:
        support = np.flatnonzero(w)
        ends = np.array([[course.min_level], [rss]])
        return Points(support, w[None, support], ends[0], ends[1], Outcome())
    limits = course.limits
    if isinstance(design, Design) and not design.forms_gram(
        limits.max_steps, limits.deadline
    ):
        points = _follow_on_working_sets(design, weighting, course, w, c, rss, level)
    else:
        everything = np.arange(design.n_columns)
        points = _follow(
            design.whole_gram(), design, weighting, course, everything, w, c, rss, level
        )
        limits.progress.advance(points.outcome.n_steps)

    def retrace(
        atoms: _pursuit.ExactAtoms, D: Floats, y: Floats, columns: Indices
    ) -> Points:
        solver = course.solver(atoms, design.rank, weighting.subset(columns))
        r, norms = y - D @ w[columns], np.linalg.norm(D, axis=0)
        knot = w[columns], r @ D, float(r @ r), level, design.yy**0.5
        return read_points(
            *solver.path(*knot, norms**2, norms, np.inf, checkpoint), solver.n_doubts
        )

    return resolve_doubts(points, design, limits, course.ridge > 0, retrace)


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
    soon = working.pressure(c, _FIRST_FALL * level)
    keep, span, n_doubts = last[0] != 0, _DOZEN, 0
    while True:
        checkpoint()
        stays, _ = working.renew(keep, now, soon)
        last = carry_over(last, stays, len(working.columns))
        steps_left = course.limits.max_steps - len(levels) + 1
        leg = replace(
            course, limits=replace(course.limits, max_steps=min(span, steps_left))
        )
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
        course.limits.progress.advance(n_good, f"{len(working.columns)} columns")
        stop, n_doubts = points.outcome.stop, max(n_doubts, points.n_doubts)
        arrived = stop is Stop.CONVERGED or n_good == steps_left
        if stop is Stop.TIME or (arrived and n_good == len(W)):
            knots = np.array(levels), np.array(residuals)
            outcome = Outcome(stop, len(levels) - 1)
            return Points(*solutions.compact(), *knots, outcome, n_doubts)
        row = min(n_good, len(W) - 1)
        now = working.pressure(C[row], points.levels[row + 1])
        # Foresee the columns that a leg of the same length would meet next.
        ahead = n_good / len(W)
        fall = points.levels[-1] / points.levels[0]
        trend = (C[-1] - c) * ahead * fall
        soon = working.pressure(
            C[-1] + trend, points.levels[-1] * (1 - ahead * (1 - fall))
        )
        # Dropping columns is safe only after progress; else two sets could alternate.
        keep = np.ones(len(working.columns), bool)
        if n_good:
            keep = W[n_good - 1 :].any(axis=0)
            last, c = W[n_good - 1 : n_good], C[n_good - 1]
        if n_good == len(W):
            span = min(_LONGEST_LEG, span + _DOZEN)
        else:
            span = _DOZEN * (1 + int(_KEPT_SHARE * n_good) // _DOZEN)
