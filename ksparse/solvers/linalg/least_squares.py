"""Plain least squares around the sparse coders. Signals and atoms are columns."""

import numpy as np

from ..._core.aliases import Floats, Matrix


def root_of_gram(G: Floats, products: Floats) -> tuple[Floats, Floats]:
    """Some D and X with D'D = G and D'X = `products`, in as few rows as G's rank."""
    scales = np.sqrt(np.where(G.diagonal() > 0, G.diagonal(), 1))
    values, vectors = np.linalg.eigh(G / np.outer(scales, scales))
    if values[0] < -1e-5 * values[-1] or values[-1] <= 0:
        raise ValueError("the Gram matrix must be positive semi-definite, and not zero")
    kept = values > len(G) * np.finfo(float).eps * values[-1]
    roots, rows = np.sqrt(values[kept, None]), vectors.T[kept]
    return roots * rows * scales, (rows / scales) @ products / roots


def refit_supports(codes: Matrix, D: Floats, X: Floats) -> Matrix:
    """The CSC codes with the same non-zeros that fit X best."""
    fitted = codes.copy()
    for i, x in enumerate(X.T):
        own = slice(codes.indptr[i], codes.indptr[i + 1])
        fitted.data[own] = np.linalg.lstsq(D[:, codes.indices[own]], x, rcond=None)[0]
    return fitted
