# Forward selection of one set of columns for several signals: each step takes the column
# that lowers the sum of their refitted residuals most. Cotter et al. (2005), IEEE Trans.
# Signal Process. 53(7), call it M-ORMP.

cdef Py_ssize_t USUAL_SHARED_ATOMS = 32  # Room is first made for codes of at most so many.


@cython.final
cdef class Simultaneous(Greedy):
    """`c` and `w` hold norms over the signals, by which `Greedy` chooses as it does for one."""

    cdef double[:, ::1] C  # The signals' correlations with their residuals.
    cdef double[:, ::1] W  # Their coefficients, by member.
    cdef Py_ssize_t[::1] by_column  # The members' positions, by rising column.

    def __init__(self, gram, Py_ssize_t m, Py_ssize_t rank):
        super().__init__(gram, m, rank, "forward")
        self.by_column = np.empty(m, np.intp)

    cdef void measure(self) noexcept nogil:
        """Set `c` from C."""
        cdef double* c = &self.c[0]
        cdef const double* row
        cdef Py_ssize_t t, j
        memset(c, 0, self.m * sizeof(double))
        for t in range(self.C.shape[0]):
            row = &self.C[t, 0]
            for j in range(self.m):
                c[j] += row[j] * row[j]
        for j in range(self.m):
            c[j] = sqrt(c[j])

    cdef void move(self, Py_ssize_t position, bint leaving) noexcept nogil:
        cdef Py_ssize_t j = self.A.member[position], t, i
        cdef double* direction = &self.direction[0]
        cdef double* response = &self.response[0]
        cdef double* remainders = &self.remainders[0]
        cdef double length, total = 0
        memset(direction, 0, self.A.size * sizeof(double))
        direction[position] = 1
        self.A.respond(direction, response)
        for t in range(self.C.shape[0]):
            length = self.C[t, j] * direction[position]
            total += length * length
            self.W[t, position] = 0
            axpy(self.A.size, length, direction, &self.W[t, 0])
            axpy(self.m, -length, response, &self.C[t, 0])
        for i in range(self.m):
            remainders[i] -= response[i] * response[i]
        for i in range(self.A.size):  # A bound on the norm, which only sets the noise.
            self.w[self.A.member[i]] += sqrt(total) * fabs(direction[i])
        self.rss = max(0, self.rss - total)
        self.measure()

    cdef void fit_signals(self, const double[:, ::1] X, const double[:, ::1] D,
                          double* codes) noexcept nogil:
        """Write the least-squares codes of X's rows on the members, which are rows of D."""
        cdef Py_ssize_t n = self.A.size, i, k
        cdef double* z = &self.direction[0]
        for i in range(D.shape[1]):
            for k in range(n):
                z[k] = D[self.A.member[k], i]
            factor_solve(&self.A.factor, z)
            for k in range(n):
                self.W[i, k] = z[self.by_column[k]]
        gemm(False, False, X.shape[0], n, X.shape[1], 1.0, &X[0, 0], X.shape[1],
             &self.W[0, 0], self.W.shape[1], 0.0, codes, n)

    cdef int record(self, Records codes, const double[:, ::1] X,
                    const double[:, ::1] D) except -1 nogil:
        """Append the codes of a group's signals X, each sorted by column."""
        cdef Py_ssize_t n = self.A.size, first = codes.starts[codes.n_rows], t, k, place
        if first + n * X.shape[0] > codes.values.shape[0]:
            with gil:
                codes.grow(first + n * X.shape[0])
        for k in range(n):
            place = 0
            for t in range(n):
                place += self.A.member[t] < self.A.member[k]
            self.by_column[place] = k
        if self.C.shape[0] == X.shape[0]:
            for t in range(X.shape[0]):
                for k in range(n):
                    codes.values[first + t * n + k] = self.W[t, self.by_column[k]]
        elif n:
            self.fit_signals(X, D, &codes.values[first])
        for t in range(X.shape[0]):
            for k in range(n):
                codes.indices[first + t * n + k] = self.A.member[self.by_column[k]]
            codes.n_rows += 1
            codes.starts[codes.n_rows] = first + (t + 1) * n
        return 0

    def encode_groups(self, const double[:, ::1] X, const Py_ssize_t[::1] starts,
                      double[:, ::1] C, const Py_ssize_t[::1] firsts,
                      const double[::1] energies, const double[:, ::1] D,
                      double rss_a_signal, checkpoint):
        """As `encode`, for the rows of X between each two `starts`, on the rows of D.

        The rows of C between two `firsts` are a group's correlations, and are used up. If
        they are fewer, they are those of stand-ins with the same sum of outer products.
        `energies` has an entry for each group, and `n_doubts` is their total.
        """
        cdef const double[::1] diagonal = np.einsum("ij,ij->i", D, D)
        cdef const double[::1] norms = np.sqrt(diagonal)
        cdef Py_ssize_t g, most = min(self.max_size, self.rank)
        cdef Records codes = Records(X.shape[0], min(most, USUAL_SHARED_ATOMS))
        self.W = np.empty((max(np.diff(firsts).max(), X.shape[1]), most + 1))
        self.pulse, self.n_doubts = start_pulse(<PyObject*>checkpoint), 0
        with nogil:
            for g in range(energies.shape[0]):
                self.C = C[firsts[g]:firsts[g + 1]]
                self.load(&self.C[0, 0], energies[g], sqrt(energies[g]), &diagonal[0], &norms[0])
                self.measure()
                memset(&self.w[0], 0, self.m * sizeof(double))
                self.max_rss = rss_a_signal * (starts[g + 1] - starts[g])
                self.run(None, INFINITY)
                self.n_doubts += self.count_doubts()
                self.record(codes, X[starts[g]:starts[g + 1]], D)
                beat(&self.pulse)
        return codes.arrays()
