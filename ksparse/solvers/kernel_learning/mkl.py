"""Multiple kernel learning, by damped Newton steps on an active set of kernel weights.

    minimise  J(eta) = max over beta of  target . beta - beta' K(eta) beta / 2
    subject to  eta >= 0 and |eta|_p = 1,  where K(eta) = sum of eta_j K_j.

The inner problem is the dual of some kernel machines. With q_j = beta' K_j beta, the
gradient of J is -q / 2. The duality gap is the machines' own, plus (|q|_p* - eta . q) / 2,
where p* is the conjugate exponent. Differentiating the conditions on the free variables
F gives the Hessian V' inv(K_FF) V, with V_j = (K_j beta)_F, for moves that sum to 0.

Chapelle and Rakotomamonjy (2008), Second order optimization of kernel parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..._core.aliases import Floats, Indices, Mask
from ..._core.deadline import abandoned_at
from ..._core.threads import checkpoint, slices
from ..linalg.definite import Cholesky
from ..stopping import Limits, Outcome, Stop
from .mixture import Mixture

_FIRST_KERNELS = 10
"""Kernels that a sparse fit starts with, and the fewest that it adds at a time. More
save looks at all the kernels, and make each step dearer."""

_SAMPLED_ROWS = 400
"""Samples on which the first kernels are ranked. A poor ranking only costs steps."""

_MOST_FAILURES = 12
"""Refused trials in a step. Each damps 8 times more, so the last one hardly moves."""

_FIRST_DAMPING = 1e-2
"""The share of the Hessian's diagonal that is added to it, before any trial is judged."""

_LONGEST_SOLVE = 10**10
"""Operations in one triangular solve, which neither Ctrl-C nor the deadline can stop."""


@dataclass(frozen=True)
class InnerSolution:
    """One machine's solution at some weights."""

    support: Indices
    beta: Floats
    free: Mask  # Of the support.
    intercept: float


@dataclass(frozen=True)
class Inner:
    """The solutions of all the machines. If J is smoothed, so is `value`."""

    machines: list[InnerSolution]
    value: float
    doubt: float  # J is between `value` and this much more.
    dual: float
    gap: float

    @property
    def objective(self) -> float:
        return self.dual + self.gap

    @property
    def blur(self) -> float:
        return self.doubt + 1e-13 * abs(self.value)


class InnerProblem(Protocol):
    """The machines, at the mixture's current weights."""

    def guess(self) -> list[InnerSolution]:
        """Give coefficients that point the right way, for ranking the kernels."""

    def solve(self, stride: int = 1) -> Inner:
        """Solve with one in `stride` of the variables. The gap covers them all."""

    def tighten(self) -> bool:
        """Solve more accurately from now on, if that is possible."""

    def recentre(self, last: Inner) -> bool:
        """Move the smoothing to this solution, if there is any."""

    def factor(self, machine: InnerSolution) -> Cholesky:
        """Factor K_FF."""


class IndefiniteError(ValueError):
    """`args[0]` is the position of a kernel with beta' K beta < 0."""


def _norm(x: Floats, p: float) -> float:
    largest = float(x.max())
    return largest * float(np.linalg.norm(x / (largest or 1), p))


def _conjugate(p: float) -> float:
    return np.inf if p == 1 else 1 + 1 / (p - 1)


def _forms(
    mixture: Mixture, machines: Sequence[InnerSolution], chosen: Indices
) -> tuple[Floats, list[Floats]]:
    """Compute q for the chosen kernels, and each machine's V."""
    q, size, Vs = np.zeros(len(chosen)), 0.0, []
    for machine in machines:
        products = mixture.products(chosen, machine.support, machine.beta)
        q += products @ machine.beta
        size += np.abs(machine.beta).sum() ** 2
        Vs.append(products[:, machine.free])
    if not np.isfinite(q).all():
        raise ValueError("a kernel overflows on X: scale X and y, or lower C")
    for j, form in zip(chosen[q < 0], q[q < 0], strict=True):
        if form < -1e-6 * size * mixture.scales[j] * mixture.grams[j].diagonal.max():
            raise IndefiniteError(int(j))
    return np.maximum(q, 0), Vs


