"""Codes for groups of signals, in which a group's signals use the same atoms.

Signals and atoms are rows. Group g is the signals from `starts[g]` to `starts[g + 1]`.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf
from scipy.optimize import brentq

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.columns import compressed
from ..._core.threads import checkpoint, map_tasks, slices
from ..linalg.least_squares import ROUNDING
from ..stopping import Limits, Outcome, worst
from .coding import CORRELATIONS_A_TASK, LARGEST_GRAM, check_energies, gram_of
from .compiled import _lasso, _pursuit
from .group_problem import starts_of

# A group with more signals than this many times their length, and some more for the calls,
# chooses its atoms through as many stand-ins as that length.
_LARGE_RATIO, _LARGE_MARGIN = 2, 100
# In the search for the level that leaves a given residual: the fall between two trials, the
# lowest one as a share of the first, and the share of `tol` that each trial's gap gets.
_FALL, _LOWEST_LEVEL, _INNER_SHARE = 0.25, 1e-9, 0.01


@dataclass(frozen=True)
class _GroupedSignals:
    X: Floats
    starts: Indices
    atoms: Floats  # One a column.
    G: Floats | None

    def parts(self, n_rows: int, n_threads: int) -> list[slice]:
        """Runs of groups, if that many rows are to be correlated with the atoms."""
        n_groups, entries = len(self.starts) - 1, n_rows * self.atoms.shape[1]
        n_parts = max(n_threads, entries // CORRELATIONS_A_TASK)
        return slices(n_groups, max(1, -(-n_groups // n_parts)))

    def take(self, part: slice) -> tuple[Floats, Indices, Floats]:
        """Some groups' signals, their starts and their energies."""
        starts = self.starts[part.start : part.stop + 1]
        X = np.ascontiguousarray(self.X[starts[0] : starts[-1]])
        energies, starts = np.einsum("ij,ij->i", X, X), starts - starts[0]
        check_energies(X, energies)
        return X, starts, np.add.reduceat(energies, starts[:-1])


def _is_large(sizes: Indices, length: int) -> Mask:
    return sizes > _LARGE_RATIO * length + _LARGE_MARGIN


def _stand_ins(X: Floats, starts: Indices) -> tuple[Floats, Indices]:
    """The signals and their starts, with each large group replaced by a root of its X'X."""
    sizes, pieces, done = np.diff(starts), [], 0
    for g in np.flatnonzero(_is_large(sizes, X.shape[1])):
        group = X[starts[g] : starts[g + 1]]
        root, order, rank, _ = dpstrf(group.T @ group)
        sizes[g] = max(1, rank)
        pieces += [X[done : starts[g]], np.triu(root[: sizes[g]])[:, order.argsort()]]
        done = starts[g + 1]
    return np.vstack([*pieces, X[done:]]) if pieces else X, starts_of(sizes)


def _select_part(job: tuple[_GroupedSignals, int, float], part: slice) -> Matrix:
    signals, max_size, max_rss = job
    (X, starts, energies), atoms, G = signals.take(part), signals.atoms, signals.G
    D = np.ascontiguousarray(atoms.T)

    def select(
        gram: _pursuit.GramMatrix, rows: Floats, firsts: Indices
    ) -> tuple[Matrix, int]:
        solver = _pursuit.Simultaneous(gram, *D.shape)
        solver.max_size = max_size
        groups = X, starts, rows @ atoms, firsts, energies
        found = solver.encode_groups(*groups, D, max_rss, checkpoint)
        return compressed("csr", *found[:3], (len(X), len(D))), solver.n_doubts

    gram = _pursuit.GramOfAtoms(atoms) if G is None else _pursuit.GramMatrix(G)
    codes, n_doubts = select(gram, *_stand_ins(X, starts))
    if not n_doubts:
        return codes
    exact = _pursuit.ExactAtoms(atoms, np.linalg.norm(D, axis=1), False)
    return select(exact, X, starts)[0]


def select_together(
    X: Floats, D: Floats, starts: Indices, max_size: int, max_rss: float, n_threads: int
) -> Matrix:
    """CSR codes by forward selection, to `max_size` atoms or a mean |residual|^2 of `max_rss`."""
    atoms = np.ascontiguousarray(D.T)
    repays = len(D) <= min(LARGEST_GRAM, len(starts) * max_size)
    signals = _GroupedSignals(X, starts, atoms, gram_of(atoms) if repays else None)
    job, sizes = (signals, max_size, max_rss), np.diff(starts)
    n_rows = np.where(_is_large(sizes, len(atoms)), len(atoms), sizes).sum()
    parts = map_tasks(_select_part, job, signals.parts(n_rows, n_threads), n_threads)
    return sp.vstack(parts, "csr")


