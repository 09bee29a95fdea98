# The worst violators, nearly: variables are dealt out to the places of a shortlist, and
# each place keeps its worst. Unlike a heap, that vectorises. With four places for
# each variable wanted, few are lost, and the worst of all never is.

cdef struct Shortlist:
    double score[MAX_SET]  # -inf where the place is empty.
    Py_ssize_t index[MAX_SET]


cdef inline void start_shortlist(Shortlist* top, Py_ssize_t n_places) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n_places):
        top.score[k], top.index[k] = -INFINITY, 0


cdef inline void deal(
    Shortlist* top, const double* scores, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """Offer variable first + k to place k."""
    cdef Py_ssize_t k, held
    cdef double score
    for k in range(n):
        score, held = top.score[k], top.index[k]
        top.index[k] = held + ((first + k - held) & -<Py_ssize_t>(scores[k] > score))
        top.score[k] = larger(scores[k], score)


cdef inline double highest(const Shortlist* top, Py_ssize_t n_places) noexcept nogil:
    cdef double best = -INFINITY
    cdef Py_ssize_t k
    for k in range(n_places):
        best = larger(top.score[k], best)
    return best


cdef inline void bracket_quota(
    const Shortlist* top, Py_ssize_t n_places, Py_ssize_t quota, double* low, double* high
) noexcept nogil:
    """Bisect toward the score that `quota` places beat. No more than that beat `high`."""
    cdef Py_ssize_t k, count
    cdef double middle
    for _ in range(10):
        middle, count = (low[0] + high[0]) / 2, 0
        for k in range(n_places):
            count += top.score[k] > middle
        if count > quota:
            low[0] = middle
        else:
            high[0] = middle
