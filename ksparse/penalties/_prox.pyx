"""Proximal operators: each minimises |w - u|^2 / 2 plus a multiple of a penalty."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from scipy.linalg.cython_lapack cimport dbdsdc, dlabrd

from .._core.blas cimport gemm
from .._core.pulse cimport Pulse, beat, start_pulse
from .._core.simd cimport larger, smaller
from .._core.vectors cimport dot
from .prox cimport VectorProx, capsule_of_prox

include "vectors.pxi"
include "graphs.pxi"
include "forest.pxi"
include "overlap.pxi"
include "flow.pxi"
include "recipe.pxi"
include "bidiagonal.pxi"
