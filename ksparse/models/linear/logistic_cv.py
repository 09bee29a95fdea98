"""Logistic regression with the penalty chosen by cross-validation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Folds,
    SamplesLike,
    Scoring,
    TargetsLike,
)
from ..._core.arguments import check_flags
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels
from ..._core.threads import Team, team_of
from ...solvers.stopping import Limits, Outcome
from ..common.convergence import warn_if_short
from ..common.folds import CrossValidation, Fold, Scored, make_folds
from ..common.grids import build_grid
from ..common.linear_path import LinearPath
from ..common.scores import (
    Scorer,
    check_probability_scoring,
    choose_on_grids,
    scored_folds,
)
from .logistic import (
    ClassificationData,
    LogisticModel,
    LogisticRegression,
    check_Cs,
    logistic_path,
    ratios_of,
)


def _score_fold(
    shared: tuple[ClassificationData, Floats, Scorer],
    l1_ratio: float,
    fold: Fold,
    limits: Limits,
    team: Team,
) -> Scored:
    """A row for each C: the score, the Newton steps, then each class's w and b."""
    (data, Cs, scorer), (train, test) = shared, fold
    task = data.task.reweighted(np.bincount(train, minlength=len(data.y)))
    path, offset = logistic_path(task, Cs, l1_ratio, limits, team), task.term.offset
    test = test[data.task.term.row_weights[test] > 0]
    X, y, weights = task.X[test], data.y[test], data.sample_weight[test]
    options = {"sample_weight": weights} if (weights != 1).any() else {}
    model = LogisticRegression()._given(None if offset is None else offset[test])
    rows = []
    for i, W in enumerate(path.coefficients(X.shape[1])):
        model._keep(data, path, i)
        score = float(scorer(model, X, y, **options))
        rows.append(np.r_[score, path.steps[i], np.c_[W, path.intercepts[i]].ravel()])
    return np.array(rows), path.outcome


