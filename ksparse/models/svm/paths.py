"""The exact paths of a two-class SVM, in its cost and in the asymmetry of its costs."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import (
    ArrayLike,
    Floats,
    Indices,
    Items,
    Mask,
    SamplesLike,
    TargetsLike,
)
from ..._core.arguments import check_real
from ..._core.deadline import Deadline
from ..._core.docstrings import documented
from ..._core.machine import require_memory
from ..._core.stored import Stored, public
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import Team, slices, team_of
from ..._core.validation import check_sample_weight, count
from ...kernels.gram import Gram
from ...kernels.precomputed import stored_in_time
from ...kernels.vector import CentredLinear
from ...metrics import roc_curve
from ...solvers.stopping import Stop, worst
from ...solvers.svm.path import Family, Leg, trace_path
from ..common.convergence import warn_if_short
from ..common.duplicates import Cases
from ..common.kernel_model import is_precomputed, looks_definite
from .classifiers import SVC

if TYPE_CHECKING:
    from ...kernels.base import KernelLike

_STORED_GRAM_BYTES = 1 << 28
"""A path reads most rows many times, so it stores a kernel of up to 256 MB. On more
samples a short path would pay for rows that it never reads."""

_SET_BY_THE_PATH = {"C", "solver", "warm_start", "max_iter"}
_ADVICE = {
    Stop.ROUNDING: "rounding error in the path's decision values is as large as tol. "
    "Lower the cost, or raise tol"
}


class _Path(Stored):
    knots: Floats
    classes_: Any

    def _bounds(self, y: Floats, weights: Floats) -> list[list[Floats]]:
        """`Family`'s four arrays; and any second family's, whose t is 1 - the value."""
        raise NotImplementedError

    def _costs(self, value: float) -> dict[str, Any]:
        """The parameters of the `SVC` at this value."""
        raise NotImplementedError

    def _trace(
        self, X: Any, y: Any, sample_weight: Any, end: float, options: dict[str, Any]
    ) -> Self:
        deadline = Deadline(options.get("max_time"))
        if taken := sorted(_SET_BY_THE_PATH & options.keys()):
            raise ValueError(f"a path takes no {taken[0]}")
        self._model = model = SVC(**deepcopy(options))
        model._check_options()
        self._X = deepcopy(model._check_training_data(X))
        n = count(self._X)
        self._y = check_labels(y, n).copy()
        self._weights = check_sample_weight(sample_weight, n).copy()
        self.classes_, codes, self._class_weight, weights = encode_classes(
            self._y, self._weights, model.class_weight
        )
        if len(self.classes_) != 2:
            raise ValueError(
                f"a path needs two classes, and y has {len(self.classes_)}"
            )
        method, rows = model._options(n, 1), np.flatnonzero(weights)
        gram, duplicates = model._fit_gram(self._X, self._weights)
        if not looks_definite(gram, rows):
            raise ValueError("the kernel is indefinite, so the SVM has no single path")
        cases = Cases(duplicates, rows, 2.0 * codes[rows] - 1, weights[rows])
        families = [
            Family(cases.first_rows, cases.y, *bounds)
            for bounds in self._bounds(cases.y, cases.weights)
        ]
        with (
            model._team() as team,
            model._limits(n, deadline).reporting(
                "events", None, model.verbose
            ) as limits,
        ):
            fits = 8 * n * n <= min(method.cache_bytes, _STORED_GRAM_BYTES)
            if fits and not is_precomputed(model.kernel):
                gram = stored_in_time(gram, team, deadline)
            inner = team if len(families) == 1 else Team(1)
            results = team.map(
                lambda family: trace_path(gram, family, end, method, limits, inner),
                families,
            )
        traced, outcomes = zip(*results, strict=True)
        warn_if_short("The path", worst(outcomes), _ADVICE)
        self._families = [dict(vars(family)) for family in families]
        self._legs = [[dict(vars(leg)) for leg in legs] for legs in traced]
        knots = []
        for flip, legs in enumerate(traced):
            times = np.hstack([*(leg.times[:-1] for leg in legs), legs[-1].times[-1]])
            knots.append(abs(flip - times[times > 0]))
        values = np.concatenate(knots)
        self.knots = np.unique(values[values < 1] if len(families) == 2 else values)
        return self

    def _gram(self) -> Gram:
        return copy(self._model)._fit_gram(self._X, self._weights)[0]

    def _solution(self, value: float) -> Floats:
        """The signed dual coefficient of each training row."""
        side, t, rounding = 0, value, 0.0
        if len(self._families) == 2 and value > 0.5:
            side, t, rounding = 1, 1 - value, 1e-15
        family, legs = Family(**self._families[side]), self._legs[side]
        if t > Leg(**legs[-1]).times[-1] + rounding:
            raise ValueError(f"the path ends before {value:g}")
        leg = Leg(**legs[int(np.searchsorted([leg["t"] for leg in legs], t)) - 1])
        with team_of(1):
            beta = leg.solution(self._gram(), family, t)
        return np.bincount(family.points, beta, len(self._y)).astype(float)

    def _fitted(self, value: float) -> SVC:
        model = copy(self._model).set_params(
            **self._costs(value), solver="simplesvm", max_time=None, verbose=False
        )
        names = {k: v for k, v in vars(model).items() if k == "feature_names_in_"}
        # The exact solver only has to confirm the solution, which gives it a certificate.
        model._fit(self._X, self._y, self._weights, None, self._solution(value)[None])
        vars(model).update(names)
        return model.set_params(solver="auto", kernel=deepcopy(model.kernel))

    def _leg_knots(self) -> Iterator[tuple[Family, Leg, Indices, Indices]]:
        """Each leg, the knots that it serves, and their places among its stops."""
        seen = np.zeros(len(self.knots), bool)
        for flip, legs in enumerate(self._legs):
            for leg in (Leg(**state) for state in legs):
                _, knots, stops = np.intersect1d(
                    self.knots, abs(flip - leg.times), return_indices=True
                )
                new = ~seen[knots]
                yield Family(**self._families[flip]), leg, knots[new], stops[new]
                seen[knots] = True

    def _shares_of_bounds(self, most: int) -> tuple[Floats, Mask]:
        """For some cases: each coefficient over its bound at every knot, and who is positive."""
        gram, y = self._gram(), self._families[0]["y"]
        chosen = slice(None, None, -(-len(y) // most))
        shares = np.empty((len(self.knots), len(y[chosen])))
        for family, leg, knots, stops in self._leg_knots():
            times, (involved, values) = leg.times[stops, None], leg.unfold(gram, family)
            beta = leg.beta + (times - leg.t) * leg.rate
            beta[:, involved] = values[stops]
            growth = times * (family.lower_rate + family.upper_rate)
            bounds = family.lower + family.upper + growth
            shares[knots] = (beta / bounds)[:, chosen]
        return shares, y[chosen] > 0

    def _gram_to(self, X: Items) -> Gram:
        model = self._model
        if model._centre is None:
            return model._gram_with(self._X, np.arange(len(self._y)), X)[0]
        ours, theirs = (A.toarray() if sp.issparse(A) else A for A in (self._X, X))
        return Gram(CentredLinear(ours), ours, theirs)

    def _scores(self, X: Items, team: Team) -> Iterator[tuple[Indices, slice, Floats]]:
        """Decision values in tiles: which knots, which samples, and a row for each knot."""
        gram, outward = self._gram(), self._gram_to(X)
        for family, leg, knots, first in self._leg_knots():
            involved, values = leg.unfold(gram, family)
            steady = np.c_[leg.beta, leg.rate]
            steady[involved] = 0
            support = np.flatnonzero(steady.any(axis=1))
            for part in slices(count(X), 2048):
                cols = np.arange(part.start, part.stop)
                base, rate = outward.combine(
                    family.points[support], steady[support], cols, team
                ).T
                scores = values[first] @ outward.block(family.points[involved], cols)
                drift = np.outer(leg.times[first] - leg.t, rate)
                scores += base + drift + leg.stops[first, 2:]
                yield knots, part, scores

    def decision_function(self, X: SamplesLike) -> Floats:
        """The decision values, with a row for each knot and a column for each sample."""
        X = self._model._check_new_data(X)
        n_bytes = 8 * len(self.knots) * count(X)
        require_memory(
            n_bytes, "a score for each knot and sample", "pass fewer samples"
        )
        out = np.empty((len(self.knots), count(X)))
        with self._model._team() as team:
            for knots, part, scores in self._scores(X, team):
                out[knots, part] = scores
        return out

    def _confusion(self, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
        """The weight of each class that each knot calls positive, and each class's total."""
        X = self._model._check_new_data(X)
        y = check_labels(y, count(X))
        marks = np.column_stack([y == label for label in self.classes_])
        if not marks.any(axis=1).all():
            raise ValueError(
                f"y has the label {y[~marks.any(axis=1)].tolist()[0]!r}, which is no class"
            )
        weights = marks * check_sample_weight(sample_weight, len(y))[:, None]
        called = np.zeros((len(self.knots), 2))
        with self._model._team() as team:
            for knots, part, scores in self._scores(X, team):
                called[knots] += (scores > 0) @ weights[part]
        return called, weights.sum(axis=0)

    def validation_error(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Floats:
        """The share of these samples that is misclassified, at each knot."""
        called, totals = self._confusion(X, y, sample_weight)
        return (called[:, 0] + totals[1] - called[:, 1]) / totals.sum()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self.knots)} knots>"


