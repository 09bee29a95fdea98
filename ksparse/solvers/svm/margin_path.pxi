# The solution as the bounds move linearly in t (Hastie, Rosset, Tibshirani and Zhu, 2004).
#
# Between events every variable has a fixed rate. An event is a basic variable that meets
# a bound, or another whose slope meets the margin's. Tied events are taken one at a time,
# the lowest index first, which cannot cycle in exact arithmetic (Murty, 1974). A variable
# that depends on the basis keeps its distance from the margin, so it never has to join.

cdef enum:
    AT_LOWER = -1
    LOOSE = 0     # Between its bounds: basic, or dependent on the basis.
    AT_UPPER = 1


@cython.final
cdef class Tracer(MarginBasis):
    """Updates its arrays in place. There is one group.

    An event is a row: who leaves the margin or -1, for which side, and who joins or -1.
    `pull` is K times the rates outside the basis, and `surplus` the sum of those rates.
    """

    cdef const double[::1] lower, upper, lower_rate, upper_rate  # The first two at t = 0.
    cdef double[::1] beta, rate, slope, pull, drift
    cdef signed char[::1] side
    cdef unsigned char[::1] dependent
    cdef double surplus
    cdef double steady  # The rounding error in `drift`, the slopes' rate.
    cdef Py_ssize_t joined, left, old_side  # In the last event, which is not undone at once.
    cdef readonly double t

    def __init__(self, source, points, diagonal, family, basis, double t, beta, rate, side,
                 pull, double surplus, checkpoint):
        self.start(source, points, diagonal, len(points), basis, checkpoint)
        self.lower, self.upper = family.lower, family.upper
        self.lower_rate, self.upper_rate = family.lower_rate, family.upper_rate
        self.t, self.beta, self.rate, self.side = t, beta, rate, side
        self.pull, self.surplus, self.joined, self.left = pull, surplus, -1, -1
        self.drift, self.dependent = np.empty(self.n), np.zeros(self.n, np.uint8)

    def trace(self, double[::1] slope, double noise, double end, Py_ssize_t n_wanted,
              Py_ssize_t[:, ::1] events, double[:, ::1] stops):
        """Record events until `end`, or until between two soon after `n_wanted`.

        Returns their number. `stops` gets the step, the time and the intercept of each,
        and of where it stopped. If `events` fills up, tied ones are going in a circle.
        """
        cdef Py_ssize_t count = 0, v
        cdef double step, t
        self.slope = slope
        with nogil:
            while True:
                self.set_rates(True)
                v = self.next_event(noise, &step)
                t = self.t + step if step > 1e-13 * self.t else self.t
                if t >= end * (1 - 1e-13):
                    v, step, t = -1, min(step, end - self.t), end
                elif (count >= n_wanted and step > 1e-9 * self.t) or count == len(events):
                    v, step, t = -1, step / 2, self.t + step / 2
                self.advance(step, t)
                axpy(self.n, step, &self.drift[0], &self.slope[0])
                stops[count, 0], stops[count, 1], stops[count, 2] = step, t, self.intercept()
                if v < 0:
                    break
                self.describe(v, &events[count, 0])
                self.apply(&events[count, 0])
                if events[count, 0] >= 0 and self.side[v] != LOOSE:
                    self.beta[v] = self.bound(v, self.side[v])
                count += 1
        return count

    def replay(self, const Py_ssize_t[:, ::1] events, const double[:, :] stops):
        """The solution at each of `stops`, which has one more row than `events`.

        In a nearly singular basis the rates differ from the traced ones, but only along
        directions that the scores do not see. So a variable may just miss its bound, and
        is left there: moving it alone would show.
        """
        cdef double[:, ::1] out = np.empty((len(stops), self.n))
        cdef Py_ssize_t k
        with nogil:
            for k in range(len(stops)):
                self.set_rates(False)
                self.advance(stops[k, 0], stops[k, 1])
                if k < len(events):
                    self.apply(&events[k, 0])
                out[k, :] = self.beta
        return out.base

    cdef inline double bound(self, Py_ssize_t v, int side) noexcept nogil:
        if side == AT_UPPER:
            return self.upper[v] + self.t * self.upper_rate[v]
        return self.lower[v] + self.t * self.lower_rate[v]

    cdef inline double bound_rate(self, Py_ssize_t v, int side) noexcept nogil:
        return self.upper_rate[v] if side == AT_UPPER else self.lower_rate[v]

    cdef int set_rates(self, bint with_drift) except -1 nogil:
        """Afresh each time, since rates near a singular basis are huge, and then cancel."""
        cdef const double* row = self.rows[self.pivot[0]]
        cdef Py_ssize_t k
        for k in range(self.n):
            self.drift[k] = self.surplus * row[k] - self.pull[k]
        self.balance(&self.drift[0])
        for k in range(self.n_movers):
            self.rate[self.movers[k]] = self.amounts[k]
        self.rate[self.pivot[0]] -= self.surplus
        if with_drift:
            self.push(1, &self.drift[0])
        return beat(&self.pulse)

    cdef void advance(self, double step, double t) noexcept nogil:
        """At a huge rate, a step that is lost in the rounding of t still matters."""
        axpy(self.n, step, &self.rate[0], &self.beta[0])
        self.t = t

    cdef Py_ssize_t next_event(self, double noise, double* step) except -2 nogil:
        cdef Py_ssize_t v
        while True:
            v = self.earliest(noise, step)
            if v < 0 or self.meets_bound(v) or self.probe(v) > self.flat:
                return v
            self.dependent[v] = True
            self.unload(v)

    cdef inline bint meets_bound(self, Py_ssize_t v) noexcept nogil:
        """Whether v's next event is that, and not to join the margin."""
        if self.side[v] != LOOSE or self.basic[v] or self.dependent[v]:
            return self.side[v] == LOOSE
        return fabs(self.drift[v] - self.drift[self.pivot[0]]) <= self.steady

    cdef Py_ssize_t earliest(self, double noise, double* step) noexcept nogil:
        cdef Py_ssize_t p = self.pivot[0], first = -1, v
        cdef double size = 0, energy = 0, top = 0, still, best = INFINITY, wait, r, speed
        cdef int side
        for v in range(self.n):
            size += fabs(self.rate[v])
            energy += self.rate[v] * self.rate[v] * self.diagonal[v]
            top = larger(self.diagonal[v], top)
        still = 8 * DBL_EPSILON * size
        self.steady = 32 * DBL_EPSILON * sqrt(energy) * sqrt(top)
        for v in range(self.n):
            speed, r = self.drift[v] - self.drift[p], self.slope[v] - self.slope[p]
            if self.side[v] != LOOSE:
                speed, r = -self.side[v] * speed, self.side[v] * r
                if r >= best * speed or speed <= self.steady:
                    continue
                if self.dependent[v] or v == self.left:
                    continue
                wait = r / speed if r > noise else 0
            else:
                wait = self.wait_for_bound(v, still, &side) if self.meets_bound(v) else 0
            if wait < best:
                best, first = wait, v
            if best == 0:
                break
        step[0] = best
        return first

    cdef double wait_for_bound(self, Py_ssize_t v, double still, int* met) noexcept nogil:
        cdef double best = INFINITY, speed, room
        cdef int side
        for side in range(AT_LOWER, AT_UPPER + 1, 2):
            speed = side * (self.rate[v] - self.bound_rate(v, side))
            room = side * (self.bound(v, side) - self.beta[v])
            room = room if room > 16 * DBL_EPSILON * fabs(self.beta[v]) else 0
            if speed > still and room < best * speed:
                if v != self.joined or side != self.old_side:
                    best, met[0] = room / speed, side
        return best

    cdef void describe(self, Py_ssize_t v, Py_ssize_t* event) noexcept nogil:
        cdef int side = AT_LOWER
        cdef double best = -INFINITY
        cdef Py_ssize_t j
        event[0], event[1], event[2] = -1, 0, v
        if not self.meets_bound(v):
            return
        self.wait_for_bound(v, 0, &side)
        event[0], event[1], event[2] = v, side, -1
        # When the margin empties, the intercept jumps to the nearest one who can take over.
        for j in range(self.n if self.basic[v] and self.is_alone(v) else 0):
            if j != v and self.side[j] != side and side * self.slope[j] > best:
                best, event[2] = side * self.slope[j], j

    cdef int apply(self, const Py_ssize_t* event) except -1 nogil:
        cdef Py_ssize_t v = event[0], j = event[2]
        cdef double curvature = 0
        self.left, self.joined = (v if j < 0 and v >= 0 and self.basic[v] else -1), j
        if v >= 0 and not (self.basic[v] and self.is_alone(v) and j < 0):
            self.side[v] = event[1]
            self.carry(v, self.bound_rate(v, event[1]) - (0 if self.basic[v] else self.rate[v]))
            self.rate[v] = self.bound_rate(v, event[1])
            if self.basic[v]:
                self.leave(v)
                memset(&self.dependent[0], 0, self.n)
            self.unload(v)
        if j >= 0 and not self.basic[j]:
            self.carry(j, -self.rate[j])
            if self.pivot[0] >= 0:
                curvature = self.probe(j)
            self.join(j, max(curvature, self.flat))
            self.old_side, self.side[j] = self.side[j], LOOSE
        return 0

    cdef int carry(self, Py_ssize_t v, double rate) except -1 nogil:
        """Add to the rates outside the basis."""
        self.load(v)
        axpy(self.n, rate, self.rows[v], &self.pull[0])
        self.surplus += rate
        return 0

    cdef double intercept(self) noexcept nogil:
        """As `certify` chooses it: the middle of the optimal ones, if nobody is free."""
        cdef double top = -INFINITY, bottom = INFINITY, near = 0
        cdef bint rises, falls
        cdef Py_ssize_t v
        for v in range(self.n):
            near = larger(1e-12 * fabs(self.beta[v]), near)
        for v in range(self.n):
            rises = self.beta[v] < self.bound(v, AT_UPPER) - near
            falls = self.beta[v] > self.bound(v, AT_LOWER) + near
            if rises and falls:
                return self.slope[v]
            top = max(top, self.slope[v]) if rises else top
            bottom = min(bottom, self.slope[v]) if falls else bottom
        return (top + bottom) / 2 if isfinite(top + bottom) else self.slope[self.pivot[0]]