@public_fields()
class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C and `l1_ratio` chosen by cross-validation.

    The rest is as in `LogisticRegression`.

    Parameters
    ----------
    Cs : int, list of float or "auto"
        A list, or how many from 1e-4 to 1e4, or "auto" as in `LogisticRegression.path` at
        the highest of `l1_ratios`.
    alphas
        1 / Cs, as scikit-learn spells it from 1.10. Set one of the two.
    l1_ratios : list of float or None
        A list; None is the l2 penalty alone.
    penalty
        The older spelling. "l2" and "l1" set `l1_ratios`.
    cv
        A number of stratified folds (5 if None), a splitter, or (train, test) pairs.
    scoring
        None for the log loss, a scikit-learn name, or `scorer(model, X, y)`. `score` uses
        it too, except that None there means accuracy.
    one_standard_error
        Take the smallest C whose score is within one standard error of the best, at the
        best `l1_ratio`.
    refit : bool
        Fit all the data at the choice. If False, average each fold's best fit, which has no
        objective or gap.
    max_time
        Seconds for the whole search. The closing pass reads X a few times.
    use_legacy_attributes : bool
        Shape the attributes as scikit-learn 1.9 does by default, with dicts by class, or
        else as plain arrays.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : ndarray of shape (n_classes,) or (1,)
        The choice, repeated. Each is a float without `use_legacy_attributes`.
    Cs_, alphas_ : ndarray of shape (n_Cs,)
        The values that were tried, and their inverses.
    l1_ratios_ : ndarray of shape (n_ratios,)
        The ratios that were tried.
    scores_ : dict, or ndarray of shape (n_folds, n_ratios, n_Cs)
        Each fold's score on the grid. The dict has a table for each class.
    coefs_paths_ : dict or ndarray
        Likewise each fold's coefficients, with the intercept last.
    n_iter_ : ndarray
        Likewise each fold's Newton steps.
    coef_, intercept_, classes_, objective_, dual_gap_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> search = ksparse.LogisticRegressionCV(Cs="auto", l1_ratios=[1], one_standard_error=True)
    >>> print(search.fit(X, X[:, 0] + np.sin(np.arange(100)) > 0).coef_ != 0)
    [[ True False False False]]
    """

    _: KW_ONLY
    Cs: int | ArrayLike = 10
    alphas: int | ArrayLike = 10
    l1_ratios: ArrayLike | None = None
    penalty: str = "deprecated"
    cv: Folds = None
    scoring: Scoring = None
    one_standard_error: bool = False
    refit: bool = True
    use_legacy_attributes: bool = True

    @property
    def alpha_(self) -> Any:
        return 1 / self.C_

    @property
    def alphas_(self) -> Floats:
        return 1 / self.Cs_

    def _is_l1(self) -> bool:
        return bool(np.all(getattr(self, "l1_ratio_", 0) == 1))

    def _given_Cs(self) -> Any:
        if np.array_equal(self.alphas, 10):
            return self.Cs
        if not np.array_equal(self.Cs, 10):
            raise ValueError(
                "set either alphas or Cs, which are 1 / alphas, but not both"
            )
        alphas = build_grid(
            "alphas", self.alphas, lambda steps: 10 ** (4 - 8 * steps), at_least=0
        )
        with np.errstate(divide="ignore"):
            return 1 / alphas

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """`groups` goes to the splitter, and `offset` is added to the scores."""
        check_flags(
            one_standard_error=self.one_standard_error,
            refit=self.refit,
            use_legacy_attributes=self.use_legacy_attributes,
        )
        limits = self._limits()
        if self.penalty in (None, "none"):
            raise ValueError(
                "without a penalty there is no C to choose: use LogisticRegression"
            )
        given = ratios_of(self._argument("penalty"), self.l1_ratios, "l1_ratios")
        ratios = build_grid("l1_ratios", given, at_least=0, at_most=1)
        data = self._check_data(X, y, sample_weight, offset)
        task, p = data.task, data.task.X.shape[1]
        self._record_features(X, task.X)
        with self._team() as team:
            Cs = check_Cs(self._given_Cs(), task, float(ratios.max()), team)
        weights = task.term.row_weights
        folds = make_folds(self.cv, task.X, data.y, groups, weights, stratify=True)
        shape, name = (len(folds), len(ratios), len(Cs)), type(self).__name__
        n_bytes = 16 * int(np.prod(shape)) * (len(data.classes) - 1) * p
        require_memory(n_bytes, "coefs_paths_", "use fewer Cs, l1_ratios or folds")

        n_threads, shared = (
            thread_count(self.n_jobs),
            (self._as_scored(data), Cs, check_probability_scoring(self.scoring)),
        )
        runner = CrossValidation(_score_fold, shared, limits, n_threads)
        table = runner.run(ratios.tolist(), folds, name, self.verbose).swapaxes(0, 1)
        scores, n_steps = table[..., 0].copy(), np.nan_to_num(table[..., 1]).astype(int)
        paths = table[..., 2:].reshape(*shape, -1, p + 1)
        if self.refit:
            errors, strengths = -scores.transpose(1, 2, 0), [-Cs] * len(ratios)
            r, c = choose_on_grids(errors, strengths, self.one_standard_error)
            C, ratio, start = Cs[c], ratios[r], np.nanmean(paths[:, r, c], axis=0)
            with team_of(n_threads) as team:
                given_start = start[:, :-1], start[:, -1]
                fit = logistic_path(task, Cs[[c]], ratio, limits, team, given_start)
            warn_if_short(name, fit.outcome)
        else:
            by_fold = scores.reshape(len(folds), -1)
            scored = np.flatnonzero(scored_folds(by_fold.T))
            rs, cs = np.unravel_index(np.nanargmax(by_fold[scored], axis=1), shape[1:])
            C, ratio = Cs[cs].mean(), ratios[rs].mean()
            mean = paths[scored, rs, cs].mean(axis=0)
            unproved = (
                np.array([np.nan]),
                np.array([np.inf]),
                np.zeros(1, int),
                Outcome(),
            )
            fit = LinearPath(
                np.arange(p), mean[None, :, :-1], mean[None, :, -1], *unproved
            )
        self._keep(data, fit)
        self.Cs_, self.l1_ratios_ = Cs, ratios
        paths = paths if task.has_intercept else paths[..., :-1]
        self._keep_search(float(C), float(ratio), scores, paths, n_steps)
        return self

    def _as_scored(self, data: ClassificationData) -> ClassificationData:
        """Named scores such as "f1" take class 1 as the positive one, so words become numbers."""
        if not isinstance(self.scoring, str) or data.classes.dtype.kind in "biuf":
            return data
        codes = data.classes.searchsorted(data.y)
        return replace(data, y=codes, classes=np.arange(len(data.classes)))

    def _keep_search(
        self, C: float, ratio: float, scores: Floats, paths: Floats, n_steps: Array
    ) -> None:
        """The last three have axes for the folds, the ratios and the Cs."""
        self.C_: Any = C
        self.l1_ratio_: Any = ratio
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = n_steps
        if not self.use_legacy_attributes:
            return

        is_fixed = self.l1_ratios is None or self._argument("penalty") in ("l1", "l2")

        def legacy(table: Array) -> Array:
            return table[:, 0] if is_fixed else table.swapaxes(1, 2)

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), ratio)
        self.scores_ = dict.fromkeys(labels, legacy(scores))
        self.coefs_paths_ = {
            label: legacy(paths[..., k, :]) for k, label in enumerate(labels)
        }
        self.n_iter_ = legacy(n_steps)[None]

    def score(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        y = check_labels(y, len(self._scores(X)))
        if self.scoring == "neg_log_loss" and not np.isin(y, self.classes_).all():
            raise ValueError("y has a class that the model was not fitted on")
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_probability_scoring(self.scoring)(self, X, y, **options))
