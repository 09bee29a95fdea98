"""Sources that are built from others or from Python, and products with any source."""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdlib cimport free

from .._core.memory cimport allocate
from .._core.pulse cimport Pulse, start_pulse
from .._core.simd cimport real
from .source cimport MAX_SIDE, Block, Source, capsule_of, fill_block, source_of
from .tiles cimport add_products

# Rough nanoseconds an entry, for `Source.cost`: a scattered read, one product, and a
# Python function's, which is unknown, and so taken to be worth caching.
cdef double READ_COST = 2, PRODUCT_COST = 0.3, FUNCTION_COST = 50


cdef class BaseSource:
    """Turns the C call of the block interface into a method call."""

    cdef Source source

    def __cinit__(self):
        self.source = Source(call_fill, <void*>self, 1, 0, NULL)

    @property
    def capsule(self):
        return capsule_of(&self.source)

    def rounding(self, bint single):
        """See `Gram.rounding`. Here a value is only rounded once."""
        return 0.5

    cdef int fill(self, const Block* block) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef int call_fill(void* owner, const Block* block) except -1 nogil:
    return (<BaseSource>owner).fill(block)


cdef inline double get(const Block* block, Py_ssize_t r, Py_ssize_t c) noexcept nogil:
    if block.single:
        return (<float*>block.out)[r * block.stride + c]
    return (<double*>block.out)[r * block.stride + c]


cdef inline void put(
    const Block* block, Py_ssize_t r, Py_ssize_t c, double value
) noexcept nogil:
    if block.single:
        (<float*>block.out)[r * block.stride + c] = <float>value
    else:
        (<double*>block.out)[r * block.stride + c] = value


cdef inline void gather(const real* K, Py_ssize_t down, Py_ssize_t across,
                        const Block* block) noexcept nogil:
    """`down` and `across` are K's strides, in entries."""
    cdef Py_ssize_t r, c
    cdef const real* row
    for r in range(block.n_rows):
        row = K + block.rows[r] * down
        if block.single:
            for c in range(block.n_cols):
                (<float*>block.out)[r * block.stride + c] = row[block.cols[c] * across]
        else:
            for c in range(block.n_cols):
                (<double*>block.out)[r * block.stride + c] = row[block.cols[c] * across]


cdef class MatrixSource(BaseSource):
    """A Gram matrix that is already in memory, as float32 or float64."""

    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef Py_ssize_t down, across
    cdef bint is_single

    def __init__(self, K):
        self.is_single = K.itemsize == 4
        if self.is_single:
            self.singles = K
        else:
            self.doubles = K
        self.down, self.across = K.strides[0] // K.itemsize, K.strides[1] // K.itemsize
        self.source.cost = READ_COST

    cdef int fill(self, const Block* block) except -1 nogil:
        if self.is_single:
            gather(&self.singles[0, 0], self.down, self.across, block)
        else:
            gather(&self.doubles[0, 0], self.down, self.across, block)
        return 0


cdef class FunctionSource(BaseSource):
    """Calls `function(rows, cols)`, which returns that block in float64."""

    cdef object function

    def __init__(self, function):
        self.function = function
        self.source.cost = FUNCTION_COST

    cdef int fill(self, const Block* block) except -1 nogil:
        with gil:
            return self.call(block)

    cdef int call(self, const Block* block) except -1:
        cdef Py_ssize_t r, c
        cdef const double[:, :] values = self.function(
            np.array(<Py_ssize_t[:block.n_rows]><Py_ssize_t*>block.rows),
            np.array(<Py_ssize_t[:block.n_cols]><Py_ssize_t*>block.cols),
        )
        for r in range(block.n_rows):
            for c in range(block.n_cols):
                put(block, r, c, values[r, c])
        return 0


