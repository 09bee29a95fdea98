# level * (sum_j weight_j (l1 |W_j|_1 + ridge |W_j|^2 / 2) + sum_b group_weight_b |W_b|),
# and the duality gap of a smooth loss plus that. There is no ridge beside a group's norm.

cdef enum:
    RUN = 32  # Columns that one vectorised test may clear. Without groups, members rise.


cdef struct SmoothProof:
    double penalty, gap
    double slip      # As in `LassoProof`, for the coefficients that are not zero.
    double residual  # The squared errors in all the conditions, each over its column's norm.
    double entry     # The same for the zeros.
    Py_ssize_t n_violators  # Zeros that should not be,
    Py_ssize_t n_missed     # and how many of those are in blocks that are not held.


cdef struct DualPoint:
    # At that point u, L*(u) <= <u, z> - loss + excess. At 0, `chi_square` would be the excess.
    double loss, excess, chi_square
    double noise  # The rounding of a correlation, for each unit of its column's norm.


cdef struct DualTerms:
    double aligned    # <W, C>.
    double conjugate  # The penalty's, at C.
    double scale      # That multiple of C has a conjugate of 0.


@cython.final
cdef class BlockPenalty:
    """Block b has the columns `members[starts[b]:starts[b + 1]]`, for all K outputs.

    W and the correlations C have K rows of `stride` entries.
    """

    cdef const Py_ssize_t[::1] starts, members
    cdef const double[::1] weights, norms  # By column.
    cdef const double[::1] group_weights
    cdef double l1, ridge
    cdef Py_ssize_t n_blocks, K, stride
    cdef bint has_groups

    def __init__(self, blocks, norms, Py_ssize_t n_outputs, Py_ssize_t stride):
        self.starts, self.members, self.weights = blocks.starts, blocks.members, blocks.weights
        self.group_weights, self.l1, self.ridge = blocks.group_weights, blocks.l1, blocks.ridge
        self.norms, self.K, self.stride = norms, n_outputs, stride
        self.n_blocks, self.has_groups = len(blocks.group_weights), blocks.group_weights.any()

    cdef double size_of(self, const double* W, Py_ssize_t b) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t k, m
        for k in range(self.K):
            for m in range(self.starts[b], self.starts[b + 1]):
                total += W[k * self.stride + self.members[m]] ** 2
        return sqrt(total)

    cdef double group_pull(
        self, const double* C, Py_ssize_t b, double level, double noise
    ) noexcept nogil:
        """The norm of what the l1 term and rounding leave of a block's correlations."""
        cdef double total = 0, bound
        cdef Py_ssize_t k, m, j
        for m in range(self.starts[b], self.starts[b + 1]):
            j = self.members[m]
            bound = level * self.l1 * self.weights[j] + noise * self.norms[j]
            for k in range(self.K):
                total += larger(fabs(C[k * self.stride + j]) - bound, 0.0) ** 2
        return sqrt(total)

    cdef double change(
        self, const double* W, const double* D, double length, double level
    ) noexcept nogil:
        """From W to W + length D, in a form that does not cancel."""
        cdef double total = 0, before, growth, w, d, sizes
        cdef Py_ssize_t b, m, k, j
        for b in range(self.n_blocks):
            before = growth = 0
            for m in range(self.starts[b], self.starts[b + 1]):
                j = self.members[m]
                for k in range(self.K):
                    w, d = W[k * self.stride + j], length * D[k * self.stride + j]
                    before, growth = before + w * w, growth + d * (2 * w + d)
                    sizes = fabs(w + d) - fabs(w)
                    total += self.weights[j] * (self.l1 * sizes + self.ridge * d * (w + d / 2))
            if self.group_weights[b] and growth:
                sizes = sqrt(larger(before + growth, 0.0)) + sqrt(before)
                total += self.group_weights[b] * growth / sizes
        return level * total

    cdef inline Py_ssize_t next_in_doubt(
        self, const double* W, const double* C, Py_ssize_t b, double level
    ) noexcept nogil:
        """The first block from b on, but for runs of columns that are rightly zero."""
        while not self.has_groups and b % RUN == 0 and b + RUN <= self.n_blocks:
            if not self.is_idle(W, C, self.members[b], self.members[b + RUN - 1] + 1, level):
                break
            b += RUN
        return b

    cdef inline bint is_idle(
        self, const double* W, const double* C, Py_ssize_t first, Py_ssize_t last, double level
    ) noexcept nogil:
        cdef const double* weights = &self.weights[0]
        cdef double bound = level * self.l1
        cdef Py_ssize_t n_in_doubt = 0, k, j
        for k in range(self.K):
            for j in range(first, last):
                n_in_doubt += (W[j] != 0) | (not fabs(C[j]) <= bound * weights[j])
            W, C = W + self.stride, C + self.stride
        return not n_in_doubt

    cdef SmoothProof certify(
        self, const double* W, const double* C, double level, DualPoint u, bint trusts_free,
        const unsigned char* held,
    ) noexcept nogil:
        """At the dual point u, whose correlations are C.

        It is taken as it is, or shrunk until it is feasible. L* is convex and at most 0 at 0, and
        the root of the excess is a norm.
        A correlation within noise times its norm of a bound counts as on it. With `trusts_free`
        so does that of a column without a penalty.
        """
        cdef SmoothProof proof = SmoothProof(0, 0, 0, 0, 0, 0, 0)
        cdef DualTerms dual = DualTerms(0, 0, 1)
        cdef double noise = u.noise, s, excess
        cdef Py_ssize_t b = -1, m, before
        while (b := self.next_in_doubt(W, C, b + 1, level)) < self.n_blocks:
            before = proof.n_violators
            if level * self.group_weights[b] > 0:
                self.add_group(W, C, b, level, noise, &proof, &dual)
            else:
                for m in range(self.starts[b], self.starts[b + 1]):
                    self.add_column(W, C, self.members[m], level, noise, trusts_free, &proof, &dual)
            if proof.n_violators > before and held:
                proof.n_missed += not held[b]
        s = dual.scale
        excess = (1 - s) * u.loss + s * u.excess
        if u.chi_square < INFINITY:
            excess = smaller(((1 - s) * sqrt(u.chi_square) + s * sqrt(u.excess)) ** 2, excess)
        proof.gap = proof.penalty + smaller(
            u.excess + dual.conjugate - dual.aligned, excess - s * dual.aligned
        )
        proof.gap = larger(0.0, smaller(proof.gap, u.loss + proof.penalty))
        return proof

    cdef inline void add_column(
        self, const double* W, const double* C, Py_ssize_t j, double level, double noise,
        bint trusts_free, SmoothProof* proof, DualTerms* dual,
    ) noexcept nogil:
        cdef double bound = level * self.l1 * self.weights[j], w, c, beyond, error
        cdef double ridge = level * self.ridge * self.weights[j]
        cdef Py_ssize_t k
        noise *= self.norms[j]
        for k in range(self.K):
            w, c = W[k * self.stride + j], C[k * self.stride + j]
            error = beyond = fabs(c) - noise - bound
            if w == 0 and beyond <= 0:
                continue
            if w != 0:
                error = larger(fabs(c - ridge * w - copysign(bound, w)) - noise, 0.0)
                if bound and error > proof.slip * bound:
                    proof.slip = error / bound
            proof.residual += (error / self.norms[j]) ** 2
            if trusts_free and not (bound or ridge):
                continue
            if w == 0:
                proof.n_violators += 1
                proof.entry = larger(beyond / bound, proof.entry)
            proof.penalty += fabs(w) * (bound + ridge * fabs(w) / 2)
            dual.aligned += w * c
            if not beyond <= 0:
                dual.conjugate += beyond * beyond / (2 * ridge)
                dual.scale = smaller(bound / (bound + beyond), dual.scale)

    cdef void add_group(
        self, const double* W, const double* C, Py_ssize_t b, double level, double noise,
        SmoothProof* proof, DualTerms* dual,
    ) noexcept nogil:
        cdef double radius = level * self.group_weights[b], size = self.size_of(W, b)
        cdef double pull = self.group_pull(C, b, level, noise), errors = 0, bounds = radius**2
        cdef double bound, w, c, error, norms = 0
        cdef Py_ssize_t m, k, j
        if not pull <= radius:
            dual.conjugate, dual.scale = INFINITY, smaller(radius / pull, dual.scale)
        if size == 0 and pull <= radius:
            return
        for m in range(self.starts[b], self.starts[b + 1]):
            j = self.members[m]
            bound, norms = level * self.l1 * self.weights[j], norms + self.norms[j] ** 2
            for k in range(self.K if size else 0):
                w, c = W[k * self.stride + j], C[k * self.stride + j]
                error = fabs(c - copysign(bound, w) - radius * w / size) if w else fabs(c) - bound
                error = larger(error - noise * self.norms[j], 0.0)
                if w == 0 and error > 0:
                    proof.n_violators += 1
                    proof.entry = larger(error / bound, proof.entry)
                errors, bounds = errors + error * error, bounds + (bound * bound if w else 0)
                proof.penalty += bound * fabs(w)
                dual.aligned += w * c
        if size == 0:
            proof.n_violators += 1
            proof.entry = larger(pull / radius - 1, proof.entry)
        proof.penalty += radius * size
        proof.slip = larger(sqrt(errors / bounds), proof.slip)
        proof.residual += (errors if size else (pull - radius) ** 2) / norms

    def certificates(self, const double[:, :, ::1] W, const Py_ssize_t[::1] columns,
                     const double[:, ::1] C, const double[::1] levels,
                     const double[:, ::1] points, const unsigned char[::1] held):
        """For solutions on `columns`: their penalties, their gaps, and how many blocks they miss.

        A row of `points` is a `DualPoint`.
        """
        cdef double[:, ::1] results = np.empty((3, W.shape[0]))
        cdef double[:, ::1] whole = np.zeros((self.K, self.stride))
        # There are no blocks when every column is constant.
        cdef const unsigned char* is_held = &held[0] if self.n_blocks else NULL
        cdef SmoothProof proof
        cdef DualPoint u
        cdef Py_ssize_t i, k, j
        with nogil:
            for i in range(W.shape[0]):
                for k in range(self.K):
                    for j in range(columns.shape[0]):
                        whole[k, columns[j]] = W[i, k, j]
                u = DualPoint(points[i, 0], points[i, 1], points[i, 2], points[i, 3])
                proof = self.certify(&whole[0, 0], &C[i, 0], levels[i], u, False, is_held)
                results[0, i], results[1, i] = proof.penalty, proof.gap
                results[2, i] = proof.n_missed
        return results.base

    def pressure(self, const double[::1] C, double level):
        """How far each block is beyond its bound, in units of the gradient."""
        cdef double[::1] found = np.empty(self.n_blocks)
        cdef double highest, norms, radius, bound
        cdef Py_ssize_t b, m, k, j
        with nogil:
            for b in range(self.n_blocks):
                highest, norms, radius = -INFINITY, 0, level * self.group_weights[b]
                for m in range(self.starts[b], self.starts[b + 1]):
                    j = self.members[m]
                    norms, bound = larger(norms, self.norms[j]), level * self.l1 * self.weights[j]
                    for k in range(self.K):
                        highest = larger(highest, fabs(C[k * self.stride + j]) - bound)
                if radius and highest > 0:
                    highest = self.group_pull(&C[0], b, level, 0)
                found[b] = (highest - radius) / norms
        return found.base
