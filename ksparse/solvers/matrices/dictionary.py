"""Learn a dictionary from sparse codes, on all the signals or a batch at a time.

Mairal, Bach, Ponce and Sapiro (2010), J. Mach. Learn. Res. 11.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.deadline import OutOfTime, cut_off_at
from ..._core.threads import Team, slices
from ...penalties import Penalty
from ...penalties.decomposition import product
from ..sparse.coding import Coder, dense_signals, encode
from ..sparse.working_set import Weighting
from ..stopping import Limits, Outcome, Stop
from .entries import Entries
from .factor_rules import Ball
from .factorization import Factorization, Statistics
from .proximal_coding import ProximalCoder
from .table import unit_rows

_ENTRIES_AT_ONCE = 1 << 21  # Of the signals or of their codes: 16 MB an array.
_UNUSED = 1e-6  # An atom's share of the codes' energy, relative to the mean share.
_SIGNALS_AN_ATOM = 20  # An atom is not given up before it has had this many chances.
# The warm-up takes at most this many batches of that many signals: few beside a fit.
_WARM_UP_STEPS, _WARM_UP_BATCH = 50, 512
_WARM_UP_ALPHA = 0.15  # Of a signal's norm. More gives sparser codes, and sooner.

Start: TypeAlias = tuple[Floats, Statistics, int]
"""The atoms, the sums of past codes, and the number of updates so far."""


@dataclass(frozen=True)
class CodeProblem:
    """What a signal's code minimises. `penalty` is "l1", "l0" or an object."""

    penalty: str | Penalty
    alpha: float = 0.0
    ridge: float = 0.0
    positive: bool = False
    max_norm: float = np.inf
    max_residual: float = 0.0
    max_steps: int = 10_000
    tol: float = 1e-3  # For a penalty object.

    @property
    def is_monotone(self) -> bool:
        """Whether new codes and new atoms both lower one objective."""
        convex = self.penalty == "l1" or (
            isinstance(self.penalty, Penalty) and self.penalty.convex
        )
        return convex and not self.max_residual

    def solve(
        self, X: Matrix, D: Floats, mask: Mask | None, n_threads: int
    ) -> tuple[Matrix, float, int]:
        """CSR codes, the sum of their penalties, and how many ran out of steps."""
        if isinstance(self.penalty, Penalty):
            terms = (
                self.alpha,
                self.ridge,
                self.positive,
                Limits(self.tol, self.max_steps),
            )
            return ProximalCoder(self.penalty, *terms).encode(X, D, mask, n_threads)
        by_l1, most = self.penalty == "l1", len(D) + 1.0
        if by_l1:
            method, norm, size = "lasso", self.max_norm, most
        else:
            method, norm, size = "forward", np.inf, min(self.max_norm, most)
        limits = np.tile([self.alpha, norm, self.max_residual, size], (X.shape[0], 1))
        weighting = Weighting(np.ones(len(D)), self.positive)
        coder = Coder(method, weighting, self.ridge, self.max_steps)
        codes, n_short, _ = encode(X, D, mask, limits, coder, n_threads)
        return codes, float(np.abs(codes.data).sum() if by_l1 else codes.nnz), n_short


def first_atoms(
    X: Matrix, mask: Mask | None, k: int, ball: Ball, rng: np.random.Generator
) -> Floats:
    """Distinct signals, and random directions where those run out."""
    rows = rng.choice(X.shape[0], min(X.shape[0], 2 * k), replace=False)
    signals = dense_signals(X[rows], None if mask is None else mask[rows])
    signals = unit_rows(np.maximum(signals, 0) if ball.positive else signals)
    marks = np.abs(signals @ rng.normal(size=X.shape[1])).round(10)
    distinct = np.sort(np.unique(marks, return_index=True)[1])
    signals = signals[distinct[marks[distinct] > 0][:k]]
    noise: Floats = rng.normal(size=(k - len(signals), X.shape[1]))
    noise = unit_rows(np.abs(noise) if ball.positive else noise)
    return ball.projected(np.vstack([signals, noise]))


