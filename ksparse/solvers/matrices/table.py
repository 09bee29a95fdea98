"""A table's products with thin factors, and its leading singular vectors."""

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Matrix
from ..._core.deadline import Deadline
from ..._core.threads import Team, slices
from ...penalties.decomposition import pieces, product
from ..linalg.eigen import dense_eigenpairs
from .entries import Entries

# Multiplications in a task. Fewer do not repay a thread, and more would delay Ctrl-C.
_LEAST_WORK, _MOST_WORK = 1 << 20, 1 << 30
# Rows. Up to here, LAPACK finds eigenvectors soon enough for Ctrl-C.
DIRECT_SIDE = 1000
# Subspace iteration takes this many more vectors than are wanted, through that many
# rounds. Halko, Martinsson and Tropp (2011) find about ten and a few enough.
_SPARE_VECTORS, _ROUNDS = 10, 5


def shares(length: int, work: float, team: Team) -> list[slice]:
    """`range(length)` in parts that each repay a thread, and end within milliseconds."""
    if work < _LEAST_WORK:
        return [slice(0, length)]
    n_parts = max(min(team.size, int(work / _LEAST_WORK)), int(work / _MOST_WORK))
    return slices(length, max(1, -(-length // n_parts)))


class Table:
    """A dense or sparse X, for products with factors that have a row a component."""

    def __init__(self, X: Matrix, team: Team) -> None:
        self.X, self.team, self.shape = X, team, X.shape
        self._entries = Entries.of(X, team) if sp.issparse(X) else None
        values = X if self._entries is None else self._entries.values[None]
        self.energy = float(np.einsum("ij,ij->", values, values, dtype=float))

    def correlate(self, F: Floats, with_rows: bool) -> Floats:
        """F X' if `with_rows`, else F X."""
        if entries := self._entries:
            rows = entries if with_rows else entries.T
            return np.ascontiguousarray(rows.times(F.T).T)
        X, F = self.X.T if with_rows else self.X, F.astype(self.X.dtype, copy=False)
        if X.size * len(F) < _LEAST_WORK:
            return (F @ X).astype(float, copy=False)
        out = np.empty((len(F), X.shape[1]), X.dtype)
        self.team.map(
            lambda part: np.matmul(F, X[:, part], out=out[:, part]),
            shares(X.shape[1], X.size * len(F) / 4, self.team),
        )
        return out.astype(float, copy=False)


def unit_rows(F: Floats) -> Floats:
    """F with each row of norm 1, or of zeros."""
    norms = np.linalg.norm(F, axis=1, keepdims=True)
    return F / np.where(norms > 0, norms, 1)


def gram(F: Floats) -> Floats:
    """F'F, in pieces that Ctrl-C can interrupt."""
    if F.size * F.shape[1] <= _MOST_WORK:
        return F.T @ F
    G = np.zeros((F.shape[1],) * 2)
    for rows in pieces(len(F), G.size // 2):
        G += F[rows].T @ F[rows]
    return G


def gram_eigenpairs(F: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of F'F in rising order, and its eigenvectors as columns."""
    if F.shape[1] <= DIRECT_SIDE:
        return np.linalg.eigh(gram(F))
    squares, V = dense_eigenpairs(gram(F), F.shape[1], Team(1))
    return squares[::-1], V[:, ::-1]


def whitener(F: Floats, least: float = 1e-13) -> tuple[Floats, Floats]:
    """W such that F W is orthonormal, and F's singular values, largest first.

    Directions whose square is under `least` of the largest are left out.
    """
    squares, turn = gram_eigenpairs(F)
    kept = np.flatnonzero(squares > least * squares.max(initial=0))[::-1]
    return turn[:, kept] / np.sqrt(squares[kept]), np.sqrt(squares[kept])


def leading_singular(
    table: Table, k: int, deadline: Deadline, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """About the first k of U', s and V', by subspace iteration. Zeros pad a low rank."""
    short, wide = min(table.shape), table.shape[0] < table.shape[1]
    if short <= 4 * (k + _SPARE_VECTORS):  # The rounds would cost more than it all.
        basis: Floats = np.eye(short)
    else:
        basis = rng.normal(size=(k + _SPARE_VECTORS, short))
        for _ in range(_ROUNDS):
            for with_rows in (not wide, wide):
                basis = table.correlate(basis, with_rows)
                basis = product(whitener(basis.T)[0].T, basis)
            if deadline.passed:
                break
    image = table.correlate(basis, not wide)
    turn, s = whitener(image.T)
    padding = 0, max(0, k - len(s))
    turn, s = np.pad((turn * s).T[:k], (padding, (0, 0))), np.pad(s[:k], padding)
    near, far = (
        product(turn, basis),
        product(turn, image) / np.where(s > 0, s, 1)[:, None],
    )
    return (near, s, far) if wide else (far, s, near)
