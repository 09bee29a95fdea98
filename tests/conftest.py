import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("KSPARSE_EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
# No test opens a window, here or in an interpreter that it starts.
os.environ["MPLBACKEND"] = "Agg"


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of a test's name, since gzip and zip stamp theirs with the time.

    Parallel workers refuse to run unless they collect the same names.
    """
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def small():
    """60 rows of 4 features, a real target `t`, its sign `y`, and the generator."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    t = X @ [2, -1, 0, 0] + rng.normal(size=60)
    return SimpleNamespace(X=X, t=t, y=1 * (t > 0), rng=rng)


# It is made absolute now, since some tests change the folder.
DATA = Path(
    os.environ.get("KSPARSE_DATA", Path(__file__).parents[2] / "shared/data")
).resolve()


@pytest.fixture
def public_data():
    if not DATA.is_dir():
        pytest.skip("set KSPARSE_DATA to the folder of public data sets")
    return DATA
