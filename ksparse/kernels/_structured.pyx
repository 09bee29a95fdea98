"""Sources for ANOVA, histograms, strings and graphs. All compute in float64."""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport INFINITY, exp2, fabs, isfinite, ldexp, log2, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memmove, memset

from .._core.memory cimport aligned, allocate, prefetch
from .._core.pulse cimport Pulse, beat, start_pulse
from .._core.rows cimport Rows, dense_entry, view_rows
from .._core.simd cimport VECTOR_BYTES, ZERO_DOUBLES, doubles, exp_negative, smaller
from .._core.vectors cimport axpy
from .source cimport MAX_SIDE, TILE_TIME, Block, Source, capsule_of, fill_block, source_of

cdef enum:
    STRIP = 32  # Columns that are computed side by side, one in each lane.


cdef struct GramTile:
    const Py_ssize_t* rows
    Py_ssize_t n_rows
    const Py_ssize_t* cols
    Py_ssize_t n_cols
    double* out  # Zeros on entry. Each row has room for whole strips.
    Py_ssize_t stride
    void* scratch
    Pulse* pulse  # One pair of large objects may take longer than Ctrl-C can wait.


cdef class TileSource:
    """Gives `compute` a float64 tile and scratch memory, whatever the block's type."""

    cdef Source source
    cdef object checkpoint
    cdef list owners

    def __cinit__(self, checkpoint, *_):
        self.source = Source(fill_tile, <void*>self, 1, 0, NULL)
        self.checkpoint, self.owners = checkpoint, []

    @property
    def capsule(self):
        return capsule_of(&self.source)

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        return 0

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        return 0

    def rounding(self, bint single):
        """See `Gram.rounding`. Tiles are computed in float64, and rounded once."""
        return 0.5

    def diagonal(self, Py_ssize_t n):
        """The first n entries of the diagonal."""
        cdef double[::1] values = np.empty(n)
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        cdef Py_ssize_t i = 0
        with nogil:
            while i < n:
                fill_block(&self.source, &i, 1, &i, 1, &values[i], 1, &pulse)
                i += 1
        return values.base


cdef int fill_tile(void* owner, const Block* block) except -1 nogil:
    cdef Pulse pulse = start_pulse(<PyObject*>(<TileSource>owner).checkpoint)
    cdef Py_ssize_t stride = (block.n_cols + STRIP - 1) // STRIP * STRIP + 8, r, c
    cdef size_t size = block.n_rows * stride * sizeof(double)
    cdef void* memory = allocate(size + (<TileSource>owner).scratch_bytes(block))
    cdef double* out = <double*>aligned(memory)
    cdef GramTile tile = GramTile(
        block.rows, block.n_rows, block.cols, block.n_cols, out, stride,
        <char*>out + size, &pulse,
    )
    try:
        memset(out, 0, size)
        (<TileSource>owner).compute(&tile)
        for r in range(block.n_rows):
            if block.single:
                for c in range(block.n_cols):
                    (<float*>block.out)[r * block.stride + c] = out[r * stride + c]
            else:
                memcpy(<double*>block.out + r * block.stride, out + r * stride,
                       block.n_cols * sizeof(double))
    finally:
        free(memory)
    return 0


cdef Py_ssize_t longest(
    const Py_ssize_t* starts, const Py_ssize_t* items, Py_ssize_t n
) noexcept nogil:
    """The largest size among some items of a packed collection."""
    cdef Py_ssize_t size = 0, k
    for k in range(n):
        size = max(size, starts[items[k] + 1] - starts[items[k]])
    return size


def number_rows(uint64_t[:, ::1] keys):
    """Move the distinct rows to the front. Return their count, and each row's new place.

    It takes linear time. Rows are compared in full, so different ones never merge.
    """
    cdef Py_ssize_t n = keys.shape[0], width = keys.shape[1], n_distinct = 0, i, j
    cdef int bits = int(2 * n + 1).bit_length()
    cdef uint64_t h, key, mask = (<uint64_t>1 << bits) - 1
    cdef Py_ssize_t[::1] label = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] table = np.zeros(mask + 1, np.intp)  # A place, plus 1.
    with nogil:
        for i in range(n):  # `label` holds the hashes until they are used.
            h = 0
            for j in range(width):
                key = keys[i, j]
                h = (h ^ (h >> 29) ^ key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL
            label[i] = ((h ^ (h >> 32)) * 0xD6E8FEB86659FD93ULL) >> (64 - bits)
        for i in range(n):
            prefetch(&table[label[min(i + 16, n - 1)]])
            h = label[i]
            while table[h] and memcmp(&keys[table[h] - 1, 0], &keys[i, 0], 8 * width):
                h = (h + 1) & mask
            if not table[h]:
                memmove(&keys[n_distinct, 0], &keys[i, 0], 8 * width)
                n_distinct += 1
                table[h] = n_distinct
            label[i] = table[h] - 1
    return n_distinct, label.base


include "anova.pxi"
include "bins.pxi"
include "strings.pxi"
include "hamming.pxi"
include "aligned.pxi"
include "wide.pxi"
include "walk_steps.pxi"
include "walks.pxi"
include "shortest_paths.pxi"
