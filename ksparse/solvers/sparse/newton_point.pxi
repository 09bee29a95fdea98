# A Newton solver's present point: its derivatives, the search along a step, and its dual point.

cdef double SUFFICIENT = 1e-2  # Of the fall that a step's first slope promises.
cdef double BLURRED = 1e-9  # Of the objective. A smaller change is judged by slopes instead.
# A step goes on, by at most that factor, if this share of its slope is left.
cdef double STILL_STEEP = 0.25, MOST_STRETCH = 4
# Levenberg and Marquardt's damping, as a share of `caution`, and its fall after a full step.
cdef double FIRST_DAMPING = 1e-3, LEAST_DAMPING = 1e-12, RELAXING = 0.1
cdef double SOFTENING = 0.25  # Of a sample's own damping, at each step.
cdef double GRADIENT_ROUNDING = 1e-13  # Of a sum over the samples, relative to its terms.
cdef double REMEASURED = 0.1  # The share by which the loss moves before `measure` is due.

cdef enum:
    MOST_TRIALS = 40  # In a search. Each cuts the step to a half at most.
    MOST_CORRECTED = 3000  # Free coefficients. Their Hessian takes 72 MB.
    REFINEMENTS = 3


cdef class NewtonPoint:
    cdef Columns X
    cdef SmoothLoss loss
    cdef BlockPenalty penalty
    cdef const double[:, ::1] offset
    cdef const double[::1] curvatures, per_weight  # By column, the ones too; and by sample.
    cdef double total, level
    cdef Py_ssize_t n, q, K, n_scores, size
    cdef bint has_intercept
    cdef object checkpoint
    cdef Pulse pulse

    # Of the size of W: itself, minus the loss's gradient, a step, and a list of places.
    cdef double[::1] w, c, step
    cdef Py_ssize_t[::1] listed
    # Of the size of the scores. `damped` is h with what follows added.
    cdef double[::1] z_room, g_room, h, dz, damped, stiffness
    cdef double* z
    cdef double* g
    cdef double* next_z
    cdef double* next_g
    cdef readonly double value  # Of the loss.
    cdef public double damping
    cdef double softness  # The factor that `stiffness` is still owed.
    cdef double[::1] mean_h  # By output, for each unit of weight.
    cdef double noise, chi_square, measured_at
    cdef double next_value, first_slope, next_slope  # Of the loss, along a step.
    cdef bint stiffens  # Whether the step came from `damped`, as it is now.
    cdef double[::1] spare  # Of the size of W.

    def __init__(self, Columns X, SmoothLoss loss, BlockPenalty penalty, problem, curvatures):
        self.X, self.loss, self.penalty, self.checkpoint = X, loss, penalty, X.checkpoint
        self.offset, self.has_intercept = problem.offset, problem.has_intercept
        self.per_weight, self.curvatures = problem.per_weight, curvatures
        self.total = curvatures[X.q]
        self.n, self.q, self.K, self.damping = X.n, X.q, X.K, FIRST_DAMPING
        self.measured_at = INFINITY
        self.n_scores, self.size = X.K * X.n, X.K * (X.q + 1)
        self.w, self.c, self.step, self.spare = np.zeros((4, self.size))
        self.listed, self.mean_h = np.empty(self.size, np.intp), np.empty(X.K)
        self.z_room, self.g_room = np.empty((2, 2 * self.n_scores))
        self.h, self.dz, self.damped, self.stiffness = np.empty((4, self.n_scores))
        self.z, self.next_z = &self.z_room[0], &self.z_room[self.n_scores]
        self.g, self.next_g = &self.g_room[0], &self.g_room[self.n_scores]

    def start(self, const double[:, ::1] W, const double[::1] intercepts, double level):
        """Move there, and return the objective."""
        cdef Py_ssize_t k, j
        self.level = level
        with nogil:
            for k in range(self.K):
                for j in range(self.q):
                    self.step[k * (self.q + 1) + j] = W[k, j]
                self.step[k * (self.q + 1) + self.q] = intercepts[k]
            self.X.times(&self.step[0], self.z)
            if self.offset is not None:
                axpy(self.n_scores, 1, &self.offset[0, 0], self.z)
            self.value = self.loss.evaluate(self.z, self.g, &self.h[0])
            memset(&self.w[0], 0, self.size * sizeof(double))
        charge = self.penalty.change(&self.w[0], &self.step[0], 1, level)
        self.w[:] = self.step
        return self.value + charge

    def read(self, double[:, ::1] W, double[::1] intercepts):
        cdef Py_ssize_t k, j
        for k in range(self.K):
            for j in range(self.q):
                W[k, j] = self.w[k * (self.q + 1) + j]
            intercepts[k] = self.w[k * (self.q + 1) + self.q]

    cdef int correlate(self) except -1 nogil:
        cdef Py_ssize_t k
        self.X.correlate(self.g, &self.c[0], -1)
        for k in range(0 if self.has_intercept else self.K):
            self.c[k * (self.q + 1) + self.q] = 0
        if not fabs(self.value - self.measured_at) <= REMEASURED * self.value:
            self.measure()
        return 0

    cdef void measure(self) noexcept nogil:
        """Set the mean curvatures, and a `DualPoint`'s noise and chi-square."""
        cdef double* errors = self.next_z
        cdef const double* h = &self.h[0]
        cdef const double* per_weight = &self.per_weight[0]
        cdef Py_ssize_t n = self.n, k, i
        for k in range(self.K):
            self.mean_h[k] = sum_of(n, h + k * n) / self.total
            for i in range(k * n, (k + 1) * n):
                errors[i] = per_weight[i - k * n] * (
                    (GRADIENT_ROUNDING * self.g[i]) ** 2 + (2 * DBL_EPSILON * h[i] * self.z[i]) ** 2
                )
        self.noise, self.measured_at = sqrt(sum_of(self.n_scores, errors)), self.value
        self.chi_square = self.loss.chi_square(self.g, h, errors)

    cdef inline bint is_free(self, Py_ssize_t b, Py_ssize_t j) noexcept nogil:
        """Whether column j, of block b, has no penalty."""
        cdef double weight = self.penalty.weights[j] * (self.penalty.l1 + self.penalty.ridge)
        return self.level * (weight + self.penalty.group_weights[b]) == 0

    cdef Py_ssize_t list_free(self) noexcept nogil:
        cdef Py_ssize_t m = 0, k, b, j
        for k in range(self.K):
            for b in range(self.penalty.n_blocks):
                for j in range(self.penalty.starts[b], self.penalty.starts[b + 1]):
                    self.listed[m] = k * (self.q + 1) + j
                    m += self.is_free(b, j)
            self.listed[m] = k * (self.q + 1) + self.q
            m += self.has_intercept
        return m

    cdef void weigh(self) noexcept nogil:
        """Set `damped`."""
        cdef double* out = &self.damped[0]
        cdef double damping = self.damping
        cdef Py_ssize_t i
        self.loss.caution(self.z, self.g, out)
        for i in range(self.n_scores):
            out[i] = self.h[i] + damping * out[i]
        if self.softness:
            axpy(self.n_scores, self.softness, &self.stiffness[0], out)

    cdef void stiffen(self, double length) noexcept nogil:
        """Damp the samples whose slope rose along a failed step far more than their model's.

        A sample with an extreme score has almost no curvature, so a model would think it
        free to move that score across the boundary.
        """
        cdef double secant, kept
        cdef Py_ssize_t i
        for i in range(self.n_scores):
            kept = self.softness * self.stiffness[i] if self.softness else 0
            secant = (self.next_g[i] - self.g[i]) / (length * self.dz[i]) - 2 * self.damped[i]
            self.stiffness[i] = secant if kept < secant < INFINITY and fabs(self.dz[i]) else kept
        self.softness = 1

    cdef double try_length(self, double length) noexcept nogil:
        """The change in the objective. It leaves `h` and the loss at that trial."""
        cdef const double* dz = &self.dz[0]
        cdef Py_ssize_t i
        for i in range(self.n_scores):
            self.next_z[i] = self.z[i] + length * dz[i]
        self.next_value = self.loss.evaluate(self.next_z, self.next_g, &self.h[0])
        self.next_slope = dot(self.n_scores, self.next_g, dz)
        cdef double rise = self.next_value - self.value
        if fabs(rise) < BLURRED * self.value:
            rise = length * (self.first_slope + self.next_slope) / 2
        return rise + self.penalty.change(&self.w[0], &self.step[0], length, self.level)

    cdef double search(self, int most_trials, bint may_stretch) except -1 nogil:
        """Move along `step`, and return how far: 0 if no length went downhill."""
        cdef double length = 1, promise, change, further
        self.X.times(&self.step[0], &self.dz[0])
        self.first_slope = dot(self.n_scores, self.g, &self.dz[0])
        promise = self.first_slope + self.penalty.change(&self.w[0], &self.step[0], 1, self.level)
        if not -INFINITY < promise < 0:
            return 0
        while not (change := self.try_length(length)) <= SUFFICIENT * length * promise:
            most_trials -= 1
            if not most_trials:
                self.loss.evaluate(self.z, self.g, &self.h[0])
                return 0
            # Where a parabola has its minimum, within reason.
            further = -promise * length / (2 * (change - promise * length))
            if length == 1 and self.stiffens:
                self.stiffen(length)
            length *= smaller(0.5, larger(further, 0.1))
        if may_stretch and length == 1:
            length = self.stretch(promise, change)
        self.damping = self.damping * RELAXING if length >= 1 else self.damping / length
        self.damping = smaller(larger(self.damping, LEAST_DAMPING), 1.0)
        self.softness = self.softness * SOFTENING if self.softness > LEAST_DAMPING else 0
        axpy(self.size, length, &self.step[0], &self.w[0])
        self.z, self.next_z, self.g, self.next_g = self.next_z, self.z, self.next_g, self.g
        self.value = self.next_value
        return length

    cdef double stretch(self, double promise, double change) noexcept nogil:
        """Where curvature dies away, as when classes separate, Newton's step falls short."""
        cdef double left = (promise - self.first_slope + self.next_slope) / promise
        if not left > STILL_STEEP:
            return 1
        cdef double length = 1 / larger(1 - left, 1 / MOST_STRETCH)
        length = smaller(length * length, MOST_STRETCH)
        if self.try_length(length) < change:
            return length
        self.try_length(1)
        return 1

    def dual_point(self, double[:, ::1] U, bint in_time):
        """Write minus a dual point, which is orthogonal to the free columns if that can be had.

        It is the gradient that a Newton step on those foresees. Returns a `DualPoint`'s fields.
        """
        cdef LossHessian hessian = LossHessian(self.X, self.loss)
        cdef double* u = &U[0, 0]
        cdef double excess = 0
        cdef Py_ssize_t m, i, k
        with nogil:
            self.measure()
            m = self.list_free()
            memcpy(u, self.g, self.n_scores * sizeof(double))
            if m == self.K and self.has_intercept and not self.loss.links_outputs:
                excess = self.correct(u, None)
            elif 0 < m <= (MOST_CORRECTED if in_time else self.K):
                hessian.form(&self.listed[0], m, &self.h[0], &self.h[0])
                hessian.factor()
                excess = self.correct(u, hessian) if hessian.size else 0
            for k in range(self.K if self.has_intercept else 0):
                if not fabs(sum_of(self.n, u + k * self.n)) <= self.noise * sqrt(self.total):
                    excess = INFINITY
            for i in range(self.n_scores):
                u[i] = -u[i]
        return self.value, excess, self.chi_square, self.noise

    cdef double correct(self, double* u, LossHessian hessian) except -1 nogil:
        """Add H dz to u, and return dz'H dz; unless that leaves the conjugate's domain."""
        cdef double* dz = &self.dz[0]
        cdef double* bent = self.next_g
        cdef double shift
        cdef Py_ssize_t n = self.n, k, i
        memset(dz, 0, self.n_scores * sizeof(double))
        for _ in range(1 if hessian is None else REFINEMENTS):
            for k in range(self.K if hessian is None else 0):
                shift = sum_of(n, &self.h[k * n])
                shift = -sum_of(n, u + k * n) / shift if shift else 0
                for i in range(n):
                    dz[k * n + i] = shift
            if hessian is not None and not self.add_free_step(u, hessian):
                break
            self.loss.times(&self.h[0], dz, bent)
            for i in range(self.n_scores):
                u[i] = self.g[i] + bent[i]
        if self.loss.overshoot(&self.h[0], dz, u) <= self.noise * sqrt(self.total):
            return larger(0.0, dot(self.n_scores, dz, u) - dot(self.n_scores, dz, self.g))
        memcpy(u, self.g, self.n_scores * sizeof(double))
        return 0

    cdef int add_free_step(self, const double* u, LossHessian hessian) except -1 nogil:
        """Add to `dz` the step that would make u orthogonal, unless it is so already."""
        cdef double* step = &self.step[0]
        cdef double* c = &self.c[0]
        cdef Py_ssize_t v, k, j
        cdef bint is_needed = False, is_wide = hessian.size > self.K or not self.has_intercept
        if is_wide:
            self.X.correlate(u, c, -1)
        for k in range(0 if is_wide else self.K):
            c[k * (self.q + 1) + self.q] = -sum_of(self.n, u + k * self.n)
        for v in range(hessian.size):
            j = hessian.variables[v]
            is_needed |= fabs(c[j]) > self.noise * sqrt(self.curvatures[j % (self.q + 1)]) / 2
        if not is_needed:
            return False
        memset(step, 0, self.size * sizeof(double))
        hessian.solve(c, step, &self.spare[0])
        if is_wide:
            self.X.times(step, self.next_z)
            axpy(self.n_scores, 1, self.next_z, &self.dz[0])
        for k in range(0 if is_wide else self.K):
            for j in range(self.n):
                self.dz[k * self.n + j] += step[k * (self.q + 1) + self.q]
        return True
