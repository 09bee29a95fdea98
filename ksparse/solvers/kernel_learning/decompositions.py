"""Kernels on one variable as levels of explicit features, for hierarchical learning.

Each decomposition has `fit(x, weights)`, whose result holds only arrays, and
`levels(state, x)`, which gives a block of features for each level, with a column for
each sample. x is standardised, and the weights sum to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ...kernels.base import Kernel
from ...kernels.compiled import _blocks
from ...kernels.gram import Gram
from ..linalg.incomplete_cholesky import plain_factor

State = dict[str, Any]

_PIVOTS_PER_COMPONENT = 8
"""More pivots give truer leading components, and cost more at each prediction."""


@dataclass(frozen=True)
class Decomposition:
    degree: int
    gamma: float
    has_envelope = False

    def fit(self, x: Floats, weights: Floats) -> State:
        return {}

    def levels(self, state: State, x: Floats) -> list[Floats]:
        raise NotImplementedError

    def envelope(self, x: Floats) -> Floats:
        """Return level 0, by which the other levels are divided."""
        return np.ones(len(x))


class Orthonormal(Decomposition):
    """Polynomials that are orthonormal on the sample, by Arnoldi's recurrence."""

    def fit(self, x: Floats, weights: Floats) -> State:
        Q, H = np.ones((self.degree + 1, len(x))), np.zeros((self.degree,) * 2)
        norms: list[float] = []
        for j in range(self.degree):
            v = x * Q[j]
            before = weights @ v**2
            for _ in range(2):
                overlap = Q[: j + 1] @ (weights * v)
                v -= overlap @ Q[: j + 1]
                H[j, : j + 1] += overlap
            if (after := weights @ v**2) <= 1e-12 * before:
                break  # The variable has only j + 1 values.
            norms.append(np.sqrt(after))
            Q[j + 1] = v / norms[-1]
        return {"overlaps": H, "norms": np.array(norms)}

    def levels(self, state: State, x: Floats) -> list[Floats]:
        Q = np.ones((len(state["norms"]) + 1, len(x)))
        for j, norm in enumerate(state["norms"]):
            Q[j + 1] = (x * Q[j] - state["overlaps"][j, : j + 1] @ Q[: j + 1]) / norm
        return list(Q[1:, None])


def _hermite(x: Floats, degree: int, decay: float) -> list[Floats]:
    """Compute sqrt((decay / 2)^j / j!) H_j(x), for j from 1."""
    h = [np.zeros_like(x), np.ones_like(x)]
    for j in range(degree):
        h.append((np.sqrt(2) * x * h[-1] - np.sqrt(j) * h[-2]) / np.sqrt(j + 1))
    return [decay ** (j / 2) * h[j + 1][None] for j in range(1, degree + 1)]


class Hermite(Decomposition):
    def levels(self, state: State, x: Floats) -> list[Floats]:
        return _hermite(x, self.degree, 0.5)


class GaussHermite(Decomposition):
    """Mercer's expansion of the Gaussian kernel, for a standard normal variable."""

    has_envelope = True

    def _constants(self) -> tuple[float, float]:
        c = np.sqrt(1 / 16 + self.gamma / 2)
        return c, self.gamma / (1 / 4 + self.gamma + c)

    def levels(self, state: State, x: Floats) -> list[Floats]:
        c, rho = self._constants()
        return _hermite(x * np.sqrt(2 * c), self.degree, rho)

    def envelope(self, x: Floats) -> Floats:
        c, rho = self._constants()
        return (1 - rho**2) ** 0.25 * np.exp(-rho * (1 / 4 + c) * x**2)


class _OnNumbers(Kernel):
    """A kernel on the entries of a vector, from a formula that broadcasts."""

    def __init__(self, formula: Callable[[Floats, Floats], Floats]) -> None:
        self.formula = formula

    def _source(self, a: Floats, b: Floats) -> Any:
        return _blocks.FunctionSource(lambda i, j: self.formula(a[i, None], b[j]))

    def _diagonal(self, a: Floats) -> Floats:
        return self.formula(a, a)


class _Components(Decomposition):
    """The leading principal components of a kernel."""

    whitened = False  # Whether they are centred, and of unit variance.

    def kernel(self, a: Floats, b: Floats) -> Floats:
        return np.exp(-self.gamma * (a - b) ** 2)

    def fit(self, x: Floats, weights: Floats) -> State:
        # Distinct values, so that neither order nor repetition changes the pivots.
        x, places = np.unique(x, return_inverse=True)
        weights = np.bincount(places, weights).astype(float)
        gram = Gram(_OnNumbers(self.kernel), x)
        factor = plain_factor(gram, _PIVOTS_PER_COMPONENT * self.degree, 0)
        L = factor.G.T
        mean = L @ weights if self.whitened else np.zeros(len(L))
        centred = (L - mean[:, None]) * np.sqrt(weights)
        U, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        rank = min(self.degree, np.count_nonzero(sizes > 3e-6 * np.abs(L).max()))
        directions = U[:, :rank].T / (sizes[:rank, None] if self.whitened else 1)
        return {
            "pivots": x[factor.pivots],
            "map": factor.coefficients(directions.T).T.copy(),
            "mean": directions @ mean,
        }

    def levels(self, state: State, x: Floats) -> list[Floats]:
        block = state["map"] @ self.kernel(state["pivots"][:, None], x)
        block -= state["mean"][:, None]
        if self.whitened:
            return list(block[:, None])
        return [block] if len(block) else []


class GaussianEigen(_Components):
    whitened = True


class AllSubsets(_Components):
    """One level, the Gaussian kernel."""


class Spline(_Components):
    """A linear level, then the cubic spline kernel."""

    def kernel(self, a: Floats, b: Floats) -> Floats:
        low, high = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
        return low**2 * (3 * high - low) * (a * b > 0)

    def levels(self, state: State, x: Floats) -> list[Floats]:
        return [x[None], *super().levels(state, x)]
