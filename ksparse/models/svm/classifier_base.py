"""What `SVC` and `NuSVC` share: many classes, many labels and probabilities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    Indices,
    Items,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags
from ..._core.blockwise import blockwise
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier
from ..._core.exceptions import NotFittedError, compatible
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import shared_fields
from ..._core.targets import check_labels, encode_classes
from ..._core.threads import map_tasks, team_of
from ..._core.validation import check_sample_weight, count
from ...kernels.gram import Gram
from ...solvers.stopping import Limits, Outcome
from . import voting
from .base import BaseSVM
from .expansion import Layout
from .low_rank import OnCentres
from .machine import UNTRAINED, Machine, Machines, Trainer
from .pairwise import PairTrainer, count_entries, suits_compiled_loop, suits_lone_pair
from .platt import Calibration
from .schemes import OneVsOne, OneVsRest, Scheme, pairwise_layout

if TYPE_CHECKING:
    from ...solvers.kernel.quasi_newton import StreamedFit, StreamedProblem
    from ...solvers.kernel.stream import RowStream
    from ..common.training_rows import TrainingRows

_MAX_PAIRWISE_CLASSES = 2000
"""That is two million machines, each of which costs some time and some memory."""

_FEWEST_BY_VECTOR = 16
"""With so many rows, prediction reads `dual_coef_` faster a column at a time."""

_LABELS_COUNTED = 10_000  # To guess the number of classes.

_MOST_TASKS = 1024
"""More machines than this go in runs, so that skipping them when late is quick. So many
tasks still balance any number of threads."""


@dataclass(frozen=True)
class _OneByOne:
    """Trains machines singly, each on all the threads that it is given."""

    trainer: Trainer
    scheme: Scheme
    calibration: Calibration | None
    previous: Floats | None

    def runs(self, first: int) -> list[range]:
        indices = range(self.scheme.n_machines)
        length = 1 + len(indices) // _MOST_TASKS
        return [indices[start : start + length] for start in indices[first::length]]

    def train(self, run: range) -> Machines:
        """As far as time allows. The very first machine is always begun."""
        machines = [UNTRAINED] * len(run)
        for k, index in enumerate(run):
            if index > 0 and self.trainer.limits.deadline.passed:
                break
            machines[k] = self._train_machine(index)
        return Machines.of(np.array(run), machines)

    def _train_machine(self, index: int) -> Machine:
        problem, calibration = (
            self.scheme.problem(index, self.previous),
            self.calibration,
        )
        if np.ptp(problem.y) == 0:
            return Machine.constant(float(problem.y[0]), len(problem.y))
        with team_of(self.trainer.n_threads) as team:
            machine = self.trainer.train(problem, team)
            if calibration is None:
                return machine
            if isinstance(self.scheme, OneVsRest) and self.scheme.labels is not None:
                calibration = calibration.for_label(problem)
            return calibration.of(machine, self.trainer, problem, team)


def _train_run(job: _OneByOne | PairTrainer, run: range) -> Machines:
    return job.train(run)


def _argmax_of(scores: Callable[[Floats], Floats], values: Floats) -> Indices:
    return scores(values).argmax(axis=1)


@shared_fields
class ClassArguments:
    class_weight: ClassWeight = None
    probability: bool = False
    multi_class: str = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Seed = None


class SVMClassifier(BaseSVM, Classifier, ClassArguments):
    class_weight_: Floats
    probA_: Floats
    probB_: Floats
    _scheme: str  # "ovo", "ovr" or "multilabel".
    _order: Indices  # The classes, in the order that breaks ties: see `voting`.
    _traits = ("multi_label",)
    _TARGETS = "labels"

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to class labels, or to a 0/1 matrix with one column for each label."""
        self._fit(X, y, sample_weight)
        return self

    def _check_options(self) -> None:
        check_flags(probability=self.probability, break_ties=self.break_ties)
        check_choice("multi_class", self.multi_class, ("ovo", "ovr"))
        shape = self.decision_function_shape
        check_choice("decision_function_shape", shape, ("ovo", "ovr"))
        if shape == "ovo" and self.multi_class == "ovr":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo'")

    def _choose_scheme(self, y: Array, sample_weight: Floats) -> Scheme:
        if y.ndim == 2:
            self._scheme, self.classes_ = "multilabel", np.arange(y.shape[1])
            self.class_weight_ = np.ones(y.shape[1])
            one_class = np.zeros(len(y), np.intp)
            return OneVsRest(one_class, sample_weight, self.class_weight, y)
        self.classes_, codes, self.class_weight_, weights = encode_classes(
            y, sample_weight, self.class_weight
        )
        k = len(self.classes_)
        self._scheme = "ovo" if k == 2 else self.multi_class
        if self._scheme == "ovr":
            if self.class_weight == "balanced":
                return OneVsRest(codes, sample_weight, "balanced")
            return OneVsRest(codes, weights, None)
        if k > _MAX_PAIRWISE_CLASSES:
            raise ValueError(
                f"y has {k} classes, and one-vs-one takes at most "
                f"{_MAX_PAIRWISE_CLASSES}: use multi_class='ovr'"
            )
        return OneVsOne(codes, weights)

    def _previous_coefficients(self, shape: tuple[int, int]) -> Floats | None:
        """The last fit's `dual_coef_` by training row, if it can start this one."""
        if len(self._dual_coef) != shape[0]:
            return None
        previous, present = np.zeros(shape), self.support_ < shape[1]
        previous[:, self.support_[present]] = self._dual_coef[:, present]
        return previous

    def _n_machines(self, y: Any) -> tuple[float, float]:
        labels = np.asarray(
            y.toarray() if hasattr(y, "toarray") else y,
            object if type(y) is list else None,
        )
        if labels.ndim == 2 and labels.shape[1] > 1:
            return labels.shape[1], 1
        k = max(
            2, len(set(labels.ravel()[:: 1 + labels.size // _LABELS_COUNTED].tolist()))
        )
        return (
            (k, 1) if self.multi_class == "ovr" and k > 2 else (k * (k - 1) / 2, 2 / k)
        )

    def _name_scheme(self, rows: TrainingRows) -> None:
        self._check_options()
        if rows.classes is None or rows.by_class is None:
            (k,) = rows.target_shape
            self._scheme, self.classes_, self.class_weight_ = (
                "multilabel",
                np.arange(k),
                np.ones(k),
            )
            return
        self.classes_, self.class_weight_ = rows.classes, rows.by_class
        self._scheme = "ovo" if len(rows.classes) == 2 else self.multi_class

    def _calibrate(
        self,
        rows: TrainingRows,
        stream: RowStream,
        problems: list[StreamedProblem],
        fits: list[StreamedFit],
        limits: Limits,
    ) -> Outcome:
        sigmoids: Floats
        sigmoids, outcome = np.empty((0, 2)), Outcome()
        if self.probability:
            from .streamed_machines import held_out_sigmoids

            sigmoids, outcome = held_out_sigmoids(rows, stream, problems, fits, limits)
        self._keep_sigmoids(sigmoids)
        return outcome

    def _take_over(self, linear: Any, y: Any, pivots: Indices) -> Indices | None:
        for name in "classes_", "class_weight_", "_scheme", "probA_", "probB_":
            setattr(self, name, getattr(linear, name))
        if self._scheme == "multilabel":
            return None
        labels = np.asarray(y).ravel()[pivots]
        return self.classes_.searchsorted(labels).clip(max=len(self.classes_) - 1)

    def _keep_centres(self, found: OnCentres, shape: tuple[int, ...]) -> None:
        super()._keep_centres(found, shape)
        k, self.n_iter_ = len(self.classes_), found.n_steps
        counts = (
            np.full(k, len(found.rows))
            if found.codes is None
            else np.bincount(found.codes, minlength=k)
        )
        self.n_support_ = counts.astype(np.int32)
        self._order = np.array([1, 0]) if k == 2 else np.arange(k)

    def _keep_sigmoids(self, sigmoids: Floats) -> None:
        self.probA_, self.probB_ = sigmoids.T.copy()
        if self._is_binary:
            self.probB_ *= -1  # As in scikit-learn, they describe the first class.

    def _solve(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        deadline: Deadline,
        previous: Floats | None = None,
    ) -> Machines:
        """`previous` is a `dual_coef_` to start from, with a column for each row."""
        warm = self._starts_warm() and not self._on_centres
        self._check_options()
        X = self._check_training_data(X)
        n = count(X)
        weights = check_sample_weight(sample_weight, n)
        scheme = self._choose_scheme(check_labels(y, n, multi_label=True), weights)
        k = len(self.classes_)
        require_memory(8 * k * n, f"dual_coef_ for {k} classes", "merge some classes")
        if warm:
            previous = self._previous_coefficients((scheme.n_rows, n))
        machines, gram = self._train(X, weights, scheme, previous, deadline)
        self._assemble(X, gram, machines, scheme)
        return machines

    def _calibration(self, scheme: Scheme, weights: Floats) -> Calibration | None:
        rng = self._rng()
        return (
            Calibration.drawn(scheme.codes, weights, rng) if self.probability else None
        )

    def _train(
        self,
        X: Items,
        weights: Floats,
        scheme: Scheme,
        previous: Floats | None,
        deadline: Deadline,
    ) -> tuple[Machines, Gram]:
        calibration, name = self._calibration(scheme, weights), type(self).__name__
        paired = scheme if isinstance(scheme, OneVsOne) else None
        if (
            paired
            and scheme.n_machines == 1
            and not suits_lone_pair(paired, calibration)
        ):
            paired = None
        n_entries = count_entries(paired) if paired and scheme.n_machines > 1 else 0
        limits = self._limits(count(X), deadline)
        trainer = self._trainer(X, weights, scheme.n_machines, limits, n_entries)
        job: _OneByOne | PairTrainer = _OneByOne(trainer, scheme, calibration, previous)
        if paired and suits_compiled_loop(trainer, paired):
            job = PairTrainer.of(trainer, paired, calibration, previous)
        n_threads, parts = thread_count(self.n_jobs), []
        with limits.reporting(name, scheme.n_machines, self.verbose) as limits:
            if scheme.n_machines == 1:  # Only a lone machine reports its steps.
                job = replace(job, trainer=replace(trainer, limits=limits))
            train = partial(
                map_tasks,
                _train_run,
                n_threads=n_threads,
                progress=limits.progress,
                size_of=len,
            )
            if isinstance(job, PairTrainer) and (probes := job.probes()):
                parts = train(job, probes)
                job = job.informed_by(parts, n_threads)
            parts += train(job, job.runs(len(parts)))
        return Machines.join(parts), trainer.gram

    def _assemble(
        self, X: Items, gram: Gram, machines: Machines, scheme: Scheme
    ) -> None:
        k, position = len(self.classes_), np.zeros(count(X), np.intp)
        rows, owners, values = machines.rows, machines.owners, machines.coefficients
        late = np.flatnonzero(~machines.is_trained)
        if late.size:
            vectors, signs, intercepts = scheme.stand_ins(late, gram)
            rows = np.r_[rows, vectors.ravel()]
            owners = np.r_[owners, late.repeat(len(signs))]
            values = np.r_[values, np.tile(signs, len(late))]
        position[rows] = 1
        support = np.flatnonzero(position)
        support = support[np.argsort(scheme.codes[support], kind="stable")]
        position[support] = np.arange(len(support))
        order: Any = "F" if scheme.n_rows >= _FEWEST_BY_VECTOR else "C"
        dual_coef = np.zeros((scheme.n_rows, len(support)), order=order)
        dual_coef[scheme.rows_of(owners, rows), position[rows]] = values

        if self._scheme == "multilabel":
            counts = np.count_nonzero(dual_coef, axis=1)
        else:
            counts = np.bincount(scheme.codes[support], minlength=k)
        self.n_support_ = counts.astype(np.int32)
        self.n_iter_ = machines.n_steps
        self._order = np.array([1, 0]) if k == 2 else np.arange(k)
        self._keep_sigmoids(machines.sigmoids if self.probability else np.empty((0, 2)))
        self._keep(X, gram, machines, support, dual_coef)
        if late.size:
            self.intercept_[late] += intercepts

    @property
    def _is_binary(self) -> bool:
        return self._scheme == "ovo" and len(self.classes_) == 2

    def _layout(self) -> Layout:
        if self._pair_counts() is not None:
            return pairwise_layout(self.n_support_)
        return super()._layout()

    def _pair_counts(self) -> Indices | None:
        is_paired = self._scheme == "ovo" and not (self._is_binary or self._on_centres)
        return np.array(self.n_support_, np.intp) if is_paired else None

    @blockwise
    def decision_function(self, X: SamplesLike) -> Floats:
        """Scores: for two classes one value, which is positive for `classes_[1]`.

        With more, one column for each class; or, if `decision_function_shape` is
        "ovo", for each pair of classes, positive for the first.
        """
        self._check_fitted()
        if self._is_binary:
            return self._evaluate(X)[:, 0]
        if self._scheme == "ovo" and self.decision_function_shape == "ovr":
            return self._evaluate(X, partial(voting.class_scores, self._order))
        return self._evaluate(X)

    @blockwise
    def predict(self, X: SamplesLike) -> Array:
        """The likeliest class if `probability` is on, else the winner of the vote."""
        self._check_fitted()
        self._check_options()
        if self.decision_function_shape == "ovo" and self.break_ties:
            raise ValueError(
                "break_ties must be False when decision_function_shape is 'ovo'"
            )
        by_probability = self.probability and self.probA_.size > 0
        if self._scheme == "multilabel":
            if by_probability:
                return (self.predict_proba(X) > 0.5).astype(int)
            return (self._evaluate(X) > 0).astype(int)
        if by_probability:
            choose = partial(_argmax_of, self._link())
        elif self._scheme == "ovr":
            choose = partial(_argmax_of, np.asarray)
        elif self.break_ties and not self._is_binary:
            choose = partial(_argmax_of, partial(voting.class_scores, self._order))
        else:
            choose = partial(voting.vote, self._order)
        return self.classes_[self._evaluate(X, choose)]

    def _link(self) -> Callable[[Floats], Floats]:
        """The function from decision values to probabilities."""
        self._check_fitted()
        if not self.probA_.size:
            cause = "predict_proba is not available when fitted with probability=False"
            raise compatible(NotFittedError, f"{cause}: fit it again")
        if self._scheme == "ovo":
            return partial(
                voting.pairwise_probabilities, self._order, self.probA_, self.probB_
            )
        if self._scheme == "ovr":
            return partial(voting.rest_probabilities, self.probA_, self.probB_)
        return partial(voting.label_probabilities, self.probA_, self.probB_)

    # Properties, because scikit-learn asks `hasattr` whether a model has these.

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """`predict_proba(X)`: a probability for each class, or for each label."""
        self._require_probability()
        return self._predict_proba

    @property
    def predict_log_proba(self) -> Callable[[Any], Floats]:
        """`predict_log_proba(X)`: the logarithm of `predict_proba(X)`."""
        self._require_probability()
        return self._predict_log_proba

    def _require_probability(self) -> None:
        if not self.probability:
            raise AttributeError(
                "probabilities are not available when probability=False"
            )

    @blockwise
    def _predict_proba(self, X: Any) -> Floats:
        return self._evaluate(X, self._link())

    @blockwise
    def _predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._predict_proba(X))
