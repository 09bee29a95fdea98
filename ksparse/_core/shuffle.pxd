# A seeded random order, for coordinate descent.

from libc.stdint cimport uint64_t


cdef inline void shuffle(Py_ssize_t* order, Py_ssize_t n, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n - 1, 0, -1):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        j = ((state[0] >> 32) * <uint64_t>(i + 1)) >> 32
        order[i], order[j] = order[j], order[i]
