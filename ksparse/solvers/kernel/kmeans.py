"""Lloyd's algorithm in a kernel's feature space.

It keeps the product of every point with each cluster's weighted sum, so an iteration
reads only the kernel rows of the points that changed cluster.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.deadline import abandoned_at
from ..._core.threads import Team, checkpoint, team_of
from ...kernels.gram import Gram, refuse_overflow
from ..linalg.panels import product
from ..stopping import Limits, Outcome, Stop


@dataclass(frozen=True)
class Clustering:
    labels: Indices
    norms: Floats  # Of the centres, squared.
    inertia: float
    outcome: Outcome
    seeds: Indices | None = None  # The centres, if there was no time to find means.


@dataclass(frozen=True)
class Lloyd:
    """The points are rows of `space`: a Gram matrix, or a matrix of features."""

    space: Gram | Matrix
    norms: Floats  # Of all those rows, squared.
    points: Indices
    weights: Floats
    n_clusters: int
    limits: Limits
    n_threads: int

    def _products(self, rows: Indices, factors: Floats, team: Team) -> Floats:
        """Multiply every point with the combinations `factors` of some rows."""
        if isinstance(self.space, Gram):
            return refuse_overflow(self.space.combine(rows, factors, self.points, team))
        return product(self.space, product(self.space[rows].T, factors))[self.points]

    def _distances_to(self, rows: Indices, team: Team) -> Floats:
        products = self._products(rows, np.eye(len(rows)), team)
        return np.maximum(
            self.norms[self.points, None] - 2 * products + self.norms[rows], 0
        )

    def _spread_seeds(self, rng: np.random.Generator, team: Team) -> Indices:
        """Greedy k-means++ (Arthur and Vassilvitskii, 2007), and random once it is late."""
        seeds, nearest = [], np.full(len(self.points), np.inf)
        odds, n_trials = self.weights, 1
        with abandoned_at(self.limits.deadline):
            for _ in range(self.n_clusters):
                checkpoint()
                trials = rng.choice(self.points, n_trials, p=odds / odds.sum())
                options = np.minimum(self._distances_to(trials, team), nearest[:, None])
                best = np.argmin(self.weights @ options)
                seeds.append(trials[best])
                nearest, n_trials = options[:, best], 2 + int(np.log(self.n_clusters))
                odds = self.weights * nearest if nearest.any() else self.weights
        if n_missing := self.n_clusters - len(seeds):
            others = np.setdiff1d(self.points, seeds)
            seeds.extend(rng.choice(others, n_missing, replace=False))
        return np.array(seeds)

    def _fill_empty(self, labels: Indices, distances: Floats) -> None:
        """Give each empty cluster the point that is worst served, unless it is alone."""
        sizes = np.bincount(labels, minlength=self.n_clusters)
        for cluster in np.flatnonzero(sizes == 0):
            point = np.argmax(np.where(sizes[labels] > 1, distances, -np.inf))
            sizes[labels[point]] -= 1
            labels[point] = cluster

    def run(self, start: tuple[str | Indices, int, bool]) -> Clustering | None:
        """`start` holds the seeds' rows or a way to draw them, a random seed, and whether
        this is the first start. The others return None if the time is already up."""
        init, random_seed, is_first = start
        if not is_first and self.limits.deadline.passed:
            return None
        rng = np.random.default_rng(random_seed)
        with team_of(self.n_threads) as team:
            if not isinstance(init, str):
                seeds = init
            elif init == "k-means++":
                seeds = self._spread_seeds(rng, team)
            else:
                odds = self.weights / self.weights.sum()
                seeds = rng.choice(self.points, self.n_clusters, False, odds)
            return self._iterate(seeds, team)

    def _iterate(self, seeds: Indices, team: Team) -> Clustering:
        n, k, s = len(self.points), self.n_clusters, self.weights / self.weights.max()
        everyone, costs = np.arange(n), self._distances_to(seeds, team)
        labels, old, sums = costs.argmin(axis=1), np.full(n, k), np.zeros((n, k))
        inertia, late = float(self.weights @ costs.min(axis=1)), Outcome(Stop.TIME)
        found = Clustering(labels.copy(), self.norms[seeds], inertia, late, seeds)
        self._fill_empty(labels, costs[everyone, labels])
        moved, n_iter, diagonal = everyone, 0, self.norms[self.points]
        with abandoned_at(self.limits.deadline):
            while len(moved) and n_iter < self.limits.max_steps:
                checkpoint()
                change = np.zeros((len(moved), k + 1))  # Column k is "no cluster yet".
                change[np.arange(len(moved)), labels[moved]] = s[moved]
                change[np.arange(len(moved)), old[moved]] = -s[moved]
                sums += self._products(self.points[moved], change[:, :k], team)
                totals = np.bincount(labels, s, k)
                norms = np.bincount(labels, s * sums[everyone, labels], k) / totals**2
                costs = sums * (-2 / totals) + norms
                own, old, n_iter = costs[everyone, labels], labels, n_iter + 1
                inertia = max(0.0, float(self.weights @ (diagonal + own)))
                found = Clustering(old, norms, inertia, late)
                labels = costs.argmin(axis=1)
                # A gain within rounding is no reason to move, or ties would cycle.
                stays = own - costs[everyone, labels] <= 1e-12 * np.abs(own)
                labels[stays] = old[stays]
                self._fill_empty(labels, diagonal + costs[everyone, labels])
                moved = np.flatnonzero(labels != old)
        outcome = self.limits.outcome(n_iter, reached=not len(moved))
        return replace(found, outcome=outcome)
