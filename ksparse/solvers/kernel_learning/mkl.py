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
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Indices, Mask
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..linalg.definite import Cholesky
from .mixture import Mixture

_FIRST_KERNELS = 10
_SAMPLED_ROWS = 400
_MOST_FAILURES = 12


@dataclass(frozen=True)
class InnerSolution:
    """One machine's solution at some weights."""

    support: Indices
    beta: Floats
    free: Mask  # Of the support.
    intercept: float


@dataclass(frozen=True)
class Inner:
    """Every machine's. J may be smoothed, and `value` is then the smoothed one."""

    machines: list[InnerSolution]
    value: float
    doubt: float  # J is between `value` and this much more.
    dual: float
    gap: float

    @property
    def blur(self) -> float:
        return self.doubt + 1e-13 * abs(self.value)


class Machines(Protocol):
    """The inner problem, at the mixture's current weights."""

    def guess(self) -> list[InnerSolution]:
        """Coefficients that point the right way, for ranking the kernels."""

    def solve(self) -> Inner: ...

    def tighten(self) -> bool:
        """Solve more accurately from now on, if that is possible."""

    def recentre(self, last: Inner) -> bool:
        """Move the smoothing to this solution, if there is any."""

    def factor(self, machine: InnerSolution) -> Cholesky:
        """Of K_FF."""


class IndefiniteError(ValueError):
    """`args[0]` is the position of a kernel with beta' K beta < 0."""


@dataclass(frozen=True)
class MklSolution:
    weights: Floats
    inner: Inner
    objective: float
    gap: float
    n_steps: int
    outcome: str  # "converged", or what ran out: "steps", "time" or "rounding".


def _norm(x: Floats, p: float) -> float:
    largest = float(x.max())
    return largest * float(np.linalg.norm(x / (largest or 1), p))


def _conjugate(p: float) -> float:
    return np.inf if p == 1 else 1 + 1 / (p - 1)


