"""Loops over the samples for losses on margins. Rows are float64, dense or CSR."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.math cimport INFINITY, exp, fabs, log1p, pow
from libc.stdint cimport uint64_t

from ..._core.memory cimport prefetch
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.rows cimport Rows, add_row, dot_row, view_rows
from ..._core.shuffle cimport shuffle


cdef inline void look_ahead(
    const Rows* X, const Py_ssize_t* order, Py_ssize_t n_left
) noexcept nogil:
    """Rows come in random order, which the processor cannot foresee."""
    cdef Py_ssize_t start, stop, line
    if n_left <= 8:
        return
    if X.starts:
        prefetch(X.starts + order[8])
        start, stop = X.starts[order[2]], X.starts[order[2] + 1]
    else:
        start, stop = order[2] * X.n_features, (order[2] + 1) * X.n_features
    for line in range(min(stop - start, 256) // 8 + 2):
        prefetch(X.doubles + start + 8 * line)
        if X.starts and line % 2 == 0:
            prefetch(X.features + start + 8 * line)


def sparse_normal_matrix(X, const double[::1] weights, checkpoint):
    """X' diag(weights) X."""
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t i, a, b
    cdef double value
    cdef double* line
    cdef double[:, ::1] H = np.zeros((X.shape[1], X.shape[1]))
    _owner = view_rows(X, &rows)
    with nogil:
        for i in range(rows.n_rows):
            if i % 64 == 0:
                beat(&pulse)
            if weights[i] == 0:
                continue
            for a in range(rows.starts[i], rows.starts[i + 1]):
                line, value = &H[rows.features[a], 0], weights[i] * rows.doubles[a]
                for b in range(rows.starts[i], a + 1):
                    line[rows.features[b]] += value * rows.doubles[b]
    return H.base + np.tril(H.base, -1).T


include "dual_descent.pxi"
include "joint_descent.pxi"
include "pairs.pxi"
include "sgd.pxi"
