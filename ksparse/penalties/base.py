"""The penalty protocol."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, Indices, Mask, Matrix
from .._core.arguments import check_real
from .._core.parameters import Parameterized
from .._core.sparse_arrays import as_matrix
from .._core.stored import public
from .._core.threads import checkpoint
from .._core.validation import as_floats, check_finite
from .recipes import Recipe
from .split import SplitPenalty
from .terms import Terms

_EPSILON = float(np.finfo(float).eps)


def check_shape(shape: tuple[int, ...], name: str = "w") -> None:
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise ValueError(
            f"{name} must be a non-empty vector or matrix, got shape {shape}"
        )


def check_point(w: Any, name: str = "w") -> Floats:
    point = as_floats(w, name)
    check_shape(point.shape, name)
    check_finite(point, name)
    return np.ascontiguousarray(point)


def check_step(step: Any) -> float:
    return check_real("step", step, at_least=0)


def check_prox(w: Any, shape: tuple[int, ...]) -> Floats:
    """The result of a prox, which a user may have written."""
    w = np.asarray(w, float)
    if w.shape != shape:
        raise ValueError(f"the penalty's prox gave shape {w.shape} for {shape}")
    return w


def axes_of(features: Mask) -> Matrix | None:
    """The marked features' unit vectors as columns; None if there are none."""
    return (
        as_matrix(sp.eye_array(len(features), format="csc")[:, features])
        if features.any()
        else None
    )


@public("penalties")
class Penalty(Parameterized):
    """A function of a vector w, or of a matrix with a row for each feature.

    To write one, subclass this and define `value` and `prox`. For a duality gap,
    define `dual_norm` too if it is a norm, and else `conjugate`; and `unpenalized`
    if some directions cost nothing. Set `convex = False` if it is not.

    References
    ----------
    Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing
    penalties, Found. Trends Mach. Learn. 4(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse import PenalizedRegressor, penalties
    >>> class Box(penalties.Penalty):
    ...     def value(self, w):
    ...         return 0.0 if abs(w).max() <= 1 else np.inf
    ...     def prox(self, w, step):
    ...         return np.clip(w, -1, 1)
    >>> print(PenalizedRegressor(penalty=Box()).fit([[0], [1], [2]], [0, 2, 4]).coef_)
    [1.]
    """

    convex = True

    def value(self, w: ArrayLike) -> float:
        """The penalty at w, which may be infinite."""
        raise NotImplementedError(f"{type(self).__name__} must define value")

    def prox(self, w: ArrayLike, step: float) -> Floats:
        """The x that minimises |x - w|^2 / 2 + step * value(x)."""
        raise NotImplementedError(f"{type(self).__name__} must define prox")

    def dual_norm(self, v: ArrayLike) -> float:
        """The largest <v, w> with value(w) <= 1, or a bound above it.

        v is taken to have no part along the unpenalised directions.
        """
        raise NotImplementedError(f"{type(self).__name__} has no dual norm")

    def conjugate(self, v: ArrayLike) -> float:
        """The supremum of <v, w> - value(w), with v as in `dual_norm`."""
        if not self._is_norm:
            raise NotImplementedError(f"{type(self).__name__} has no conjugate")
        return 0.0 if self.dual_norm(v) <= 1 + 1e-12 else np.inf

    def unpenalized(self, n_features: int) -> Matrix | None:
        """Columns that span the directions along which the value is constant, or None."""
        return None

    def prepare(self, shape: tuple[int, ...]) -> Penalty:
        """This penalty for repeated calls, from one thread, on arrays of this shape.

        Its groups are built once, and each prox starts from the last.
        """
        return self

    # What the proximal solver may ask besides.

    _keeps_zeros = False  # Whether the prox leaves every zero row at zero.

    @property
    def _is_norm(self) -> bool:
        return type(self).dual_norm is not Penalty.dual_norm

    @property
    def _has_dual(self) -> bool:
        return self.convex and (
            self._is_norm or type(self).conjugate is not Penalty.conjugate
        )

    def _rough_prox(self, w: Floats, step: float, gap: float) -> Floats:
        """`prox`, where a duality gap of `gap` is good enough."""
        return self.prox(w, step)

    def _prox_as_laid_out(self, W: Floats, step: float) -> Floats | None:
        """`prox` of an unchecked matrix in either order, if that needs no copy. Else None."""
        return None

    def _blocks(self, n_features: int) -> Indices | None:
        """A label for each feature, if this is a sum of terms that each see one block."""
        return None

    def _prox_by_block(self, w: Floats, step: float, rates: Floats) -> Floats:
        """`prox`, with each block's step times its rate. For a norm, that is a unit."""
        return rates * self._rough_prox(w / rates, step, 0.0)

    def _dual_bound(self, v: Floats) -> float:
        """At least `dual_norm(v)`, and close if v is near the last prox's subgradient."""
        return self.dual_norm(v)

    def _inherits(self, kind: type[Penalty]) -> bool:
        """Whether it is still that class's function, which a subclass may have changed."""
        return type(self).prox is kind.prox and type(self).value is kind.value

    def _terms(self, shape: tuple[int, ...]) -> Terms | None:
        """This penalty as a sum of plain norms, if it is one."""
        return None

    def _recipe(self) -> Recipe | None:
        """This penalty on the vectors that it was prepared for, if compiled loops know it."""
        return None

    def _split(self, n_features: int) -> SplitPenalty | None:
        """This penalty by column or by disjoint group, if it has that form."""
        return None

    def _residual_jacobian(self, u: Floats, step: float) -> Floats:
        """The derivative of u - prox(u, step), between flattened arrays, by differences."""

        def residual(flat: Floats) -> Floats:
            checkpoint()
            w = self._rough_prox(flat.reshape(u.shape).copy(), step, 0.0)
            return flat - check_prox(w, u.shape).ravel()

        flat, size = u.ravel(), float(np.abs(u).max()) or 1.0
        base, rows = residual(flat), np.tile(flat, (u.size, 1))
        # Halfway in digits between rounding and the width of a kink, and away from zero.
        nudge = np.sqrt(_EPSILON * size * (np.abs(base).max() or size))
        np.fill_diagonal(rows, flat + np.copysign(nudge + _EPSILON * size, flat))
        J = (np.array([residual(row) for row in rows]) - base).T
        J /= rows.diagonal() - flat
        values, vectors = np.linalg.eigh((J + J.T) / 2)
        return (vectors * values.clip(0, 1)) @ vectors.T
