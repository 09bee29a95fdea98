"""A package that calls ksparse without the GIL."""

import numpy as np

from cpython.object cimport PyObject

from ksparse.capi cimport Api, import_api

cdef const Api* api = import_api("ksparse")


def encode(const double[:, ::1] X, const double[:, ::1] D, double alpha, double ridge):
    """Lasso codes; or, for a negative alpha, non-negative least squares."""
    cdef double[:, ::1] codes = np.empty((X.shape[0], D.shape[0]))
    cdef Py_ssize_t i
    coder = api.new_coder(D.shape[0], D.shape[1])
    with nogil:
        api.set_dictionary(<PyObject*>coder, &D[0, 0])
        for i in range(X.shape[0]):
            if alpha < 0:
                api.nnls(<PyObject*>coder, &X[i, 0], &codes[i, 0])
            else:
                api.lasso(<PyObject*>coder, &X[i, 0], alpha, ridge, False, &codes[i, 0])
    return codes.base


def prox(penalty, const double[:, ::1] U, double step):
    cdef double[:, ::1] W = np.empty_like(U)
    cdef Py_ssize_t i
    handle = api.new_prox(penalty, U.shape[1])
    with nogil:
        for i in range(U.shape[0]):
            api.prox(<PyObject*>handle, &U[i, 0], step, &W[i, 0])
    return W.base
