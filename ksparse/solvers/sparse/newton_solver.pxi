# Which step to take next, and when to stop.
#
# Under an l1 penalty a step minimises the quadratic model, by `GramDescent` on a Hessian that
# serves many steps, or else by sweeps. Steps on the face follow sweeps that crawl, and do
# all the work where there are no kinks. Costs are counted, so a fit repeats.

cdef enum:
    MOST_IN_GRAM = 2000  # Variables.
    MOST_EXACT_EPOCHS = 200  # The model's exact steps end in far fewer.
    MOST_IDLE_STEPS = 3  # In a row, that improve nothing. Only rounding is then left.
    MOST_FINISHING_STEPS = 10  # Once the gap is small. Two or three settle the support.
    MOST_ROUGH_STEPS = 3  # While the set of columns still grows.
    FRUITFUL_STEPS = 2  # At a level. A fresh Hessian would need as many.

# Of its bound. The Hessian takes in the zeros that pull so hard: at least, and if it is costly.
cdef double NEAR_ENTRY = 0.97, SOON_TO_ENTER = 0.7
cdef double CHEAP_GRAM = 3  # Gradients that it may cost, and still be formed at each level.
cdef double GRAM_FACTOR_COST = 0.04  # Nanoseconds, times the cube of the support.
cdef double LOSS_COST = 4  # Nanoseconds for each score.
# A lone fit whose gradient takes so few nanoseconds goes on until its squared errors are that
# share of the loss. It then depends neither on X's layout, nor on weights standing for rows.
cdef double SLIGHT_COST = 2e4, POLISHED = 1e-21
cdef double TIED = 2  # Times the slip. The rest is the intercept's.
cdef double NEGLIGIBLE_GAP = 1e-10  # Of the objective. Such a point needs no step to confirm it.
cdef double FREE_SHARE = 1e-2  # Of the target, for what a step on the free columns would gain.
# The least damping, times the relative gap. Far from the optimum, a sample on the wrong side has
# almost no curvature, and a rare feature would overshoot for its sake.
cdef double FAR_DAMPING = 0.1
# Shares of its squared error that a step's inner solver leaves.
cdef double COARSEST = 0.05, FINEST = 1e-6


