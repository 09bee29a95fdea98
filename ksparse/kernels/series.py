"""Whether the series of all walks converges.

For one pair it does if decay * rho < 1, where rho is the spectral radius of a step
V -> K * (A V B^T), and K is the node kernel. For a definite K, Cauchy-Schwarz bounds
a pair's rho by those of each graph with itself, so only these are checked.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from .._core.aliases import Floats, Indices, Matrix
from .._core.sparse_arrays import csr
from .._core.threads import checkpoint
from .graph_lists import Packed

_MARGIN = 1 + 1e-12  # At the bound itself, rounding must not decide.
_DENSE = 400  # Nodes. Up to here all the eigenvalues are cheap, and surer than ARPACK.


def _dominant(step: Callable[[Floats], Floats], size: int, upper: float) -> float:
    """The spectral radius of a non-negative map; `upper` if it cannot be found."""

    def apply(x: Floats) -> Floats:
        checkpoint()
        return step(x)

    try:
        operator = LinearOperator((size, size), apply, dtype=float)
        values, _ = eigs(
            operator, 1, which="LR", v0=np.ones(size), maxiter=300, tol=1e-13
        )
    except ArpackError:
        return upper
    return min(upper, float(values[0].real))


def _radius(A: Matrix) -> float:
    if A.shape[0] <= _DENSE:
        return float(np.abs(np.linalg.eigvals(A.toarray())).max())
    return _dominant(A.dot, A.shape[0], A.sum(axis=1).max())


def _without_passages(A: Matrix) -> Matrix:
    """A without the edges that lie on no cycle, which add nothing to its spectrum."""
    part, A = connected_components(A, connection="strong")[1], A.tocoo()
    inner = part[A.row] == part[A.col]
    return csr((A.data[inner], (A.row[inner], A.col[inner])), A.shape)


def _rate(A: Matrix, labels: Matrix, K: Floats, harmless: float) -> float:
    """rho for a graph with itself, or a bound on it that is at most `harmless`."""
    root = np.sqrt(K.max(axis=1))  # K is at most the outer product of this.
    upper = (root * (A @ np.ones(len(K)))).max() ** 2
    if upper > harmless:
        upper = _radius(A.multiply(root[:, None]).tocsr()) ** 2
    if upper <= harmless:
        return float(upper)
    parts = [A.multiply(labels == label).tocsr() for label in np.unique(labels.data)]
    if len(parts) == 1 and np.allclose(K, np.outer(root, root), rtol=1e-14, atol=0):
        return float(upper)
    return _dominant(
        lambda v: (K * sum(B @ (B @ v.reshape(K.shape).T).T for B in parts)).ravel(),
        K.size,
        upper,
    )


def check_convergence(
    graphs: Packed,
    labels: Matrix,
    node_kernel: Callable[[Indices, Indices], Floats],
    decay: float,
) -> None:
    """Refuse a decay that is too large, and give the bound for all these graphs.

    Only edges with the same positive entry in `labels` match.
    """
    if decay == 0 or len(graphs.neighbors) == 0:
        return
    A = _without_passages(graphs.adjacency())
    worst = 1 / (decay * _MARGIN)
    culprit = None
    for i in np.flatnonzero(graphs.sizes):
        checkpoint()
        span = slice(graphs.first[i], graphs.first[i + 1])
        nodes, weights = np.arange(span.start, span.stop), graphs.node_weights[span]
        K = np.abs(node_kernel(nodes, nodes)) * np.outer(weights, weights)
        if (rate := _rate(A[span, span], labels[span, span], K, worst)) > worst:
            worst, culprit = rate, i
    if culprit is not None:
        raise ValueError(
            f"the series of walks diverges on graph {culprit} at decay={decay:g}: decay "
            f"must be below {1 / worst:.6g}, or n_steps finite"
        )
