# Lets a loop without the GIL answer Ctrl-C.

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.time cimport monotonic


cdef struct Pulse:
    PyObject* checkpoint  # Borrowed. Raises when the work should stop.
    double due            # When to call it next.


cdef inline Pulse start_pulse(PyObject* checkpoint) noexcept nogil:
    return Pulse(checkpoint, monotonic() + 0.02)


cdef inline int beat(Pulse* pulse) except -1 nogil:
    """Call after each small piece of work. Most calls only read the clock."""
    if monotonic() >= pulse.due:
        with gil:
            PyErr_CheckSignals()
            (<object>pulse.checkpoint)()
        pulse.due = monotonic() + 0.02
    return 0
