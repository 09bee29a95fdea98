"""The latent group Lasso of Jacob, Obozinski and Vert (2009)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.aliases import ArrayLike, Floats, GroupsLike, Matrix
from .._core.stored import public
from .._core.threads import checkpoint
from .._core.validation import check_weights
from .base import axes_of
from .compiled import _prox
from .groups import Groups, check_groups, index_arrays
from .prepared import BuiltPenalty, Operator, effort_for, warn_if_unfinished
from .terms import Terms

_MOST_REWEIGHTINGS = 20_000  # Steps. Each gives an upper bound, so stopping is safe.


class _LatentNorm(Operator):
    keeps_zeros, has_exact_dual = False, True

    def __init__(self, groups: Groups, width: int, weights: Floats) -> None:
        table = groups.widened(width).incidence()
        if (lonely := np.flatnonzero(table.sum(axis=0) == 0)).size:
            raise ValueError(
                f"groups must cover every feature, and miss {lonely[0] // width}"
            )
        self.width, self.free = width, table[weights == 0].sum(axis=0) > 0
        self.table = table[weights > 0][:, ~self.free]
        self.weights = weights[weights > 0]
        self.overlap = _prox.Overlap(*index_arrays(self.table), self.weights)
        self._last: tuple[Floats, float] = np.zeros(0), 0.0  # A prox, and its value.

    def value(self, w: Floats) -> float:
        """Approach the norm from above, by sharing each entry as the parts' sizes are."""
        w = w[~self.free]
        if not w.any():
            return 0.0
        if np.array_equal(w, self._last[0]):
            return self._last[1]
        scale, transposed = np.abs(w).max(), self.table.T.tocsr()
        w, sizes = w / scale, 1 / self.weights
        for _ in range(_MOST_REWEIGHTINGS):
            checkpoint()
            dual = w / (transposed @ sizes)
            ratios = self.overlap.norms(dual) / self.weights
            sizes = np.maximum(sizes * ratios, 1e-100)
            cost = float(self.weights**2 @ sizes)
            if cost - (w @ dual) / ratios.max() <= 1e-9 * cost:
                break
        return float(scale * cost)

    def prox(self, u: Floats, step: float, gap: float | None) -> tuple[Floats, Floats]:
        w, part = u.copy(), u[~self.free]
        if part.size:
            effort = effort_for(part, gap)
            part, cost, reached = self.overlap.latent_prox(
                part, step, *effort, checkpoint
            )
            warn_if_unfinished(reached, *effort)
            w[~self.free], self._last = part, (part, cost)
        return w, w

    def dual_bound(self, v: Floats) -> float:
        return float((self.overlap.norms(v[~self.free]) / self.weights).max(initial=0))

    def unpenalized(self) -> Matrix | None:
        return axes_of(self.free[:: self.width])

    def terms(self) -> Terms:
        """Each group has its own part, and the free entries follow."""
        starts, members = index_arrays(self.table.sorted_indices())
        entries = np.r_[np.flatnonzero(~self.free)[members], np.flatnonzero(self.free)]
        parts = np.arange(len(members))
        terms = Terms.of_sets(starts, parts, self.weights, len(entries), "l2")
        return replace(terms, sources=entries[:: self.width] // self.width)


@public("penalties")
class LatentGroup(BuiltPenalty):
    """A group norm whose non-zeros are unions of groups, where `Group`'s zeros are.

    It is the least sum_g weights_g |v_g| over the ways to write w as a sum of parts v_g,
    each within its group. The groups must cover every feature.

    The rest is as in `Group`.

    References
    ----------
    Jacob, Obozinski and Vert (2009), Group Lasso with overlap and graph Lasso, ICML.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import LatentGroup
    >>> print(LatentGroup([[0, 1], [1, 2]]).prox(np.array([3.0, 4.0, 0.1]), 1).round(2))
    [2.4 3.2 0. ]
    """

    def __init__(self, groups: GroupsLike, weights: ArrayLike | None = None) -> None:
        self.groups = groups
        self.weights = weights

    def _operator(self, n_rows: int, width: int) -> Operator:
        groups = check_groups(self.groups, n_rows)
        weights = check_weights(self.weights, "weights", len(groups), "group")
        return _LatentNorm(groups, width, weights)
