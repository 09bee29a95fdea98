# The worst violators, nearly: variables are dealt out to the places of a shortlist, and
# each place keeps its worst. Unlike a heap, that vectorises, and it needs no more rounds.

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
