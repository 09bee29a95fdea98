# The prox of one vector, as a solver in another extension sees it. See `recipes.py`.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New

from .._core.pulse cimport Pulse


cdef struct VectorProx:
    # Writes to w the prox of step times the penalty at u. The two must not overlap.
    int (*apply)(void* owner, const double* u, double step, double* w, Pulse* pulse) except -1 nogil
    void* owner  # The Python object that holds this struct. It serves one thread at a time.


cdef inline object capsule_of_prox(VectorProx* prox):
    return PyCapsule_New(prox, "ksparse.VectorProx.1", NULL)


cdef inline const VectorProx* prox_of(owner) except NULL:
    """Valid for as long as `owner` lives."""
    return <VectorProx*>PyCapsule_GetPointer(owner.capsule, "ksparse.VectorProx.1")
