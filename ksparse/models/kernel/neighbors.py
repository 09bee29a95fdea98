"""Nearest neighbours and nearest means, by distances in a kernel's feature space."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Indices,
    Items,
    SamplesLike,
    TargetsLike,
)
from ..._core.arguments import check_choice, check_flags, check_integer
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier, Regressor
from ..._core.machine import require_memory, thread_count
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.stored import public
from ..._core.targets import check_labels, check_real_target, encode_classes
from ..._core.threads import Team, checkpoint
from ..._core.validation import check_sample_weight, count
from ...kernels.geometry import Distances
from ...kernels.gram import refuse_overflow
from ...solvers.hinge.margins import row_norms
from ...solvers.kernel.neighbors import nearest
from ...solvers.stopping import Limits
from ..common.kernel_model import KernelModel, is_precomputed
from .base import ExpansionClassifier
from .space import Space

if TYPE_CHECKING:
    from ...kernels.base import KernelLike


class _Neighbors(KernelModel):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        kernel: KernelLike = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _keep_samples(self, given: Any) -> int:
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("weights", self.weights, ("uniform", "distance"))
        thread_count(self.n_jobs)
        Deadline(self.max_time)
        X = self._check_training_data(given)
        self.n_samples_fit_ = n = count(X)
        self._fit_kernel(X, np.ones(n))
        self.X_fit_ = self._samples_to_keep(X, np.arange(n))
        self._norms = (
            self._training_gram(X).diagonal if is_precomputed(self.kernel_) else None
        )
        return n

    def _search(self, X: Items, k: int, with_distances: bool) -> tuple[Any, Indices]:
        rows = np.arange(self.n_samples_fit_)
        if k > len(rows):
            raise ValueError(
                f"n_neighbors={k} is more than the fit has: n_samples = {len(rows)}"
            )
        if self._norms is None:
            distances = Distances(self.kernel_, self.X_fit_, X)
            gram, norms = distances.gram, distances.a_norms
        elif with_distances:
            raise ValueError(
                "distances need k(x, x) for new samples, which a precomputed kernel lacks: "
                "use weights='uniform' and return_distance=False"
            )
        else:
            gram, norms = self._gram_with(self.X_fit_, rows, X)[0], self._norms
        with self._team() as team:
            keys, indices = nearest(gram, rows, norms, k, team)
        if not with_distances:
            return None, indices
        own = distances.b_norms[:, None]
        squares = distances.finish(keys + own, np.abs(norms[indices]) + np.abs(own))
        return np.sqrt(squares), indices

    def kneighbors(
        self,
        X: SamplesLike,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """The distances to each sample's neighbours, nearest first, and their rows."""
        check_flags(return_distance=return_distance)
        k = check_integer(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, 1
        )
        distances, indices = self._search(self._check_new_data(X), k, return_distance)
        return (distances, indices) if return_distance else indices

    def _votes(self, X: Any) -> tuple[Floats, Indices]:
        """Each neighbour's share, and its row."""
        if self.weights == "uniform":
            indices = self.kneighbors(X, return_distance=False)
            return np.full(indices.shape, 1 / indices.shape[1]), indices
        distances, indices = self.kneighbors(X)
        votes = np.divide(
            distances[:, :1], distances, out=np.ones(indices.shape), where=distances > 0
        )
        return votes / votes.sum(axis=1, keepdims=True), indices


