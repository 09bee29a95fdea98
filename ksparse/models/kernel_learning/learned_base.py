"""What both learned-kernel models share."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Array, Floats, Indices, Seed
from ..._core.arguments import check_choice, check_integer
from ..._core.deadline import Deadline
from ..._core.encoding import Levels, learn_encoding
from ..._core.estimator import Estimator
from ..._core.parameters import shared_fields
from ..._core.progress import Progress
from ..._core.validation import check_sample_weight
from ...kernels import Learned
from ...kernels.coordinates import coordinate_names
from ...solvers.stopping import Outcome, Stop
from ..common.convergence import warn_if_short
from ..kernel.ridge import KernelRidge
from .learned_fit import LearnedFit, TableLearner
from .relevance import importances, leading_directions

_MOST_EXACT, _AUTO_RANK = 50_000, 5000


@shared_fields
class LearnedArguments:
    rank: int | str | None = "auto"
    random_state: Seed = None
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: bool | int = False


class LearnedKernelModel(Estimator, LearnedArguments):
    metric: str
    kernel_: Learned
    _ridge: KernelRidge  # On the kernel's points, for the targets less their means.
    _means: Floats
    _traits = ("reads_tables",)

    def _read(self, X: Any, sample_weight: Any) -> tuple[Floats, Levels, Floats]:
        """Check the arguments. Returns the cells, their levels, and the weights."""
        check_choice("metric", self.metric, ("auto", "diagonal", "full"))
        cells, levels = learn_encoding(X)
        self._record_features(X, cells)
        return cells, levels, check_sample_weight(sample_weight, len(cells))

    def _rank(self, n_rows: int) -> int | None:
        if isinstance(self.rank, str):
            check_choice("rank", self.rank, ("auto",))
            return _AUTO_RANK if n_rows > _MOST_EXACT else None
        return None if self.rank is None else check_integer("rank", self.rank, 1)

    def _fit_table(
        self,
        cells: Floats,
        levels: Levels,
        Y: Floats,
        weights: Floats,
        deadline: Deadline,
    ) -> tuple[Indices, Floats]:
        """Returns some rows, and their scores when they were held out."""
        rng, name = self._rng(), type(self).__name__
        rows = rng.permutation(np.flatnonzero(weights))
        if len(rows) < 2:
            raise ValueError(f"{name} holds rows out, so 1 sample is too few")
        cells, Y, weights = cells[rows], Y[rows], weights[rows] / weights.max()
        weights /= weights.mean()
        self._means = Y[0] + weights / len(rows) @ (Y - Y[0])  # Exact for a constant.
        reading = {"levels": levels, "names": getattr(self, "feature_names_in_", None)}
        ridge = partial(
            KernelRidge,
            rank=self._rank(len(rows)),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        with self._team() as team:
            learner = TableLearner(cells, Y - self._means, weights, reading, ridge, rng)
            with Progress(name, learner.n_folds + 1, self.verbose) as progress:
                fit, scores = learner.run(self.metric, deadline, team, progress)
            self._keep(fit, cells)
        if learner.was_cut:
            warn_if_short(name, Outcome(Stop.TIME), where="in its search for a metric")
        return rows[: len(scores)], scores + self._means

    def _keep(self, fit: LearnedFit, cells: Floats) -> None:
        self.kernel_, self._ridge, self.n_rounds_ = fit.kernel, fit.ridge, fit.n_rounds
        state, self.alpha_ = fit.kernel.state, fit.ridge.alpha
        self.metric_ = "full" if len(state["mixing"]) else "diagonal"
        self.objective_, self.dual_gap_ = fit.ridge.objective_, fit.ridge.dual_gap_
        self.feature_importances_ = importances(fit.kernel, fit.ridge, cells)
        self.directions_, self.direction_shares_ = leading_directions(fit.kernel, cells)
        names = coordinate_names(state["layout"], state["levels"], state["names"])
        self.coordinate_names_: Array = np.array(names, object)

    def _scores(self, X: Any) -> Floats:
        self._check_fitted()
        cells = self.kernel_._cells(X, type(self).__name__)
        self._check_features(X, cells)
        ridge = copy(self._ridge)
        ridge.n_jobs = self.n_jobs
        return ridge.predict(self.kernel_._points(cells)) + self._means
