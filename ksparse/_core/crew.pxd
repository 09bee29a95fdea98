# Shares jobs of some microseconds, for which waking a thread would take too long.
#
# Within one `Team.map`, one task leads and the others poll for parts of its jobs. The
# leader does any part that nobody takes, so a helper with no core holds nothing up.

from .pulse cimport Pulse, beat

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    enum:
        IN_ORDER "__ATOMIC_SEQ_CST"
    int atomic_load "__atomic_load_n"(int* value, int order)
    void atomic_store "__atomic_store_n"(int* value, int new, int order)
    int atomic_add "__atomic_add_fetch"(int* value, int change, int order)

ctypedef int (*Job)(const void* given, int part, int n_parts, Pulse* pulse) except -1 nogil


cdef struct Crew:
    Job job
    const void* given
    int n_parts, n_open, n_unfinished, dismissed


cdef inline int take_parts(Crew* crew, Pulse* pulse) except -1 nogil:
    cdef int part
    while atomic_load(&crew.n_open, IN_ORDER) > 0:
        part = atomic_add(&crew.n_open, -1, IN_ORDER)
        if part >= 0:
            # After an error the part stays unfinished, and the team stops the leader.
            crew.job(crew.given, part, crew.n_parts, pulse)
            atomic_add(&crew.n_unfinished, -1, IN_ORDER)
    return 0


cdef inline int lead_job(
    Crew* crew, Job job, const void* given, int n_parts, Pulse* pulse
) except -1 nogil:
    """As the leader, return once every part of the job is done."""
    crew.job, crew.given = job, given
    crew.n_parts = crew.n_unfinished = n_parts
    atomic_store(&crew.n_open, n_parts, IN_ORDER)
    take_parts(crew, pulse)
    while atomic_load(&crew.n_unfinished, IN_ORDER):
        sched_yield()
        beat(pulse)
    return 0


cdef inline int serve(Crew* crew, Pulse* pulse) except -1 nogil:
    """As a helper, take parts until dismissed."""
    while not atomic_load(&crew.dismissed, IN_ORDER):
        take_parts(crew, pulse)
        sched_yield()
        beat(pulse)
    return 0


cdef inline void dismiss(Crew* crew) noexcept nogil:
    atomic_store(&crew.dismissed, True, IN_ORDER)
