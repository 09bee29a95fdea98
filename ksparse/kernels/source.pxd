# The block interface: all that a solver knows of a kernel.
#
# A source computes any small block of one Gram matrix, from any thread, and keeps
# no state between calls. Subproblems (class pairs, folds, shrunk sets) are then
# only lists of indices. A Python object offers a source through its `capsule`
# attribute, so extensions share this struct and nothing else.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport sqrt

from .._core.pulse cimport Pulse, beat
from .._core.simd cimport real

cdef enum:
    MAX_SIDE = 512  # No block has more rows or more columns.
    PACKET = 64     # Packed columns come in runs of this many.
    TILE_TIME = 20000000  # Nanoseconds for a tile, since Ctrl-C is heard only between two.


cdef struct Block:
    const Py_ssize_t* rows
    Py_ssize_t n_rows
    const Py_ssize_t* cols
    Py_ssize_t n_cols
    void* out          # Entry (r, c) goes to out[r * stride + c].
    Py_ssize_t stride
    bint single        # Whether `out` is float, not double.
    const void* packed  # The columns as `Source.pack` wrote them, or NULL.


cdef struct Source:
    int (*fill)(void* owner, const Block* block) except -1 nogil
    void* owner  # The Python object that holds this struct.
    double cost  # Rough nanoseconds an entry. Sets tile sizes and what is cached.
    # Optional, for columns that many blocks share. `pack` writes a block's columns to its
    # `out`, in the form that `fill` reads fastest: `depth` numbers for each, in packets.
    Py_ssize_t depth
    void (*pack)(void* owner, const Block* block) noexcept nogil


cdef inline object capsule_of(Source* source):
    return PyCapsule_New(source, "ksparse.Source.1", NULL)


cdef inline const Source* source_of(owner) except NULL:
    """Valid for as long as `owner` lives."""
    return <Source*>PyCapsule_GetPointer(owner.capsule, "ksparse.Source.1")


cdef inline Py_ssize_t tile_side(const Source* source) noexcept nogil:
    """Square tiles of this side take about 20 ms at most."""
    cdef double side = sqrt(<double>TILE_TIME / source.cost)
    return MAX_SIDE if side >= MAX_SIDE else <Py_ssize_t>side + 1


cdef inline Py_ssize_t whole_packets(Py_ssize_t n) noexcept nogil:
    return (n + PACKET - 1) // PACKET * PACKET


cdef inline int fill_block(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, real* out, Py_ssize_t stride,
    Pulse* pulse,
) except -1 nogil:
    """Write K[rows, cols], of any size, to the row-major `out`."""
    return fill_packed(source, rows, n_rows, cols, n_cols, NULL, out, stride, pulse)


cdef inline int fill_packed(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, const void* packed, real* out,
    Py_ssize_t stride, Pulse* pulse,
) except -1 nogil:
    """As `fill_block`, given the columns in `packed` form too, unless that is NULL."""
    cdef Py_ssize_t side = tile_side(source), r = 0, c
    cdef Block block
    if packed:
        side = whole_packets(side)
    while r < n_rows:
        c = 0
        while c < n_cols:
            block = Block(
                rows + r, min(side, n_rows - r), cols + c, min(side, n_cols - c),
                out + r * stride + c, stride, sizeof(real) == 4, NULL,
            )
            if packed:
                block.packed = <const char*>packed + c * source.depth * sizeof(real)
            source.fill(source.owner, &block)
            beat(pulse)
            c += side
        r += side
    return 0
