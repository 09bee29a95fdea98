# A whole solve: the choice of precision, nested shrinking, and the check in float64.

# The share of the violation at which the frozen variables are looked at again. A smaller
# one polishes the wrong set, and a larger one updates their scores more often.
cdef double SUBSET_GAIN = 0.02
# A pass aims for this share of the violation, since the noise floor moves with beta.
cdef double PASS_GAIN = 1e-5
# The gap falls about as the violation does. While it is too large to be of use, the next
# violation is this share of what that suggests, and at least that share of the present one.
cdef double SAFETY = 0.7, LEAST_SHARE = 1e-3
# The share of the violation's goal below which the scores' drift is only allowed for.
cdef double NEGLIGIBLE = 1e-5
# Entries and coefficients within this factor of 1 have products that float32 holds.
cdef double SINGLE_RANGE = 1e10

cdef enum:
    # Four passes span float64's digits, and the others seek a useful gap or repair errors.
    MOST_PASSES = 20
    # Steps before `gives_up` is first asked. Asking costs a small factorisation, which a
    # well-conditioned problem, done in a few steps a point, should never pay.
    FIRST_PATIENCE = 2000
    PATIENCE_A_POINT = 20
    # Rounds of a smaller block than this many shares are over before helpers have started.
    SHARES_A_CREW = 25
    # A shrunk problem takes ten words a variable, and each is at most MOST_KEPT of the last.
    NESTED_WORDS = 34


cdef struct Subset:
    # The variables that a problem keeps when it shrinks.
    DualView P
    Py_ssize_t* variables  # Their places in that problem.
    Py_ssize_t* columns    # Likewise for its points: the kept ones, and then the frozen.
    double* beta
    double* f
    double* travel