class _SharedLasso:
    """One group's |X - W D|^2 / 2 + level * the sum of the norms of W's columns."""

    def __init__(self, G: Floats, C: Floats, energy: float, W: Floats) -> None:
        self.G, self.C, self.energy, self.W = G, C, energy, W
        ones, singles = np.ones(len(G)), np.arange(len(G) + 1)
        self.descent = _lasso.BlockDescent(
            G, C, singles, G.diagonal().copy(), ones, ones, yy=energy
        )

    def measure(self, level: float) -> tuple[float, float, float]:
        """The squared residual, the objective and the duality gap."""
        W, pulls = self.W, self.C - self.W @ self.G
        aligned = float(np.vdot(W, pulls))
        rss = max(0.0, self.energy - float(np.vdot(W, self.C)) - aligned)
        cost = level * float(np.linalg.norm(W, axis=0).sum())
        strongest = float(np.linalg.norm(pulls, axis=0).max())
        scale = level / strongest if strongest > level else 1.0
        return rss, rss / 2 + cost, (1 - scale) ** 2 * rss / 2 + cost - scale * aligned

    def solve(self, level: float, limits: Limits) -> Outcome:
        n_epochs = 0
        while True:
            _, objective, gap = self.measure(level)
            goal = max(limits.tol * objective, ROUNDING * self.energy)
            if end := limits.verdict(n_epochs, gap, goal):
                return end
            left = limits.max_steps - n_epochs
            n_epochs += self.descent.solve(
                self.W, level, goal, limits.tol, left, np.inf, checkpoint
            )

    def solve_to(self, rss: float, limits: Limits) -> Outcome:
        """At the level that leaves this squared residual, or else near level 0."""
        inner, outcome = Limits(_INNER_SHARE * limits.tol, limits.max_steps), Outcome()

        def excess(level: float) -> float:
            nonlocal outcome
            outcome = self.solve(level, inner)
            return self.measure(level)[0] - rss

        high = first = float(np.linalg.norm(self.C, axis=0).max())
        if rss >= self.energy or not first:
            self.W[:] = 0
            return outcome
        while (below := excess(_FALL * high)) > 0:
            if (high := _FALL * high) < _LOWEST_LEVEL * first:
                return outcome
        # Solved again, an end could change its sign within the tolerance.
        known = {high: self.energy - rss, _FALL * high: below}
        precision = max(inner.tol, ROUNDING)
        level = brentq(
            lambda at: known.get(at) or excess(at),
            *known,
            xtol=precision * high,
            disp=False,
        )
        excess(level)
        return outcome


def _shrink_part(
    job: tuple[_GroupedSignals, Floats, Floats, bool, Limits], part: slice
) -> tuple[Floats, Outcome]:
    signals, start, bounds, by_residual, limits = job
    assert signals.G is not None
    X, starts, energies = signals.take(part)
    C = X @ signals.atoms
    W, outcomes = start[signals.starts[part.start] :][: len(C)].copy("C"), []
    for g, bound in enumerate(bounds[part].tolist()):
        own = slice(starts[g], starts[g + 1])
        lasso = _SharedLasso(signals.G, C[own], energies[g], W[own])
        outcomes.append((lasso.solve_to if by_residual else lasso.solve)(bound, limits))
    return W, worst(outcomes)


def shrink_together(
    X: Floats,
    D: Floats,
    starts: Indices,
    start: Floats,
    bounds: Floats,
    by_residual: bool,
    limits: Limits,
    n_threads: int,
) -> tuple[Floats, Outcome]:
    """Dense codes under the sum, over the atoms, of their norms within each group.

    A group's bound is its level or, `by_residual`, its largest squared residual. `tol` bounds
    its gap relative to its objective, and a step is an epoch.
    """
    atoms = np.ascontiguousarray(D.T)
    signals = _GroupedSignals(X, starts, atoms, gram_of(atoms))
    job = signals, start, bounds, by_residual, limits
    results = map_tasks(_shrink_part, job, signals.parts(len(X), n_threads), n_threads)
    codes, outcomes = zip(*results, strict=True)
    return np.vstack(codes), worst(outcomes)
