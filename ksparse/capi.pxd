# ksparse's compiled interface, for other Cython packages:
#
#     from ksparse.capi cimport Api, import_api
#     cdef const Api* api = import_api("ksparse")   # Or the name of a vendored copy.
#
# Nothing is linked. Later versions only add to the end of the table, so a client works with
# any ksparse that is at least as new as the one it was built with.
#
# A coder or a prox is a Python object that holds work space. Make one for each thread, with
# the GIL; keep a reference; and pass it as <PyObject*>. Arrays are contiguous float64, and
# an output must not overlap an input. The functions take the GIL only to raise.

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer

cdef enum:
    API_VERSION = 1


cdef struct Api:
    int version

    object (*new_coder)(Py_ssize_t n_atoms, Py_ssize_t n_features)
    # Copies the atoms, which lie one after another.
    int (*set_dictionary)(PyObject* coder, const double* atoms) except -1 nogil
    # Minimises |x - code D|^2 / 2 + alpha |code|_1 + ridge |code|^2 / 2, exactly.
    int (*lasso)(PyObject* coder, const double* x, double alpha, double ridge, bint positive,
                 double* code) except -1 nogil
    # Minimises |x - code D| over code >= 0.
    int (*nnls)(PyObject* coder, const double* x, double* code) except -1 nogil

    # For vectors of length n, and a penalty of `ksparse.penalties` other than `TraceNorm`,
    # `Rank` and `LatentGroup`.
    object (*new_prox)(object penalty, Py_ssize_t n)
    # Minimises |w - u|^2 / 2 + step * penalty(w). Returns 1 if an iterative one stopped short.
    int (*prox)(PyObject* prox, const double* u, double step, double* w) except -1 nogil


cdef inline const Api* import_api(str package) except NULL:
    capsule = __import__(package + ".compat._table", fromlist=["TABLE"]).TABLE
    cdef const Api* api = <const Api*>PyCapsule_GetPointer(capsule, "ksparse.Api")
    if api.version < API_VERSION:
        raise ImportError(f"{package} has API version {api.version}, and this module needs "
                          f"{<int>API_VERSION}: upgrade it")
    return api
