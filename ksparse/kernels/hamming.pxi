# Kernels that weigh each pair of windows of two strings by the letters in which they agree.
#
# One string meets hundreds of others at once, each in one bit of a vector. A number is then a few
# such planes, one for each binary digit, and is added to by logical operations alone. The
# agreement slides down each diagonal of the table of pairs, offset so that its top digit says
# whether the pair counts, and its low digits give the level. The pairs are only counted by level,
# and weighed at the end.

cdef extern from *:
    """
    typedef uint32_t ks_plane __attribute__((vector_size(KS_VECTOR_BYTES), aligned(4), may_alias));
    #define ks_no_bits ((ks_plane){0})
    """
    ctypedef uint32_t plane "ks_plane"  # As with `floats`, the C compiler works lane by lane.
    const plane NO_BITS "ks_no_bits"

cdef enum:
    WORDS = VECTOR_BYTES // 4
    BIT_LANES = 32 * WORDS  # Lane c is bit c // WORDS of word c % WORDS.
    DIGITS = 5              # Of the agreement, which starts to count at TOP.
    TOP = 16
    LEVEL_DIGITS = 3
    MOST_LEVELS = 8
    BATCH = 128             # Pairs of windows whose planes wait, in the L1 cache, to be counted.
    COUNT_DIGITS = 16
    FEWEST_LANES = 12       # With fewer in use, one pair at a time is faster.
    MOST_PLANES = 1 << 22   # Letters of the alphabet times those of a string.

# Rough nanoseconds for a pair of windows, in lanes and alone.
cdef double LANES_COST = 0.015, HAMMING_COST = 0.3


cdef struct Side:
    const Py_ssize_t* starts
    const Py_ssize_t* items
    Py_ssize_t n_items
    Py_ssize_t stride  # In the tile's output.


cdef struct Tally:
    plane counting[BATCH + 1]
    plane digits[LEVEL_DIGITS][BATCH + 1]  # Zero where a pair does not count.
    plane carries[BATCH]
    plane counts[MOST_LEVELS][COUNT_DIGITS]  # Row v: the pairs whose level has all v's digits.
    double values[BIT_LANES]
    Py_ssize_t n_waiting, n_counted


cdef inline Py_ssize_t length_of(Side side, Py_ssize_t place) noexcept nogil:
    return side.starts[side.items[place] + 1] - side.starts[side.items[place]]


cdef inline Py_ssize_t n_strips(Py_ssize_t n_items) noexcept nogil:
    return (n_items + BIT_LANES - 1) // BIT_LANES


cdef inline void slide(plane* agree, plane enters, plane leaves) noexcept nogil:
    cdef plane flips = enters ^ leaves, carries
    cdef int d
    for d in range(DIGITS):
        carries = flips & (agree[d] ^ leaves)  # A 1 passes on a carry, and a 0 a borrow.
        agree[d] ^= flips
        flips = carries


cdef inline void count_bits(
    const plane* a, const plane* b, Py_ssize_t n, plane* carries, plane* count
) noexcept nogil:
    """Add n planes a & b to a count, two at a time, and then likewise their carries."""
    cdef plane total, x, y
    cdef Py_ssize_t d, i
    for d in range(COUNT_DIGITS):
        total, n = count[d], (n + 1) // 2
        for i in range(n):
            if d or a == b:
                x, y = a[2 * i], a[2 * i + 1]
            else:
                x, y = a[2 * i] & b[2 * i], a[2 * i + 1] & b[2 * i + 1]
            carries[i] = (x & y) | (total & (x ^ y))
            total ^= x ^ y
        count[d], carries[n], a = total, NO_BITS, carries


cdef inline bint has_bits(const plane* planes, Py_ssize_t n) noexcept nogil:
    cdef plane found = NO_BITS
    cdef uint32_t word = 0
    cdef Py_ssize_t i
    for i in range(n):
        found |= planes[i]
    for i in range(WORDS):
        word |= (<uint32_t*>&found)[i]
    return word != 0


cdef void count_waiting(Tally* tally, Py_ssize_t n_levels) noexcept nogil:
    cdef Py_ssize_t n = tally.n_waiting, level, i
    cdef plane* ones = tally.digits[0]
    cdef plane* twos = tally.digits[1]
    cdef plane* fours = tally.digits[2]
    tally.counting[n] = ones[n] = twos[n] = fours[n] = NO_BITS
    count_bits(tally.counting, tally.counting, n, tally.carries, tally.counts[0])
    count_bits(ones, ones, n, tally.carries, tally.counts[1])
    count_bits(twos, twos, n, tally.carries, tally.counts[2])
    count_bits(ones, twos, n, tally.carries, tally.counts[3])
    for level in range(4, n_levels if has_bits(fours, n) else 0):  # These are rare.
        for i in range(n if level == 7 else 0):
            twos[i] &= ones[i]
        count_bits(fours, fours if level == 4 else ones if level == 5 else twos, n,
                   tally.carries, tally.counts[level])
    tally.n_waiting, tally.n_counted = 0, tally.n_counted + n


