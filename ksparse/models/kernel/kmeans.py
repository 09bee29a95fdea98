"""k-means in a kernel's feature space."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import ArrayLike, Indices, SamplesLike, Seed, TargetsLike
from ..._core.arguments import check_choice, check_integer
from ..._core.exceptions import InputTypeError, warn_stopped_short
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import map_tasks
from ..._core.validation import check_sample_weight, count, take
from ...kernels import Linear
from ...solvers.hinge.margins import row_norms
from ...solvers.kernel.kmeans import Lloyd
from ...solvers.stopping import Outcome, Stop
from ..common.convergence import check_limits, warn_if_short
from ..common.kernel_model import is_precomputed, require_definite
from ..common.margins import draw_seed, merge_cases, require_coefficients
from .base import ExpansionModel

if TYPE_CHECKING:
    from ...kernels.base import KernelLike


@public_fields()
class KernelKMeans(ExpansionModel):
    """Clusters, by k-means in a kernel's feature space.

    Minimise the weighted squared distances to the clusters' means in feature space.

    With the linear kernel this is k-means. It runs until no sample changes cluster, and
    needs no kernel matrix.

    Parameters
    ----------
    init : "k-means++", "random" or array-like of int
        How to draw the first centres, or their row numbers.
    n_init : int
        The starts to try, of which the best is kept.
    max_time
        Seconds, after which it keeps the best iteration that it finished, or else the first
        centres. The closing pass is the kernel from the samples to those centres, and a
        prediction for the samples that are repeats or have no weight.
    n_clusters : int
        How many clusters to find.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means, under the linear kernel.
    labels_ : ndarray of shape (n_samples,)
        Each sample's cluster.
    inertia_ : float
        The objective.
    support_, X_fit_, kernel_, n_iter_

    References
    ----------
    Dhillon, Guan and Kulis (2004), Kernel k-means, spectral clustering and normalized cuts,
    KDD.

    Examples
    --------
    >>> import ksparse
    >>> labels = ksparse.KernelKMeans(2).fit_predict([[0], [1], [9], [10]])
    >>> print(labels == labels[0])
    [ True  True False False]
    """

    n_clusters: int = 8
    _: KW_ONLY
    kernel: KernelLike = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rank: int | None = None
    init: str | ArrayLike = "k-means++"
    n_init: int = 4
    max_iter: int = 300
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool | int = False

    _kind = "clusterer"

    def _seed_rows(self, n: int, k: int) -> Indices | None:
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means++", "random"))
            return None
        rows = np.asarray(self.init)
        if (
            rows.shape != (k,)
            or rows.dtype.kind not in "iu"
            or not 0 <= rows.min() <= rows.max() < n
        ):
            raise InputTypeError(
                f"init must be 'k-means++', 'random' or {k} row numbers below {n}"
            )
        return rows.astype(np.intp)

    def fit(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        limits = check_limits(0, self.max_iter, self.max_time)
        name = type(self).__name__
        k = check_integer("n_clusters", self.n_clusters, 1)
        n_init = check_integer("n_init", self.n_init, 1)
        X = self._check_training_data(X)
        n, rng = count(X), self._rng()
        weights, seeds = check_sample_weight(sample_weight, n), self._seed_rows(n, k)
        if k > n:
            raise ValueError(f"n_clusters={k} is more than X has: n_samples={n}")
        rows, totals = merge_cases(
            None if is_precomputed(self.kernel) else X, np.zeros(n, np.intp), weights
        )
        if k > len(rows):
            cause = f"X has only {len(rows)} distinct samples with weight"
            warn_stopped_short(name, f"of {k} clusters", cause)
            k, seeds = len(rows), rows
        init: Any
        init, n_starts = (self.init, n_init) if seeds is None else (seeds, 1)
        starts = [(init, draw_seed(rng), i == 0) for i in range(n_starts)]
        at_once = min(thread_count(self.n_jobs), n_starts)
        require_memory(
            48 * n * k * at_once, f"{k} clusters of {n} samples", "use fewer"
        )
        with self._working(X, weights, limits, centre=True) as (space, team, _):
            require_definite(space.gram, rows, name)
            if (Z := space.Z) is None:
                points, norms = space.held(team, limits.deadline), space.gram.diagonal
            else:
                require_coefficients(Z, k)
                points, norms = Z, row_norms(Z)
            lloyd = Lloyd(points, norms, rows, totals, k, limits, team.size // at_once)
            runs = [run for run in map_tasks(Lloyd.run, lloyd, starts, at_once) if run]
            least = min(run.inertia for run in runs)
            best = next(run for run in runs if run.inertia <= least * (1 + 1e-12))
            labels, shares = best.labels, np.zeros((n, k))
            if best.seeds is None:
                shares[rows, labels] = totals / np.bincount(labels, totals)[labels]
            else:
                shares[best.seeds, np.arange(k)] = 1
            if Z is None:
                used = np.unique(rows if best.seeds is None else best.seeds)
                self._keep_expansion(space, used, shares[used], -best.norms / 2)
            else:
                self._keep_weights(space, Z.T @ shares, -best.norms / 2)
        vars(self).pop("cluster_centers_", None)  # An earlier kernel may have had them.
        if type(self.kernel_) is Linear:
            self.cluster_centers_ = (X.T @ shares).T
        self.inertia_, self.n_iter_ = best.inertia, best.outcome.n_steps
        self.labels_ = np.full(n, -1, np.intp)
        self.labels_[rows] = labels
        if len(others := np.flatnonzero(self.labels_ < 0)):
            self.labels_[others] = self._evaluate(take(X, others)).argmax(axis=1)
        # Any start that the time cut short might have been the best.
        late = len(runs) < n_starts or Stop.TIME in {run.outcome.stop for run in runs}
        outcome = Outcome(Stop.TIME) if late else best.outcome
        warn_if_short(name, outcome, {Stop.STEPS: "raise max_iter"})
        return self

    def predict(self, X: SamplesLike) -> Indices:
        """The cluster whose mean is nearest."""
        return self._scores(X).argmax(axis=1)

    def fit_predict(
        self,
        X: SamplesLike,
        y: TargetsLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Indices:
        return self.fit(X, y, sample_weight).labels_
