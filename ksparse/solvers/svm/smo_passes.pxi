# Sums of weighted kernel rows that no cache holds, as jobs for a crew.

cdef struct SumJob:
    # out = K[rows, cols].T @ weights.
    const Source* source
    const Py_ssize_t* rows
    const double* weights
    Py_ssize_t n_rows
    const Py_ssize_t* cols
    Py_ssize_t n_cols
    double* out
    bint single


cdef int sum_job(const void* given, int part, int n_parts, Pulse* pulse) except -1 nogil:
    cdef const SumJob* s = <const SumJob*>given
    cdef Py_ssize_t size = whole_packets(s.n_cols // n_parts + 1)
    cdef Py_ssize_t first = min(s.n_cols, part * size), n = min(s.n_cols - first, size)
    memset(s.out + first, 0, n * sizeof(double))
    return add_products(s.source, s.rows, s.n_rows, s.cols + first, n, s.weights, 1,
                        s.out + first, s.single, pulse)


cdef int mirrored_sum_job(const void* given, int part, int n_parts, Pulse* pulse) except -1 nogil:
    """Where the columns are the rows, in float64. Each part adds up a row of `out`.

    An entry above the diagonal serves its mirror image too. The strips of columns grow
    taller, so they are dealt out back and forth.
    """
    cdef const SumJob* s = <const SumJob*>given
    cdef Py_ssize_t n = s.n_rows, first = 0, top, height, k, turn
    cdef Tiles t
    open_tiles(&t, s.source, n, 32 * (1 + n // 256), False, False)
    cdef double* out = s.out + part * n
    cdef double* tile = <double*>t.tile
    memset(out, 0, n * sizeof(double))
    try:
        while first < n:
            turn, top = first // t.width % (2 * n_parts), 0
            if min(turn, 2 * n_parts - 1 - turn) == part:
                set_columns(&t, s.rows + first, min(t.width, n - first))
                while top < first + t.n_cols:
                    height = min(t.height, first + t.n_cols - top)
                    add_tile(&t, s.rows + top, height, s.weights + top, 1, out + first, tile, pulse)
                    for k in range(min(height, first - top)):
                        out[top + k] += dot(t.n_cols, tile + k * t.stride, s.weights + first)
                    top += height
            first += t.width
    finally:
        free(t.memory)
    return 0
