"""Kernel ridge in a learned metric, on raw tables."""

from __future__ import annotations

from typing import Self

import numpy as np

from ..._core.aliases import (
    Array,
    ArrayLike,
    ClassWeight,
    Floats,
    SamplesLike,
    TargetsLike,
)
from ..._core.arguments import check_real
from ..._core.deadline import Deadline
from ..._core.estimator import Classifier, Regressor
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.targets import check_labels, check_real_target, encode_classes
from .calibration import error_quantiles, fit_link, log_probabilities
from .learned_base import LearnedKernelModel


@public_fields()
class LearnedKernelRegressor(LearnedKernelModel, Regressor):
    """Kernel ridge regression that learns its kernel, and needs no scaling or tuning.

    X is a pandas or polars DataFrame, or an array, and may hold categories, text, dates and
    missing values. Each column is bent by a learned rising function, some are dropped, and
    the rest may be mixed by a matrix. The kernel is Matern's on the points that result. All
    of that, the kernel's order and alpha are chosen to lower the leave-one-out error. Then it
    minimises  sum_i weight_i (y_i - f(x_i) - b)^2 + alpha |f|^2,  where b is the mean of y
    and the weights average 1.

    Parameters
    ----------
    metric : {"auto", "diagonal", "full"}
        "full" mixes the columns, up to the 64 widest coordinates. "auto" does so if that
        lowers the error on rows that it holds out.
    rank : int, None or "auto"
        The number of centres of the ridge, as in `KernelRidge`. None is exact, in time
        quadratic in the rows. "auto" is exact up to 50,000 rows, and 5000 beyond. From
        50,000 rows, the 2000 that are held out stay out of the ridge.
    random_state : int, Generator or None
        Draws the held-out rows and the groups of neighbours. None means 0.
    max_time : float or None
        Seconds. The search keeps its last step, and the ridge fits a sample. The closing
        pass encodes the table, and fits 32 rows.
    n_jobs : int or None
        Threads. None is every core.
    verbose : bool
        Show progress.

    Attributes
    ----------
    kernel_ : kernels.Learned
        It reads the same tables, and any kernel model takes it.
    metric_ : {"diagonal", "full"}
        The kind of metric that was kept.
    alpha_ : float
    n_rounds_ : int
        The rounds of the search that the metric is from.
    feature_importances_ : ndarray of shape (n_features,)
        The fit's mean squared slope along each standardised column, scaled to sum to 1. It
        is exactly 0 for a column that was dropped.
    coordinate_names_ : ndarray of shape (n_coordinates,)
        A number has one coordinate, and so has each level of a category.
    directions_ : ndarray of shape (n_directions, n_coordinates)
        Up to 10 leading eigenvectors of the metric, on the bent and standardised
        coordinates.
    direction_shares_ : ndarray of shape (n_directions,)
        Their shares of the metric's trace.
    objective_, dual_gap_ : float
        Of the last ridge. The search for the metric is not convex, and has no gap.
    n_features_in_, feature_names_in_
        The number of X's columns, and their names if it has any.

    References
    ----------
    Radhakrishnan, Beaglehole, Pandit and Belkin (2024), Mechanism for feature learning in
    neural networks and backpropagation-free machine learning models, Science 383.
    Sundararajan and Keerthi (2001), Predictive approaches for choosing hyperparameters in
    Gaussian processes, Neural Computation 13.

    Examples
    --------
    >>> import numpy as np, ksparse
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> model = ksparse.LearnedKernelRegressor().fit(X, X[:, 0] * X[:, 1])
    >>> model.feature_importances_ > 0
    array([ True,  True, False, False])
    """

    metric: str = "auto"

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the kernel, and fit the ridge.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            Only their ratios matter. A row is left out whole, so a weight is not a count.
        """
        deadline = Deadline(self.max_time)
        cells, levels, weights = self._read(X, sample_weight)
        y = check_real_target(y, len(cells))
        held, scores = self._fit_table(cells, levels, y[:, None], weights, deadline)
        self._errors = error_quantiles(y[held] - scores[:, 0], weights[held])
        return self

    def predict(self, X: SamplesLike) -> Floats:
        """The prediction for each row of a table like the training one."""
        return self._scores(X)[:, 0]

    def predict_interval(self, X: SamplesLike, coverage: float = 0.9) -> Floats:
        """Intervals that hold that share of new targets, on average over the rows.

        All have one width, a quantile of the errors on up to 2000 held-out rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        coverage : float, default=0.9
            If too few rows were held out to vouch for it, that is a ValueError.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends.
        """
        self._check_fitted()
        sizes, chances = self._errors
        place = chances.searchsorted(
            check_real("coverage", coverage, above=0, at_most=1) - 1e-12
        )
        if place == len(sizes):
            raise ValueError(
                f"{len(sizes)} held-out rows vouch for a coverage of {chances[-1]:.4g} at most, "
                f"got {coverage}"
            )
        return self._scores(X) + sizes[place] * np.array([-1, 1])


@public_fields()
class LearnedKernelClassifier(LearnedKernelModel, Classifier):
    """`LearnedKernelRegressor` on the indicators of the classes, with calibrated probabilities.

    All classes share one kernel. The probabilities are a rising function of the ridge's
    scores, which is fitted on held-out rows, so the likeliest class is the predicted one.

    The rest is as in `LearnedKernelRegressor`.

    Parameters
    ----------
    metric, rank, random_state, max_time, n_jobs, verbose
        As in `LearnedKernelRegressor`.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight. The probabilities are then for classes so weighted.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    kernel_, metric_, alpha_, n_rounds_, feature_importances_, coordinate_names_
    directions_, direction_shares_, objective_, dual_gap_

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits()
    >>> model = ksparse.LearnedKernelClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    metric: str = "auto"
    _: KW_ONLY
    class_weight: ClassWeight = None

    def fit(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the kernel, and fit the ridge and the probabilities.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            Whole numbers or strings.
        sample_weight : array of shape (n_samples,), optional
            As in `LearnedKernelRegressor.fit`.
        """
        deadline = Deadline(self.max_time)
        cells, levels, weights = self._read(X, sample_weight)
        y = check_labels(y, len(cells))
        self.classes_, codes, _, weights = encode_classes(y, weights, self.class_weight)
        k = len(self.classes_)
        Y = 1.0 * (codes[:, None] == np.arange(k == 2, k))
        held, scores = self._fit_table(cells, levels, Y, weights, deadline)
        self._link = fit_link(_by_class(scores), codes[held], weights[held])
        return self

    def predict_log_proba(self, X: SamplesLike) -> Floats:
        """The logarithms of `predict_proba`."""
        return log_probabilities(_by_class(self._scores(X)), self._link)

    def predict_proba(self, X: SamplesLike) -> Floats:
        """A row for each sample, and a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: SamplesLike) -> Floats:
        """The log-odds of `classes_[1]`; with more classes, `predict_log_proba`."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: SamplesLike) -> Array:
        """The likeliest class of each sample."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _by_class(scores: Floats) -> Floats:
    """Two classes have one score, that of the second."""
    return np.c_[1 - scores, scores] if scores.shape[1] == 1 else scores