def _on_simplex(H: Floats, g: Floats, a: Floats, x: Floats) -> Floats:
    """Find the z >= 0 with a . z = a . x = 1 that minimises g . (z - x) + |z - x|_H^2 / 2.

    On that plane the objective is |M z|^2 / 2 plus a constant, and the nearest point
    of a polytope to 0 is a non-negative least-squares solution, rescaled.
    """
    from scipy.optimize import nnls  # Slow to import.

    unit = 1 / np.sqrt(H.diagonal())
    L = Cholesky(H * np.outer(unit, unit), forgiving=True).lower
    centre = L.T @ (x / unit) - solve_triangular(L, g * unit, lower=True)
    M = L.T - np.outer(centre, a * unit)
    M /= np.linalg.norm(M @ (x / unit)) or 1
    system, goal = np.vstack([M, a * unit]), np.r_[np.zeros(len(x)), 1]
    z = unit * nnls(system, goal, maxiter=30 * len(x))[0]
    return z / (a @ z)


@dataclass(frozen=True)
class _WeightsModel:
    """J near eta, on the sphere |eta|_p = 1, for some of the kernels."""

    eta: Floats
    q: Floats
    H: Floats
    p: float

    def step(self, damping: float) -> tuple[Floats, float]:
        """Return new weights, and the fall in J that they should bring."""
        eta, p = self.eta, self.p
        level = float(eta @ self.q) / 2 or float(self.q.max())
        normal = eta ** (p - 1)
        g, H = level * normal - self.q / 2, self.H + np.diag(level * self._bend())
        # The last term spares the QP's precision where a weight can only go to 0.
        extra = np.diag(damping * (level + H.diagonal()) + np.maximum(g, 0) / 100)
        new = _on_simplex(H + extra, g, normal, eta)
        move = new - eta
        return new / _norm(new, p), -float(move @ (g + H @ move / 2))

    def _bend(self) -> Floats:
        """Measure the sphere's curvature, along the chord to the best weights for this q.

        The tangent's would be infinite at 0 if p < 2, and a weight could never leave.
        """
        p, q = self.p, self.q
        if p == 1:
            return np.zeros(len(q))
        here = np.maximum(self.eta, 1e-12)
        there = (q / _norm(q, _conjugate(p))) ** (1 / (p - 1))
        there = np.where(np.abs(there - here) > 1e-6 * here, there, here * (1 - 1e-6))
        return (there ** (p - 1) - here ** (p - 1)) / (there - here)


