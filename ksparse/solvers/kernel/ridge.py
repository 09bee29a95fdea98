"""Ridge regression in the primal or the dual, with exact leave-one-out residuals.

    minimise sum_i s_i (y_i - f(x_i) - b)^2 + alpha |f|^2

Each form solves one system (M + alpha I) X = B: by Cholesky for a single alpha, and
through the eigenvectors of M for many, or when M + alpha I is not definite. Forming
M squares the condition number, so `turned_ridge.py` takes the features that it would blur.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular

from ..._core.aliases import Floats, Indices, Matrix
from ..._core.caching import cached_property
from ..._core.machine import memory_budget, require_memory
from ..._core.threads import Team, checkpoint, slices
from ...kernels.gram import Gram, refuse_overflow
from ..linalg.definite import Cholesky
from ..linalg.design import Design
from ..linalg.eigen import dense_eigenpairs
from ..linalg.panels import HEIGHT, Panels, product
from ..linalg.rotation import dense
from ..stopping import Outcome
from .leverage import left_out_by_svd

_EPSILON = float(np.finfo(float).eps)
_RESOLUTION = 16 * _EPSILON  # Of an eigenvalue, relative to the largest.
_FIRM = 1e-8
"""The share of its diagonal by which M + alpha I must exceed 0, for a solution to keep
half of its digits."""

_VERY_FIRM = 1e-3  # The share that columns which are far from parallel can spare.
_TRIFLING = 1e-10  # Of an objective. Less rounding than this is left out of its gap.
_LEAST_FOR_FLOAT32, _ROWS_A_TARGET_FOR_FLOAT32 = 2000, 100
"""Rows. Float32 halves the n^3 / 3 operations of a factor, and each refinement then
costs a pass over the kernel and 4 n^2 operations for each target."""

_LEAST_ALPHA_FOR_FLOAT32 = 1e-7
"""Relative to the trace. It keeps the condition number within float32's precision,
which refinement needs in order to converge."""

_CHOLESKYS_A_SPECTRUM = 20
"""Factors that cost about as much as all the eigenvectors. Those take over ten times the
operations, and some of them run at the speed of memory."""

_MOST_DIGITS_APART = 4
"""Powers of ten between diagonal entries. Eigenvalues lose as many of their 16 digits."""

_ENTRIES_A_TASK = 1 << 19  # Of the rotated features, or 4 MB, that a thread holds.
_ROWS_A_TASK = 256  # Enough for BLAS to run at speed, and few enough for Ctrl-C.
_COPIES = 6  # Of the dense features, that a turn or an SVD holds at once.
_MOST_DENSE_ENTRIES = 3e7  # In a dense copy of sparse rows, or 240 MB.
_ADVICE = "set rank= to a few hundred"


@dataclass(frozen=True)
class RidgeFit:
    """Each field has a column, or an entry, for each target."""

    coefficients: Floats
    intercepts: Floats
    residuals: Floats
    objectives: Floats
    gaps: Floats


def affords_copies(Z: Matrix) -> bool:
    """Whether there is room to work on dense copies of Z."""
    entries = Z.shape[0] * Z.shape[1]
    if sp.issparse(Z) and entries > max(_MOST_DENSE_ENTRIES, _COPIES * Z.nnz):
        return False
    return bool(memory_budget(8 * _COPIES * entries) >= 8 * _COPIES * entries)


def rounding_of(objectives: Floats, blur: Floats) -> Floats:
    """How far they may be off, if `blur` is the norm of the errors in their residuals."""
    return _unless_trifling(blur * (2 * np.sqrt(objectives) + blur), objectives)


def _unless_trifling(errors: Floats, objectives: Floats) -> Floats:
    return np.where(errors > _TRIFLING * objectives, errors, 0)


class _System:
    """Solves with M + alpha I, for the matrix M that a subclass defines."""

    size: int
    team: Team
    lengths: Floats  # The roots of M's diagonal, which scale its rounding errors.
    singular = False  # Whether a solve has had to leave out directions.
    uses_spectrum = False
    outcome = Outcome()  # The worst of its solves, if they iterate.

    def _rows_of(self, part: slice) -> Floats:
        """A new array of those rows of M, up to the diagonal block."""
        raise NotImplementedError

    def solve(self, alpha: float, Y: Floats) -> RidgeFit:
        raise NotImplementedError

    def path(self, alphas: Floats, Y: Floats) -> Iterator[RidgeFit]:
        return (self.solve(alpha, Y) for alpha in alphas.tolist())

    @property
    def _error_scales(self) -> Floats:
        return self.lengths

    def is_firm(self, alpha: float, share: float = _FIRM) -> bool:
        """Whether M + alpha I stays definite without that share of its diagonal."""
        spare = alpha - share * self._error_scales**2
        return bool(spare.min() > 0 or self._factor(spare, float))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        n, self.uses_spectrum = self.size, True
        require_memory(24 * n * n, f"the eigenvectors of a {n} x {n} matrix", _ADVICE)
        M = np.empty((n, n))

        def fill(part: slice) -> None:
            M[part, : part.stop] = self._rows_of(part)
            M[: part.start, part] = M[part, : part.start].T

        self.team.map(fill, slices(n, HEIGHT))
        return dense_eigenpairs(M, n, self.team)

    def _reciprocals(self, alpha: float) -> Floats:
        values = self.spectrum[0]
        resolved = np.abs(values + alpha) > _RESOLUTION * np.abs(values).max()
        self.singular |= not resolved.all()
        return np.divide(1, values + alpha, out=np.zeros(self.size), where=resolved)

    def _inverses(self, alphas: Floats) -> tuple[Floats, Floats]:
        """V and D, where V diag(D[:, a]) V' is the inverse of M + alphas[a] I."""
        return self.spectrum[1], np.column_stack([self._reciprocals(a) for a in alphas])

    def _null_part(self, alpha: float, v: Floats) -> Floats | None:
        """What a solve left out of v, if that is more than rounding."""
        if not self.singular:
            return None
        null = self.spectrum[1][:, self._reciprocals(alpha) == 0]
        part = null @ (v @ null)
        return part if part @ part > 1e-12 * (v @ v) else None

    def _factor(
        self, alpha: float | Floats, dtype: type, scale: float = 1.0
    ) -> Panels | None:
        """Factor (M + alpha I) / scale, or return None if that is not definite."""
        n, shifts = self.size, np.zeros(self.size) + alpha
        n_bytes = np.dtype(dtype).itemsize * n * (n + 1) / 2
        require_memory(n_bytes, f"the triangle of a {n} x {n} matrix", _ADVICE)

        def rows_of(part: slice) -> Floats:
            rows = self._rows_of(part)
            np.einsum("ii->i", rows[:, part])[:] += shifts[part]
            out = rows if dtype is float else np.empty(rows.shape, dtype)
            return np.multiply(rows, 1 / scale, out=out, casting="same_kind")

        panels = Panels(n, rows_of, self.team)
        return panels if panels.factor() else None

    def _solve(self, alpha: float, B: Floats) -> Floats:
        if not self.uses_spectrum and (factor := self._factor(alpha, float)):
            return factor.solve(B)
        V = self.spectrum[1]
        return product(V, self._reciprocals(alpha)[:, None] * product(V.T, B))


