"""Active sets for the SVM dual of `dual.py`: the exact solver, and the path."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, isfinite, sqrt
from libc.stdlib cimport free
from libc.string cimport memmove, memset

from ..._core.memory cimport allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport larger
from ..._core.vectors cimport add_rows, axpy, dot
from ...kernels.source cimport Source, fill_block, source_of
from ..linalg.cholesky cimport (
    Factor, factor_append, factor_backward, factor_forward, factor_release, factor_remove,
)

include "margin_basis.pxi"
include "margin_descent.pxi"
include "margin_path.pxi"
