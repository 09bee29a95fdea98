# The machines of many pairs of classes, in one loop. See `pairs.py`.

cdef enum Fate:  # As `pairs.Fate` numbers them.
    NOT_BEGUN
    SOLVED
    UNFINISHED

cdef enum Field:  # Of a machine's row in `pairs.PairFits.table`.
    FATE
    N_STEPS
    INTERCEPT
    MARGIN
    DUAL
    GAP
    SIGMOID_A
    SIGMOID_B

cdef enum:
    MIRRORED_ROWS = 32  # Read together, so that each line of the cache is used whole.


@cython.final
cdef class PairSolver:
    """A pair's variables are its positive class's cases, and then its negative class's.

    Its costs and its folds share their points, and so their rows of the kernel. A fold
    only closes the bounds of the cases that it holds out, whose scores then come free.
    """

    cdef DualSolver solver
    cdef const Py_ssize_t[::1] starts, case_points
    cdef const double[::1] case_weights
    cdef double nu, clear, tighter
    cdef bint strict, calibrates
    cdef const double[:, ::1] fold_weights
    cdef const Py_ssize_t[::1] row_starts, row_case, row_fold
    cdef const double[::1] row_weights
    cdef const double[::1] blocks  # Each class's own kernel, if those are shared.
    cdef const Py_ssize_t[::1] block_starts

    cdef DualView P
    cdef Py_ssize_t positive, negative
    cdef Py_ssize_t[::1] cases, points, column, variable_of, fold_of  # The last two by row.
    cdef double[::1] target, lower, upper, kept_beta, kept_f, scores, signs, weights, work
    cdef double sums[2]
    cdef double intercept, margin

    def __init__(self, DualSolver solver, classes, double nu, bint strict, margin_rule):
        """A `nu` of 0 asks for costs. With `classes.blocks`, the cache must hold a whole pair."""
        cdef Py_ssize_t most = solver.beta.shape[0]
        self.solver, self.nu, self.strict = solver, nu, strict
        self.clear, self.tighter = margin_rule
        self.starts, self.case_points = classes.starts, classes.points
        self.case_weights, folds = classes.weights, classes.folds
        self.cases, self.points = np.empty((2, most), np.intp)
        self.column = np.arange(most)
        self.target, self.lower, self.upper, self.kept_beta, self.kept_f = np.empty((5, most))
        self.blocks, self.calibrates = classes.blocks, folds is not None
        if self.blocks is not None:
            self.block_starts = np.r_[0, np.cumsum(np.diff(classes.starts) ** 2)]
            solver.may_round = False
        if self.calibrates:
            self.fold_weights, self.row_starts = folds.case_weights, folds.starts
            self.row_case, self.row_fold, self.row_weights = folds.case, folds.fold, folds.weights
            most = 2 * np.diff(folds.starts).max()
            self.variable_of, self.fold_of = np.empty((2, most), np.intp)
            self.scores, self.signs, self.weights = np.empty((3, most))
            self.work = np.empty(SIGMOID_WORDS * most)

    def run(self, const Py_ssize_t[:, ::1] pairs, const double[::1] Cs,
            const double[:, ::1] guesses, Py_ssize_t[::1] cases, double[:, ::1] coefficients,
            double[:, :, ::1] table):
        """Write each pair's cases after the last's, and their coefficients at each C.

        `guesses` is None, or has a row for each other class, as `dual_coef_` does.
        """
        cdef DualSolver solver = self.solver
        cdef Py_ssize_t pair, k, v, other, first = 0
        cdef bint is_warm = guesses is not None
        solver.start_clock()
        with nogil:
            for pair in range(pairs.shape[0]):
                if monotonic() >= solver.deadline:
                    break
                self.pose(pairs[pair, 0], pairs[pair, 1])
                memcpy(&cases[first], &self.cases[0], self.P.n * sizeof(Py_ssize_t))
                for v in range(self.P.n):
                    other = self.negative if v < self.P.split else self.positive
                    other -= other == max(self.positive, self.negative)
                    solver.guess[v] = guesses[other, self.cases[v]] if is_warm else 0
                for k in range(Cs.shape[0]):
                    self.train(Cs[k], Cs[k] / Cs[k - 1] if k else 0, &coefficients[k, first],
                               &table[k, pair, 0])
                first += self.P.n
                beat(&solver.smo.pulse)

    cdef int pose(self, Py_ssize_t positive, Py_ssize_t negative) except -1 nogil:
        """For now, the split is between the classes."""
        cdef Py_ssize_t split = self.starts[positive + 1] - self.starts[positive], v
        cdef Py_ssize_t n = split + self.starts[negative + 1] - self.starts[negative]
        for v in range(n):
            self.cases[v] = v + (
                self.starts[positive] if v < split else self.starts[negative] - split
            )
            self.points[v] = self.case_points[self.cases[v]]
            self.solver.beta[v] = 0
            self.target[v] = 0 if self.nu else 1 if v < split else -1
        self.positive, self.negative = positive, negative
        self.P = DualView(n, n, &self.points[0], &self.column[0], &self.target[0],
                          &self.lower[0], &self.upper[0], split, False)
        self.solver.smo.forget()
        return 0 if self.blocks is None else self.assemble_kernel()

    cdef int assemble_kernel(self) except -1 nogil:
        """All of the pair's, in place of the row cache. Only a quarter of it is new."""
        cdef double* K = <double*>aligned(&self.solver.smo.memory[0])
        cdef Py_ssize_t n = self.P.n, m = self.P.split, top = 0, i, j
        fill_block(self.solver.smo.source, &self.points[0], m, &self.points[m], n - m, K + m, n,
                   &self.solver.smo.pulse)
        while top < m:
            for j in range(m, n):
                for i in range(top, min(top + MIRRORED_ROWS, m)):
                    K[j * n + i] = K[i * n + j]
            top += MIRRORED_ROWS
        self.copy_block(self.positive, K)
        self.copy_block(self.negative, K + m * n + m)
        self.solver.whole = K
        return 0

    cdef void copy_block(self, Py_ssize_t own, double* out) noexcept nogil:
        cdef Py_ssize_t m = self.starts[own + 1] - self.starts[own], i
        for i in range(m):
            memcpy(out + i * self.P.n, &self.blocks[self.block_starts[own] + i * m], 8 * m)

    cdef bint set_bounds(self, const double* weights, double C) noexcept nogil:
        """Says whether these weights leave a problem: two classes, and a feasible nu."""
        cdef double totals[2]
        cdef double bound
        cdef Py_ssize_t v
        totals[0] = totals[1] = 0
        for v in range(self.P.n):
            bound = weights[self.cases[v]]
            totals[v >= self.P.split] += bound
            bound = C * bound if bound else 0
            self.lower[v] = 0 if v < self.P.split else -bound
            self.upper[v] = bound if v < self.P.split else 0
        self.sums[0] = self.nu * (totals[0] + totals[1]) / 2
        self.sums[1] = -self.sums[0]
        return 0 < min(totals[0], totals[1]) >= self.sums[0] * (1 - 1e-12)

    cdef int solve(self, double growth, bint strict, bint afresh) except -1 nogil:
        """From the last solution if the bounds have had a `growth`, and else from the guess.

        Says whether the solution needs no more work.
        """
        cdef DualView P = self.P
        P.split = P.split if self.nu else P.n
        self.solver.smo.n_steps, self.margin = 0, 1
        if self.nu:
            return self.resolve_margin(&P, strict, afresh)
        if growth:
            self.solver.solve_next(&P, growth)
        else:
            make_feasible(&P, &self.solver.guess[0], self.sums)
            self.solver.solve_from_guess(&P, self.solver.tol, strict, afresh)
        self.intercept = self.solver.proof.multipliers[0]
        return self.solver.is_accepted

    cdef int resolve_margin(self, const DualView* P, bint strict, bint afresh) except -1 nogil:
        """As `formulations._resolve_margin`, which takes over where this fails."""
        cdef double* guess = &self.solver.guess[0]
        cdef const Proof* proof = &self.solver.proof
        cdef double mass = 2 * self.sums[0], tol = self.solver.tol * min(1, mass), size = 0
        cdef double blur
        cdef Py_ssize_t v
        for v in range(P.n if afresh else 0):
            size += fabs(guess[v])
        for v in range(P.n if size else 0):
            guess[v] *= mass / size
        make_feasible(P, guess, self.sums)
        while True:
            self.solver.solve_from_guess(P, tol, strict, afresh)
            if not self.solver.is_accepted:
                return False
            self.margin = (proof.multipliers[1] - proof.multipliers[0]) / 2
            self.intercept = (proof.multipliers[0] + proof.multipliers[1]) / 2
            blur = max(proof.violation, self.solver.noise)
            if proof.dual + proof.gap < 0 and self.margin > self.clear * blur:
                return True
            if proof.violation <= self.solver.noise:
                return False
            tol = self.tighter * proof.violation
            memcpy(guess, &self.solver.beta[0], P.n * sizeof(double))

    cdef int train(self, double C, double growth, double* beta, double* row) except -1 nogil:
        cdef bint solved
        row[<int>FATE] = <int>UNFINISHED
        if not self.set_bounds(&self.case_weights[0], C):
            return 0
        try:  # The time limit may end it, and what it did still counts.
            solved = self.solve(growth, self.strict, True)
        finally:
            memcpy(beta, &self.solver.beta[0], self.P.n * sizeof(double))
            row[<int>N_STEPS] = self.solver.smo.n_steps
        row[<int>MARGIN] = self.margin
        row[<int>INTERCEPT] = self.intercept / self.margin
        row[<int>DUAL], row[<int>GAP] = self.solver.proof.dual, self.solver.proof.gap
        if solved and (not self.calibrates or self.calibrate(C, row)):
            row[<int>FATE] = <int>SOLVED
        return 0

    cdef Py_ssize_t list_rows(self) noexcept nogil:
        """The pair's training rows, of which several may be one case. Returns how many."""
        cdef Py_ssize_t n = 0, side, own, r
        for side in range(2):
            own = self.negative if side else self.positive
            for r in range(self.row_starts[own], self.row_starts[own + 1]):
                self.variable_of[n] = self.row_case[r] - self.starts[own] + side * self.P.split
                self.fold_of[n], self.weights[n] = self.row_fold[r], self.row_weights[r]
                self.scores[n], self.signs[n] = NAN, 1 - 2 * side
                n += 1
        return n

    cdef int calibrate(self, double C, double* row) except -1 nogil:
        """Fit the sigmoid to held-out scores. Says whether every fold was solved."""
        cdef Py_ssize_t n_rows = self.list_rows(), size = self.P.n * sizeof(double), fold, r
        cdef double* f = &self.solver.f[0]
        cdef bint solved = True, was_final = self.solver.is_final
        cdef bint was_blurred = self.solver.is_blurred
        cdef Proof proof = self.solver.proof
        memcpy(&self.kept_beta[0], &self.solver.beta[0], size)
        memcpy(&self.kept_f[0], f, size)
        for fold in range(self.fold_weights.shape[0]):
            if not (solved and self.set_bounds(&self.fold_weights[fold, 0], C)):
                continue
            memcpy(&self.solver.guess[0], &self.kept_beta[0], size)
            solved = self.solve(0, False, False)
            for r in range(n_rows):
                if self.fold_of[r] == fold:
                    self.scores[r] = (f[self.variable_of[r]] + self.intercept) / self.margin
            memcpy(&self.solver.beta[0], &self.kept_beta[0], size)
            memcpy(f, &self.kept_f[0], size)
            self.solver.is_blurred = was_blurred
        self.solver.is_final, self.solver.proof = was_final, proof
        if not solved:
            return False
        cdef Platt found = fit_sigmoid(
            n_rows, &self.scores[0], &self.signs[0], &self.weights[0], &self.work[0]
        )
        if not found.A < 0:
            for r in range(n_rows):
                self.scores[r] = f[self.variable_of[r]] / row[<int>MARGIN] + row[<int>INTERCEPT]
            found = fall_back(
                found, n_rows, &self.scores[0], &self.signs[0], &self.weights[0], &self.work[0]
            )
        row[<int>SIGMOID_A], row[<int>SIGMOID_B] = found.A, found.B
        return True
