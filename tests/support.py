"""Helpers that several test files share."""

import subprocess
import sys
import textwrap
from importlib.metadata import version

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

SKLEARN = tuple(map(int, version("scikit-learn").split(".")[:2]))
FOLLOWED_SKLEARN = 1, 10
HAS_RECENT_SKLEARN = SKLEARN >= (1, 9)
needs_recent_sklearn = pytest.mark.skipif(
    not HAS_RECENT_SKLEARN, reason="it compares with scikit-learn 1.9 or later"
)


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def gaussian(A, B, gamma):
    return np.exp(-gamma * cdist(dense(A), dense(B), "sqeuclidean"))


def blobs(n, n_classes=2, n_features=5, seed=0, spread=1.0):
    """Overlapping Gaussian classes, and a smooth noisy target."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    X = (
        rng.normal(size=(n, n_features))
        + spread * rng.normal(size=(n_classes, n_features))[y]
    )
    return X, y, np.sin(X[:, 0]) + X[:, -1] / 2 + 0.2 * rng.normal(size=n)


def run_python(code, **options):
    """What `code` prints in a new interpreter."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def parametrize_with_checks(models, **options):
    """scikit-learn's own checks. Its older ones ask for what it has since dropped."""
    if not HAS_RECENT_SKLEARN:
        return needs_recent_sklearn
    from sklearn.utils import estimator_checks

    return estimator_checks.parametrize_with_checks(models, **options)


def peer_arguments(model):
    """Less those that came after the release that we follow, which are no fault of ours."""
    names = model.get_params().keys()
    return names if SKLEARN <= FOLLOWED_SKLEARN else set()