def _forms(
    mixture: Mixture, machines: Sequence[InnerSolution], chosen: Indices
) -> tuple[Floats, list[Floats]]:
    """q for the chosen kernels, and each machine's V."""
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
    """The z >= 0 with a . z = a . x = 1 that minimises g . (z - x) + |z - x|_H^2 / 2.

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
class _Model:
    """J near eta, on the sphere |eta|_p = 1, for some of the kernels."""

    eta: Floats
    q: Floats
    H: Floats
    p: float

    def step(self, damping: float) -> tuple[Floats, float]:
        """New weights, and the fall in J that they should bring."""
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
        """The sphere's curvature, along the chord to the best weights for this q.

        The tangent's would be infinite at 0 if p < 2, and a weight could never leave.
        """
        p, q = self.p, self.q
        if p == 1:
            return np.zeros(len(q))
        here = np.maximum(self.eta, 1e-12)
        there = (q / _norm(q, _conjugate(p))) ** (1 / (p - 1))
        there = np.where(np.abs(there - here) > 1e-6 * here, there, here * (1 - 1e-6))
        return (there ** (p - 1) - here ** (p - 1)) / (there - here)


def first_weights(mixture: Mixture, machines: Machines, p: float) -> Floats:
    """Uniform; if they are to be sparse, on the kernels best aligned with the target."""
    weights = np.ones(len(mixture))
    if p == 1 and len(mixture) > _FIRST_KERNELS:
        samples = []
        for machine in machines.guess():
            some = np.arange(
                0, len(machine.beta), 1 + len(machine.beta) // _SAMPLED_ROWS
            )
            beta = machine.beta[some] - machine.beta[some].mean()
            samples.append(
                InnerSolution(machine.support[some], beta, machine.free[some], 0)
            )
        q = _forms(mixture, samples, np.arange(len(mixture)))[0]
        weights[np.argsort(-q, kind="stable")[_FIRST_KERNELS:]] = 0
    return weights


class _MklSolver:
    def __init__(self, mixture: Mixture, machines: Machines, p: float) -> None:
        self.mixture, self.machines, self.p = mixture, machines, p
        self.damping = 1e-2

    def weights_gap(self, eta: Floats, q: Floats) -> float:
        return max(0.0, _norm(q, _conjugate(self.p)) - float(eta @ q)) / 2

    def hessian(self, inner: Inner, Vs: list[Floats]) -> Floats:
        H = np.zeros((len(Vs[0]),) * 2)
        for machine, V in zip(inner.machines, Vs, strict=True):
            if V.shape[1] > 1:
                L = self.machines.factor(machine).lower
                sides = np.c_[np.ones(V.shape[1]), V.T]
                Z = solve_triangular(L, sides, lower=True, check_finite=False)
                one = Z[:, 0] / np.linalg.norm(Z[:, 0])
                Z = Z[:, 1:] - np.outer(one, one @ Z[:, 1:])
                H += Z.T @ Z
        return H

    def descend(
        self,
        eta: Floats,
        inner: Inner,
        active: Indices,
        model: _Model,
        deadline: Deadline,
    ) -> tuple[Floats, Inner] | None:
        """A Levenberg-Marquardt step; damping, unlike a line search, keeps exact zeros."""
        for _ in range(_MOST_FAILURES):
            new = np.zeros(len(eta))
            new[active], promised = model.step(self.damping)
            self.mixture.mix(new)
            trial = self.machines.solve()
            fall = inner.value - trial.value
            # Below the error in J, the model is the better judge.
            if fall + inner.blur >= 0.05 * promised:
                if fall + inner.blur > 0.5 * promised:
                    self.damping = max(self.damping / 8, 1e-9)
                return new, trial
            self.damping = max(8 * self.damping, 1e-3)
            if deadline.passed:
                break
        self.mixture.mix(eta)
        self.damping = 1e-2
        return None


def solve_mkl(
    mixture: Mixture,
    machines: Machines,
    p: float,
    start: Floats,
    tol: float,
    max_steps: int,
    deadline: Deadline,
    progress: Progress,
) -> MklSolution:
    """From the weights `start`, until the gap is `tol` times the objective."""
    solver, everyone = _MklSolver(mixture, machines, p), np.arange(len(mixture))
    eta = start / _norm(start, p)
    mixture.mix(eta)
    inner = machines.solve()
    active, due = np.flatnonzero(eta) if p == 1 else everyone, np.inf
    n_steps, stuck, least = 0, False, np.inf
    while True:
        q, Vs = _forms(mixture, inner.machines, active)
        objective, outer = inner.dual + inner.gap, solver.weights_gap(eta[active], q)
        ended = "time" if deadline.passed else "steps" if n_steps >= max_steps else ""
        ended = ended or "rounding" * stuck
        # The other kernels are looked at once the active ones have little left to give.
        if outer + inner.gap <= max(due, tol * objective) or ended:
            rest = np.setdiff1d(everyone, active)
            if len(rest):
                more, more_Vs = _forms(mixture, inner.machines, rest)
                q, active = np.r_[q, more], np.r_[active, rest]
                Vs = [np.r_[V, W] for V, W in zip(Vs, more_Vs, strict=True)]
                outer = solver.weights_gap(eta[active], q)
            gap = outer + inner.gap
            progress.advance(0, f"{np.count_nonzero(eta)} kernels, gap {gap:.2g}")
            if gap <= tol * objective or ended:
                outcome = "converged" if gap <= tol * objective else ended
                return MklSolution(eta, inner, objective, gap, n_steps, outcome)
            due = gap / 10
            if p == 1:
                n_used = int(np.count_nonzero(eta))
                order = np.argsort(-np.where(eta[active] > 0, np.inf, q), kind="stable")
                kept = order[: n_used + max(_FIRST_KERNELS, n_used)]
                active, q, Vs = active[kept], q[kept], [V[kept] for V in Vs]
        n_steps += 1
        progress.advance()
        if outer > inner.gap:
            model = _Model(eta[active], q, solver.hessian(inner, Vs), p)
            moved = solver.descend(eta, inner, active, model, deadline)
            # Steps that J cannot resolve are welcome only while they close the gap.
            clear = moved is not None and inner.value - moved[1].value > 3 * inner.blur
            eta, inner = moved or (eta, inner)
            closing, least = outer < least / 2, outer if clear else min(least, outer)
            if moved and (clear or closing):
                continue
            stuck = not machines.tighten()
        elif inner.doubt > inner.gap / 10:
            stuck = not machines.tighten()
            machines.recentre(inner)
        else:
            stuck = not machines.recentre(inner)
        inner, least = machines.solve(), np.inf
