"""The machines of many pairs of classes, in one compiled loop (`class_pairs.pxi`).

It finishes the usual machine. One that stalls, or that rounding or a limit stops, is left
to `choice.py`, which can go on from where it was.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint
from ...kernels.gram import Gram, refuse_overflow
from ..stopping import Limits
from .choice import stall_test
from .compiled import _smo
from .dual import DualOptions
from .goal import CLEAR_MARGIN, TIGHTER
from .smo import SmoSettings

# In the order of `Field` in `class_pairs.pxi`.
_FIELDS = np.dtype(
    [
        (name, float)
        for name in ("fate", "n_steps", "intercept", "margin", "dual", "gap")
    ]
    + [("sigmoid", float, 2)]
)


class Fate(IntEnum):
    NOT_BEGUN = 0
    SOLVED = 1
    UNFINISHED = 2


@dataclass(frozen=True)
class CalibrationFolds:
    """The training rows, sorted by class, in the folds behind Platt's sigmoids."""

    starts: Indices  # Of each class's rows, and then their end.
    case: Indices
    fold: Indices
    weights: Floats  # In the sigmoid's fit.
    case_weights: Floats  # For each fold, what the other folds' rows give each case.


@dataclass(frozen=True)
class ClassCases:
    """Weighted points, sorted by class."""

    starts: Indices  # Of each class's cases, and then their end.
    points: Indices
    weights: Floats
    folds: CalibrationFolds | None = None
    blocks: Floats | None = None  # The kernel within each class, one after another.

    def with_blocks(self, gram: Gram, team: Team) -> "ClassCases":
        """Each pair then holds its whole kernel, in float64, and computes only its corner."""
        by_class = np.split(self.points, self.starts[1:-1])
        blocks = team.map(lambda own: gram.block(own, own).ravel(), by_class)
        return replace(self, blocks=refuse_overflow(np.concatenate(blocks)))


@dataclass(frozen=True)
class PairFits:
    """Each pair has a run of `cases`: its positive class's, and then its negative's."""

    ends: Indices  # Of those runs.
    cases: Indices
    coefficients: Floats  # A row for each C, as the solver found them.
    table: np.ndarray  # A record of `_FIELDS` for each C and pair.


def solve_pairs(
    gram: Gram,
    classes: ClassCases,
    pairs: Indices,
    Cs: Floats,
    nu: float,
    guesses: Floats | None,
    options: DualOptions,
    limits: Limits,
    strict: bool,
) -> PairFits:
    """Each row of `pairs` is a positive and a negative class. The `Cs` rise.

    Unless `nu` is 0, the one C is 1. `guesses` has a column for each case, laid out as
    `dual_coef_` is. Certificates are proved only if `strict`, which takes a single C.
    """
    sizes = np.add(*np.diff(classes.starts).take(pairs.T))
    ends, most = sizes.cumsum(), int(sizes.max())
    cases, coefficients = np.empty(ends[-1], np.intp), np.zeros((len(Cs), ends[-1]))
    table = np.zeros((len(Cs), len(pairs), _FIELDS.itemsize // 8))
    table[..., -2] = -1  # Until a machine is calibrated.
    settings = SmoSettings(gram, most, options, limits, stall_test(gram, options))
    if classes.blocks is not None:
        settings.cache_bytes = 8 * most * most
    solver = _smo.DualSolver(settings, most, checkpoint)
    loop = _smo.PairSolver(solver, classes, nu, strict, (CLEAR_MARGIN, TIGHTER))
    with abandoned_at(limits.deadline.with_grace):
        loop.run(pairs, Cs, guesses, cases, coefficients, table)
    return PairFits(ends, cases, coefficients, table.view(_FIELDS)[..., 0])
