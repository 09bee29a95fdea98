# Rounds of block SMO on one problem.
#
# A round takes the worst violators and the newer part of the last working set, solves that
# block, and brings the scores f = K beta up to date from the rows of the variables that moved.

# Rough times in nanoseconds, in the units of `Source.cost`.
cdef double READ_COST = 0.15   # One cached entry.
cdef double SCAN_COST = 3      # One variable in the search for violators.
cdef double WORTH_SHARING = 2e4  # A thread's part of a job.
cdef double RESTRICT_COST = 30   # One variable copied to a shrunk problem.
cdef double RESTART_COST = 2e4   # The rest of the work to set that problem up.

cdef enum:
    SMALL = 256         # A problem this small is one block, whose kernel is kept whole.
    RESIDENT_SET = 128  # With every row at hand, gathering the block is the main cost.
    # Reading the data costs as much as this many costly rows.
    PACKED_PASS = 18
    PLAIN_PASS = 32
    # Rounds between looks at shrinking, each of which costs two scans of the variables.
    SHRINK_EVERY = 4
    NEW_ROWS = 64  # Rows that a shrunk problem is expected to need beside the free ones.
    # A row of this many entries at 1 ns is stored on its second use. Writing it to
    # memory would otherwise cost more than computing it again.
    LONG_ROW = 3000

cdef enum Ending:  # As `Stop` numbers them.
    CONVERGED = 0
    STUCK = 2
    OUT_OF_STEPS = 3
    OUT_OF_TIME = 4
    SHRINKS = 5  # Going on with the `active` variables would pay.
    PAUSED = 6   # The next run goes on as if this one had not ended.

# A slope within this share of the violation may soon violate, so its variable stays.
cdef double NEAR = 0.3
# Shrinking must leave at most this share of the variables, or a restart gains too little.
cdef double MOST_KEPT = 0.7
# Shares of the violation to which a block is solved. A part stops early, since
# precision beyond the violations outside it would be wasted.
cdef double WHOLE_DEPTH = 1e-3, PART_DEPTH = 0.1
# Nanoseconds an entry, above which a scattered read of a cached row beats computing it.
cdef double GATHER_COST = 1.5


cdef Py_ssize_t working_set_size(
    Py_ssize_t n_points, Py_ssize_t n_free, bint packed
) noexcept nogil:
    """A small part of the points, so that the block costs less than its rows do, and
    smaller if passes are cheap; or many free variables, since they converge only together."""
    cdef double few = (2.5 if packed else 4) * sqrt(n_points) + 32
    return min(MAX_SET, padded(<Py_ssize_t>max(few, n_points / 20.0, n_free / 2.0)))


