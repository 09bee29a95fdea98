# The ANOVA kernel: a product over the features.

cdef class AnovaSource(TileSource):
    """2^exponent times the product of (1 + exp(-gamma (a - b)^2)) / 2, for dense rows."""

    cdef Rows a, b
    cdef double gamma, factor

    def __init__(self, _checkpoint, A, B, double gamma, int exponent):
        self.owners += [view_rows(A, &self.a), view_rows(B, &self.b)]
        self.gamma, self.factor = gamma, ldexp(1, exponent)
        self.source.cost = 1 + A.shape[1]

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef double b[MAX_SIDE]
        cdef double a, step, root = sqrt(self.gamma)
        cdef double* out
        cdef Py_ssize_t r, c, j
        for c in range(tile.n_rows * tile.stride):
            tile.out[c] = self.factor
        for j in range(self.a.n_features if root else 0):
            for c in range(tile.n_cols):
                b[c] = dense_entry(&self.b, tile.cols[c], j)
            for r in range(tile.n_rows):
                a, out = dense_entry(&self.a, tile.rows[r], j), tile.out + r * tile.stride
                for c in range(tile.n_cols):
                    step = (a - b[c]) * root
                    out[c] *= 0.5 + 0.5 * exp_negative(-step * step)
        return 0
