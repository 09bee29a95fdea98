"""Block SMO for the dual that every SVM shares (see `dual.py`).

A round takes the worst violators and the newer part of the last working set,
solves that block, and brings the scores f = K beta up to date from the rows of
the variables that moved. A variable's slope is its target minus its score.
"""

from functools import partial
from operator import call

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport INT32_MIN, int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core.crew cimport Crew, Job, dismiss, lead_job, serve
from ..._core.memory cimport aligned, allocate
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.simd cimport float_bits, larger, real, smaller
from ..._core.vectors cimport add_rows
from ...kernels.source cimport (
    MAX_SIDE,
    Block,
    Source,
    fill_block,
    fill_packed,
    source_of,
    whole_packets,
)

include "smo_block.pxi"
include "row_cache.pxi"
include "smo_rows.pxi"
include "violators.pxi"
include "dual_gap.pxi"

# Rough times in nanoseconds, in the units of `Source.cost`.
cdef double READ_COST = 0.15   # One cached entry.
cdef double SCAN_COST = 3      # One variable in the search for violators.
cdef double WORTH_SHARING = 2e4  # A thread's part of a job.
cdef double RESTRICT_COST = 30   # One variable copied to a shrunk problem.
cdef double RESTART_COST = 1e5   # Python's work to set that problem up.

cdef enum:
    SMALL = 256         # A problem this small is one block.
    RESIDENT_SET = 128  # With every row at hand, gathering the block is the main cost.
    # Reading the data costs as much as this many costly rows.
    PACKED_PASS = 18
    PLAIN_PASS = 32
    # Rounds between looks at shrinking, each of which costs two scans of the variables.
    SHRINK_EVERY = 4
    NEW_ROWS = 64  # Rows that a shrunk problem is expected to need beside the free ones.
    # Rounds of a smaller block than this many shares are over before helpers have started.
    SHARES_A_CREW = 25
    # A row of this many entries at 1 ns is stored on its second use. Writing it to
    # memory would otherwise cost more than computing it again.
    LONG_ROW = 3000

# A slope within this share of the violation may soon violate, so its variable stays.
cdef double NEAR = 0.3
# Shrinking must leave at most this share of the variables, or a restart gains too little.
cdef double MOST_KEPT = 0.7
# Shares of the violation to which a block is solved. A part stops early, since
# precision beyond the violations outside it would be wasted.
cdef double WHOLE_DEPTH = 1e-3, PART_DEPTH = 0.1
# Nanoseconds an entry, above which a scattered read of a cached row beats computing it.
cdef double GATHER_COST = 1.5


cdef Py_ssize_t working_set_size(Py_ssize_t n_points, Py_ssize_t n_free, bint packed):
    """A small part of the points, so that the block costs less than its rows do, and
    smaller if passes are cheap; or many free variables, since they converge only together."""
    cdef double few = (2.5 if packed else 4) * sqrt(n_points) + 32
    return min(MAX_SET, padded(<Py_ssize_t>max(few, n_points / 20.0, n_free / 2.0)))