class PrimalRidge(_System):
    """The problem on the features Z + origin. M is their centred scatter matrix.

    Without an intercept, the mean comes back as a term of rank one, which keeps the
    digits of data that is far from the origin. Unless `centre`, it is never taken out.
    """

    def __init__(
        self,
        Z: Matrix,
        origin: Floats,
        weights: Floats,
        intercept: bool,
        team: Team,
        centre: bool = True,
    ) -> None:
        self.Z, self.origin, self.weights = Z, origin, weights
        self.size, self.intercept, self.team = Z.shape[1], intercept, team
        n_bytes = 8 * (2 + team.size) * self.size**2
        require_memory(n_bytes, f"the products of {self.size} features", _ADVICE)
        columns = Z.tocsc() if sp.issparse(Z) else Z
        self.design = Design(columns, np.zeros(len(weights)), weights, centre, team)
        self.M = self.design.whole_gram()
        self.means = self.design.means + self.design.shifts
        self._restores_mean = centre and not intercept
        squares = np.abs(self.M.diagonal())
        if self._restores_mean:
            squares += self.design.total * (self.means + origin) ** 2
        self.lengths = np.sqrt(squares)

    def _rows_of(self, part: slice) -> Floats:
        return self.M[part, : part.stop].copy()

    def solve(self, alpha: float, Y: Floats) -> RidgeFit:
        s, total, mean = self.weights, self.design.total, self.means + self.origin
        targets, levels = self.design.targets(Y)
        B = self.design.correlate(targets).T
        solution = self._solve(alpha, np.c_[B, mean])
        W, along = solution[:, :-1], solution[:, -1]
        if self._restores_mean:
            free = self._null_part(alpha, mean)  # Such as a constant column.
            along, share = (along, 1 / total) if free is None else (free, 0)
            W = W + np.outer(along, levels - mean @ W) / (share + mean @ along)
        b = levels - mean @ W
        R = Y - levels - (product(self.Z, W) - self.means @ W)
        slope = B - product(self.M, W) - alpha * W
        if self._restores_mean:
            R, slope, b = R + b, slope + total * np.outer(mean, b), np.zeros(len(b))
        objectives = s @ R**2 + alpha * (W**2).sum(axis=0)
        return RidgeFit(W, b, R, objectives, self._gaps(alpha, W, slope, objectives))

    def _gaps(
        self, alpha: float, W: Floats, slope: Floats, objectives: Floats
    ) -> Floats:
        """Bounds from the slope and the least curvature, which allow for M's rounding."""
        lengths, roots = self.lengths[:, None], np.sqrt(objectives)
        blur = _EPSILON * (self.lengths @ np.abs(W) + roots)  # Of the scores.
        steepest = np.abs(slope) + lengths * blur
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            gaps = np.fmin((steepest**2).sum(axis=0) / alpha, objectives)
            scaled = (np.where(lengths > 0, steepest / lengths, 0) ** 2).sum(axis=0)
        for share in _FIRM, _VERY_FIRM:
            # A proof of firmness costs a factor, so it is asked for only if it helps.
            if (gaps <= _TRIFLING * objectives).all() or not self.is_firm(alpha, share):
                break
            gaps = np.fmin(gaps, scaled / share)
        return gaps + rounding_of(objectives, blur)

    def dual_coefficients(self, alpha: float, fit: RidgeFit) -> Floats:
        """Factors on the rows of Z + origin that add up to the fit's weights."""
        if alpha:
            return self.weights[:, None] * fit.residuals / alpha
        mean, total = self.means + self.origin, self.design.total
        scatter = self.M if self.intercept else self.M + total * np.outer(mean, mean)
        V = np.linalg.lstsq(scatter, fit.coefficients, rcond=None)[0]
        shift = -self.means if self.intercept else self.origin
        return self.weights[:, None] * (self.Z @ V + shift @ V)

    def _inverses(self, alphas: Floats) -> tuple[Floats, Floats]:
        """A huge column drowns the small eigenvalues of M. Cholesky ignores scales, so
        such a matrix is first whitened by its factor at the least alpha."""
        least, identity = alphas.min(), np.eye(self.size)
        if np.ptp(np.log10(self.M.diagonal() + least)) < _MOST_DIGITS_APART:
            return super()._inverses(alphas)
        try:
            L = Cholesky(self.M + least * identity).lower
        except np.linalg.LinAlgError:
            return super()._inverses(alphas)
        T = np.empty(L.shape, order="F")
        for part in slices(self.size, _ROWS_A_TASK):
            checkpoint()
            T[:, part] = solve_triangular(L, identity[:, part], lower=True)
        values, U = dense_eigenpairs(product(T, T.T), self.size, self.team)
        stretches = 1 + np.outer(np.maximum(values, 0), alphas - least)
        return product(T.T, U), 1 / stretches

    def left_out(self, alphas: Floats, Y: Floats) -> Floats:
        """Leave-one-out residuals, by sample, target and alpha."""
        (V, D), share = self._inverses(alphas), self.design.centred / self.design.total
        targets, levels = self.design.targets(Y)
        W = (self.design.correlate(targets) @ V).T[:, :, None] * D[:, None]
        mean = (self.means + self.origin) @ V
        stiffness = share + mean**2 @ D
        intercepts = levels[:, None] - np.tensordot(mean, W, 1)
        out = np.empty((*Y.shape, len(alphas)))

        def fill(part: slice) -> float:
            P = self.Z[part] @ V - self.means @ V
            R = (Y[part] - levels)[:, :, None] - np.tensordot(P, W, 1)
            leverage = share + P**2 @ D
            if self._restores_mean:
                coupling = share - P @ (mean[:, None] * D)
                R += (coupling / stiffness)[:, None] * intercepts
                leverage -= coupling * (coupling / stiffness)
            rest = np.maximum(1 - self.weights[part, None] * leverage, _EPSILON)
            out[part] = R / rest[:, None]
            return float(rest.min())

        rests = self.team.map(fill, slices(len(Y), 1 + _ENTRIES_A_TASK // self.size))
        if min(rests) < _FIRM and affords_copies(self.Z):
            rows = np.flatnonzero(self.weights)
            Z = dense(self.Z[rows]) + (-self.means if self.intercept else self.origin)
            s = self.weights[rows]
            out[rows] = left_out_by_svd(Z, s, self.intercept, alphas, Y[rows])
        return out


class DualRidge(_System):
    """The problem on some rows of a kernel. M = u K u, where u holds the weights' roots."""

    CHEAP = 10.0
    """Nanoseconds for a kernel value that is computed again rather than kept. A solve reads
    each value only a few times, and keeping them at least doubles its memory."""

    def __init__(
        self, gram: Gram, rows: Indices, weights: Floats, intercept: bool, team: Team
    ) -> None:
        self.gram, self.rows, self.intercept, self.team = gram, rows, intercept, team
        self.size, self.u = (n := len(rows)), np.sqrt(weights)[:, None]
        self.lengths = self.u[:, 0] * np.sqrt(np.abs(gram.diagonal[rows]))
        self._kept: Panels | None = None
        if gram.cost > self.CHEAP:
            require_memory(8 * n * n, f"a {n} x {n} kernel matrix", _ADVICE)
            self._kept = Panels(n, self._rows_of, team)

    def _rows_of(self, part: slice) -> Floats:
        if self._kept:
            return self._kept.rows_of(part)
        K = self.gram.block(self.rows[part], self.rows[: part.stop])
        if (self.u != 1).any():
            K *= self.u[part]
            K *= self.u[: part.stop].T
        return refuse_overflow(K)

    @property
    def _error_scales(self) -> Floats:
        """The longest row blurs all the eigenvalues, and every sum over the rows."""
        return self.lengths.max(keepdims=True)

    def _times(self, V: Floats) -> Floats:
        if self._kept:
            return self._kept.times(V)
        return self.u * self.gram.combine(self.rows, self.u * V, self.rows, self.team)

    def _refined(self, alpha: float, B: Floats) -> Floats | None:
        """The float64 solution from a float32 factor, at half the time and memory."""
        diagonal = self.lengths**2
        scale = float(diagonal.max()) + alpha
        fewest = max(_LEAST_FOR_FLOAT32, _ROWS_A_TARGET_FOR_FLOAT32 * B.shape[1])
        safe = alpha > _LEAST_ALPHA_FOR_FLOAT32 * diagonal.sum()
        if self.uses_spectrum or self.size < fewest or not safe:
            return None
        if not self.gram.kernel._is_definite():
            return None
        if not (factor := self._factor(alpha, np.float32, scale)):
            return None
        X, previous = factor.solve(B) / scale, 1.0
        while True:
            step = factor.solve(B - self._times(X) - alpha * X) / scale
            X += step
            sizes = np.abs(X).max(axis=0) + np.finfo(float).tiny
            change = float((np.abs(step).max(axis=0) / sizes).max())
            # The error left is about the next change, which falls at a steady rate.
            if change * change / previous <= _EPSILON * (diagonal.sum() / alpha + 1):
                return X
            if not change < previous / 4:
                return None
            previous = change

    def path(self, alphas: Floats, Y: Floats) -> Iterator[RidgeFit]:
        self.uses_spectrum = len(alphas) > _CHOLESKYS_A_SPECTRUM
        return super().path(alphas, Y)

    def _centred(self, Y: Floats) -> tuple[Floats, Floats]:
        levels = np.zeros(Y.shape[1])
        if self.intercept:
            levels = np.average(Y, 0, self.u[:, 0] ** 2)
        return self.u * (Y - levels), levels

    def solve(self, alpha: float, Y: Floats) -> RidgeFit:
        (B, levels), u = self._centred(Y), self.u
        sides = np.c_[B, u] if self.intercept else B
        C = self._refined(alpha, sides)
        C = self._solve(alpha, sides) if C is None else C
        b = np.zeros(len(levels))
        if self.intercept:  # Its value is the one at which the coefficients sum to 0.
            C, along = C[:, :-1], C[:, -1:]
            free = self._null_part(alpha, u[:, 0])
            probe = along[:, 0] if free is None else free
            b = probe @ B / (probe @ u)
            C = C - along * b
        fitted = self._times(C)
        R = B - fitted - u * b
        objectives = (R**2 + alpha * C * fitted).sum(axis=0)
        # No kernel value exceeds the product of two lengths, so this bounds the rounding.
        blur = _EPSILON * np.outer(self.lengths, self.lengths @ np.abs(C))
        errors = (blur * (2 * np.abs(R) + alpha * np.abs(C))).sum(axis=0)
        gaps = ((np.abs(R - alpha * C) + blur) ** 2).sum(axis=0)
        gaps += _unless_trifling(errors, objectives)
        return RidgeFit(u * C, levels + b, R / u, objectives, gaps)

    def dual_coefficients(self, alpha: float, fit: RidgeFit) -> Floats:
        return fit.coefficients

    def left_out(self, alphas: Floats, Y: Floats) -> Floats:
        """Each residual is a coefficient over its diagonal entry of the inverse."""
        (V, D), u = self._inverses(alphas), self.u
        # Where alpha is lost in rounding, the inverse is huge. Those directions hold
        # the residuals, so unlike a solve, this cannot leave them out.
        D[D == 0] = 1 / (_RESOLUTION * (np.abs(self.spectrum[0]).max() or 1))
        W = product(V.T, self._centred(Y)[0])[:, :, None] * D[:, None]
        ones = V.T @ u
        along = ones * D
        stiffness = ones[:, 0] @ along
        if self.intercept:
            W -= along[:, None] * np.tensordot(ones[:, 0], W, 1) / stiffness
        out = np.empty((*Y.shape, len(alphas)))

        def fill(part: slice) -> None:
            diagonal = V[part] ** 2 @ D
            if self.intercept:
                diagonal -= (V[part] @ along) ** 2 / stiffness
            out[part] = np.tensordot(V[part], W, 1) / (u[part] * diagonal)[:, None]

        self.team.map(fill, slices(self.size, _ROWS_A_TASK))
        return out
