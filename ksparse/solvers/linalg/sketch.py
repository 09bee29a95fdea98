"""Checks a batch of residuals against a large dense design, from one byte an entry.

A pass over such a design waits for memory, and nearly every column is far from its
bound. So a column is replaced by its code, which is off by some e; and a residual by its
projection on the batch's six main directions, which is off by some d. By Cauchy and
Schwarz, their product is then off by at most |e| |r| + |x| |d|. Only the columns that this
leaves in doubt are read, so the outcome is that of an exact pass.
"""

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import checkpoint, slices
from .compiled import _design
from .design import Design

_SMALLEST = 1 << 21  # Entries. Fewer stay in the cache.
_FEWEST_PENALTIES = 40  # Making the codes costs about two passes.
_MOST_ROWS = 20_000  # Correlations fall with more, and the errors do not.
# Shares of the columns: in C order, where each entry takes a cache line, and in F order.
_MOST_IN_DOUBT = 0.06, 0.25
_ENTRIES_A_TASK = 1 << 21


class Sketch:
    def __init__(self, design: Design) -> None:
        (n, p), width = design.X.shape, _design.STRIP_WIDTH
        self.design, n_strips = design, -(-p // width)
        self.parts = slices(n_strips, 1 + _ENTRIES_A_TASK // (n * width))
        self.codes = np.empty((n_strips, n, width), np.int8)
        self.columns = np.empty((3, p))
        steps, errors, norms = self.columns
        norms[:] = np.sqrt(design.curvatures) * (design.norms > 0)
        per_norm = np.divide(1, norms, out=np.zeros(p), where=norms > 0)
        scales = design.column_scales
        given = design.X, design.means / scales, design.unit, per_norm * scales

        def encode(part: slice) -> None:
            checkpoint()
            _design.encode(*given, self.codes, steps, errors, part.start, part.stop)

        design.team.map(encode, self.parts)
        # Rounding: in float32 for the errors' own sums and the products, and in the norms.
        errors += 1e-7 * (n * errors + 4 * _design.RUN_LENGTH * (1 + errors))
        errors *= norms
        steps *= norms
        self.pays = True

    @staticmethod
    def suits(design: Design, n_penalties: int) -> bool:
        if design.sparse or n_penalties < _FEWEST_PENALTIES:
            return False
        return design.X.size >= _SMALLEST and len(design.y) <= _MOST_ROWS

    def correlate(
        self, R: Floats, levels: Floats, weights: Floats, needed: Indices, out: Floats
    ) -> Floats:
        """R X: exact on the `needed` columns and wherever it reaches a row's level times
        a column's weight in magnitude; elsewhere near, and below that."""
        design, in_doubt = self.design, np.zeros(self.design.n_columns, np.uint8)
        in_doubt[needed] = True
        basis, mixes = _main_directions(R)
        lengths = np.linalg.norm(mixes, axis=1)
        rows = np.array([lengths, np.linalg.norm(R - mixes @ basis, axis=1), levels])
        runs = [basis[:, run].ravel() for run in slices(R.shape[1], _design.RUN_LENGTH)]
        packed = np.concatenate(runs, dtype=np.float32)
        given = self.codes, self.columns, packed, mixes, rows, weights
        R = R * design.unit

        def check(part: slice) -> None:
            checkpoint()
            _design.estimate(*given, out, in_doubt, part.start, part.stop)
            first, last = np.array([part.start, part.stop]) * _design.STRIP_WIDTH
            doubtful = first + in_doubt[first:last].nonzero()[0]
            _design.correlate_columns(design.X, doubtful, R, out)
            if design.scales is not None:
                out[:, doubtful] *= design.scales[doubtful]

        design.team.map(check, self.parts)
        self.pays = in_doubt.mean() < _MOST_IN_DOUBT[design.X.flags.f_contiguous]
        return out


def _main_directions(R: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows, or zeros, near which those of R lie; and R's coordinates."""
    leading = np.linalg.eigh(R @ R.T)[1][:, -_design.N_DIRECTIONS :]
    basis = np.zeros((_design.N_DIRECTIONS, R.shape[1]))
    found = np.linalg.qr(R.T @ leading[:, ::-1])[0].T
    basis[: len(found)] = found
    return basis, R @ basis.T
