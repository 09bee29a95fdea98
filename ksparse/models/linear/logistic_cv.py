"""Logistic regression with the penalty chosen by cross-validation."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from ..._core.aliases import Array, Floats
from ..._core.arguments import check_flags
from ..._core.estimator import all_or_nothing
from ..._core.machine import require_memory, thread_count
from ..._core.progress import Progress
from ..._core.stored import public
from ..._core.targets import check_labels
from ..._core.threads import map_tasks, team_of
from ...solvers.sparse.logistic import LogisticFit
from ..common.folds import Fold, make_folds, weights_on
from ..common.grids import build_grid
from ..common.scores import Scorer, check_scoring, choose
from .logistic import ClassificationData, LogisticModel, LogisticRegression, check_Cs


def _neg_log_loss(
    model: LogisticModel, X: Any, y: Array, sample_weight: Any = None
) -> float:
    codes = np.searchsorted(model.classes_, y)
    log_p = model.predict_log_proba(X)[np.arange(len(y)), codes]
    return float(np.average(log_p, weights=sample_weight))


def _scorer(scoring: Any) -> Scorer:
    if scoring in (None, "neg_log_loss"):
        return _neg_log_loss
    if scoring == "accuracy":  # Not the model's own `score`, which comes back here.
        return LogisticModel.score
    return check_scoring(scoring, "accuracy")


@dataclass(frozen=True)
class _Job:
    data: ClassificationData
    Cs: Floats
    scorer: Scorer
    n_threads: int


def _score_fold(
    job: _Job, task: tuple[float, Fold]
) -> tuple[list[float], list[LogisticFit]]:
    data, (l1_ratio, (train, test)) = job.data, task
    with team_of(job.n_threads) as team:
        fits = data.path(
            data.solver(team, weights_on(train, data.weights)), job.Cs, l1_ratio
        )
    test = test[data.weights[test] > 0]
    X, y, weights = data.X[test], data.y[test], data.sample_weight[test]
    options = {"sample_weight": weights} if (weights != 1).any() else {}
    model, scores = LogisticRegression(), []
    for fit in fits:
        model._keep(data, fit)
        scores.append(float(job.scorer(model, X, y, **options)))
    return scores, fits


@public()
class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    Cs : a list, or how many from 1e-4 to 1e4.
    l1_ratios : a list; None is the l2 penalty alone.
    cv : a number of stratified folds (5 if None), a splitter, or (train, test) pairs.
    scoring : None for the log loss, a scikit-learn name, or `scorer(model, X, y)`.
        `score` uses it too, except that None there means accuracy.
    one_standard_error : take the smallest C whose score is within one standard error
        of the best, at the best `l1_ratio`.
    refit : fit all the data at the choice. If False, average each fold's best fit,
        which has no objective or gap.
    use_legacy_attributes : shape the attributes as scikit-learn 1.9 does by default,
        with dicts by class, or else as plain arrays.

    Attributes
    ----------
    C_, l1_ratio_ : the choice.
    Cs_, l1_ratios_, scores_, coefs_paths_ : the grid, and each fold's results on it.

    The other parameters and attributes are those of `LogisticRegression`.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        cv: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        refit: bool = True,
        use_legacy_attributes: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1,
        random_state: Any = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """`groups` goes to the splitter."""
        check_flags(
            one_standard_error=self.one_standard_error,
            refit=self.refit,
            use_legacy_attributes=self.use_legacy_attributes,
        )
        given = [0.0] if self.l1_ratios is None else self.l1_ratios
        Cs = check_Cs(self.Cs)
        ratios = build_grid("l1_ratios", given, at_least=0, at_most=1)
        data = self._check_data(X, y, sample_weight)
        self._record_features(X, data.X)
        folds = make_folds(self.cv, data.X, data.y, groups, data.weights, stratify=True)
        shape, name = (len(folds), len(ratios), len(Cs)), type(self).__name__
        n_bytes = 16 * int(np.prod(shape)) * (len(data.classes) - 1) * data.X.shape[1]
        require_memory(n_bytes, "coefs_paths_", "use fewer Cs, l1_ratios or folds")

        tasks = [(ratio, fold) for fold, ratio in product(folds, ratios)]
        n_threads = thread_count(self.n_jobs)
        job = _Job(data, Cs, _scorer(self.scoring), max(1, n_threads // len(tasks)))
        with Progress(name, len(tasks), self.verbose) as progress:
            results = map_tasks(_score_fold, job, tasks, n_threads, progress)
        scores = np.reshape([fold_scores for fold_scores, _ in results], shape)
        fits = [fit for _, path in results for fit in path]
        data.warn_if_short(f"A fold of {name}", fits)
        paths = np.array([np.c_[fit.W, fit.b] for fit in fits]).reshape(
            *shape, len(fits[0].b), -1
        )

        if self.refit:
            r = choose(-scores.reshape(len(folds), -1).T, Cs, False) // len(Cs)
            c = choose(-scores[:, r].T, -Cs, self.one_standard_error)
            C, ratio, start = Cs[c], ratios[r], paths[:, r, c].mean(axis=0)
            with team_of(n_threads) as team:
                solver = data.solver(team)
                solver.start_from(start[:, :-1], start[:, -1])
                fit = data.solve(solver, C, ratio)
            data.warn_if_short(name, [fit])
        else:
            rs, cs = np.unravel_index(
                scores.reshape(len(folds), -1).argmax(axis=1), shape[1:]
            )
            C = Cs[cs].mean()
            ratio = ratios[rs].mean()
            mean = paths[range(len(folds)), rs, cs].mean(axis=0)
            fit = LogisticFit(mean[:, :-1], mean[:, -1], np.nan, np.inf, 0, 0)
        self._keep(data, fit)
        self.Cs_, self.l1_ratios_ = Cs, ratios
        n_steps = np.reshape([fit.n_steps for fit in fits], shape)
        paths = paths if data.intercept else paths[..., :-1]
        self._keep_search(float(C), float(ratio), scores, paths, n_steps)
        return self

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

        def legacy(table: Array) -> Array:
            return table[:, 0] if self.l1_ratios is None else table.swapaxes(1, 2)

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), ratio)
        self.scores_ = dict.fromkeys(labels, legacy(scores))
        self.coefs_paths_ = {
            label: legacy(paths[..., k, :]) for k, label in enumerate(labels)
        }
        self.n_iter_ = legacy(n_steps)[None]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        y = check_labels(y, len(self._scores(X)))
        if self.scoring == "neg_log_loss" and not np.isin(y, self.classes_).all():
            raise ValueError("y has a class that the model was not fitted on")
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(_scorer(self.scoring)(self, X, y, **options))
