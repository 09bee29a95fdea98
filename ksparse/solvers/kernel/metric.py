"""A metric for kernel ridge, and its leave-one-out error among neighbouring rows.

A point's coordinates lie between 0 and 1. Each is bent by a rising, piecewise linear function,
and the first few are then mixed by a matrix. With r the distance between two such points, the
kernel is exp(-r) (1 + a r + b r^2 / 3), where a + b is the `order` and a fills up to 1 first.
So the orders 0, 1 and 2 are Matern's, and those between are mixtures.

A prediction rests mostly on nearby rows. So the error within small groups of neighbours is
close to that of the whole fit, and it takes time linear in the rows.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.threads import Team, checkpoint, slices
from ...kernels.coordinates import stretch
from .compiled import _metric

_SMALL_GROUP, _LARGE_GROUP, _MANY_ROWS = 96, 192, 5000
"""The most rows in a group. A row costs the square of that, and small groups overfit less."""

_GROUPS_AT_ONCE = 8  # Between checkpoints.
_MOST_FOR_SPLITS = (
    32  # Of the coordinates. The widest decide which rows are neighbours.
)


class Metric(NamedTuple):
    """A gradient has the same form."""

    kept: Indices  # The coordinates in use, in the order of `heights`.
    heights: Floats
    mixing: Floats
    ridge: float
    order: float


@dataclass(frozen=True)
class Examples:
    """In float32. The targets are centred, and they and the weights are about 1."""

    T: Floats
    Y: Floats
    weights: Floats

    def on(self, kept: Indices) -> "Examples":
        return replace(self, T=np.ascontiguousarray(self.T[:, kept]))


def _in_float32(metric: Metric) -> tuple[Floats, Floats]:
    return metric.heights.astype(np.float32), metric.mixing.astype(np.float32)


def neighbourhoods(
    examples: Examples, metric: Metric, rows: Indices, rng: np.random.Generator
) -> Indices:
    """Groups of one size, from halving the rows along wide directions. A few are left out."""
    most = _SMALL_GROUP if len(rows) < _MANY_ROWS else _LARGE_GROUP
    n_splits = max(0, math.ceil(math.log2(len(rows) / most)))
    groups = rng.permutation(rows)[None, : len(rows) >> n_splits << n_splits]
    if not n_splits:
        return groups
    Z = stretch(examples.T[groups[0]], *_in_float32(metric))
    if Z.shape[1] > _MOST_FOR_SPLITS:
        Z = Z @ rng.standard_normal((Z.shape[1], _MOST_FOR_SPLITS), np.float32)
    groups, width = groups.ravel(), Z.shape[1]
    for level in range(n_splits):
        checkpoint()
        parts = Z.reshape(1 << level, -1, width)
        # One step of the power method finds a wide direction, and another each time.
        along = parts @ rng.standard_normal((len(parts), width, 1), np.float32)
        along -= along.mean(axis=1, keepdims=True)
        along = (parts @ (parts.swapaxes(1, 2) @ along))[..., 0]
        size = along.shape[1]
        # A step in the target would go unseen if the groups always parted at it.
        shift = 0 if level else int(rng.integers(size >> n_splits))
        order = np.roll(
            along.argpartition([shift, shift + size // 2] if shift else size // 2),
            -shift,
            1,
        )
        order = (order + size * np.arange(len(parts))[:, None]).ravel()
        Z, groups = Z.take(order, 0), groups.take(order)
    return groups.reshape(1 << n_splits, -1)


def _left_out(
    examples: Examples, metric: Metric, groups: Indices, team: Team, differentiate: bool
) -> tuple[Floats, list[_metric.GroupSums]]:
    errors, size = np.empty(groups.shape), groups.shape[1]
    arrays = examples.T, examples.Y, examples.weights, *_in_float32(metric)

    def add(share: slice) -> _metric.GroupSums:
        sums = _metric.GroupSums(*arrays, metric.ridge, metric.order, size)
        for part in slices(share.stop - share.start, _GROUPS_AT_ONCE):
            checkpoint()
            sums.add(groups[share][part], errors[share][part], differentiate)
        return sums

    return errors, team.map(add, slices(len(groups), -(-len(groups) // team.size)))


def left_out_errors(
    examples: Examples, metric: Metric, groups: Indices, team: Team
) -> Floats:
    """Each example's weighted squared error, or NaN if no group has it."""
    errors = np.full(len(examples.T), np.nan)
    errors[groups] = _left_out(examples, metric, groups, team, False)[0]
    return errors


def log_error_gradient(
    examples: Examples, metric: Metric, groups: Indices, team: Team
) -> Metric:
    """Of half the logarithm of the sum of those errors."""
    errors, parts = _left_out(examples, metric, groups, team, True)
    total = errors.sum() or math.inf
    return Metric(
        metric.kept,
        np.sum([part.by_heights for part in parts], 0, float) / total,
        np.sum([part.by_mixing for part in parts], 0, float) / total,
        sum(part.by_ridge for part in parts) / total,
        sum(part.by_order for part in parts) / total,
    )
