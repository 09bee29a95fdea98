"""Descent on a working set: the elastic net's two solvers, and the group Lasso's."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.blas cimport gemm, gemv
from ..._core.memory cimport allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.rows cimport Rows, add_row, dot_row, view_rows
from ..._core.simd cimport double_bits
from ..._core.vectors cimport add_rows, axpy, combine_rows, dot
from ..linalg.cholesky cimport (
    Factor, factor_append, factor_backward, factor_forward, factor_release, factor_remove,
    factor_solve,
)

include "active_set.pxi"
include "lasso_gap.pxi"
include "rounding.pxi"
include "gram_descent.pxi"
include "anderson.pxi"
include "residual_descent.pxi"
include "block_descent.pxi"

cdef enum:
    RUN = 32  # Columns tested at once: a loop that may exit at any one does not vectorise.


def certificates(const double[:, ::1] W, const Py_ssize_t[::1] columns,
                 const double[:, ::1] C, const double[::1] rss, const double[::1] l1,
                 const double[::1] l2, const double[::1] weights, const double[::1] norms,
                 double y_norm, bint positive):
    """The objectives, gaps and dual scales of solutions that are zero off `columns`.

    Row i of C holds the correlations of solution i with every column.
    """
    cdef double[:, ::1] results = np.empty((3, W.shape[0]))
    cdef Py_ssize_t p = C.shape[1], i, k, j, n, block
    cdef double[:, ::1] found = np.empty((4, p + 1))  # w, c, weight and norm.
    cdef unsigned char[::1] in_set = np.zeros(p, np.uint8)
    cdef Py_ssize_t[::1] index = np.empty(p + 1, np.intp)
    cdef LassoPenalty penalty, compact
    cdef LassoProof proof
    with nogil:
        for k in range(columns.shape[0]):
            in_set[columns[k]], index[k] = True, columns[k]
        for i in range(W.shape[0]):
            # Only the set and the violators count, and violators are rare.
            penalty, n = LassoPenalty(l1[i], l2[i], &weights[0], positive), columns.shape[0]
            for block in range((p + RUN - 1) // RUN):
                if any_beyond(&C[i, 0], &weights[0], l1[i], RUN * block, min(p, RUN * block + RUN)):
                    for j in range(RUN * block, min(p, RUN * block + RUN)):
                        if pull(&penalty, C[i, j]) > l1[i] * weights[j] and not in_set[j]:
                            index[n], n = j, n + 1
            for k in range(n):
                found[0, k] = W[i, k] if k < columns.shape[0] else 0
                found[1, k], found[2, k] = C[i, index[k]], weights[index[k]]
                found[3, k] = norms[index[k]]
            compact = LassoPenalty(l1[i], l2[i], &found[2, 0], positive)
            proof = certify(&compact, n, &found[0, 0], &found[1, 0], &found[3, 0], rss[i], y_norm)
            results[0, i], results[1, i] = proof.objective, proof.gap
            results[2, i] = proof.scale
    return results.base


def count_clear(const double[:, ::1] C, const double[::1] l1, const double[::1] noise,
                const double[::1] weights, const double[::1] norms, bint positive):
    """The first row of C in which a column of positive norm passes its bound by more
    than noise * norm; else the number of rows."""
    cdef LassoPenalty penalty = LassoPenalty(0, 0, NULL, positive)
    cdef Py_ssize_t p = C.shape[1], i, j, block
    for i in range(C.shape[0]):
        for block in range((p + RUN - 1) // RUN):
            if any_beyond(&C[i, 0], &weights[0], l1[i], RUN * block, min(p, RUN * block + RUN)):
                for j in range(RUN * block, min(p, RUN * block + RUN)):
                    if norms[j] > 0 and (
                        pull(&penalty, C[i, j]) - l1[i] * weights[j] > noise[i] * norms[j]
                    ):
                        return i
    return C.shape[0]


cdef inline bint any_beyond(
    const double* c, const double* weights, double l1, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef int64_t signs = 0
    cdef Py_ssize_t j
    for j in range(first, last):
        signs |= double_bits(l1 * weights[j] - fabs(c[j]))
    return signs < 0
