# The largest few of a stream of scores, in a heap whose root is the smallest.

cdef struct Shortlist:
    Py_ssize_t capacity
    double bar  # What a score must beat to enter.
    double score[MAX_SET]
    Py_ssize_t index[MAX_SET]


cdef inline void start_shortlist(Shortlist* top, Py_ssize_t capacity) noexcept nogil:
    cdef Py_ssize_t k
    top.capacity, top.bar = capacity, -INFINITY
    for k in range(capacity):
        top.score[k] = -INFINITY


cdef inline void replace_lowest(
    Shortlist* top, double score, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t k = 0, child = 1
    while child < top.capacity:
        child += child + 1 < top.capacity and top.score[child + 1] < top.score[child]
        if top.score[child] >= score:
            break
        top.score[k], top.index[k] = top.score[child], top.index[child]
        k, child = child, 2 * child + 1
    top.score[k], top.index[k] = score, index
    top.bar = top.score[0]


cdef inline double highest(const Shortlist* top) noexcept nogil:
    cdef double best = -INFINITY
    cdef Py_ssize_t k
    for k in range(top.capacity):
        best = larger(top.score[k], best)
    return best
