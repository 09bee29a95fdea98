# Lets a loop without the GIL answer Ctrl-C.

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.time cimport monotonic

cdef enum:
    BEATS_A_SECOND = 50  # Each takes the GIL, which other threads may hold for a while.


cdef struct Pulse:
    PyObject* checkpoint  # Borrowed. Raises when the work should stop.
    double due            # When to call it next.


cdef inline Pulse start_pulse(PyObject* checkpoint) noexcept nogil:
    return Pulse(checkpoint, monotonic() + 1.0 / BEATS_A_SECOND)


cdef inline int beat(Pulse* pulse) except -1 nogil:
    """Call after each small piece of work. Most calls only read the clock."""
    if monotonic() >= pulse.due:
        with gil:
            PyErr_CheckSignals()
            (<object>pulse.checkpoint)()
        pulse.due = monotonic() + 1.0 / BEATS_A_SECOND
    return 0