class MklSolver:
    """Learns the weights `eta`, and leaves the machines at them in `inner`.

    `limits.tol` bounds the gap relative to the objective. A step is a change in the
    weights, or in the accuracy of the machines.
    """

    def __init__(
        self, mixture: Mixture, machines: InnerProblem, p: float, limits: Limits
    ) -> None:
        self.mixture, self.machines, self.p, self.limits = mixture, machines, p, limits
        self.eta: Floats = np.ones(len(mixture.grams))
        self.inner = Inner([], 0, 0, 0, 0)
        self._n_steps, self._damping = 0, _FIRST_DAMPING
        self._floor = 0.0  # The optimum is known to be no lower.

    def solve(self, start: Floats | None) -> Outcome:
        """Solve from those weights, if any. The deadline abandons the step under way."""
        self.eta = self.eta if start is None else start
        with abandoned_at(self.limits.deadline):
            checkpoint()
            if start is None and self.p == 1 and len(self.eta) > _FIRST_KERNELS:
                self._keep_best_aligned()
            self.eta = self.eta / _norm(self.eta, self.p)
            self.mixture.mix(self.eta)
            self.inner = self.machines.solve()
            return self._iterate()
        if not self.inner.machines:
            self.eta = self.eta / _norm(self.eta, self.p)
            self.inner = self.machines.solve(self.mixture.mix_roughly(self.eta))
        objective = self.inner.objective
        gap = max(0.0, objective - self._floor)
        return Outcome(Stop.TIME, self._n_steps, gap, self.limits.tol * objective)

    def _keep_best_aligned(self) -> None:
        """Zero the weights of all but the kernels that best match the target."""
        samples = []
        for machine in self.machines.guess():
            some = slice(None, None, 1 + len(machine.beta) // _SAMPLED_ROWS)
            rows, beta = machine.support[some], machine.beta[some]
            samples.append(
                InnerSolution(rows, beta - beta.mean(), machine.free[some], 0)
            )
        q = _forms(self.mixture, samples, np.arange(len(self.eta)))[0]
        self.eta[np.argsort(-q, kind="stable")[_FIRST_KERNELS:]] = 0

    def _weights_gap(self, active: Indices, q: Floats) -> float:
        return max(0.0, _norm(q, _conjugate(self.p)) - float(self.eta[active] @ q)) / 2

    def _hessian(self, Vs: list[Floats]) -> Floats:
        H = np.zeros((len(Vs[0]),) * 2)
        for machine, V in zip(self.inner.machines, Vs, strict=True):
            if V.shape[1] > 1:
                L = self.machines.factor(machine).lower
                Z = np.asfortranarray(np.c_[np.ones(len(L)), V.T])
                for part in slices(1 + len(V), 1 + _LONGEST_SOLVE // L.size):
                    checkpoint()
                    Z[:, part] = lapack.dtrtrs(L.T, Z[:, part], trans=1)[0]
                one = Z[:, 0] / np.linalg.norm(Z[:, 0])
                Z = Z[:, 1:] - np.outer(one, one @ Z[:, 1:])
                H += Z.T @ Z
        return H

    def _descend(self, active: Indices, q: Floats, Vs: list[Floats]) -> bool:
        """Try a Levenberg-Marquardt step. Unlike a line search, it keeps exact zeros."""
        model = _WeightsModel(self.eta[active], q, self._hessian(Vs), self.p)
        for _ in range(_MOST_FAILURES):
            new = np.zeros(len(self.eta))
            new[active], promised = model.step(self._damping)
            self.mixture.mix(new)
            trial = self.machines.solve()
            # Below the error in J, the model is the better judge.
            fall = self.inner.value - trial.value + self.inner.blur
            if fall >= 0.05 * promised:
                if fall > 0.5 * promised:
                    self._damping = max(self._damping / 8, 1e-9)
                self.eta, self.inner = new, trial
                return True
            self._damping = max(8 * self._damping, 1e-3)
        self.mixture.mix(self.eta)
        self._damping = _FIRST_DAMPING
        return False

    def _iterate(self) -> Outcome:
        mixture, machines, limits = self.mixture, self.machines, self.limits
        everyone = np.arange(len(mixture.grams))
        active = np.flatnonzero(self.eta) if self.p == 1 else everyone
        due, least, stuck = np.inf, np.inf, False
        while True:
            inner, goal = self.inner, limits.tol * self.inner.objective
            q, Vs = _forms(mixture, inner.machines, active)
            outer = self._weights_gap(active, q)
            ended = stuck or self._n_steps >= limits.max_steps
            # The other kernels are looked at once the active ones have little left to give.
            if outer + inner.gap <= max(due, goal) or ended:
                rest = np.setdiff1d(everyone, active)
                if len(rest):
                    more, more_Vs = _forms(mixture, inner.machines, rest)
                    q, active = np.r_[q, more], np.r_[active, rest]
                    Vs = [np.r_[V, W] for V, W in zip(Vs, more_Vs, strict=True)]
                    outer = self._weights_gap(active, q)
                gap, n_used = outer + inner.gap, int(np.count_nonzero(self.eta))
                self._floor, due = max(self._floor, inner.objective - gap), gap / 10
                limits.progress.advance(0, f"{n_used} kernels, gap {gap:.2g}")
                if outcome := limits.verdict(self._n_steps, gap, goal, stuck=stuck):
                    return outcome
                if self.p == 1:
                    promise = np.where(self.eta[active] > 0, np.inf, q)
                    order = np.argsort(-promise, kind="stable")
                    kept = order[: n_used + max(_FIRST_KERNELS, n_used)]
                    active, q, Vs = active[kept], q[kept], [V[kept] for V in Vs]
            self._n_steps += 1
            limits.progress.advance()
            if outer > inner.gap:
                moved = self._descend(active, q, Vs)
                # Steps that J cannot resolve are welcome only while they close the gap.
                clear = inner.value - self.inner.value > 3 * inner.blur
                if moved and (clear or outer < least / 2):
                    least = outer
                    continue
                stuck = not machines.tighten()
            elif inner.doubt > inner.gap / 10:
                stuck = not machines.tighten()
                machines.recentre(inner)
            else:
                stuck = not machines.recentre(inner)
            self.inner, least = machines.solve(), np.inf
