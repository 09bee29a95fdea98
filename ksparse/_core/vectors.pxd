# Level-1 loops, inlined: most of ours are too short to repay a call to BLAS.

from libc.stdint cimport int64_t, uint64_t

from .simd cimport VECTOR_BYTES, ZERO_DOUBLES, bits_double, double_bits, doubles, real


cdef inline double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, n_vectors = n // lanes, k = 0
    cdef const doubles* a = <const doubles*>x
    cdef const doubles* b = <const doubles*>y
    cdef doubles s0 = ZERO_DOUBLES, s1 = ZERO_DOUBLES, s2 = ZERO_DOUBLES, s3 = ZERO_DOUBLES
    cdef double total = 0
    while k + 4 <= n_vectors:
        s0 += a[k] * b[k]
        s1 += a[k + 1] * b[k + 1]
        s2 += a[k + 2] * b[k + 2]
        s3 += a[k + 3] * b[k + 3]
        k += 4
    while k < n_vectors:
        s0 += a[k] * b[k]
        k += 1
    s0 += s1 + (s2 + s3)
    for k in range(n_vectors * lanes, n):
        total += x[k] * y[k]
    for k in range(lanes):
        total += (<double*>&s0)[k]
    return total


cdef inline void axpy(Py_ssize_t n, double a, const double* x, double* y) noexcept nogil:
    """y += a x."""
    cdef Py_ssize_t k
    for k in range(n):
        y[k] += a * x[k]


cdef inline void add_rows(
    const real** rows, const double* weights, Py_ssize_t n_rows, Py_ssize_t n,
    double* total,
) noexcept nogil:
    """total += sum of weights[r] * rows[r], summed in `real` a few rows at a time."""
    cdef Py_ssize_t r = 0, c
    cdef real w0, w1, w2, w3, w4, w5, w6, w7
    cdef const real** k
    while r + 8 <= n_rows:
        k = rows + r
        w0, w1, w2, w3 = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        w4, w5, w6, w7 = weights[r + 4], weights[r + 5], weights[r + 6], weights[r + 7]
        for c in range(n):
            total[c] += (
                (w0 * k[0][c] + w1 * k[1][c] + w2 * k[2][c] + w3 * k[3][c])
                + (w4 * k[4][c] + w5 * k[5][c] + w6 * k[6][c] + w7 * k[7][c])
            )
        r += 8
    while r + 3 <= n_rows:
        k = rows + r
        w0, w1, w2 = weights[r], weights[r + 1], weights[r + 2]
        for c in range(n):
            total[c] += w0 * k[0][c] + w1 * k[1][c] + w2 * k[2][c]
        r += 3
    while r < n_rows:
        for c in range(n):
            total[c] += weights[r] * rows[r][c]
        r += 1


cdef inline void combine_rows(
    const double** rows, const double* weights, Py_ssize_t n_rows, Py_ssize_t n,
    double* total,
) noexcept nogil:
    """total = sum of weights[r] * rows[r]. The first few are summed in registers."""
    cdef Py_ssize_t few = n_rows if n_rows < 16 else 8 + n_rows % 8, r, c = 0, v
    cdef Py_ssize_t width = VECTOR_BYTES  # The doubles in eight vectors.
    cdef doubles sums[8]
    while c + width <= n:
        for v in range(8):
            sums[v] = ZERO_DOUBLES
        for r in range(few):
            for v in range(8):
                sums[v] += weights[r] * (<const doubles*>(rows[r] + c))[v]
        for v in range(8):
            (<doubles*>(total + c))[v] = sums[v]
        c += width
    for v in range(c, n):
        total[v] = 0
    for r in range(few if c < n else 0):
        axpy(n - c, weights[r], rows[r] + c, total + c)
    add_rows(rows + few, weights + few, n_rows - few, n, total)


cdef inline double largest(Py_ssize_t n, const double* x) noexcept nogil:
    """The maximum of 0 and x, less any NaN.

    Non-negative doubles order as integers, which vectorise. A new NaN has its sign set on x86
    but not on Arm. The shift takes infinity to the last integer, so that those wrap round;
    a NaN with the sign set lands below the image of 0.
    """
    cdef uint64_t shift = (<uint64_t>1 << 52) - 1
    cdef int64_t low = shift, high = shift, bits
    cdef Py_ssize_t half = (n + 1) // 2, k
    for k in range(half):  # Two chains, to hide their latency.
        bits = <int64_t>(<uint64_t>double_bits(x[k]) + shift)
        low = bits if bits > low else low
        bits = <int64_t>(<uint64_t>double_bits(x[n - half + k]) + shift)
        high = bits if bits > high else high
    return bits_double(<uint64_t>max(low, high) - shift)


cdef inline Py_ssize_t first_reaching(
    Py_ssize_t n, const double* x, double level
) noexcept nogil:
    """The first k with x[k] >= level, or n."""
    cdef Py_ssize_t k = 0, i
    cdef int64_t hits = 0
    while k + 32 <= n:  # A loop that may exit at any entry does not vectorise.
        for i in range(32):
            hits += x[k + i] >= level
        if hits:
            break
        k += 32
    while k < n and not x[k] >= level:
        k += 1
    return k
