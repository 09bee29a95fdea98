# Products of a few rows with a matrix that is packed once and read many times.
#
# A strip is as many of its columns as fill two vectors, stored a row after another.

from libc.string cimport memcpy

from .simd cimport VECTOR_BYTES, ZERO_DOUBLES, ZERO_FLOATS, doubles, floats, real, vector

cdef enum:
    STRIP_BYTES = 2 * VECTOR_BYTES
    STRIP_ROWS = 6  # Twelve sums hide the latency of FMA, and fit in the registers.


cdef inline void store_pair(vector* out, vector a, vector b) noexcept nogil:
    out[0], out[1] = a, b


cdef inline void multiply_vectors(
    const vector* strip, const real* rows, Py_ssize_t d, real* out, Py_ssize_t stride,
    vector zero,
) noexcept nogil:
    # In an array, the sums would pass through memory.
    cdef vector a0 = zero, a1 = zero, a2 = zero, a3 = zero, a4 = zero, a5 = zero, a
    cdef vector b0 = zero, b1 = zero, b2 = zero, b3 = zero, b4 = zero, b5 = zero, b
    cdef Py_ssize_t k
    if (real is float and vector is floats) or (real is double and vector is doubles):
        for k in range(d):
            a, b = strip[2 * k], strip[2 * k + 1]
            a0, b0 = a0 + a * rows[k], b0 + b * rows[k]
            a1, b1 = a1 + a * rows[d + k], b1 + b * rows[d + k]
            a2, b2 = a2 + a * rows[2 * d + k], b2 + b * rows[2 * d + k]
            a3, b3 = a3 + a * rows[3 * d + k], b3 + b * rows[3 * d + k]
            a4, b4 = a4 + a * rows[4 * d + k], b4 + b * rows[4 * d + k]
            a5, b5 = a5 + a * rows[5 * d + k], b5 + b * rows[5 * d + k]
    store_pair(<vector*>out, a0, b0)
    store_pair(<vector*>(out + stride), a1, b1)
    store_pair(<vector*>(out + 2 * stride), a2, b2)
    store_pair(<vector*>(out + 3 * stride), a3, b3)
    store_pair(<vector*>(out + 4 * stride), a4, b4)
    store_pair(<vector*>(out + 5 * stride), a5, b5)


cdef inline void multiply_strip(
    const real* strip, const real* rows, Py_ssize_t d, real* out, Py_ssize_t stride,
    Py_ssize_t height, Py_ssize_t width,
) noexcept nogil:
    """out[:height, :width] = that corner of the product of STRIP_ROWS rows and a strip."""
    cdef real spill[STRIP_ROWS * STRIP_BYTES]
    cdef Py_ssize_t lanes = STRIP_BYTES // sizeof(real), r
    cdef bint whole = height >= STRIP_ROWS and width >= lanes
    cdef real* target = out if whole else &spill[0]
    if real is float:
        multiply_vectors[floats, float](
            <floats*>strip, rows, d, target, stride if whole else lanes, ZERO_FLOATS
        )
    else:
        multiply_vectors[doubles, double](
            <doubles*>strip, rows, d, target, stride if whole else lanes, ZERO_DOUBLES
        )
    for r in range(0 if whole else min(height, STRIP_ROWS)):
        memcpy(out + r * stride, spill + r * lanes, min(width, lanes) * sizeof(real))
