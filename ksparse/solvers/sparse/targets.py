"""The elastic net for many targets on one Gram matrix, in one compiled loop."""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Mask
from ..._core.threads import checkpoint
from ..linalg.design import Design
from ..stopping import Limits
from .compiled import _lasso
from .path_driver import LEAST_PATIENCE, SparsePath
from .working_set import Weighting


@dataclass(frozen=True)
class TargetFits:
    """A row or an entry for each target. Those not `is_solved` are left to `solve_lasso`."""

    W: Floats
    intercepts: Floats
    objectives: Floats
    gaps: Floats
    epochs: Indices
    is_solved: Mask

    @classmethod
    def unsolved(cls, k: int, p: int) -> "TargetFits":
        intercepts, objectives, gaps = np.empty((3, k))
        counts = np.zeros(k, np.intp), np.zeros(k, bool)
        return cls(np.empty((k, p)), intercepts, objectives, gaps, *counts)

    def enter(self, k: int, path: SparsePath, intercept: float) -> None:
        """Take target k's fit from a path of one solution."""
        self.W[k] = 0
        self.W[k, path.columns], self.intercepts[k] = path.W[0], intercept
        self.objectives[k], self.gaps[k] = path.objectives[0], path.gaps[0]
        self.epochs[k] = path.epochs[0]


def solve_on_shared_gram(
    design: Design,
    Y: Floats,
    weighting: Weighting,
    l1: float,
    l2: float,
    limits: Limits,
) -> TargetFits | None:
    """For the columns of Y. None unless X'X pays, and every column has a penalty."""
    k, p, weights = Y.shape[1], design.n_columns, weighting.weights
    if not (
        weights.all() and design.norms.any() and design.forms_gram(k, limits.deadline)
    ):
        return None
    rows, means = design.targets(Y)
    B, yy = design.correlate(rows), np.einsum("ij,ij->i", rows, rows)
    solver = _lasso.GramDescent(
        design.whole_gram(), B[0], yy[0], design.norms, weights, weighting.positive
    )
    solver.share, epochs = limits.useful_gap(1.0), np.zeros(k, np.intp)
    W: Floats = np.zeros((k, p))
    loosest = limits.goal(0.5) * yy
    ends = min(limits.max_steps, LEAST_PATIENCE), limits.deadline.seconds_left
    proof = solver.solve_targets(W, B, yy, l1, l2, loosest, epochs, *ends, checkpoint)
    objectives, gaps = proof
    blocks = np.arange(p), design.norms, design.norms, weights
    levels = np.full(k, l1), np.full(k, l2)
    widened = _lasso.rounding_doubts(
        W, *blocks, *levels, objectives, gaps, yy**0.5, 0, np.inf, True
    )
    gaps = gaps if widened is None else widened
    is_solved = (gaps <= np.minimum(loosest, solver.share * objectives)) & (
        epochs < ends[0]
    )
    intercepts = means - W @ (design.means + design.shifts)
    W = design.in_given_units(np.arange(p), W)
    return TargetFits(W, intercepts, objectives, gaps, epochs, is_solved)
