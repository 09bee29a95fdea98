"""FISTA on one small design for each of many targets. See `targets.py`."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs, log, log1p
from libc.string cimport memcpy, memset

from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport exp_negative, larger, smaller
from ..._core.vectors cimport axpy, dot
from ...penalties.prox cimport VectorProx, prox_of

# Factors on the step size, as in `fista.py`: after a step, and after one that was too long.
cdef double GROWTH = 1.1, RETREAT = 0.5
cdef double LEVEL = 1e-12  # The cosine between the slopes and a free column that counts as 0.

cdef enum:
    PERIOD = 8  # Steps between two gaps, which cost two or three steps each.
    MOST_FREE_STEPS = 8  # Of Newton's on the free coefficient.


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


@cython.final
cdef class TargetSolver:
    """Minimises sum_i weight_i loss(y_i, (X w)_i) + alpha penalty(w), from the columns of X."""

    cdef object owner
    cdef const VectorProx* prox
    cdef const double[:, ::1] columns
    cdef const double* y
    cdef const double* weights
    cdef Py_ssize_t n, p, n_penalised
    cdef bint logistic, positive, is_ball
    cdef double alpha, ridge, l1, lightest, radius, first_step
    cdef Pulse pulse
    # Coefficients, and then their scores.
    cdef double[::1] now, before, ahead, trial
    cdef double[::1] slopes, next_slopes, gradient, subgradient
    cdef double objective, gap

    def __init__(self, columns, bint logistic, recipe, double alpha):
        self.columns, self.logistic, self.alpha = columns, logistic, alpha
        (self.p, self.n), self.positive = columns.shape, recipe.positive
        self.owner, self.n_penalised = recipe.compiled(self.p), self.p - recipe.free_last
        self.prox, self.is_ball = prox_of(self.owner), recipe.core == "ball"
        self.ridge, self.l1, self.radius = alpha * recipe.ridge, recipe.l1, recipe.factor
        self.lightest = recipe.l1 + recipe.factor * recipe.lightest
        self.first_step = columns.size / (np.vdot(columns, columns) or 1)
        self.now, self.before, self.ahead, self.trial = np.empty((4, self.p + self.n))
        self.slopes, self.next_slopes = np.empty((2, self.n))
        self.gradient, self.subgradient = np.empty((2, self.p))

    def solve(self, const double[:, ::1] Y, const double[:, ::1] weights,
              const double[::1] constants, double[:, ::1] W, double tol, Py_ssize_t max_steps,
              double[:, ::1] report, checkpoint):
        """Update each row of W, to a gap of `tol` times its objective plus its constant.

        `weights` has one row, or one for each target. A row of `report` gets that sum, the gap
        and the steps.
        """
        cdef Py_ssize_t k, n_steps
        self.pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            for k in range(Y.shape[0]):
                self.y, self.weights = &Y[k, 0], &weights[min(k, weights.shape[0] - 1), 0]
                n_steps = self.descend(&W[k, 0], constants[k], tol, max_steps)
                report[k, 0], report[k, 1] = self.objective + constants[k], self.gap
                report[k, 2] = n_steps

    cdef Py_ssize_t descend(
        self, double* w, double constant, double tol, Py_ssize_t max_steps
    ) except -1 nogil:
        cdef Py_ssize_t size = self.p + self.n, n_steps = 0, n_accelerated = 0, j
        cdef double total = 0, step, momentum, overshoot
        for j in range(self.n):
            total += self.weights[j]
        step, self.objective, self.gap = self.first_step / total, INFINITY, INFINITY
        memcpy(&self.now[0], w, self.p * sizeof(double))
        self.score(&self.now[0])
        memcpy(&self.before[0], &self.now[0], size * sizeof(double))
        while n_steps < max_steps:
            momentum = n_accelerated / (n_accelerated + 3.0)
            for j in range(size):
                self.ahead[j] = self.now[j] + momentum * (self.now[j] - self.before[j])
            step = self.try_steps(GROWTH * step)
            if not step:
                self.gap = INFINITY
                return n_steps
            overshoot = 0
            for j in range(self.p):
                overshoot += (self.ahead[j] - self.trial[j]) * (self.trial[j] - self.now[j])
            memcpy(&self.before[0], &self.now[0], size * sizeof(double))
            memcpy(&self.now[0], &self.trial[0], size * sizeof(double))
            n_steps, n_accelerated = n_steps + 1, 0 if overshoot > 0 else n_accelerated + 1
            if n_steps % PERIOD == 0 or n_steps == max_steps:
                self.certify()
                if self.gap <= tol * (self.objective + constant):
                    break
                beat(&self.pulse)
        memcpy(w, &self.now[0], self.p * sizeof(double))
        return n_steps

    cdef void score(self, double* point) noexcept nogil:
        cdef Py_ssize_t j
        memset(point + self.p, 0, self.n * sizeof(double))
        for j in range(self.p):
            if point[j] != 0:
                axpy(self.n, point[j], &self.columns[j, 0], point + self.p)

    cdef void differentiate(self, const double* z, double* slopes) noexcept nogil:
        """Of the weighted losses."""
        cdef const double* y = self.y
        cdef const double* weights = self.weights
        cdef double margin, odds
        cdef Py_ssize_t i
        if not self.logistic:
            for i in range(self.n):
                slopes[i] = weights[i] * (z[i] - y[i])
            return
        for i in range(self.n):
            margin = y[i] * z[i]
            odds = exp_negative(-fabs(margin))
            slopes[i] = -y[i] * weights[i] * (odds if margin > 0 else 1) / (1 + odds)

    cdef void correlate(self, const double* slopes) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.p):
            self.gradient[j] = dot(self.n, &self.columns[j, 0], slopes)

    cdef double try_steps(self, double step) except -1 nogil:
        """Step from `ahead` to `trial`, and note the penalty's subgradient there.

        Returns the size that suited the curvature, or 0 if a number was not finite.
        """
        cdef double* u = &self.subgradient[0]
        cdef double* x = &self.trial[0]
        cdef const double* start = &self.ahead[0]
        cdef double length, curvature
        cdef Py_ssize_t p = self.p, j
        self.differentiate(start + p, &self.slopes[0])
        self.correlate(&self.slopes[0])
        while True:
            for j in range(p):
                u[j] = start[j] - step * self.gradient[j]
            self.prox.apply(self.prox.owner, u, step * self.alpha, x, &self.pulse)
            self.score(x)
            self.differentiate(x + p, &self.next_slopes[0])
            length = curvature = 0
            for j in range(p):
                length += (x[j] - start[j]) * (x[j] - start[j])
            for j in range(self.n):
                curvature += (self.next_slopes[j] - self.slopes[j]) * (x[p + j] - start[p + j])
            if not length + fabs(curvature) < INFINITY:
                return 0
            if curvature * step <= length or length == 0:
                break
            step *= RETREAT
        for j in range(p):
            u[j] = (u[j] - x[j]) / step
        return step

    cdef bint settle_free_coefficient(self) noexcept nogil:
        """A dual point must be orthogonal to its column. Says whether the slopes now are."""
        cdef const double* column = &self.columns[self.p - 1, 0]
        cdef double* slopes = &self.next_slopes[0]
        cdef double slope, curvature, bend, size = dot(self.n, column, column)
        cdef Py_ssize_t i
        for _ in range(MOST_FREE_STEPS):
            slope, curvature = dot(self.n, column, slopes), 0
            if slope * slope <= LEVEL * LEVEL * size * dot(self.n, slopes, slopes):
                return True
            for i in range(self.n):
                bend = self.weights[i]
                if self.logistic:
                    bend = fabs(slopes[i]) * (1 - fabs(slopes[i]) / bend)
                curvature += bend * column[i] * column[i]
            # Far from its minimum, Newton's step on a logistic loss can overshoot.
            if self.logistic and not slope * slope * size < curvature * curvature * self.n:
                return False
            self.now[self.p - 1] -= slope / curvature
            axpy(self.n, -slope / curvature, column, &self.now[self.p])
            self.differentiate(&self.now[self.p], slopes)
        return False

    cdef void certify(self) noexcept nogil:
        """Set `objective` and `gap`, from the subgradient s that the last prox gave.

        A norm's value is <s, w>. With r for the gradient plus s, its dual norm of the gradient
        is at most alpha plus a crude bound on that of r.
        """
        cdef bint is_level = self.n_penalised == self.p or self.settle_free_coefficient()
        cdef Py_ssize_t m = self.n_penalised, j
        cdef const double* w = &self.now[0]
        cdef double r, squares = 0, total = 0, peak = 0, steepest = 0, excess
        cdef double penalty = dot(m, &self.subgradient[0], w) - self.ridge * dot(m, w, w) / 2
        self.correlate(&self.next_slopes[0])
        for j in range(m):
            r = fabs(self.gradient[j] + self.subgradient[j])
            squares, total, peak = squares + r * r, total + r, larger(r, peak)
            steepest = larger(-self.gradient[j] if self.positive else fabs(self.gradient[j]),
                              steepest)
        self.objective = self.risk() + (0 if self.is_ball else penalty)
        if not is_level:
            self.gap = self.objective
        elif self.is_ball:
            self.gap = self.radius * steepest + dot(m, &self.gradient[0], w)
        elif self.ridge:
            self.gap = squares / (2 * self.ridge)
        else:
            excess = smaller(peak / self.l1, total / self.lightest)
            self.gap = self.objective - self.dual(self.alpha / (self.alpha + excess))
        self.gap = larger(0.0, smaller(self.gap, self.objective))

    cdef double risk(self) noexcept nogil:
        cdef const double* z = &self.now[self.p]
        cdef double total = 0, x
        cdef Py_ssize_t i
        for i in range(self.n):
            if self.logistic:
                x = -self.y[i] * z[i]
                total += self.weights[i] * (larger(x, 0) + log1p(exp_negative(-fabs(x))))
            else:
                total += self.next_slopes[i] * (z[i] - self.y[i]) / 2
        return total

    cdef double dual(self, double scale) noexcept nogil:
        """At that multiple of the slopes."""
        cdef const double* z = &self.now[self.p]
        cdef double total = 0, u
        cdef Py_ssize_t i
        for i in range(self.n):
            u = scale * self.next_slopes[i]
            if self.logistic:
                u = fabs(u) / self.weights[i]
                total -= self.weights[i] * (x_log_x(u) + x_log_x(1 - u))
            else:
                total -= u * (self.y[i] + scale * (z[i] - self.y[i]) / 2)
        return total