@public()
class SVMPath(_Path):
    """What `svm_path` returns: the two-class `SVC` for every C.

    Attributes
    ----------
    knots : ndarray of shape (n_knots,)
        Values of C, rising to `C_max`. The dual coefficients are linear between them, and
        from 0 to the first.
    classes_

    References
    ----------
    Hastie, Rosset, Tibshirani and Zhu (2004), The entire regularization path for the
    support vector machine, J. Mach. Learn. Res. 5.

    Examples
    --------
    >>> import ksparse
    >>> print(ksparse.svm_path([[-1], [1]], [0, 1], kernel="linear").knots[-1])
    100.0
    """

    def _bounds(self, y: Floats, weights: Floats) -> list[list[Floats]]:
        return [[0 * y, 0 * y, -weights * (y < 0), weights * (y > 0)]]

    def _costs(self, value: float) -> dict[str, Any]:
        return {"C": value}

    def at(self, value: float) -> SVC:
        """The fitted `SVC` for this C."""
        return self._fitted(check_real("C", value, above=0))


@public()
class AsymmetryPath(_Path):
    """What `asymmetry_path` returns: the two-class `SVC` for every ratio of costs.

    Attributes
    ----------
    knots : ndarray of shape (n_knots,)
        The shares C+ / (C+ + C-), rising.
    classes_

    References
    ----------
    Bach, Heckerman and Horvitz (2006), Considering cost asymmetry in learning classifiers,
    J. Mach. Learn. Res. 7.

    Examples
    --------
    >>> import ksparse
    >>> path = ksparse.asymmetry_path([[0], [1], [1], [2]], [0, 0, 1, 1])
    >>> print(path.at(0.9).predict([[1]]))
    [1]
    """

    _C_sum: float

    def _bounds(self, y: Floats, weights: Floats) -> list[list[Floats]]:
        # Each half is traced from its end, where w vanishes and many events tie.
        negative, positive = (self._C_sum * weights * side for side in (y < 0, y > 0))
        return [
            [-negative, 0 * y, negative, positive],
            [0 * y, positive, -negative, -positive],
        ]

    def _costs(self, value: float) -> dict[str, Any]:
        factors = self._class_weight * [1 - value, value]
        class_weight = dict(zip(self.classes_.tolist(), factors.tolist(), strict=True))
        return {"C": self._C_sum, "class_weight": class_weight}

    def at(self, value: float) -> SVC:
        """The fitted `SVC` for this share, which lies strictly between 0 and 1."""
        return self._fitted(check_real("the share", value, above=0, below=1))

    def roc_curve(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The false and true positive rates at each knot and at 0 and 1, and those shares.

        The classifier turns as the costs move, so the rates need not be monotone.
        """
        called, totals = self._confusion(X, y, sample_weight)
        if not totals.all():
            raise ValueError("an ROC curve needs samples of both classes in y")
        fpr, tpr = np.vstack([[0, 0], np.minimum(called / totals, 1), [1, 1]]).T
        return fpr, tpr, np.r_[0, self.knots, 1]

    def intercept_roc_curve(
        self,
        X: SamplesLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        share: float = 0.5,
    ) -> tuple[Floats, Floats, Floats]:
        """`metrics.roc_curve` of the one model at `share`, whose intercept alone moves."""
        scores = self.at(share).decision_function(X)
        return roc_curve(
            y, scores, pos_label=self.classes_[1], sample_weight=sample_weight
        )


@documented
def svm_path(
    X: SamplesLike,
    y: TargetsLike,
    kernel: KernelLike = "rbf",
    gamma: float | str = "scale",
    C_max: float = 100.0,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> SVMPath:
    """The two-class `SVC` for every C up to `C_max`, exactly.

    Parameters
    ----------
    y
        The labels, of two classes.
    C_max : float
        Where the path ends.
    options : dict
        Other parameters of `SVC`, such as `class_weight` and `max_time`. When that runs
        out, the path ends early. Its closing pass is one exact solve, and about 200 knots.

    Returns
    -------
    SVMPath

    References
    ----------
    Hastie, Rosset, Tibshirani and Zhu (2004), The entire regularization path for the
    support vector machine, J. Mach. Learn. Res. 5.

    Examples
    --------
    >>> import ksparse
    >>> path = ksparse.svm_path([[-1], [1]], [0, 1], kernel="linear")
    >>> print(path.at(0.25).coef_, path.at(10).coef_)
    [[0.5]] [[1.]]
    """
    end = check_real("C_max", C_max, above=0)
    options |= {"kernel": kernel, "gamma": gamma}
    return SVMPath()._trace(X, y, sample_weight, end, options)


@documented
def asymmetry_path(
    X: SamplesLike,
    y: TargetsLike,
    kernel: KernelLike = "rbf",
    gamma: float | str = "scale",
    C_sum: float = 2.0,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> AsymmetryPath:
    """The two-class `SVC` for every split of `C_sum` into C+ and C-, exactly.

    C+ is the cost for the greater label.

    Parameters
    ----------
    y
        The labels, of two classes.
    C_sum : float
        C+ + C-.
    options : dict
        Other parameters of `SVC`, as in `svm_path`.

    Returns
    -------
    AsymmetryPath

    References
    ----------
    Bach, Heckerman and Horvitz (2006), Considering cost asymmetry in learning classifiers,
    J. Mach. Learn. Res. 7.

    Examples
    --------
    >>> import ksparse
    >>> path = ksparse.asymmetry_path([[0], [1], [1], [2]], [0, 0, 1, 1])
    >>> print(path.at(0.1).predict([[1]]), path.at(0.9).predict([[1]]))
    [0] [1]
    """
    path = AsymmetryPath()
    path._C_sum = check_real("C_sum", C_sum, above=0)
    options |= {"kernel": kernel, "gamma": gamma}
    return path._trace(X, y, sample_weight, 0.5, options)
