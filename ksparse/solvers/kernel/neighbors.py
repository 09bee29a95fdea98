"""Nearest neighbours by brute force, a tile of the kernel at a time."""

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.machine import require_memory
from ..._core.threads import Team, slices
from ...kernels.gram import Gram, refuse_overflow
from ..linalg.compiled import _dense

_TILE_ROWS, _TILE_COLUMNS = 512, 256  # A megabyte, which is searched in the cache.


def nearest(
    gram: Gram, rows: Indices, norms: Floats, k: int, team: Team
) -> tuple[Floats, Indices]:
    """For each column x of `gram`, the k least of norms[i] - 2 K[rows[i], x], and i.

    They come in rising order, and a tie goes to the earlier row.
    """
    n = gram.shape[1]
    require_memory(32 * n * k, f"{k} neighbours of {n} samples", "pass X in parts")
    keys, indices = np.full((n, k), np.inf), np.zeros((n, k), np.intp)

    def search(some: slice) -> None:
        columns = np.arange(some.start, some.stop)
        for part in slices(len(rows), _TILE_ROWS):
            K = refuse_overflow(gram.block(rows[part], columns))
            _dense.keep_nearest(K, norms[part], part.start, keys[some], indices[some])

    team.map(search, slices(n, _TILE_COLUMNS))
    return keys, indices
