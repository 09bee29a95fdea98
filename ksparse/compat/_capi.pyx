"""The functions behind `capi.pxd`."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from .._core.memory cimport aligned, allocate
from .._core.pulse cimport Pulse, beat, start_pulse
from .._core.simd cimport larger, smaller
from .._core.vectors cimport add_rows, axpy, combine_rows, dot, first_reaching, largest
from ..capi cimport API_VERSION, Api
from ..solvers.linalg.cholesky cimport (
    Factor, factor_append, factor_backward, factor_forward, factor_release, factor_remove,
)

include "../solvers/sparse/active_set.pxi"
include "../solvers/sparse/pursuit.pxi"
include "../solvers/sparse/homotopy.pxi"
include "../penalties/vectors.pxi"
include "../penalties/forest.pxi"
include "../penalties/overlap.pxi"
include "../penalties/flow.pxi"

cdef Pulse NEVER = Pulse(NULL, INFINITY)


cdef double checked_squares(Py_ssize_t n, const double* x, const char* name) except -1 nogil:
    cdef double total = dot(n, x, x)
    cdef Py_ssize_t k = 0
    while total < 1e-250 and k < n and x[k] == 0:
        k += 1
    if not total < 1e250 or (total < 1e-250 and k < n):
        with gil:
            raise ValueError(f"{name.decode()} has NaN, or is too large or too small to square")
    return total


cdef int check_factor(double value, const char* name) except -1 nogil:
    if not 0 <= value < 1e150:
        with gil:
            raise ValueError(f"{name.decode()} must be from 0 to 1e150, got {value}")
    return 0


@cython.final
cdef class ApiCoder:
    cdef Homotopy path
    cdef double[:, ::1] D, G
    cdef double[::1] diagonal, norms, c
    cdef bint ready

    def __init__(self, Py_ssize_t m, Py_ssize_t d):
        if m < 1 or d < 1:
            raise ValueError(f"a coder needs atoms and features, got {m} and {d}")
        self.D, self.G = np.empty((m, d)), np.empty((m, m))
        self.diagonal, self.norms, self.c = np.empty((3, m))
        self.path = Homotopy(GramMatrix(self.G), d, np.ones(m), 0, False, True)
        self.path.pulse = NEVER

    cdef int load(self, const double* atoms) except -1 nogil:
        cdef Py_ssize_t m = self.D.shape[0], d = self.D.shape[1], i, j
        checked_squares(m * d, atoms, "the dictionary")
        memcpy(&self.D[0, 0], atoms, m * d * sizeof(double))
        for i in range(m):
            for j in range(i + 1):
                self.G[i, j] = self.G[j, i] = dot(d, atoms + i * d, atoms + j * d)
            self.diagonal[i], self.norms[i] = self.G[i, i], sqrt(self.G[i, i])
        self.ready = True
        return 0

    cdef int encode(self, const double* x, double alpha, double ridge, bint positive,
                    double* code) except -1 nogil:
        cdef Py_ssize_t m = self.D.shape[0], d = self.D.shape[1], j
        cdef double energy = checked_squares(d, x, "x")
        if not self.ready:
            with gil:
                raise ValueError("the coder has no dictionary: call set_dictionary first")
        for j in range(m):
            self.c[j], self.path.A.ridge[j], self.path.w[j] = dot(d, &self.D[j, 0], x), ridge, 0
        self.path.load(&self.c[0], energy, sqrt(energy), &self.diagonal[0], &self.norms[0])
        self.path.level, self.path.min_level = -1, alpha
        self.path.positive, self.path.rank = positive, m if ridge else min(m, d)
        self.path.run(None, INFINITY)
        memcpy(code, &self.path.w[0], m * sizeof(double))
        return 0


@cython.final
cdef class Prox:
    """Soft thresholding, and then one of the other operators, as `_table.py` plans it."""

    cdef const double[::1] thresholds
    cdef double[::1] point, work
    cdef double ridge, factor, radius, l1_after
    cdef bint hard, ball, variation
    cdef Forest forest
    cdef Flow flow
    cdef Overlap overlap

    def __init__(self, thresholds, ridge=0, factor=1, hard=False, radius=None, l1_after=None,
                 forest=None, flow=None, overlap=None):
        self.thresholds, self.ridge, self.factor, self.hard = thresholds, ridge, factor, hard
        self.ball, self.radius = radius is not None, radius or 0
        self.variation, self.l1_after = l1_after is not None, l1_after or 0
        self.point = np.empty(len(thresholds))
        self.work = np.empty((7 if self.variation else 1) * len(thresholds))
        self.forest = forest and Forest(*forest)
        self.flow, self.overlap = flow and Flow(*flow), overlap and Overlap(*overlap)

    cdef int apply(self, const double* given, double step, double* w) except -1 nogil:
        cdef Py_ssize_t n = self.point.shape[0], j
        cdef double* u = &self.point[0]
        cdef double level = 0, goal = 1e-13 * checked_squares(n, given, "u") / 2
        for j in range(n):
            u[j] = shrunk(given[j], step * self.thresholds[j]) / (1 + step * self.ridge)
            self.work[j] = fabs(u[j])
        step *= self.factor
        if step and self.forest is not None:
            return self.forest.apply(u, step, w)
        if step and self.flow is not None:
            return self.flow.apply(u, step, w, &NEVER)
        if step and self.overlap is not None:
            return self.overlap.solve(u, n, step, goal, 100_000, w, &NEVER) > 1000 * goal
        if self.variation:
            level = step * self.l1_after
            fuse(n, given, min(step, 4 * n * largest(n, &self.work[0])), u, &self.work[0])
        elif self.ball:
            level = level_for(&self.work[0], n, self.radius)
        for j in range(n):
            w[j] = 0 if self.hard and u[j] * u[j] <= 2 * step else shrunk(u[j], level)
        return 0


cdef object new_coder(Py_ssize_t n_atoms, Py_ssize_t n_features):
    return ApiCoder(n_atoms, n_features)


cdef int set_dictionary(PyObject* coder, const double* atoms) except -1 nogil:
    return (<ApiCoder>coder).load(atoms)


cdef int lasso(PyObject* coder, const double* x, double alpha, double ridge, bint positive,
               double* code) except -1 nogil:
    check_factor(alpha, "alpha")
    check_factor(ridge, "ridge")
    return (<ApiCoder>coder).encode(x, alpha, ridge, positive, code)


cdef int nnls(PyObject* coder, const double* x, double* code) except -1 nogil:
    return (<ApiCoder>coder).encode(x, 0, 0, True, code)


cdef object new_prox(object penalty, Py_ssize_t n):
    return Prox(**plan_prox(penalty, n))


cdef int prox(PyObject* handle, const double* u, double step, double* w) except -1 nogil:
    check_factor(step, "step")
    return (<Prox>handle).apply(u, step, w)


cdef object plan_prox
cdef Api api = Api(API_VERSION, new_coder, set_dictionary, lasso, nnls, new_prox, prox)


def table(plan):
    """The capsule. `plan(penalty, n)` gives the arguments of a `Prox`."""
    global plan_prox
    plan_prox = plan
    return PyCapsule_New(&api, "ksparse.Api", NULL)
