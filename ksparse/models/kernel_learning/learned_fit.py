"""The stages of a learned kernel's fit: a metric, a check on held-out rows, and a ridge."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.deadline import Deadline, abandoned_at
from ..._core.progress import Progress
from ..._core.threads import Team
from ...kernels import Learned
from ...kernels.coordinates import NUMBER, SHARED, Layout, lay_out, place
from ...solvers.kernel.metric import Examples
from ...solvers.kernel.metric_search import MetricProblem, MetricSearch
from ..common.margins import draw_seed
from ..kernel.ridge import KernelRidge

# Rows. More would lengthen the search, and hardly move the metric.
_MOST_SEARCHED = 1 << 15
_N_FOLDS, _FEWEST_HELD, _MOST_HELD = 5, 200, 2000
"""One fold is held out, up to so many rows. A small table has more, until there are enough."""

_SPARE_SHARE = 0.04  # So small a share of held-out rows is not worth a second ridge.
_LEAST_SPREAD = (
    0.25  # Of a coordinate, so that a rare value does not start far from the rest.
)
_FLAG_SLOPE, _LEVEL_SLOPE, _SHARED_SLOPE = 1.5, 1.05, 0.5
"""With each, two levels start about as far apart as the first, in deviations of a number."""

_LEAST_WEIGHT = 1e-6  # The search divides the ridge by it, in float32.
_SEARCH_SHARE = 0.5  # Of the time left.
_RIDGE_TOL = 1e-3  # Which leaves a gap within 1% of the objective.


@dataclass(frozen=True)
class LearnedFit:
    kernel: Learned
    ridge: KernelRidge  # On the kernel's points, for the centred targets.
    n_rounds: int


def _metric_problem(
    T: Floats, layout: Layout, Y: Floats, weights: Floats
) -> MetricProblem:
    variable_of, marks = (
        np.unique(layout["column"], return_inverse=True)[1],
        layout["mark"],
    )
    is_level = (np.bincount(variable_of)[variable_of] > 1) & (marks != NUMBER)
    units = np.select(
        [marks == NUMBER, marks == SHARED, is_level],
        [1 / np.maximum(T.std(axis=0), _LEAST_SPREAD), _SHARED_SLOPE, _LEVEL_SLOPE],
        _FLAG_SLOPE,
    )
    units /= math.sqrt(T.var(axis=0) @ units**2) or 1
    arrays = T, Y / (np.abs(Y).max() or 1), np.maximum(weights, _LEAST_WEIGHT)
    examples = Examples(*(np.ascontiguousarray(A, np.float32) for A in arrays))
    return MetricProblem(examples, variable_of, is_level, units)


class TableLearner:
    """The rows are in a random order, the targets are centred, and the weights average 1.

    `reading` is the part of a kernel's state that reads a table. `ridge` makes an unfitted one.
    """

    def __init__(
        self,
        cells: Floats,
        Y: Floats,
        weights: Floats,
        reading: dict[str, Any],
        ridge: Callable[..., KernelRidge],
        rng: np.random.Generator,
    ) -> None:
        self._cells, self._Y, self._weights, self._ridge, self._rng = (
            cells,
            Y,
            weights,
            ridge,
            rng,
        )
        n, first = len(cells), slice(_MOST_SEARCHED)
        layout = lay_out(cells[first], reading["levels"])
        self._state, self._searched = reading | {"layout": layout}, np.arange(n)[first]
        self._problem = _metric_problem(
            place(cells[first], layout), layout, Y[first], weights[first]
        )
        self._n_held = min(_MOST_HELD, -(-n // _N_FOLDS))
        self.n_folds = min(n // self._n_held, -(-_FEWEST_HELD // self._n_held))
        self.was_cut = False

    def _in_time(self, deadline: Deadline, work: Callable[[], None]) -> None:
        with abandoned_at(deadline.share(_SEARCH_SHARE)):
            if self._problem.units.size:  # A table of constants has no metric.
                work()
            return
        self.was_cut = True

    def _fit(
        self, search: MetricSearch, first_held: int, n_held: int, deadline: Deadline
    ) -> LearnedFit:
        metric = search.metric
        nu = round(metric.order) + 0.5
        heights = metric.heights / math.sqrt(2 * nu)
        kernel = Learned(
            nu,
            self._state
            | {"kept": metric.kept, "heights": heights, "mixing": metric.mixing},
        )
        Z, seconds = kernel._points(self._cells), max(0, deadline.seconds_left)
        rows: Indices = np.r_[:first_held, first_held + n_held : len(Z)]
        ridge = self._ridge(
            metric.ridge,
            kernel=kernel._matern,
            tol=_RIDGE_TOL,
            random_state=draw_seed(self._rng),
            max_time=seconds if seconds < math.inf else None,
        )
        return LearnedFit(
            kernel,
            ridge.fit(Z[rows], self._Y[rows], self._weights[rows]),
            search.n_rounds,
        )

    def run(
        self, form: str, deadline: Deadline, team: Team, progress: Progress
    ) -> tuple[LearnedFit, Floats]:
        """Also returns scores of the first rows, from metrics and ridges that had not seen them."""
        size, scores = self._n_held, []
        refits = size > _SPARE_SHARE * len(self._cells)
        for k in range(self.n_folds):
            held, share = (
                np.arange(k * size, (k + 1) * size),
                deadline.share(1 / (self.n_folds - k + refits)),
            )
            search = MetricSearch(
                self._problem, np.delete(self._searched, held), self._rng, team
            )
            self._in_time(share, partial(search.run, held, form))
            fit = self._fit(search, k * size, size, share)
            scores.append(fit.ridge.predict(fit.kernel._points(self._cells[held])))
            progress.advance()
            if self.was_cut:
                break
        if self.n_folds > 1:  # A small table's metric gains from every row.
            self._in_time(deadline, partial(search.close, self._searched))
        if refits:
            fit = self._fit(search, 0, 0, deadline)
        progress.advance()
        return fit, np.vstack(scores)