cdef void weigh_counts(Tally* tally, const double* weights, Py_ssize_t n_levels) noexcept nogil:
    """Move the counts into the values. The weights run from the highest level down."""
    cdef plane numbers[MOST_LEVELS][32]
    cdef Py_ssize_t level, higher, bit, c
    cdef uint32_t b, d, one = 1
    cdef plane number
    for level in range(n_levels - 1, -1, -1):
        for b in range(32):
            number = NO_BITS
            for d in range(COUNT_DIGITS):
                number |= (tally.counts[level][d] >> b & one) << d
            numbers[level][b] = number
        for higher in range(level + 1, n_levels):
            for bit in range(32 if higher & level == level else 0):
                numbers[level][bit] -= numbers[higher][bit]
        for c in range(BIT_LANES):
            tally.values[c] += weights[n_levels - 1 - level] * (<int32_t*>numbers[level])[c]
    memset(tally.counts, 0, sizeof(tally.counts))
    tally.n_counted = 0


cdef class HammingSource(StringSource):
    """The sum over pairs of k-mers of `weights[their distance]`, and 0 beyond it.

    The letters may go on with another strand of every string, laid out as the first. Then both
    strands of one string meet the first of the other.
    """

    cdef const double[::1] weights
    cdef Py_ssize_t n_letters, n_strands, strand_size
    cdef bint fits_planes

    @staticmethod
    def cost_of(k, n_levels, n_strings):
        """Rough nanoseconds for a pair of windows, where the larger side has so many strings."""
        if n_levels > MOST_LEVELS or k + 1 - n_levels > TOP:
            return HAMMING_COST
        return max(LANES_COST, HAMMING_COST * min(1, <double>FEWEST_LANES / n_strings))

    def __init__(self, _checkpoint, text, k, weights):
        self.strand_size = text[2][len(text[2]) - 1]
        self.n_strands = 1 + (len(text[0]) > self.strand_size)
        n_pairs = self.n_strands * self.set_strings(text, k)
        self.weights, self.n_letters = weights, text[0].max(initial=0) + 1
        length = max(np.diff(text[1]).max(), np.diff(text[2]).max())
        self.fits_planes = (HammingSource.cost_of(k, len(weights), MAX_SIDE) < HAMMING_COST
                            and self.n_letters * length <= MOST_PLANES)
        self.source.cost = PAIR_COST + n_pairs * (LANES_COST if self.fits_planes else HAMMING_COST)
        if self.fits_planes:  # `tile_side` must give a whole number of strips.
            side = MAX_SIDE if self.source.cost < 2.0 * TILE_TIME / MAX_SIDE**2 else BIT_LANES
            fitting = TILE_TIME / (side - 0.5) ** 2
            self.source.cost = min(self.source.cost, fitting) if side == MAX_SIDE else fitting

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        cdef size_t n = max(longest(&self.a_starts[0], block.rows, block.n_rows),
                            longest(&self.b_starts[0], block.cols, block.n_cols))
        if self.fits_planes and max(block.n_rows, block.n_cols) >= FEWEST_LANES:
            return sizeof(Tally) + sizeof(plane) * ((self.n_letters + 1) * n + 1)
        return sizeof(int32_t) * 2 * n

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Side rows = Side(&self.a_starts[0], tile.rows, tile.n_rows, tile.stride)
        cdef Side cols = Side(&self.b_starts[0], tile.cols, tile.n_cols, 1)
        cdef Py_ssize_t order[MAX_SIDE]
        cdef Py_ssize_t n_left, width
        if rows.n_items * n_strips(cols.n_items) > cols.n_items * n_strips(rows.n_items):
            rows, cols = cols, rows
        sort_by_length(cols.starts, cols.items, cols.n_items, order)
        n_left = cols.n_items
        while n_left:
            # A strip takes as long as its longest string, so one that stands out goes alone.
            if self.fits_planes and n_left >= FEWEST_LANES and (
                length_of(cols, order[n_left - 1])
                <= 2 * length_of(cols, order[n_left - FEWEST_LANES])
            ):
                width = min(n_left, <Py_ssize_t>BIT_LANES)
                self.strip(tile, rows, cols, order + n_left - width, width)
            else:
                width = 1
                self.column(tile, rows, cols, order[n_left - 1])
            n_left -= width
        return 0

    cdef int column(self, const GramTile* tile, Side rows, Side cols, Py_ssize_t c) except -1 nogil:
        cdef Py_ssize_t r, strand, m = length_of(cols, c)
        for r in range(rows.n_items if m >= self.k else 0):
            for strand in range(self.n_strands if length_of(rows, r) >= self.k else 0):
                tile.out[r * rows.stride + c * cols.stride] += self.pair(
                    &self.letters[rows.starts[rows.items[r]] + strand * self.strand_size],
                    length_of(rows, r), &self.letters[cols.starts[cols.items[c]]], m, tile,
                )
        return 0

    cdef int strip(
        self, const GramTile* tile, Side rows, Side cols, const Py_ssize_t* places, Py_ssize_t width
    ) except -1 nogil:
        cdef Py_ssize_t m = length_of(cols, places[width - 1])
        cdef Py_ssize_t r, c, i, j, first, n, strand, diagonal
        cdef const int32_t* s
        cdef plane* has = <plane*>tile.scratch  # By position and letter.
        cdef plane* fits = has + m * self.n_letters  # Whether a whole window begins there.
        cdef Tally* tally = <Tally*>(fits + m + 1)
        cdef uint32_t bit
        if m < self.k:
            return 0
        memset(has, 0, <char*>(tally + 1) - <char*>has)
        for c in range(width):
            first, bit = cols.starts[cols.items[places[c]]], <uint32_t>1 << c // WORDS
            n = length_of(cols, places[c])
            for j in range(n):
                (<uint32_t*>(has + j * self.n_letters + self.letters[first + j]))[c % WORDS] |= bit
            if n >= self.k:
                (<uint32_t*>(fits + n - self.k))[c % WORDS] |= bit
        for j in range(m - 1, -1, -1):
            fits[j] |= fits[j + 1]
        for r in range(rows.n_items):
            first, n = rows.starts[rows.items[r]], length_of(rows, r)
            if n < self.k:
                continue
            memset(tally.values, 0, sizeof(tally.values))
            for strand in range(self.n_strands):
                s = &self.letters[first + strand * self.strand_size]
                for diagonal in range(self.k - n, m - self.k + 1):
                    i, j = max(0, -diagonal), max(0, diagonal)
                    self.down_diagonal(s + i, has + j * self.n_letters, fits + j,
                                       min(n - i, m - j) - self.k + 1, tally, tile.pulse)
            count_waiting(tally, self.weights.shape[0])
            weigh_counts(tally, &self.weights[0], self.weights.shape[0])
            for c in range(width):
                tile.out[r * rows.stride + places[c] * cols.stride] = tally.values[c]
            beat(tile.pulse)
        return 0

    cdef inline int down_diagonal(
        self, const int32_t* s, const plane* has, const plane* fits, Py_ssize_t n_windows,
        Tally* tally, Pulse* pulse,
    ) except -1 nogil:
        cdef Py_ssize_t k = self.k, n_levels = self.weights.shape[0], step = self.n_letters
        cdef Py_ssize_t i, d, first = 0, n, at
        cdef plane agree[DIGITS]
        cdef plane counts, leaves = NO_BITS
        for d in range(DIGITS):
            agree[d] = ~NO_BITS if (TOP - (k + 1 - n_levels)) >> d & 1 else NO_BITS
        for i in range(k - 1):
            slide(agree, has[i * step + s[i]], NO_BITS)
        while first < n_windows:
            n, at = min(n_windows - first, BATCH - tally.n_waiting), tally.n_waiting - first
            for i in range(first, first + n):
                slide(agree, has[(i + k - 1) * step + s[i + k - 1]], leaves)
                leaves, counts = has[i * step + s[i]], agree[DIGITS - 1] & fits[i]
                tally.counting[at + i] = counts
                for d in range(LEVEL_DIGITS):
                    tally.digits[d][at + i] = counts & agree[d]
            first, tally.n_waiting = first + n, tally.n_waiting + n
            if tally.n_waiting == BATCH:
                count_waiting(tally, n_levels)
                if tally.n_counted + BATCH >= 1 << COUNT_DIGITS:
                    weigh_counts(tally, &self.weights[0], n_levels)
                    beat(pulse)
        return 0

    cdef double pair(
        self, const int32_t* s, Py_ssize_t n, const int32_t* t, Py_ssize_t m, const GramTile* tile
    ) except -1 nogil:
        cdef Py_ssize_t k = self.k, i, j
        cdef int32_t fewest = k + 1 - self.weights.shape[0], letter, n_near
        cdef int32_t* agree  # Equal letters in the last k of s[:i + 1] and of t[:j + 1].
        cdef double total = 0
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
