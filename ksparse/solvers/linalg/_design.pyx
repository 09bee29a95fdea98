"""Passes over a design matrix that BLAS does not offer."""

import numpy as np

from libc.math cimport fabs, fabsf, sqrt
from libc.stdint cimport int8_t, int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.memory cimport aligned, allocate, prefetch
from ..._core.rows cimport Rows, view_rows
from ..._core.simd cimport VECTOR_BYTES, ZERO_DOUBLES, doubles, larger, real
from ..._core.strips cimport STRIP_BYTES, STRIP_ROWS, multiply_strip
from ..._core.vectors cimport dot

include "sketch.pxi"

cdef enum:
    PIECE = 256


def moments_by_row(const real[:, ::1] X, const double[::1] origin, const double[::1] weights,
                   const double[::1] target, double[:, ::1] out, Py_ssize_t first,
                   Py_ssize_t last):
    """With Z = X - origin, add weights'Z, weights'Z^2 and target'Z to the rows of `out`.

    Only for the columns from `first` to `last`.
    """
    cdef Py_ssize_t n = X.shape[0], pair, i, other, j
    cdef double z0, z1, w0, w1, t0, t1
    cdef const real* x0
    cdef const real* x1
    cdef const double* centre = &origin[0]
    cdef double* sums = &out[0, 0]
    cdef double* squares = &out[1, 0]
    cdef double* products = &out[2, 0]
    with nogil:
        for pair in range((n + 1) // 2):  # Two rows at a time halve the stores.
            i, other = 2 * pair, min(2 * pair + 1, n - 1)
            x0, w0, t0 = &X[i, 0], weights[i], target[i]
            x1, w1, t1 = &X[other, 0], weights[other] * (other > i), target[other] * (other > i)
            for j in range(first, last):
                z0, z1 = x0[j] - centre[j], x1[j] - centre[j]
                sums[j] += w0 * z0 + w1 * z1
                squares[j] += w0 * z0 * z0 + w1 * z1 * z1
            for j in range(first, last):
                products[j] += t0 * (x0[j] - centre[j]) + t1 * (x1[j] - centre[j])


def moments_by_column(const real[:, ::1] columns, const double[::1] origin,
                      const double[::1] weights, const double[::1] target,
                      double[:, ::1] out, Py_ssize_t first, Py_ssize_t last):
    """As `moments_by_row`, given the transpose of X."""
    cdef Py_ssize_t n = columns.shape[1], j, piece, start, size, i
    cdef double z[PIECE]
    cdef double squared[PIECE]
    with nogil:
        for j in range(first, last):
            for piece in range((n + PIECE - 1) // PIECE):
                start = piece * PIECE
                size = min(<Py_ssize_t>PIECE, n - start)
                for i in range(size):
                    z[i] = columns[j, start + i] - origin[j]
                    squared[i] = z[i] * z[i]
                out[0, j] += dot(size, &weights[start], z)
                out[1, j] += dot(size, &weights[start], squared)
                out[2, j] += dot(size, &target[start], z)


cdef struct Quartet:
    # Four columns of X, as steps from an entry of the first.
    Py_ssize_t down, second, third, fourth
    Py_ssize_t ahead, pace  # What to prefetch at the first row, and how that moves.


cdef inline void add_products(
    const real* x, Quartet step, const doubles* R, int n_vectors, Py_ssize_t n_rows,
    doubles* sums,
) noexcept nogil:
    """Four columns of X times up to three vectors of R. Each has three vectors of `sums`."""
    cdef doubles a0 = sums[0], a1 = sums[1], a2 = sums[2]
    cdef doubles b0 = sums[3], b1 = sums[4], b2 = sums[5]
    cdef doubles c0 = sums[6], c1 = sums[7], c2 = sums[8]
    cdef doubles d0 = sums[9], d1 = sums[10], d2 = sums[11]
    cdef double a, b, c, d
    cdef size_t ahead = <size_t>x + step.ahead * sizeof(real)
    for _ in range(n_rows):
        prefetch(<void*>ahead)
        a, b, c, d = x[0], x[step.second], x[step.third], x[step.fourth]
        a0, b0, c0, d0 = a0 + R[0] * a, b0 + R[0] * b, c0 + R[0] * c, d0 + R[0] * d
        if n_vectors > 1:
            a1, b1, c1, d1 = a1 + R[1] * a, b1 + R[1] * b, c1 + R[1] * c, d1 + R[1] * d
        if n_vectors > 2:
            a2, b2, c2, d2 = a2 + R[2] * a, b2 + R[2] * b, c2 + R[2] * c, d2 + R[2] * d
        x, R, ahead = x + step.down, R + 3, ahead + step.pace * sizeof(real)
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5] = a0, a1, a2, b0, b1, b2
    sums[6], sums[7], sums[8], sums[9], sums[10], sums[11] = c0, c1, c2, d0, d1, d2


def dense_correlations(const real[:, :] X, const double[:, :] R, double[:, ::1] out,
                       Py_ssize_t first, Py_ssize_t last):
    """out[:, first:last] = R X[:, first:last], for X in either order and precision.

    A dozen rows of R do not repay the copy that BLAS makes of X. Here they lie
    across the lanes of three vectors, and X is read in place, an entry at a time.
    """
    cdef Py_ssize_t n = X.shape[0], k = R.shape[0], lanes = 3 * VECTOR_BYTES // 8
    cdef Py_ssize_t down = X.strides[0] // sizeof(real), across = X.strides[1] // sizeof(real)
    cdef Py_ssize_t n_groups = (k + lanes - 1) // lanes, start = first, top, size, g, i, j, spare
    # Few enough runs of memory at once for the hardware to fetch ahead.
    cdef Py_ssize_t width = PIECE if across == 1 else 32, height = 16 if across == 1 else 4096
    cdef Quartet step = Quartet(down, 0, 0, 0, 8 * across, 4)
    cdef void* scratch = allocate(n_groups * (n + width) * lanes * sizeof(double))
    cdef double* sums = <double*>aligned(scratch)
    cdef double* packed = sums + n_groups * width * lanes
    cdef const real* x
    cdef const doubles* vectors
    cdef double* totals
    if across == 1:
        step.ahead, step.pace = height * down, down
    with nogil:
        memset(packed, 0, n_groups * n * lanes * sizeof(double))
        for j in range(k):
            for i in range(n):
                packed[(j // lanes * n + i) * lanes + j % lanes] = R[j, i]
        while start < last:
            top, size = 0, min(width, last - start)
            memset(sums, 0, n_groups * width * lanes * sizeof(double))
            while top < n:
                for g in range(n_groups):
                    vectors = <doubles*>(packed + (g * n + top) * lanes)
                    for j in range((size + 3) // 4):
                        spare = size - 4 * j - 1  # The last columns may repeat.
                        step.second, step.third = min(1, spare) * across, min(2, spare) * across
                        step.fourth, i = min(3, spare) * across, min(height, n - top)
                        x, totals = &X[top, start + 4 * j], sums + (g * width + 4 * j) * lanes
                        # Constant sizes keep the sums in registers.
                        if 3 * (k - g * lanes) <= lanes:
                            add_products(x, step, vectors, 1, i, <doubles*>totals)
                        elif 3 * (k - g * lanes) <= 2 * lanes:
                            add_products(x, step, vectors, 2, i, <doubles*>totals)
                        else:
                            add_products(x, step, vectors, 3, i, <doubles*>totals)
                top += height
            for i in range(k):
                totals = sums + i // lanes * width * lanes + i % lanes
                for j in range(size):
                    out[i, start + j] = totals[j * lanes]
            start += width
    free(scratch)


def scaled_entries(columns, const double[::1] unit):
    """The entries of a CSR matrix, each times `unit` at its column."""
    cdef Rows X
    cdef Py_ssize_t k
    cdef double[::1] out = np.empty(columns.nnz)
    _owner = view_rows(columns, &X)
    with nogil:
        for k in range(out.shape[0]):
            out[k] = X.doubles[k] * unit[X.features[k]]
    return out.base


def sparse_moments(columns, const double[::1] unit, const double[::1] y, bint centre):
    """For each row x of a CSR matrix: m = x'unit / |unit|^2, |x - m unit|^2 and x'y.

    m is 0 unless `centre`.
    """
    cdef Rows X
    cdef double[:, ::1] out = np.empty((3, columns.shape[0]))
    cdef double total = dot(unit.shape[0], &unit[0], &unit[0]), mean, square, product, rest
    cdef double u
    cdef Py_ssize_t j, k
    _owner = view_rows(columns, &X)
    with nogil:
        for j in range(X.n_rows):
            mean, square, product, rest = 0, 0, 0, total
            for k in range(X.starts[j], X.starts[j + 1] if centre else 0):
                mean += X.doubles[k] * unit[X.features[k]]
            mean /= total
            for k in range(X.starts[j], X.starts[j + 1]):
                u = unit[X.features[k]]
                square += (X.doubles[k] - mean * u) ** 2
                product += X.doubles[k] * y[X.features[k]]
                rest -= u * u
            out[0, j], out[2, j] = mean, product
            out[1, j] = square + max(0, rest) * mean * mean
    return out.base


def add_sparse_rows(columns, const Py_ssize_t[::1] index, const double[:, :] W,
                    double[:, ::1] out):
    """out += W @ those rows of a CSR matrix."""
    cdef Rows X
    cdef Py_ssize_t first = 0, count, a, i, j, k
    cdef double w[8]
    cdef double* line
    _owner = view_rows(columns, &X)
    cdef void* scratch = allocate(64 * X.n_features)
    cdef double* lanes = <double*>aligned(scratch)
    with nogil:
        while first < W.shape[0]:
            count = min(8, W.shape[0] - first)
            memset(lanes, 0, 64 * X.n_features)
            for j in range(index.shape[0]):
                for a in range(8):
                    w[a] = W[first + a, j] if a < count else 0
                for k in range(X.starts[index[j]], X.starts[index[j] + 1]):
                    line = lanes + 8 * <Py_ssize_t>X.features[k]
                    for a in range(64 // VECTOR_BYTES):
                        (<doubles*>line)[a] += (<doubles*>w)[a] * X.doubles[k]
            for a in range(count):
                for i in range(X.n_features):
                    out[first + a, i] += lanes[8 * i + a]
            first += count
    free(scratch)


def sparse_lanes(Py_ssize_t n_residuals):
    return 4 if n_residuals <= 4 and VECTOR_BYTES <= 32 else 8


def sparse_correlations(columns, const double[:, ::1] residuals, double[:, ::1] out,
                        Py_ssize_t first, Py_ssize_t last):
    """out[k, j] = row j of a CSR matrix . residuals[:, k], for j in the range.

    `residuals` has `sparse_lanes` columns, so that one entry updates whole vectors.
    """
    cdef Rows X
    cdef Py_ssize_t j, k
    cdef const doubles* R = <const doubles*>&residuals[0, 0]
    cdef doubles sums[4]
    _owner = view_rows(columns, &X)
    with nogil:
        for j in range(first, last):
            # Constant sizes keep the sums in registers.
            if residuals.shape[1] == 4:
                sum_vectors(&X, j, R, 32 // VECTOR_BYTES, sums)
            else:
                sum_vectors(&X, j, R, 64 // VECTOR_BYTES, sums)
            for k in range(out.shape[0]):
                out[k, j] = (<double*>sums)[k]


def sparse_products(columns, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] cols,
                    double[:, ::1] out):
    """out[a, b] = the product of a CSR matrix's rows `rows[a]` and `cols[b]`.

    The former are spread out eight at a time, and play the part of residuals.
    """
    cdef Rows X
    cdef Py_ssize_t first = 0, count, a, b, k
    cdef doubles sums[4]
    _owner = view_rows(columns, &X)
    cdef void* scratch = allocate(64 * X.n_features)
    cdef double* lanes = <double*>aligned(scratch)
    with nogil:
        memset(lanes, 0, 64 * X.n_features)
        while first < rows.shape[0]:
            count = min(8, rows.shape[0] - first)
            for a in range(count):
                for k in range(X.starts[rows[first + a]], X.starts[rows[first + a] + 1]):
                    lanes[8 * <Py_ssize_t>X.features[k] + a] = X.doubles[k]
            for b in range(cols.shape[0]):
                sum_vectors(&X, cols[b], <doubles*>lanes, 64 // VECTOR_BYTES, sums)
                for a in range(count):
                    out[first + a, b] = (<double*>sums)[a]
            for a in range(count):
                for k in range(X.starts[rows[first + a]], X.starts[rows[first + a] + 1]):
                    lanes[8 * <Py_ssize_t>X.features[k] + a] = 0
            first += count
    free(scratch)


cdef inline void sum_vectors(
    const Rows* X, Py_ssize_t j, const doubles* R, Py_ssize_t n_vectors, doubles* out
) noexcept nogil:
    cdef doubles s0 = ZERO_DOUBLES, s1 = ZERO_DOUBLES, s2 = ZERO_DOUBLES, s3 = ZERO_DOUBLES
    cdef const doubles* line
    cdef Py_ssize_t k
    for k in range(X.starts[j], X.starts[j + 1]):
        line = R + X.features[k] * n_vectors
        s0 += line[0] * X.doubles[k]
        if n_vectors > 1:
            s1 += line[1] * X.doubles[k]
        if n_vectors > 2:
            s2 += line[2] * X.doubles[k]
            s3 += line[3] * X.doubles[k]
    out[0], out[1], out[2], out[3] = s0, s1, s2, s3