@cython.final
cdef class Smo:
    """Room for any problem of up to `most` variables. Its rows are kept until `forget`."""

    cdef object owner
    cdef const Source* source
    cdef DualView P
    cdef double* beta
    cdef double* f
    cdef double* travel  # By point: the sum of the sizes of its changes.
    cdef int n_groups, n_threads
    cdef bint single, remembers
    cdef bint is_polishing  # Whether the next round starts near the end, with no rows kept.
    cdef Crew crew
    cdef Pulse pulse  # The leader's.

    cdef RowCache cache
    cdef unsigned char[::1] memory, small_kernel, block
    cdef unsigned char[::1] n_uses  # By point, up to 255.
    cdef unsigned char[::1] chosen  # By variable; all zero between rounds.
    cdef unsigned char[::1] active  # By variable, when a run `SHRINKS`: whether to keep it.
    cdef Py_ssize_t capacity  # Of the working set.
    cdef Py_ssize_t n_places, quota  # Of a shortlist, and how many of those are chosen.
    cdef SmoSet W
    cdef Shortlist risers[2]
    cdef Shortlist fallers[2]
    cdef double top[2]     # By group: the highest slope that may rise,
    cdef double bottom[2]  # and the lowest that may fall.
    # No job is on the stack, which the leader may leave before a helper ends.
    cdef Update update
    cdef SquareJob square
    cdef Py_ssize_t missing_points[MAX_SET]
    cdef double repeated_work, violation
    cdef Py_ssize_t n_steps
    cdef Py_ssize_t n_rounds  # Since `begin`, so that the clock never decides when to shrink.

    def __init__(self, source, Py_ssize_t most, Py_ssize_t cache_bytes):
        cdef Py_ssize_t side = min(most, max(SMALL, working_set_size(most, most, False)))
        self.owner = source
        self.source, self.cache, self.n_threads = source_of(source), RowCache(most), 1
        self.memory = np.empty(cache_bytes + 64, np.uint8)
        self.small_kernel = np.empty(8 * min(most, SMALL) * min(most, SMALL), np.uint8)
        self.block = np.empty(16 * side * (padded(side) + 16) + 64, np.uint8)
        self.n_uses, self.chosen, self.active = np.zeros((3, most), np.uint8)

    cdef inline void forget(self) noexcept nogil:
        """The next problem has other points."""
        self.remembers = False

    cdef int begin(
        self, const DualView* P, double* beta, double* f, double* travel, bint single,
        const void* whole,
    ) except -1 nogil:
        """Work on these arrays, where f = K beta. `whole` may hold all of K."""
        cdef Py_ssize_t n_free = 0, v
        self.P, self.beta, self.f, self.travel = P[0], beta, f, travel
        self.n_groups, self.W.size, self.repeated_work = count_groups(P), 0, 0
        self.n_rounds = 0
        self.update.source, self.update.points = self.source, P.points
        self.update.f, self.update.n_points = f, P.n_points
        if not (self.remembers and single == self.single):
            self.single = self.update.single = single
            self.clear_rows(whole)
        self.capacity = P.n
        if P.n > SMALL:
            for v in range(P.n):
                n_free += is_free(P, beta, v)
            self.capacity = min(
                P.n, working_set_size(P.n_points, n_free, self.update.packed != NULL)
            )
            if self.cache.is_whole:
                self.capacity = min(self.capacity, RESIDENT_SET)
        self.quota = self.capacity // (5 * self.n_groups) + 1
        self.n_places = padded(4 * self.quota)
        return 0

    cdef int clear_rows(self, const void* whole) except -1 nogil:
        """The packed points take their room from the cache's memory."""
        cdef Py_ssize_t m = self.P.n_points, itemsize = 4 if self.single else 8
        cdef Py_ssize_t room = self.memory.shape[0] - 64
        cdef Py_ssize_t packed = whole_packets(m) * self.source.depth * itemsize
        cdef char* start = <char*>aligned(&self.memory[0])
        self.remembers, self.update.packed, self.update.must_pack = False, NULL, False
        if not whole and m <= SMALL:
            whole = &self.small_kernel[0]
            self.fill_square(self.P.points, m, &self.small_kernel[0], m)
        if whole:
            self.cache.hold(<char*>whole, m, itemsize)
        else:
            if 0 < packed <= room // 2:
                self.update.packed, self.update.must_pack = start, True
                start, room = start + packed, room - packed
            self.cache.clear(start, room, m, itemsize)
            memset(&self.n_uses[0], 0, m)
        self.remembers = True
        return 0

    cdef int run(
        self, double tol, Py_ssize_t max_steps, double deadline, double pause, bint may_shrink
    ) except -1 nogil:
        """Work until no pair violates by `tol`, or there is another `Ending`."""
        cdef bint at_once
        cdef double now
        while True:
            self.n_rounds += 1
            at_once, self.is_polishing = self.is_polishing, False
            if not self.find_violators():
                with gil:
                    raise ValueError("the solver overflowed: scale X and y, or lower C")
            if self.violation <= tol:
                return CONVERGED
            now = monotonic()
            if now >= deadline:
                return OUT_OF_TIME
            if self.n_steps >= max_steps:
                return OUT_OF_STEPS
            if may_shrink and (at_once or self.n_rounds % SHRINK_EVERY == 0):
                if self.should_shrink(at_once):
                    return SHRINKS
            if not self.improve(tol, max_steps):
                return STUCK
            beat(&self.pulse)
            if now >= pause:
                return PAUSED

    cdef inline double slope(self, Py_ssize_t v) noexcept nogil:
        return self.P.target[v] - self.f[self.P.column[v]]

    cdef bint find_violators(self) noexcept nogil:
        """Fill the shortlists and set `violation`. False if a slope is not finite."""
        cdef double slopes[MAX_SET]
        cdef double up[MAX_SET]
        cdef double down[MAX_SET]
        cdef const double* beta = self.beta
        cdef const double* lower = self.P.lower
        cdef const double* upper = self.P.upper
        cdef Py_ssize_t first, n, k, n_finite = 0
        cdef int group
        self.violation = 0
        for group in range(self.n_groups):
            start_shortlist(&self.risers[group], self.n_places)
            start_shortlist(&self.fallers[group], self.n_places)
            first = group_start(&self.P, group)
            while first < group_start(&self.P, group + 1):
                n = min(self.n_places, group_start(&self.P, group + 1) - first)
                for k in range(n):
                    slopes[k] = self.slope(first + k)
                for k in range(n):
                    n_finite += fabs(slopes[k]) < INFINITY
                    up[k] = slopes[k] if beta[first + k] < upper[first + k] else -INFINITY
                    down[k] = -slopes[k] if beta[first + k] > lower[first + k] else -INFINITY
                deal(&self.risers[group], up, first, n)
                deal(&self.fallers[group], down, first, n)
                first += n
            self.top[group] = highest(&self.risers[group], self.n_places)
            self.bottom[group] = -highest(&self.fallers[group], self.n_places)
            self.violation = max(self.violation, self.top[group] - self.bottom[group])
        return n_finite == self.P.n and isfinite(self.violation)

    cdef bint should_shrink(self, bint at_once) noexcept nogil:
        """Mark the variables that are free, violate, or are close to violating.

        Dropping the rest saves that share of all repeated work, but the rows of the
        free variables must then be computed again. As in renting skis, pay that
        once it has been lost: first-time rows do not count, as they are owed anyway.
        A polish has no rows to lose and few variables to move, so it shrinks `at_once`.
        """
        cdef Py_ssize_t n = self.P.n, n_active = 0, n_free = 0, count, v
        cdef int group, rises, falls
        cdef double g, price, total, reach = NEAR * self.violation
        if n <= 2 * self.capacity or self.cache.is_whole:
            return False
        for group in range(self.n_groups):
            total, count = self.centre(group), 1
            for v in range(group_start(&self.P, group), group_start(&self.P, group + 1)):
                if is_free(&self.P, self.beta, v):
                    total, count = total + self.slope(v), count + 1
            n_free += count
            for v in range(group_start(&self.P, group), group_start(&self.P, group + 1)):
                g = self.slope(v) - total / count
                rises, falls = self.beta[v] < self.P.upper[v], self.beta[v] > self.P.lower[v]
                self.active[v] = (rises & <int>(g >= -reach)) | (falls & <int>(g <= reach))
                n_active += self.active[v]
        price = (n_free + NEW_ROWS) * self.P.n_points * self.source.cost
        price = price + RESTRICT_COST * n + RESTART_COST
        return n_active < MOST_KEPT * n and (
            at_once or self.repeated_work * (n - n_active) > price * n
        )

    cdef inline void choose(self, Py_ssize_t v) noexcept nogil:
        if not self.chosen[v] and self.W.size < self.capacity:
            self.chosen[v] = True
            self.W.variable[self.W.size] = v
            self.W.size += 1

    cdef void choose_worst(self, const Shortlist* top, double bar) noexcept nogil:
        """The quota of highest scores above `bar`. Near ties are taken as they come."""
        cdef Py_ssize_t side, k, end = self.W.size + self.quota
        cdef double levels[2]
        levels[0] = highest(top, self.n_places)
        if not levels[0] > bar:
            return
        levels[1] = larger(bar, levels[0] - self.violation)
        bracket_quota(top, self.n_places, self.quota, &levels[1], &levels[0])
        for side in range(2):
            for k in range(self.n_places):
                if top.score[k] > levels[side] and self.W.size < end:
                    self.choose(top.index[k])

    cdef void choose_working_set(self) noexcept nogil:
        """The violators, then the last set: newest first, free before bound."""
        cdef Py_ssize_t previous[MAX_SET]
        cdef Py_ssize_t n_previous = self.W.size, k, v
        cdef int group
        memcpy(previous, self.W.variable, n_previous * sizeof(Py_ssize_t))
        self.W.size = 0
        if self.capacity == self.P.n:
            for v in range(self.capacity):
                self.W.variable[v] = v
            self.W.size, n_previous = self.capacity, 0
        for group in range(self.n_groups if self.W.size < self.capacity else 0):
            self.choose_worst(&self.risers[group], self.bottom[group])
            self.choose_worst(&self.fallers[group], -self.top[group])
        for k in range(n_previous):
            v = previous[k]
            if is_free(&self.P, self.beta, v):
                self.choose(v)
        for k in range(n_previous):
            self.choose(previous[k])
        for k in range(self.W.size):
            v = self.W.variable[k]
            self.chosen[v] = False
            group = v >= self.P.split
            self.W.point[k], self.W.group[k] = self.P.points[self.P.column[v]], group
            self.W.beta[k] = self.beta[v]
            self.W.lower[k], self.W.upper[k] = self.P.lower[v], self.P.upper[v]
            self.W.slope[k] = (self.slope(v) - self.centre(group)) / self.violation

    cdef inline double centre(self, int group) noexcept nogil:
        cdef double middle = (self.top[group] + self.bottom[group]) / 2
        return middle if isfinite(middle) else 0

    cdef int improve(self, double tol, Py_ssize_t max_steps) except -1 nogil:
        """One round. Returns whether any variable moved."""
        cdef void* K = aligned(&self.block[0])
        cdef Py_ssize_t stride, budget, k
        cdef double depth = WHOLE_DEPTH if self.capacity == self.P.n else PART_DEPTH
        depth = max(depth, 0.8 * tol / self.violation)
        self.choose_working_set()
        stride = padded(self.W.size) + 16
        budget = min(max_steps - self.n_steps, 10 * self.capacity + 1000)
        if self.single:
            gather_block(self, <float*>K, stride)
            self.n_steps += solve_block(
                &self.W, <float*>K, stride, self.n_groups, self.violation, depth, budget
            )
        else:
            gather_block(self, <double*>K, stride)
            self.n_steps += solve_block(
                &self.W, <double*>K, stride, self.n_groups, self.violation, depth, budget
            )
        self.start_update()
        for k in range(self.W.size):
            self.set_variable(self.W.variable[k], self.W.beta[k])
        self.finish_update()
        return self.update.n_cached + self.update.n_fresh > 0

    cdef int move_to(self, const double* beta) except -1 nogil:
        cdef Py_ssize_t v = 0
        while v < self.P.n:
            self.start_update()
            while v < self.P.n and self.update.n_cached + self.update.n_fresh < MAX_SET:
                self.set_variable(v, beta[v])
                v += 1
            self.finish_update()
        return 0

    cdef inline void start_update(self) noexcept nogil:
        self.cache.next_round()
        self.update.n_cached = self.update.n_fresh = 0

    cdef void set_variable(self, Py_ssize_t v, double value) noexcept nogil:
        """Note the row that the scores then need, as a cached or a fresh one."""
        cdef Update* update = &self.update
        cdef Py_ssize_t c = self.P.column[v]
        cdef double change = value - self.beta[v]
        if change == 0:
            return
        self.beta[v] = value
        self.travel[c] += fabs(change)
        cdef void* row = self.cache.use(c)
        if row:
            update.cached[update.n_cached] = row
            update.cached_weight[update.n_cached] = change
            update.n_cached += 1
        else:
            update.fresh[update.n_fresh] = c
            update.fresh_weight[update.n_fresh] = change
            update.n_fresh += 1
            self.repeated_work += self.P.n_points * self.source.cost if self.n_uses[c] else 0

    cdef int finish_update(self) except -1 nogil:
        """Find homes for the fresh rows that deserve one, and update the scores."""
        cdef Update* update = &self.update
        cdef Py_ssize_t m = self.P.n_points, k, c
        cdef Py_ssize_t enough = PACKED_PASS if update.packed else PLAIN_PASS
        cdef void* row
        # A row is stored once it has been needed this often.
        cdef int patience = <int>min(255, m / (LONG_ROW * self.source.cost * self.source.cost))
        # Only now, when every cached row that is needed is safe from eviction.
        for k in range(update.n_fresh):
            c = update.fresh[k]
            update.fresh[k], update.home[k] = self.P.points[c], NULL
            if self.n_uses[c] >= patience and not self.cache.peek(c):
                update.home[k] = self.cache.admit(c)
            self.n_uses[c] += self.n_uses[c] < 255
        # A pass over the data costs as much as dozens of rows, so fill it up.
        for k in range(self.W.size if update.n_fresh and patience == 0 else 0):
            c = self.P.column[self.W.variable[k]]
            if update.n_fresh < enough and not self.cache.peek(c):
                row = self.cache.admit(c)
                if row:
                    update.fresh[update.n_fresh] = self.P.points[c]
                    update.fresh_weight[update.n_fresh] = 0
                    update.home[update.n_fresh] = row
                    update.n_fresh += 1
        self.repeated_work += update.n_cached * m * READ_COST + self.P.n * SCAN_COST
        self.share(update_job, update,
                   m * (update.n_fresh * self.source.cost + update.n_cached * READ_COST))
        update.must_pack &= update.n_fresh == 0
        return 0

    cdef int fill_square(
        self, const Py_ssize_t* points, Py_ssize_t n, void* out, Py_ssize_t stride
    ) except -1 nogil:
        self.square = SquareJob(self.source, points, n, stride, out, self.single)
        return self.share(square_job, &self.square, n * n * self.source.cost)

    cdef int share(self, Job job, const void* given, double work) except -1 nogil:
        """Do a job of so many nanoseconds. Returns the number of parts that it had."""
        cdef int n_parts = <int>min(<double>self.n_threads, 1 + work / WORTH_SHARING)
        lead_job(&self.crew, job, given, n_parts, &self.pulse)
        return n_parts


