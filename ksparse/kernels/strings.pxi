# String kernels that compare every position of one string with every one of another.

# Rough nanoseconds for `Source.cost`: a pair of strings, and each pair of their letters.
cdef double PAIR_COST = 10, HAMMING_COST = 0.3, SUBSEQUENCE_COST = 0.15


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


cdef class HammingSource(StringSource):
    """The sum over pairs of k-mers of `weights[their distance]`, and 0 beyond it."""

    cdef const double[::1] weights

    def __init__(self, _checkpoint, text, k, weights):
        n_pairs = self.set_strings(text, k)
        self.source.cost = PAIR_COST + HAMMING_COST * n_pairs
        self.weights = weights

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        return sizeof(int32_t) * (longest(&self.a_starts[0], block.rows, block.n_rows)
                                  + longest(&self.b_starts[0], block.cols, block.n_cols))

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Py_ssize_t r, c
        for r in range(tile.n_rows):
            for c in range(tile.n_cols):
                tile.out[r * tile.stride + c] = self.pair(tile.rows[r], tile.cols[c], tile)
        return 0

    cdef double pair(self, Py_ssize_t a, Py_ssize_t b, const GramTile* tile) except -1 nogil:
        cdef Py_ssize_t n = self.a_starts[a + 1] - self.a_starts[a], k = self.k, i, j
        cdef Py_ssize_t m = self.b_starts[b + 1] - self.b_starts[b]
        cdef int32_t fewest = k + 1 - self.weights.shape[0], letter, n_near
        cdef int32_t* agree  # Equal letters in the last k of s[:i + 1] and of t[:j + 1].
        cdef double total = 0
        if n < k or m < k:
            return 0
        cdef const int32_t* s = &self.letters[self.a_starts[a]]
        cdef const int32_t* t = &self.letters[self.b_starts[b]]
        memset(tile.scratch, 0, sizeof(int32_t) * (n + m))
        for i in range(n):
            agree, letter = <int32_t*>tile.scratch + n - i, s[i]  # Slides down diagonals.
            for j in range(m):
                agree[j] += t[j] == letter
            if i < k - 1:
                continue
            n_near = 0
            for j in range(k - 1, m):
                n_near += agree[j] >= fewest
            for j in range(k - 1, m if n_near else 0):
                if agree[j] >= fewest:
                    total += self.weights[k - agree[j]]
            letter = s[i - k + 1]
            for j in range(m - k + 1):
                agree[j + k - 1] -= t[j] == letter
            if i % 256 == 255:
                beat(tile.pulse)
        return total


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
        cdef Py_ssize_t c, place
        for c in range(tile.n_cols):  # By length, so that a strip has little padding.
            place = c
            while place and self.length(tile, order[place - 1]) > self.length(tile, c):
                order[place] = order[place - 1]
                place -= 1
            order[place] = c
        c = 0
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