def batches(n: int, size: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Yield batches of rows for ever, in a new order on each pass."""
    while True:
        yield from np.array_split(rng.permutation(n), -(-n // size))


@dataclass(frozen=True)
class Learner:
    """Codes signals, and moves the atoms within `ball`. Coding keeps to the deadline."""

    problem: CodeProblem
    ball: Ball
    replace_atoms: bool
    team: Team
    limits: Limits

    def _observe(
        self, X: Matrix, mask: Mask | None, D: Floats
    ) -> tuple[Statistics, Floats]:
        """The statistics, and the largest residuals in the first block, largest first.

        A missing entry counts as its reconstruction, which bounds the loss from above.
        """
        problem, (k, p) = self.problem, D.shape
        A, descent, value = np.zeros((k, k)), np.zeros((k, p)), 0.0
        parts = slices(X.shape[0], max(256, _ENTRIES_AT_ONCE // max(k, p)))
        for part in reversed(parts):  # So that it ends on a whole block.
            seen = None if mask is None else mask[part]
            signals = dense_signals(X[part], seen)
            with cut_off_at(self.limits.deadline):
                found, size, _ = problem.solve(signals, D, seen, self.team.size)
            codes = Entries.of(found, self.team)
            residuals = signals - codes.times(D)
            if seen is not None:
                residuals[~seen] = 0
            codes.accumulate(residuals, A, descent)
            errors = np.einsum("ij,ij->i", residuals, residuals)
            loss = (errors.sum() + problem.ridge * (codes.values @ codes.values)) / 2
            value += size if problem.max_residual else loss + problem.alpha * size
        worst = np.argsort(-errors, kind="stable")[:k]
        return Statistics(A, descent + product(A, D), float(value)), residuals[worst]

    def _revive(
        self, D: Floats, found: Statistics, residuals: Floats, share: float
    ) -> None:
        """Point unused atoms at what is explained worst, and forget their past."""
        use = found.A.diagonal()
        unused = np.flatnonzero(use <= share * use.mean())[: len(residuals)]
        if self.replace_atoms and len(unused):
            atoms = residuals[: len(unused)]
            atoms = unit_rows(np.maximum(atoms, 0) if self.ball.positive else atoms)
            unused, atoms = unused[atoms.any(axis=1)], atoms[atoms.any(axis=1)]
            found.B[:] -= found.A[:, unused] @ D[unused]
            found.A[unused] = found.A[:, unused] = found.B[unused] = 0
            D[unused] = self.ball.projected(atoms)

    def code_all(self, X: Matrix, mask: Mask | None, D: Floats) -> Statistics:
        found, residuals = self._observe(X, mask, D)
        self._revive(D, found, residuals, 0)
        return found

    def stream(
        self,
        X: Matrix,
        mask: Mask | None,
        row_sets: Iterable[Indices | slice],
        start: Start,
        forgetting: float,
        report: Callable[[Floats, list[float]], None],
    ) -> Factorization:
        """Update the atoms in place after each batch. The first is coded however late."""
        (D, sums, n_steps), history, stop = start, list[float](), Stop.CONVERGED
        learner = replace(self, limits=Limits())
        try:
            for step, rows in enumerate(row_sets, n_steps):
                batch, seen = X[rows], None if mask is None else mask[rows]
                sums = learner._learn_batch(batch, seen, (D, sums, step), forgetting)
                history.append(sums.value * X.shape[0] / batch.shape[0])
                self.limits.progress.advance(1, f"objective {history[-1]:.4g}")
                report(D, history)
                learner = self
        except OutOfTime:
            stop = Stop.TIME
        return Factorization(D, sums, history, Outcome(stop, len(history)))

    def _learn_batch(
        self, X: Matrix, mask: Mask | None, start: Start, forgetting: float
    ) -> Statistics:
        """Update the atoms in place, and return the sums that they minimise."""
        D, past, n_steps = start
        found, residuals = self._observe(X, mask, D)
        kept = (n_steps / (n_steps + 1)) ** forgetting
        found = replace(found, A=kept * past.A + found.A, B=kept * past.B + found.B)
        if (n_steps + 1) * X.shape[0] >= _SIGNALS_AN_ATOM * len(D):
            self._revive(D, found, residuals, _UNUSED)
        self.ball.descend(D, found.A, found.B, 1, self.team)
        return found

    def warm_up(
        self, X: Matrix, mask: Mask | None, D: Floats, rng: np.random.Generator
    ) -> None:
        """Move D, in place, by a few batches of l1 codes.

        Greedy codes settle in a poor local minimum unless they start near a good one.
        """
        sums, n = Statistics.zero(*D.shape), X.shape[0]
        with suppress(OutOfTime):
            for step, rows in enumerate(batches(n, _WARM_UP_BATCH, rng)):
                if step >= min(_WARM_UP_STEPS, n // 20):
                    return
                seen = None if mask is None else mask[rows]
                batch = dense_signals(X[rows], seen)
                alpha = _WARM_UP_ALPHA * np.sqrt(np.sum(batch**2) / len(rows))
                learner = replace(self, problem=CodeProblem("l1", alpha))
                sums = learner._learn_batch(batch, seen, (D, sums, step), forgetting=30)
