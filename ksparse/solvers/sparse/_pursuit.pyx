"""Methods that add or drop one column a step: the homotopy, greedy selection, simplex codes.

All work from the correlations c = X'y and from columns of G = X'X, on one signal
with its whole path or on many signals with their end points. Where G is too coarse, they
and an active-set Lasso work from an orthogonal basis of the columns in use.
"""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.blas cimport gemm
from ..._core.memory cimport aligned, allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport larger
from ..._core.vectors cimport add_rows, axpy, combine_rows, dot, first_reaching, largest
from ..linalg.cholesky cimport (
    Factor, factor_append, factor_backward, factor_drop_column, factor_forward,
    factor_release, factor_remove, factor_rotate, factor_solve, rotate_pair,
)

include "active_set.pxi"
include "pursuit.pxi"
include "homotopy.pxi"
include "greedy.pxi"
include "simultaneous.pxi"
include "simplex.pxi"
include "orthogonal_set.pxi"
include "orthogonal_lasso.pxi"
