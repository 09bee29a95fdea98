"""Seeded penalties and losses, each beside its definition as a cvxpy expression."""

import warnings

import cvxpy as cp
import numpy as np

from ksparse import losses, penalties

CONVEX = (
    "l1", "l2", "elastic_net", "ball", "variation", "fused", "trace", "blocks_l2", "labels_linf",
    "overlap_l2", "overlap_linf", "sparse_l2", "sparse_linf", "latent", "forest_l2",
    "forest_linf", "dag_l2", "dag_linf", "owners_l2", "owners_linf",
)  # fmt: skip


def minimum(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        return problem.solve(
            cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10
        )


def random_edges(rng, n, most_parents):
    """Acyclic, on nodes numbered in no useful order."""
    name = rng.permutation(n)
    return [
        (int(name[u]), int(name[v]))
        for v in range(1, n)
        for u in set(rng.integers(v, size=most_parents * (rng.random() < 0.9)))
    ]


def descendants(edges, n):
    reach = np.eye(n, dtype=int)
    for parent, child in edges:
        reach[parent, child] = 1
    for _ in range(n.bit_length()):
        reach = np.sign(reach @ reach)
    return [np.flatnonzero(row) for row in reach]


def random_weights(rng, n):
    return rng.choice([0, 0.5, 1, 1, 1, 2.5], n)


def random_lists(rng, p, n):
    return [
        rng.choice(p, rng.integers(1, min(p, 5) + 1), replace=False).tolist()
        for _ in range(n)
    ]


def _sum_of_norms(sets, weights, norm):
    order = 2 if norm == "l2" else "inf"
    terms = [
        (d, list(rows)) for d, rows in zip(weights, sets, strict=True) if len(rows)
    ]
    return lambda W: (
        sum(d * cp.norm(cp.vec(W[rows], "C"), order) for d, rows in terms),
        [],
    )


def _grouped(rng, kind, norm, p):
    if kind == "blocks":
        groups, sets = 3, [range(j, min(j + 3, p)) for j in range(0, p, 3)]
    elif kind == "labels":
        groups = rng.choice(list("dcba"), p)
        sets = [np.flatnonzero(groups == label) for label in np.unique(groups)]
    else:
        groups = sets = random_lists(rng, p, p // 2 + 1)
    weights = random_weights(rng, len(sets))
    norms = _sum_of_norms(sets, weights, norm)
    if kind != "sparse":
        return penalties.Group(groups, weights, norm), norms
    return penalties.SparseGroup(groups, weights, norm, 0.3), lambda W: (
        0.3 * cp.sum(cp.abs(W)) + 0.7 * norms(W)[0],
        [],
    )


def _hierarchical(rng, kind, norm, p):
    n = p // 2 + 1 if kind == "owners" else p
    edges = random_edges(rng, n, {"forest": 1, "dag": 2}.get(kind, rng.integers(1, 3)))
    weights = random_weights(rng, n)
    owner = (
        np.r_[rng.integers(n, size=p - 1), n - 1] if kind == "owners" else np.arange(p)
    )
    sets = [np.flatnonzero(np.isin(owner, nodes)) for nodes in descendants(edges, n)]
    return penalties.DAG(
        edges, weights, norm, owner if kind == "owners" else None
    ), _sum_of_norms(sets, weights, norm)


def _latent(rng, p):
    sets = random_lists(rng, p, p // 2 + 1)
    sets += [[j] for j in set(range(p)).difference(*sets)]
    weights = random_weights(rng, len(sets))

    def expression(W):
        parts = [cp.Variable((len(rows), W.shape[1])) for rows in sets]
        total = sum(
            np.eye(p)[:, rows] @ part for rows, part in zip(sets, parts, strict=True)
        )
        return sum(
            d * cp.norm(part, "fro") for d, part in zip(weights, parts, strict=True)
        ), [total == W]

    return penalties.LatentGroup(sets, weights), expression


def make_penalty(name, rng, p):
    """The penalty, and a function from a matrix variable to its value and constraints."""
    kind, _, norm = name.rpartition("_")
    if kind in ("forest", "dag", "owners"):
        return _hierarchical(rng, kind, norm, p)
    if norm in ("l2", "linf") and kind:
        return _grouped(rng, kind, norm, p)
    if name == "latent":
        return _latent(rng, p)
    weights, size = random_weights(rng, p), lambda W: cp.sum(cp.abs(W))
    return {
        "l1": (penalties.L1(weights), lambda W: (cp.sum(weights @ cp.abs(W)), [])),
        "l2": (penalties.L2(), lambda W: (cp.sum_squares(W) / 2, [])),
        "elastic_net": (
            penalties.ElasticNet(0.7),
            lambda W: (0.7 * size(W) + 0.15 * cp.sum_squares(W), []),
        ),
        "ball": (penalties.L1Ball(1.5), lambda W: (0, [size(W) <= 1.5])),
        "variation": (penalties.TotalVariation(), lambda W: (size(cp.diff(W)), [])),
        "fused": (
            penalties.TotalVariation(0.4),
            lambda W: (size(cp.diff(W)) + 0.4 * size(W), []),
        ),
        "trace": (penalties.TraceNorm(), lambda W: (cp.normNuc(W), [])),
    }[name]


def loss_by_row(loss, y, Z):
    """For a column of targets or signs, or a vector of classes."""
    if loss.target == "class":
        marks = np.eye(Z.shape[1])[y]
        lead = Z - cp.sum(cp.multiply(marks, Z), axis=1, keepdims=True) @ np.ones(
            (1, Z.shape[1])
        )
        if isinstance(loss, losses.Softmax):
            return cp.log_sum_exp(lead, axis=1)
        combine = cp.sum if isinstance(loss, losses.WestonWatkins) else cp.max
        return combine(cp.pos(lead + 1 - marks), axis=1)
    margin = cp.multiply(y, Z)
    by_entry = {
        losses.Square: lambda: cp.square(Z - y) / 2,
        losses.Huber: lambda: cp.huber(Z - y, loss.delta) / 2,
        losses.EpsilonInsensitive: lambda: cp.pos(cp.abs(Z - y) - loss.epsilon),
        losses.Logistic: lambda: cp.logistic(-margin),
        losses.Hinge: lambda: cp.pos(1 - margin),
        losses.SquaredHinge: lambda: cp.square(cp.pos(1 - margin)),
    }[type(loss)]()
    return cp.sum(by_entry, axis=1)
