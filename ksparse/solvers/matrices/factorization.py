"""Alternating minimisation of |X - C D|^2 / 2 + cost(C) + cost(D).

Given the codes C, the loss depends on D only through A = C'C and B = C'X. Dictionary
learning, sparse PCA and NMF differ in how they find C, and in the `Rule` for D's rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..._core.aliases import Floats
from ..._core.deadline import Deadline, OutOfTime, abandoned_at
from ..._core.threads import Team
from ...penalties.decomposition import product
from ..stopping import Limits, Outcome, Stop
from .factor_rules import Rule
from .table import Table, gram

_WINDOW = 5  # Iterations over which a gain is judged, since momentum makes it uneven.
_SWEEPS = 2  # Over a factor's rows. A second costs little beside the products with X.
# The momentum and its ceiling grow by these factors after a step that pays, and it falls
# by the last after one that does not. The scheme is that of Ang and Gillis (2019).
_GROWTH, _CEILING_GROWTH, _FALL = 1.1, 1.02, 1.5


@dataclass(frozen=True)
class Statistics:
    """What some codes say about the dictionary that they were found for."""

    A: Floats
    B: Floats
    value: float  # The objective with that dictionary, less the dictionary's own cost.
    codes: Any = None

    @classmethod
    def zero(cls, n_atoms: int, n_features: int) -> Statistics:
        return cls(np.zeros((n_atoms, n_atoms)), np.zeros((n_atoms, n_features)), 0)


Code: TypeAlias = Callable[[Floats, Statistics], Statistics]
"""Finds codes for a dictionary, given the last ones. It may replace unused atoms."""


@dataclass(frozen=True)
class Factorization:
    D: Floats
    statistics: Statistics
    history: list[float]  # The objective after each iteration.
    outcome: Outcome


def alternate(
    code: Code,
    D: Floats,
    rule: Rule,
    limits: Limits,
    team: Team,
    *,
    monotone: bool = True,
    at_zero: float | None = None,
    report: Callable[[Floats, list[float]], None] | None = None,
) -> Factorization:
    """Alternate until five iterations gain less than `tol` times the objective, or times
    its fall from `at_zero` if that is given and is less.

    If each step is `monotone`, the codes are found for a dictionary ahead of the
    current one, by a momentum that grows while that pays.
    Otherwise the objective is that of the codes, before the dictionary moves.
    If `code` runs out of time, its iteration is dropped, and the history may be empty.
    """
    ahead, kept = D.copy(), Statistics.zero(*D.shape)
    history: list[float] = []
    lows: list[float] = []  # The least objective so far, at each iteration.
    momentum, ceiling, trusted = 0.5 if monotone else 0.0, 1.0, True
    while True:
        try:
            found = code(ahead, kept)
        except OutOfTime:
            return Factorization(D, kept, history, Outcome(Stop.TIME, len(history)))
        moved, value = ahead.copy(), found.value
        rule.descend(moved, found.A, found.B, _SWEEPS, team)
        if monotone:
            slope = product(found.A, moved + ahead) / 2 - found.B
            value = max(0.0, value + float(np.vdot(moved - ahead, slope)))
            value += rule.cost(moved)
        if trusted or value <= history[-1]:
            ahead, trusted = moved + momentum * (moved - D), not momentum
            if rule.positive:
                np.maximum(ahead, 0, out=ahead)
            D, kept = moved, found
            momentum = min(ceiling, _GROWTH * momentum)
            ceiling = min(1.0, _CEILING_GROWTH * ceiling)
        else:
            ahead, value, trusted = D.copy(), history[-1], True
            momentum, ceiling = momentum / _FALL, momentum
        history.append(value)
        lows.append(min([value, *lows[-1:]]))
        limits.progress.advance(1, f"objective {value:.6g}")
        if report:
            report(D, history)
        gain = lows[-1 - _WINDOW] - lows[-1] if len(lows) > _WINDOW else np.inf
        scale = lows[-1]
        if at_zero is not None:
            scale = max(min(scale, at_zero - scale), 1e-6 * at_zero)
        if end := limits.verdict(len(history), gain, limits.tol * scale, "recent gain"):
            return Factorization(D, kept, history, end)


@dataclass(frozen=True)
class DenseCodes:
    """Finds C' by the same sweeps as D, from where it was and as far as time allows."""

    table: Table
    rule: Rule
    start: Floats
    deadline: Deadline

    def __call__(self, D: Floats, last: Statistics) -> Statistics:
        C = (self.start if last.codes is None else last.codes).copy()
        G, targets = gram(D.T), self.table.correlate(D, with_rows=True)
        with abandoned_at(self.deadline):
            self.rule.descend(C, G, targets, _SWEEPS, self.table.team)
        A, B = gram(C.T), self.table.correlate(C, with_rows=False)
        loss = self.table.energy / 2 - np.vdot(B, D) + np.vdot(A, G) / 2
        return Statistics(A, B, float(loss) + self.rule.cost(C), C)
