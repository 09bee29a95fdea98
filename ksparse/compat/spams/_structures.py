"""SPAMS's `tree` and `graph` dicts, as the arguments of a `DAG`."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.sparse_arrays import csc
from ..._core.validation import as_floats
from ...penalties import DAG
from ._arguments import check_keys, check_shape

Structure = tuple[Indices, Floats, Any]
"""The edges, the weights, and the features: each one's node, or each node's."""

_OWN_KEYS = {"tree": ("own_variables", "N_own_variables"), "graph": ("groups_var",)}


def read_structure(kind: str, given: Any, p: int, intercept: bool) -> Structure:
    """On p variables. The dict may hold the intercept after them, which is left out."""
    check_keys(kind, given, ("eta_g", "groups", *_OWN_KEYS[kind]))
    weights = as_floats(given["eta_g"], "eta_g").ravel()
    inclusions = csc(given["groups"])
    n, edges = len(weights), np.transpose(inclusions.nonzero()[::-1])
    check_shape(f"{kind}['groups']", inclusions.shape, (n, n))
    if kind == "graph":
        table = csc(csc(given["groups_var"]) != 0)
        if intercept and table.shape[0] == p + 1:
            table = table[:p]
        check_shape("graph['groups_var']", table.shape, (p, n))
        return edges, weights, np.split(table.indices, table.indptr[1:-1])
    firsts, sizes = (np.ravel(given[key]) for key in _OWN_KEYS[kind])
    check_shape("own_variables and N_own_variables", (len(firsts), len(sizes)), (n, n))
    if sizes.min() < 0 or (firsts + sizes).max() > p + intercept:
        raise ValueError(
            f"tree's own_variables go beyond the {p + intercept} variables"
        )
    sizes = np.maximum(0, np.minimum(sizes, p - firsts))
    in_order = (firsts == np.cumsum(sizes) - sizes)[sizes > 0].all()
    if in_order and sizes[-1] and sizes.sum() == p:
        return edges, weights, np.repeat(np.arange(n), sizes)
    return edges, weights, list(map(range, firsts, firsts + sizes))


def across_tasks(
    structure: Structure, p: int, k: int, within: float, across: float
) -> DAG:
    """On k stacked columns: the structure in each, and above those a node for each group."""
    edges, weights, owned = structure
    n = len(weights)
    if isinstance(owned, np.ndarray):
        owned = np.split(np.arange(p), np.searchsorted(owned, np.arange(1, n)))
    copies, nodes = [edges + n * task for task in range(k)], np.arange(n * k)
    all_edges = np.vstack([*copies, np.c_[n * k + nodes % n, nodes]])
    all_weights = np.r_[np.tile(within * weights, k), across * weights]
    features = [np.asarray(own, int) + p * task for task in range(k) for own in owned]
    return DAG(all_edges, all_weights, "linf", features + [[]] * n)
