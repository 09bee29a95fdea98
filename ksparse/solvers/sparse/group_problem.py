"""The group Lasso for disjoint groups and several targets, and its duality gap.

    minimise |Y - W X'|^2 / 2 + level * sum_g weight_g |W_g|

Y, W, the residuals R and their correlations C = R X have a row for each target.
"""

import numpy as np

from ..._core.aliases import Floats, Indices
from ...penalties.groups import Groups
from ..linalg.design import Design
from ..linalg.least_squares import ROUNDING, ColumnSpan
from .compiled import _lasso


def starts_of(sizes: Indices) -> Indices:
    """Where each of some consecutive groups starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.intp)
    sizes.cumsum(out=starts[1:])
    return starts


def regroup(
    groups: Groups, weights: Floats, usable: Indices
) -> tuple[Indices, Indices, Floats]:
    """The members, starts and weights of `GroupProblem`'s groups."""
    labels = np.arange(len(groups), len(groups) + groups.n_features)
    labels[groups.members] = groups.owners
    labels = labels[usable]
    sizes = np.bincount(labels)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    members = usable[np.lexsort((labels, -sizes[labels]))]
    weights = np.concatenate([weights, np.zeros(groups.n_features)])
    return members, starts_of(sizes[order]), weights[order]


class GroupProblem:
    """Y is centred and weighted already.

    The groups are numbered by falling size. Constant columns belong to none, and stay at
    zero. Any other column that was in no group gets its own, of weight 0.
    """

    def __init__(
        self, design: Design, Y: Floats, groups: Groups, weights: Floats
    ) -> None:
        self.design, self.Y, self.yy = design, Y, float(np.vdot(Y, Y))
        (members,), starts = design.norms.nonzero(), groups.starts
        if groups.listed is not None or len(members) < design.n_columns:
            members, starts, weights = regroup(groups, weights, members)
        self.members, self.starts, self.weights = members, starts, weights
        self.sizes = starts[1:] - starts[:-1]
        self.reach = self.norms_of(design.norms[None])
        self._free_fits: dict[bool, tuple[Indices, ColumnSpan]] = {}

    def columns_of(self, groups: Indices) -> Indices:
        sizes = self.sizes[groups]
        offsets = (self.starts[groups] - starts_of(sizes)[:-1]).repeat(sizes)
        return self.members[offsets + np.arange(len(offsets))]

    def norms_of(self, C: Floats) -> Floats:
        """By group, for a matrix with all of X's columns."""
        return _lasso.group_norms(C, self.starts, self.members)

    def free_groups(self, level: float) -> Indices:
        return np.flatnonzero(level * self.weights == 0)

    def refit_free(self, R: Floats, level: float) -> tuple[Indices, Floats]:
        """Fit the unpenalised columns to R, in place. Returns them, and the amounts."""
        if level and self.weights.all():
            return self.members[:0], R[:, :0]
        if (everything := level == 0) not in self._free_fits:
            columns = self.columns_of(self.free_groups(level))
            span = ColumnSpan(self.design.take(columns).T, self.design.sizes[columns])
            self._free_fits[everything] = columns, span
        columns, span = self._free_fits[everything]
        return columns, span.take_from(R)

    def largest_level(self) -> float:
        R = self.Y.copy()
        self.refit_free(R, 1.0)
        pulls = self.norms_of(self.design.correlate(R))
        return _lasso.dual_norm(pulls, self.weights, self.reach, 0)

    def certify(
        self, level: float, norm: float, rss: float, aligned: float, pulls: Floats
    ) -> tuple[float, float]:
        """The objective and the gap at a W whose unpenalised part is optimal.

        `norm` is its weighted sum of norms, `rss` is |R|^2, `aligned` is <W, C>, and
        `pulls` are the norms of C. The dual point is R, shrunk until it is feasible.
        """
        noise = ROUNDING * self.yy**0.5
        dual_norm = _lasso.dual_norm(pulls, self.weights, self.reach, noise)
        scale = level / dual_norm if dual_norm > level > 0 else 1.0
        gap = (1 - scale) ** 2 * rss / 2 + level * norm - scale * aligned
        return rss / 2 + level * norm, max(0.0, gap)
