"""Find the equal rows of a matrix, and check the rows of a sparse one."""

import numpy as np

from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint32_t, uint64_t

from .rows cimport Rows, dense_entry, view_rows
from .simd cimport double_bits


cdef inline uint64_t entry_hash(Py_ssize_t feature, double value) noexcept nogil:
    """0 for a zero, so that dense and sparse rows hash alike."""
    cdef uint64_t h = <uint64_t>double_bits(value + 0.0)  # -0 becomes +0.
    h = (h ^ (h >> 32)) * ((2 * <uint64_t>feature + 1) * 0x9E3779B97F4A7C15ULL)
    return (h ^ (h >> 29)) * 0xD6E8FEB86659FD93ULL


cdef uint64_t row_hash(const Rows* X, Py_ssize_t i) noexcept nogil:
    cdef uint64_t h = 0
    cdef Py_ssize_t k
    if X.starts:
        for k in range(X.starts[i], X.starts[i + 1]):
            h += entry_hash(X.features[k], X.doubles[k])
    else:
        for k in range(X.n_features):
            h += entry_hash(k, dense_entry(X, i, k))
    return h


cdef bint rows_equal(const Rows* X, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t a, b
    if not X.starts:
        for a in range(X.n_features):
            if dense_entry(X, i, a) != dense_entry(X, j, a):
                return False
        return True
    a, b = X.starts[i], X.starts[j]
    if X.starts[i + 1] - a != X.starts[j + 1] - b:
        return False
    while a < X.starts[i + 1]:
        if X.features[a] != X.features[b] or X.doubles[a] != X.doubles[b]:
            return False
        a, b = a + 1, b + 1
    return True


def distinct_rows(X):
    """Return (first, label): row i equals row `first[label[i]]`.

    Labels follow a hash of the contents, so they do not depend on the order of
    the rows, and look random. A hash collision may leave two equal rows apart,
    but never joins different ones.
    """
    cdef Rows rows
    cdef Py_ssize_t n = X.shape[0], n_distinct = 0, k, i, last = 0
    cdef uint64_t[::1] hashes = np.empty(n, np.uint64)
    cdef Py_ssize_t[::1] first = np.empty(n, np.intp), label = np.empty(n, np.intp)
    _owner = view_rows(X, &rows)
    with nogil:
        for i in range(n):
            hashes[i] = row_hash(&rows, i)
    cdef const Py_ssize_t[::1] order = np.argsort(hashes.base, kind="stable")
    with nogil:
        for k in range(n):
            i = order[k]
            if k == 0 or hashes[i] != hashes[last] or not rows_equal(&rows, i, last):
                first[n_distinct] = last = i
                n_distinct += 1
            label[i] = n_distinct - 1
    return first.base[:n_distinct], label.base


def is_canonical(const int32_t[::1] starts, const int32_t[::1] indices,
                 const double[::1] values, Py_ssize_t width):
    """Whether the rows fill the arrays, with rising indices in range and finite values."""
    cdef Py_ssize_t n = starts.shape[0] - 1, size = values.shape[0], i, k
    cdef int faults = 0, falls = 0
    if starts[0] != 0 or starts[n] != size or indices.shape[0] != size or size == 0:
        return False
    with nogil:
        for k in range(size):  # The exponent of NaN and of infinity is all ones.
            faults |= (<int32_t>(double_bits(values[k]) >> 52) & 0x7FF) == 0x7FF
        for k in range(1, size):
            falls += indices[k] <= indices[k - 1]
        for i in range(n):
            if not starts[i] <= starts[i + 1] <= size:
                faults = True
                break
            if starts[i] < starts[i + 1]:  # Only from one row to the next may they fall.
                k = starts[i]
                falls -= k > 0 and indices[k] <= indices[k - 1]
                faults |= indices[k] < 0 or indices[starts[i + 1] - 1] >= width
    return not (faults or falls)


def checked_product(const int32_t[::1] starts, const int32_t[::1] indices,
                    const double[::1] values, const double[::1] w):
    """X w for unchecked CSR arrays. None if they are corrupt, or a sum is not finite."""
    cdef Py_ssize_t n = starts.shape[0] - 1, i, k, end
    cdef Py_ssize_t size = min(values.shape[0], indices.shape[0])
    cdef uint32_t width = min(w.shape[0], 2**31 - 1), a, b
    cdef double[::1] out = np.empty(n)
    cdef double even, odd
    cdef bint is_sound = starts[0] == 0
    with nogil:
        for i in range(n):
            k, end, even, odd = starts[i], starts[i + 1], 0, 0
            is_sound &= k <= end <= size
            if not is_sound:
                break
            while k + 1 < end:
                a, b = indices[k], indices[k + 1]
                if a >= width or b >= width:
                    break
                even, odd, k = even + values[k] * w[a], odd + values[k + 1] * w[b], k + 2
            if k + 1 == end and <uint32_t>indices[k] < width:
                even, k = even + values[k] * w[indices[k]], k + 1
            is_sound = k == end
            out[i] = even + odd
            if not (is_sound and isfinite(out[i])):
                is_sound = False
                break
    return out.base if is_sound else None
