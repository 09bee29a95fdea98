"""The leave-one-out error of kernel ridge within small groups of rows, and its gradient.

`metric.py` defines the model. In a group, G is the inverse of the kernel plus the ridge,
A = G Y, and a row's residual is its row of A over its entry of G's diagonal. All is in
float32, since it only steers a search.
"""

import numpy as np

from libc.string cimport memcpy, memset
from scipy.linalg.cython_lapack cimport spotrf, spotri

from ..._core.blas cimport gemm
from ..._core.simd cimport exp_negative, larger, root, smaller

cdef float NEAREST = 1e-3  # Below this distance, the slope at the kink is damped.
cdef float FARTHEST = 14  # Beyond it the kernel is 0, so that no product is subnormal.
cdef float LEAST_NOISE = 3e-6  # Added to the diagonal, and raised until there is a factor.
cdef float ONE = 1, NONE = 0


cdef class GroupSums:
    """Room for one thread, and the sums of what its groups gave."""

    cdef const float[:, ::1] T, Y, heights, mixing
    cdef const float[::1] weights
    cdef float ridge, linear, quadratic
    cdef int size, width, n_mixed, n_outputs, n_pieces
    cdef const Py_ssize_t* rows

    # The rows' coordinates before and after mixing, the latter transposed, and their gradient.
    cdef float[:, ::1] warped, Z, across, dZ
    cdef float[:, ::1] distances, fallen, G, scaled, W, targets, A, B, pulls
    cdef float[::1] totals, changes
    cdef readonly float[:, ::1] by_heights, by_mixing
    cdef readonly double by_ridge, by_order

    def __init__(self, T, Y, weights, heights, mixing, double ridge, double order, int size):
        self.T, self.Y, self.weights, self.heights, self.mixing = T, Y, weights, heights, mixing
        self.ridge, self.linear, self.quadratic = ridge, min(order, 1), max(order - 1, 0) / 3
        self.size, self.width, self.n_mixed = size, T.shape[1], len(mixing)
        self.n_outputs, self.n_pieces = Y.shape[1], heights.shape[1] - 1
        self.warped, self.Z, self.dZ = np.empty((3, size, self.width), "f")
        self.across = np.zeros((self.width + 3, size), "f")
        self.distances, self.fallen, self.G, self.scaled, self.W = np.empty((5, size, size), "f")
        self.targets, self.A, self.B, self.pulls = np.empty((4, size, self.n_outputs), "f")
        self.totals, self.changes = np.empty((2, max(size, self.width)), "f")
        self.by_heights, self.by_mixing = np.zeros_like(heights), np.zeros_like(mixing)

    def add(self, const Py_ssize_t[:, ::1] groups, double[:, ::1] errors, bint differentiate):
        """Write each row's weighted squared residual. The gradient is of half their sum."""
        cdef Py_ssize_t k
        cdef float noise
        with nogil:
            for k in range(groups.shape[0]):
                self.rows, noise = &groups[k, 0], LEAST_NOISE
                self.place()
                self.measure()
                while not self.invert(noise) and noise < self.size:
                    noise *= 10
                self.leave_out(&errors[k, 0])
                if differentiate:
                    self.weigh_pairs()
                    self.move_points()
                    self.pass_back()

    cdef inline int piece_of(self, float t) noexcept nogil:
        return min(<int>(t * self.n_pieces), self.n_pieces - 1)

    cdef void place(self) noexcept nogil:
        """The coordinates, from the group's mean."""
        cdef int b = self.size, d = self.width, r = self.n_mixed, i, j, piece
        cdef float* means = &self.totals[0]
        cdef const float* ends
        cdef float t
        memset(means, 0, d * sizeof(float))
        for i in range(b):
            for j in range(d):
                t = self.T[self.rows[i], j]
                piece = self.piece_of(t)
                ends = &self.heights[j, piece]
                self.warped[i, j] = ends[0] + (t * self.n_pieces - piece) * (ends[1] - ends[0])
                means[j] += self.warped[i, j]
        for i in range(b):
            for j in range(d):
                self.warped[i, j] -= means[j] * (ONE / b)
        memcpy(&self.Z[0, 0], &self.warped[0, 0], <size_t>b * d * sizeof(float))
        if r:
            gemm(False, False, b, r, r, ONE, &self.warped[0, 0], d, &self.mixing[0, 0], r,
                 NONE, &self.Z[0, 0], d)
        for j in range(d):
            for i in range(b):
                self.across[j, i] = self.Z[i, j]

    cdef void measure(self) noexcept nogil:
        """The distances, from differences, and the exponential of minus each."""
        cdef Py_ssize_t b = self.size, i, j, k
        cdef const float* z
        cdef float* out
        cdef float z0, z1, z2, z3
        for i in range(b):
            out = &self.distances[i, 0]
            memset(out, 0, b * sizeof(float))
            for k in range(0, self.width, 4):
                z = &self.across[k, 0]
                z0, z1, z2, z3 = z[i], z[b + i], z[2 * b + i], z[3 * b + i]
                for j in range(b):
                    out[j] += (square(z[j] - z0) + square(z[b + j] - z1)) + (
                        square(z[2 * b + j] - z2) + square(z[3 * b + j] - z3)
                    )
        cdef float* r = &self.distances[0, 0]
        out = &self.fallen[0, 0]
        for k in range(b * b):
            r[k] = smaller(root(r[k]), FARTHEST)
            out[k] = exp_negative(-r[k]) if r[k] < FARTHEST else NONE

    cdef bint invert(self, float noise) noexcept nogil:
        cdef int b = self.size, info, i, j
        cdef float linear = self.linear, quadratic = self.quadratic
        cdef const float* r = &self.distances[0, 0]
        cdef const float* fallen = &self.fallen[0, 0]
        cdef float* G = &self.G[0, 0]
        for i in range(b * b):
            G[i] = ((quadratic * r[i] + linear) * r[i] + ONE) * fallen[i]
        for i in range(b):
            G[i * b + i] += noise + self.ridge / self.weights[self.rows[i]]
        spotrf("L", &b, G, &b, &info)
        if not info:
            spotri("L", &b, G, &b, &info)
        for i in range(b):
            for j in range(i):
                G[i * b + j] = G[j * b + i]
        return not info

    cdef void leave_out(self, double* errors) noexcept nogil:
        """Also sets the error's derivatives in A, and minus those in G's diagonal."""
        cdef int b = self.size, n = self.n_outputs, i, k
        cdef float residual, weight
        for i in range(b):
            memcpy(&self.targets[i, 0], &self.Y[self.rows[i], 0], n * sizeof(float))
        gemm(False, False, b, n, b, ONE, &self.G[0, 0], b, &self.targets[0, 0], n,
             NONE, &self.A[0, 0], n)
        for i in range(b):
            errors[i], weight = 0, self.weights[self.rows[i]]
            for k in range(n):
                residual = self.A[i, k] / self.G[i, i]
                errors[i] += weight * residual * residual
                self.pulls[i, k] = weight * residual / self.G[i, i]
            self.changes[i] = <float>errors[i] / self.G[i, i]

    cdef void weigh_pairs(self) noexcept nogil:
        """W is the derivative in each entry of the kernel, shared evenly with its mirror image."""
        cdef int b = self.size, n = self.n_outputs, i, j
        cdef float* W = &self.W[0, 0]
        gemm(False, False, b, n, b, ONE, &self.G[0, 0], b, &self.pulls[0, 0], n,
             NONE, &self.B[0, 0], n)
        for i in range(b):
            for j in range(b):
                self.scaled[i, j] = self.changes[i] * self.G[i, j]
        gemm(False, False, b, b, b, ONE, &self.G[0, 0], b, &self.scaled[0, 0], b, NONE, W, b)
        gemm(False, True, b, b, n, -ONE / 2, &self.A[0, 0], n, &self.B[0, 0], n, ONE, W, b)
        gemm(False, True, b, b, n, -ONE / 2, &self.B[0, 0], n, &self.A[0, 0], n, ONE, W, b)
        for i in range(b):
            self.by_ridge += self.W[i, i] / self.weights[self.rows[i]]
            self.W[i, i] = 0

    cdef void move_points(self) noexcept nogil:
        """From W, which is used up, the derivatives in the order and in Z."""
        cdef int b = self.size, d = self.width, i, j
        cdef float kink = ONE - self.linear, bend = self.quadratic, level = self.linear - 2 * bend
        cdef float rough = bend == 0, smooth = (bend != 0) / 3.0, share
        cdef float* totals = &self.totals[0]
        cdef float* changes = &self.changes[0]
        cdef const float* r
        cdef const float* fallen
        cdef float* W
        memset(totals, 0, b * sizeof(float))
        memset(changes, 0, b * sizeof(float))
        for i in range(b):  # W is symmetric, and sums down its columns vectorise.
            W, r, fallen = &self.W[i, 0], &self.distances[i, 0], &self.fallen[i, 0]
            for j in range(b):
                share = W[j] * fallen[j]
                changes[j] += share * r[j] * (rough + smooth * r[j])
                W[j] = share * (kink / larger(r[j], NEAREST) + level + bend * r[j])
                totals[j] += W[j]
        for i in range(b):
            self.W[i, i], self.by_order = -totals[i], self.by_order + changes[i]
        gemm(False, False, b, d, b, 2 * ONE, &self.W[0, 0], b, &self.Z[0, 0], d,
             NONE, &self.dZ[0, 0], d)

    cdef void pass_back(self) noexcept nogil:
        """Through the mixing and the warps."""
        cdef int b = self.size, d = self.width, r = self.n_mixed, i, j, piece
        cdef float t, pull, upper
        if r:
            gemm(True, False, r, r, b, ONE, &self.warped[0, 0], d, &self.dZ[0, 0], d,
                 ONE, &self.by_mixing[0, 0], r)
            gemm(False, True, b, r, r, ONE, &self.dZ[0, 0], d, &self.mixing[0, 0], r,
                 NONE, &self.Z[0, 0], d)
        for i in range(b):
            for j in range(d):
                t, pull = self.T[self.rows[i], j], self.Z[i, j] if j < r else self.dZ[i, j]
                piece = self.piece_of(t)
                upper = pull * (t * self.n_pieces - piece)
                self.by_heights[j, piece] += pull - upper
                self.by_heights[j, piece + 1] += upper


cdef inline float square(float x) noexcept nogil:
    return x * x
