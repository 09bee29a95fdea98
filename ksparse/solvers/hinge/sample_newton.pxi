# Newton's method for |w|^2 / 2 plus a piecewise quadratic loss on each score z_i = <x_i, w>.
#
# Minus the loss's derivative is costs_i times a share. That is
#     centre_i + stiffness (target_i - z_i),
# moved towards 0 by stiffness * epsilon, and clipped to the row's range. With no centre and a
# stiffness of 2, the loss is a squared hinge. With shares of 1 at most, it is the augmented
# Lagrangian of a hinge. The last step is exact (Keerthi and DeCoste, 2005).

cdef enum:
    MOST_TRIALS = 40  # In a line search.

cdef double SLOPE_LEFT = 0.01  # The share of the first slope at which it ends.


cdef struct Shape:
    double stiffness, slack  # The slack is stiffness * epsilon.
    double most, most_against  # A share's range, in the direction of its target and against it.


cdef inline double share_at(Shape shape, double target, double wish) noexcept nogil:
    cdef double high = shape.most if target > 0 else shape.most_against
    cdef double low = -(shape.most_against if target > 0 else shape.most)
    wish -= smaller(larger(wish, -shape.slack), shape.slack)
    return smaller(larger(wish, low), high)


cdef inline bint is_bent(Shape shape, double wish, double share) noexcept nogil:
    if share == 0:  # Only a tube of no width has curvature here.
        return wish == 0 and shape.slack == 0 and shape.most_against > 0
    return fabs(share) < shape.most


