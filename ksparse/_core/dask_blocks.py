"""The rows of a Dask array, whose blocks stay on their workers. See `blocks.py`.

A pass is a graph of Dask's own, so Dask places the tasks, and redoes those of a lost worker.
"""

import time
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from .aliases import Array, Items
from .blocks import LocalBlocks, RowBlocks, Targets, added
from .cluster import Parcel, current_client
from .extras import require
from .threads import checkpoint, slices, team_of

_R = TypeVar("_R")
_FAN_IN = 8  # Sums that one task adds up.
_SECONDS_BETWEEN_CHECKS = 0.005


def in_row_blocks(X: Any) -> Any:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be 2-D and not empty, got shape {X.shape}")
    X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
    return X.rechunk({0: tuple(filter(None, X.chunks[0])) or -1, 1: -1})


def _delayed(value: Any) -> Any:
    return require("dask", "dask").delayed(value, pure=False)


def _apart(function: Callable[..., _R], *arguments: Any) -> _R:
    """In an empty context, so that nothing within goes back to the cluster."""
    return Context().run(function, *arguments)


def _read(job: Parcel, fixed: Parcel, X: Items, targets: Parcel, first: int) -> Parcel:
    method, check, function, *rest = job.content
    with team_of(1) as team:
        blocks = LocalBlocks(
            X, targets.content[0], targets.content[1], team, check, first
        )
        return Parcel(_apart(getattr(blocks, method), function, fixed.content, *rest))


def _add(*parts: Parcel) -> Parcel:
    return Parcel(added([part.content for part in parts]))


def _pair(y: Any, weights: Any) -> Parcel:
    return Parcel([v if v is None else np.array(v) for v in (y, weights)])


def _apply(function: Parcel, targets: Parcel, start: int, stop: int) -> Parcel:
    return Parcel(_apart(function.content, *targets.content, range(start, stop)))


def _wait(future: Any) -> Any:
    # A timeout given to `result` can race with the answer, and then raises something else.
    while not future.done():
        checkpoint()
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    return future.result()


def _computed(tasks: list[Any]) -> list[Any]:
    client = current_client()
    futures = client.compute(tasks)
    try:
        return [_wait(future).content for future in futures]
    finally:
        client.cancel(futures)


def _by_block(values: Any, name: str, X: Any) -> list[Any]:
    """A task for each of X's blocks, which gives its part of those values."""
    sizes = X.chunks[0]
    if values is None or np.ndim(values) == 0:
        return [values] * len(sizes)
    array = require("dask.array", "dask")
    if not isinstance(values, array.Array):
        values = array.from_array(np.asarray(values), -1, name=False)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if len(values) != len(X):
        raise ValueError(f"X has {len(X)} samples but {name} has {len(values)}")
    values = values.rechunk((sizes, *[-1] * (values.ndim - 1)))
    return list(values.to_delayed().ravel())


@dataclass(frozen=True)
class DaskBlocks(RowBlocks):
    """The targets and the weights are kept on the workers. X is read anew in each pass."""

    X: Any
    parts: list[Any]
    targets: list[Any]
    check: Callable[[Items], Items] | None
    sent: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, X: Any, y: Any, weights: Any, check: Callable[[Items], Items] | None
    ) -> Self:
        X = in_row_blocks(X)
        columns = _by_block(y, "y", X), _by_block(weights, "sample_weight", X)
        targets = [_delayed(_pair)(*each) for each in zip(*columns, strict=True)]
        return cls(
            X, list(X.to_delayed().ravel()), current_client().persist(targets), check
        )

    def _tasks(
        self, method: str, function: Callable[..., Any], fixed: Any, *rest: Any
    ) -> list[Any]:
        if id(fixed) not in self.sent:
            # The scheduler keeps it too, so it is never lost.
            self.sent[id(fixed)] = (
                fixed,
                current_client().persist(_delayed(Parcel(fixed))),
            )
        shared = (
            _delayed(Parcel((method, self.check, function, *rest))),
            self.sent[id(fixed)][1],
        )
        firsts = np.cumsum([0, *self.X.chunks[0][:-1]]).tolist()
        blocks = zip(self.parts, self.targets, firsts, strict=True)
        return [_delayed(_read)(*shared, *block) for block in blocks]

    def gather(
        self, function: Callable[..., _R], fixed: Any, changing: Any, height: int
    ) -> list[_R]:
        tasks = self._tasks("gather", function, fixed, changing, height)
        return [result for some in _computed(tasks) for result in some]

    def total(
        self, function: Callable[..., Any], fixed: Any, changing: Any, height: int
    ) -> tuple[Array, ...]:
        tasks = self._tasks("total", function, fixed, changing, height)
        while len(tasks) > 1:
            tasks = [_delayed(_add)(*tasks[run]) for run in slices(len(tasks), _FAN_IN)]
        return tuple(_computed(tasks)[0])

    def _applied(self, function: Callable[..., Any]) -> list[Any]:
        shared, ends = _delayed(Parcel(function)), np.cumsum(self.X.chunks[0]).tolist()
        return [
            _delayed(_apply)(shared, targets, start, stop)
            for targets, start, stop in zip(
                self.targets, [0, *ends], ends, strict=False
            )
        ]

    def with_targets(self, function: Targets) -> Self:
        return replace(self, targets=current_client().persist(self._applied(function)))

    def summaries(self, function: Callable[[Any, Any, range], _R]) -> list[_R]:
        return _computed(self._applied(function))


def _predict_block(X: Items, call: Parcel) -> Array:
    model, name = call.content
    with team_of(1):
        return _apart(getattr(model, name), X)


def map_rows(model: Any, name: str, X: Any) -> Any:
    """A Dask array of that method's results. `model` should use one thread."""
    X = in_row_blocks(X)
    like = _apart(getattr(model, name), np.zeros((1, X.shape[1]), X.dtype))
    return X.map_blocks(
        _predict_block,
        _delayed(Parcel((model, name))),
        chunks=(X.chunks[0], *((size,) for size in like.shape[1:])),
        drop_axis=[1] if like.ndim == 1 else [],
        meta=np.empty((0,) * like.ndim, like.dtype),
    )
