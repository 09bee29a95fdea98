# Products with a source's blocks, a tile at a time, so that no block is held whole.

from libc.stdlib cimport free

from .._core.blas cimport gemm
from .._core.memory cimport aligned, allocate
from .._core.pulse cimport Pulse, beat
from .._core.simd cimport real
from .._core.vectors cimport add_rows
from .source cimport MAX_SIDE, Block, Source, fill_packed, tile_side, whole_packets

cdef enum:
    # Entries of up to so many nanoseconds are summed in tiles of that width, while they are
    # still in the L2 cache.
    CHEAP = 4
    NARROW = 128
    # Columns are packed for more rows than this, which then come so many at a time,
    PACKED_HEIGHT = 48
    DEEPEST = 128  # unless their depth is above this, and they would leave the cache.


cdef struct Tiles:
    # A run of columns, and the room in which rows meet them.
    const Source* source
    Py_ssize_t height, width, stride
    bint single
    const Py_ssize_t* cols
    Py_ssize_t n_cols
    void* memory  # To be freed.
    void* tile
    void* packed  # Or NULL.


cdef inline int open_tiles(
    Tiles* t, const Source* source, Py_ssize_t n_rows, Py_ssize_t most_cols, bint single,
    bint by_blas,
) except -1 nogil:
    cdef bint packs = source.pack != NULL and source.depth <= DEEPEST and n_rows > PACKED_HEIGHT
    t.source, t.single, t.height = source, single, min(tile_side(source), n_rows)
    t.width = tile_side(source) if source.cost > <double>CHEAP else NARROW
    if packs and not by_blas:
        t.height, t.width = PACKED_HEIGHT, MAX_SIDE
    t.width = min(t.width, most_cols)
    t.stride = (t.width + 15) // 16 * 16 + 16  # Off the 4 KB grid.
    cdef Py_ssize_t size = t.height * t.stride
    t.memory = allocate((size + packs * whole_packets(t.width) * source.depth) * sizeof(double))
    t.tile = aligned(t.memory)
    t.packed = <double*>t.tile + size if packs else NULL
    return 0


cdef inline void set_columns(Tiles* t, const Py_ssize_t* cols, Py_ssize_t n_cols) noexcept nogil:
    cdef Block columns = Block(NULL, 0, cols, n_cols, t.packed, 0, t.single, NULL)
    t.cols, t.n_cols = cols, n_cols
    if t.packed:
        t.source.pack(t.source.owner, &columns)


cdef inline int add_tile(
    const Tiles* t, const Py_ssize_t* rows, Py_ssize_t n_rows, const double* weights,
    Py_ssize_t n_outputs, double* out, real* tile, Pulse* pulse,
) except -1 nogil:
    """`tile` is `t.tile`, as its type."""
    cdef const real* lines[MAX_SIDE]
    cdef Py_ssize_t r
    fill_packed(t.source, rows, n_rows, t.cols, t.n_cols, t.packed, tile, t.stride, pulse)
    if real is double and n_outputs > 1:
        gemm(True, False, t.n_cols, n_outputs, n_rows, 1.0, <double*>tile, t.stride,
             weights, n_outputs, 1.0, out, n_outputs)
    else:
        for r in range(n_rows):
            lines[r] = tile + r * t.stride
        add_rows(lines, weights, n_rows, t.n_cols, out)
    return beat(pulse)


cdef inline int add_products(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, const double* weights,
    Py_ssize_t n_outputs, double* out, bint single, Pulse* pulse,
) except -1 nogil:
    """out += K[rows, cols].T @ weights. `single` allows float32 if there is one output."""
    cdef Py_ssize_t r, c = 0, m
    cdef Tiles t
    open_tiles(&t, source, n_rows, n_cols, single and n_outputs == 1, n_outputs > 1)
    try:
        while c < n_cols:
            set_columns(&t, cols + c, min(t.width, n_cols - c))
            r = 0
            while r < n_rows:
                m = min(t.height, n_rows - r)
                if t.single:
                    add_tile(&t, rows + r, m, weights + r, 1, out + c, <float*>t.tile, pulse)
                else:
                    add_tile(&t, rows + r, m, weights + r * n_outputs, n_outputs,
                             out + c * n_outputs, <double*>t.tile, pulse)
                r += m
            c += t.width
    finally:
        free(t.memory)
    return 0
