"""Passes over a design matrix that BLAS does not offer."""

import numpy as np

from libc.stdlib cimport free
from libc.string cimport memset

from .._core.memory cimport aligned, allocate
from .._core.rows cimport Rows, view_rows
from .._core.simd cimport VECTOR_BYTES, ZERO_DOUBLES, doubles, real
from .._core.vectors cimport dot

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


cdef inline void add_products(
    const real* x, Py_ssize_t row_step, Py_ssize_t step1, Py_ssize_t step2, Py_ssize_t step3,
    const doubles* R, Py_ssize_t n_rows, doubles* sums,
) noexcept nogil:
    """Four columns of X, at x and the three steps from it, times three vectors of R."""
    cdef doubles a0 = sums[0], a1 = sums[1], a2 = sums[2]
    cdef doubles b0 = sums[3], b1 = sums[4], b2 = sums[5]
    cdef doubles c0 = sums[6], c1 = sums[7], c2 = sums[8]
    cdef doubles d0 = sums[9], d1 = sums[10], d2 = sums[11]
    cdef double value
    for _ in range(n_rows):
        value = x[0]
        a0, a1, a2 = a0 + R[0] * value, a1 + R[1] * value, a2 + R[2] * value
        value = x[step1]
        b0, b1, b2 = b0 + R[0] * value, b1 + R[1] * value, b2 + R[2] * value
        value = x[step2]
        c0, c1, c2 = c0 + R[0] * value, c1 + R[1] * value, c2 + R[2] * value
        value = x[step3]
        d0, d1, d2 = d0 + R[0] * value, d1 + R[1] * value, d2 + R[2] * value
        x, R = x + row_step, R + 3
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5] = a0, a1, a2, b0, b1, b2
    sums[6], sums[7], sums[8], sums[9], sums[10], sums[11] = c0, c1, c2, d0, d1, d2


def dense_correlations(const real[:, :] X, const double[:, :] R, double[:, ::1] out,
                       Py_ssize_t first, Py_ssize_t last):
    """out[:, first:last] = R X[:, first:last], for X in either order and precision.

    A dozen rows of R do not repay the copy that BLAS makes of X. Here they lie
    across the lanes of three vectors, and X is read in place, an entry at a time.
    """
    cdef Py_ssize_t n = X.shape[0], k = R.shape[0], lanes = 3 * VECTOR_BYTES // 8
    cdef Py_ssize_t row_step = X.strides[0] // sizeof(real), step = X.strides[1] // sizeof(real)
    cdef Py_ssize_t n_groups = (k + lanes - 1) // lanes, start = first, top, size, g, i, j, spare
    # Few enough runs of memory at once for the hardware to fetch ahead.
    cdef Py_ssize_t width = PIECE if step == 1 else 16, height = 16 if step == 1 else 4096
    cdef void* scratch = allocate(n_groups * (n + width) * lanes * sizeof(double))
    cdef double* sums = <double*>aligned(scratch)
    cdef double* packed = sums + n_groups * width * lanes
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
                    for j in range((size + 3) // 4):
                        spare = size - 4 * j - 1  # The last columns may repeat.
                        add_products(
                            &X[top, start + 4 * j], row_step, min(1, spare) * step,
                            min(2, spare) * step, min(3, spare) * step,
                            <doubles*>(packed + (g * n + top) * lanes), min(height, n - top),
                            <doubles*>(sums + (g * width + 4 * j) * lanes),
                        )
                top += height
            for i in range(k):
                for j in range(size):
                    out[i, start + j] = sums[(i // lanes * width + j) * lanes + i % lanes]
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


def sparse_correlations(columns, const double[:, ::1] residuals, double[:, ::1] out,
                        Py_ssize_t first, Py_ssize_t last):
    """out[k, j] = row j of a CSR matrix . residuals[:, k], for j in the range.

    `residuals` has 4 or 8 columns, so that one entry updates whole vectors.
    """
    cdef Rows X
    cdef Py_ssize_t n_vectors = residuals.shape[1] * 8 // VECTOR_BYTES, j, k
    cdef const doubles* R = <const doubles*>&residuals[0, 0]
    cdef doubles sums[4]
    _owner = view_rows(columns, &X)
    with nogil:
        for j in range(first, last):
            # Constant sizes keep the sums in registers.
            if n_vectors == 1:
                sum_vectors(&X, j, R, 1, sums)
            elif n_vectors == 2:
                sum_vectors(&X, j, R, 2, sums)
            else:
                sum_vectors(&X, j, R, 4, sums)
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
