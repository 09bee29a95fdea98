"""A smooth loss plus a penalty that splits over blocks, and Newton's solver on some of those.

    minimise loss((X - means) W' + b + offset) + level * penalty(W)

W has a row for each output. A block is a group, or a column that is in none.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.threads import checkpoint
from ...penalties import Penalty
from ...penalties.split import SplitPenalty
from ..linalg.design import Design
from .compiled import _newton
from .group_problem import regroup, starts_of
from .risk_sets import Survival
from .row_losses import RowLosses

DataTerm: TypeAlias = RowLosses | Survival


@dataclass(frozen=True)
class Blocks:
    """As `BlockPenalty` in `block_penalty.pxi` reads them."""

    members: Indices
    starts: Indices
    weights: Floats  # By column.
    group_weights: Floats  # By block.
    l1: float
    ridge: float

    @classmethod
    def of(cls, split: SplitPenalty, usable: Indices) -> "Blocks":
        """Only the `usable` columns belong to a block."""
        layout: tuple[Indices, Indices, Floats]
        if split.groups is None or split.group_weights is None:
            layout = usable, np.arange(len(usable) + 1), np.zeros(len(usable))
        else:
            layout = regroup(split.groups, split.group_weights, usable)
        return cls(*layout[:2], split.weights, layout[2], split.l1, split.ridge)

    @property
    def smooth(self) -> Mask:
        """Which have a column that no kink can hold at zero."""
        is_loose = self.l1 * self.weights[self.members] == 0
        if len(self.members) > len(self.group_weights):
            is_loose = np.logical_or.reduceat(is_loose, self.starts[:-1])
        return is_loose & (self.group_weights == 0)

    def subset(self, blocks: Indices) -> tuple[Indices, "Blocks"]:
        """Their columns, and they as blocks of just those columns and an intercept."""
        sizes = self.starts[blocks + 1] - self.starts[blocks]
        starts = starts_of(sizes)
        places = np.arange(starts[-1])
        columns = self.members[
            (self.starts[blocks] - starts[:-1]).repeat(sizes) + places
        ]
        weights = np.append(self.weights[columns], 0), self.group_weights[blocks]
        return columns, Blocks(places, starts, *weights, self.l1, self.ridge)


@dataclass(frozen=True)
class ColumnView:
    """As `Columns` in `newton_columns.pxi` reads them."""

    X: Matrix
    by_row: bool
    index: Indices
    means: Floats
    scales: Floats
    n_entries: int


class SmoothProblem:
    """The design's row weights must be the loss's. `penalty` must have a split form."""

    def __init__(
        self, design: Design, term: DataTerm, penalty: Penalty, has_intercept: bool
    ) -> None:
        self.weighted_design, self.design = design, design.without_row_weights()
        self.term, self.penalty, self.has_intercept = term, penalty, has_intercept
        split = penalty._split(design.n_columns)
        assert split is not None
        self.blocks = Blocks.of(split, np.flatnonzero(design.norms))
        self.loss, self.is_margin = term.compiled(), term.is_margin
        self.offset = (
            None if term.offset is None else np.ascontiguousarray(term.offset.T)
        )
        weights = design.weights
        self.per_weight = np.divide(
            1, weights, np.zeros(len(weights)), where=weights > 0
        )
        self.whole = _newton.BlockPenalty(
            self.blocks, design.norms, term.n_outputs, design.n_columns
        )

    def solver(
        self, columns: Indices, blocks: Blocks, rows: Floats | None = None
    ) -> _newton.NewtonSolver:
        """On `Blocks.subset`. `rows` are the columns themselves, centred, if X is dense."""
        design, q = self.design, len(columns)
        if design.sparse:
            given = design.X.T, False, columns, design.means[columns], np.ones(q)
        else:
            rows = design.take(columns) if rows is None else rows
            given = rows, False, np.arange(q), np.zeros(q), np.ones(q)
        return self._solver(
            columns, blocks, ColumnView(*given, design.n_entries(columns))
        )

    def smooth_solver(self) -> tuple[Indices, _newton.NewtonSolver]:
        """On all the columns, without a copy, for levels at which there are no kinks."""
        design, whole = self.design, self.blocks
        columns = whole.members if design.sparse else np.arange(design.n_columns)
        singles = np.arange(len(columns) + 1)
        no_groups = np.zeros(len(columns))
        blocks = Blocks(
            singles[:-1],
            singles,
            np.append(whole.weights[columns], 0),
            no_groups,
            0,
            whole.ridge,
        )
        if design.sparse:
            return columns, self.solver(columns, blocks)
        by_row, usable = design.X.flags.c_contiguous, design.norms > 0
        scaling = design.means * usable, design.column_scales * usable
        X = design.X if by_row else design.X.T
        view = ColumnView(X, by_row, columns, *scaling, design.X.size)
        return columns, self._solver(columns, blocks, view)

    def _solver(
        self, columns: Indices, blocks: Blocks, view: ColumnView
    ) -> _newton.NewtonSolver:
        design, K = self.design, self.term.n_outputs
        norms = np.append(design.norms[columns], design.total**0.5)
        curvatures = np.append(design.curvatures[columns], design.total) * (norms > 0)
        X = _newton.Columns(view, K, design.team, checkpoint)
        penalty = _newton.BlockPenalty(blocks, norms, K, len(norms))
        return _newton.NewtonSolver(X, self.loss, penalty, self, curvatures)
