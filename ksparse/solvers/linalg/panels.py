"""Symmetric systems that hold only a lower triangle, as panels of rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Matrix
from ..._core.threads import Team, checkpoint, slices
from .compiled import _dense

HEIGHT = 384
"""Rows in a panel. Taller ones suit BLAS better, and leave fewer tasks for the threads."""

_LONGEST_PRODUCT = 4 * 10**9  # Multiplications in a call to BLAS that Ctrl-C can await.
_PRODUCTS_WORTH_SHARING = 5 * 10**6
_FEW_VECTORS = 16  # With more, BLAS repays its copies of a panel.
_SIDES_A_TASK = 32  # Right-hand sides. Fewer leave a solve bound by reading the factor.


def product(A: Matrix, B: Floats) -> Floats:
    """A @ B. A long one is made in runs of rows, with a checkpoint between them."""
    height = 1 + _LONGEST_PRODUCT // max(1, B.size)
    if not isinstance(A, np.ndarray) or len(A) <= height:
        return A @ B
    out = np.empty((len(A), *B.shape[1:]))
    for part in slices(len(A), height):
        checkpoint()
        np.matmul(A[part], B, out=out[part])
    return out


class Panels:
    """`rows_of(part)` gives the rows `part` of the matrix, up to column `part.stop`."""

    def __init__(self, n: int, rows_of: Callable[[slice], Floats], team: Team) -> None:
        self.parts, self.team = slices(n, HEIGHT), team
        self.panels = team.map(rows_of, self.parts[::-1])[::-1]  # Longest first.

    def rows_of(self, part: slice) -> Floats:
        return self.panels[part.start // HEIGHT].copy()

    def times(self, V: Floats) -> Floats:
        rows = np.ascontiguousarray(V.T, float).reshape(-1, len(V))
        work = len(V) * V.size // _PRODUCTS_WORTH_SHARING
        n_tasks = min(len(self.parts), self.team.size, 1 + work)
        # The panels grow longer, so they are dealt out back and forth from the last.
        turns: list[list[int]] = [[] for _ in range(n_tasks)]
        for turn, k in enumerate(reversed(range(len(self.parts)))):
            turns[min(turn % (2 * n_tasks), ~turn % (2 * n_tasks))].append(k)

        def add_up(first: int) -> Floats:
            out = np.zeros(rows.shape)
            for k in turns[first]:
                checkpoint()
                part, panel = self.parts[k], self.panels[k]
                if len(rows) <= _FEW_VECTORS:
                    _dense.add_symmetric(panel, rows, out)
                    continue
                out[:, part] += rows[:, : part.stop] @ panel.T
                out[:, : part.start] += rows[:, part] @ panel[:, : part.start]
            return out

        first, *others = self.team.map(add_up, range(n_tasks))
        return sum(others, first).T.reshape(V.shape)

    def factor(self) -> bool:
        """Become the Cholesky factor. False if the matrix is singular or indefinite."""
        panels = self.panels
        before = self._diagonal()
        definite = [_dense.factor_corner(panels[0])]

        def advance(task: tuple[int, int]) -> None:
            checkpoint()
            i, j = task
            _dense.eliminate(panels[i], panels[j])
            if i == j + 1:  # At once, so that no thread waits for it in the next round.
                definite.append(_dense.factor_corner(panels[i]))

        for j in range(len(panels)):
            if not definite[-1]:
                return False
            self.team.map(advance, [(i, j) for i in range(j + 1, len(panels))])
        noise = 8 * np.sqrt(len(before)) * np.finfo(float).eps
        return bool((self._diagonal() ** 2 > noise * before).all())

    def _diagonal(self) -> Floats:
        return np.concatenate([P[:, -len(P) :].diagonal() for P in self.panels])

    def solve(self, B: Floats) -> Floats:
        """After `factor`, in the precision of the panels."""
        if B.ndim == 1 or B.shape[1] <= _SIDES_A_TASK:
            return self._solve(B)
        size = max(_SIDES_A_TASK, -(-B.shape[1] // self.team.size))
        sides = [B[:, part] for part in slices(B.shape[1], size)]
        return np.hstack(self.team.map(self._solve, sides))

    def _solve(self, B: Floats) -> Floats:
        sizes = np.abs(B).max(axis=0) + np.finfo(float).tiny
        X = (B / sizes).astype(self.panels[0].dtype)
        steps = [
            (part, panel[:, : part.start], panel[:, part])
            for part, panel in zip(self.parts, self.panels, strict=True)
        ]
        for part, left, L in steps:
            checkpoint()
            X[part] -= left @ X[: part.start]
            X[part] = solve_triangular(L, X[part], lower=True, check_finite=False)
        for part, left, L in steps[::-1]:
            checkpoint()
            X[part] = solve_triangular(L.T, X[part], check_finite=False)
            X[: part.start] -= left.T @ X[part]
        return X * sizes
