"""A Dask cluster of two workers on this machine."""

from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

ignore_leftovers = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@contextmanager
def loopback_client(n_workers=2, **options):
    options |= {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
