"""A least-squares problem as the sparse solvers read it: weighted and centred."""

import math
from copy import copy
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Mask, Matrix
from ..._core.caching import cached_property
from ..._core.columns import is_nearly_full
from ..._core.deadline import Deadline
from ..._core.sparse_arrays import csc
from ..._core.threads import Team, checkpoint, slices
from ..._core.validation import check_finite
from .compiled import _design

# Multiplications in one call to BLAS: a fifth of a second or so.
PRODUCTS_A_PIECE = 1 << 32
_ENTRIES_WORTH_SHARING = 1 << 20  # A pass over fewer takes less than waking a thread.
_PRODUCTS_WORTH_SHARING = 10**7  # The same for the multiplications of a matrix product.
_ENTRIES_A_PIECE = 1 << 21  # Of a centred copy: enough for BLAS's rate, and only 16 MB.
_ENTRIES_IN_CACHE = 1 << 16  # 512 kB, a common size of the L2 cache.
# Residuals for which one stream over X beats BLAS, which would first pack a copy of X.
_STREAMED = range(3, 49)
# Residuals in one sparse pass: a cache line of them for each row of X.
_SPARSE_LANES = 8
_PASSES_A_TASK = 8  # Sparse ones, between two looks for Ctrl-C.
# Forming X'X costs about as much as one pass over X for every so many columns, since BLAS
# runs that much faster than memory. A working set takes a pass for each solution, and a few
# to begin with. Batches make the solutions of a long path cheaper than that.
_COLUMNS_A_PASS = 20
_COLUMNS_TO_BEGIN = 108
_LONG_PATH = 100  # Solutions.
_FAR = 100  # Standard deviations from 0, beyond which implicit centring loses digits.


class GramDesign:
    """|y - X w|^2, known only through X'X, X'y and y'y."""

    scales: Floats | None = None  # See `Design`.

    def __init__(self, gram: Floats, xy: Floats, yy: float, rank: int) -> None:
        self._gram: Floats | None = gram
        self.xy, self.yy, self.rank = xy, yy, rank
        # They set the scale of rounding errors. A norm of 0 leaves its column out.
        self.norms: Floats = np.sqrt(gram.diagonal())

    @property
    def n_columns(self) -> int:
        return len(self.norms)

    def forms_gram(self, n_solutions: int, deadline: Deadline) -> bool:
        """Whether `whole_gram` suits that many solutions, and is ready in time."""
        return True

    def whole_gram(self) -> Floats:
        assert self._gram is not None
        return self._gram

    def gram_of(self, columns: Indices) -> Floats:
        return self.whole_gram().take(columns, axis=0).take(columns, axis=1)

    def in_given_units(self, columns: Indices, W: Floats) -> Floats:
        """Coefficients on those columns, for X as it was given."""
        return W if self.scales is None else W * self.scales[columns]

    def in_own_units(self, W: Floats, columns: Indices | slice = slice(None)) -> Floats:
        return W if self.scales is None else W / self.scales[columns]

    def exclude(self, columns: Mask) -> None:
        self.norms = np.where(columns, 0, self.norms)

    def subset(self, columns: Indices) -> Self:
        smaller = copy(self)
        smaller.xy, smaller.norms = self.xy[columns], self.norms[columns]
        if self._gram is not None:
            smaller._gram = self._gram[np.ix_(columns, columns)]
        return smaller

    def evaluate(self, w: Floats) -> tuple[Floats, float]:
        """X'r and r'r for the residual r of one solution."""
        c = self.xy - self.whole_gram() @ w
        return c, max(0.0, self.yy - float(w @ (self.xy + c)))


