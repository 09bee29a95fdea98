"""Penalties that treat every entry alike."""

from __future__ import annotations

from dataclasses import replace
from math import prod

import numpy as np
import scipy.sparse as sp

from .._core.aliases import ArrayLike, Floats, Indices, Matrix
from .._core.arguments import check_real
from .._core.stored import public
from .._core.validation import check_weights
from .base import Penalty, axes_of, check_point, check_step
from .compiled import _prox
from .recipes import Recipe
from .split import SplitPenalty
from .terms import Terms


def shrink(w: Floats, thresholds: Floats | float, scale: float = 1.0) -> Floats:
    """Soft thresholding, then a factor."""
    by_entry = np.broadcast_to(thresholds, w.size)
    return _prox.soft_threshold(w.ravel(), by_entry, scale).reshape(w.shape)


@public("penalties")
class L1(Penalty):
    """The l1 norm, sum_j weights_j |w_j|.

    Parameters
    ----------
    weights
        As in `ElasticNet`.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the Lasso, J. R. Stat. Soc. B
    58(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import L1
    >>> print(L1().prox(np.array([2.0, 0.5]), 1))
    [1. 0.]
    """

    _keeps_zeros = True

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self.weights = weights

    def _by_entry(self, w: Floats) -> Floats:
        weights = check_weights(self.weights, "weights", len(w), "feature")
        return weights.repeat(w[0].size)

    def value(self, w: ArrayLike) -> float:
        w = check_point(w)
        return float(self._by_entry(w) @ np.abs(w).ravel())

    def prox(self, w: ArrayLike, step: float) -> Floats:
        w, step = check_point(w), check_step(step)
        return shrink(w, step if self.weights is None else step * self._by_entry(w))

    def dual_norm(self, v: ArrayLike) -> float:
        v = check_point(v, "v")
        weights = self._by_entry(v)
        return float((np.abs(v).ravel() / np.where(weights > 0, weights, np.inf)).max())

    def unpenalized(self, n_features: int) -> Matrix | None:
        if self.weights is None:
            return None
        return axes_of(self._by_entry(np.empty(n_features)) == 0)

    def _blocks(self, n_features: int) -> Indices | None:
        return np.arange(n_features) if type(self).prox is L1.prox else None

    def _terms(self, shape: tuple[int, ...]) -> Terms | None:
        if not self._inherits(L1):
            return None
        return Terms.of_rows(sp.eye_array(prod(shape)), self._by_entry(np.empty(shape)))

    def _recipe(self) -> Recipe | None:
        if np.asarray(self.weights).ndim or not self._inherits(L1):
            return None
        return Recipe(l1=float(self._by_entry(np.empty(1))[0]))

    def _split(self, n_features: int) -> SplitPenalty | None:
        weights = self._by_entry(np.empty(n_features))
        return SplitPenalty(weights, 1.0) if self._inherits(L1) else None


@public("penalties")
class ElasticNet(Penalty):
    """The elastic-net penalty.

    sum_j weights_j (l1_ratio |w_j| + (1 - l1_ratio) w_j^2 / 2).

    Parameters
    ----------
    l1_ratio : float
        From 0 to 1.
    weights : array of shape (n_features,)
        1 for each by default. 0 leaves a feature unpenalised.

    References
    ----------
    Zou and Hastie (2005), Regularization and variable selection via the elastic net, J. R.
    Stat. Soc. B 67(2).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import ElasticNet
    >>> print(ElasticNet(0.5).prox(np.array([2.0, 0.5]), 1))
    [1. 0.]
    """

    _keeps_zeros = True
    weights: ArrayLike | None = (
        None  # For a subclass whose constructor does not know it.
    )

    def __init__(self, l1_ratio: float = 0.5, weights: ArrayLike | None = None) -> None:
        self.l1_ratio = l1_ratio
        self.weights = weights

    @property
    def _ratio(self) -> float:
        return check_real("l1_ratio", self.l1_ratio, at_least=0, at_most=1)

    @property
    def _is_norm(self) -> bool:
        return self._ratio == 1

    def _by_entry(self, w: Floats) -> Floats:
        return L1(self.weights)._by_entry(w)

    def value(self, w: ArrayLike) -> float:
        w, ratio = check_point(w), self._ratio
        sizes = np.abs(w).ravel()
        weighted = sizes if self.weights is None else self._by_entry(w) * sizes
        return float(ratio * weighted.sum() + (1 - ratio) * (weighted @ sizes) / 2)

    def prox(self, w: ArrayLike, step: float) -> Floats:
        w, step, ratio = check_point(w), check_step(step), self._ratio
        if self.weights is None:
            return shrink(w, step * ratio, 1 / (1 + step * (1 - ratio)))
        steps = step * self._by_entry(w)
        return shrink(w, steps * ratio) / (1 + steps * (1 - ratio)).reshape(w.shape)

    def unpenalized(self, n_features: int) -> Matrix | None:
        return L1(self.weights).unpenalized(n_features)

    def _blocks(self, n_features: int) -> Indices | None:
        return np.arange(n_features) if type(self).prox is ElasticNet.prox else None

    def _prox_by_block(self, w: Floats, step: float, rates: Floats) -> Floats:
        ratio, steps = self._ratio, step * self._by_entry(w)
        ridges = (1 - ratio) * steps.reshape(w.shape)
        return shrink(w / rates, steps * ratio) / (1 / rates + ridges)

    def _terms(self, shape: tuple[int, ...]) -> Terms | None:
        if not self._inherits(ElasticNet):
            return None
        weights = self._by_entry(np.empty(shape))
        terms = Terms.of_rows(sp.eye_array(prod(shape)), self._ratio * weights)
        return replace(terms, ridge=(1 - self._ratio) * weights)

    def _recipe(self) -> Recipe | None:
        if self.weights is not None or not self._inherits(ElasticNet):
            return None
        return Recipe(l1=self._ratio, ridge=1 - self._ratio)

    def _split(self, n_features: int) -> SplitPenalty | None:
        split = SplitPenalty(
            self._by_entry(np.empty(n_features)), self._ratio, 1 - self._ratio
        )
        return split if self._inherits(ElasticNet) else None

    def dual_norm(self, v: ArrayLike) -> float:
        return L1(self.weights).dual_norm(v) if self._is_norm else super().dual_norm(v)

    def conjugate(self, v: ArrayLike) -> float:
        if self._is_norm:
            return super().conjugate(v)
        v = check_point(v, "v")
        weights = self._by_entry(v)
        squares = shrink(v, self._ratio * weights).ravel() ** 2
        total = (squares / np.where(weights > 0, weights, np.inf)).sum()
        return float(total / (2 * (1 - self._ratio)))


