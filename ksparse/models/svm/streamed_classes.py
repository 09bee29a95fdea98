"""The two-class machines of a streamed `SVC`, and their sigmoids."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.targets import class_weights
from ..._core.threads import slices
from ...kernels.gram import Gram
from ...solvers.kernel.quasi_newton import Fit, Problem
from ...solvers.kernel.stream import Stream
from ...solvers.kernel.streamed import solve_streamed
from ...solvers.kernel.terms import Kind, Term
from ...solvers.stopping import Limits, Outcome, worst
from ...solvers.svm.compiled import _smo
from ..common.training_rows import TrainingRows
from .low_rank import hinge_problem
from .schemes import class_pairs

_HELD_SHARE, _HELD_A_CLASS = (
    0.2,
    10_000,
)  # Of the rows, for the sigmoids: the lesser of these.
_MACHINES_AT_ONCE = 64  # Whose held-out scores are kept.


def _problem(term: Term, totals: Floats, C: float, rank: int) -> Problem:
    """`totals` are the weights of its negative and its positive side."""
    negative, positive = totals * (term.negative_cost, term.positive_cost)
    return hinge_problem(
        term, C, (positive - negative) / (positive + negative or 1), rank
    )


def _costs(class_weight: Any, totals: Floats) -> dict[str, float]:
    negative, positive = class_weights(class_weight, np.arange(2), totals)
    return {"negative_cost": negative, "positive_cost": positive}


def class_problems(
    rows: TrainingRows, scheme: str, class_weight: Any, C: float, rank: int
) -> list[Problem]:
    """In the order of the exact model's machines."""
    if rows.by_class is None:
        marked, terms = rows.total * rows.mean().clip(0, 1), []
        sides = np.c_[rows.total - marked, marked]
        for j, totals in enumerate(sides):
            costs = _costs(class_weight, totals)
            terms.append(Term(Kind.HINGE, column=j, positive=1, **costs))  # type: ignore[arg-type]
    elif scheme == "ovr":
        totals = rows.class_totals()
        sides = np.c_[rows.total - totals, totals]
        rule = class_weight if isinstance(class_weight, str) else None
        terms = [
            Term(Kind.HINGE, positive=k, **_costs(rule, each))  # type: ignore[arg-type]
            for k, each in enumerate(sides)
        ]
    else:
        totals = rows.class_totals()
        pairs = [(1, 0)] if len(totals) == 2 else np.transpose(class_pairs(len(totals)))
        sides = totals[np.array(pairs)[:, ::-1]]
        terms = [Term(Kind.HINGE, positive=i, negative=j) for i, j in pairs]
    return [_problem(*each, C, rank) for each in zip(terms, sides, strict=True)]


def held_out_sigmoids(
    rows: TrainingRows,
    stream: Stream,
    problems: list[Problem],
    fits: list[Fit],
    limits: Limits,
) -> tuple[Floats, Outcome]:
    """Platt's A and B for each machine, which is fitted again without some rows."""
    n_classes = 2 if rows.classes is None else len(rows.classes)
    share = min(_HELD_SHARE, _HELD_A_CLASS * n_classes / rows.n_weighted)
    kept, held = (rows.within(1 - share, 1, inside) for inside in (False, True))
    sigmoids = np.tile([-1.0, 0.0], (len(fits), 1))
    if not (kept.total and held.total):
        return sigmoids, Outcome()
    centres, test = stream.centres, held.sample(held.n_weighted, 0)
    warm = [replace(p, start=fit.point) for p, fit in zip(problems, fits, strict=True)]
    again = Stream(kept.blocks, centres, stream.seed, stream.team)
    fits = solve_streamed(again, warm, test.X, limits)
    gram, weights = (
        Gram(centres.kernel, centres.block.X, test.X),
        held.as_given(test)[1],
    )
    for part in slices(len(fits), _MACHINES_AT_ONCE):
        points = np.vstack([fit.point for fit in fits[part]])
        A, indices = centres.coefficients(points[:, 1:]).T, map(np.arange, gram.shape)
        scores = (
            gram.combine(next(indices), A, next(indices), stream.team) + points[:, 0]
        )
        for k, column in enumerate(scores.T, part.start):
            term = problems[k].term
            values = test.y[:, term.column]
            own = (
                (values == term.positive)
                | (values == term.negative)
                | np.isnan(term.negative)
            )
            data = (
                column[own],
                np.where(values[own] == term.positive, 1.0, -1.0),
                weights[own],
            )
            if own.any():
                sigmoids[k] = found = _smo.sigmoid_of(*data)
                sigmoids[k] = (
                    found if found[0] < 0 else _smo.sigmoid_instead(found[0], *data)
                )
    return sigmoids, worst(fit.outcome for fit in fits)
