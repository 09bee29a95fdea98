# The Matern and Laplacian kernels, which are functions of a distance.
#
# They have a kink at 0, where an expansion in inner products would lose half its digits. So
# the strips of `inner_products.pxi` add up differences instead.

cdef double FARTHEST = 800  # Every value beyond is 0, and no polynomial overflows before.


cdef inline vector apart(vector step, bint city) noexcept nogil:
    if vector is floats:
        return sizes_of_floats(step) if city else step * step
    else:
        return sizes_of_doubles(step) if city else step * step


cdef inline void sum_steps(
    const vector* strip, const real* rows, Py_ssize_t d, real* out, bint city, vector zero
) noexcept nogil:
    """For three rows. `out` has a strip's width."""
    cdef vector a0 = zero, a1 = zero, a2 = zero, b0 = zero, b1 = zero, b2 = zero, a, b
    cdef vector* sums = <vector*>out
    cdef Py_ssize_t k
    if (real is float and vector is floats) or (real is double and vector is doubles):
        for k in range(d):
            a, b = strip[2 * k], strip[2 * k + 1]
            a0 += apart[vector](a - rows[k], city)
            b0 += apart[vector](b - rows[k], city)
            a1 += apart[vector](a - rows[d + k], city)
            b1 += apart[vector](b - rows[d + k], city)
            a2 += apart[vector](a - rows[2 * d + k], city)
            b2 += apart[vector](b - rows[2 * d + k], city)
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5] = a0, b0, a1, b1, a2, b2


cdef void measure_strip(
    const real* strip, const real* rows, Py_ssize_t d, real* out, Py_ssize_t stride,
    Py_ssize_t height, Py_ssize_t width, bint city,
) noexcept nogil:
    """As `multiply_strip`, for sums of squared differences, or of their sizes if `city`."""
    cdef real sums[STRIP_ROWS * STRIP_BYTES]
    cdef Py_ssize_t lanes = STRIP_BYTES // sizeof(real), r
    for r in range(0, min(height, STRIP_ROWS), 3):
        if real is float:
            sum_steps[floats, float](
                <floats*>strip, rows + r * d, d, sums + r * lanes, city, ZERO_FLOATS
            )
        else:
            sum_steps[doubles, double](
                <doubles*>strip, rows + r * d, d, sums + r * lanes, city, ZERO_DOUBLES
            )
    for r in range(min(height, STRIP_ROWS)):
        if width >= lanes:  # A copy of a known size needs no call.
            memcpy(out + r * stride, sums + r * lanes, STRIP_BYTES)
        else:
            memcpy(out + r * stride, sums + r * lanes, width * sizeof(real))


cdef double sparse_distance(
    const Operands* pair, Py_ssize_t i, Py_ssize_t j, bint city
) noexcept nogil:
    """One such sum, for two sparse rows."""
    cdef const Rows* A = &pair.a
    cdef const Rows* B = &pair.b
    cdef double total = 0, step
    cdef Py_ssize_t p = A.starts[i], p_end = A.starts[i + 1]
    cdef Py_ssize_t q = B.starts[j], q_end = B.starts[j + 1]
    while p < p_end or q < q_end:
        if q == q_end or (p < p_end and A.features[p] < B.features[q]):
            step, p = A.doubles[p], p + 1
        elif p == p_end or B.features[q] < A.features[p]:
            step, q = B.doubles[q], q + 1
        else:
            step, p, q = A.doubles[p] - B.doubles[q], p + 1, q + 1
        step *= pair.scale
        total += fabs(step) if city else step * step
    return total


cdef double length_of(const Operands* pair, Py_ssize_t i) noexcept nogil:
    """The sum of the sizes of a dense row's coordinates, which are rounded before they meet."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(0 if pair.a.starts else pair.a.n_features):
        total += fabs((dense_entry(&pair.a, i, k) - pair.shift[k]) * pair.scale)
    return total


cdef int distances(const Operands* pair, const Block* block, real* out, bint city) except -1 nogil:
    cdef Py_ssize_t r, c
    if not pair.a.starts:
        return sum_strips(pair, block, out, SIZES if city else SQUARES)
    for r in range(block.n_rows):
        for c in range(block.n_cols):
            out[r * block.stride + c] = <real>sparse_distance(
                pair, block.rows[r], block.cols[c], city
            )
    return 0


cdef void matern(real* row, Py_ssize_t n, int degree) noexcept nogil:
    """From squared distances. The order is the polynomial's `degree` plus a half."""
    cdef real linear = degree > 0, quadratic = (degree > 1) / 3.0, r
    cdef Py_ssize_t c
    for c in range(n):
        r = smaller(root(row[c]), <real>FARTHEST)
        row[c] = ((quadratic * r + linear) * r + <real>1) * exp_negative(-r)


cdef void laplacian(real* row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        row[c] = exp_negative(-row[c])
