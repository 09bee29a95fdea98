# An upper-triangular R with R'R = G, for a matrix G that gains and loses variables.
#
# Rows are contiguous, so that both solves and the rotations of a removal vectorise.

from libc.math cimport hypot
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from ..._core.memory cimport allocate
from ..._core.vectors cimport axpy, dot

# Each row of a solve waits for the one before. In the last few rows that wait is
# shorter without vectors, if the newest unknown comes last in the sum.
cdef enum:
    SHORT = 24


cdef struct Factor:
    Py_ssize_t size, capacity  # All zero is an empty factor.
    double* R
    double* reciprocal  # Of the diagonal. It follows R in the same allocation.


cdef inline void factor_release(Factor* F) noexcept nogil:
    free(F.R)
    F[0] = Factor(0, 0, NULL, NULL)


cdef inline void factor_forward(const Factor* F, double* x) noexcept nogil:
    """Solve R' x = x in place."""
    cdef Py_ssize_t tail = max(0, F.size - SHORT), i, k
    cdef double rest
    for i in range(tail):
        x[i] *= F.reciprocal[i]
        axpy(F.size - i - 1, -x[i], F.R + i * F.capacity + i + 1, x + i + 1)
    for i in range(tail, F.size):
        rest = x[i]
        for k in range(tail, i):
            rest -= F.R[k * F.capacity + i] * x[k]
        x[i] = rest * F.reciprocal[i]


cdef inline void factor_backward(const Factor* F, double* x) noexcept nogil:
    """Solve R x = x in place."""
    cdef Py_ssize_t tail = max(0, F.size - SHORT), i, k
    cdef double rest
    for i in range(F.size - 1, tail - 1, -1):
        rest = x[i]
        for k in range(F.size - 1, i, -1):
            rest -= F.R[i * F.capacity + k] * x[k]
        x[i] = rest * F.reciprocal[i]
    for i in range(tail - 1, -1, -1):
        x[i] -= dot(F.size - i - 1, F.R + i * F.capacity + i + 1, x + i + 1)
        x[i] *= F.reciprocal[i]


cdef inline void factor_solve(const Factor* F, double* x) noexcept nogil:
    """Solve G x = x in place."""
    factor_forward(F, x)
    factor_backward(F, x)


cdef inline int factor_append(Factor* F, const double* z, double root) except -1 nogil:
    """Add a last variable: z solves R' z = its column, and root^2 = its diagonal - z'z."""
    cdef Py_ssize_t k = F.size, capacity = F.capacity + F.capacity // 2 + 25, i
    cdef double* R
    if k == F.capacity:
        R = <double*>allocate(capacity * (capacity + 1) * sizeof(double))
        for i in range(k):
            memcpy(R + i * capacity + i, F.R + i * k + i, (k - i) * sizeof(double))
            R[capacity * capacity + i] = F.reciprocal[i]
        free(F.R)
        F[0] = Factor(k, capacity, R, R + capacity * capacity)
    for i in range(k):
        F.R[i * F.capacity + k] = z[i]
    F.R[k * F.capacity + k], F.reciprocal[k] = root, 1 / root
    F.size += 1
    return 0


cdef inline void factor_remove(Factor* F, Py_ssize_t position) noexcept nogil:
    """Drop a variable's column, and rotate the rows below back into a triangle."""
    cdef Py_ssize_t i
    cdef double cosine, sine
    factor_drop_column(F, position)
    for i in range(position, F.size):
        factor_rotate(F, i, &cosine, &sine)


cdef inline void factor_drop_column(Factor* F, Py_ssize_t position) noexcept nogil:
    """Each column from `position` on is left with one entry below the diagonal."""
    cdef Py_ssize_t i, start
    cdef double* row
    for i in range(F.size):
        row, start = F.R + i * F.capacity, max(position, i - 1)
        memmove(row + start, row + start + 1, (F.size - start - 1) * sizeof(double))
    F.size -= 1


cdef inline void factor_rotate(
    Factor* F, Py_ssize_t i, double* cosine, double* sine
) noexcept nogil:
    """Clear that entry of column i, and report the rotation of rows i and i + 1."""
    cdef double* row = F.R + i * F.capacity
    cdef double* below = row + F.capacity
    cdef double length = hypot(row[i], below[i])
    cosine[0], sine[0] = row[i] / length, below[i] / length
    rotate_pair(F.size - i, cosine[0], sine[0], row + i, below + i)
    F.reciprocal[i] = 1 / row[i]


cdef inline void rotate_pair(
    Py_ssize_t n, double cosine, double sine, double* row, double* below
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double above
    for j in range(n):
        above = row[j]
        row[j] = cosine * above + sine * below[j]
        below[j] = cosine * below[j] - sine * above
