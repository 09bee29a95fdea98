# Newton steps on the face where the penalty is smooth: the zeros stay, and so do the signs.
#
# They come from conjugate gradients on the true Hessian. Once those have cost as much as
# forming and factoring it would, the factor becomes their preconditioner.

cdef enum:
    # While steps keep meeting kinks, few products are of use. Each that meets none doubles them.
    FEWEST_PRODUCTS = 10
    MOST_PRODUCTS = 250
    MOST_FACTORED = 3000  # Variables. Their Hessian takes 72 MB.
    MOST_PROJECTIONS = 5

cdef double SHORTER = 0.3  # Of a step that went uphill once it was projected on the face.
cdef double FACTOR_COST = 0.015  # Nanoseconds, times the cube of the variables.
cdef double CALL_COST = 8000  # Nanoseconds to make the arrays for a Hessian.
cdef double SCORE_COST = 1.5  # Nanoseconds for each score, in a product with the Hessian.


cdef class NewtonFaces(NewtonSweeps):
    cdef LossHessian hessian
    # By coefficient. `inverse` is 0 off the face.
    cdef double[::1] residual, smoothed, direction, bent, inverse, newton
    cdef double[::1] sizes  # Of the groups.
    cdef public double spent  # Nanoseconds that a fresh Hessian might have saved.
    cdef bint has_kinks
    cdef Py_ssize_t n_products

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.hessian, self.sizes = LossHessian(self.X, self.loss), np.empty(self.q + 1)
        self.n_products = FEWEST_PRODUCTS
        self.residual, self.smoothed, self.direction = np.empty((3, self.size))
        self.bent, self.inverse, self.newton = np.empty((3, self.size))

    cdef Py_ssize_t describe_face(self) noexcept nogil:
        """List its coefficients, and set minus the gradient and the inverse of the diagonal."""
        cdef Py_ssize_t m = 0, k, b, j, v
        cdef double radius, bound, ridge, mean, diagonal
        for b in range(self.penalty.n_blocks if self.penalty.has_groups else 0):
            self.sizes[b] = self.penalty.size_of(&self.w[0], b)
        for k in range(self.K):
            mean = sum_of(self.n, &self.damped[k * self.n]) / self.total
            for b in range(self.penalty.n_blocks):
                radius = self.level * self.penalty.group_weights[b]
                radius = radius / self.sizes[b] if radius else 0
                for j in range(self.penalty.starts[b], self.penalty.starts[b + 1]):
                    v, bound = k * (self.q + 1) + j, self.level * self.penalty.weights[j]
                    bound, ridge = bound * self.penalty.l1, bound * self.penalty.ridge + radius
                    diagonal = mean * self.curvatures[j] + ridge
                    if self.crawled and self.diagonal[v] > 0:  # The sweeps measured it.
                        diagonal = self.diagonal[v] + ridge
                    self.inverse[v] = self.residual[v] = 0
                    if (self.w[v] or not bound) and 0 < diagonal < INFINITY:
                        self.residual[v] = self.c[v] - ridge * self.w[v]
                        self.residual[v] -= copysign(bound, self.w[v])
                        self.inverse[v], self.listed[m], m = 1 / diagonal, v, m + 1
            v = k * (self.q + 1) + self.q
            self.inverse[v] = 1 / (mean * self.total) if self.has_intercept and mean else 0
            self.residual[v], self.listed[m], m = self.c[v], v, m + self.has_intercept
        return m

    cdef int factor_face(self, Py_ssize_t m) except -1 nogil:
        """Of the loss and the penalty together, on the `listed` coefficients."""
        cdef Py_ssize_t width = self.q + 1, a, other, b = 0, j, i
        cdef double radius
        self.hessian.form(&self.listed[0], m, &self.h[0], &self.damped[0])
        for a in range(m):
            j = self.listed[a] % width
            if j == self.q:
                continue
            b = b if self.penalty.starts[b] <= j else 0
            while self.penalty.starts[b + 1] <= j:
                b += 1
            radius = self.level * self.penalty.group_weights[b]
            self.hessian.H[a, a] += self.level * self.penalty.ridge * self.penalty.weights[j]
            for other in range(m if radius else 0):
                i = self.listed[other] % width
                if self.penalty.starts[b] <= i < self.penalty.starts[b + 1]:
                    self.hessian.H[a, other] += radius / self.sizes[b] * (
                        (a == other)
                        - self.w[self.listed[a]] * self.w[self.listed[other]] / self.sizes[b] ** 2
                    )
        self.spent = 0
        return self.hessian.factor()

    cdef int bend(self, const double* v, double* out) except -1 nogil:
        """out = the Hessian times v, on the face."""
        cdef Py_ssize_t width = self.q + 1, i, k, b, j
        cdef double* dz = &self.dz[0]
        cdef double radius, along
        self.X.times(v, dz)
        self.loss.times(&self.h[0], dz, self.next_g)
        for i in range(self.n_scores):
            self.next_g[i] += (self.damped[i] - self.h[i]) * dz[i]
        self.X.correlate(self.next_g, out, 1)
        for k in range(self.K if self.penalty.ridge else 0):
            for j in range(self.q):
                i = k * width + j
                out[i] += self.level * self.penalty.ridge * self.penalty.weights[j] * v[i]
        for b in range(self.penalty.n_blocks if self.penalty.has_groups else 0):
            radius = self.level * self.penalty.group_weights[b]
            if not (radius and self.sizes[b]):
                continue
            along = self.inner_product(b, &self.w[0], v) / self.sizes[b] ** 2
            for k in range(self.K):
                for j in range(self.penalty.starts[b], self.penalty.starts[b + 1]):
                    i = k * width + j
                    out[i] += radius / self.sizes[b] * (v[i] - along * self.w[i])
        for i in range(self.size):
            out[i] = out[i] if self.inverse[i] else 0
        return 0

    cdef double inner_product(self, Py_ssize_t b, const double* x, const double* y) noexcept nogil:
        cdef Py_ssize_t first = self.penalty.starts[b], n = self.penalty.starts[b + 1] - first, k
        cdef double total = 0
        for k in range(self.K):
            total += dot(n, x + k * (self.q + 1) + first, y + k * (self.q + 1) + first)
        return total

    cdef void precondition(self, double* r, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint balances = self.loss.links_outputs and not self.has_kinks
        if balances:
            self.balance(r)
        for i in range(self.size):
            out[i] = self.inverse[i] * r[i]
        if self.hessian.size:
            self.hessian.solve(r, out, &self.spare[0])
            for i in range(self.size):
                out[i] = out[i] if self.inverse[i] else 0
        if balances:
            self.balance(out)

    cdef void balance(self, double* x) noexcept nogil:
        """Without kinks, each feature's coefficients sum to 0 over the classes."""
        cdef Py_ssize_t width = self.q + 1, k
        memset(&self.spare[0], 0, width * sizeof(double))
        for k in range(self.K):
            axpy(width, 1.0 / self.K, x + k * width, &self.spare[0])
        for k in range(self.K):
            axpy(width, -1, &self.spare[0], x + k * width)

    cdef int solve_face(self, double accuracy, double patience, double deadline) except -1 nogil:
        """Set `newton`, to that share of the squared residual or until `spent` is `patience`."""
        cdef double* r = &self.residual[0]
        cdef double* z = &self.smoothed[0]
        cdef double* p = &self.direction[0]
        cdef double first = 0, last = INFINITY, gain, curvature
        cdef double cost = 2 * self.X.pass_cost + SCORE_COST * (self.n_scores + 2 * self.size)
        cdef Py_ssize_t turn, i
        memset(&self.newton[0], 0, self.size * sizeof(double))
        memset(p, 0, self.size * sizeof(double))
        for turn in range(self.n_products if self.has_kinks else MOST_PRODUCTS):
            self.precondition(r, z)
            gain = dot(self.size, r, z)
            first = first or gain
            if not gain > accuracy * first or (
                turn > 1 and (self.spent > patience or monotonic() > deadline)
            ):
                break
            for i in range(self.size):
                p[i] = z[i] + gain / last * p[i]
            self.bend(p, &self.bent[0])
            last, curvature = gain, dot(self.size, p, &self.bent[0])
            if not curvature > 0:
                break
            axpy(self.size, gain / curvature, p, &self.newton[0])
            axpy(self.size, -gain / curvature, &self.bent[0], r)
            self.n_passes += 2
            self.spent += cost + self.hessian.size**2 if turn else 0
            beat(&self.pulse)
        return 0

    cdef bint project(self, double length) noexcept nogil:
        """Set `step` to that much of `newton`, but stop at 0 what passes it. Says if any did."""
        cdef Py_ssize_t width = self.q + 1, b, k, j, v
        cdef bint stopped = False, turns
        for v in range(self.size):
            self.step[v] = length * self.newton[v]
        for b in range(self.penalty.n_blocks if self.has_kinks else 0):
            turns = self.penalty.group_weights[b] > 0 and self.sizes[b] > 0 and (
                self.inner_product(b, &self.w[0], &self.step[0]) <= -self.sizes[b] ** 2
            )
            for k in range(self.K):
                for j in range(self.penalty.starts[b], self.penalty.starts[b + 1]):
                    v = k * width + j
                    if turns or self.penalty.l1 * self.penalty.weights[j] > 0 and (
                        self.w[v] * (self.w[v] + self.step[v]) < 0
                    ):
                        self.step[v], stopped = -self.w[v], True
        return stopped

    cdef double face_step(self, double accuracy, bint may_factor, double deadline) except -1 nogil:
        """Returns the length that was taken."""
        cdef double length = 1, taken, price = INFINITY
        self.weigh()
        cdef Py_ssize_t m = self.describe_face()
        if may_factor and 0 < m <= MOST_FACTORED:
            price = self.hessian.price(&self.listed[0], m) + FACTOR_COST * m**3 + CALL_COST
            if self.spent + 4 * self.X.pass_cost + CALL_COST >= price:
                self.factor_face(m)
        self.solve_face(accuracy, price, deadline)
        self.n_products = min(2 * self.n_products, MOST_PRODUCTS)
        for _ in range(MOST_PROJECTIONS):
            self.stiffens = not self.project(length)
            self.n_products = self.n_products if self.stiffens else FEWEST_PRODUCTS
            taken = self.search(MOST_TRIALS if self.stiffens else 1, not self.has_kinks)
            if taken or self.stiffens:
                return taken * length
            length *= SHORTER
        return 0
