"""Centres, and coordinates in which the functions that they span have the plain norm.

With K = L L' among the centres, a row whose kernel to them is k has the features L^-1 k, and
the function with the weights w on those has the coefficients L'^-1 w on the centres.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Indices, Items
from ..._core.blocks import RowBlock
from ..._core.caching import cached_property
from ..._core.deadline import Deadline, abandoned_at
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import CompiledKernel, Gram, refuse_overflow
from ..linalg.compiled import _dense
from ..linalg.panels import HEIGHT
from ..stopping import Limits, Outcome, Stop

_DEPENDENT = 1e-9
"""Of k(x, x). A candidate this near the span of the others adds nothing of use, and would
make the coefficients huge."""

_FIRST_ROUND, _ROWS_A_TASK = 32, 192
# In float32 and float64. Products of less would be subnormal.
_NEGLIGIBLE = 1e-12, 1e-100


def _solve_rows(panels: list[Floats], K: Floats) -> None:
    """K L'^-1, in place."""
    K[np.abs(K) < _NEGLIGIBLE[K.itemsize == 8]] = 0
    for panel in panels:
        checkpoint()
        _dense.eliminate(K, panel)


@dataclass(frozen=True)
class Centres:
    kernel: CompiledKernel
    block: RowBlock
    panels: list[Floats]  # Runs of the rows of L, each up to its diagonal.
    outcome: Outcome

    def __len__(self) -> int:
        return len(self.block)

    def first_round(self) -> "Centres":
        """The few that are chosen however late it is."""
        block = self.block.taken(np.arange(len(self.panels[0])))
        return Centres(self.kernel, block, self.panels[:1], self.outcome)

    @cached_property
    def _single_panels(self) -> list[Floats]:
        tiny = _NEGLIGIBLE[0]
        return [
            np.where(np.abs(P) < tiny, 0, P).astype(np.float32) for P in self.panels
        ]

    @cached_property
    def parts(self) -> list[slice]:
        return [slice(P.shape[1] - len(P), P.shape[1]) for P in self.panels]

    def whitened(self, K: Floats) -> Floats:
        """L^-1 times each row of K, which is used up."""
        _solve_rows(self.panels if K.itemsize == 8 else self._single_panels, K)
        return K

    def features(self, X: Items, single: bool, team: Team) -> Floats:
        """Of some samples, after a column of ones."""
        gram, columns = Gram(self.kernel, X, self.block.X), np.arange(len(self))
        F = np.ones((gram.shape[0], 1 + len(self)), np.float32 if single else float)
        if single:
            self._single_panels  # noqa: B018  Made once, before the threads need them.

        def fill(part: slice) -> None:
            K = refuse_overflow(gram.block(np.r_[part], columns))
            F[part, 1:] = self.whitened(K.astype(F.dtype, copy=False))

        team.map(fill, slices(len(F), _ROWS_A_TASK))
        return F

    def coefficients(self, W: Floats) -> Floats:
        """L'^-1 times each row of W."""
        A = W.copy()
        for part, panel in zip(self.parts[::-1], self.panels[::-1], strict=True):
            corner = panel[:, part].T
            A[:, part] = solve_triangular(corner, A[:, part].T, check_finite=False).T
            A[:, : part.start] -= A[:, part] @ panel[:, : part.start]
        return A

    def weights(self, A: Floats) -> Floats:
        """The inverse of `coefficients`."""
        W = np.zeros(A.shape)
        for part, panel in zip(self.parts, self.panels, strict=True):
            W[:, : part.stop] += A[:, part] @ panel
        return W


def choose_centres(
    kernel: CompiledKernel, candidates: RowBlock, rank: int, team: Team, limits: Limits
) -> Centres:
    """The first `rank` of the candidates that do not depend on those before them.

    The first round is made however late it is.
    """
    gram, panels = Gram(kernel, candidates.X), list[Floats]()
    chosen, start, stop, deadline = np.arange(0), 0, Stop.CONVERGED, Deadline()

    def project(rows: Indices, part: slice) -> Floats:
        _solve_rows(panels, K := refuse_overflow(gram.block(rows[part], chosen)))
        return K

    while len(chosen) < rank and start < len(candidates):
        if deadline.passed:
            stop = Stop.TIME
            break
        size = min(HEIGHT if start else _FIRST_ROUND, _FIRST_ROUND + rank - len(chosen))
        rows = np.arange(start, min(start + size, len(candidates)))
        with abandoned_at(deadline):
            known = np.empty((len(rows), 0))
            if panels:
                parts = slices(len(rows), _ROWS_A_TASK)
                known = np.vstack(team.map(partial(project, rows), parts))
            S = refuse_overflow(gram.block(rows, rows))
            bars = _DEPENDENT * np.abs(S.diagonal())
            S -= known @ known.T
            taken, corner = _dense.choose_pivots(S, bars, rank - len(chosen), True)
            if len(taken):
                panels.append(np.ascontiguousarray(np.hstack([known[taken], corner])))
                chosen = np.r_[chosen, rows[taken]]
            start += len(rows)
        deadline = limits.deadline
        limits.progress.advance(0, f"{len(chosen)} centres")
    if not panels:  # The kernel is zero.
        chosen, panels = np.arange(1), [np.eye(1)]
    return Centres(kernel, candidates.taken(chosen), panels, Outcome(stop, len(chosen)))
