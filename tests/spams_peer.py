"""SPAMS beside ours, and structures in the form that it reads."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import dense

from ksparse.compat import spams as ours

real = pytest.importorskip("spams")
# Without `eps`, SPAMS's omp at times returns only zeros. These values stop nothing.
NO_STOP = {"eps": 0.0, "lambda1": 0.0}


def assert_same(name, *arguments, atol=1e-6, **options):
    theirs = NO_STOP | options if name.startswith("omp") else options
    results = [
        getattr(ours, name)(*arguments, **options),
        getattr(real, name)(*arguments, **theirs),
    ]
    for a, b in zip(
        *(r if isinstance(r, tuple) else (r,) for r in results), strict=True
    ):
        assert (type(a), a.shape, a.dtype) == (type(b), b.shape, b.dtype)
        assert_allclose(dense(a), dense(b), atol=atol, rtol=atol)


def random_tree(rng, n):
    """Each node's parent, in depth-first order, with -1 for the root."""
    parents, trail = [-1], [0]
    for node in range(1, n):
        del trail[rng.integers(max(1, len(trail) - 2), len(trail) + 1) :]
        parents.append(trail[-1])
        trail.append(node)
    return np.array(parents)


def tree_of(parents, weights, sizes):
    n = len(parents)
    children = np.ones(n - 1, bool), (np.arange(1, n), parents[1:])
    return {
        "eta_g": np.asarray(weights, float),
        "groups": sp.csc_matrix(children, (n, n)),
        "own_variables": (np.cumsum(sizes) - sizes).astype(np.int32),
        "N_own_variables": np.asarray(sizes, np.int32),
    }


def graph_of(sets, weights, n_features):
    table = np.zeros((n_features, len(sets)), bool)
    for g, members in enumerate(sets):
        table[members, g] = True
    return {
        "eta_g": np.asarray(weights, float),
        "groups": sp.csc_matrix((len(sets), len(sets)), dtype=bool),
        "groups_var": sp.csc_matrix(table),
    }
