# Kernels that weigh each pair of windows of two strings by the letters in which they agree.
#
# The agreement slides down each diagonal of the table of pairs. A vector holds it for one string
# against many others, a byte each. The weights are applied afterwards, to counts of the pairs
# that reached each level, so the inner loop only compares and adds bytes.

cdef extern from *:
    """
    typedef unsigned char ks_bytes
        __attribute__((vector_size(KS_VECTOR_BYTES), aligned(1), may_alias));
    typedef signed char ks_signed_bytes __attribute__((vector_size(KS_VECTOR_BYTES)));
    #define ks_all(x) ((ks_bytes){0} + (unsigned char)(x))
    #define ks_equal(a, b) ((ks_bytes)((a) == (b)))
    #define ks_above(a, b) ((ks_bytes)((ks_signed_bytes)(a) > (ks_signed_bytes)(b)))
    """
    # As with `floats`, the C compiler works lane by lane. A true lane is 255, which is -1.
    ctypedef unsigned char lane_bytes "ks_bytes"
    lane_bytes in_all_lanes "ks_all"(int) noexcept nogil
    lane_bytes equal_lanes "ks_equal"(lane_bytes, lane_bytes) noexcept nogil
    lane_bytes lanes_above "ks_above"(lane_bytes, lane_bytes) noexcept nogil

cdef enum:
    LEVELS = 5           # Counted in one pass. Higher ones are rare, and seldom need their own.
    MOST_STEPS = 255     # Of a diagonal at a time, which a byte can count.
    LONGEST_WINDOW = 120  # With LEVELS more, it is still positive in a signed byte.
    FEWEST_LANES = 4     # With fewer in use, one pair at a time is faster.
    STRETCHES_A_SUM = 65536  # Their counts stay within 32 bits.

# Rough nanoseconds for a pair of windows, in lanes and alone.
cdef double LANES_COST = 0.04, HAMMING_COST = 0.3


cdef struct Side:
    const Py_ssize_t* starts
    const Py_ssize_t* items
    Py_ssize_t n_items
    Py_ssize_t stride  # In the tile's output.


cdef inline bint count_levels(
    const lane_bytes* s, const lane_bytes* t, const lane_bytes* fits, Py_ssize_t k,
    Py_ssize_t n_steps, int level, uint32_t* totals,
) noexcept nogil:
    """Add the pairs of windows on a stretch of a diagonal that agree in at least `level` letters,
    and so on for the next levels. Returns whether any reached the last."""
    cdef lane_bytes counts[LEVELS]
    cdef lane_bytes bars[LEVELS]
    cdef lane_bytes agree = in_all_lanes(0), whole
    cdef unsigned char found[LEVELS * VECTOR_BYTES]
    cdef unsigned char any_last = 0
    cdef Py_ssize_t i, v
    for v in range(LEVELS):
        counts[v], bars[v] = in_all_lanes(0), in_all_lanes(level + v - 1)
    for i in range(k - 1):
        agree -= equal_lanes(s[i], t[i])
    for i in range(n_steps):
        agree -= equal_lanes(s[i + k - 1], t[i + k - 1])
        whole = agree & fits[i]
        for v in range(LEVELS):
            counts[v] -= lanes_above(whole, bars[v])
        agree += equal_lanes(s[i], t[i])
    for v in range(LEVELS):
        (<lane_bytes*>found)[v] = counts[v]
    for v in range(LEVELS * VECTOR_BYTES):
        totals[v] += found[v]
    for v in range(VECTOR_BYTES):
        any_last |= found[(LEVELS - 1) * VECTOR_BYTES + v]
    return any_last


