"""Linear classifiers by stochastic gradient descent, in memory or from a stream."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import log_expit, log_softmax

from ..._core.aliases import (
    ArrayLike,
    ClassWeight,
    Floats,
    Indices,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, class_weights, encode_classes
from ..._core.validation import (
    as_floats,
    check_matrix,
    check_sample_weight,
    check_vector,
)
from ...solvers.hinge.compiled import _hinge
from ...solvers.hinge.sgd import SgdFit, SgdRule, SgdState, Stream
from ...solvers.stopping import Limits, Outcome, Stop, worst
from ..common.convergence import check_limits, warn_if_short
from ..common.linear_model import LinearClassifier, SparseStorage, dense_coefficients
from ..common.margins import (
    against_rest,
    draw_seed,
    require_coefficients,
    train_machines,
)

_SCHEDULES = ("optimal", "constant", "invscaling", "adaptive")
_LEAST_DENSITY = 0.01  # scikit-learn's factor on the intercept's steps for sparse X.


@dataclass(frozen=True)
class _Batch:
    X: Matrix
    codes: Indices
    weights: Floats
    by_class: Floats
    rows: Indices
    held_out: Indices
    rule: SgdRule
    seed: int
    is_whole: bool  # Whether it is all the data, so that a duality gap exists.

    def train(self, task: tuple[int, SgdState], limits: Limits) -> SgdFit:
        data = against_rest(self.codes, task[0], self.weights, self.by_class)
        stream = Stream(self.X, *data, self.rows, self.held_out, self.rule)
        fit = stream.descend(task[1], limits, self.seed, self.is_whole)
        if fit.outcome.stop is Stop.ROUNDING and not np.ptp(data[0][self.rows]):
            # One side has no weight, so the loss falls for ever and no gap is small beside it.
            return replace(fit, outcome=Outcome(n_steps=fit.outcome.n_steps))
        return fit


@public_fields()
class SGDClassifier(SparseStorage, LinearClassifier):
    """A linear classifier by stochastic gradient steps, for streams.

    Minimise the mean of weight_i loss(y_i (<w, x_i> + b)) + alpha penalty(w).

    A step costs the non-zeros of its row, with or without averaging. More than two classes
    are each set against the rest.

    Where the steps diverge, or on large columns do worse than a constant score, `fit`
    solves the problem on all the rows at once. `partial_fit` and `tol=None` keep to
    stochastic steps, and cut those that diverge to suit the rows.

    Parameters
    ----------
    loss : str
        "hinge" or "log_loss", or another of scikit-learn's names.
    learning_rate : "optimal", "constant", "invscaling" or "adaptive"
        "optimal" is Pegasos's step, 1 / (alpha (t + t0)). "constant" is `eta0`,
        "invscaling" is eta0 / t^power_t, and "adaptive" divides `eta0` by 5 whenever
        progress stalls.
    average : bool or int
        Whether the model is the mean of the iterates; or the step at which that mean
        starts.
    tol : float or None
        `fit` stops after `n_iter_no_change` passes that each gain less than this in the
        objective, or with `early_stopping` in accuracy on held-out rows. None never stops.
    max_time
        Seconds for `fit`, which the classes' machines share evenly. The closing pass is the
        last pass and the gap of the machines that are running.
    penalty : "l2", "l1", "elasticnet" or None
        "elasticnet" mixes the first two by `l1_ratio`.
    eta0, power_t : float
        See `learning_rate`.
    epsilon : float
        The width of the Huber and epsilon-insensitive losses.
    shuffle : bool
        Draw a new order for each pass.
    max_iter
        The most passes over the data.
    n_iter_no_change : int
        See `tol`.
    early_stopping : bool
        Stop by the accuracy on held-out rows.
    validation_fraction : float
        The share of the rows that it holds out.

    Attributes
    ----------
    objective_
        Summed over the classes; after `partial_fit`, on the last batch.
    dual_gap_
        A bound on how far that is above its minimum; infinite after `partial_fit`.
    t_ : float
        One more than the steps taken.
    coef_, intercept_
        As in `LogisticRegression`.
    classes_
    n_iter_
        The passes.

    References
    ----------
    Shalev-Shwartz, Singer, Srebro and Cotter (2011), Pegasos: primal estimated sub-gradient
    solver for SVM, Math. Program. 127(1).

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.SGDClassifier().fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    loss: str = "hinge"
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    average: bool | int = False
    learning_rate: str = "optimal"
    eta0: float = 0.01
    power_t: float = 0.5
    epsilon: float = 0.1
    shuffle: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    n_iter_no_change: int = 5
    early_stopping: bool = False
    validation_fraction: float = 0.1
    class_weight: ClassWeight = None
    warm_start: bool = False
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = 0

    _states = tuple[dict[str, Any], ...]()  # Of each machine, after any fit.

    def _rule(self) -> SgdRule:
        check_flags(
            fit_intercept=self.fit_intercept,
            shuffle=self.shuffle,
            early_stopping=self.early_stopping,
        )
        penalty = check_choice(
            "penalty", self.penalty, ("l2", "l1", "elasticnet", None)
        )
        schedule = check_choice("learning_rate", self.learning_rate, _SCHEDULES)
        alpha = check_real("alpha", self.alpha, at_least=0)
        l1, l2 = 0.0, 0.0
        if penalty == "elasticnet":
            ratio = check_real("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
            l1, l2 = alpha * ratio, alpha * (1 - ratio)
        elif penalty is not None:
            l1, l2 = (alpha, 0.0) if penalty == "l1" else (0.0, alpha)
        if schedule != "optimal":
            rate, delay = check_real("eta0", self.eta0, above=0), 0.0
            power = check_real("power_t", self.power_t)
            power = power if schedule == "invscaling" else 0.0
        elif alpha:  # Bottou's delay makes the first step as large as a typical w.
            rate, delay, power = 1 / alpha, alpha**-0.75 - 1, 1.0
        else:
            raise ValueError("alpha must be > 0 when learning_rate is 'optimal'")
        average = (
            int(self.average) if isinstance(self.average, np.bool_) else self.average
        )
        return SgdRule(
            check_choice("loss", self.loss, _hinge.SGD_LOSSES),
            check_real("epsilon", self.epsilon, at_least=0),
            l1,
            l2,
            rate,
            delay,
            power,
            check_integer("average", average, 0) or math.inf,
            self._density if self.fit_intercept else 0.0,
            bool(self.shuffle),
            check_integer("n_iter_no_change", self.n_iter_no_change, 1),
            schedule == "adaptive",
        )

    def _restart(
        self, given: Any, X: Matrix, coef: Any = None, intercept: Any = None
    ) -> list[SgdState]:
        self._record_features(given, X)
        d = X.shape[1]
        require_coefficients(X, self._n_machines)
        # The intercept is in every row. Damped, it moves like a typical weight.
        n_entries = np.count_nonzero(X.data if sp.issparse(X) else X)
        self._density = max(_LEAST_DENSITY, float(n_entries / (X.shape[0] * d)))
        intercept = intercept if self.fit_intercept else None
        W = self._stacked(coef, intercept, "coef_init", "intercept_init")
        return [SgdState(w, np.empty(0), np.empty(0)) for w in W]

    @property
    def _n_machines(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _stacked(self, coef: Any, intercept: Any, *names: str) -> Floats:
        """A row for each machine, which ends with its intercept. None stands for zeros."""
        k, d = self._n_machines, self.n_features_in_
        W = np.zeros((k, d + 1))
        if coef is not None:
            flat = as_floats(dense_coefficients(coef), names[0]).ravel()
            flat = check_vector(flat, names[0], k * d, "machine and feature")
            W[:, :d] = flat.reshape(k, d)
        if intercept is not None:
            W[:, d] = check_vector(np.ravel(intercept), names[1], k, "machine")
        return W

    def _as_shown(self, states: list[SgdState]) -> list[SgdState]:
        """Move the machines whose `coef_` or `intercept_` the user has changed."""
        coef, intercept = vars(self).get("coef_"), vars(self).get("intercept_")
        W = self._stacked(coef, intercept, "coef_", "intercept_")
        return [
            state if np.array_equal(state.estimate, w) else state.moved_to(w)
            for state, w in zip(states, W, strict=True)
        ]

    def _train(self, batch: _Batch, states: list[SgdState], limits: Limits) -> Outcome:
        # Of two classes, only the second has a machine.
        tasks = [(1, states[0])] if len(states) == 1 else list(enumerate(states))
        fits = train_machines(self, batch.train, tasks, batch.X, limits)
        self._states = tuple(vars(fit.state) for fit in fits)
        W = np.array([fit.state.estimate for fit in fits])
        self.coef_, self.intercept_ = W[:, :-1].copy(), W[:, -1].copy()
        self.objective_ = sum(fit.objective for fit in fits)
        self.dual_gap_ = sum(fit.gap for fit in fits)
        self.n_iter_ = max(fit.outcome.n_steps for fit in fits)
        self.t_ = max(fit.state.t for fit in fits)
        return worst(fit.outcome for fit in fits)

    def _split(
        self, codes: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """The rows to train on, and those held out from each class."""
        rows = np.flatnonzero(codes >= 0)
        if not self.early_stopping:
            return rows, rows[:0]
        share = check_real(
            "validation_fraction", self.validation_fraction, above=0, below=1
        )
        by_class = (
            rng.permutation(np.flatnonzero(codes == k))
            for k in range(len(self.classes_))
        )
        held = np.concatenate(
            [some[1 : 1 + math.ceil(share * len(some))] for some in by_class]
        )
        if not len(held):
            raise ValueError("early_stopping needs a class with at least 2 samples")
        return np.setdiff1d(rows, held), held

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        tol = 0 if self.tol is None else self.tol
        limits = check_limits(tol, self.max_iter, self.max_time)
        if self.tol is None:
            limits = replace(limits, tol=-math.inf)
        given, X = X, check_matrix(X, keep_float32=False)
        n, rng = X.shape[0], self._rng()
        y, weights = check_labels(y, n), check_sample_weight(sample_weight, n)
        classes, codes, by_class, _ = encode_classes(
            y, weights, self.class_weight, keep_empty=True
        )
        # Coefficients that were assigned before any fit have no data to differ from.
        if (
            self._starts_warm()
            and np.array_equal(classes, getattr(self, "classes_", classes))
            and X.shape[1] == getattr(self, "n_features_in_", X.shape[1])
        ):
            if coef_init is None:
                coef_init = getattr(self, "coef_", None)
            if intercept_init is None:
                intercept_init = getattr(self, "intercept_", None)
        self.classes_ = classes
        states = self._restart(given, X, coef_init, intercept_init)
        rule, seed = self._rule(), draw_seed(rng)
        split = self._split(codes, rng)
        batch = _Batch(X, codes, weights, by_class, *split, rule, seed, True)
        warn_if_short(type(self).__name__, self._train(batch, states, limits))
        return self

    def partial_fit(
        self,
        X: SamplesLike,
        y: TargetsLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """One pass over a batch. The first call needs all the `classes` of the stream.

        It goes on from `coef_` and `intercept_`, which may be assigned between calls.
        """
        given, X = X, check_matrix(X, keep_float32=False)
        n = X.shape[0]
        y, weights = check_labels(y, n), check_sample_weight(sample_weight, n)
        if self.early_stopping or (
            isinstance(self.class_weight, str) and self.class_weight == "balanced"
        ):
            raise ValueError(
                "early_stopping and class_weight='balanced' need all the data: use fit"
            )
        if classes is not None:
            classes = np.unique(check_labels(classes, np.size(classes)))
        if self._states:
            self._check_features(given, X)
            if classes is not None and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"classes={classes} is not the same as on the last call: {self.classes_}"
                )
            states = [SgdState(**state) for state in self._states]
        elif classes is None or len(classes) < 2:
            raise ValueError(
                "the first call to partial_fit needs at least 2 classes, not 1 class or none"
            )
        else:
            self.classes_ = classes
            states = self._restart(given, X)
        states = self._as_shown(states)
        codes, by_class = self._encode(y)
        rows = np.flatnonzero(weights)
        seed = draw_seed(self.random_state) + int(states[0].t)
        batch = _Batch(
            X, codes, weights, by_class, rows, rows[:0], self._rule(), seed, False
        )
        self._train(batch, states, Limits(-math.inf, 1))
        return self

    def _encode(self, y: Any) -> tuple[Indices, Floats]:
        """Each label's place in `classes_`, and the weight of each class."""
        labels, inverse = np.unique(y, return_inverse=True)
        places = {label: k for k, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels.tolist() if label not in places]:
            raise ValueError(f"y holds {unknown[0]!r}, which is not in classes")
        codes = np.array([places[label] for label in labels.tolist()])[inverse]
        return codes, class_weights(
            self.class_weight, self.classes_, np.ones(len(places))
        )

    def _needs_probabilities(self) -> None:
        if self.loss not in ("log_loss", "modified_huber"):
            raise AttributeError(
                "probabilities need loss='log_loss' or 'modified_huber'"
            )

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """`predict_proba(X)`: each class's probability against the rest, normalised."""
        self._needs_probabilities()
        return self._predict_proba

    @property
    def predict_log_proba(self) -> Callable[[Any], Floats]:
        self._needs_probabilities()
        return self._predict_log_proba

    def _predict_proba(self, X: Any) -> Floats:
        return np.exp(self._predict_log_proba(X))

    def _predict_log_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        if self.loss == "log_loss":
            return log_softmax(log_expit(scores), axis=1)
        odds = np.clip(scores, -1, 1) + 1
        odds[~odds.any(axis=1)] = 1
        with np.errstate(divide="ignore"):
            return np.log(odds / odds.sum(axis=1, keepdims=True))
