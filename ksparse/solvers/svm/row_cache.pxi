# Kernel rows over one list of points, evicted by the clock rule.

@cython.final
cdef class RowCache:
    """Rows used since the last `next_round` are never evicted."""

    cdef char* start
    cdef bint is_whole
    cdef Py_ssize_t row_bytes, n_slots, n_filled, n_pinned, hand, round
    cdef Py_ssize_t[::1] slot_of    # By point; -1 if absent.
    cdef Py_ssize_t[::1] tenant     # By slot.
    cdef Py_ssize_t[::1] last_used  # By slot: a round; 0 once the hand has passed.

    def __init__(self, Py_ssize_t most_points):
        self.slot_of, self.tenant, self.last_used = np.empty((3, most_points), np.intp)

    cdef void clear(
        self, char* start, Py_ssize_t n_bytes, Py_ssize_t n_points, Py_ssize_t itemsize
    ) noexcept nogil:
        cdef Py_ssize_t k
        self.start, self.row_bytes, self.is_whole = start, padded(n_points) * itemsize, False
        self.n_slots = min(n_points, n_bytes // self.row_bytes)
        self.n_filled, self.n_pinned, self.hand, self.round = 0, 0, 0, 1
        for k in range(n_points):
            self.slot_of[k], self.last_used[k] = -1, 0

    cdef void hold(self, char* start, Py_ssize_t n_points, Py_ssize_t itemsize) noexcept nogil:
        """Take the whole matrix, so that nothing ever misses."""
        cdef Py_ssize_t k
        self.clear(start, 0, n_points, itemsize)
        self.row_bytes, self.is_whole = n_points * itemsize, True
        for k in range(n_points):
            self.slot_of[k] = k

    cdef void next_round(self) noexcept nogil:
        self.round += 1
        self.n_pinned = 0

    cdef void* peek(self, Py_ssize_t point) noexcept nogil:
        """The point's row, or NULL."""
        if self.slot_of[point] < 0:
            return NULL
        return self.start + self.slot_of[point] * self.row_bytes

    cdef void* use(self, Py_ssize_t point) noexcept nogil:
        """As `peek`, and the row stays for this round."""
        cdef Py_ssize_t slot = self.slot_of[point]
        if slot >= 0 and self.last_used[slot] != self.round:
            self.last_used[slot] = self.round
            self.n_pinned += 1
        return self.peek(point)

    cdef void* admit(self, Py_ssize_t point) noexcept nogil:
        """Room for the point's row, which the caller must fill; NULL if none."""
        cdef Py_ssize_t slot = self.n_filled
        if self.n_pinned >= self.n_slots:
            return NULL
        if slot < self.n_slots:
            self.n_filled += 1
        else:
            while self.last_used[self.hand]:
                if self.last_used[self.hand] != self.round:
                    self.last_used[self.hand] = 0
                self.hand = (self.hand + 1) % self.n_slots
            slot = self.hand
            self.slot_of[self.tenant[slot]] = -1
        self.slot_of[point], self.tenant[slot] = slot, point
        return self.use(point)
