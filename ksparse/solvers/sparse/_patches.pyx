"""Denoising by the sparse codes of patches, alone or in groups that share their atoms.

An image is an array of rows x columns x channels, in units of the noise's deviation.
A patch is known by the flat index of its first pixel.
"""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from libc.math cimport sqrt
from libc.string cimport memset

from ..._core.blas cimport gemm
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport VECTOR_BYTES, ZERO_FLOATS, float_bits, floats


cdef inline void add(Py_ssize_t n, float a, const float* x, float* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * x[i]


cdef inline void add_rows(Py_ssize_t m, const float* a, const float* X, Py_ssize_t n,
                          float* y) noexcept nogil:
    """y += a X, for an m x n matrix X."""
    cdef Py_ssize_t i, j
    cdef float a0, a1, a2, a3
    for i in range(m // 4):
        a0, a1, a2, a3 = a[4 * i], a[4 * i + 1], a[4 * i + 2], a[4 * i + 3]
        for j in range(n):
            y[j] += (a0 * X[j] + a1 * X[n + j]) + (a2 * X[2 * n + j] + a3 * X[3 * n + j])
        X += 4 * n
    for i in range(m % 4):
        add(n, a[m - m % 4 + i], X + i * n, y)


cdef inline float sum_of_squares(Py_ssize_t n, const float* x) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // 4, i
    cdef floats sums = ZERO_FLOATS
    cdef float total = 0
    for i in range(n // lanes):
        sums += (<const floats*>x)[i] * (<const floats*>x)[i]
    for i in range(n - n % lanes, n):
        total += x[i] * x[i]
    for i in range(lanes):
        total += (<float*>&sums)[i]
    return total


def match(const float[:, :, ::1] planes, Py_ssize_t side, const Py_ssize_t[::1] leaders,
          Py_ssize_t radius, Py_ssize_t most, float farthest, checkpoint):
    """For each leader a row: itself, its nearest patches within `radius`, and then -1s.

    `planes` is an image with its channels first. No patch's squared distance from its
    leader exceeds `farthest`.
    """
    cdef Py_ssize_t height = planes.shape[1], width = planes.shape[2]
    cdef Py_ssize_t[:, ::1] groups = np.full((leaders.shape[0], most), -1, np.intp)
    cdef float[::1] kept = np.empty(most, np.float32)
    cdef float[::1] row = np.empty(2 * radius + 1, np.float32)
    cdef float* distances = &row[0]
    cdef const float* pixels
    cdef Py_ssize_t g, y0, x0, left, n, y, x, c, i, j, size
    cdef float value, limit
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    with nogil:
        for g in range(leaders.shape[0]):
            y0, x0 = leaders[g] // width, leaders[g] % width
            left = max(0, x0 - radius)
            n = min(width - side, x0 + radius) + 1 - left
            groups[g, 0], kept[0], size, limit = leaders[g], -1, 1, farthest
            for y in range(max(0, y0 - radius), min(height - side, y0 + radius) + 1):
                memset(distances, 0, n * sizeof(float))
                for c in range(planes.shape[0]):
                    for i in range(side):
                        for j in range(side):
                            value, pixels = planes[c, y0 + i, x0 + j], &planes[c, y + i, left + j]
                            for x in range(n):
                                distances[x] += (pixels[x] - value) * (pixels[x] - value)
                for x in range(n):
                    if distances[x] >= limit or (y == y0 and left + x == x0):
                        continue
                    size = min(size + 1, most)
                    i = size - 1
                    while kept[i - 1] > distances[x]:
                        kept[i], groups[g, i] = kept[i - 1], groups[g, i - 1]
                        i -= 1
                    kept[i], groups[g, i] = distances[x], y * width + left + x
                    if size == most:
                        limit = kept[most - 1]
            beat(&pulse)
    return groups.base


@cython.final
cdef class JointCoder:
    """Forward selection of the atoms that a group of patches shares.

    Tropp, Gilbert and Strauss (2006), with each atom judged after refitting.
    """

    cdef const float[:, ::1] D, columns, G
    cdef Py_ssize_t side, p, k
    cdef float[:, ::1] residuals, correlations  # A row for each patch.
    cdef float[:, ::1] basis, responses  # The atoms taken, made orthonormal; and times D'.
    cdef float[::1] remainders, gains    # By atom.
    cdef float[::1] overlaps             # By basis vector.

    def __init__(self, D, Py_ssize_t side, Py_ssize_t most):
        """D has unit rows, and a group has at most `most` patches."""
        self.D, self.G, self.side = D, D @ D.T, side
        self.k, self.p = D.shape
        self.columns = np.ascontiguousarray(D.T)
        self.residuals = np.empty((most, self.p), np.float32)
        self.correlations = np.empty((most, self.k), np.float32)
        self.basis = np.empty((self.p // 2, self.p), np.float32)
        self.responses = np.empty((self.p // 2, self.k), np.float32)
        self.remainders, self.gains = np.empty((2, self.k), np.float32)
        self.overlaps = np.empty(self.p // 2, np.float32)

    cdef Py_ssize_t best_atom(self, Py_ssize_t m) noexcept nogil:
        cdef float* gains = &self.gains[0]
        cdef const float* remainders = &self.remainders[0]
        cdef const float* c
        cdef int best = 0
        cdef Py_ssize_t i, j
        memset(gains, 0, self.k * sizeof(float))
        for i in range(m):
            c = &self.correlations[i, 0]
            for j in range(self.k):
                gains[j] += c[j] * c[j]
        for j in range(self.k):
            gains[j] = gains[j] / remainders[j] if remainders[j] > <float>1e-3 else 0
        for j in range(self.k):  # Non-negative floats order as integers, which vectorise.
            best = max(best, float_bits(gains[j]))
        j = 0
        while float_bits(gains[j]) != best:
            j += 1
        return j if best else -1

    cdef void take(self, Py_ssize_t j, Py_ssize_t size, Py_ssize_t m) noexcept nogil:
        """Add atom j to `size` others, and refit the patches."""
        cdef float* q = &self.basis[size, 0]
        cdef float* response = &self.responses[size, 0]
        cdef float* remainders = &self.remainders[0]
        cdef float scale = 1 / sqrt(remainders[j]), z
        cdef Py_ssize_t i
        for i in range(self.p):
            q[i] = scale * self.D[j, i]
        for i in range(self.k):
            response[i] = scale * self.G[j, i]
        for i in range(size):
            self.overlaps[i] = -scale * self.responses[i, j]
        add_rows(size, &self.overlaps[0], &self.basis[0, 0], self.p, q)
        add_rows(size, &self.overlaps[0], &self.responses[0, 0], self.k, response)
        for i in range(self.k):
            remainders[i] -= response[i] * response[i]
        for i in range(m):
            z = scale * self.correlations[i, j]
            add(self.p, -z, q, &self.residuals[i, 0])
            add(self.k, -z, response, &self.correlations[i, 0])

    cdef void code(self, Py_ssize_t m, float bound) noexcept nogil:
        """Take atoms out of the first m `residuals` until their squares sum to `bound`."""
        cdef float* R = &self.residuals[0, 0]
        cdef float rss = sum_of_squares(m * self.p, R)
        cdef Py_ssize_t size = 0, j
        if rss <= bound:
            return
        if m == 1:  # GEMM would spend longer packing the atoms.
            memset(&self.correlations[0, 0], 0, self.k * sizeof(float))
            add_rows(self.p, R, &self.columns[0, 0], self.k, &self.correlations[0, 0])
        else:
            gemm(False, False, m, self.k, self.p, <float>1, R, self.p, &self.columns[0, 0],
                 self.k, <float>0, &self.correlations[0, 0], self.k)
        self.remainders[:] = 1
        while rss > bound:
            j = self.best_atom(m) if size < self.basis.shape[0] else -1
            if j < 0:  # The atoms cannot say what is left, but only so much of it is noise.
                for j in range(m * self.p):
                    R[j] *= bound / rss
                return
            self.take(j, size, m)
            rss, size = sum_of_squares(m * self.p, R), size + 1

    def noise(self, const float[:, :, ::1] image, const float[:, :, ::1] means,
              const Py_ssize_t[:, ::1] groups, const float[::1] bounds, checkpoint):
        """What the codes leave out of the image, averaged over the patches at each pixel.

        `groups` is as from `match`. Patches first lose their `means`, and a group of m
        is coded to a squared residual of `bounds[m]`.
        """
        cdef Py_ssize_t width = image.shape[1], n_channels = image.shape[2]
        cdef Py_ssize_t run = self.side * n_channels, g, m, i, j, c, y, x
        cdef float[:, :, ::1] total = np.zeros_like(image)
        cdef float[:, ::1] counts = np.zeros((image.shape[0], width), np.float32)
        cdef float[::1] level = np.empty(run, np.float32)
        cdef float* patch
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            for g in range(groups.shape[0]):
                m = 0
                while m < groups.shape[1] and groups[g, m] >= 0:
                    y, x = groups[g, m] // width, groups[g, m] % width
                    for j in range(self.side):
                        for c in range(n_channels):
                            level[j * n_channels + c] = means[y, x, c]
                    for i in range(self.side):
                        patch = &self.residuals[m, i * run]
                        for j in range(run):
                            patch[j] = (&image[y + i, x, 0])[j] - level[j]
                    m += 1
                self.code(m, bounds[m])
                for j in range(m):
                    y, x = groups[g, j] // width, groups[g, j] % width
                    for i in range(self.side):
                        add(run, 1, &self.residuals[j, i * run], &total[y + i, x, 0])
                        for c in range(self.side):
                            counts[y + i, x + c] += 1
                if m > 1 or g % 16 == 0:
                    beat(&pulse)
        return total.base / counts.base.clip(1)[:, :, None]
