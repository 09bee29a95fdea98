# Kernel rows over one fixed list of points, evicted by the clock rule.

@cython.final
cdef class RowCache:
    """Rows used since the last `next_round` are never evicted."""

    cdef unsigned char[::1] memory
    cdef char* start
    cdef bint is_whole
    cdef Py_ssize_t row_bytes, n_slots, n_filled, n_pinned, hand, round
    cdef Py_ssize_t[::1] slot_of    # By point; -1 if absent.
    cdef Py_ssize_t[::1] tenant     # By slot.
    cdef Py_ssize_t[::1] last_used  # By slot: a round; 0 once the hand has passed.

    def __init__(self, memory, Py_ssize_t n_points, int itemsize):
        """`memory` is bytes to fill; or the whole matrix, and then nothing ever misses."""
        self.memory, self.round = memory.reshape(-1).view(np.uint8), 1
        self.is_whole = memory.ndim == 2
        if self.is_whole:
            self.start, self.row_bytes = <char*>&self.memory[0], n_points * itemsize
            self.slot_of, self.n_slots = np.arange(n_points), n_points
        else:
            self.start = <char*>aligned(&self.memory[0])
            self.row_bytes = padded(n_points) * itemsize
            self.slot_of = np.full(n_points, -1, np.intp)
            self.n_slots = min(n_points, (self.memory.shape[0] - 64) // self.row_bytes)
        self.tenant, self.last_used = np.zeros((2, max(1, self.n_slots)), np.intp)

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