cdef class CombinedSource(BaseSource):
    """The entrywise sum, or product, of two sources."""

    cdef object parts
    cdef const Source* left
    cdef const Source* right
    cdef bint multiply

    def __init__(self, left, right, bint multiply):
        self.parts, self.multiply = (left, right), multiply
        self.left, self.right = source_of(left), source_of(right)
        self.source.cost = self.left.cost + self.right.cost + PRODUCT_COST

    def rounding(self, bint single):
        left, right = self.parts[0].rounding(single), self.parts[1].rounding(single)
        return 0.5 + (left + right if self.multiply else np.maximum(left, right))

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef Block other = block[0]
        self.left.fill(self.left.owner, block)
        other.stride = block.n_cols
        other.out = allocate(block.n_rows * block.n_cols * sizeof(double))
        try:
            self.right.fill(self.right.owner, &other)
            for r in range(block.n_rows):
                for c in range(block.n_cols):
                    if self.multiply:
                        put(block, r, c, get(block, r, c) * get(&other, r, c))
                    else:
                        put(block, r, c, get(block, r, c) + get(&other, r, c))
        finally:
            free(other.out)
        return 0


cdef class ScaledSource(BaseSource):
    """Entry (i, j) of a source, times row_scale[i] * col_scale[j]."""

    cdef object part
    cdef const Source* inner
    cdef const double[::1] row_scale, col_scale
    cdef bint extreme  # Whether the unscaled entries may be out of float32's range.

    def __init__(self, inner, row_scale, col_scale):
        self.part, self.inner = inner, source_of(inner)
        self.row_scale, self.col_scale = row_scale, col_scale
        self.source.cost = self.inner.cost + PRODUCT_COST
        scales = np.concatenate([row_scale, col_scale])
        self.extreme = ((scales > 1e12) | ((scales < 1e-12) & (scales > 0))).any()

    def rounding(self, bint single):
        return 1 + self.part.rounding(single)

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef double scale
        cdef double col_scale[MAX_SIDE]
        cdef Block unscaled = block[0]
        if block.single and self.extreme:
            unscaled.single, unscaled.stride = False, block.n_cols
            unscaled.out = allocate(block.n_rows * block.n_cols * sizeof(double))
        try:
            self.inner.fill(self.inner.owner, &unscaled)
            for c in range(block.n_cols):
                col_scale[c] = self.col_scale[block.cols[c]]
            for r in range(block.n_rows):
                scale = self.row_scale[block.rows[r]]
                for c in range(block.n_cols):
                    put(block, r, c, get(&unscaled, r, c) * scale * col_scale[c])
        finally:
            if unscaled.out != block.out:
                free(unscaled.out)
        return 0


def traits_of(owner):
    """A source's `cost` and `depth`."""
    cdef const Source* source = source_of(owner)
    return source.cost, source.depth


def fill(owner, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] cols,
         double[:, :] out, checkpoint):
    """out = K[rows, cols]. Each row of `out` must be contiguous."""
    cdef const Source* source = source_of(owner)
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    with nogil:
        fill_block(source, &rows[0], rows.shape[0], &cols[0], cols.shape[0],
                   &out[0, 0], out.strides[0] // sizeof(double), &pulse)


def accumulate(owner, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] cols,
               const double[:, ::1] weights, double[:, ::1] out, bint single,
               checkpoint):
    """out += K[rows, cols].T @ weights, a tile at a time, never holding K.

    `single` allows float32 entries, which are used if there is one output.
    """
    cdef const Source* source = source_of(owner)
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    with nogil:
        add_products(source, &rows[0], rows.shape[0], &cols[0], cols.shape[0], &weights[0, 0],
                     out.shape[1], &out[0, 0], single, &pulse)


def asymmetry(const real[:, ::1] K):
    """The largest |K[i, j] - K[j, i]| of a square matrix."""
    cdef Py_ssize_t n = K.shape[0], strip, i, j
    cdef double worst = 0
    with nogil:
        # Strips keep the transposed reads within a few cache lines.
        for strip in range(0, n, 32):
            for j in range(strip, n):
                for i in range(strip, min(strip + 32, n)):
                    worst = max(worst, fabs(K[i, j] - K[j, i]))
    return worst
