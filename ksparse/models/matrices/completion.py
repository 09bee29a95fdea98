"""Fill in a table from some of its entries."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import (
    Array,
    ArrayLike,
    Floats,
    Mask,
    Matrix,
    SamplesLike,
    Seed,
    TargetsLike,
)
from ..._core.arguments import check_flags, check_integer, check_real
from ..._core.deadline import abandoned_at
from ..._core.exceptions import warn
from ..._core.machine import require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.sparse_arrays import csr
from ..._core.tables import name_columns
from ..._core.threads import slices
from ..._core.transformer import Transformer
from ..._core.validation import check_finite, check_indices, check_matrix, result_type
from ...solvers.matrices.completion import Completer, LowRank, exact_steps, fit_rows
from ...solvers.matrices.entries import Entries
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..common.grids import falling_alphas
from .base import check_scale, limits_of

_FACTOR_ENTRIES = 12_000_000  # For the default `max_rank`: about 1 GB of work space.
_PATH_TOL = 1e-3  # A relative gap. The search only compares errors, so it can be rough.
_PATH_EPS = 1e-3  # The last alpha as a share of the first, as on the Lasso's path.
# The loss weighs all columns alike, so one whose deviation is this many times below
# another's may be drowned in that one's errors.
_UNEQUAL_SCALES = 10
# To find out, this share of about that many entries is hidden and filled in again.
_HIDDEN_SHARE, _TRIAL_ENTRIES = 0.1, 100_000
_LEAST_HIDDEN = 5  # Entries. Fewer may be filled in badly by chance.


def _observed(given: Any) -> Matrix:
    """A CSR matrix that stores exactly the observed entries."""
    if sp.issparse(given):
        X = check_matrix(given)
    else:
        masked = np.ma.isMaskedArray(given)
        table = np.where(given.mask, np.nan, given.data) if masked else given
        table = check_matrix(table, finite=False)
        seen = ~np.isnan(table)
        starts = np.r_[0, seen.sum(axis=1).cumsum()]
        columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), seen.shape)
        X = csr((table[seen].astype(float), columns[seen], starts), seen.shape)
        check_finite(X, "X", given)
    check_scale(X)
    return X


def _column_moments(X: Matrix, centred: bool) -> tuple[Floats, Floats]:
    """Each column's mean, or 0 unless `centred`, and its entries' deviation from that."""
    columns, p = X.indices, X.shape[1]
    counts, means = np.bincount(columns, minlength=p).clip(1), np.zeros(p)
    if centred:
        means += X.data.mean()
        means[columns] = X.data  # From an entry, so that a constant is met exactly.
        means += np.bincount(columns, X.data - means[columns], p) / counts
    squares = np.bincount(columns, (X.data - means[columns]) ** 2, p)
    return means, np.sqrt(squares / counts)


def _subset(X: Entries, chosen: Mask) -> Entries:
    starts = np.flatnonzero(chosen).searchsorted(X.starts)
    return Entries(starts, X.columns[chosen], X.values[chosen], X.shape, X.team)


def _trial_errors(
    X: Entries, Z: LowRank, alpha: float, ridge: float | None
) -> tuple[Mask, Floats]:
    """Hide some entries, and fit their rows anew. Returns which, and the errors there."""
    rng, n_entries = np.random.default_rng(0), len(X.values)
    tried = (rng.random(X.shape[0]) < _TRIAL_ENTRIES / n_entries).repeat(X.counts)
    hidden = tried & (rng.random(n_entries) < _HIDDEN_SHARE)
    Z = fit_rows(_subset(X, tried & ~hidden), Z, alpha, ridge, exact_steps(len(Z.s)))
    return hidden, X.values[hidden] - Z.at(_subset(X, hidden))


@public_fields()
class MatrixCompletion(Transformer):
    """Fill in a table's missing entries from a low-rank model.

    Minimise, over the observed entries of X,

        |X - mean - a 1' - 1 b' - Z|^2 / 2 + alpha |Z|_* + offset_ridge (|a|^2 + |b|^2) / 2

    X is an array with NaN where an entry is missing, or a sparse matrix that stores
    the observed entries, zeros too. Z is kept in factors, and never formed.

    Parameters
    ----------
    alpha : float or None
        None chooses it on `validation_fraction` of the entries, along a path, and then fits
        on them all.
    alphas
        That path. Or how many, from where Z leaves zero down to a thousandth of it; the
        path then ends once two in a row have not lowered the held-out error.
    fit_offsets : bool
        Whether there are a mean, and offsets a and b for the rows and columns.
    standardize : bool or None
        Whether X above stands for (X - column_means_) / column_scales_, which suits columns
        in different units. Predictions are in the units given. None is False, with a
        warning if columns of small scale are then filled in badly.
    max_rank : int or None
        A limit on the rank of Z. None allows about 1 GB of work space.
    tol
        The duality gap to reach, relative to the objective at Z = 0. The fit goes on until
        the gap is also within 10 `tol` of `objective_`.
    max_iter
        The most rounds for each alpha.
    max_time
        Seconds for the search and the fit. The closing pass reads the entries and finds the
        objective. That is also `dual_gap_`, unless a certificate takes under a quarter of a
        second.
    validation_fraction : float
        The share of the entries that are held out to choose alpha.
    offset_ridge : float
        The strength of the penalty on the offsets.

    Attributes
    ----------
    column_means_, column_scales_ : ndarray of shape (n_features,)
        0 and 1 unless `standardize`. Nothing is centred without `fit_offsets`. A constant
        column has the scale 0, and keeps its constant.
    scores_ : ndarray of shape (n_samples, rank)
        Z is `scores_ @ components_`.
    components_ : ndarray of shape (rank, n_features)
        Orthonormal rows.
    singular_values_ : ndarray of shape (rank,)
        Those of Z.
    rank_ : int
        Its rank.
    mean_ : float
        The constant term.
    row_offsets_ : ndarray of shape (n_samples,)
        The offsets a. A row with nothing observed has 0.
    column_offsets_ : ndarray of shape (n_features,)
        Likewise b.
    alpha_, alphas_
    rmse_path_ : ndarray of shape (n_alphas,)
        Their held-out errors.
    objective_, dual_gap_, n_iter_

    References
    ----------
    Mazumder, Hastie and Tibshirani (2010), Spectral regularization algorithms for learning
    large incomplete matrices, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.outer(np.arange(1.0, 9), np.arange(1.0, 9))
    >>> X[2, 3] = np.nan
    >>> print(ksparse.MatrixCompletion(0.01).fit_transform(X)[2, 3].round())
    12.0
    """

    alpha: float | None = None
    _: KW_ONLY
    alphas: int | ArrayLike = 25
    validation_fraction: float = 0.1
    fit_offsets: bool = True
    offset_ridge: float = 0.0
    standardize: bool | None = None
    max_rank: int | None = None
    tol: float = 1e-4
    max_iter: int = 500
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False
    random_state: Seed = None

    _traits = ("keeps_float32", "allow_nan")

    @property
    def _ridge(self) -> float | None:
        ridge = check_real("offset_ridge", self.offset_ridge, at_least=0)
        return ridge if self.fit_offsets else None

    def _completer(
        self, X: Entries, limits: Limits, rng: np.random.Generator
    ) -> Completer:
        if self.max_rank is None:
            rank = max(10, _FACTOR_ENTRIES // sum(X.shape))
        else:
            rank = check_integer("max_rank", self.max_rank, 1)
        size = 80 * (sum(X.shape) * min(rank, *X.shape) + len(X.values))
        require_memory(size, f"completing a table of shape {X.shape}", "lower max_rank")
        return Completer(X, self._ridge, rank, limits.deadline, rng)

    def _choose_alpha(
        self, X: Entries, limits: Limits, rng: np.random.Generator
    ) -> tuple[float, LowRank]:
        share = check_real(
            "validation_fraction", self.validation_fraction, above=0, below=1
        )
        if (n := len(X.values)) < 2:
            raise ValueError(
                "X has 1 sample of an entry, which is too few to choose alpha: give alpha"
            )
        held = np.zeros(n, bool)
        held[rng.choice(n, min(n - 1, math.ceil(share * n)), replace=False)] = True
        completer, test = (
            self._completer(_subset(X, ~held), limits, rng),
            _subset(X, held),
        )
        alphas = falling_alphas(
            self.alphas, _PATH_EPS, completer.largest_alpha, above=0
        )
        alphas, counted = np.unique(alphas)[::-1], np.ndim(self.alphas) == 0
        if counted and completer.objective_at_zero <= completer.negligible:
            alphas = alphas[:1]  # Nothing is left to fit, so any alpha will do.
        errors, best, by_memory = list[float](), completer.Z, self.max_rank is None
        stop = Stop.CONVERGED
        for alpha in alphas:
            if errors and limits.deadline.passed:
                stop = Stop.TIME
                break
            # A small alpha has a small objective, which the tolerance must follow.
            tol = max(limits.tol, _PATH_TOL) * alpha / alphas[0]
            fit = completer.solve(
                alpha, replace(limits, tol=tol), certify=False, give_up=by_memory
            )
            if fit.outcome.stop is Stop.ROOM and by_memory and errors:
                stop = Stop.ROOM
                break
            errors.append(math.sqrt(np.mean((test.values - fit.Z.at(test)) ** 2)))
            best = fit.Z if errors[-1] < min(errors[:-1], default=np.inf) else best
            if fit.outcome.stop is Stop.TIME:
                stop = Stop.TIME
                break
            if counted and min(errors[-2:]) > (1 - 1e-4) * min(
                errors[:-2], default=np.inf
            ):
                break
        falling, where = np.argmin(errors) == len(errors) - 1, "in its search for alpha"
        if falling:
            where += ", while the held-out error was still falling"
        if falling or stop is Stop.TIME:
            advice = {
                Stop.ROOM: f"raise max_rank (here {completer.max_rank})",
                Stop.TIME: "raise max_time",
            }
            warn_if_short(type(self).__name__, Outcome(stop), advice, where)
        self.alphas_, self.rmse_path_ = alphas[: len(errors)], np.array(errors)
        return float(alphas[np.argmin(errors)]), best

    def _low_rank(self) -> LowRank:
        root = np.sqrt(self.singular_values_)
        L, R = self.scores_ / root, self.components_.T * root
        return LowRank(
            L, self.singular_values_, R, self.row_offsets_, self.column_offsets_
        )

    def _choose_units(self, X: Matrix) -> None:
        if self.standardize is not None:
            check_flags(standardize=self.standardize)
        units = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if self.standardize:
            units = _column_moments(X, self.fit_offsets)
        self.column_means_, self.column_scales_ = units

    def _warn_if_drowned(
        self, given: Any, table: Matrix, X: Entries, Z: LowRank
    ) -> None:
        """X and Z are as the solver has them: without the mean, and turned to be tall."""
        means, deviations = _column_moments(table, centred=True)
        small = (deviations > 0) & (_UNEQUAL_SCALES * deviations < deviations.max())
        if not small.any():
            return
        hidden, ours = _trial_errors(X, Z, self.alpha_, self._ridge)
        rows = np.arange(X.shape[0]).repeat(X.counts)
        columns = (X.columns if X.shape == table.shape else rows)[hidden]
        errors = np.array([ours, X.values[hidden] + self.mean_ - means[columns]])
        judged = small[columns]
        sizes = np.linalg.norm(errors[:, judged] / deviations[columns[judged]], axis=1)
        if judged.sum() >= _LEAST_HIDDEN and sizes[0] > sizes[1]:
            warn(
                f"{type(self).__name__} fills in X's "
                f"{name_columns(given, np.flatnonzero(small).tolist())} with "
                f"{sizes[0] / (sizes[1] or 1):.2g} times the error of a column's mean. "
                f"Its {name_columns(given, [int(deviations.argmax())])} varies over "
                f"{_UNEQUAL_SCALES} times as much: pass standardize=True, or "
                "standardize=False if the columns share a unit"
            )

    def _standardized(self, X: Matrix) -> Matrix:
        scales = self.column_scales_
        if not self.column_means_.any() and (scales == 1).all():
            return X
        values = X.data - self.column_means_[X.indices]
        values /= np.where(scales > 0, scales, np.inf)[X.indices]
        return csr((values, X.indices, X.indptr), X.shape)

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        """`y` is ignored."""
        limits, warm = limits_of(self), self._starts_warm()
        check_flags(fit_offsets=self.fit_offsets)
        rng = self._rng()
        table = _observed(X)
        if not table.nnz:
            raise ValueError("X has no observed entry")
        wide, start = table.shape[0] < table.shape[1], None
        if warm and (len(self.scores_), self.n_features_in_) == table.shape:
            start = self._low_rank().T if wide else self._low_rank()
        self._record_features(X, table)
        self._choose_units(table)
        table = self._standardized(table)
        self.mean_ = float(table.data.mean()) if self.fit_offsets else 0.0
        with self._team() as team, limits.progress:
            entries = Entries.of(table.T.tocsr() if wide else table, team)
            entries = entries.holding(entries.values - self.mean_)
            if self.alpha is None:
                self.alpha_, start = self._choose_alpha(entries, limits, rng)
            else:
                self.alpha_ = check_real("alpha", self.alpha, above=0)
                self.alphas_, self.rmse_path_ = np.empty((2, 0))
            completer = self._completer(entries, limits, rng)
            if start:
                completer.start_from(start, self.alpha_)
            fit = completer.solve(self.alpha_, limits, certify=True)
            if self.standardize is None:
                with abandoned_at(limits.deadline):
                    self._warn_if_drowned(X, table, entries, fit.Z)
        Z = fit.Z.T if wide else fit.Z
        self.scores_: Floats = Z.L * np.sqrt(Z.s)
        self.components_: Floats = np.ascontiguousarray((Z.R / np.sqrt(Z.s)).T)
        self.singular_values_: Floats = Z.s
        self.row_offsets_: Floats = Z.a
        self.column_offsets_: Floats = Z.b
        self.rank_, self.n_iter_ = len(Z.s), fit.outcome.n_steps
        self.objective_, self.dual_gap_ = fit.objective, fit.outcome.error
        if fit.outcome.stop is not Stop.ROOM or self.max_rank is None:
            advice = {Stop.ROOM: "raise alpha or max_rank"}
            warn_if_short(type(self).__name__, fit.outcome, advice)
        return self

    def predict_entries(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """The fitted table at these cells. The two index arrays are broadcast together."""
        self._check_fitted()
        n, p = len(self.scores_), self.n_features_in_
        rows = check_indices(np.asarray(rows), "rows", n, "rows")
        columns = check_indices(np.asarray(columns), "columns", p, "columns")
        rows, columns = np.broadcast_arrays(rows, columns)
        i, j, V = rows.ravel(), columns.ravel(), self.components_.T
        values = self.mean_ + self.row_offsets_[i] + self.column_offsets_[j]
        for part in slices(len(i), 1 << 13):
            values[part] += np.einsum("ij,ij->i", self.scores_[i[part]], V[j[part]])
        values = self.column_means_[j] + self.column_scales_[j] * values
        return values.reshape(rows.shape)

    def transform(self, X: SamplesLike) -> Floats:
        """X as an array, with its missing entries filled in. Its rows may be new."""
        self._check_fitted()
        table = _observed(X)
        self._check_features(X, table)
        n, p = table.shape
        require_memory(
            8 * n * p, "the whole table", "use predict_entries, or fewer rows"
        )
        Z = replace(self._low_rank(), L=np.zeros((n, self.rank_)), a=np.zeros(n))
        with self._team() as team:
            values = self._standardized(table).data - self.mean_
            entries = Entries.of(table, team).holding(values)
            Z = fit_rows(entries, Z, self.alpha_, self._ridge, exact_steps(self.rank_))
        filled = Z.L @ Z.R.T
        filled += Z.a[:, None]
        filled += Z.b + self.mean_
        filled *= self.column_scales_
        filled += self.column_means_
        filled[np.arange(n).repeat(entries.counts), table.indices] = table.data
        return filled.astype(result_type(X), copy=False)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Those of the input."""
        p = len(super().get_feature_names_out(input_features))  # Which checks them.
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(p)])
        return np.array(names if input_features is None else input_features, object)