cdef class HammingSource(StringSource):
    """The sum over pairs of k-mers of `weights[their distance]`, and 0 beyond it."""

    cdef const double[::1] weights
    cdef bint fits_bytes

    def __init__(self, _checkpoint, text, k, weights):
        n_pairs = self.set_strings(text, k)
        self.weights = weights
        self.fits_bytes = len(weights) <= k <= LONGEST_WINDOW and text[0].max(initial=0) < 256
        self.source.cost = PAIR_COST + n_pairs * (LANES_COST if self.fits_bytes else HAMMING_COST)
        if self.fits_bytes:  # The cap keeps tiles wide enough to fill the lanes.
            self.source.cost = min(self.source.cost, TILE_TIME / 63.5**2)

    cdef inline bint uses_lanes(self, Py_ssize_t n_rows, Py_ssize_t n_cols) noexcept nogil:
        return self.fits_bytes and max(n_rows, n_cols) >= FEWEST_LANES

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        cdef size_t n_letters = (longest(&self.a_starts[0], block.rows, block.n_rows)
                                 + longest(&self.b_starts[0], block.cols, block.n_cols))
        if self.uses_lanes(block.n_rows, block.n_cols):
            return 2 * VECTOR_BYTES * n_letters
        return sizeof(int32_t) * n_letters

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Side rows = Side(&self.a_starts[0], tile.rows, tile.n_rows, tile.stride)
        cdef Side cols = Side(&self.b_starts[0], tile.cols, tile.n_cols, 1)
        cdef Py_ssize_t order[MAX_SIDE]
        cdef Py_ssize_t r, c
        if not self.uses_lanes(tile.n_rows, tile.n_cols):
            for r in range(tile.n_rows):
                for c in range(tile.n_cols):
                    tile.out[r * tile.stride + c] = self.pair(tile.rows[r], tile.cols[c], tile)
            return 0
        if tile.n_rows > tile.n_cols:
            rows, cols = cols, rows
        sort_by_length(cols.starts, cols.items, cols.n_items, order)
        for c from 0 <= c < cols.n_items by VECTOR_BYTES:
            self.strip(tile, rows, cols, order + c, min(<Py_ssize_t>VECTOR_BYTES, cols.n_items - c))
        return 0

    cdef int strip(
        self, const GramTile* tile, Side rows, Side cols, const Py_ssize_t* places, Py_ssize_t width
    ) except -1 nogil:
        cdef Py_ssize_t last = cols.items[places[width - 1]], r, c, j, first, n
        cdef Py_ssize_t m = cols.starts[last + 1] - cols.starts[last]
        cdef lane_bytes* t = <lane_bytes*>tile.scratch
        cdef lane_bytes* fits = t + m  # True where a whole window begins.
        cdef lane_bytes* s = fits + m
        cdef double values[VECTOR_BYTES]
        memset(t, 0, 2 * m * VECTOR_BYTES)
        for c in range(width):
            first = cols.starts[cols.items[places[c]]]
            n = cols.starts[cols.items[places[c]] + 1] - first
            for j in range(n):
                (<unsigned char*>(t + j))[c] = self.letters[first + j]
                (<unsigned char*>(fits + j))[c] = 255 if j + self.k <= n else 0
        for r in range(rows.n_items if m >= self.k else 0):
            first = rows.starts[rows.items[r]]
            n = rows.starts[rows.items[r] + 1] - first
            for j in range(n):
                s[j] = in_all_lanes(self.letters[first + j])
            self.against_lanes(s, n - self.k + 1, t, fits, m - self.k + 1, values, tile.pulse)
            for c in range(width):
                tile.out[r * rows.stride + places[c] * cols.stride] = values[c]
        return 0

    cdef int against_lanes(
        self, const lane_bytes* s, Py_ssize_t n, const lane_bytes* t, const lane_bytes* fits,
        Py_ssize_t m, double* values, Pulse* pulse,
    ) except -1 nogil:
        """s has n windows, and t up to m."""
        cdef uint32_t totals[(LONGEST_WINDOW + LEVELS) * VECTOR_BYTES]
        cdef Py_ssize_t n_levels = self.weights.shape[0], fewest = self.k + 1 - n_levels
        cdef Py_ssize_t n_stretches = 0, diagonal, i, j, level, n_steps
        memset(values, 0, sizeof(double) * VECTOR_BYTES)
        memset(totals, 0, sizeof(uint32_t) * (n_levels + LEVELS) * VECTOR_BYTES)
        for diagonal in range(1 - n, m):
            i, j = max(0, -diagonal), max(0, diagonal)
            while i < n and j < m:
                n_steps, level = min(n - i, m - j, <Py_ssize_t>MOST_STEPS), 0
                while count_levels(s + i, t + j, fits + j, self.k, n_steps, fewest + level,
                                   totals + level * VECTOR_BYTES) and level + LEVELS < n_levels:
                    level += LEVELS
                i, j, n_stretches = i + n_steps, j + n_steps, n_stretches + 1
                if n_stretches % STRETCHES_A_SUM == 0:
                    self.weigh(totals, values)
                    beat(pulse)
        self.weigh(totals, values)
        return beat(pulse)

    cdef inline void weigh(self, uint32_t* totals, double* values) noexcept nogil:
        """Move the counts, each of which includes the next level's, into `values`."""
        cdef Py_ssize_t n_levels = self.weights.shape[0], level, c
        cdef const uint32_t* counts
        for level in range(n_levels):
            counts = totals + level * VECTOR_BYTES
            for c in range(VECTOR_BYTES):
                values[c] += self.weights[n_levels - 1 - level] * (counts[c] - counts[c + VECTOR_BYTES])
        memset(totals, 0, sizeof(uint32_t) * (n_levels + LEVELS) * VECTOR_BYTES)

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
