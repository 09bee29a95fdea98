"""Plain least squares around the sparse solvers. Signals and atoms are columns."""

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpotrf, dtpqrt, dtrtri

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.threads import checkpoint, slices
from .design import Design

ROUNDING = 32 * float(np.finfo(float).eps)
"""Of an inner product, relative to its norms."""

LARGEST_FACTOR = 4096
"""Columns of a square factor. That is 128 MB."""

_ENTRIES_TO_SPARE = 1 << 25  # Of a dense copy of some columns, beyond X's own: 256 MB.
_PRODUCTS_A_PIECE = 1 << 30  # In one call of LAPACK's QR: a fifth of a second or so.
# Rows. Reflections pass over a piece often, so it should be in cache.
_TALLEST_PIECE = 2048
_REFLECTIONS_A_BLOCK = 32  # As LAPACK chooses for its own QR.
# Of the inverse of a Gram matrix with a diagonal of 1. Rounding may account for a larger one.
_LARGEST_TRACE = 1e10
_BARELY_INDEPENDENT = 1e-10  # As in `sparse/orthogonal_set.pxi`.


def row_pieces(n_rows: int, products_a_row: int) -> list[slice]:
    return slices(n_rows, min(_TALLEST_PIECE, 1 + _PRODUCTS_A_PIECE // products_a_row))


def absorb_rows(triangle: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """R of the QR factors of the triangle above those rows, and Q as `dtpmqrt` reads it."""
    checkpoint()
    block = min(_REFLECTIONS_A_BLOCK, len(triangle))
    return dtpqrt(0, block, triangle, rows, overwrite_a=True, overwrite_b=True)[:3]


def root_fits(design: Design, n_columns: int, square: bool) -> bool:
    """Whether there is room for `root_of_columns`, and for a `square` in its columns."""
    height = min(len(design.y), n_columns)
    if (n_columns if square else height) > LARGEST_FACTOR:
        return False
    return height * n_columns <= max(design.X.size, _ENTRIES_TO_SPARE)


def root_of_columns(
    design: Design, columns: Indices, Y: Floats
) -> tuple[Floats, Floats]:
    """Those columns, and the targets in Y's rows, in an orthonormal basis of few vectors.

    Unlike their Gram matrix, it errs in each column only by that column's own rounding.
    It centres them again, since the error of a mean would pass for a new direction.
    """
    m, unit = len(columns), design.unit * design.centred
    width = 1 + m + len(Y)
    if len(unit) <= width:
        rows = np.vstack([design.take(columns), Y])
        rows -= np.outer(rows @ unit / design.total, unit)
        return np.ascontiguousarray(rows[:m].T), rows[m:]
    raw, means = design.raw_columns(columns), design.means[columns]
    raw = raw.tocsr() if design.sparse else raw
    triangle: Floats = np.zeros((width, width), order="F")
    for part in row_pieces(len(unit), width * width):
        scales = design.unit[part, None]
        if design.sparse:
            centred = raw[part].toarray() - scales * means
        else:
            centred = scales * (raw[part] - means)
        triangle = absorb_rows(triangle, np.c_[unit[part], centred, Y[:, part].T])[0]
    return np.ascontiguousarray(triangle[1:, 1 : m + 1]), triangle[1:, m + 1 :].T.copy()


def cancellation(design: Design, columns: Indices) -> float:
    """A bound on sum_j norm_j |w_j| / |X w| for w on those columns. It may be infinite."""
    if len(columns) > min(design.rank, LARGEST_FACTOR):
        return np.inf
    norms = design.norms[columns]
    factor, failed = dpotrf(design.gram_of(columns) / np.outer(norms, norms))
    if failed:
        return np.inf
    checkpoint()
    inverse = dtrtri(factor, overwrite_c=True)[0].T
    trace = float(np.vdot(inverse, inverse))
    return (len(columns) * trace) ** 0.5 if trace < _LARGEST_TRACE else np.inf


class ColumnSpan:
    """The span of D's columns, as far as the rounding of columns of those `sizes` shows it."""

    def __init__(self, D: Floats, sizes: Floats) -> None:
        Q, R, order = qr(D / sizes, mode="economic", pivoting=True, check_finite=False)
        pivots = np.abs(R.diagonal())
        rank = np.count_nonzero(pivots > 2 * ROUNDING)
        self.basis, self.factor = Q[:, :rank], R[:rank, :rank]
        self.chosen, self.sizes = order[:rank], sizes
        # With no clear fall in the pivots, a column that was left out may yet matter.
        self.is_unclear = (
            0 < rank < len(sizes) and pivots[rank - 1] < _BARELY_INDEPENDENT
        )

    def take_from(self, R: Floats) -> Floats:
        """Leave R's rows orthogonal to the span. Returns the amounts of the columns."""
        coordinates, amounts = R @ self.basis, np.zeros((len(R), len(self.sizes)))
        R -= coordinates @ self.basis.T
        if self.chosen.size:
            amounts[:, self.chosen] = solve_triangular(
                self.factor, coordinates.T, check_finite=False
            ).T
        return amounts / self.sizes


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