@public("penalties")
class L2(ElasticNet):
    """The ridge penalty, sum_j weights_j w_j^2 / 2.

    Parameters
    ----------
    weights
        As in `ElasticNet`.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd
    edition, Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import L2
    >>> print(L2().prox(np.array([2.0, 0.5]), 1))
    [1.   0.25]
    """

    l1_ratio = 0.0

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self.weights = weights


@public("penalties")
class L0(Penalty):
    """The number of non-zeros. It is not convex.

    References
    ----------
    Bach, Jenatton, Mairal and Obozinski (2012), Optimization with sparsity-inducing
    penalties, Found. Trends Mach. Learn. 4(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import L0
    >>> print(L0().prox(np.array([2.0, 0.5]), 1))
    [2. 0.]
    """

    convex, _keeps_zeros = False, True

    def value(self, w: ArrayLike) -> float:
        return float(np.count_nonzero(check_point(w)))

    def prox(self, w: ArrayLike, step: float) -> Floats:
        w, threshold = check_point(w), (2 * check_step(step)) ** 0.5
        return _prox.hard_threshold(w.ravel(), threshold).reshape(w.shape)

    def _blocks(self, n_features: int) -> Indices | None:
        return np.arange(n_features) if self._inherits(L0) else None

    def _prox_by_block(self, w: Floats, step: float, rates: Floats) -> Floats:
        return np.where(w * w > 2 * step * rates, w, 0)

    def _recipe(self) -> Recipe | None:
        return Recipe(core="count") if self._inherits(L0) else None


@public("penalties")
class L1Ball(Penalty):
    """The constraint |w|_1 <= radius: 0 within it, and infinity beyond.

    Parameters
    ----------
    radius : float
        The largest l1 norm.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the Lasso, J. R. Stat. Soc. B
    58(1).

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.penalties import L1Ball
    >>> print(L1Ball(1).prox(np.array([2.0, 0.5]), 1))
    [1. 0.]
    """

    _keeps_zeros = True

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = radius

    @property
    def _radius(self) -> float:
        return check_real("radius", self.radius, at_least=0)

    def value(self, w: ArrayLike) -> float:
        norm = np.abs(check_point(w)).sum()
        return 0.0 if norm <= self._radius * (1 + 1e-9) else np.inf

    def prox(self, w: ArrayLike, step: float) -> Floats:
        w, radius = check_point(w), self._radius
        check_step(step)
        x = shrink(w, _prox.l1_ball_threshold(w.ravel(), radius))
        norm = np.abs(x).sum()  # From far outside, rounding can leave it too large.
        return x * (radius / norm) if norm > radius else x

    def conjugate(self, v: ArrayLike) -> float:
        return self._radius * float(np.abs(check_point(v, "v")).max())

    def _recipe(self) -> Recipe | None:
        return (
            Recipe(core="ball", factor=self._radius) if self._inherits(L1Ball) else None
        )

    def _residual_jacobian(self, u: Floats, step: float) -> Floats:
        if not self._inherits(L1Ball):
            return super()._residual_jacobian(u, step)
        if np.abs(u).sum() <= self._radius:
            return np.zeros((u.size, u.size))
        signs = np.sign(self.prox(u, step)).ravel()
        return np.diag(1.0 * (signs == 0)) + np.outer(signs, signs) / (
            signs @ signs or 1
        )
