"""Run the tasks of `map_tasks` on a Dask cluster. Dask schedules them, and retries."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

import numpy as np

from .aliases import Array
from .exceptions import InputTypeError, held_warnings, warn
from .extras import require

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def parallel(client: Any) -> Iterator[None]:
    """Within this block, independent tasks run on a `dask.distributed.Client`'s workers.

    Those are grid points and folds, class pairs, blocks of a Gram matrix, batches of
    signals and chunks of predictions. Models with `rank=`, and the Lasso family, also take a
    Dask array, whose rows stay where they are. The workers need the same ksparse. It holds for
    the calling thread only.
    """
    if (
        not isinstance(client, require("distributed", "dask").Client)
        or client.asynchronous
    ):
        raise InputTypeError(
            f"client must be a synchronous distributed.Client, got {client!r}"
        )
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)


def current_client() -> Any:
    return _client.get()


def on_cluster() -> bool:
    return _client.get() is not None


def is_dask_array(given: Any) -> bool:
    """One that can be computed here, since there is a cluster."""
    module = sys.modules.get("dask.array")
    return bool(module and current_client() and isinstance(given, module.Array))


class Parcel:
    """Dask looks into tuples, lists and dataclasses for tasks of its own, but not into this."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        buffers: list[pickle.PickleBuffer] = []
        outline = require("cloudpickle", "dask").dumps(
            self.content, buffer_callback=buffers.append
        )
        return _unpack, (outline, [np.asarray(each.raw()) for each in buffers])


def _unpack(outline: bytes, buffers: list[Array]) -> Parcel:
    """Dask leaves arrays at any offset of its message. Compiled loops need them aligned."""
    return Parcel(pickle.loads(outline, buffers=[each.copy() for each in buffers]))


def _run(shared: Parcel, task: Parcel) -> Parcel:
    (function, data), held = shared.content, list[tuple[str, type[Warning]]]()
    context = Context()  # An empty one, in which nested tasks stay on this worker.
    context.run(held_warnings.set, held)
    return Parcel((context.run(function, data, task.content), held))


def map_on_cluster(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    finished: Callable[[Any], None],
) -> list[Any]:
    """`finished` is called with each task, as it ends."""
    client, futures = _client.get(), []
    # Every worker gets the data, so losing one loses nothing but its unfinished tasks.
    sent = client.scatter(Parcel((function, shared)), broadcast=True, hash=False)
    try:
        futures = client.map(
            _run, [sent] * len(tasks), list(map(Parcel, tasks)), pure=False
        )
        results = {}
        task_of = {f.key: task for f, task in zip(futures, tasks, strict=True)}
        for future in require("distributed", "dask").as_completed(
            futures, loop=client.loop
        ):
            results[future.key], held = future.result().content
            for message, kind in held:
                warn(message, kind)
            finished(task_of[future.key])
        return [results[future.key] for future in futures]
    finally:
        client.cancel([*futures, sent])
