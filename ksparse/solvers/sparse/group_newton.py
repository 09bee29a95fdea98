"""Newton's method on the non-zero groups of a group Lasso, where it is smooth.

Descent finds the support in a few passes, but needs hundreds to settle the values when
the groups are correlated. One Newton step from there is often enough.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from ..._core.aliases import Floats, Indices

# Of the step, in turn. Descent does better than a shorter one.
_LENGTHS = 1, 0.5, 0.2, 0.05


def newton_step(
    G: Floats, xy: Floats, starts: Indices, thresholds: Floats, w: Floats
) -> bool:
    """Lower w'Gw / 2 - xy'w + sum_g thresholds_g |w_g| in place. Says whether it did."""
    sizes = np.diff(starts)
    norms = np.sqrt(np.add.reduceat(w * w, starts[:-1]))
    used = norms > 0
    if not used.any():
        return False
    support = np.flatnonzero(used.repeat(sizes))
    sizes, norms, thresholds = sizes[used], norms[used], thresholds[used]
    firsts, x, gradient = np.cumsum(sizes) - sizes, w[support], (G @ w - xy)[support]
    unit, stiffness = x / norms.repeat(sizes), (thresholds / norms).repeat(sizes)

    # A norm is flat along its own direction, and stiff across it.
    H, lengths = G.take(support, axis=0).take(support, axis=1), sizes.repeat(sizes)
    rows = np.arange(len(x)).repeat(lengths)
    offsets = firsts.repeat(sizes) - np.cumsum(lengths) + lengths
    cols = np.arange(len(rows)) + offsets[rows]
    H.flat[:: len(x) + 1] = H.diagonal() * (1 + 1e-10) + stiffness
    H[rows, cols] -= (stiffness * unit)[rows] * unit[cols]
    _, direction, failed = dposv(
        H.T, -gradient - stiffness * x, lower=True, overwrite_a=True
    )

    if failed:
        return False
    change = np.zeros(len(w))
    for length in _LENGTHS:
        moved = x + length * direction
        # A penalised group that would turn round stops at 0.
        kept = (np.add.reduceat(moved * x, firsts) > 0) | (thresholds == 0)
        moved *= kept.repeat(sizes)
        change[support] = step = moved - x
        # The norms' growth, in a form that does not cancel.
        growth = np.add.reduceat(step * (moved + x), firsts) / (
            norms + np.sqrt(np.add.reduceat(moved * moved, firsts))
        )
        if gradient @ step + change @ (G @ change) / 2 + thresholds @ growth < 0:
            w[support] = moved
            return True
    return False
