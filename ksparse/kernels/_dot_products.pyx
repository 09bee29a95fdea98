"""The kernels that are functions of an inner product or a distance, on dense or sparse rows."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

from .._core.blas cimport gemm, syrk
from .._core.memory cimport aligned, allocate, prefetch
from .._core.rows cimport Rows, add_row, dense_entry, dot_row, view_rows
from .._core.simd cimport (
    VECTOR_BYTES,
    ZERO_DOUBLES,
    ZERO_FLOATS,
    doubles,
    exp_negative,
    floats,
    larger,
    real,
    root,
    sizes_of_doubles,
    sizes_of_floats,
    smaller,
    vector,
)
from .._core.strips cimport STRIP_BYTES, STRIP_ROWS, multiply_strip
from .._core.vectors cimport dot
from .source cimport MAX_SIDE, Block, Source, capsule_of

include "inner_products.pxi"
include "distances.pxi"

cdef enum Form:
    LINEAR
    POLYNOMIAL
    GAUSSIAN
    SIGMOID
    MATERN
    LAPLACIAN

cdef dict FORMS = {
    "linear": LINEAR, "polynomial": POLYNOMIAL, "gaussian": GAUSSIAN, "sigmoid": SIGMOID,
    "matern": MATERN, "laplacian": LAPLACIAN,
}

# Rough nanoseconds for `Source.cost`: an entry's function, and each term of its product.
# A sparse term is dearer once the table of a wide matrix leaves the L1 cache.
cdef double ENTRY_COST = 0.4, DENSE_COST = 0.035, SPARSE_COST = 0.03, WIDE_COST = 0.08
cdef double MERGED_COST = 5  # A sparse row's entry in a distance.
cdef Py_ssize_t WIDE = 1000  # Features.

# The gamma |a - shift|^2 above which a Gaussian's exponent has cancelled too many digits.
cdef double FAR_SINGLE = 128, FAR_DOUBLE = 4096
# A polynomial's gamma within this factor of 1 keeps inner products in float32's range.
cdef double GAMMA_RANGE = 1e15


cdef struct Formula:
    Operands pair
    Form form
    double gamma, coef0
    int degree
    const double* a_norms  # gamma |a - shift|^2 for each row. Gaussian only.
    const double* b_norms


cdef double squared_norm(
    const Rows* X, Py_ssize_t i, const double* shift, double scale
) noexcept nogil:
    cdef double total = 0
    cdef double partial[8]  # Independent sums, which vectorise.
    cdef Py_ssize_t k, lane, n_whole = X.n_features // 8
    if X.starts:
        for k in range(X.starts[i], X.starts[i + 1]):
            total += square(X.doubles[k] * scale)
        return total
    memset(partial, 0, sizeof(partial))
    for k in range(n_whole):
        for lane in range(8):
            partial[lane] += square(
                (dense_entry(X, i, 8 * k + lane) - shift[8 * k + lane]) * scale
            )
    for k in range(8 * n_whole, X.n_features):
        total += square((dense_entry(X, i, k) - shift[k]) * scale)
    for lane in range(8):
        total += partial[lane]
    return total


cdef inline double square(double x) noexcept nogil:
    return x * x


def squared_norms(X, const double[::1] shift, double scale):
    """|scale (x - shift)|^2 for each row x. Sparse rows are not shifted."""
    cdef Rows rows
    cdef Py_ssize_t i
    cdef double[::1] norms = np.empty(X.shape[0])
    _owner = view_rows(X, &rows)
    with nogil:
        for i in range(rows.n_rows):
            norms[i] = squared_norm(&rows, i, &shift[0], scale)
    return norms.base


cdef double squared_distance(
    const Operands* pair, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """|scale (a_i - b_j)|^2 from differences, which do not cancel."""
    cdef const Rows* A = &pair.a
    cdef const Rows* B = &pair.b
    cdef double total = 0
    cdef Py_ssize_t p
    if A.starts:
        return sparse_distance(pair, i, j, False)
    if not (A.singles or B.singles) and 1 / GAMMA_RANGE < pair.scale < GAMMA_RANGE:
        p = A.n_features
        return square(pair.scale) * squared_difference(p, A.doubles + i * p, B.doubles + j * p)
    for p in range(A.n_features):
        total += square((dense_entry(A, i, p) - dense_entry(B, j, p)) * pair.scale)
    return total


cdef void gaussian(const Formula* kernel, const Block* block, real* out) noexcept nogil:
    """exp(<a, b> - |a|^2 / 2 - |b|^2 / 2), for rows scaled by sqrt(2 gamma).

    The sum cancels for neighbours that are far from the shift, as in an outlying
    cluster. Their distances are computed again, from differences.
    """
    cdef real far = FAR_SINGLE if real is float else FAR_DOUBLE
    cdef real rounding = 1e-5 if real is float else 1e-13
    cdef real negligible = -20 if real is float else -45
    cdef real b_norms[MAX_SIDE]
    cdef real a_norm, exponent
    cdef real* row
    cdef Py_ssize_t r, c
    for c in range(block.n_cols):
        b_norms[c] = <real>kernel.b_norms[block.cols[c]]
    for r in range(block.n_rows):
        row, a_norm = out + r * block.stride, <real>kernel.a_norms[block.rows[r]]
        if a_norm <= far:
            for c in range(block.n_cols):
                exponent = row[c] - (a_norm + b_norms[c])
                # Users see doubles, which must not round to above 1.
                row[c] = exp_negative(exponent if real is float else smaller(<real>0, exponent))
            continue
        for c in range(block.n_cols):
            exponent = row[c] - (a_norm + b_norms[c])
            # Written so that an overflow, which gives NaN, is computed again too.
            if not exponent + rounding * (a_norm + b_norms[c]) < negligible:
                exponent = <real>(
                    -0.5 * squared_distance(&kernel.pair, block.rows[r], block.cols[c])
                )
            row[c] = exponent
        for c in range(block.n_cols):
            row[c] = exp_negative(row[c])


cdef void polynomial(const Formula* kernel, real* row, Py_ssize_t n) noexcept nogil:
    cdef real power[MAX_SIDE]
    cdef real gamma = kernel.gamma, coef0 = kernel.coef0
    cdef int degree = kernel.degree
    cdef Py_ssize_t c
    for c in range(n):
        power[c] = gamma * row[c] + coef0
        row[c] = power[c] if degree & 1 else 1
    while degree > 1:
        degree >>= 1
        for c in range(n):
            power[c] *= power[c]
            row[c] *= power[c] if degree & 1 else 1


cdef void sigmoid(const Formula* kernel, real* row, Py_ssize_t n) noexcept nogil:
    cdef double x, size, e, value
    cdef Py_ssize_t c
    for c in range(n):
        x = kernel.gamma * row[c] + kernel.coef0
        size = x if x > 0 else -x
        e = exp_negative(-2 * size)
        # 1 - e cancels near zero, where three terms of the series are exact.
        value = (
            size * (1 + x * x * (x * x * (2.0 / 15) - 1.0 / 3))
            if size < 0.003 else (1 - e) / (1 + e)
        )
        row[c] = <real>(value if x > 0 else -value)


include "few_rows.pxi"


cdef int evaluate(const Formula* kernel, const Block* block, real* out) except -1 nogil:
    cdef Py_ssize_t r
    if kernel.form >= MATERN:
        distances(&kernel.pair, block, out, kernel.form == LAPLACIAN)
    else:
        inner_products(&kernel.pair, block, out)
    if kernel.form == MATERN:
        for r in range(block.n_rows):
            matern(out + r * block.stride, block.n_cols, kernel.degree)
    elif kernel.form == LAPLACIAN:
        for r in range(block.n_rows):
            laplacian(out + r * block.stride, block.n_cols)
    elif kernel.form == GAUSSIAN:
        gaussian(kernel, block, out)
    elif kernel.form == POLYNOMIAL:
        for r in range(block.n_rows):
            polynomial(kernel, out + r * block.stride, block.n_cols)
    elif kernel.form == SIGMOID:
        for r in range(block.n_rows):
            sigmoid(kernel, out + r * block.stride, block.n_cols)
    return 0


cdef int fill(void* owner, const Block* block) except -1 nogil:
    cdef const Formula* kernel = &(<DotProductSource>owner).kernel
    if block.single:
        return evaluate(kernel, block, <float*>block.out)
    return evaluate(kernel, block, <double*>block.out)


cdef void pack(void* owner, const Block* block) noexcept nogil:
    cdef const Operands* pair = &(<DotProductSource>owner).kernel.pair
    if block.single:
        pack_strips(pair, block.cols, block.n_cols, <float*>block.out)
    else:
        pack_strips(pair, block.cols, block.n_cols, <double*>block.out)


cdef class DotProductSource:
    """k(a - shift, b - shift) for the rows of A and B, both dense or both CSR."""

    cdef Source source
    cdef Formula kernel
    cdef list owners

    def __init__(self, A, B, const double[::1] shift, str form, double gamma=1,
                 double coef0=0, int degree=1):
        cdef Formula* kernel = &self.kernel
        cdef const double[::1] a_norms, b_norms
        self.owners = [shift, view_rows(A, &kernel.pair.a), view_rows(B, &kernel.pair.b)]
        kernel.form, kernel.degree = FORMS[form], degree
        kernel.gamma, kernel.coef0 = gamma, coef0
        kernel.pair.shift, kernel.pair.scale = &shift[0], 1
        if kernel.form == GAUSSIAN:
            kernel.pair.scale = sqrt(2 * gamma)
            a_norms = squared_norms(A, shift, sqrt(gamma))
            b_norms = a_norms if B is A else squared_norms(B, shift, sqrt(gamma))
            self.owners += [a_norms, b_norms]
            kernel.a_norms, kernel.b_norms = &a_norms[0], &b_norms[0]
        elif kernel.form >= MATERN:
            kernel.pair.scale = gamma
        self.source = Source(fill, <void*>self, ENTRY_COST + DENSE_COST * A.shape[1], 0, NULL)
        if kernel.pair.a.starts:
            per_term = SPARSE_COST if A.shape[1] < WIDE else WIDE_COST
            per_term = MERGED_COST if kernel.form >= MATERN else per_term
            self.source.cost = ENTRY_COST + per_term * A.nnz / A.shape[0]
        else:
            self.source.depth, self.source.pack = A.shape[1], pack

    @property
    def capsule(self):
        return capsule_of(&self.source)

    def rounding(self, bint single):
        """See `Gram.rounding`. An inner product of t terms is off by t + 2 roundings of
        |a| |b|, which the function of it then magnifies."""
        cdef const Formula* kernel = &self.kernel
        cdef const Rows* A = &kernel.pair.a
        cdef double[::1] units = np.empty(A.n_rows)
        # Beyond this, a value falls faster than its error grows, or is computed again.
        cdef double farthest = 1.1 * (FAR_SINGLE if single else FAR_DOUBLE)
        cdef Py_ssize_t i, n_terms
        for i in range(A.n_rows):
            n_terms = A.starts[i + 1] - A.starts[i] if A.starts else A.n_features
            if kernel.form == GAUSSIAN:  # The exponential itself adds ten roundings.
                units[i] = (n_terms + 5) * smaller(kernel.a_norms[i], farthest) + 5
            elif kernel.form >= MATERN:  # Neither's slope is steeper than 1.
                units[i] = 2 * n_terms + 10 + 3 * length_of(&kernel.pair, i)
            elif kernel.form == LINEAR:
                units[i] = (n_terms + 2) / 2.0
            elif single and not 1 / GAMMA_RANGE < kernel.gamma < GAMMA_RANGE:
                units[i] = INFINITY
            else:
                units[i] = kernel.degree * (n_terms + 7) / 2.0
        return units.base
