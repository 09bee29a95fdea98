"""Hierarchical kernel learning on a DAG in full, by CVXPY."""

from itertools import product

import cvxpy as cp
import numpy as np


def orthonormal(x, degree):
    """Levels 0 to `degree` as blocks with a row for each sample, by QR."""
    Q, R = np.linalg.qr(np.vander(x, min(degree + 1, len(set(x))), increasing=True))
    return list((Q * np.sign(R.diagonal()) * np.sqrt(len(x))).T[:, :, None])


def enumerate_grid(levels, beta):
    """The nodes, their features, which is at or above which, and their weights."""
    nodes = np.array(list(product(*(range(len(each)) for each in levels))))
    blocks = []
    for node in nodes:
        block = np.ones((len(levels[0][0]), 1))
        for each, j in zip(levels, node, strict=True):
            block = (block[:, :, None] * each[j][:, None]).reshape(len(block), -1)
        blocks.append(block)
    d = np.r_[0.1, float(beta) ** nodes[1:].sum(axis=1)]
    return nodes, blocks, (nodes[:, None] <= nodes).all(axis=2), d


def optimum(blocks, ancestry, d, y, alpha, logistic=False):
    """The least objective, the scores there, and each node's norm."""
    node_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    w, b = cp.Variable(len(node_of)), cp.Variable()
    f = np.hstack(blocks) @ w + b
    losses = cp.logistic(cp.multiply(1 - 2 * y, f)) if logistic else (y - f) ** 2 / 2
    norms = [cp.norm(w[np.flatnonzero(below[node_of])]) for below in ancestry]
    problem = cp.Problem(cp.Minimize(cp.mean(losses) + alpha * d @ cp.hstack(norms)))
    problem.solve(cp.CLARABEL)
    return problem.value, f.value, np.sqrt(np.bincount(node_of, w.value**2))
