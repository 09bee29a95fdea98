"""Lloyd's algorithm in a kernel's feature space.

It keeps the product of every point with each cluster's weighted sum, so an iteration
reads only the kernel rows of the points that changed cluster.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.threads import Team, checkpoint, team_of
from ...kernels.gram import Gram, refuse_overflow
from ..hinge.margins import Stopping


@dataclass(frozen=True)
class Clustering:
    labels: Indices
    norms: Floats  # Of the means, squared.
    inertia: float
    n_iter: int
    converged: bool


@dataclass(frozen=True)
class Lloyd:
    """The points are rows of `space`: a Gram matrix, or a matrix of features."""

    space: Gram | Matrix
    norms: Floats  # Of all those rows, squared.
    points: Indices
    weights: Floats
    n_clusters: int
    stopping: Stopping
    n_threads: int

    def _products(self, rows: Indices, factors: Floats, team: Team) -> Floats:
        """Of every point with the combinations `factors` of some rows."""
        if isinstance(self.space, Gram):
            return refuse_overflow(self.space.combine(rows, factors, self.points, team))
        return (self.space @ (self.space[rows].T @ factors))[self.points]

    def _distances_to(self, rows: Indices, team: Team) -> Floats:
        products = self._products(rows, np.eye(len(rows)), team)
        return np.maximum(
            self.norms[self.points, None] - 2 * products + self.norms[rows], 0
        )

    def _spread_seeds(self, rng: np.random.Generator, team: Team) -> Indices:
        """Greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
        seeds, nearest = [], np.full(len(self.points), np.inf)
        odds, n_trials = self.weights, 1
        for _ in range(self.n_clusters):
            checkpoint()
            trials = rng.choice(self.points, n_trials, p=odds / odds.sum())
            outcomes = np.minimum(self._distances_to(trials, team), nearest[:, None])
            best = np.argmin(self.weights @ outcomes)
            seeds.append(trials[best])
            nearest, n_trials = outcomes[:, best], 2 + int(np.log(self.n_clusters))
            odds = self.weights * nearest if nearest.any() else self.weights
        return np.array(seeds)

    def _fill_empty(self, labels: Indices, distances: Floats) -> None:
        """Give each empty cluster the point that is worst served, unless it is alone."""
        sizes = np.bincount(labels, minlength=self.n_clusters)
        for cluster in np.flatnonzero(sizes == 0):
            point = np.argmax(np.where(sizes[labels] > 1, distances, -np.inf))
            sizes[labels[point]] -= 1
            labels[point] = cluster

    def run(self, start: tuple[str | Indices, int]) -> Clustering:
        """From a way to seed the clusters, or the seeds' rows; and a random seed."""
        init, rng = start[0], np.random.default_rng(start[1])
        with team_of(self.n_threads) as team:
            if not isinstance(init, str):
                return self._iterate(init, team)
            if init == "k-means++":
                return self._iterate(self._spread_seeds(rng, team), team)
            odds = self.weights / self.weights.sum()
            return self._iterate(
                rng.choice(self.points, self.n_clusters, False, odds), team
            )

    def _iterate(self, seeds: Indices, team: Team) -> Clustering:
        n, k, s = len(self.points), self.n_clusters, self.weights / self.weights.max()
        everyone, costs = np.arange(n), self._distances_to(seeds, team)
        labels, old, sums = costs.argmin(axis=1), np.full(n, k), np.zeros((n, k))
        self._fill_empty(labels, costs[everyone, labels])
        moved, n_iter, diagonal = everyone, 0, self.norms[self.points]
        while True:
            checkpoint()
            change = np.zeros((len(moved), k + 1))  # Column k is "no cluster yet".
            change[np.arange(len(moved)), labels[moved]] = s[moved]
            change[np.arange(len(moved)), old[moved]] = -s[moved]
            sums += self._products(self.points[moved], change[:, :k], team)
            totals = np.bincount(labels, s, k)
            norms = np.bincount(labels, s * sums[everyone, labels], k) / totals**2
            costs = sums * (-2 / totals) + norms
            own, old, n_iter = costs[everyone, labels], labels, n_iter + 1
            labels = costs.argmin(axis=1)
            # A gain within rounding is no reason to move, or ties would cycle.
            stays = own - costs[everyone, labels] <= 1e-12 * np.abs(own)
            labels[stays] = old[stays]
            self._fill_empty(labels, diagonal + costs[everyone, labels])
            moved = np.flatnonzero(labels != old)
            if (
                not len(moved)
                or n_iter >= self.stopping.max_iter
                or self.stopping.deadline.passed
            ):
                inertia = max(0.0, float(self.weights @ (diagonal + own)))
                return Clustering(old, norms, inertia, n_iter, not len(moved))
