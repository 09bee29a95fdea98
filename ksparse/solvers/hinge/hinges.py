"""Each SVM as a list of hinges on its scores, which is all that `interior.py` needs.

    minimise |W|^2 / 2 + sum_i costs_i max(0, shortfalls_1i, ..., shortfalls_qi)^p

A shortfall is what is wanted less a margin, which is linear in the scores Z W. Arrays of
margins, and of their multipliers beta, have q rows and a column for each hinge.
"""

import math

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.sparse_arrays import csr
from ..._core.threads import checkpoint, slices
from ..linalg.rotation import dense
from ..stopping import Outcome
from .margins import MarginFit, normal_matrix

_ENTRIES_A_BLOCK = 1 << 19  # Of rows that are repeated for each class, or 4 MB.


def _in_series(stiffness: Floats) -> Floats:
    """The curvature of hinges with one margin each."""
    return 1 / (1 / stiffness[0] + 1 / stiffness[1])


class Hinges:
    """`stiffness` is how firmly each piece of a hinge holds, with the flat piece first."""

    costs: Floats
    squared = False
    wanted: Floats | float = 1.0  # An array has one for each hinge.
    outputs: tuple[int, ...] = ()  # The shape of one sample's scores.

    def margins(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def pulls(self, beta: Floats) -> Floats:
        """The transpose of `margins`. At the optimum, W is Z' times this."""
        raise NotImplementedError

    def blur(self, errors: Floats) -> Floats:
        """The most that such errors in the scores can move the margins."""
        raise NotImplementedError

    def diagonal(self, stiffness: Floats) -> Floats:
        """The curvature along each score, or a bound on it."""
        raise NotImplementedError

    def hessian(self, Z: Matrix, stiffness: Floats) -> Floats:
        """The curvature in the flattened W."""
        raise NotImplementedError

    def risk(self, margins: Floats) -> float:
        shortfalls = np.maximum(self.wanted - margins.min(axis=0), 0)
        return float(self.costs @ (shortfalls**2 if self.squared else shortfalls))

    @property
    def at_zero(self) -> float:
        return self.risk(np.zeros((1, len(self.costs))))

    def dual_value(self, beta: Floats, W: Floats) -> float:
        """A lower bound on the minimum, if beta is feasible and W is what it adds up to."""
        value = (beta * self.wanted).sum() - np.vdot(W, W) / 2
        if self.squared:
            value -= beta[0] @ (beta[0] / self.costs) / 4
        return float(value)


def stretched_fit(
    hinges: Hinges, W: Floats, scores: Floats, lower: float, outcome: Outcome
) -> MarginFit:
    """The fit of descent's weights, or of slightly longer ones if they are better.

    Descent leaves margins just short of 1. When classes separate, their losses can be
    most of the objective, and closing them costs next to nothing.
    """
    margins, penalty = hinges.margins(scores), float(np.vdot(W, W)) / 2
    objective, stretch = penalty + hinges.risk(margins), 1.0
    if not math.isfinite(objective):
        raise ValueError("the solver overflowed: scale X, or lower C")
    if outcome.converged:
        longer = 1 + outcome.error
        other = longer**2 * penalty + hinges.risk(longer * margins)
        objective, stretch = min((objective, stretch), (other, longer))
    gap = min(max(0.0, objective - lower), objective)
    return MarginFit(stretch * W, objective, gap, outcome)


class SampleHinges(Hinges):
    """Two classes. A margin is a score times its sample's sign."""

    def __init__(self, signs: Floats, costs: Floats, squared: bool) -> None:
        self.signs, self.costs, self.squared = signs, costs, squared

    def margins(self, scores: Floats) -> Floats:
        return (self.signs * scores)[None]

    def pulls(self, beta: Floats) -> Floats:
        return self.signs * beta[0]

    def blur(self, errors: Floats) -> Floats:
        return errors[None]

    def diagonal(self, stiffness: Floats) -> Floats:
        return _in_series(stiffness)

    def hessian(self, Z: Matrix, stiffness: Floats) -> Floats:
        return normal_matrix(Z, _in_series(stiffness))


class TubeHinges(Hinges):
    """Regression. A sample has a hinge below its tube and one above, of which one at most bends."""

    def __init__(self, y: Floats, epsilon: float, costs: Floats, squared: bool) -> None:
        self.wanted = np.r_[y, -y] - epsilon
        self.costs = np.tile(costs, 2)
        self.squared = squared

    def margins(self, scores: Floats) -> Floats:
        return np.r_[scores, -scores][None]

    def pulls(self, beta: Floats) -> Floats:
        return np.subtract(*beta.reshape(2, -1))

    def blur(self, errors: Floats) -> Floats:
        return np.tile(errors, (1, 2))

    def diagonal(self, stiffness: Floats) -> Floats:
        return np.add(*_in_series(stiffness).reshape(2, -1))

    def hessian(self, Z: Matrix, stiffness: Floats) -> Floats:
        return normal_matrix(Z, self.diagonal(stiffness))


class PairHinges(Hinges):
    """Ranking. Row i of the CSR `pairs` has the cost of each sample that i should lead."""

    def __init__(self, pairs: Matrix, squared: bool) -> None:
        self._pairs, self.costs, self.squared = pairs, pairs.data, squared
        self._n, self._below = pairs.shape[0], pairs.indices.astype(np.intp)
        self._above = np.repeat(np.arange(self._n), np.diff(pairs.indptr))

    def _sums(self, values: Floats) -> tuple[Floats, Floats]:
        ends = self._above, self._below
        above, below = (np.bincount(end, values, self._n) for end in ends)
        return above.astype(float), below.astype(float)

    def margins(self, scores: Floats) -> Floats:
        return (scores[self._above] - scores[self._below])[None]

    def pulls(self, beta: Floats) -> Floats:
        return np.subtract(*self._sums(beta[0]))

    def blur(self, errors: Floats) -> Floats:
        return (errors[self._above] + errors[self._below])[None]

    def diagonal(self, stiffness: Floats) -> Floats:
        return np.add(*self._sums(_in_series(stiffness)))

    def hessian(self, Z: Matrix, stiffness: Floats) -> Floats:
        pairs, curvature = self._pairs, _in_series(stiffness)
        links = csr((curvature, pairs.indices, pairs.indptr), pairs.shape)
        H = normal_matrix(Z, np.add(*self._sums(curvature)))
        for part in slices(len(H), 1 + 100 * _ENTRIES_A_BLOCK // (pairs.nnz + Z.size)):
            checkpoint()
            across = Z.T @ (links @ dense(Z[:, part]))
            H[:, part] -= across
            H[part] -= across.T
        return H


class ClassHinges(Hinges):
    """Many classes. A margin is the lead of a sample's own score over a wrong one.

    In the max form a sample has one hinge over all its margins, and else one for each.
    """

    def __init__(
        self, y: Indices, n_classes: int, costs: Floats, max_form: bool
    ) -> None:
        self.outputs, self._max_form = (n_classes,), max_form
        self.costs = costs if max_form else np.tile(costs, n_classes - 1)
        # Places in the flattened scores: a row for the own class, and one for each other.
        classes = (y + np.arange(n_classes)[:, None]) % n_classes
        self._places = n_classes * np.arange(len(y)) + classes

    def _by_class(self, own: Floats, wrong: Floats) -> Floats:
        out = np.empty(self._places.size)
        out[self._places[0]], out[self._places[1:]] = own, wrong
        return out.reshape(-1, *self.outputs)

    def _by_sample(self, values: Floats) -> Floats:
        return values.reshape(-1, self._places.shape[1])

    def margins(self, scores: Floats) -> Floats:
        picked = scores.ravel()[self._places]
        return (picked[0] - picked[1:]).reshape(-1, len(self.costs))

    def pulls(self, beta: Floats) -> Floats:
        beta = self._by_sample(beta)
        return self._by_class(beta.sum(axis=0), -beta)

    def blur(self, errors: Floats) -> Floats:
        picked = errors.ravel()[self._places]
        return (picked[0] + picked[1:]).reshape(-1, len(self.costs))

    def _links(self, stiffness: Floats) -> tuple[Floats, Floats]:
        """A and B, where A[i, a] B[i, b] + A[i, b] B[i, a] ties two scores of sample i."""
        if self._max_form:
            A = self._by_class(stiffness[0], stiffness[1:])
            return A, A / (2 * stiffness.sum(axis=0)[:, None])
        wrong = self._by_sample(_in_series(stiffness))
        own = np.ones(wrong.shape[1])
        return self._by_class(0 * own, wrong), self._by_class(own, 0 * wrong)

    def diagonal(self, stiffness: Floats) -> Floats:
        (A, B), others = self._links(stiffness), 1 - np.eye(self.outputs[0])
        return A * (B @ others) + B * (A @ others)

    def hessian(self, Z: Matrix, stiffness: Floats) -> Floats:
        (A, B), (n, d), (k,) = self._links(stiffness), Z.shape, self.outputs
        if self._max_form:  # Equal factors halve the product.
            A = B = np.sqrt(A * B)
        ties = np.zeros((d * k, d * k))
        for part in slices(n, max(128, _ENTRIES_A_BLOCK // (d * k))):
            checkpoint()
            rows = dense(Z[part])[:, :, None]
            left = right = (rows * A[part, None]).reshape(len(rows), -1)
            if B is not A:
                right = (rows * B[part, None]).reshape(len(rows), -1)
            ties -= left.T @ right
        H = (ties + ties.T).reshape(d, k, d, k)
        # A class's own block balances its ties. Taken as their sum, it cannot cancel.
        own = np.einsum("iaja->ija", H)
        own[:] = 0
        own -= H.sum(axis=3).transpose(0, 2, 1)
        # No margin changes when all classes move alike, and no step moves them so. Any
        # curvature will do there, and the penalty's alone would be lost in rounding.
        np.einsum("iaib->iab", H)[:] += np.einsum("iia->i", own)[:, None, None] / k**2
        return H.reshape(d * k, d * k)
