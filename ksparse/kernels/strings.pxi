# What the sources on strings share, and the subsequence kernel.

# Rough nanoseconds for `Source.cost`: a pair of strings, and each pair of their letters.
cdef double PAIR_COST = 10, SUBSEQUENCE_COST = 0.15


cdef class StringSource(TileSource):
    """String i of a side is `letters[starts[i]:starts[i + 1]]`. No letter is negative."""

    cdef const int32_t[::1] letters
    cdef const Py_ssize_t[::1] a_starts, b_starts
    cdef Py_ssize_t k

    cdef double set_strings(self, text, k) except -1:
        """Returns the mean number of pairs of positions."""
        self.letters, a_starts, b_starts = text
        self.a_starts, self.b_starts, self.k = a_starts, b_starts, k
        return np.diff(a_starts).mean() * np.diff(b_starts).mean()


cdef inline void sort_by_length(
    const Py_ssize_t* starts, const Py_ssize_t* items, Py_ssize_t n, Py_ssize_t* order
) noexcept nogil:
    """The places of some items, so that those of one strip need little padding."""
    cdef Py_ssize_t k, place, length, other
    for k in range(n):
        place, length = k, starts[items[k] + 1] - starts[items[k]]
        while place:
            other = items[order[place - 1]]
            if starts[other + 1] - starts[other] <= length:
                break
            order[place] = order[place - 1]
            place -= 1
        order[place] = k


cdef enum:
    LANES = 4 * VECTOR_BYTES // 8  # Four vectors hide the latency of a recurrence.

# Added at each step, so that nothing decays into the slow subnormal range.
cdef double FLOOR = 1e-300


cdef inline void extend(
    Py_ssize_t m, double decay, const doubles* match, const doubles* shorter, doubles* sums
) noexcept nogil:
    """One more letter of s, for subsequences one longer than those of `shorter`."""
    cdef doubles run[4]
    cdef double floor = FLOOR
    cdef Py_ssize_t j, v
    for v in range(4):
        run[v] = ZERO_DOUBLES
    for j in range(m):
        for v in range(4):
            run[v] = decay * run[v] + (match[4 * j + v] * shorter[4 * j + v] + floor)
            sums[4 * j + 4 + v] = decay * sums[4 * j + 4 + v] + run[v]


cdef class SubsequenceSource(StringSource):
    """`factor` times the sum, over common subsequences, of decay^(letters skipped).

    Level p of the table holds at j the weight of the common subsequences of length p
    in s[:i] and t[:j], with the letters from their ends to i and j counted as skipped.
    Each lane has its own t. Lodhi et al. (2002), J. Mach. Learn. Res. 2.
    """

    cdef double decay, factor

    def __init__(self, _checkpoint, text, k, decay, factor):
        n_pairs = self.set_strings(text, k)
        # The cap keeps tiles 64 wide, enough to fill the lanes.
        self.source.cost = min(PAIR_COST + SUBSEQUENCE_COST * k * n_pairs, TILE_TIME / 63.5**2)
        self.decay, self.factor = decay, factor

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t m = longest(&self.b_starts[0], block.cols, block.n_cols)
        return sizeof(double) * LANES * (m + 1) * (self.k + 2) if m >= self.k else 0

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Py_ssize_t order[MAX_SIDE]
        cdef Py_ssize_t c = 0
        sort_by_length(&self.b_starts[0], tile.cols, tile.n_cols, order)
        while c < tile.n_cols:
            self.strip(tile, order + c, min(<Py_ssize_t>LANES, tile.n_cols - c))
            c += LANES
        return 0

    cdef inline Py_ssize_t length(self, const GramTile* tile, Py_ssize_t c) noexcept nogil:
        return self.b_starts[tile.cols[c] + 1] - self.b_starts[tile.cols[c]]

    cdef int strip(
        self, const GramTile* tile, const Py_ssize_t* places, Py_ssize_t width
    ) except -1 nogil:
        cdef Py_ssize_t m = self.length(tile, places[width - 1]), size = LANES * (m + 1)
        cdef Py_ssize_t k = self.k, r, c, i, j, p
        cdef double* t = <double*>tile.scratch
        cdef double* match = t + size
        cdef double* table = match + size
        cdef const doubles* last = <doubles*>(table + (k - 1) * size)
        cdef doubles totals[4]
        cdef double letter, total
        if m < k:
            return 0
        for j in range(size):
            t[j], table[j] = -1, 1
        for c in range(width):
            for j in range(self.length(tile, places[c])):
                t[j * LANES + c] = self.letters[self.b_starts[tile.cols[places[c]]] + j]
        for r in range(tile.n_rows):
            memset(table + size, 0, sizeof(double) * size * (k - 1))
            memset(totals, 0, sizeof(totals))
            for i in range(self.a_starts[tile.rows[r]], self.a_starts[tile.rows[r] + 1]):
                letter = self.letters[i]
                for j in range(LANES * m):
                    match[j] = 1.0 if t[j] == letter else 0.0
                for j in range(m):
                    for c in range(4):
                        totals[c] += (<doubles*>match)[4 * j + c] * last[4 * j + c]
                for p in range(k - 1, 0, -1):
                    extend(m, self.decay, <doubles*>match, <doubles*>(table + (p - 1) * size),
                           <doubles*>(table + p * size))
                if i % 32 == 0:
                    beat(tile.pulse)
            for c in range(width):
                total = (<double*>totals)[c]
                if not total < 1e100 * FLOOR:
                    tile.out[r * tile.stride + places[c]] = total * self.factor
        return 0


def subsequence_features(const int32_t[::1] letters, const Py_ssize_t[::1] starts,
                         Py_ssize_t n_letters, Py_ssize_t k, double decay, checkpoint):
    """For each string and each of the n_letters^k words, its sum of decay^(skipped)."""
    cdef Py_ssize_t width = int(n_letters) ** int(k), row, i, p, j, size, level
    cdef double[:, ::1] features = np.zeros((starts.shape[0] - 1, width))
    # The shorter words, longest first, with the letters since their ends as skipped.
    cdef double[::1] sums = np.empty(sum([int(n_letters) ** int(q) for q in range(k)]))
    cdef double* longer
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    with nogil:
        for row in range(features.shape[0]):
            sums[:] = 0
            sums[sums.shape[0] - 1] = 1
            for i in range(starts[row], starts[row + 1]):
                longer, level, size = &features[row, 0], 0, width // n_letters
                for p in range(k):
                    axpy(size, 1, &sums[level], longer + letters[i] * size)
                    longer = &sums[level]
                    for j in range(size if p < k - 1 else 0):
                        longer[j] = decay * longer[j] if longer[j] > FLOOR else 0
                    level, size = level + size, size // n_letters
                if i % 256 == 0:
                    beat(&pulse)
    return features.base