@cython.final
cdef class Smo:
    """Updates `beta` and `f` in place; f = K beta on entry and on return."""

    cdef const Source* source
    cdef const Py_ssize_t[::1] points, column
    cdef const double[::1] target, lower, upper
    cdef double[::1] beta, f
    cdef Py_ssize_t bounds[3]  # Group g holds variables bounds[g] to bounds[g + 1].
    cdef int n_groups
    cdef bint single
    cdef object owner, team, checkpoint
    cdef int n_threads
    cdef Crew crew

    cdef RowCache cache
    cdef unsigned char[::1] packed
    cdef unsigned char[::1] n_uses  # By point, up to 255.
    cdef unsigned char[::1] chosen  # By variable; all zero between rounds.
    cdef unsigned char[::1] block
    cdef Py_ssize_t capacity  # Of the working set.
    cdef Py_ssize_t n_places, quota  # Of a shortlist, and how many of those are chosen.
    cdef SmoSet W
    cdef Shortlist risers[2]
    cdef Shortlist fallers[2]
    cdef double top[2]     # By group: the highest slope that may rise,
    cdef double bottom[2]  # and the lowest that may fall.
    cdef Update update
    cdef SquareJob square  # Not on the stack, which the leader may leave before a helper ends.
    cdef Py_ssize_t missing_points[MAX_SET]
    cdef double repeated_work

    cdef readonly object active  # When `run` returns True: a mask of the variables to keep.
    cdef readonly double[::1] travel  # By point: the sum of the sizes of its changes.
    cdef readonly Py_ssize_t n_steps
    cdef readonly double violation
    cdef readonly bint stuck  # Whether the last round moved nothing.

    def __init__(self, source, problem, beta, f, bint single, cache_memory, team,
                 checkpoint):
        cdef Py_ssize_t n = len(beta), itemsize = 4 if single else 8
        self.owner, self.source = source, source_of(source)
        self.points, self.column = problem.points, problem.column
        self.target, self.lower, self.upper = problem.target, problem.lower, problem.upper
        self.beta, self.f, self.single = beta, f, single
        self.bounds = [0, problem.split, n]
        self.n_groups = 1 if problem.split == n else 2
        self.team, self.n_threads, self.checkpoint = team, team.size, checkpoint
        self.update.source, self.update.points = self.source, &self.points[0]
        self.update.f, self.update.n_points, self.update.single = &self.f[0], len(f), single
        self.cache = RowCache(self.set_aside_packed(cache_memory, itemsize), len(f), itemsize)
        self.n_uses, self.chosen = np.zeros(len(f), np.uint8), np.zeros(n, np.uint8)
        self.active, self.travel = np.empty(n, bool), np.zeros(len(f))
        self.capacity = n
        if n > SMALL:
            n_free = np.count_nonzero(problem.interior(beta))
            self.capacity = min(n, working_set_size(len(f), n_free, self.update.must_pack))
            if self.cache.is_whole:
                self.capacity = min(self.capacity, RESIDENT_SET)
        self.quota = self.capacity // (5 * self.n_groups) + 1
        self.n_places = padded(4 * self.quota)
        if self.capacity * len(f) * self.source.cost < SHARES_A_CREW * WORTH_SHARING:
            self.n_threads = 1
        self.block = np.empty(
            2 * self.capacity * (padded(self.capacity) + 16) * itemsize + 64, np.uint8
        )

    cdef set_aside_packed(self, memory, Py_ssize_t itemsize):
        """Take room for the packed points from the cache's memory, and return the rest."""
        cdef Py_ssize_t size = whole_packets(self.f.shape[0]) * self.source.depth * itemsize
        if not size or 2 * (size + 64) > len(memory):
            return memory
        self.packed = memory[:size + 64]
        self.update.packed, self.update.must_pack = aligned(&self.packed[0]), True
        return memory[size + 64:]

    def run(self, double tol, Py_ssize_t max_steps, double seconds, bint may_shrink):
        """Work until no pair violates by `tol`, a limit is reached, or it is `stuck`.

        Returns True if it stopped because going on with the `active` variables would pay.
        """
        self.crew = Crew(NULL, NULL, 0, 0, 0, False)
        lead = partial(self.lead, tol, max_steps, seconds, may_shrink)
        return self.team.map(call, [lead] + [self.assist] * (self.n_threads - 1))[0]

    def assist(self):
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        with nogil:
            serve(&self.crew, &pulse)

    def lead(self, double tol, Py_ssize_t max_steps, double seconds, bint may_shrink):
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        cdef double deadline = monotonic() + seconds
        cdef unsigned char[::1] active = self.active.view(np.uint8)
        cdef Py_ssize_t n_rounds = 0
        cdef bint finite = True, shrinks = False
        with nogil:
            while not self.stuck:
                n_rounds += 1
                finite = self.find_violators()
                if not finite or self.violation <= tol:
                    break
                if self.n_steps >= max_steps or monotonic() >= deadline:
                    break
                if may_shrink and n_rounds % SHRINK_EVERY == 0 and self.should_shrink(&active[0]):
                    shrinks = True
                    break
                self.stuck = not self.improve(tol, max_steps, &pulse)
                beat(&pulse)
            dismiss(&self.crew)
        if not finite:
            raise ValueError("the solver overflowed: scale X and y, or lower C")
        return shrinks

    cdef inline double slope(self, Py_ssize_t v) noexcept nogil:
        return self.target[v] - self.f[self.column[v]]

    cdef bint find_violators(self) noexcept nogil:
        """Fill the shortlists and set `violation`. False if a slope is not finite."""
        cdef double slopes[MAX_SET]
        cdef double up[MAX_SET]
        cdef double down[MAX_SET]
        cdef const double* beta = &self.beta[0]
        cdef const double* lower = &self.lower[0]
        cdef const double* upper = &self.upper[0]
        cdef Py_ssize_t first, n, k, n_finite = 0
        cdef int group
        self.violation = 0
        for group in range(self.n_groups):
            start_shortlist(&self.risers[group], self.n_places)
            start_shortlist(&self.fallers[group], self.n_places)
            first = self.bounds[group]
            while first < self.bounds[group + 1]:
                n = min(self.n_places, self.bounds[group + 1] - first)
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
        return n_finite == self.beta.shape[0] and isfinite(self.violation)

    cdef bint should_shrink(self, unsigned char* active) noexcept nogil:
        """Mark the variables that are free, violate, or are close to violating.

        Dropping the rest saves that share of all repeated work, but the rows of the
        free variables must then be computed again. As in renting skis, pay that
        once it has been lost: first-time rows do not count, as they are owed anyway.
        """
        cdef Py_ssize_t n = self.beta.shape[0], n_active = 0, n_free = 0, count, v
        cdef int group, rises, falls
        cdef double g, price, total, reach = NEAR * self.violation
        if n <= 2 * self.capacity or self.cache.is_whole:
            return False
        for group in range(self.n_groups):
            total, count = self.centre(group), 1
            for v in range(self.bounds[group], self.bounds[group + 1]):
                if self.lower[v] < self.beta[v] < self.upper[v]:
                    total, count = total + self.slope(v), count + 1
            n_free += count
            for v in range(self.bounds[group], self.bounds[group + 1]):
                g = self.slope(v) - total / count
                rises, falls = self.beta[v] < self.upper[v], self.beta[v] > self.lower[v]
                active[v] = (rises & <int>(g >= -reach)) | (falls & <int>(g <= reach))
                n_active += active[v]
        price = (n_free + NEW_ROWS) * self.f.shape[0] * self.source.cost
        price = price + RESTRICT_COST * n + RESTART_COST
        return n_active < MOST_KEPT * n and self.repeated_work * (n - n_active) > price * n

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
        if self.capacity == self.beta.shape[0]:
            for v in range(self.capacity):
                self.choose(v)
        for group in range(self.n_groups):
            self.choose_worst(&self.risers[group], self.bottom[group])
            self.choose_worst(&self.fallers[group], -self.top[group])
        for k in range(n_previous):
            v = previous[k]
            if self.lower[v] < self.beta[v] < self.upper[v]:
                self.choose(v)
        for k in range(n_previous):
            self.choose(previous[k])
        for k in range(self.W.size):
            v = self.W.variable[k]
            self.chosen[v] = False
            group = v >= self.bounds[1]
            self.W.point[k], self.W.group[k] = self.points[self.column[v]], group
            self.W.beta[k] = self.beta[v]
            self.W.lower[k], self.W.upper[k] = self.lower[v], self.upper[v]
            self.W.slope[k] = (self.slope(v) - self.centre(group)) / self.violation

    cdef inline double centre(self, int group) noexcept nogil:
        cdef double middle = (self.top[group] + self.bottom[group]) / 2
        return middle if isfinite(middle) else 0

    cdef int improve(self, double tol, Py_ssize_t max_steps, Pulse* pulse) except -1 nogil:
        """One round. Returns whether any variable moved."""
        cdef void* K = aligned(&self.block[0])
        cdef Py_ssize_t stride, budget
        cdef double depth = WHOLE_DEPTH if self.capacity == self.beta.shape[0] else PART_DEPTH
        depth = max(depth, 0.8 * tol / self.violation)
        self.choose_working_set()
        stride = padded(self.W.size) + 16
        budget = min(max_steps - self.n_steps, 10 * self.capacity + 1000)
        if self.single:
            gather_block(self, <float*>K, stride, pulse)
            self.n_steps += solve_block(
                &self.W, <float*>K, stride, self.n_groups, self.violation, depth, budget
            )
        else:
            gather_block(self, <double*>K, stride, pulse)
            self.n_steps += solve_block(
                &self.W, <double*>K, stride, self.n_groups, self.violation, depth, budget
            )
        self.plan_update()
        self.update_scores(pulse)
        self.update.must_pack &= self.update.n_fresh == 0
        return self.update.n_cached + self.update.n_fresh > 0

    cdef void plan_update(self) noexcept nogil:
        """Accept the block's solution, and sort the rows that moved by their fate."""
        cdef Update* update = &self.update
        cdef Py_ssize_t m = self.f.shape[0], k, v, c
        cdef Py_ssize_t enough = PACKED_PASS if update.packed else PLAIN_PASS
        cdef double change
        cdef void* row
        # A row is stored once it has been needed this often.
        cdef int patience = <int>min(255, m / (LONG_ROW * self.source.cost * self.source.cost))
        self.cache.next_round()
        update.n_cached = update.n_fresh = 0
        for k in range(self.W.size):
            v = self.W.variable[k]
            change, c = self.W.beta[k] - self.beta[v], self.column[v]
            if change == 0:
                continue
            self.beta[v] = self.W.beta[k]
            self.travel[c] += fabs(change)
            row = self.cache.use(c)
            if row:
                update.cached[update.n_cached] = row
                update.cached_weight[update.n_cached] = change
                update.n_cached += 1
            else:
                update.fresh[update.n_fresh] = c
                update.fresh_weight[update.n_fresh] = change
                update.n_fresh += 1
                self.repeated_work += m * self.source.cost if self.n_uses[c] else 0
        # Only now, when every cached row that is needed is safe from eviction.
        for k in range(update.n_fresh):
            c = update.fresh[k]
            update.fresh[k], update.home[k] = self.points[c], NULL
            if self.n_uses[c] >= patience and not self.cache.peek(c):
                update.home[k] = self.cache.admit(c)
            self.n_uses[c] += self.n_uses[c] < 255
        # A pass over the data costs as much as dozens of rows, so fill it up.
        for k in range(self.W.size if update.n_fresh and patience == 0 else 0):
            c = self.column[self.W.variable[k]]
            if update.n_fresh < enough and not self.cache.peek(c):
                row = self.cache.admit(c)
                if row:
                    update.fresh[update.n_fresh] = self.points[c]
                    update.fresh_weight[update.n_fresh] = 0
                    update.home[update.n_fresh] = row
                    update.n_fresh += 1
        self.repeated_work += (
            update.n_cached * m * READ_COST + self.beta.shape[0] * SCAN_COST
        )

    cdef int update_scores(self, Pulse* pulse) except -1 nogil:
        cdef double work = self.f.shape[0] * (
            self.update.n_fresh * self.source.cost + self.update.n_cached * READ_COST
        )
        return self.share(update_job, &self.update, work, pulse)

    cdef int share(self, Job job, const void* given, double work, Pulse* pulse) except -1 nogil:
        cdef int n_parts = <int>min(<double>self.n_threads, 1 + work / WORTH_SHARING)
        return lead_job(&self.crew, job, given, n_parts, pulse)


cdef int gather_block(Smo smo, real* K, Py_ssize_t stride, Pulse* pulse) except -1 nogil:
    """The kernel on the working set. Costly entries come from cached rows if they can."""
    cdef SmoSet* W = &smo.W
    cdef Py_ssize_t q = W.size, n_missing = 0, i, j
    cdef Py_ssize_t columns[MAX_SET]
    cdef Py_ssize_t missing[MAX_SET]
    cdef const real* rows[MAX_SET]
    cdef real* corner = K
    for i in range(q):
        memset(K + i * stride + q, 0, (padded(q) - q) * sizeof(real))
        columns[i] = smo.column[W.variable[i]]
        rows[i] = <real*>smo.cache.peek(columns[i]) if smo.source.cost > GATHER_COST else NULL
        if not rows[i]:
            missing[n_missing], smo.missing_points[n_missing] = i, W.point[i]
            n_missing += 1
    if n_missing < q:
        corner += q * stride
    smo.square = SquareJob(
        smo.source, &smo.missing_points[0], n_missing, stride, corner, smo.single
    )
    smo.share(square_job, &smo.square, n_missing * n_missing * smo.source.cost, pulse)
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
