"""Block SMO for the dual that every SVM shares. `__init__.py` has the terms."""

from functools import partial
from operator import call

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, log, sqrt
from libc.stdint cimport INT32_MIN, int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.crew cimport Crew, Job, dismiss, lead_job, serve
from ..._core.memory cimport aligned, allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport exp_negative, float_bits, larger, real, smaller
from ..._core.vectors cimport add_rows, axpy, dot, largest
from ...kernels.source cimport (
    MAX_SIDE,
    Block,
    Source,
    fill_block,
    fill_packed,
    source_of,
    whole_packets,
)
from ...kernels.tiles cimport Tiles, add_products, add_tile, open_tiles, set_columns

include "dual_gap.pxi"
include "score_errors.pxi"
include "smo_block.pxi"
include "row_cache.pxi"
include "smo_rows.pxi"
include "smo_passes.pxi"
include "violators.pxi"
include "smo_rounds.pxi"
include "smo_driver.pxi"
include "sigmoid.pxi"
include "class_pairs.pxi"