cdef int gather_block(Smo smo, real* K, Py_ssize_t stride) except -1 nogil:
    """The kernel on the working set. Costly entries come from cached rows if they can."""
    cdef SmoSet* W = &smo.W
    cdef Py_ssize_t q = W.size, n_missing = 0, i, j
    cdef Py_ssize_t columns[MAX_SET]
    cdef Py_ssize_t missing[MAX_SET]
    cdef const real* rows[MAX_SET]
    cdef real* corner = K
    cdef bint reads = smo.cache.is_whole or smo.source.cost > GATHER_COST
    for i in range(q):
        memset(K + i * stride + q, 0, (padded(q) - q) * sizeof(real))
        columns[i] = smo.P.column[W.variable[i]]
        rows[i] = <real*>smo.cache.peek(columns[i]) if reads else NULL
        if not rows[i]:
            missing[n_missing], smo.missing_points[n_missing] = i, W.point[i]
            n_missing += 1
    if n_missing < q:
        corner += q * stride
    if n_missing:
        smo.fill_square(&smo.missing_points[0], n_missing, corner, stride)
    if n_missing == q:
        return 0
    for i in range(q):
        if rows[i]:
            for j in range(q):
                K[i * stride + j] = rows[i][columns[j]]
    for i in range(n_missing):
        for j in range(q):
            if rows[j]:
                K[missing[i] * stride + j] = K[j * stride + missing[i]]
        for j in range(n_missing):
            K[missing[i] * stride + missing[j]] = corner[i * stride + j]
    return 0
