"""The loops of matrix factorisations: over the rows of a factor, and over sparse entries."""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.memory cimport allocate, prefetch
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport larger, smaller
from ..._core.vectors cimport add_rows, axpy, dot

include "sweep.pxi"
include "entries.pxi"
