# Products with a source's blocks, a tile at a time, so that no block is held whole.

from libc.stdlib cimport free

from .._core.blas cimport gemm
from .._core.memory cimport aligned, allocate
from .._core.pulse cimport Pulse, beat
from .._core.simd cimport real
from .._core.vectors cimport add_rows
from .source cimport MAX_SIDE, Source, fill_block, tile_side

cdef enum:
    # Entries of up to so many nanoseconds are summed in tiles of that width, while they are
    # still in the L2 cache.
    CHEAP = 4
    NARROW = 128


cdef inline Py_ssize_t tile_width(const Source* source) noexcept nogil:
    return tile_side(source) if source.cost > <double>CHEAP else NARROW


cdef inline Py_ssize_t tile_stride(Py_ssize_t n_cols) noexcept nogil:
    return (n_cols + 15) // 16 * 16 + 16  # Off the 4 KB grid.


cdef inline int add_tile(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, const double* weights,
    Py_ssize_t n_outputs, double* out, real* tile, Pulse* pulse,
) except -1 nogil:
    cdef const real* lines[MAX_SIDE]
    cdef Py_ssize_t r, stride = tile_stride(n_cols)
    fill_block(source, rows, n_rows, cols, n_cols, tile, stride, pulse)
    if real is double and n_outputs > 1:
        gemm(True, False, n_cols, n_outputs, n_rows, 1.0, <double*>tile, stride,
             weights, n_outputs, 1.0, out, n_outputs)
    else:
        for r in range(n_rows):
            lines[r] = tile + r * stride
        add_rows(lines, weights, n_rows, n_cols, out)
    return beat(pulse)


cdef inline int add_products(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, const double* weights,
    Py_ssize_t n_outputs, double* out, bint single, Pulse* pulse,
) except -1 nogil:
    """out += K[rows, cols].T @ weights. `single` allows float32 if there is one output."""
    cdef Py_ssize_t side = tile_side(source), width = min(tile_width(source), n_cols)
    cdef Py_ssize_t r, c = 0, m, n
    cdef void* tile = allocate(min(side, n_rows) * tile_stride(width) * sizeof(double))
    try:
        while c < n_cols:
            r, n = 0, min(width, n_cols - c)
            while r < n_rows:
                m = min(side, n_rows - r)
                if single and n_outputs == 1:
                    add_tile(source, rows + r, m, cols + c, n, weights + r, 1, out + c,
                             <float*>aligned(tile), pulse)
                else:
                    add_tile(source, rows + r, m, cols + c, n, weights + r * n_outputs,
                             n_outputs, out + c * n_outputs, <double*>aligned(tile), pulse)
                r += side
            c += width
    finally:
        free(tile)
    return 0
