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


cdef struct Block:
    const Py_ssize_t* rows
    Py_ssize_t n_rows
    const Py_ssize_t* cols
    Py_ssize_t n_cols
    void* out          # Entry (r, c) goes to out[r * stride + c].
    Py_ssize_t stride
    bint single        # Whether `out` is float, not double.


cdef struct Source:
    int (*fill)(void* owner, const Block* block) except -1 nogil
    void* owner  # The Python object that holds this struct.
    double cost  # Rough nanoseconds an entry. Sets tile sizes and what is cached.


cdef inline object capsule_of(Source* source):
    return PyCapsule_New(source, "ksparse.Source.1", NULL)


cdef inline const Source* source_of(owner) except NULL:
    """Valid for as long as `owner` lives."""
    return <Source*>PyCapsule_GetPointer(owner.capsule, "ksparse.Source.1")


cdef inline Py_ssize_t tile_side(const Source* source) noexcept nogil:
    """Square tiles of this side take about 20 ms at most."""
    cdef double side = sqrt(2e7 / source.cost)
    return MAX_SIDE if side >= MAX_SIDE else <Py_ssize_t>side + 1


cdef inline int fill_block(
    const Source* source, const Py_ssize_t* rows, Py_ssize_t n_rows,
    const Py_ssize_t* cols, Py_ssize_t n_cols, real* out, Py_ssize_t stride,
    Pulse* pulse,
) except -1 nogil:
    """Write K[rows, cols], of any size, to the row-major `out`."""
    cdef Py_ssize_t side = tile_side(source), r = 0, c
    cdef Block block
    while r < n_rows:
        c = 0
        while c < n_cols:
            block = Block(
                rows + r, min(side, n_rows - r), cols + c, min(side, n_cols - c),
                out + r * stride + c, stride, sizeof(real) == 4,
            )
            source.fill(source.owner, &block)
            beat(pulse)
            c += side
        r += side
    return 0


cdef inline void add_rows(
    const real** rows, const double* weights, Py_ssize_t n_rows, Py_ssize_t n,
    double* total,
) noexcept nogil:
    """total += sum of weights[r] * rows[r], summed in `real` eight rows at a time."""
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
    while r < n_rows:
        for c in range(n):
            total[c] += weights[r] * rows[r][c]
        r += 1
