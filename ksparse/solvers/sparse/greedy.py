"""Greedy selection of a design's columns (see `greedy.pxi`)."""

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import checkpoint
from ..linalg.design import Design
from ..stopping import Limits
from .compiled import _pursuit
from .homotopy import Points, read_points, resolve_doubts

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

    def trace(
        gram: _pursuit.GramMatrix, xy: Floats, diagonal: Floats, norms: Floats
    ) -> Points:
        solver = _pursuit.Greedy(gram, len(xy), design.rank, method)
        solver.max_size, solver.max_rss = max_size, max_rss
        start = np.zeros(len(xy)), xy, design.yy, 0.0, design.yy**0.5
        seconds = limits.deadline.seconds_left
        return read_points(
            *solver.path(*start, diagonal, norms, seconds, checkpoint), solver.n_doubts
        )

    def retrace(
        atoms: _pursuit.ExactAtoms, D: Floats, y: Floats, columns: Indices
    ) -> Points:
        norms = np.linalg.norm(D, axis=0)
        return trace(atoms, y @ D, norms**2, norms)

    points = trace(gram, design.xy, diagonal * (design.norms > 0), design.norms)
    return resolve_doubts(points, design, limits, False, retrace)
