"""Run the tasks of `map_tasks` on a Dask cluster. Dask schedules them, and retries."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from .aliases import Array
from .docstrings import documented
from .exceptions import InputTypeError, held_warnings, warn
from .extras import require

if TYPE_CHECKING:
    from distributed import Client

_client: ContextVar[Any] = ContextVar("client", default=None)
_running: ContextVar[Any] = ContextVar("running", default=None)  # A worker's task.
_SECONDS_OF_SILENT_WAIT = 10
_MOST_LOSSES = 3  # Of the data, with no task ending in between.


@documented
@contextmanager
def parallel(client: Client) -> Iterator[None]:
    """Within this block, independent tasks run on a `dask.distributed.Client`'s workers.

    Those are grid points and folds, class pairs, blocks of a Gram matrix, batches of
    signals and chunks of predictions. Models with `rank=`, and the Lasso family, also take a
    Dask array, whose rows stay where they are. The workers need the same ksparse. It holds for
    the calling thread only.

    Parameters
    ----------
    client : distributed.Client
        A synchronous one.

    Examples
    --------
    >>> import ksparse
    >>> from distributed import Client
    >>> X, y = ksparse.datasets.load_digits()
    >>> with Client(n_workers=2) as client, ksparse.parallel(client):  # doctest: +SKIP
    ...     search = ksparse.SVCCV().fit(X, y)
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

    def _packed(self) -> tuple[bytes, list[Array]]:
        buffers: list[pickle.PickleBuffer] = []
        outline = require("cloudpickle", "dask").dumps(
            self.content, buffer_callback=buffers.append
        )
        return outline, [np.asarray(each.raw()) for each in buffers]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, self._packed()

    def __sizeof__(self) -> int:
        """By this, Dask decides what to move, and when to spill to disk."""
        outline, buffers = self._packed()
        return len(outline) + sum(each.nbytes for each in buffers)


def _unpack(outline: bytes, buffers: list[Array]) -> Parcel:
    """Dask leaves arrays at any offset of its message. Compiled loops need them aligned."""
    return Parcel(pickle.loads(outline, buffers=[each.copy() for each in buffers]))


def is_abandoned() -> bool:
    """Whether this is a worker's task whose caller has gone. Dask cannot stop a thread."""
    task = _running.get()
    return task is not None and task.state == "cancelled"


def _run(shared: Parcel, task: Parcel) -> Parcel:
    (function, data), held = shared.content, list[tuple[str, type[Warning]]]()
    worker = require("distributed", "dask").get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    context = Context()  # An empty one, in which nested tasks stay on this worker.
    context.run(held_warnings.set, held)
    context.run(_running.set, state)
    return Parcel((context.run(function, data, task.content), held))


def _wait_for_a_worker(client: Any) -> None:
    if client.nthreads():
        return
    # An adaptive cluster starts a worker only for a task.
    placeholder = client.submit(int, pure=False)
    wait = require("distributed", "dask").wait
    try:
        wait(placeholder, _SECONDS_OF_SILENT_WAIT)
    except TimeoutError:
        warn("The Dask cluster has no worker yet. Waiting for one")
        wait(placeholder)


def _results(
    shared: Parcel, tasks: dict[int, Any]
) -> Generator[tuple[int, Any], None, None]:
    """Each task's number and result, as it ends. Stops early if every copy of the data is lost."""
    client, futures = _client.get(), []
    _wait_for_a_worker(client)
    # Workers copy it from each other. Dask's memory manager would undo a broadcast.
    sent = client.scatter(shared, hash=False)
    try:
        parcels = list(map(Parcel, tasks.values()))
        futures = client.map(_run, [sent] * len(tasks), parcels, pure=False)
        number_of = {f.key: i for f, i in zip(futures, tasks, strict=True)}
        ended = require("distributed", "dask").as_completed(futures, loop=client.loop)
        for future in ended:
            try:
                result = future.result().content
            except CancelledError:
                if client.status == "running":
                    return
                raise
            yield number_of[future.key], result
    finally:
        client.cancel([*futures, sent])


def map_on_cluster(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    finished: Callable[[Any], None],
) -> list[Any]:
    """`finished` is called with each task, as it ends."""
    results: list[Any] = [None] * len(tasks)
    waiting, n_attempts = dict(enumerate(tasks)), 0
    while waiting:
        if (n_attempts := n_attempts + 1) > _MOST_LOSSES:
            raise RuntimeError(
                f"the workers that held the data were lost {_MOST_LOSSES} times in a row: "
                "see their logs. Each needs memory for all the data, and for `cache_size`"
            )
        with closing(_results(Parcel((function, shared)), dict(waiting))) as ended:
            for i, (result, held) in ended:
                results[i] = result
                for message, kind in held:
                    warn(message, kind)
                finished(waiting.pop(i))
                n_attempts = 0
    return results