@cython.final
cdef class NewtonSolver(NewtonFaces):
    """Minimises the loss plus the penalty over the columns that it is given."""

    cdef GramDescent exact
    cdef double[:, ::1] model  # By the Hessian's variables: w, b, the weights and the norms.
    cdef double gram_price
    cdef readonly bint uses_gram, is_stuck
    cdef readonly double objective
    # Nanoseconds that sweeps are expected to cost at the levels that a Hessian would serve.
    cdef public double credit
    cdef public bint is_alone  # And not a level of a path.
    cdef bint heeds_ridge

    def __init__(self, X, loss, penalty, problem, curvatures):
        super().__init__(X, loss, penalty, problem, curvatures)
        self.heeds_ridge = not problem.is_margin

    @property
    def passes(self):
        """Over the columns so far, and the rough nanoseconds of one."""
        return self.n_passes, self.X.pass_cost + SCORE_COST * self.n_scores

    cdef Py_ssize_t list_near(self, double share) noexcept nogil:
        """The coefficients that are not 0, or that pull that share of their bound."""
        cdef Py_ssize_t m = 0, k, j, v
        cdef double bound = share * self.level * self.penalty.l1
        for k in range(self.K):
            for j in range(self.q + 1):
                v = self.listed[m] = k * (self.q + 1) + j
                if j == self.q:
                    m += self.has_intercept
                elif self.w[v] != 0 or fabs(self.c[v]) >= bound * self.penalty.weights[j]:
                    m += 1
        return m

    cdef double price_of(self, Py_ssize_t m) noexcept nogil:
        cdef double support = 0
        cdef Py_ssize_t v
        for v in range(m):
            support += self.w[self.listed[v]] != 0
        if not 0 < m <= MOST_IN_GRAM:
            return INFINITY
        return self.hessian.price(&self.listed[0], m) + GRAM_FACTOR_COST * support**3 + CALL_COST

    cdef inline double gradient_cost(self) noexcept nogil:
        return 2 * self.X.pass_cost + LOSS_COST * self.n_scores + 5 * self.size

    cdef Py_ssize_t plan_gram(self) noexcept nogil:
        """List its variables and set its price. A costly one must serve several levels."""
        cdef Py_ssize_t m = self.list_near(NEAR_ENTRY)
        self.gram_price = self.price_of(m)
        if CHEAP_GRAM * self.gradient_cost() + CALL_COST < self.gram_price < INFINITY:
            m = self.list_near(SOON_TO_ENTER)
            m = m if m <= MOST_IN_GRAM else self.list_near(NEAR_ENTRY)
            self.gram_price = self.price_of(m)
        return m

    cdef int form_gram(self, Py_ssize_t m) except -1 nogil:
        cdef Py_ssize_t v, j
        self.weigh()
        self.hessian.form(&self.listed[0], m, &self.h[0], &self.damped[0])
        with gil:
            model = self.model = np.empty((4, m))
            for v in range(m):
                j = self.listed[v] % (self.q + 1)
                self.model[2, v] = self.penalty.weights[j] if j < self.q else 0
                self.model[3, v] = sqrt(self.hessian.H[v, v])
            self.exact = GramDescent(self.hessian.H.base[0], model[1], 0, model[3], model[2], False)
        self.exact.pulse, self.exact.w = self.pulse, &self.model[0, 0]
        self.spent, self.uses_gram, self.stiffens = 0, True, True
        return 0

    cdef bint gram_covers(self) noexcept nogil:
        """Whether it has every coefficient that is in play."""
        cdef Py_ssize_t at = 0, k, j, v
        for k in range(self.K):
            for j in range(self.q + 1):
                v = k * (self.q + 1) + j
                if at < self.hessian.size and self.hessian.variables[at] == v:
                    at += 1
                elif j < self.q and self.is_in_play(v, j):
                    return False
        return True

    cdef int prepare_gram(self) except -1 nogil:
        """Form the Hessian if that is due. Says whether there is one to use."""
        self.stiffens = False
        if self.uses_gram and self.spent < self.gram_price and self.gram_covers():
            return True
        cdef Py_ssize_t m = self.plan_gram()
        cdef double budget = self.credit + self.n_passes * self.X.pass_cost + 2 * CALL_COST
        self.hessian.size = 0
        if self.gram_price < (INFINITY if self.uses_gram else budget):
            self.form_gram(m)
            return True
        self.uses_gram = False
        return False

    cdef double gram_step(self, double deadline) except -1 nogil:
        cdef Py_ssize_t m = self.hessian.size, epochs = 0, v
        cdef double* w = &self.model[0, 0]
        cdef LassoProof proof
        for v in range(m):
            w[v] = self.w[self.hessian.variables[v]]
            self.model[1, v] = self.exact.c[v] = self.c[self.hessian.variables[v]]
        add_used_rows(&self.hessian.H[0, 0], m, w, m, m, &self.model[1, 0])
        self.exact.yy = 2 * self.value
        self.exact.set_penalty(self.level * self.penalty.l1, self.level * self.penalty.ridge)
        self.exact.minimise(-1, &epochs, MOST_EXACT_EPOCHS, deadline, &proof)
        memset(&self.step[0], 0, self.size * sizeof(double))
        for v in range(m):
            self.step[self.hessian.variables[v]] = w[v] - self.w[self.hessian.variables[v]]
        return self.search(MOST_TRIALS, False)

    cdef double free_gain(self) noexcept nogil:
        """About what a step on the free coefficients would gain."""
        cdef double total = 0, error, curvature
        cdef Py_ssize_t turn, v
        for turn in range(self.list_free()):
            v = self.listed[turn]
            curvature = self.curvatures[v % (self.q + 1)]
            error = fabs(self.c[v]) - self.noise * sqrt(curvature)
            if error > 0:
                total += error * error / (curvature * self.mean_h[v // (self.q + 1)])
        return total

    cdef inline bint polishes(self) noexcept nogil:
        return self.is_alone and self.gradient_cost() < SLIGHT_COST

    cdef bint is_settled(self, const SmoothProof* proof, double share, bint moved) noexcept nogil:
        """Whether a point that meets the target is also of use.

        One large coefficient or one outlier can make the gap small while the rest is wrong.
        """
        if share == INFINITY or not proof.residual:
            return True
        if self.polishes():
            return proof.residual <= POLISHED * self.value
        if self.has_kinks:
            # A column that ties with one in use is beyond its bound by that one's slip.
            return proof.slip <= larger(share, FINEST_SLIP) and proof.entry <= TIED * proof.slip
        if proof.penalty and proof.gap <= share * proof.penalty:
            return True
        return not self.heeds_ridge and (moved or proof.gap <= NEGLIGIBLE_GAP * self.value)

    def improve(self, double target, double share, double floor, bint must_move,
                Py_ssize_t[::1] n_steps, Py_ssize_t max_steps, double seconds):
        """Step until the gap on these columns seems to be within `target` and, unless that is below
        `floor`, within that `share` of the objective. Adds to `n_steps[0]`.

        A step on a Hessian that an earlier one formed is not counted, nor one that follows sweeps.
        """
        cdef double deadline = monotonic() + seconds, lowest = INFINITY, flattest = INFINITY
        cdef double objective, goal, gap, need, length = 1
        cdef Py_ssize_t n_taken = 0, n_idle = 0, n_finishing = 0
        cdef SmoothProof proof
        cdef DualPoint u
        self.pulse, self.crawled = start_pulse(<PyObject*>self.checkpoint), False
        self.has_kinks = self.level > 0 and (self.penalty.l1 > 0 or self.penalty.has_groups)
        if self.uses_gram and not self.has_kinks:
            self.uses_gram, self.hessian.size = False, 0
        with nogil:
            while True:
                if self.loss.links_outputs and self.has_kinks:
                    self.level_classes()
                self.correlate()
                u = DualPoint(self.value, 0, self.chi_square, self.noise)
                proof = self.penalty.certify(&self.w[0], &self.c[0], self.level, u, True, NULL)
                objective, gap = self.value + proof.penalty, self.free_gain() / FREE_SHARE
                self.objective = objective
                proof.residual += gap * self.mean_h[0]
                goal = smaller(target, larger(floor, share * objective))
                gap += proof.gap
                n_idle += 1
                if objective < lowest * (1 - DBL_EPSILON) or proof.residual < flattest:
                    n_idle = 0
                lowest, flattest = smaller(lowest, objective), smaller(flattest, proof.residual)
                self.is_stuck = n_idle > MOST_IDLE_STEPS or not proof.residual
                if self.is_stuck or n_steps[0] >= max_steps or monotonic() >= deadline:
                    break
                if share == INFINITY and n_taken >= MOST_ROUGH_STEPS:
                    break
                if smaller(gap, objective) <= goal and (n_taken or not must_move):
                    n_finishing += 1
                    if n_finishing > MOST_FINISHING_STEPS:
                        break
                    if self.is_settled(&proof, share, n_taken):
                        break
                if self.has_kinks:
                    self.damping = larger(FAR_DAMPING * smaller(gap / objective, 1.0), self.damping)
                need = goal / gap
                need = 0.1 * need * need if self.has_kinks else 0.1 * need
                need = larger(need, 0.1 * sqrt(smaller(gap / objective, 1.0)))
                need = smaller(COARSEST, larger(need, FINEST))
                need = FINEST if n_finishing and self.polishes() else need
                length = self.take_step(&proof, need, length, n_taken, &n_steps[0], deadline)
                n_taken += 1
                beat(&self.pulse)

    cdef double take_step(
        self, const SmoothProof* proof, double accuracy, double last_length, Py_ssize_t n_taken,
        Py_ssize_t* n_steps, double deadline,
    ) except -1 nogil:
        """Returns its length."""
        cdef double length
        cdef bint has_groups = self.penalty.has_groups
        self.n_passes += 2
        if not self.has_kinks or self.crawled or (
            has_groups and not proof.n_violators and last_length >= 1
        ):
            n_steps[0] += not self.crawled
            length = self.face_step(accuracy, has_groups or not self.has_kinks, deadline)
            self.crawled = False
            self.spent = self.spent if length else INFINITY
            return length
        if not has_groups and self.prepare_gram():
            n_steps[0] += self.stiffens or not n_taken
            length = self.gram_step(deadline)
            self.spent += self.gradient_cost() * (1 if n_taken >= FRUITFUL_STEPS else 0.25)
            self.spent = self.spent if length >= 0.5 and not self.polishes() else INFINITY
            return length
        n_steps[0] += 1
        return self.sweep_step(accuracy)
