# Anderson extrapolation of coordinate descent, after Bertrand and Massias (2021): the
# mix of the last iterates whose mixed changes are smallest.

cdef enum:
    DEPTH = 4  # Sweeps between extrapolations.


cdef int anderson_mix(
    const double[:, ::1] past, Py_ssize_t n, const double* scales, const Py_ssize_t* index,
    double* mix,
) except -1 nogil:
    """Weights for rows 1 to DEPTH of `past`, which sum to 1. False if there are none.

    Column k counts with `scales[index[k]]`, if those are given.
    """
    cdef Factor factor = Factor(0, 0, NULL, NULL)
    cdef double products[DEPTH][DEPTH]
    cdef double change[DEPTH]
    cdef double rest, total = 0
    cdef Py_ssize_t a, b, k
    memset(products, 0, sizeof(products))
    for k in range(n):
        for a in range(DEPTH):
            change[a] = (past[a + 1, k] - past[a, k]) * (scales[index[k]] if scales else 1)
        for a in range(DEPTH):
            for b in range(DEPTH):
                products[a][b] += change[a] * change[b]
    try:
        for a in range(DEPTH):
            factor_forward(&factor, products[a])
            rest = products[a][a] * (1 + 1e-10) - dot(a, products[a], products[a])
            if not rest > 0:
                return False
            factor_append(&factor, products[a], sqrt(rest))
            mix[a] = 1
        factor_solve(&factor, mix)
    finally:
        factor_release(&factor)
    for a in range(DEPTH):
        total += mix[a]
    for a in range(DEPTH):
        mix[a] /= total
    return True


cdef void mix_into_oldest(double[:, ::1] past, Py_ssize_t n, const double* mix) noexcept nogil:
    cdef Py_ssize_t a
    memset(&past[0, 0], 0, n * sizeof(double))
    for a in range(DEPTH):
        axpy(n, mix[a], &past[a + 1, 0], &past[0, 0])
