# The weighted degree kernel, which compares strings of one length in place.

cdef double POSITION_COST = 0.15  # Rough nanoseconds, for `Source.cost`.

cdef enum:
    POSITIONS_A_SUM = 4096  # Each adds at most 1000 * 1001, so these stay within 32 bits.


cdef class AlignedSource(StringSource):
    """A run of r equal letters ends with one word of each length up to r, or the degree k."""

    cdef const double[::1] by_shift
    cdef Py_ssize_t length

    def __init__(self, _checkpoint, text, degree, by_shift):
        self.set_strings(text, degree)
        self.by_shift, self.length = by_shift, self.a_starts[1] - self.a_starts[0]
        self.source.cost = 1 + POSITION_COST * self.length * (2 * len(by_shift) - 1)

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        return sizeof(int32_t) * STRIP * self.length

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef int32_t* lanes = <int32_t*>tile.scratch
        cdef const int32_t* s
        cdef double* out
        cdef Py_ssize_t n = self.length, strip, r, c, j, shift
        for strip from 0 <= strip < (tile.n_cols if n else 0) by STRIP:
            if tile.n_cols - strip < STRIP:
                memset(lanes, 0, sizeof(int32_t) * STRIP * n)
            for c in range(min(<Py_ssize_t>STRIP, tile.n_cols - strip)):
                s = &self.letters[self.b_starts[tile.cols[strip + c]]]
                for j in range(n):
                    lanes[j * STRIP + c] = s[j]
            for r in range(tile.n_rows):
                s = &self.letters[self.a_starts[tile.rows[r]]]
                out = tile.out + r * tile.stride + strip
                self.add_runs(s, lanes, n, 1, out)
                for shift in range(1, self.by_shift.shape[0]):
                    self.add_runs(s + shift, lanes, n - shift, self.by_shift[shift], out)
                    self.add_runs(s, lanes + shift * STRIP, n - shift, self.by_shift[shift], out)
                    if n > POSITIONS_A_SUM:
                        beat(tile.pulse)
        return 0

    cdef inline void add_runs(
        self, const int32_t* s, const int32_t* lanes, Py_ssize_t n, double weight, double* out
    ) noexcept nogil:
        cdef int32_t runs[STRIP]
        cdef uint32_t sums[STRIP]
        cdef int32_t degree = self.k, run
        cdef Py_ssize_t first, j, c
        memset(runs, 0, sizeof(runs))
        for first from 0 <= first < n by POSITIONS_A_SUM:
            memset(sums, 0, sizeof(sums))
            for j in range(first, min(first + POSITIONS_A_SUM, n)):
                for c in range(STRIP):
                    run = min(runs[c] + 1, degree) & -<int32_t>(lanes[j * STRIP + c] == s[j])
                    runs[c] = run
                    sums[c] += <uint32_t>(run * (2 * degree + 1 - run))
            for c in range(STRIP):
                out[c] += weight / (degree * (degree + 1.0)) * sums[c]
