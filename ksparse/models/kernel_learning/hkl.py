"""Hierarchical kernel learning at one alpha."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from ..._core.aliases import ArrayLike, SamplesLike, TargetsLike
from ..._core.arguments import check_real
from ..._core.deadline import Deadline
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import team_of
from .bases import PATTERNS
from .hkl_base import HierarchicalModel
from .hkl_targets import HierarchicalClassifier, HierarchicalRegressor

if TYPE_CHECKING:
    from ...kernels.base import Kernel


class _AtOneAlpha(HierarchicalModel):
    alpha: float

    def _changed_kind(self) -> bool:
        """Whether the last fit's nodes were patterns of another kind than this one's."""
        last = self._setting[0]
        had_patterns = isinstance(last, str) and last in PATTERNS
        return (had_patterns or self._reads_patterns) and last != self.basis

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits = self._limits()
        start = self._terms if self._starts_warm() else None
        alpha = check_real("alpha", self.alpha, above=0)
        problem = self._problem(X, y, sample_weight)
        if start and (
            start[()].shape[1] != len(problem.targets) or self._changed_kind()
        ):
            start = None
        problem = problem.on(problem.weights)
        # A warm start would lose the terms of the variables that were left out.
        needs_all = start and isinstance(self.basis, str)
        with team_of(1):
            expanded = problem.expand(Deadline() if needs_all else limits.deadline)
        start = start and {node: coef / problem.unit for node, coef in start.items()}
        self._keep(
            problem, expanded, self._solve(problem, expanded[1], alpha, limits, start)
        )
        return self


@public_fields()
class HKLRegressor(_AtOneAlpha, HierarchicalRegressor):
    """Nonlinear variable selection among exponentially many kernels.

    Minimises  mean loss(y, b + sum of Phi_v w_v) + alpha sum of d_v |w_D(v)|.  A node v
    takes a level for each variable, Phi_v is the product of those levels' features, D(v)
    is v with its descendants, and d_v = beta^depth, or 0.1 at the root. In a local basis,
    each level after a variable's first costs a fixed factor instead of beta.

    Parameters
    ----------
    basis : str or list of Kernel
        "polynomial", "gaussian-eigen", "hermite", "gauss-hermite", "anova" or "spline";
        "local" or "local-fine", which read tables with categories, text, dates and missing
        values; or a list of kernel objects, which are then the nodes. With "substrings" X
        is a list of strings, and with "subtrees" one of graphs. A node is then a pattern,
        and its feature is the square root of its count, times 3.75^depth.
    degree : int or None
        The highest level; for "anova" and "spline", the rank of a variable's kernel; the
        longest substring; or a subtree's rounds of relabelling.
    loss : str or Loss
        "square", which is (y - f)^2 / 2; "huber", whose delta is half the median deviation
        of y; "poisson", for which f is the logarithm of the mean; or a `Square`, `Huber`,
        `Poisson` or `Tweedie` from `ksparse.losses`.
    gamma : float or None
        Of the Gaussian kernel on a standardised variable.
    beta : float or None
        The growth of the weights d with depth, at least 1. Like `degree` and `gamma`, None
        takes the basis's default.
    edges : list of (int, int) or None
        (parent, child) positions in a list of kernels. None makes it a chain.
    max_order : int or None
        The most variables in a term. 1 is a sparse additive model. None is no limit.
    reverse_complement : bool
        With "substrings" of DNA, count a motif on both strands.
    max_nodes : int
        The cap on the active set. A fit that it cuts short warns.
    certify : bool
        Also check the sufficient condition, in time quadratic in the samples.
    tol
        On the gap, relative to the objective.
    max_time
        Seconds for the whole fit. The closing pass evaluates the terms found so far on the
        samples. A warm start always builds its named basis in full.

    Attributes
    ----------
    effects_ : list of dict
        A dict for each selected set of "variables", the largest first, with its "share":
        the variance of the sum of its terms, scaled to sum to 1. The last is the empty set,
        the constant. `contributions` has a column for each.
    terms_ : list of dict
        A dict for each selected node, the heaviest first: its "variables", their "degrees",
        its "weight" |w_v| and, with a named basis, its "coef" w_v. A pattern is its own
        variable, and also has its text as "pattern", and its "parents". Its "coef"
        multiplies the square root of its count, and its "weight" is that term's standard
        deviation.
    feature_importances_ : ndarray of shape (n_features,)
        The variance of the sum of each variable's terms, scaled to sum to 1. With a list of
        kernels, there is one for each kernel. Patterns have none.
    delta_ : float
        Under Huber's loss, its delta.
    dual_gap_
        The gap over the whole DAG. It is infinite for a named basis without `certify`, and
        if the time ran out before the certificate.
    restricted_gap_ : float
        The gap over the nodes that were explored.
    intercept_ : float
    objective_

    References
    ----------
    Bach (2009), High-dimensional non-linear variable selection through hierarchical kernel
    learning, arXiv:0909.0844.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.HKLRegressor(alpha=0.001).fit(X, X[:, 0] * X[:, 3])
    >>> print(model.effects_[0]["variables"])
    (0, 3)
    """

    basis: str | Sequence[Kernel] = "polynomial"
    degree: int | None = None
    alpha: float = 0.01
    _: KW_ONLY
    warm_start: bool = False


@public_fields()
class HKLClassifier(_AtOneAlpha, HierarchicalClassifier):
    """Nonlinear variable selection for classes: `HKLRegressor` with the mean logistic loss.

    With more than two classes, a term's "coef" has a row for each.

    The rest is as in `HKLRegressor`.

    Parameters
    ----------
    loss : "logistic" or "softmax"
        "logistic" fits each class against the rest: `terms_` is their union, and objectives
        and gaps are summed. "softmax" fits them together, and a norm is over all of their
        coefficients.
    max_time
        Seconds for the whole fit. The closing pass evaluates each class's terms on the
        samples. A class that was not begun keeps only its intercept.

    Attributes
    ----------
    intercept_ : ndarray of shape (n_classes,) or (1,)
    classes_, effects_, terms_, feature_importances_, objective_, dual_gap_, restricted_gap_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> model = ksparse.HKLClassifier(alpha=0.001).fit(X, X[:, 0] * X[:, 3] > 0)
    >>> print(model.effects_[0]["variables"])
    (0, 3)
    """

    basis: str | Sequence[Kernel] = "polynomial"
    degree: int | None = None
    alpha: float = 0.01
    _: KW_ONLY
    warm_start: bool = False