@cython.final
cdef class SampleNewton:
    """The iterate, with its scores and shares. Targets are signs, unless it `regresses`."""

    cdef readonly object w, shares, centres
    cdef readonly double gradient_size, drift
    cdef readonly bint is_settled
    cdef SampleHessian hessian
    cdef Rows X
    cdef Shape shape
    cdef const double[::1] targets, costs
    cdef double[::1] weights, gradient, step, z, dz, share, centre
    cdef unsigned char[::1] bent
    cdef Py_ssize_t[::1] crossing

    def __init__(self, X, targets, costs, bint regresses, bint squared, bint exact):
        n, d = X.shape
        self.hessian = SampleHessian(X, costs, exact)
        self.X, self.targets, self.costs = self.hessian.X, targets, costs
        self.shape.most = INFINITY if squared else 1
        self.shape.most_against = self.shape.most if regresses else 0
        self.w, self.shares, self.centres = np.zeros(d), np.zeros(n), np.zeros(n)
        self.weights, self.share, self.centre = self.w, self.shares, self.centres
        self.gradient, self.step = np.empty(d), np.empty(d)
        self.z, self.dz = np.zeros(n), np.zeros(n)
        self.bent, self.crossing = np.empty(n, np.uint8), np.empty(n, np.intp)

    @property
    def work(self):
        """The multiplications so far."""
        return self.hessian.work

    cdef inline double wish(self, Py_ssize_t i, double z) noexcept nogil:
        return self.centre[i] + self.shape.stiffness * (self.targets[i] - z)

    cdef int advance(self, double length, bint anew, Pulse* pulse) except -1 nogil:
        """Move along the step. The gradient is summed `anew`, or else corrected."""
        cdef Py_ssize_t d = self.X.n_features, i
        cdef double wish, share, change, squares = 0
        cdef Shape shape = self.shape
        if anew:
            memset(&self.gradient[0], 0, d * sizeof(double))
        for i in range(self.X.n_rows):
            if i % 1024 == 1023:
                beat(pulse)
            self.z[i] += length * self.dz[i]
            wish = self.wish(i, self.z[i])
            share = share_at(shape, self.targets[i], wish)
            change = share if anew else share - self.share[i]
            if change != 0:
                add_row(&self.X, i, -self.costs[i] * change, &self.gradient[0])
            self.share[i], self.bent[i] = share, is_bent(shape, wish, share)
            squares += self.costs[i] * (share - self.centre[i]) ** 2
        if length:
            axpy(d, length, &self.step[0], &self.weights[0])
        if anew:
            axpy(d, 1, &self.weights[0], &self.gradient[0])
        else:
            axpy(d, length, &self.step[0], &self.gradient[0])
        self.gradient_size = sqrt(dot(d, &self.gradient[0], &self.gradient[0]))
        self.drift = squares / (2 * shape.stiffness)
        return 0

    cdef double slope_added(self, Py_ssize_t n_crossing, double length) noexcept nogil:
        cdef Py_ssize_t k, i
        cdef double total = 0, wish
        for k in range(n_crossing):
            i = self.crossing[k]
            wish = self.wish(i, self.z[i] + length * self.dz[i])
            total += self.costs[i] * self.dz[i] * (
                self.share[i] - share_at(self.shape, self.targets[i], wish)
            )
        return total

    cdef double search(self, double first_slope, Pulse* pulse) except -1 nogil:
        """The length at which the slope vanishes, or 1. Values would cancel, so it uses none.

        Only rows that cross a kink are visited again. The rest add a fixed curvature.
        """
        cdef Py_ssize_t d = self.X.n_features, n_crossing = 0, turn, i
        cdef double curvature = dot(d, &self.step[0], &self.step[0]), wish, share, dz
        cdef double low = 0, high = 1, low_slope = first_slope, high_slope, length, slope
        cdef bint stays, was_short = False
        cdef Shape shape = self.shape
        for i in range(self.X.n_rows):
            if i % 1024 == 1023:
                beat(pulse)
            dz = self.dz[i] = dot_row(&self.X, i, &self.step[0])
            wish = self.wish(i, self.z[i] + dz)
            share = share_at(shape, self.targets[i], wish)
            stays = share == self.share[i]
            if self.bent[i]:
                stays = is_bent(shape, wish, share) and (
                    shape.slack == 0 or share * self.share[i] > 0
                )
                curvature += stays * shape.stiffness * self.costs[i] * dz * dz
            self.crossing[n_crossing] = i
            n_crossing += not stays
        self.is_settled = self.hessian.exact and not n_crossing
        high_slope = first_slope + curvature + self.slope_added(n_crossing, 1)
        if high_slope <= 0 or (not n_crossing and high_slope < -SLOPE_LEFT * first_slope):
            return 1
        for turn in range(MOST_TRIALS):  # False position, by the Illinois rule.
            beat(pulse)
            length = low + (high - low) * low_slope / (low_slope - high_slope)
            slope = first_slope + length * curvature + self.slope_added(n_crossing, length)
            if fabs(slope) <= -SLOPE_LEFT * first_slope:
                return length
            if slope < 0:
                low, low_slope = length, slope
                high_slope /= 2 if turn and was_short else 1
            else:
                high, high_slope = length, slope
                low_slope /= 2 if turn and not was_short else 1
            was_short = slope < 0
        return low

    def pose(self, double stiffness, double epsilon, bint moved, checkpoint):
        """Take up new `centres`, and a new `w` if it was `moved`."""
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef Py_ssize_t i
        self.shape.stiffness, self.shape.slack = stiffness, stiffness * epsilon
        self.is_settled = False
        with nogil:
            for i in range(self.X.n_rows if moved else 0):
                self.z[i] = dot_row(&self.X, i, &self.weights[0])
            self.advance(0, True, &pulse)

    def descend(self, double goal, double drift_share, Py_ssize_t max_steps, double work,
                checkpoint):
        """Step until half the gradient's squared norm is goal + drift_share * `drift`.

        `drift` is the sum of costs (shares - centres)^2 / (2 stiffness), which is the risk
        if there are no centres. It also ends after an exact step, or once `work` is spent.
        Returns the steps taken, which are 1 at least.
        """
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef Py_ssize_t n = self.X.n_rows, d = self.X.n_features, n_steps = 0, j
        cdef double slope, end = self.hessian.work + work
        cdef double entries = self.X.starts[n] if self.X.starts else n * d
        with nogil:
            while True:
                n_steps += 1
                for j in range(d):
                    self.step[j] = -self.gradient[j]
                self.hessian.solve(&self.bent[0], self.shape.stiffness, &self.step[0], &pulse)
                self.hessian.work += 2 * (entries + VISIT_WORK * n)
                slope = dot(d, &self.gradient[0], &self.step[0])
                if not -INFINITY < slope < 0:
                    self.is_settled = self.gradient_size == 0
                    break
                self.advance(self.search(slope, &pulse), self.shape.most > 1, &pulse)
                if (
                    self.is_settled or n_steps >= max_steps or self.hessian.work >= end
                    or not self.gradient_size**2 / 2 > goal + drift_share * self.drift
                ):
                    break
        return n_steps
