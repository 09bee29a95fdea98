"""The machines of a streamed SVM, as hinges on its rows, and their sigmoids."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.blocks import RowBlock
from ..._core.targets import class_weights
from ..._core.threads import slices
from ...kernels.base import as_compiled
from ...kernels.gram import Gram
from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
from ...solvers.kernel.stream import RowStream
from ...solvers.kernel.streamed import solve_streamed
from ...solvers.kernel.terms import Kind, Term
from ...solvers.stopping import Limits, Outcome, worst
from ...solvers.svm.compiled import _smo
from ..common.training_rows import TrainingRows
from .formulations import OneClass, Regression
from .schemes import class_pairs

# Of the rows, for the sigmoids: the lesser of these.
_HELD_SHARE, _HELD_A_CLASS = 0.2, 10_000
_ROWS_FOR_A_MEAN = 100
_MACHINES_AT_ONCE = 64  # Whose held-out scores are kept.


def _hinge_problem(
    term: Term, C: float, intercept: float, rank: int
) -> StreamedProblem:
    if not np.isfinite(C):
        raise ValueError("with rank=, a hard margin seldom exists: use a finite C")
    costs = {
        name: C * getattr(term, name) for name in ("positive_cost", "negative_cost")
    }
    return StreamedProblem(
        term._replace(**costs), 1.0, np.r_[intercept, np.zeros(rank)][None]
    )


def _tube_problem(
    tube: Regression, rows: TrainingRows, sample: RowBlock, rank: int
) -> StreamedProblem:
    middle = float(np.median(sample.y))
    spread = float(np.abs(sample.y - middle).mean() or rows.mean(middle, 2)[0] ** 0.5)
    term = Term(Kind.TUBE, stiffness=1 / (spread or 1), epsilon=tube.epsilon)
    return _hinge_problem(term, tube.C, middle, rank)


def _one_class_problem(
    nu: float, kernel: Any, rows: TrainingRows, sample: RowBlock, rank: int
) -> StreamedProblem:
    """The scores are about nu W times the kernel's mean, which sets the first rounding."""
    few, mass = (
        sample.taken(np.arange(min(len(sample), _ROWS_FOR_A_MEAN))),
        nu * rows.total,
    )
    places = np.arange(len(few))
    level = mass * np.abs(Gram(as_compiled(kernel), few.X).block(places, places)).mean()
    term = Term(Kind.HINGE, column=-1, stiffness=1 / (level or 1), pivot=nu)
    return replace(_hinge_problem(term, 1.0, 0.0, rank), tilt=mass)


def _two_class_problem(
    term: Term, totals: Floats, C: float, rank: int
) -> StreamedProblem:
    """`totals` are the weights of its negative and its positive side."""
    negative, positive = totals * (term.negative_cost, term.positive_cost)
    return _hinge_problem(
        term, C, (positive - negative) / (positive + negative or 1), rank
    )


def _costs(class_weight: Any, totals: Floats) -> dict[str, float]:
    negative, positive = class_weights(class_weight, np.arange(2), totals)
    return {"negative_cost": negative, "positive_cost": positive}


def _class_problems(
    rows: TrainingRows, scheme: str, class_weight: Any, C: float, rank: int
) -> list[StreamedProblem]:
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
    return [
        _two_class_problem(*each, C, rank) for each in zip(terms, sides, strict=True)
    ]


def pose(
    model: Any, rows: TrainingRows, sample: RowBlock, rank: int
) -> list[StreamedProblem]:
    form = model._formulation()
    if isinstance(form, Regression):
        return [_tube_problem(form, rows, sample, rank)]
    if isinstance(form, OneClass):
        return [_one_class_problem(form.nu, model.kernel_, rows, sample, rank)]
    model._name_scheme(rows)
    return _class_problems(rows, model._scheme, model.class_weight, form.C, rank)


def held_out_sigmoids(
    rows: TrainingRows,
    stream: RowStream,
    problems: list[StreamedProblem],
    fits: list[StreamedFit],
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
    again = RowStream(kept.blocks, centres, stream.seed, stream.team)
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
