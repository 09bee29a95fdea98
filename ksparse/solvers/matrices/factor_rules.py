"""What the rows of a factor pay or obey, and their descent by `sweep.pxi`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import brentq

from ..._core.aliases import Floats
from ..._core.threads import Team, checkpoint, slices
from ...penalties import TotalVariation
from ...penalties.modified import Restricted
from .compiled import _factors
from .table import shares

Prox: TypeAlias = Callable[[Floats, float], Floats]


@dataclass(frozen=True)
class Rule:
    """Each row f of a factor pays l1 |f|_1 + l2 |f|^2 / 2."""

    l1: float = 0.0
    l2: float = 0.0
    positive: bool = False

    def cost(self, F: Floats) -> float:
        by_l1 = self.l1 * np.abs(F).sum() if self.l1 else 0
        return float(by_l1 + (self.l2 * np.vdot(F, F) / 2 if self.l2 else 0))

    def descend(
        self, F: Floats, A: Floats, B: Floats, n_sweeps: int, team: Team
    ) -> None:
        """Lower <F, A F> / 2 - <B, F> + cost(F), in place.

        If F already obeys the rule, it does so wherever this is cut off.
        """
        length, constrained = F.shape[1], isinstance(self, Ball)
        prox = self._prox(length)
        terms = n_sweeps, self.l1, self.l2, self.positive, constrained, prox, checkpoint
        if constrained or prox:  # These tie a row's entries together.
            parts = [slice(0, length)]
        else:
            parts = shares(length, F.size * len(F) * n_sweeps, team)
        team.map(lambda at: _factors.sweep(F, A, B, at.start, at.stop, *terms), parts)

    def _prox(self, length: int) -> Prox | None:
        """The update of one row, where the compiled sweep has none of its own."""
        return None


@dataclass(frozen=True)
class Ball(Rule):
    """Each row keeps l1 |f|_1 + l2 |f|^2 + variation sum_i |f_(i+1) - f_i| <= 1."""

    l2: float = 1.0
    variation: float = 0.0

    def cost(self, F: Floats) -> float:
        return 0.0

    def projected(self, F: Floats) -> Floats:
        F = np.array(F, float, order="C")
        for part in slices(len(F), 64):  # Without a loss, a sweep only projects.
            rows = F[part]
            self.descend(rows, np.zeros((len(rows),) * 2), rows, 1, Team(1))
        return F

    def _prox(self, length: int) -> Prox | None:
        if not self.variation:
            return None
        fused = TotalVariation().prepare((length,))

        def point(u: Floats, t: float) -> Floats:
            f, level = fused._rough_prox(u, t * self.variation, 0), t * self.l1
            f = f - np.minimum(f if self.positive else np.maximum(f, -level), level)
            return f / (1 + 2 * t * self.l2)

        def excess(t: float, u: Floats) -> float:
            f = point(u, t)
            steps = self.variation * np.abs(f[1:] - f[:-1]).sum()
            return float(self.l2 * (f @ f) + self.l1 * np.abs(f).sum() + steps - 1)

        def project(u: Floats, _: float) -> Floats:
            if excess(0, u) <= 0:
                return point(u, 0)
            # The multiplier is at most the cost of projecting on the origin instead.
            low, high, most = 0.0, 0.1, float(u @ u) / 2
            while high < most and excess(high, u) > 0:
                low, high = high, 8 * high
            t = brentq(excess, low, high, (u,), xtol=1e-300, rtol=1e-11, disp=False)
            return point(u, t)

        return project


@dataclass(frozen=True, kw_only=True)
class Penalized(Rule):
    """Each row f pays alpha * penalty(f)."""

    penalty: Restricted
    alpha: float

    def cost(self, F: Floats) -> float:
        return self.alpha * sum(map(self.penalty.value, F))

    def _prox(self, length: int) -> Prox:
        def prox(u: Floats, curvature: float) -> Floats:
            if curvature > 0:
                return self.penalty.prox(u, self.alpha / curvature)
            return np.zeros_like(u)

        return prox
