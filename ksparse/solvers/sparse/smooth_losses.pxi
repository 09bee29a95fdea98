# Weighted sums of smooth losses, with their first two derivatives in the scores.
#
# Each is 0 at best. None needs a conjugate: if u = g + H dz is in the conjugate's domain, then
# L*(u) <= <u, z> - L(z) + dz'H dz, since a relative entropy is at most a chi-square distance.

cdef enum:
    CHUNK = 256  # Samples whose intermediate values stay in the L1 cache.

cdef double LARGEST_EXPONENT = 700


cdef class SmoothLoss:
    cdef readonly Py_ssize_t n, K
    cdef const double[:, ::1] weights  # One row, or one for each output.
    # Whether the Hessian links a sample's outputs, and whether it links the samples.
    cdef readonly bint links_outputs, links_samples

    cdef inline const double* weights_of(self, Py_ssize_t k) noexcept nogil:
        return &self.weights[k if self.weights.shape[0] > 1 else 0, 0]

    cdef double evaluate(self, const double* z, double* g, double* h) noexcept nogil:
        """The value at z. Writes the gradient, and the Hessian's diagonal or a bound on it."""
        return 0

    cdef void times(self, const double* h, const double* v, double* out) noexcept nogil:
        """out = H v, at the last point that was evaluated."""
        cdef Py_ssize_t i
        for i in range(self.n * self.K):
            out[i] = h[i] * v[i]

    cdef void caution(self, const double* z, const double* g, double* out) noexcept nogil:
        """A curvature that would stop each score before its slope has changed much."""
        cdef Py_ssize_t i
        for i in range(self.n * self.K):
            out[i] = fabs(g[i])

    cdef double chi_square(self, const double* g, const double* h, double* work) noexcept nogil:
        """A bound on dz'H dz for the dz that takes u to 0, which is in the conjugate's domain."""
        cdef Py_ssize_t i
        if self.links_samples:
            return INFINITY
        for i in range(self.n * self.K):
            work[i] = g[i] * g[i] / (h[i] if g[i] else 1)
        return sum_of(self.n * self.K, work)

    cdef double overshoot(self, const double* h, const double* dz, const double* u) noexcept nogil:
        """A bound on the sum of the distances from u = g + H dz to the conjugate's domain."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n * self.K):
            if not fabs(dz[i]) <= 1:
                total += h[i] * (fabs(dz[i]) - 1)
        return total


cdef enum Shape:
    SQUARE
    HUBER
    SQUARED_HINGE
    LOGISTIC

cdef dict SHAPES = {
    "square": SQUARE, "huber": HUBER, "squared_hinge": SQUARED_HINGE, "logistic": LOGISTIC
}


@cython.final
cdef class EntryLoss(SmoothLoss):
    """A function of each score's residual or margin."""

    cdef const double[:, ::1] y
    cdef Shape shape
    cdef double delta

    def __init__(self, str shape, y, weights, double delta):
        """`delta` is Huber's, and infinite for the square."""
        self.shape, self.y, self.weights, self.delta = SHAPES[shape], y, weights, delta
        self.K, self.n = y.shape

    cdef double evaluate(self, const double* z, double* g, double* h) noexcept nogil:
        cdef double values[CHUNK]
        cdef double total = 0
        cdef Py_ssize_t k, first, size, at
        for k in range(self.K):
            first = 0
            while first < self.n:
                size, at = min(CHUNK, self.n - first), k * self.n + first
                self.evaluate_run(size, &self.y[k, first], self.weights_of(k) + first, z + at,
                                  values, g + at, h + at)
                total += dot(size, self.weights_of(k) + first, values)
                first += CHUNK
        return total

    cdef void evaluate_run(
        self, Py_ssize_t n, const double* y, const double* weights, const double* z,
        double* values, double* g, double* h,
    ) noexcept nogil:
        cdef double odds[CHUNK]
        cdef double delta = self.delta, x, slope
        cdef Py_ssize_t i
        if self.shape == LOGISTIC:
            for i in range(n):
                odds[i] = exp_negative(-fabs(z[i]))
            for i in range(n):
                values[i] = log_one_plus(odds[i]) + larger(0.0, -y[i] * z[i])
            for i in range(n):
                x = 1 / (1 + odds[i])
                g[i] = -y[i] * weights[i] * (odds[i] * x if y[i] * z[i] > 0 else x)
                h[i] = weights[i] * odds[i] * x * x
        elif self.shape == SQUARED_HINGE:
            for i in range(n):
                x = larger(0.0, 1 - y[i] * z[i])
                values[i], g[i] = x * x, -2 * y[i] * weights[i] * x
            for i in range(n):
                h[i] = 2 * weights[i] if values[i] > 0 else 0
        else:
            for i in range(n):
                x = z[i] - y[i]
                slope = larger(-delta, smaller(delta, x))
                values[i], g[i] = slope * (x - slope / 2), weights[i] * slope
            for i in range(n):
                h[i] = weights[i] if fabs(z[i] - y[i]) < delta else 0

    cdef void caution(self, const double* z, const double* g, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n, k, i
        cdef double distance
        if self.shape == LOGISTIC:
            SmoothLoss.caution(self, z, g, out)
            return
        for k in range(self.K):
            for i in range(n):
                if self.shape == SQUARED_HINGE:
                    distance = self.y[k, i] * z[k * n + i]
                    out[k * n + i] = self.weights_of(k)[i] / distance if distance >= 1 else 0
                else:
                    distance = fabs(z[k * n + i] - self.y[k, i])
                    out[k * n + i] = fabs(g[k * n + i]) / distance if distance >= self.delta else 0

    cdef double overshoot(self, const double* h, const double* dz, const double* u) noexcept nogil:
        cdef Py_ssize_t k, i
        cdef double total = 0
        if self.shape == LOGISTIC:
            return SmoothLoss.overshoot(self, h, dz, u)
        for k in range(0 if self.shape == SQUARE else self.K):
            for i in range(self.n):
                if self.shape == HUBER:
                    total += larger(0.0, fabs(u[i]) - self.delta * self.weights_of(k)[i])
                else:
                    total += larger(0.0, self.y[k, i] * u[i])
            u += self.n
        return total


@cython.final
cdef class TweedieLoss(SmoothLoss):
    """Half the deviance under a log link, for a power from 1 to 2.

    With d = z - log y, a = 2 - power and b = 1 - power, it is y^a times
    (e^(a d) - 1) / a - (e^(b d) - 1) / b. Where y is 0 it is e^(a z) / a.
    """

    cdef const double[:, ::1] logs, sizes, present
    cdef double a, b

    def __init__(self, y, weights, double power):
        self.weights, self.a, self.b = weights, 2 - power, 1 - power
        self.K, self.n = y.shape
        usable = np.where(y > 0, y, 1)
        self.logs, self.sizes = np.log(usable), weights * usable**self.a
        self.present = 1.0 * (y > 0)

    cdef double evaluate(self, const double* z, double* g, double* h) noexcept nogil:
        cdef double values[CHUNK]
        cdef double total = 0
        cdef Py_ssize_t first = 0, size
        while first < self.n * self.K:
            size = min(CHUNK, self.n * self.K - first)
            self.evaluate_run(size, first, z + first, values, g + first, h + first)
            total += dot(size, &self.sizes[0, 0] + first, values)
            first += CHUNK
        return total

    cdef void evaluate_run(
        self, Py_ssize_t n, Py_ssize_t first, const double* z, double* values, double* g, double* h
    ) noexcept nogil:
        cdef const double* logs = &self.logs[0, 0] + first
        cdef const double* sizes = &self.sizes[0, 0] + first
        cdef const double* present = &self.present[0, 0] + first
        cdef double d[CHUNK]
        cdef double rising[CHUNK]
        cdef double falling[CHUNK]
        cdef double a = self.a, b = self.b, per_a = 1 / a if a else 0, per_b = 1 / b if b else 0
        cdef double slope = (a == 0) - <double>(b == 0)  # Of the terms whose limit is d.
        cdef Py_ssize_t i
        for i in range(n):
            d[i], rising[i], falling[i] = z[i] - logs[i], 1, present[i]
        for i in range(n if a else 0):
            rising[i] = exp_negative(smaller(LARGEST_EXPONENT, a * d[i]))
        for i in range(n if b else 0):
            falling[i] *= exp_negative(smaller(LARGEST_EXPONENT, b * d[i]))
        for i in range(n):
            values[i] = (rising[i] - present[i]) * per_a - (falling[i] - present[i]) * per_b
            values[i] += slope * present[i] * d[i]
        for i in range(n):
            g[i] = sizes[i] * (rising[i] - falling[i])
            h[i] = sizes[i] * (a * rising[i] - b * falling[i])


@cython.final
cdef class SoftmaxLoss(SmoothLoss):
    """A sample's Hessian is its weight times diag(p) - p p'."""

    cdef const double[::1] codes
    cdef double[:, ::1] P

    def __init__(self, codes, weights, Py_ssize_t n_classes):
        self.codes, self.weights, self.links_outputs = codes.astype(float), weights, True
        self.K, self.n, self.P = n_classes, len(codes), np.empty((n_classes, len(codes)))

    cdef double evaluate(self, const double* z, double* g, double* h) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t first = 0
        while first < self.n:
            total += self.evaluate_run(min(CHUNK, self.n - first), first, z, g, h)
            first += CHUNK
        return total

    cdef double evaluate_run(
        self, Py_ssize_t n, Py_ssize_t first, const double* z, double* g, double* h
    ) noexcept nogil:
        """The other classes' odds are summed apart from the likeliest's, to keep their digits."""
        cdef const double* codes = &self.codes[first]
        cdef const double* weights = &self.weights[0, first]
        cdef double top[CHUNK]
        cdef double others[CHUNK]
        cdef double ties[CHUNK]
        cdef double values[CHUNK]
        cdef double rests[CHUNK]
        cdef double* p
        cdef double own
        cdef Py_ssize_t k, i, at
        for i in range(n):
            top[i], others[i], ties[i], values[i] = -INFINITY, 0, -1, 0
        for k in range(self.K):
            at = k * self.n + first
            for i in range(n):
                top[i] = larger(top[i], z[at + i])
        for k in range(self.K):
            at, p, own = k * self.n + first, &self.P[k, first], k
            for i in range(n):
                p[i] = exp_negative(z[at + i] - top[i])
            for i in range(n):
                others[i] += p[i] if p[i] < 1 else 0
                ties[i] += 0.0 if p[i] < 1 else 1.0
                values[i] += top[i] - z[at + i] if codes[i] == own else 0
        for i in range(n):
            others[i] += ties[i]
            values[i] += log_one_plus(others[i])
            top[i] = 1 / (1 + others[i])
        for k in range(self.K):
            at, p, own = k * self.n + first, &self.P[k, first], k
            for i in range(n):
                rests[i] = 1 - p[i] * top[i] if p[i] < 1 else others[i] * top[i]
                p[i] *= top[i]
            for i in range(n):
                g[at + i] = weights[i] * (-rests[i] if codes[i] == own else p[i])
            for i in range(n):
                h[at + i] = weights[i] * p[i] * rests[i]
        return dot(n, weights, values)

    cdef void times(self, const double* h, const double* v, double* out) noexcept nogil:
        cdef double means[CHUNK]
        cdef const double* P = &self.P[0, 0]
        cdef const double* weights
        cdef Py_ssize_t first = 0, size, k, i, at
        while first < self.n:
            size, weights = min(CHUNK, self.n - first), &self.weights[0, first]
            memset(means, 0, sizeof(means))
            for k in range(self.K):
                at = k * self.n + first
                for i in range(size):
                    means[i] += P[at + i] * v[at + i]
            for k in range(self.K):
                at = k * self.n + first
                for i in range(size):
                    out[at + i] = weights[i] * P[at + i] * (v[at + i] - means[i])
            first += CHUNK

    cdef double overshoot(self, const double* h, const double* dz, const double* u) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t k, i
        for k in range(self.K):
            for i in range(self.n):
                total += larger(0.0, -u[i] - (self.weights[0, i] if self.codes[i] == k else 0))
            u += self.n
        return total