@cython.final
cdef class DualSolver:
    """Solves one dual after another, of up to `most` variables each. See `smo.SmoSettings`.

    A strict solve proves its certificate. Any other trusts its scores, if their likely error
    is within `tol`, and so can go on from the last solve's.
    """

    cdef Smo smo
    cdef object settings, checkpoint
    cdef const double[::1] sizes, double_units, single_units
    cdef double tol, unit, gap_share, single_error, deadline, report_seconds
    cdef Py_ssize_t max_steps, patience
    cdef bint shrinking, may_give_up, reports, is_resident, may_round
    cdef const void* whole  # The resident kernel, in the present precision.

    cdef Py_ssize_t n  # Variables in the last problem that Python gave.
    cdef double[::1] beta, guess, f, travel, drift, doubt, slack, weights, sums
    cdef Py_ssize_t[::1] rows, cols, places, nested
    cdef Py_ssize_t n_nested  # Words in use.
    cdef SumJob job
    cdef bint single, is_blurred  # Whether kernel values are float32, and any ever were.
    cdef bint is_final  # Whether a larger C would change nothing.

    cdef Proof proof
    cdef readonly int ending
    cdef readonly double noise
    cdef readonly bint gave_up, is_accepted

    def __init__(self, settings, Py_ssize_t most, checkpoint):
        options, limits, rounding = settings.options, settings.limits, settings.rounding
        self.settings, self.checkpoint = settings, checkpoint
        self.smo = Smo(settings.source, most, settings.cache_bytes)
        self.sizes, self.double_units = rounding.sizes, rounding.double_units
        self.may_round, self.single_error = settings.may_round, settings.single_error
        self.single_units = rounding.single_units if self.may_round else None
        self.tol, self.max_steps = limits.tol, limits.max_steps
        self.report_seconds = settings.report_seconds
        self.unit, self.shrinking = options.unit, options.shrinking
        self.gap_share = -1 if options.gap_share is None else options.gap_share
        self.may_give_up = settings.gives_up is not None
        self.is_resident = settings.resident is not None
        self.beta, self.guess, self.f, self.travel = np.zeros((4, most))
        self.drift, self.doubt, self.slack, self.weights = np.empty((4, most))
        self.sums = np.empty(most * settings.n_threads)
        self.rows, self.cols, self.places = np.empty((3, most), np.intp)
        self.nested = np.empty(NESTED_WORDS * most, np.intp)

    @property
    def n_steps(self):
        return self.smo.n_steps

    def solution(self):
        return self.beta.base[:self.n].copy()

    def solve(self, problem, start, double growth, bint strict, team):
        """Solve from `start`; or if it is None, from the last solution, whose bounds have
        since grown by `growth`. Returns the fields of the certificate."""
        cdef DualView P
        view_dual(problem, &P)
        cdef double work = working_set_size(P.n_points, 0, True) * self.smo.source.cost
        cdef bint shares = P.n_points * work >= SHARES_A_CREW * WORTH_SHARING
        self.smo.n_threads = min(team.size, self.settings.n_threads) if shares else 1
        self.smo.crew, self.reports, self.n = Crew(NULL, NULL, 0, 0, 0, False), True, P.n
        if start is not None:
            self.guess.base[:P.n] = start
        lead = partial(self.lead, problem, 0 if start is not None else growth, strict)
        team.map(call, [lead] + [self.assist] * (self.smo.n_threads - 1))
        return proof_fields(&P, &self.proof)

    def assist(self):
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        with nogil:
            serve(&self.smo.crew, &pulse)

    def lead(self, problem, double growth, bint strict):
        cdef DualView P
        view_dual(problem, &P)
        try:
            self.start_clock()
            with nogil:
                self.smo.n_steps = 0
                if growth:
                    self.solve_next(&P, growth)
                else:
                    self.solve_from_guess(&P, self.tol, strict, True)
        finally:
            dismiss(&self.smo.crew)

    cdef int start_clock(self) except -1:
        self.deadline = monotonic() + self.settings.limits.deadline.seconds_left
        self.smo.pulse = start_pulse(<PyObject*>self.checkpoint)
        return 0

    cdef int solve_next(self, const DualView* P, double growth) except -1 nogil:
        """Start at the best multiple of the last solution, whose scores cost nothing."""
        cdef double curvature = 0, slope = 0, factor, zero = 0
        cdef Py_ssize_t v
        if self.is_final:
            return 0
        for v in range(P.n):
            curvature += self.beta[v] * self.f[P.column[v]]
            slope += self.beta[v] * P.target[v]
        factor = min(max(slope / curvature, 1), growth) if curvature > 0 else growth
        for v in range(P.n):
            self.beta[v] *= factor
        for v in range(P.n_points):
            self.f[v] *= factor
        make_feasible(P, &self.beta[0], &zero)  # Only rounding has moved it.
        memcpy(&self.guess[0], &self.beta[0], P.n * sizeof(double))
        return self.solve_from_guess(P, self.tol, False, False)

    cdef int solve_from_guess(
        self, const DualView* P, double tol, bint strict, bint afresh
    ) except -1 nogil:
        """`guess` must be feasible. Unless `afresh`, f = K beta on these points already."""
        cdef double* beta = &self.beta[0]
        cdef double* f = &self.f[0]
        cdef double goal = tol * self.unit, aim
        cdef bint abandoned = False
        cdef Py_ssize_t v
        self.choose_precision(P, goal)
        self.gave_up, self.n_nested, self.patience = False, 0, self.max_steps
        if self.may_give_up:  # Whatever takes over needs some steps too.
            self.patience = self.smo.n_steps + min(
                FIRST_PATIENCE + PATIENCE_A_POINT * P.n_points, self.max_steps // 2 + 2
            )
        self.move_to_guess(P, afresh or (self.is_blurred and not self.single))
        self.proof = prove(P, beta, f, NULL, NULL, &self.slack[0])
        self.noise = usual_noise(P, beta, &self.sizes[0], &self.slack[0])
        for _ in range(MOST_PASSES):
            # Aim a little low, so that float32's error seldom costs another pass.
            aim = 0.95 * goal if self.single and strict else goal
            aim = max(aim, self.noise, PASS_GAIN * self.proof.violation)
            self.ending = self.descend(P, beta, f, &self.travel[0], aim)
            self.noise = usual_noise(P, beta, &self.sizes[0], &self.slack[0])
            abandoned = self.gave_up or self.ending == OUT_OF_TIME
            if strict:
                self.check(P, INFINITY if abandoned else NEGLIGIBLE * goal)
            else:
                self.proof = prove(P, beta, f, NULL, NULL, &self.slack[0])
            goal = self.next_goal(tol)
            if abandoned or self.ending == OUT_OF_STEPS:
                break
            if self.ending == STUCK and not (self.single and strict):
                break
            if self.proof.violation <= max(goal, 4 * self.noise):
                break
            if strict:  # So that the repaired scores stay exact.
                self.smo.is_polishing, self.single = self.single, False
        if self.single and not strict:  # A few heavy rows may have gone far.
            self.noise = self.single_error * largest_size(P.n, beta) * self.tallest(P)
        self.is_accepted = (
            not abandoned
            and self.proof.violation <= tol
            and self.noise <= (tol if strict else tol * self.unit)
            and self.proof.gap <= self.useful_gap()
        )
        self.is_final = self.is_accepted
        for v in range(P.n):
            self.is_final &= (beta[v] == 0) | is_free(P, beta, v)
        return 0

    cdef inline double useful_gap(self) noexcept nogil:
        if self.gap_share < 0 or self.proof.gap == INFINITY:  # As with a hard margin.
            return INFINITY
        return self.gap_share * fabs(self.proof.dual + self.proof.gap)

    cdef double next_goal(self, double tol) noexcept nogil:
        """`tol` in the targets' unit, or less while the gap is too large to be of use."""
        cdef double goal = tol * self.unit, useful = self.useful_gap()
        if not self.proof.gap > useful or self.proof.violation > goal:
            return goal
        return self.proof.violation * max(LEAST_SHARE, SAFETY * useful / self.proof.gap)

    cdef double tallest(self, const DualView* P) noexcept nogil:
        """The largest entry on the kernel's diagonal."""
        cdef double size = 0
        cdef Py_ssize_t c
        for c in range(P.n_points):
            size = larger(self.sizes[P.points[c]], size)
        return size * size

    cdef int choose_precision(self, const DualView* P, double goal) except -1 nogil:
        """float32, if its error is likely to stay within the goal and the size repays it."""
        cdef double width = 0, entry
        cdef Py_ssize_t v
        self.single = self.may_round and P.n_points > SMALL
        if self.single:
            for v in range(P.n):  # The mean square heeds a few heavy rows.
                width += (P.upper[v] - P.lower[v]) * (P.upper[v] - P.lower[v])
            width, entry = sqrt(width / P.n), self.tallest(P)
            self.single = (
                1 / SINGLE_RANGE < min(width, entry) and max(width, entry) < SINGLE_RANGE
                and self.single_error * width * entry < goal
            )
        if self.is_resident:
            with gil:
                self.find_resident()
        return 0

    cdef int find_resident(self) except -1:
        cdef const unsigned char[:, ::1] K = self.settings.resident(self.single).view(np.uint8)
        self.whole = &K[0, 0]
        return 0

    cdef int move_to_guess(self, const DualView* P, bint afresh) except -1 nogil:
        cdef double* beta = &self.beta[0]
        cdef Py_ssize_t v
        self.is_blurred = self.single or (self.is_blurred and not afresh)
        memset(&self.travel[0], 0, P.n_points * sizeof(double))
        memset(&self.drift[0], 0, P.n_points * sizeof(double))
        if afresh and not (self.whole or P.n_points <= SMALL):
            # Most of a start's rows are never needed again, so they bypass the cache.
            memcpy(beta, &self.guess[0], P.n * sizeof(double))
            for v in range(P.n):
                self.travel[P.column[v]] += fabs(beta[v])
            sum_by_point(P, beta, &self.doubt[0])
            self.list_rows(P.points, &self.doubt[0], P.n_points)
            return self.sum_rows(P.points, P.n_points, &self.f[0], self.single)
        if afresh:
            memset(beta, 0, P.n * sizeof(double))
            memset(&self.f[0], 0, P.n_points * sizeof(double))
        self.smo.begin(P, beta, &self.f[0], &self.travel[0], self.single, self.whole)
        return self.smo.move_to(&self.guess[0])

    cdef void list_rows(
        self, const Py_ssize_t* points, const double* coefficients, Py_ssize_t n
    ) noexcept nogil:
        """Give the next sums the points whose coefficient is not 0, and note their places."""
        cdef Py_ssize_t c, m = 0
        for c in range(n):
            if coefficients[c] != 0:
                self.rows[m], self.weights[m], self.places[m] = points[c], coefficients[c], c
                m += 1
        self.job.source, self.job.n_rows = self.smo.source, m
        self.job.rows, self.job.weights = &self.rows[0], &self.weights[0]

    cdef int sum_rows(
        self, const Py_ssize_t* cols, Py_ssize_t n, double* out, bint single
    ) except -1 nogil:
        self.job.cols, self.job.n_cols, self.job.out, self.job.single = cols, n, out, single
        return self.smo.share(sum_job, &self.job, self.job.n_rows * n * self.smo.source.cost)

    cdef int descend(
        self, const DualView* P, double* beta, double* f, double* travel, double tol
    ) except -1 nogil:
        """Bring the violation down to `tol` in place, on nested subsets if that pays."""
        cdef Py_ssize_t n_nested = self.n_nested
        cdef Subset part
        cdef int ending
        while True:
            self.smo.begin(P, beta, f, travel, self.single, self.whole)
            ending = self.run(P, beta, tol)
            if ending != SHRINKS:
                return ending
            self.shrink(P, beta, f, travel, &part)
            self.smo.forget()
            try:  # The time limit may end it, and what it did still counts.
                ending = self.descend(&part.P, part.beta, part.f, part.travel,
                                      max(tol, SUBSET_GAIN * self.smo.violation))
            finally:
                self.smo.forget()
                self.take_back(&part, beta, f, travel)
            self.update_frozen(P, &part, f)
            self.n_nested = n_nested
            if ending != CONVERGED:
                return ending

    cdef int run(self, const DualView* P, const double* beta, double tol) except -1 nogil:
        """Rounds, with pauses to report progress and to ask whether to give up."""
        cdef int ending
        while True:
            ending = self.smo.run(tol, min(self.max_steps, self.patience), self.deadline,
                                  monotonic() + self.report_seconds, self.shrinking)
            if ending == PAUSED:
                if self.reports:
                    with gil:
                        self.settings.report(self.smo.n_steps, self.smo.violation)
            elif ending == OUT_OF_STEPS and self.smo.n_steps < self.max_steps:
                with gil:
                    self.ask_to_give_up(P, beta)
                if self.gave_up:
                    return STUCK
                self.patience += self.patience // 2
            else:
                return ending

    cdef int ask_to_give_up(self, const DualView* P, const double* beta) except -1:
        cdef Py_ssize_t v, m = 0
        for v in range(P.n):
            self.cols[m] = P.points[P.column[v]]
            m += is_free(P, beta, v)
        self.gave_up = self.settings.gives_up(self.cols.base[:m].copy(), self.smo.n_steps)
        return 0

    cdef inline void* borrow(self, Py_ssize_t n_words) noexcept nogil:
        self.n_nested += n_words
        return &self.nested[self.n_nested - n_words]

    cdef void shrink(
        self, const DualView* P, const double* beta, const double* f, const double* travel,
        Subset* part,
    ) noexcept nogil:
        """Copy the active variables and their points."""
        cdef Py_ssize_t* place = &self.places[0]  # Of each point in the subset, or -1.
        cdef Py_ssize_t n = 0, m = 0, split = 0, last = P.n_points, v, c, k
        for c in range(P.n_points):
            place[c] = -1
        part.variables = <Py_ssize_t*>self.borrow(P.n)
        for v in range(P.n):
            if self.smo.active[v]:
                part.variables[n], place[P.column[v]] = v, 0
                n, split = n + 1, split + (v < P.split)
        part.columns = <Py_ssize_t*>self.borrow(P.n_points)
        for c in range(P.n_points):
            if place[c] == 0:
                part.columns[m], place[c] = c, m
                m += 1
        for c in range(P.n_points - 1, -1, -1):
            if place[c] < 0:
                last -= 1
                part.columns[last] = c
        cdef Py_ssize_t* points = <Py_ssize_t*>self.borrow(m)
        part.f, part.travel = <double*>self.borrow(m), <double*>self.borrow(m)
        for k in range(m):
            c = part.columns[k]
            points[k], part.f[k], part.travel[k] = P.points[c], f[c], travel[c]
        cdef Py_ssize_t* column = <Py_ssize_t*>self.borrow(n)
        cdef double* target = <double*>self.borrow(n)
        cdef double* lower = <double*>self.borrow(n)
        cdef double* upper = <double*>self.borrow(n)
        part.beta = <double*>self.borrow(n)
        for k in range(n):
            v = part.variables[k]
            column[k], target[k], part.beta[k] = place[P.column[v]], P.target[v], beta[v]
            lower[k], upper[k] = P.lower[v], P.upper[v]
        part.P = DualView(n, m, points, column, target, lower, upper, split, P.lenient)

    cdef void take_back(
        self, const Subset* part, double* beta, double* f, double* travel
    ) noexcept nogil:
        """Leaves each of the subset's points' change in `doubt`."""
        cdef Py_ssize_t k
        for k in range(part.P.n_points):
            f[part.columns[k]], travel[part.columns[k]] = part.f[k], part.travel[k]
            self.doubt[k] = 0
        for k in range(part.P.n):
            self.doubt[part.P.column[k]] += part.beta[k] - beta[part.variables[k]]
            beta[part.variables[k]] = part.beta[k]

    cdef int update_frozen(self, const DualView* P, const Subset* part, double* f) except -1 nogil:
        cdef const Py_ssize_t* frozen = part.columns + part.P.n_points
        cdef Py_ssize_t n_frozen = P.n_points - part.P.n_points, k
        for k in range(n_frozen):
            self.cols[k] = P.points[frozen[k]]
        self.list_rows(part.P.points, &self.doubt[0], part.P.n_points)
        self.sum_rows(&self.cols[0], n_frozen, &self.sums[0], self.single)
        for k in range(n_frozen):
            f[frozen[k]] += self.sums[k]
        return 0

    cdef int check(self, const DualView* P, double negligible) except -1 nogil:
        """Bound the scores' drift, repair what is not `negligible`, and prove the gap."""
        cdef const double* units = &self.single_units[0] if self.single else &self.double_units[0]
        cdef double* beta = &self.beta[0]
        cdef Py_ssize_t c
        add_drift(P, &self.travel[0], &self.sizes[0], units, &self.drift[0])
        memset(&self.travel[0], 0, P.n_points * sizeof(double))
        if largest(P.n_points, &self.drift[0]) > negligible:
            self.repair(P, negligible)
        fresh_doubt(P, beta, &self.sizes[0], &self.double_units[0], &self.doubt[0])
        for c in range(P.n_points):
            self.doubt[c] += self.drift[c]
        self.proof = prove(P, beta, &self.f[0], &self.doubt[0], NULL, &self.slack[0])
        return 0

    cdef int repair(self, const DualView* P, double negligible) except -1 nogil:
        """Recompute in float64 each score whose drift could matter, and clear that drift.

        Those are the support vectors', on which the objective rests, and any that could be
        on the wrong side of the margin. No other enters the certificate.
        """
        cdef double* matters = &self.doubt[0]  # By point; not 0 if it does.
        cdef Py_ssize_t n_stale = 0, m, c, k, v, part, n_parts
        sum_by_point(P, &self.beta[0], matters)
        self.list_rows(P.points, matters, P.n_points)
        m = self.job.n_rows
        for k in range(m):
            n_stale += self.drift[self.places[k]] > negligible
        if 2 * n_stale > m:
            self.job.out = &self.sums[0]
            n_parts = self.smo.share(mirrored_sum_job, &self.job, m * m * self.smo.source.cost)
            for part in range(1, n_parts):
                axpy(m, 1, &self.sums[part * m], &self.sums[0])
            for k in range(m):
                self.f[self.places[k]], self.drift[self.places[k]] = self.sums[k], 0
        while True:  # The margin moves with the scores.
            prove(P, &self.beta[0], &self.f[0], NULL, NULL, &self.slack[0])
            for v in range(P.n):
                if self.slack[v] < self.drift[P.column[v]]:
                    matters[P.column[v]] = 1
            n_stale = 0
            for c in range(P.n_points):
                if matters[c] != 0 and self.drift[c] > negligible:
                    self.places[n_stale], self.cols[n_stale] = c, P.points[c]
                    n_stale += 1
            if not n_stale:
                return 0
            self.sum_rows(&self.cols[0], n_stale, &self.sums[0], False)
            for k in range(n_stale):
                self.f[self.places[k]], self.drift[self.places[k]] = self.sums[k], 0


cdef inline double largest_size(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double size = 0
    cdef Py_ssize_t k
    for k in range(n):
        size = larger(fabs(x[k]), size)
    return size
