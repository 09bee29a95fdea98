"""The loss protocol."""

import numpy as np

from .._core.aliases import Array, Floats, Mask
from .._core.parameters import Parameterized
from .._core.stored import public

SLACK = 1e-12  # How far rounding may put a dual point outside its domain.


def within(u: Floats, low: float, high: float) -> Mask:
    slack = SLACK * max(abs(low), 1 if high == np.inf else abs(high))
    return (np.asarray(u) >= low - slack) & (np.asarray(u) <= high + slack)


def as_probabilities(y: Array, u: Floats) -> tuple[Floats, Mask]:
    """u plus 1 at each row's class, and which rows then lie in the simplex."""
    P = np.array(u, float)
    P[np.arange(len(P)), y] += 1
    sums_to_one = np.abs(P.sum(axis=1) - 1) <= SLACK * P.shape[1]
    return P, sums_to_one & (P.min(axis=1) >= -SLACK)


def balanced(y: Array, u: Floats) -> Floats:
    """u, in place, with the right class's entry set so that each row sums to 0."""
    rows = np.arange(len(u))
    u[rows, y] = 0
    u[rows, y] = -u.sum(axis=1)
    return u


def laplacians(links: Floats) -> Floats:
    """For each square of links between classes, minus it, with rows that sum to 0."""
    H, diagonal = -links, np.arange(links.shape[1])
    H[:, diagonal, diagonal] = 0
    H[:, diagonal, diagonal] = -H.sum(axis=2)
    return H


@public("losses")
class Loss(Parameterized):
    """A convex function of the score z, on arrays.

    `target` says what y is. "real" and "sign" (-1 or 1) losses go entry by entry. A
    "class" loss takes a row of scores for each sample, with y its class's column, and
    gives one value a row.

    To write one, subclass this and define `value` and `derivative`, and `conjugate` for
    a duality gap. If it has kinks, set `smooth = False` and define `dual_step`.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import PenalizedRegressor, losses
    >>> class LogCosh(losses.Loss):
    ...     def value(self, y, z):
    ...         return np.log(np.cosh(z - y))
    ...     def derivative(self, y, z):
    ...         return np.tanh(z - y)
    >>> model = PenalizedRegressor(LogCosh(), alpha=0.001).fit([[0], [1], [2]], [0, 2, 4])
    >>> print(model.coef_.round(1))
    [2.]
    """

    target = "real"
    smooth = True

    def value(self, y: Array, z: Floats) -> Floats:
        """The loss of each score, or of each row of scores."""
        raise NotImplementedError(f"{type(self).__name__} must define value")

    def derivative(self, y: Array, z: Floats) -> Floats:
        """The derivative in z, or a subgradient at a kink."""
        raise NotImplementedError(f"{type(self).__name__} must define derivative")

    def conjugate(self, y: Array, u: Floats) -> Floats:
        """The supremum over z of <u, z> - value(y, z), which may be infinite."""
        raise NotImplementedError(f"{type(self).__name__} must define conjugate")

    def dual_step(self, y: Array, z: Floats, u: Floats, width: float) -> Floats:
        """The v that maximises <v, z> - conjugate(y, v) - width |v - u|^2 / 2.

        It is the derivative of the loss with its kinks rounded over that width.
        """
        raise NotImplementedError(f"{type(self).__name__} must define dual_step")

    # What the solvers and the models may ask besides.

    _log_link = False  # Whether exp(z) is the mean of y.

    @property
    def _by_residual(self) -> bool:
        """Whether it is known to be a function of y - z."""
        return False

    @property
    def _has_dual(self) -> bool:
        return type(self).conjugate is not Loss.conjugate

    def _check_target(self, y: Floats) -> None:
        """Refuse a real y that the loss is not defined for."""

    def _compiled(self) -> tuple[str, float] | None:
        """Its name and its parameter in `smooth_losses.pxi`, if it is one of those."""
        return None

    def _hessians(self, y: Array, slopes: Floats, width: float) -> Floats | None:
        """A square for each row of a "class" loss, where it has those slopes.

        Kinks are rounded over that width. None leaves it to differences.
        """
        return None

    def _inherits(self, kind: type) -> bool:
        """Whether it is still that class's function, which a subclass may have changed."""
        names = "value", "derivative", "dual_step"
        return all(getattr(type(self), name) is getattr(kind, name) for name in names)
