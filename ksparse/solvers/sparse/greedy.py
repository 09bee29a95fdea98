"""Greedy selection of a design's columns (see `greedy.pxi`)."""

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import checkpoint
from ..linalg.design import Design
from ..stopping import Limits
from .compiled import _pursuit
from .homotopy import Points, read_points

# A step is one product with X, and a solution of the Lasso takes about so many.
_COLUMNS_A_SOLUTION = 2


def select_greedily(
    design: Design, method: str, max_size: int, max_rss: float, limits: Limits
) -> Points:
    def column(j: int) -> Floats:
        limits.progress.advance()
        return design.correlate(design.take(np.array([j])))[0]

    gram: _pursuit.GramMatrix
    if design.forms_gram(max_size // _COLUMNS_A_SOLUTION, limits.deadline):
        gram = _pursuit.GramMatrix(design.whole_gram())
        diagonal = design.whole_gram().diagonal()
    else:
        gram, diagonal = _pursuit.GramOfFunction(column), design.curvatures
    solver = _pursuit.Greedy(gram, design.n_columns, design.rank, method)
    solver.max_size, solver.max_rss = max_size, max_rss
    start = np.zeros(design.n_columns), design.xy, design.yy, 0.0, design.yy**0.5
    diagonal = diagonal * (design.norms > 0)
    return read_points(
        *solver.path(
            *start, diagonal, design.norms, limits.deadline.seconds_left, checkpoint
        )
    )