@public()
class KernelNeighborsClassifier(_Neighbors, Classifier):
    """The vote of the training samples that are nearest in a kernel's feature space.

    Ties go to the earlier row, and then to the earlier class.

    Parameters
    ----------
    n_neighbors : int
        How many samples have a say.
    weights : "uniform" or "distance"
        "distance" weights each by its inverse distance.
    max_time
        It is checked, but `fit` only stores the samples, so there is no closing pass and
        nothing to cut short.

    Attributes
    ----------
    X_fit_ : ndarray, sparse matrix or list, of length n_samples
        The training samples.
    n_samples_fit_ : int
        How many there are.
    classes_, kernel_

    References
    ----------
    Shawe-Taylor and Cristianini (2004), Kernel Methods for Pattern Analysis, Cambridge
    University Press.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.KernelNeighborsClassifier().fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    def fit(self, X: SamplesLike, y: TargetsLike) -> Self:
        n = self._keep_samples(X)
        self.classes_, self._codes, _, _ = encode_classes(
            check_labels(y, n), np.ones(n), None, allow_one=True
        )
        return self

    def predict_proba(self, X: SamplesLike) -> Floats:
        votes, indices = self._votes(X)
        n, k = len(votes), len(self.classes_)
        cells = self._codes[indices] + k * np.arange(n)[:, None]
        return (
            np.bincount(cells.ravel(), votes.ravel(), n * k).reshape(n, k).astype(float)
        )

    def predict(self, X: SamplesLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@public()
class KernelNeighborsRegressor(_Neighbors, Regressor):
    """The mean target of the training samples that are nearest in a kernel's feature space.

    The rest is as in `KernelNeighborsClassifier`.

    Attributes
    ----------
    X_fit_, n_samples_fit_, kernel_

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> model = ksparse.KernelNeighborsRegressor().fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2], [3 * np.pi / 2]]).round(1))
    [ 1. -1.]
    """

    _traits = ("multi_output",)

    def fit(self, X: SamplesLike, y: TargetsLike) -> Self:
        self._y = check_real_target(y, self._keep_samples(X), multi_output=True).copy()
        return self

    def predict(self, X: SamplesLike) -> Floats:
        votes, indices = self._votes(X)
        return np.einsum("ij,ij...->i...", votes, self._y[indices])


@public_fields()
class KernelNearestMean(ExpansionClassifier):
    """The class whose mean is nearest in a kernel's feature space.

    A class scores the mean of k(x_i, x) over its samples, less half the squared norm of
    its mean; the scores are then shifted to sum to 0. `rule="parzen"` keeps only the first
    term, which under a Gaussian kernel is the class's Parzen density estimate.

    Parameters
    ----------
    rule : "distance" or "parzen"
        The score, as above.
    max_time
        Seconds. The norms need the kernel between all the samples of a class. If time is
        short, the means are those of the largest random sample that there was time for. The
        closing pass is the fit to 32 samples and one more of each class.

    Attributes
    ----------
    dual_coef_, intercept_
        As in `JointSVC`.
    support_, X_fit_, classes_, kernel_

    References
    ----------
    Schölkopf and Smola (2002), Learning with Kernels, MIT Press.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.KernelNearestMean().fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    _: KW_ONLY
    kernel: KernelLike = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    rule: str = "distance"
    max_time: float | None = None
    n_jobs: int | None = None

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        limits = Limits(deadline=Deadline(self.max_time))
        centre = check_choice("rule", self.rule, ("distance", "parzen")) == "distance"
        X = self._check_training_data(X)
        y = check_labels(y, count(X))
        weights = check_sample_weight(sample_weight, count(X))
        self.classes_, codes, _, _ = encode_classes(y, weights, None)
        rows, k = np.flatnonzero(weights), len(self.classes_)
        require_memory(
            16 * len(rows) * k, f"a fit to {k} classes", "merge some classes"
        )
        with self._working(X, weights, limits, centre=centre) as (space, team, _):
            keep = partial(self._keep_means, space, team, codes, weights)
            if centre and space.shift is None:
                firsts = rows[np.unique(codes[rows], return_index=True)[1]]
                self._fit_in_time(keep, rows, limits, firsts)
            else:  # This is one pass over the data.
                keep(rows)
        self._publish()
        return self

    def _keep_means(
        self, space: Space, team: Team, codes: Indices, weights: Floats, rows: Indices
    ) -> None:
        k, codes = len(self.classes_), codes[rows]
        shares, norms = np.zeros((len(rows), k)), np.zeros(k)
        shares[np.arange(len(rows)), codes] = weights[rows]
        shares /= shares.sum(axis=0)
        if self.rule == "distance":
            for c in range(k):
                checkpoint()
                own, s = rows[codes == c], shares[codes == c, c]
                if space.shift is None:
                    norms[c] = s @ space.gram.combine(own, s, own, team)
                else:
                    norms[c] = row_norms((s @ space.X[own])[None])[0]
            # The part that all classes share depends on the origin.
            shares -= shares.mean(axis=1, keepdims=True)
            norms -= refuse_overflow(norms).mean()
        self._keep_expansion(space, rows, shares, -norms / 2)
