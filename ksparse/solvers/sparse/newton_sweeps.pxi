# Steps by coordinate descent on a model whose Hessian in the scores is diagonal.
#
# For most losses that is the Hessian itself. Each output's intercept is kept at its best, by
# centring the columns in the model's weights. The set's columns are never `by_row` or scaled here.

cdef enum:
    MOST_SWEEPS = 12
    # For a model that leaves out links or bounds a group's curvature, and so repays fewer.
    MOST_ROUGH_SWEEPS = 2

cdef double CRAWLING = 0.02  # Of the first sweep's gain, which the last one still has.
cdef double LEAST_VARIANCE = 1e-12  # Of a column's mean square. Less may be rounding.


cdef class NewtonSweeps(NewtonPoint):
    # By coefficient: its column's weighted sum, and its curvature, or -1 until that is needed.
    cdef double[::1] sums, diagonal
    cdef double[::1] shifts, totals  # By output. The model's slopes are `next_g` + shift * damped.
    cdef bint crawled
    cdef uint64_t random_state
    cdef double n_passes  # Over the columns, in all the steps so far.

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sums, self.diagonal = np.empty((2, self.size))
        self.shifts, self.totals = np.empty((2, self.K))

    cdef inline bint is_in_play(self, Py_ssize_t v, Py_ssize_t j) noexcept nogil:
        cdef double bound = self.level * self.penalty.l1 * self.penalty.weights[j]
        return self.w[v] != 0 or fabs(self.c[v]) > bound + self.noise * self.penalty.norms[j]

    cdef bint group_is_in_play(self, Py_ssize_t b) noexcept nogil:
        cdef double radius = self.level * self.penalty.group_weights[b]
        return not radius or self.penalty.size_of(&self.w[0], b) > 0 or (
            self.penalty.group_pull(&self.c[0], b, self.level, self.noise) > radius
        )

    cdef void weigh_column(self, Py_ssize_t k, Py_ssize_t j) noexcept nogil:
        cdef const Rows* X = &self.X.X
        cdef const double* weights = &self.damped[k * self.n]
        cdef const double* x
        cdef double* products = &self.dz[0]
        cdef double total = 0, squares = 0, product
        cdef Py_ssize_t v = k * (self.q + 1) + j, i
        if X.starts:
            for i in range(X.starts[self.X.index[j]], X.starts[self.X.index[j] + 1]):
                product = X.doubles[i] * weights[X.features[i]]
                total, squares = total + product, squares + product * X.doubles[i]
        else:
            x = X.doubles + j * self.n
            for i in range(self.n):
                products[i] = x[i] * weights[i]
            total, squares = sum_of(self.n, products), dot(self.n, products, x)
        self.sums[v] = total
        self.diagonal[v] = larger(squares - total**2 / self.totals[k], LEAST_VARIANCE * squares)

    cdef inline double pull_on(self, Py_ssize_t k, Py_ssize_t j) noexcept nogil:
        """Minus the model's slope."""
        cdef Py_ssize_t v = k * (self.q + 1) + j
        cdef double slope = dot_row(&self.X.X, self.X.index[j], self.next_g + k * self.n)
        return -slope - self.shifts[k] * self.sums[v]

    cdef inline double move(self, Py_ssize_t k, Py_ssize_t j, double new) noexcept nogil:
        """`step` holds the new coefficients. Returns about twice what the model gains."""
        cdef const Rows* X = &self.X.X
        cdef const double* weights = &self.damped[k * self.n]
        cdef double* slopes = self.next_g + k * self.n
        cdef Py_ssize_t v = k * (self.q + 1) + j, i
        cdef double change = new - self.step[v]
        if change == 0:
            return 0
        if X.starts:
            for i in range(X.starts[self.X.index[j]], X.starts[self.X.index[j] + 1]):
                slopes[X.features[i]] += change * X.doubles[i] * weights[X.features[i]]
        else:
            for i in range(self.n):
                slopes[i] += change * X.doubles[j * self.n + i] * weights[i]
        self.step[v] = new
        self.shifts[k] -= change * self.sums[v] / self.totals[k]
        return change * change * self.diagonal[v]

    cdef double sweep_columns(self, Py_ssize_t m) except -1 nogil:
        """Over the first m `listed` coefficients, which are in no group."""
        cdef LassoPenalty penalty = LassoPenalty(
            self.level * self.penalty.l1, self.level * self.penalty.ridge,
            &self.penalty.weights[0], False,
        )
        cdef double gain = 0
        cdef Py_ssize_t turn, v, k, j
        # A fixed order crawls when the columns share a direction, as positive ones do.
        shuffle(&self.listed[0], m, &self.random_state)
        for turn in range(m):
            v = self.listed[turn]
            k, j = v // (self.q + 1), v % (self.q + 1)
            if self.diagonal[v] < 0:
                self.weigh_column(k, j)
            gain += self.move(k, j, best_coordinate(
                &penalty, j, self.step[v], self.pull_on(k, j), self.diagonal[v],
                self.noise * self.penalty.norms[j],
            ))
            if turn % CHUNK == 0:
                beat(&self.pulse)
        return gain

    cdef double step_group(self, Py_ssize_t b) noexcept nogil:
        """A proximal gradient step, for a curvature that bounds the group's."""
        cdef Py_ssize_t first = self.penalty.starts[b], last = self.penalty.starts[b + 1], k, j, v
        cdef double* targets = &self.spare[0]
        cdef double curvature = 0, trace, size = 0, gain = 0, bound, x
        for k in range(self.K):
            trace = 0
            for j in range(first, last):
                if self.diagonal[k * (self.q + 1) + j] < 0:
                    self.weigh_column(k, j)
                trace += self.diagonal[k * (self.q + 1) + j]
            curvature = larger(curvature, trace)
        for k in range(self.K):
            for j in range(first, last):
                v = k * (self.q + 1) + j
                bound = self.level * self.penalty.l1 * self.penalty.weights[j]
                x = curvature * self.step[v] + self.pull_on(k, j)
                targets[v] = x - larger(-bound, smaller(bound, x))
                size += targets[v] ** 2
        x = 1 - self.level * self.penalty.group_weights[b] / sqrt(size)
        x = x / curvature if x > 0 and curvature > 0 else 0
        for k in range(self.K):
            for j in range(first, last):
                gain += self.move(k, j, x * targets[k * (self.q + 1) + j])
        return gain

    cdef Py_ssize_t begin_sweeps(self) noexcept nogil:
        """List the coefficients in play that are in no group, and return their number."""
        cdef Py_ssize_t m = 0, n = self.n, k, b, j, v
        cdef bint centres = self.has_intercept or self.loss.links_samples
        self.weigh()
        memcpy(self.next_g, self.g, self.n_scores * sizeof(double))
        for k in range(self.K):
            self.totals[k] = sum_of(n, &self.damped[k * n]) if centres else 0
            self.totals[k] = self.totals[k] or INFINITY
            self.shifts[k] = -sum_of(n, self.g + k * n) / self.totals[k]
            for b in range(self.penalty.n_blocks):
                for j in range(self.penalty.starts[b], self.penalty.starts[b + 1]):
                    v = self.listed[m] = k * (self.q + 1) + j
                    self.step[v], self.diagonal[v] = self.w[v], -1
                    m += not self.level * self.penalty.group_weights[b] and self.is_in_play(v, j)
        return m

    cdef double sweep_step(self, double accuracy) except -1 nogil:
        """Sweep until a gain is that share of the first. Returns the length that was taken."""
        cdef Py_ssize_t m = self.begin_sweeps(), turn, b, k, j, v
        cdef bint is_rough = self.loss.links_outputs or self.loss.links_samples
        cdef double first = 0, gain = 0, shift
        is_rough |= self.penalty.has_groups
        for turn in range(MOST_ROUGH_SWEEPS if is_rough else MOST_SWEEPS):
            gain = self.sweep_columns(m)
            for b in range(self.penalty.n_blocks if self.penalty.has_groups else 0):
                if self.level * self.penalty.group_weights[b] and self.group_is_in_play(b):
                    gain += self.step_group(b)
                    beat(&self.pulse)
            first, self.n_passes = larger(first, gain), self.n_passes + 2
            if gain <= accuracy * first:
                break
        self.crawled = is_rough or gain > larger(accuracy, CRAWLING) * first
        for k in range(self.K):
            shift = self.shifts[k]
            for j in range(self.q):
                v = k * (self.q + 1) + j
                self.step[v] -= self.w[v]
                shift += self.step[v] * self.X.means[j]
            self.step[k * (self.q + 1) + self.q] = shift * self.has_intercept
        self.stiffens = True
        return self.search(MOST_TRIALS, False)

    cdef void level_classes(self) noexcept nogil:
        """Take from each feature's classes the common part that only the penalty sees.

        No other step moves far that way. The best amount is a median (Li and Osher, 2009).
        """
        cdef Py_ssize_t j
        for j in range(self.q if self.penalty.l1 and not self.penalty.has_groups else 0):
            while self.penalty.weights[j] and (self.level_once(j, 1) or self.level_once(j, -1)):
                pass

    cdef bint level_once(self, Py_ssize_t j, double side) noexcept nogil:
        """Bring the nearest coefficient on that side to 0, if the penalty falls all the way."""
        cdef double* w = &self.w[j]
        cdef double nearest = INFINITY, total = 0, fall = 0, x
        cdef Py_ssize_t k
        for k in range(self.K):
            x = side * w[k * (self.q + 1)]
            total, fall = total + x, fall + (1 if x > 0 else -1)
            nearest = x if 0 < x < nearest else nearest
        if not self.penalty.l1 * fall + self.penalty.ridge * (total - self.K * nearest) > 0:
            return False
        for k in range(self.K):
            w[k * (self.q + 1)] -= side * nearest
        return True
