"""Training data as blocks of rows, whether it is in memory, in a file or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from ..._core.aliases import Array, Floats, Items
from ..._core.blocks import LocalBlocks, RowBlock, RowBlocks, lots
from ..._core.cluster import is_dask_array
from ..._core.dask_blocks import DaskBlocks
from ..._core.targets import check_labels, check_real_target, encode_classes
from ..._core.threads import Team
from ..._core.validation import check_weights

TargetKind = Literal["none", "real", "reals", "classes", "labels"]
""""reals" may have several columns, and "labels" may be classes or a 0/1 matrix."""

_MOST_COPIED_ENTRIES = 1 << 24
# No model's seed is this large, so folds and centres are unrelated.
_FOLD_SEED = 1 << 63


def is_out_of_memory(X: Any) -> bool:
    """Whether X is a table that must be read in blocks."""
    return is_dask_array(X) or (isinstance(X, np.memmap) and X.ndim == 2 and X.size > 0)


def _checked(
    kind: TargetKind, y: Any, weights: Any, rows: range
) -> tuple[Array, Floats]:
    n = len(rows)
    weights = (
        weights[()] if type(weights) is np.ndarray and not weights.ndim else weights
    )
    weights = check_weights(weights, "sample_weight", n, "sample")
    if kind == "none":
        return np.empty((n, 0)), weights
    if kind in ("classes", "labels"):
        return check_labels(y, n, multi_label=kind == "labels"), weights
    y = check_real_target(y, n, multi_output=kind == "reals")
    if not max(y.max(), -y.min()) < 1e140:
        raise ValueError("y is too large to square: scale y")
    return y, weights


def _shape_and_weight(y: Array, weights: Floats, _: range) -> tuple[Any, ...]:
    return y.shape[1:], float(weights.sum()), int(np.count_nonzero(weights))


def _as_columns(y: Array, weights: Floats, rows: range) -> tuple[Floats, Floats]:
    return y.astype(float, copy=False).reshape(len(rows), -1 if y.size else 0), weights


def _class_totals(y: Array, weights: Floats, _: range) -> tuple[Array, Floats]:
    labels, codes = np.unique(y, return_inverse=True)
    return labels, np.bincount(codes, weights).astype(float)


def _encoded(
    classes: Array, by_class: Floats, y: Array, weights: Floats, _: range
) -> tuple[Floats, Floats]:
    codes = classes.searchsorted(y).clip(max=len(classes) - 1)
    return codes[:, None].astype(float), weights * by_class[codes] * (
        classes[codes] == y
    )


def _moment(origin: Any, power: int, y: Floats, weights: Floats, _: range) -> Floats:
    return weights @ (y - origin) ** power


def _by_code(n_classes: int, y: Floats, weights: Floats, _: range) -> Floats:
    return np.bincount(y[:, 0].astype(np.intp), weights, n_classes).astype(float)


def _in_share(
    low: float, high: float, inside: bool, y: Floats, weights: Floats, rows: range
) -> tuple[Floats, Floats]:
    drawn = lots(np.arange(rows.start, rows.stop), _FOLD_SEED)
    return y, weights * (((low <= drawn) & (drawn < high)) == inside)


def _times(
    factors: Floats, y: Floats, weights: Floats, _: range
) -> tuple[Floats, Floats]:
    return y, weights * factors


@dataclass(frozen=True)
class TrainingRows:
    """The blocks' y are float64 columns, in which a class is its place among the `classes`."""

    blocks: RowBlocks
    target_shape: tuple[int, ...]  # Of one row's y, as it was given.
    total: float  # Of the weights, with the classes' own.
    n_weighted: int
    classes: Array | None = None
    by_class: Floats | None = None

    @classmethod
    def open(
        cls,
        X: Items,
        y: Any,
        sample_weight: Any,
        kind: TargetKind,
        check: Callable[[Items], Items],
        team: Team,
        class_weight: Any = None,
    ) -> Self:
        """`check` is for each block of an X that `is_out_of_memory`. Any other is checked."""
        blocks: RowBlocks
        y = None if kind == "none" else y
        if is_dask_array(X):
            blocks = DaskBlocks.of(X, y, sample_weight, check)
        else:
            blocks = LocalBlocks(
                X, y, sample_weight, team, check if is_out_of_memory(X) else None
            )
        rows = cls._measured(blocks.with_targets(partial(_checked, kind)))
        if not rows.total:
            raise ValueError("sample_weight is zero for every sample")
        if kind not in ("classes", "labels") or rows.target_shape:
            return rows._with(_as_columns)
        labels, totals = map(
            np.concatenate, zip(*rows.blocks.summaries(_class_totals), strict=True)
        )
        classes, _, by_class, _ = encode_classes(
            labels, totals, class_weight, n_rows=blocks.n_rows
        )
        rows = rows._with(partial(_encoded, classes, by_class))
        return replace(rows, classes=classes, by_class=by_class)

    @classmethod
    def _measured(cls, blocks: RowBlocks) -> Self:
        shapes, totals, counts = zip(*blocks.summaries(_shape_and_weight), strict=True)
        return cls(blocks, shapes[0], sum(totals), sum(counts))

    def _with(self, function: Callable[..., Any]) -> Self:
        new = self._measured(self.blocks.with_targets(function))
        return replace(
            self, blocks=new.blocks, total=new.total, n_weighted=new.n_weighted
        )

    def within(self, low: float, high: float, inside: bool) -> Self:
        """Each row has a fixed random place from 0 to 1. These keep their weight, or the rest."""
        return self._with(partial(_in_share, low, high, inside))

    def times(self, factors: Floats) -> Self:
        """With a factor on each row's weight. Not for a cluster."""
        return self._with(partial(_times, factors))

    def mean(self, origin: Any = 0.0, power: int = 1) -> Floats:
        """Of that power of each column of y, measured from the origin."""
        sums = self.blocks.summaries(partial(_moment, origin, power))
        return np.sum(sums, axis=0) / self.total

    def class_totals(self) -> Floats:
        assert self.classes is not None
        return np.sum(
            self.blocks.summaries(partial(_by_code, len(self.classes))), axis=0
        )

    def affordable(self, n_rows: int) -> float:
        """So many rows, or fewer if a copy of them would be large."""
        width = getattr(self.blocks.X, "size", 0) / self.blocks.n_rows + 1
        return min(n_rows, _MOST_COPIED_ENTRIES / width)

    def sample(self, size: float, seed: int) -> RowBlock:
        """About so many rows that have weight, and one at least. They come in a random order."""
        found = self.blocks.sample(size / self.n_weighted, seed)
        if not len(found):
            return self.sample(2 * size, seed)
        return found.taken(lots(found.numbers, seed).argsort())

    def as_given(self, block: RowBlock) -> tuple[Array, Floats]:
        """A sample's targets and weights, as the user has them."""
        if self.classes is None or self.by_class is None:
            return block.y.reshape(len(block), *self.target_shape), block.weights
        codes = block.y[:, 0].astype(np.intp)
        return self.classes[codes], block.weights / self.by_class[codes]
