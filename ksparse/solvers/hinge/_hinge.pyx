"""Loops over the samples for losses on margins. Rows are float64, dense or CSR."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.math cimport INFINITY, exp, fabs, log1p, pow, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotrf, dpotrs

from ..._core.memory cimport prefetch
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.rows cimport Rows, add_row, dot_row, view_rows
from ..._core.shuffle cimport shuffle
from ..._core.simd cimport larger, smaller
from ..._core.vectors cimport axpy, dot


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


include "dual_descent.pxi"
include "joint_descent.pxi"
include "logistic_descent.pxi"
include "one_class.pxi"
include "pairs.pxi"
include "sample_hessian.pxi"
include "sample_newton.pxi"
include "sgd.pxi"
