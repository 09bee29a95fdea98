"""The loops of `dag_newton.py`, which defines the symbols.

Group v has the entries starts[v] to starts[v + 1] of a split, and `column` gives
their columns, in rising order.
"""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from scipy.linalg.cython_lapack cimport dposv, sposv

from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport real

include "patterns.pxi"


cdef class Projection:
    """The point z of one inner problem, with its projection on the balls."""

    cdef const Py_ssize_t[::1] starts, column
    cdef const double[::1] tau, sigmas, xi
    cdef double[::1] z, zz, zs, ss

    def __init__(self, starts, column, tau, sigmas, xi):
        self.starts, self.column = starts, column
        self.tau, self.sigmas, self.xi = tau, sigmas, xi
        self.z = np.empty(len(xi))
        self.zz, self.zs, self.ss = np.empty((3, len(tau)))

    def move_to(self, const double[::1] w, double[::1] projected, double[::1] F):
        """Write P z, and add it to F by column.

        Returns the sum of |P_v z_v - xi_v|^2 / sigma_v, which an outer step would move.
        """
        cdef Py_ssize_t v, k
        cdef double total, shrink, moved = 0
        with nogil:
            for v in range(self.tau.shape[0]):
                total = 0
                for k in range(self.starts[v], self.starts[v + 1]):
                    self.z[k] = self.xi[k] + self.sigmas[v] * w[self.column[k]]
                    total += self.z[k] * self.z[k]
                self.zz[v], shrink = total, self.shrinkage(v, total)
                total = 0
                for k in range(self.starts[v], self.starts[v + 1]):
                    projected[k] = shrink * self.z[k]
                    F[self.column[k]] += projected[k]
                    total += (projected[k] - self.xi[k]) * (projected[k] - self.xi[k])
                moved += total / self.sigmas[v]
        return moved

    cdef inline double shrinkage(self, Py_ssize_t v, double square) noexcept nogil:
        return self.tau[v] / max(sqrt(fabs(square)), self.tau[v])

    def inside(self):
        """The groups whose z is in its ball."""
        return np.sqrt(self.zz) <= self.tau

    def linearize(self, double[::1] shift, double[::1] u):
        """The Jacobian of the sum of P_v z_v is diag(d) - sum of u_v u_v'.

        Adds d to `shift`, and writes the split u.
        """
        cdef Py_ssize_t v, k
        cdef double shrink, factor
        with nogil:
            for v in range(self.tau.shape[0]):
                shrink = self.shrinkage(v, self.zz[v])
                factor = sqrt(self.sigmas[v] * shrink / self.zz[v]) if shrink < 1 else 0
                for k in range(self.starts[v], self.starts[v + 1]):
                    shift[self.column[k]] += self.sigmas[v] * shrink
                    u[k] = factor * self.z[k]

    cdef double pull(self, double t) noexcept nogil:
        """The penalty's derivative along the step, at length t."""
        cdef Py_ssize_t v
        cdef double along, reach, total = 0
        for v in range(self.tau.shape[0]):
            reach = t * self.sigmas[v]
            along = self.zs[v] + reach * self.ss[v]
            total += along * self.shrinkage(v, self.zz[v] + reach * (self.zs[v] + along))
        return total

    def step_length(self, const double[::1] step, double slope, double curvature):
        """1, or near where the derivative along the step changes sign.

        The quadratic's part of that derivative is slope + t curvature.
        """
        cdef Py_ssize_t v, k
        cdef double s, small, found, low = 0, high = 1, t = 1
        with nogil:
            for v in range(self.tau.shape[0]):
                self.zs[v] = self.ss[v] = 0
                for k in range(self.starts[v], self.starts[v + 1]):
                    s = step[self.column[k]]
                    self.zs[v] += self.z[k] * s
                    self.ss[v] += s * s
            small = 0.01 * fabs(slope + self.pull(0))
            for _ in range(40):
                found = slope + t * curvature + self.pull(t)
                if found <= small and (t == 1 or found >= -small):
                    break
                low, high = (t, high) if found < 0 else (low, t)
                t = (low + high) / 2
        return t


def jacobian(
    const double[:, ::1] G, const double[::1] shift, const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] column, const real[::1] u, real[:, ::1] J,
):
    """The upper triangle of J = G + diag(shift) - sum of u_v u_v'."""
    cdef Py_ssize_t m = G.shape[0], v, a, b, end, offset
    cdef real* row
    cdef real factor
    with nogil:
        for a in range(m):
            for b in range(a, m):
                J[a, b] = <real>G[a, b]
            J[a, a] += <real>shift[a]
        for v in range(starts.shape[0] - 1):
            end = starts[v + 1]
            for a in range(starts[v], end):
                row, factor, offset = &J[column[a], 0], u[a], column[a] - a
                if factor == 0:
                    continue
                if column[end - 1] == end - 1 + offset:  # Consecutive columns.
                    for b in range(a, end):
                        row[b + offset] -= factor * u[b]
                else:
                    for b in range(a, end):
                        row[column[b]] -= factor * u[b]


def solve_in_place(real[:, ::1] J, real[::1] b):
    """From that triangle. Returns whether J is definite."""
    cdef int m = J.shape[0], one = 1, info
    with nogil:
        if real is float:
            sposv("L", &m, &one, &J[0, 0], &m, &b[0], &m, &info)
        else:
            dposv("L", &m, &one, &J[0, 0], &m, &b[0], &m, &info)
    return info == 0


def multiply_out(const double[:, ::1] factors, Py_ssize_t first, const Py_ssize_t[:, :] recipe,
                 double[:, ::1] Phi):
    """Fill Phi from the columns of `factors` that begin at `first`. Both start with the root.

    A row of the recipe is a node: a range of Phi's earlier rows, times a range of the factors'.
    """
    cdef Py_ssize_t n = Phi.shape[1], row = 1, node, a, b, c
    cdef const double* left
    cdef const double* right
    cdef double* out
    with nogil:
        memcpy(&Phi[0, 0], &factors[0, first], n * sizeof(double))
        for node in range(recipe.shape[0]):
            for a in range(recipe[node, 0], recipe[node, 1]):
                for b in range(recipe[node, 2], recipe[node, 3]):
                    left, right, out = &Phi[a, 0], &factors[b, first], &Phi[row, 0]
                    for c in range(n):
                        out[c] = left[c] * right[c]
                    row += 1
