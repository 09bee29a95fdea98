"""Proximal Newton steps for a smooth loss and a penalty that splits over blocks.

Scores have a row for each output and a column for each sample. Coefficients have a row for
each output too, which ends with its intercept. See `newton_path.py`.
"""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from scipy.linalg.cython_lapack cimport dpotrf, dpotrs

from ..._core.blas cimport gemm, gemv, syrk
from ..._core.memory cimport allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.rows cimport Rows, add_row, dot_row, view_rows
from ..._core.shuffle cimport shuffle
from ..._core.simd cimport exp_negative, larger, log_one_plus, smaller
from ..._core.vectors cimport add_rows, axpy, combine_rows, dot
from ..linalg.cholesky cimport (
    Factor, factor_append, factor_backward, factor_forward, factor_release, factor_remove,
    factor_solve,
)

include "active_set.pxi"
include "lasso_gap.pxi"
include "gram_descent.pxi"
include "smooth_losses.pxi"
include "cox_loss.pxi"
include "block_penalty.pxi"
include "newton_columns.pxi"
include "newton_hessian.pxi"
include "newton_point.pxi"
include "newton_sweeps.pxi"
include "newton_faces.pxi"
include "newton_solver.pxi"
