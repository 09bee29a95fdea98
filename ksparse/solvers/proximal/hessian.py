"""The linear system of a Newton step on a risk and a penalty.

The variables have a row for each of some columns of X, which may repeat, and a last one for
the intercept if there is one. Each sample's curvature is a row of numbers, one for each
output, or a square for a loss that couples the outputs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import scipy
import scipy.sparse as sp
from scipy.linalg import lapack

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.sparse_arrays import csc
from ..._core.threads import checkpoint, slices
from ..linalg.definite import Cholesky
from ..linalg.design import Design
from ..linalg.panels import product

MOST_ENTRIES = 1 << 24
"""Of any array of a step: 128 MB."""

_ENTRIES_A_PIECE = 1 << 20  # Of a dense copy of some rows of X.
_PRODUCTS_A_PIECE = 1 << 30  # In one call of LAPACK's QR: a fifth of a second or so.
_REFLECTIONS_A_BLOCK = 32
# Of the diagonal: what keeps a singular system definite in spite of rounding, when it is
# formed, and when only its root is.
_RIDGE, _ROOT_RIDGE = 2e-15, 1e-22
_LEAST_PIVOT = 1e-11  # Of the diagonal. A smaller one has lost too many digits.
_NULL = 1e-14  # Of the largest: an eigenvalue of a sample's curvature that is only rounding.
# Of the risk's diagonal. Woodbury's identity inverts the penalty's part alone, and loses as
# many digits as that part is smaller.
_WOODBURY_RIDGE = 1e-11

Solve = Callable[[Floats], Floats]


@dataclass(frozen=True)
class PenaltyHessian:
    """On the variables but the intercepts."""

    matrix: Matrix
    caution: Floats  # A diagonal that would stop a step at about the next kink.
    root: Callable[[], Floats]  # An R for which R'R is the matrix,
    root_height: int  # and the most rows that it has.


def curvature_times(curvature: Floats, dZ: Floats) -> Floats:
    if curvature.ndim == 2:
        return curvature * dZ
    return np.einsum("ikl,il->ik", curvature, dZ)


def _scaled_factor(H: Floats) -> tuple[Floats, Cholesky]:
    """Of H with a diagonal of ones, so that each variable keeps its own digits."""
    diagonal = H.diagonal()
    units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    H *= units
    H *= units[:, None]
    np.fill_diagonal(H, 1 + _RIDGE * len(H) ** 0.5)
    return units, Cholesky(H, forgiving=True)


@dataclass(frozen=True)
class NewtonSystem:
    """The risk's Hessian, plus the penalty's, plus `damping` times its caution."""

    design: Design
    sources: Indices
    curvature: Floats
    penalty: PenaltyHessian
    damping: float
    fixed: Indices  # Variables that need not move, since others can make up for them.

    @property
    def _size(self) -> int:
        return (len(self.sources) + self.design.centred) * self.curvature.shape[1]

    @property
    def _ridge(self) -> Floats:
        caution = self.penalty.caution
        return np.r_[self.damping * caution, np.zeros(self._size - len(caution))]

    def _rows(self, part: slice) -> Floats:
        design = self.design
        rows = (design.centred_rows(part) * (design.norms > 0))[:, self.sources]
        return np.c_[rows, np.ones(len(rows))] if design.centred else rows

    def _risk_root(self, part: slice) -> Floats:
        """An R for which R'R is those samples' share of the Hessian."""
        curvature = self.curvature[part]
        if curvature.ndim == 2:
            roots = np.sqrt(curvature)[:, :, None] * np.eye(curvature.shape[1])
        else:
            values, vectors = np.linalg.eigh(curvature)
            values[values <= _NULL * np.abs(values[:, -1:])] = 0
            roots = vectors * np.sqrt(values)[:, None]
        R = np.einsum("ij,ikl->iljk", self._rows(part), roots, order="C")
        return R.reshape(-1, self._size)

    def _formed(self) -> Floats:
        (n, K), size = self.curvature.shape[:2], self._size
        H = np.zeros((size // K, K, size // K, K))
        for part in slices(n, 1 + _ENTRIES_A_PIECE // len(H)):
            rows, curvature = self._rows(part), self.curvature[part]
            if curvature.ndim == 2:
                for k in range(K):
                    checkpoint()
                    weighted = rows * np.sqrt(curvature[:, k, None])
                    H[:, k, :, k] += weighted.T @ weighted
                continue
            for k, other in combinations_with_replacement(range(K), 2):
                checkpoint()
                H[:, k, :, other] += rows.T @ (rows * curvature[:, k, other, None])
                H[:, other, :, k] = H[:, k, :, other]
        square, P = H.reshape(size, size), self.penalty.matrix
        square[: P.shape[0], : P.shape[0]] += P.toarray() if sp.issparse(P) else P
        square[np.diag_indices(size)] += self._ridge
        square[self.fixed, self.fixed] = 0
        return square

    def _root_pieces(self) -> Iterator[Floats]:
        (n, K), size = self.curvature.shape[:2], self._size
        height = min(_PRODUCTS_A_PIECE // size, _ENTRIES_A_PIECE) // size
        root = self.penalty.root()
        root = np.pad(root, ((0, 0), (0, size - root.shape[1])))
        yield from (root[part] for part in slices(len(root), 1 + height))
        yield from map(self._risk_root, slices(n, 1 + height // K))

    def by_variables(self) -> Solve:
        """By Cholesky's factor; or by QR, which keeps twice the digits, if that is needed."""
        units, factor = _scaled_factor(self._formed())
        is_sound = factor.lower.diagonal().min() ** 2 > _LEAST_PIVOT
        if is_sound or self.penalty.root_height * len(units) > MOST_ENTRIES:
            return lambda right: units * factor.solve(units * right)
        ridge = self._ridge * units**2 + _ROOT_RIDGE + (units == 0)
        R, block = np.diag(np.sqrt(ridge)).T, min(_REFLECTIONS_A_BLOCK, len(units))
        for rows in self._root_pieces():
            checkpoint()
            R = lapack.dtpqrt(0, block, R, rows * units, overwrite_a=True)[0]
        return lambda right: units * lapack.dpotrs(R, units * right)[0]

    def by_samples(self) -> Solve:
        """By Woodbury's identity, for wide data and a penalty whose Hessian is sparse."""
        R, size = self._risk_root(slice(None)), self._size
        P = sp.coo_array(self.penalty.matrix)
        P = csc((P.data, (P.row, P.col)), (size, size))
        diagonal = np.einsum("ij,ij->j", R, R) + P.diagonal()
        ridge = self._ridge + _WOODBURY_RIDGE * diagonal + (diagonal <= 0)
        ridge[self.fixed] += diagonal[self.fixed]
        P += sp.diags_array(ridge)
        if P.nnz == size:
            inverse = sp.diags_array(1 / P.diagonal()).dot
        else:
            inverse = scipy.sparse.linalg.splu(P, diag_pivot_thresh=0).solve
        spread = np.empty(R.shape[::-1])
        for part in slices(len(R), 1 + _ENTRIES_A_PIECE // size):
            checkpoint()
            spread[:, part] = inverse(R[part].T)
        units, factor = _scaled_factor(product(R, spread) + np.eye(len(R)))

        def solve(right: Floats) -> Floats:
            inner = units * factor.solve(units * (right @ spread))
            return inverse(right) - spread @ inner

        return solve