class Design(GramDesign):
    """Column j is `unit * (X[:, j] - mean)`, where `unit` holds the weights' roots.

    That matrix is never formed. An array stays as it is, in either order and either
    precision. A CSC matrix is kept multiplied by `unit`, but not centred.

    With `standardize`, each column is also multiplied by its entry of `scales`, which gives it
    a weighted variance of 1. Everything else here is of those columns. A CSC matrix is kept
    so scaled, and an array is scaled as it is read.
    """

    means: Floats
    curvatures: Floats

    def __init__(
        self,
        X: Matrix,
        y: Floats,
        weights: Floats | None,
        centre: bool,
        team: Team,
        standardize: bool = False,
    ) -> None:
        X = X.toarray(order="F") if is_nearly_full(X) else X
        self.team, self.centred, self.sparse = team, centre, sp.issparse(X)
        self.weighted = weights is not None and bool((weights != 1).any())
        self.weights = np.ones(len(y)) if weights is None else weights
        self.unit, self.total = np.sqrt(self.weights), float(self.weights.sum())
        n_counted, self._gram = int(np.count_nonzero(self.weights)), None
        self.rank = n_counted - 1 if centre else n_counted
        self._anchor = int(np.argmax(self.weights))
        self._centre_target(y)
        self.shifts = np.zeros(X.shape[1])
        self._measure(X)
        far = np.abs(self.means) > _FAR * np.sqrt(self.curvatures / self.total)
        if (far & (self.curvatures > 0)).any():
            self._measure(self._shifted(X, far))
        self._owed: Floats | None = None  # The scales that `X` does not have in it.
        if standardize:
            self._standardize()
        spread = self.curvatures + self.total * self.means**2
        self.norms = np.sqrt(spread) * (self.curvatures > 0)

    def _standardize(self) -> None:
        """As in glmnet, a deviation is from the mean even without an intercept."""
        squares = self.curvatures
        if not self.centred:
            centred = Design(self._unscaled, self.y, self.weights, True, self.team)
            squares = np.where(centred.curvatures > 0, centred.curvatures, squares)
        scales = self.scales = np.sqrt(
            self.total / np.where(squares > 0, squares, self.total)
        )
        self.shifts = self.shifts * scales
        if self.sparse:
            X = self._unscaled
            data = X.data * scales.repeat(np.diff(X.indptr))
            self._measure(csc((data, X.indices, X.indptr), X.shape))
        else:
            self.means, self.xy = self.means * scales, self.xy * scales
            self.curvatures, self._owed = self.curvatures * scales**2, scales

    @property
    def column_scales(self) -> Floats:
        """What each column of `X` must be multiplied by."""
        return np.ones(self.n_columns) if self._owed is None else self._owed

    def _centre_target(self, y: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            origin = y[self._anchor] if self.centred else 0.0
            excess = self.weights @ (y - origin) / self.total if self.centred else 0.0
            self.y_mean = float(origin + excess)
            self.y = self.unit * (y - origin - excess)
            self.yy = float(self.y @ self.y)
        if not self.yy < 1e300 or (self.yy < 1e-280 and self.y.any()):
            raise ValueError("y is too large or too small to square: scale y")

    def _measure(self, X: Matrix) -> None:
        """Set X and its columns' means, squared norms and products with y."""
        self._unscaled = X
        if self.sparse:
            data = _design.scaled_entries(X.T, self.unit) if self.weighted else X.data
            self.X = csc((data, X.indices, X.indptr), X.shape)
            moments = _design.sparse_moments(self.X.T, self.unit, self.y, self.centred)
        else:
            self.X, moments = X, self._dense_moments(X)
        self.means, self.curvatures, self.xy = moments
        if not self.curvatures.max() < 1e300:
            check_finite(X.data if self.sparse else X, "X")
            raise ValueError("X is too large to square: scale X")
        if self.curvatures.max() < 1e-280 and 0 < abs(self.X).max() < 1e-100:
            raise ValueError("X is too small to square: scale X")

    def _dense_moments(self, X: Floats) -> Floats:
        # Measured from one of its own values, a constant column is exactly 0.
        origin = X[self._anchor].astype(float) if self.centred else np.zeros(X.shape[1])
        out, target = np.zeros((3, X.shape[1])), self.unit * self.y
        add, rows = (
            (_design.moments_by_row, X)
            if X.flags.c_contiguous
            else (_design.moments_by_column, X.T)
        )
        self.team.map(
            lambda part: add(
                rows, origin, self.weights, target, out, part.start, part.stop
            ),
            self._column_parts(X),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            excess = out[0] / self.total if self.centred else 0.0
            out[1] = np.maximum(out[1] - excess * out[0], 0)
            out[0] = origin + excess
        return out

    def _shifted(self, X: Matrix, far: Mask) -> Matrix:
        row = X[[self._anchor]]
        self.shifts = far * (row.toarray() if self.sparse else row)[0].astype(float)
        if not self.sparse:
            return X - self.shifts
        return X - csc(np.ones((X.shape[0], 1))) @ csc(self.shifts[None])

    def _column_parts(self, X: Matrix) -> list[slice]:
        """Column ranges of about equal work, one for each thread that is worth using."""
        p = X.shape[1]
        n_parts = self.team.size if X.size > _ENTRIES_WORTH_SHARING else 1
        if not self.sparse:
            return slices(p, -(-p // n_parts))
        shares = np.arange(1, n_parts) * X.nnz / n_parts
        cuts = [0, *np.searchsorted(X.indptr, shares), p]
        return [slice(cuts[k], cuts[k + 1]) for k in range(n_parts)]

    def targets(self, Y: Floats) -> tuple[Floats, Floats]:
        """The columns of Y as rows that are centred and weighted like y, and their means."""
        with np.errstate(over="ignore", invalid="ignore"):
            origin = Y[self._anchor] if self.centred else np.zeros(Y.shape[1])
            rows = np.subtract(Y.T, origin[:, None], order="C")
            excess = rows @ self.weights / self.total if self.centred else origin
            rows -= excess[:, None]
            rows *= self.unit
            yy = np.einsum("ij,ij->i", rows, rows)
        if not yy.max() < 1e300 or rows[yy < 1e-280].any():
            raise ValueError("y is too large or too small to square: scale y")
        return rows, origin + excess

    def with_target(self, y: Floats) -> Self:
        """The same columns, and their Gram matrix if it exists, for another target."""
        other = copy(self)
        other._centre_target(y)
        vars(other).pop("xy", None)
        return other

    @cached_property
    def xy(self) -> Floats:
        """For a later target. It takes a pass over X, which a fit out of time is spared."""
        return self.correlate(self.y[None])[0]

    def subset(self, columns: Indices) -> Self:
        smaller = super().subset(columns)
        smaller.X, smaller.shifts = self.raw_columns(columns), self.shifts[columns]
        smaller.means, smaller._owed = self.means[columns], None
        smaller.scales = None if self.scales is None else self.scales[columns]
        smaller.curvatures = self.curvatures[columns]
        return smaller

    @property
    def sizes(self) -> Floats:
        """The columns' norms as they were given, which set the rounding of their entries."""
        offsets = self.total**0.5 * (self.means + self.shifts)
        return np.hypot(np.sqrt(self.curvatures), offsets)

    def gram_of(self, columns: Indices) -> Floats:
        if self._gram is not None:
            return super().gram_of(columns)
        if self.sparse:
            return self.sparse_gram(columns, columns)
        rows = self.take(columns)
        return rows @ rows.T

    def intercepts(self, columns: Indices, W: Floats) -> Floats:
        """For each row of W, a solution on `columns`."""
        return self.y_mean - W @ (self.means + self.shifts)[columns]

    def raw_columns(self, columns: Indices) -> Matrix:
        by_row = not self.sparse and self.X.flags.c_contiguous
        raw = self.X.take(columns, axis=1) if by_row else self.X[:, columns]
        return raw if self._owed is None else raw * self._owed[columns]

    def centred_rows(self, rows: slice) -> Floats:
        """As an array, without the rows' weights if X is one."""
        X = self.X[rows].toarray() if self.sparse else self.X[rows]
        return (X if self._owed is None else X * self._owed) - self.means

    def take(self, columns: Indices) -> Floats:
        """Those columns, as the rows of a float64 array."""
        raw, means = self.raw_columns(columns).T, self.means[columns, None]
        if self.sparse:
            return raw.toarray() - means * self.unit
        rows = np.subtract(raw, means, order="C")
        return np.multiply(rows, self.unit, out=rows) if self.weighted else rows

    def correlate(self, R: Floats, out: Floats | None = None) -> Floats:
        """R X, for residuals in the rows of R. Centring has nothing to add to those."""
        out = np.empty((len(R), self.n_columns)) if out is None else out
        if self.sparse:
            for group in slices(len(R), _SPARSE_LANES):
                self._correlate_sparse(R[group], out[group])
            return out
        R = R * self.unit if self.weighted else R

        def multiply(part: slice) -> None:
            streams = len(R) in _STREAMED and self.X.size > _ENTRIES_IN_CACHE
            if self.X.dtype == np.float64 and not streams:
                np.matmul(R, self.X[:, part], out=out[:, part])
            else:
                _design.dense_correlations(self.X, R, out, part.start, part.stop)

        self.team.map(multiply, self._column_parts(self.X))
        return out if self._owed is None else np.multiply(out, self._owed, out=out)

    def _correlate_sparse(self, R: Floats, out: Floats) -> None:
        lanes, columns = np.zeros((R.shape[1], _design.sparse_lanes(len(R)))), self.X.T
        lanes[:, : len(R)] = R.T
        self.team.map(
            lambda part: _design.sparse_correlations(
                columns, lanes, out, part.start, part.stop
            ),
            self._column_parts(self.X),
        )

    def fitted(self, columns: Indices, W: Floats) -> Floats:
        """X w as a row, for each row of W, a solution on `columns`."""
        out = np.zeros((len(W), len(self.y)))
        if self.sparse:
            out -= np.outer(W @ self.means[columns], self.unit)
            _design.add_sparse_rows(self.X.T, columns, W, out)
            return out
        for piece in slices(len(columns), 16 + _ENTRIES_A_PIECE // len(self.y)):
            out += W[:, piece] @ self.take(columns[piece])
        return out

    def without_row_weights(self) -> Self:
        """For `times` and `transpose_times`. The columns' moments stay weighted."""
        other = copy(self)
        other.X, other.weighted = self._unscaled.astype(float, copy=False), False
        return other

    def times(self, W: Floats) -> Floats:
        """X W, with a column for each of W's."""
        scaled = W if self._owed is None else (W.T * self._owed).T
        return self.X @ scaled - self.means @ W

    def transpose_times(self, U: Floats) -> Floats:
        """X'U, for columns of U that need not be centred."""
        products = self.correlate(np.ascontiguousarray(U.T)).T
        return (
            products - np.outer(self.means, U.sum(axis=0)) if self.centred else products
        )

    def evaluate(self, w: Floats) -> tuple[Floats, float]:
        support = np.flatnonzero(w)
        if not support.size:
            return self.xy, self.yy
        R = self.y - self.fitted(support, w[None, support])
        return self.correlate(R)[0], float(R[0] @ R[0])

    def beats_zero(self, Y: Floats, W: Floats, penalty: float) -> bool:
        """Whether W, at that cost, is a better start than 0. One from other data may not be."""
        support = np.flatnonzero(W.any(axis=0))
        with np.errstate(over="ignore", invalid="ignore"):
            R = Y - self.fitted(support, W.take(support, axis=1))
            return bool(np.vdot(R, R) + 2 * penalty <= np.vdot(Y, Y))

    def sparse_gram(self, rows: Indices, cols: Indices) -> Floats:
        columns, out = self.X.T, np.empty((len(rows), len(cols)))

        def multiply(part: slice) -> None:
            checkpoint()
            _design.sparse_products(columns, rows[part], cols, out[part])

        worth_sharing = (
            len(rows) * self.n_entries(cols) > _SPARSE_LANES * _ENTRIES_WORTH_SHARING
        )
        n_passes = math.ceil(len(rows) / (_SPARSE_LANES * self.team.size))
        size = _SPARSE_LANES * min(_PASSES_A_TASK, n_passes)
        self.team.map(multiply, slices(len(rows), size if worth_sharing else len(rows)))
        if self.centred:
            out -= self.total * np.outer(self.means[rows], self.means[cols])
        return out

    def n_entries(self, columns: Indices) -> int:
        if not self.sparse:
            return len(columns) * len(self.y)
        return int((self.X.indptr[columns + 1] - self.X.indptr[columns]).sum())

    def suits_whole_gram(self, n_solutions: int) -> bool:
        """Whether X'X costs less than the passes that working sets would make."""
        n, p = self.X.shape
        if self._gram is not None or p <= _COLUMNS_TO_BEGIN + _COLUMNS_A_PASS:
            return True
        affordable = _COLUMNS_TO_BEGIN + _COLUMNS_A_PASS * min(n_solutions, _LONG_PATH)
        return not self.sparse and p <= min(n, affordable)

    def forms_gram(self, n_solutions: int, deadline: Deadline) -> bool:
        if not self.suits_whole_gram(n_solutions):
            return False
        self._form_gram(deadline)
        return self._gram is not None

    def whole_gram(self) -> Floats:
        self._form_gram(Deadline())
        return super().whole_gram()

    def _form_gram(self, deadline: Deadline) -> None:
        if self._gram is None and self.sparse:
            everything = np.arange(self.n_columns)
            self._gram = self.sparse_gram(everything, everything)
        elif self._gram is None:
            self._gram = self._dense_gram(deadline)

    def _dense_gram(self, deadline: Deadline) -> Floats | None:
        n, p = self.X.shape
        as_it_is = not (self.weighted or self.centred) and self.X.dtype == np.float64
        height = _ENTRIES_A_PIECE // p
        if as_it_is:  # With no copy to keep small, longer products run faster.
            height *= 4
        unfinished, scales = [], self.column_scales
        means = self.means / scales

        def add_up(part: slice) -> Floats:
            total = np.zeros((p, p))
            for piece in slices(part.stop - part.start, height + 1):
                if piece.start and deadline.passed:
                    unfinished.append(part)
                    break
                rows, unit = self.X[part][piece], self.unit[part][piece]
                if self.weighted:
                    rows = (rows[unit > 0] - means) * unit[unit > 0, None]
                elif not as_it_is:
                    rows = rows - means
                total += rows.T @ rows
            return total

        n_parts = min(
            self.team.size, 1 + n // (2 * p), 1 + n * p * p // _PRODUCTS_WORTH_SHARING
        )
        first, *others = self.team.map(add_up, slices(n, -(-n // n_parts)))
        G = sum(others, first)
        if self._owed is not None:
            G *= np.outer(scales, scales)
        return None if unfinished else G
